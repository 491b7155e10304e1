"""pandas, polars and pyarrow tables behind one face."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from complik._common import Array, InputError, listed
from complik._data.columns import as_array
from complik._parts import across, is_part


def as_series(values: Any, name: str) -> pd.Series:
    """Convert a vector to a pandas Series, keeping the order of its categories."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if not isinstance(values, np.ndarray):
        wrapped = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(wrapped, nw.Series):
            return _from_narwhals(wrapped)
    array = as_array(values, name)
    if array.ndim != 1:
        raise InputError(f"{name!r} must be a vector, but its shape is {array.shape}.")
    array = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    if isinstance(array, np.ma.MaskedArray):
        return pd.Series(array.data).mask(np.ma.getmaskarray(array))
    return pd.Series(array, copy=False)


def _coded_text(values: Any, levels: list[str] | None = None) -> pd.Series:
    seen = sorted(values.drop_nulls().unique().to_list()) if levels is None else levels
    codes = values.replace_strict(seen, [*range(len(seen))], return_dtype=nw.Int32).fill_null(-1)
    return pd.Series(pd.Categorical.from_codes(codes.to_numpy(), seen), copy=False)


def _from_narwhals(values: Any) -> pd.Series:
    if values.dtype == nw.Decimal:
        values = values.cast(nw.Float64)
    if values.dtype == nw.String and values.null_count() < len(values):
        # Rows share their levels' strings, since making one for each takes longer than most fits.
        return _coded_text(values).astype(object)
    if values.dtype not in (nw.Enum, nw.Categorical):
        return pd.Series(values.to_numpy(), copy=False)
    if values.implementation.is_pyarrow():
        return values.to_native().to_pandas()
    # The categories of a polars Categorical have no order of their own, so they sort as text.
    levels = list(values.dtype.categories) if values.dtype == nw.Enum else None
    return _coded_text(values, levels)


def _plain_types(values: pd.Series) -> pd.Series:
    """Give numbers a NumPy type, however they are held, so that none is taken for a category."""
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    kind = pd.api.types.infer_dtype(values)
    if kind in ("integer", "boolean") and not values.hasnans:
        return values.astype(int if kind == "integer" else bool)
    if kind in ("integer", "boolean", "floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(values.to_numpy(float, na_value=np.nan))
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind not in "mM":
        return as_series(values.array.__arrow_array__(), str(values.name))
    return values if values.dtype.kind in "mM" else values.astype(object)


def is_table(data: Any) -> bool:
    """Whether the data are a table, or a mapping of equally long vectors."""
    if isinstance(data, Mapping):
        shapes = {np.shape(column) for column in data.values()}
        return len(shapes) == 1 and len(shapes.pop()) == 1
    return isinstance(nw.from_native(data, eager_only=True, pass_through=True), nw.DataFrame)


class NoColumn(InputError):
    """A table lacks a column."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        super().__init__(name, names)

    def __str__(self) -> str:
        return f"The data have no column {self.args[0]!r}, only {listed(self.args[1], 20)}."


class Table:
    """The user's data. Columns come out as pandas Series, numbered from 0."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, Mapping):
            try:
                data = pd.DataFrame(dict(data), copy=False)
            except ValueError as error:
                raise InputError(f"The columns do not form a table: {error}") from None
        if not isinstance(data, pd.DataFrame):
            data = nw.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(data, nw.DataFrame):
                kind = "a Dask frame" if hasattr(data, "dask") else type(data).__name__
                raise InputError(f"data must be a pandas, polars or pyarrow table, not {kind}.")
        self._data = data
        self.names = list(data.columns)
        self.index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(data))
        if len(self.index) == 0:
            raise InputError("The data have no rows.")

    def column(self, name: str) -> pd.Series:
        """Return one column."""
        if name not in self.names:
            raise NoColumn(name, self.names)
        if self.names.count(name) > 1:
            raise InputError(f"The data have more than one column named {name!r}.")
        values = self._data[name]
        if isinstance(values, pd.Series):
            return _plain_types(values.reset_index(drop=True))
        return _plain_types(_from_narwhals(values))

    def is_text(self, name: str) -> bool:
        """Whether a column's type, or its first rows, show that it holds strings."""
        if self.names.count(name) != 1:
            return False
        values = self._data[name]
        if not isinstance(values, pd.Series):
            return bool(values.dtype == nw.String and values.null_count() < len(values))
        if values.dtype == object:
            return any(isinstance(each, str) for each in values.array[:100])
        return isinstance(values.dtype, pd.StringDtype) and values.notna().any()

    def has_labels(self, name: str) -> bool:
        """Whether a column is text, or has categories that would take long to read."""
        if self.names.count(name) != 1 or isinstance(self._data, pd.DataFrame):
            return self.is_text(name)
        return self.is_text(name) or self._data.schema[name] in (nw.Enum, nw.Categorical)

    def coded(self, name: str) -> pd.Series:
        """Return a text column as sorted categories, without making a Python string of each row."""
        values = self._data[name]
        if not isinstance(values, pd.Series):
            return _coded_text(values)
        codes, seen = pd.factorize(values.to_numpy() if values.dtype == object else values.array)
        return pd.Series(pd.Categorical(seen).take(codes, allow_fill=True), copy=False)


def named_columns(argument: Any, table: Table) -> list[pd.Series]:
    """Return the columns that an argument names."""
    return [table.column(name) for name in ([argument] if isinstance(argument, str) else argument)]


def read_vector(argument: Any, name: str, table: Table | None, index: pd.Index) -> pd.Series:
    """Read an argument that is a column's name or has one value for each row."""
    if isinstance(argument, str):
        if table is None:
            raise InputError(f"{name}={argument!r} names a column, but there is no table.")
        return table.column(argument)
    named = table is not None and isinstance(argument, list | tuple) and len(argument) < len(index)
    if table is not None and named and argument and all(isinstance(each, str) for each in argument):
        return combined_labels([table.column(each) for each in argument])
    values = as_series(argument, name)
    if len(values) != len(index):
        raise InputError(f"{name!r} has {len(values):,} values, for {len(index):,} rows.")
    if values is argument and table is not None and is_reordering(values.index, index):
        values = values.reindex(index)
    return _plain_types(values.reset_index(drop=True))


def number_levels(values: Any, name: str) -> tuple[Array, pd.Index]:
    """Number the sorted levels that any part has, with -1 for a missing value."""
    codes, own = pd.factorize(values, sort=True)
    if not is_part():
        return codes, pd.Index(own)
    levels = across(("levels", name), pd.Index(own), _union)
    return np.append(levels.get_indexer(own), -1)[codes], levels


def _union(parts: list[pd.Index]) -> pd.Index:
    first, *rest = [levels for levels in parts if len(levels)] or parts
    return pd.factorize(first.append(rest), sort=True)[1]


def combined_labels(columns: list[pd.Series]) -> pd.Series:
    """Return one label for each combination, in sorted order, and missing where any part is."""
    labels = columns[0]
    for column in columns[1:]:
        first, second = (pd.factorize(each, sort=True)[0] for each in (labels, column))
        labels = pd.Series(first * (second.max() + 1.0) + second).mask((first < 0) | (second < 0))
    return labels


def is_reordering(labels: pd.Index, index: pd.Index) -> bool:
    """Whether `labels` are those of `index` in another order.

    A default index is no evidence of which row is which: it may have been reset.
    """
    if labels.equals(index) or labels.equals(pd.RangeIndex(len(labels))):
        return False
    return len(labels) == len(index) and labels.is_unique and bool(labels.isin(index).all())


def aligned_rows(values: Any, like: Any) -> Any:
    """Put pandas rows in the order of another pandas object's. Anything else is left as it is."""
    labelled = all(isinstance(each, pd.Series | pd.DataFrame) for each in (values, like))
    return (
        values.reindex(like.index)
        if labelled and is_reordering(values.index, like.index)
        else values
    )
