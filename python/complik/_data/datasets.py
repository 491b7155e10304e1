"""A response with its covariates, from a formula or from arrays.

Each source remembers how the data came, so that results and new data can take the same form.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice, listed
from complik._data.columns import (
    ONES,
    RESPONSE_POWER,
    Column,
    Survey,
    as_array,
    as_column,
    check_magnitude,
    survey,
)
from complik._data.design import Design, Standardized, standardize
from complik._data.formulas import ModelFormula
from complik._data.responses import Kind, Response, check_binary, read_response
from complik._data.tables import Table, aligned_rows, is_reordering, read_vector


class Dataset(ABC):
    """Every row as it was given. Missing values are NaN, and no row is dropped here."""

    response: Response
    design: Design
    shape: tuple[int, ...]
    #: The rows' labels, if they have any.
    index: pd.Index | None = None
    table: Table | None = None

    @property
    def size(self) -> int:
        """The number of rows or cells."""
        return math.prod(self.shape)

    @property
    def row_labels(self) -> pd.Index:
        """The rows' labels, or else their positions."""
        return pd.RangeIndex(self.size) if self.index is None else self.index

    def __getstate__(self) -> dict[str, Any]:
        # The table serves only to build a model, and may hold much that the model never uses.
        return {**self.__dict__, "table": None}

    @abstractmethod
    def new_design(self, new_data: Any) -> tuple[Design, Dataset | NewRows]:
        """Read new covariates, and return them with what shapes results for them."""

    def new_design_as_given(self, new_data: Any) -> tuple[Design, NewRows]:
        """As `new_design`, for rows that have nothing to do with the fitted ones."""
        design, rows = self.new_design(new_data)
        order = getattr(rows, "order", None)
        return design if order is None else design.take(order), NewRows(rows.shape, rows.index)

    def wrap(self, values: Floats, name: str) -> Any:
        """Return one value for each row, in the form that the response had."""
        return NewRows(self.shape, self.index).wrap(values, name)

    def wrap_response(self, values: Floats) -> Any:
        """Return a new response, in a form that the model's constructor takes."""
        whole = self.response.success is not None and not np.isnan(values).any()
        return self.wrap(values.astype(int) if whole else values, self.response.name)

    def vector(self, argument: Any, name: str, identifies: bool = False) -> pd.Series:
        """Read an argument that is a column's name or has one value for each row."""
        return read_vector(argument, name, self.table, self.row_labels)

    def restrict(self, usable: Array) -> None:
        """Let only these rows set the design's levels and transforms."""
        return

    def _named_columns(self) -> tuple[list[Column], list[str]]:
        columns = [*self.design.columns, self.response.column]
        names = [*self.design.names, self.response.name]
        if self.design.offset is not None:
            return [*columns, self.design.offset], [*names, "offset"]
        return columns, names

    def examine(self) -> tuple[Survey, Standardized]:
        """Check the values, and standardise the covariates.

        The survey lists the covariates, then the response, then any offset.
        """
        found, p = survey(*self._named_columns(), self.shape, self.index), len(self.design.names)
        if self.response.success is not None and found.nonbinary[p]:
            check_binary(self.response, self.index)
        size = max(abs(found.lowest[p]), abs(found.highest[p]))
        check_magnitude(self.response.name, size, RESPONSE_POWER)
        moments = found.mean[:p], found.covariance[:p, :p]
        whole = found.complete == self.size
        return found, standardize(self.design.columns, *moments, self.response.column, whole)

    def incomplete(self) -> Array:
        """Mark the rows that lack the response, a covariate or the offset."""
        lacking = np.zeros(self.shape, bool)
        for column in self._named_columns()[0]:
            lacking |= np.isnan(column.dense())
        return lacking

    def apply_missing_rule(self, missing: str, dropped: int) -> None:
        """Under ``missing="raise"``, refuse data from which anything was dropped."""
        check_choice("missing", missing, ("drop", "raise"))
        if missing == "raise" and dropped:
            columns, names = self._named_columns()
            gaps = [n for c, n in zip(columns, names, strict=True) if np.isnan(c.dense()).any()]
            where = listed(gaps) if gaps else "the times, groups, weights or positions"
            raise InputError(f"There are missing values in {where}, and missing='raise'.")


class NewRows:
    """The shape and labels of new data."""

    def __init__(self, shape: tuple[int, ...], index: pd.Index | None) -> None:
        self.shape, self.index = shape, index
        #: False if the rows are known to be other sites than the fitted ones.
        self.are_fitted = True
        #: Each row's place in the design, if that was reordered.
        self.order: Array | None = None

    def wrap(self, values: Floats, name: str) -> Any:
        """Return one value for each row, labelled if the rows are."""
        values = values if self.order is None else values[self.order]
        if self.index is None:
            return values.reshape(self.shape)
        return pd.Series(values.ravel(), self.index, name=name, copy=False)


class FormulaDataset(Dataset):
    """Data from a formula and a table."""

    table: Table

    def __init__(
        self, formula: str, data: Any, binary: Kind, force_intercept: bool = False
    ) -> None:
        table = Table(data)
        parsed = ModelFormula(formula, table, force_intercept=force_intercept)
        values = parsed.vector(parsed.response, table)
        response = read_response(values, parsed.response.expr, binary)
        if response.levels is not None:  # Its cuts stand for an intercept.
            parsed = ModelFormula(formula, table, force_intercept=True)
        self._set(parsed, table, response, values.notna().to_numpy())

    @classmethod
    def of(
        cls, formula: ModelFormula, table: Table, response: Response, usable: Array
    ) -> FormulaDataset:
        """Build the design for a response that is already read, from the `usable` rows."""
        dataset = cls.__new__(cls)
        dataset._set(formula, table, response, usable)
        return dataset

    def _set(self, formula: ModelFormula, table: Table, response: Response, usable: Array) -> None:
        self.formula, self.table, self.response = formula, table, response
        self.index, self.shape = table.index, (len(table.index),)
        self._keys: dict[Any, pd.Series] = {}
        self.restrict(usable)

    def restrict(self, usable: Array) -> None:
        """Let only these rows set the design's levels and transforms."""
        columns = self.formula.learn(self.table, usable)
        self.design = Design(self.formula.names, columns, self.formula.offset(self.table))

    def vector(self, argument: Any, name: str, identifies: bool = False) -> pd.Series:
        """Read a per-row argument, and remember a column that `identifies` the rows."""
        values = super().vector(argument, name)
        column: Any = argument if isinstance(argument, str) else getattr(argument, "name", None)
        if identifies and column in self.table.names and values.equals(self.table.column(column)):
            self._keys[column] = values
        return values

    def new_design(self, new_data: Any) -> tuple[Design, NewRows]:
        """Read a table. The design of the fitted rows in another order is put back in theirs."""
        table = Table(new_data)
        columns, offset = self.formula.encode(table), self.formula.offset(table)
        rows = NewRows((len(table.index),), table.index)
        design = Design(self.design.names, columns, offset)
        design.check(table.index)
        theirs, ours = table.index, self.index
        if self._keys and all(name in table.names for name in self._keys):
            theirs = pd.MultiIndex.from_arrays([table.column(name) for name in self._keys])
            ours = pd.MultiIndex.from_arrays(list(self._keys.values()))
            rows.are_fitted = theirs.equals(ours) or is_reordering(theirs, ours)
        if is_reordering(theirs, ours):
            source = theirs.get_indexer(ours)
            design, rows.order = design.take(source), np.argsort(source)
        return design, rows


class ArrayDataset(Dataset):
    """Data from a response array and a matrix of covariates."""

    def __init__(self, y: Any, X: Any, binary: Kind, offset: Any = None) -> None:
        self.response = read_response(y, "y", binary)
        self.shape = self.response.column.values.shape
        if not 1 <= len(self.shape) <= 3 or self.size == 0:
            raise InputError(f"y must hold values along one to three axes, not {self.shape}.")
        self.index = y.index if isinstance(y, pd.Series) else None
        self._column_labels = X.columns if isinstance(X, pd.DataFrame) else None
        X, offset = _aligned(X, y), _aligned(offset, y)
        columns = [ONES] if X is None else self._split(X, self.shape)
        names = ["Intercept"] if X is None else [f"x{j}" for j in range(len(columns))]
        if offset is not None:
            offset, *others = self._split(offset, self.shape, "offset")
            if others:
                raise InputError("offset must have one value for each row.")
        self.design = Design(names, columns, offset)

    def put_intercept_first(self) -> None:
        """Add a constant column to X, and to any new data."""
        if self.design.names != ["Intercept"]:
            names, columns, offset = self.design
            self.design = Design(["Intercept", *names], [ONES, *columns], offset)

    @staticmethod
    def _split(X: Any, shape: tuple[int, ...], name: str = "X") -> list[Column]:
        matrix = as_array(X.toarray() if hasattr(X, "toarray") else X, name)
        rows = (math.prod(shape),)
        if matrix.shape in (shape, rows):
            matrix = matrix[..., None]
        if matrix.shape[:-1] not in (shape, rows):
            raise InputError(f"{name} has shape {matrix.shape}, but y has shape {shape}.")
        values, mask, *_ = as_column(matrix, name)
        columns = (
            Column(values[..., j], None if mask is None else mask[..., j])
            for j in range(matrix.shape[-1])
        )
        return [column.reshaped(shape) for column in columns]

    def new_design(self, new_data: Any) -> tuple[Design, NewRows]:
        """Read a new matrix X."""
        if self.design.offset is not None or self.design.names == ["Intercept"]:
            raise InputError("New data need a model that was given X, and no offset array.")
        labels = self._column_labels
        if (
            isinstance(new_data, pd.DataFrame)
            and labels is not None
            and labels.isin(new_data.columns).all()
        ):
            new_data = new_data if new_data.columns.equals(labels) else new_data[labels]
        matrix = as_array(new_data, "new_data")
        fitted_rows = matrix.shape[:-1] in (self.shape, (self.size,)) or matrix.shape == self.shape
        shape = self.shape if fitted_rows else matrix.shape[:1]
        columns = self._split(matrix, shape, "new_data")
        added = [ONES] if self.design.names[0] == "Intercept" else []
        if len(columns) != (wanted := len(self.design.names) - len(added)):
            raise InputError(f"new_data needs {wanted} columns, as X has.")
        design = Design(self.design.names, added + columns)
        design.check(None)
        return design, NewRows(shape, None)


class Arrays(NamedTuple):
    """What `from_arrays` passes to a constructor in place of a formula."""

    y: Any
    X: Any
    offset: Any


def open_dataset(source: str | Arrays, data: Any, binary: Kind) -> Dataset:
    """Read a vector of responses with its covariates."""
    if not isinstance(source, Arrays):
        return FormulaDataset(source, data, binary)
    dataset = ArrayDataset(source.y, source.X, binary, source.offset)
    if len(dataset.shape) > 1:
        raise InputError(f"y must be a vector, not of shape {dataset.shape}.")
    if dataset.response.levels is not None:
        dataset.put_intercept_first()
    return dataset


def _aligned(values: Any, y: Any) -> Any:
    """Put labelled rows in the order of a labelled response."""
    if hasattr(y, "dims") and hasattr(values, "dims"):
        shared = set(y.indexes) & set(values.indexes)
        same = all(y.indexes[axis].equals(values.indexes[axis]) for axis in shared)
        if not same or values.dims[: y.ndim] != y.dims:
            raise InputError("These arrays' axes or coordinates differ. from_raster aligns them.")
    return aligned_rows(values, y)
