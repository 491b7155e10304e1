"""Responses, read from whatever type holds them."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, listed
from complik._data.columns import Column, as_array, as_column, describe_position, refuse_infinity
from complik._data.tables import as_series, number_levels

#: Whether a response is binary. An ordinal one, or a share, may turn out to be.
type Kind = bool | Literal["ordinal", "share"]
_MOST_LEVELS = 100


class Response(NamedTuple):
    """A response's name and values, and for a binary one the level that counts as 1."""

    name: str
    column: Column
    success: str | None = None
    #: An ordinal response's levels, of which the values are the positions.
    levels: Any = None

    def describe(self) -> str:
        """Return the name, and the level that counts as 1 if that is not plain."""
        return self.name + (
            "" if self.success in (None, "1") else f" ({self.success!r} counts as 1)"
        )


def read_levels(values: pd.Series, name: str) -> tuple[Array, pd.Index]:
    """Number ordered answers from 0, with -1 for a missing one."""
    if values.dtype.kind == "f":
        refuse_infinity(values.to_numpy(), name)
    codes, found = number_levels(values, name)
    levels = pd.Index(np.asarray(found))
    if len(levels) > _MOST_LEVELS:
        raise InputError(
            f"{name!r} has {len(levels):,} levels, and an ordinal one has at most {_MOST_LEVELS}."
        )
    alphabetical = levels.dtype.kind not in "biuf" and levels.is_monotonic_increasing
    if len(levels) > 2 and alphabetical and not getattr(values.dtype, "ordered", False):
        raise InputError(
            f"The order of the levels {listed(levels)} of {name!r} is not known. Make it an "
            "ordered categorical, or number the levels."
        )
    return codes, levels


def read_response(values: Any, name: str, binary: Kind, nodata: float | None = None) -> Response:
    """Read numbers, or if `binary` also truth values or two labels, of which the second is 1."""
    if binary == "ordinal":
        codes, levels = read_levels(as_series(values, name), name)
        column = Column(np.where(codes < 0, np.nan, codes))
        if len(levels) > 2:
            return Response(name, column, levels=levels)
        if len(levels) == 2:
            return Response(name, column, "1" if levels[1] == 1 else str(levels[1]))
    if binary == "share":
        is_category = isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
        binary = is_category or as_array(values, name).dtype.kind not in "iuf"
    if not binary:
        return Response(name, as_column(values, name, nodata))
    array = as_array(values, name)
    is_category = isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
    if array.dtype.kind in "biuf" and not is_category:
        return Response(
            name, as_column(array, name, nodata), "True" if array.dtype == bool else "1"
        )
    labels = as_series(values if array.ndim == 1 else array.ravel(), name)
    if not is_category or len(labels.cat.categories) > 2:
        codes, found = number_levels(labels, name)
        labels = pd.Series(pd.Categorical.from_codes(codes, np.asarray(found)))
    levels = list(labels.cat.categories)
    if len(levels) > 2:
        raise InputError(
            f"The response {name!r} must be binary, but has the levels {listed(levels)}. "
            f"Choose one, as in I({name} == {levels[-1]!r})."
        )
    codes = labels.cat.codes.to_numpy()
    coded = np.where(codes < 0, np.nan, codes).reshape(array.shape)
    mask = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    return Response(name, Column(coded, mask), str(levels[-1]) if levels else None)


def check_binary(response: Response, labels: Any = None) -> None:
    """Refuse a response that holds a number other than 0 and 1."""
    values = response.column.dense()
    if not (wrong := np.abs(values * (values - 1)) > 0).any():
        return
    first = int(wrong.argmax())
    value = values.flat[first]
    raise InputError(
        f"The response {response.name!r} must be 0 or 1, but is {value:g} in "
        f"{describe_position(first, values.shape, labels)}. Recode it, as in "
        f"I({response.name} == {value:g}), or mark that value as missing or nodata."
    )


def check_counts(values: Floats, name: str, labels: Any, most: Floats | None = None) -> None:
    """Refuse values that are not whole numbers from 0 up to `most`. NaN is missing."""
    refuse_infinity(values, name, labels)
    faults = {"a whole number, 0 or more": (values < 0) | (np.abs(values - values.round()) > 0)}
    faults["at most its trials" if most is not None else "at most 1e12"] = values > (
        1e12 if most is None else most
    )
    for rule, wrong in faults.items():
        if wrong.any():
            where = describe_position(int(wrong.argmax()), values.shape, labels)
            raise InputError(f"{name!r} must be {rule}, but is {values[wrong][0]:g} in {where}.")
