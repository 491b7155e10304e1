"""Numeric variables as the kernels read them: in place, with any type and strides."""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError
from complik._native import core
from complik._parts import TooFewRows, across

_NATIVE_TYPES = frozenset(map(np.dtype, ["f8", "f4", "i8", "i4", "i2", "i1", "u2", "u1"]))
#: A variance's variance holds a response's fourth power, so its magnitude has a narrower limit.
RESPONSE_POWER = 60
#: While a tile is being read: where it begins, and the shape of the raster that it is part of.
PLACE_IN_RASTER: ContextVar[tuple[Sequence[int], Sequence[int]] | None] = ContextVar(
    "place", default=None
)


class Column(NamedTuple):
    """One variable, which stands for (values - shift) / scale.

    NaN is missing. Cells under `mask` or equal to `nodata` are hidden. A 0-d array is a constant.
    """

    values: Array
    mask: Array | None = None
    nodata: float | None = None
    shift: float = 0.0
    scale: float = 1.0

    def reshaped(self, shape: tuple[int, ...]) -> Column:
        """Return the same cells in another shape."""
        if self.values.ndim == 0 or self.values.shape == shape:
            return self
        mask = None if self.mask is None else self.mask.reshape(shape)
        return self._replace(values=self.values.reshape(shape), mask=mask)

    def take(self, rows: Array) -> Column:
        """Return these rows of a vector."""
        if self.values.ndim == 0:
            return self
        mask = None if self.mask is None else self.mask[rows]
        return self._replace(values=self.values[rows], mask=mask)

    def rescaled(self, shift: float, scale: float) -> Column:
        """Return the stored values with this shift and scale."""
        return Column(self.values, self.mask, self.nodata, shift, scale)

    def hidden(self) -> Array | None:
        """Return where the hidden cells are, or None if there can be none."""
        if self.nodata is None:
            return self.mask
        coded = np.isnan(self.values) if math.isnan(self.nodata) else self.values == self.nodata
        return coded if self.mask is None else coded | self.mask

    def dense(self) -> Floats:
        """Return a copy in doubles, with NaN in the hidden cells."""
        values = np.array(self.values, dtype=float, order="C")
        if self.shift != 0:
            values -= self.shift
        if self.scale != 1:
            values /= self.scale
        if (hidden := self.hidden()) is not None:
            values[hidden] = np.nan
        return values


ONES = Column(np.array(1.0))


def as_array(values: Any, name: str) -> Array:
    """Convert any array or table to NumPy, keeping a mask."""
    if hasattr(values, "dask"):
        values = values.compute()  # np.asarray would lose a mask.
    try:
        return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except ValueError:
        raise InputError(f"{name!r} must be a rectangular array.") from None


def as_column(values: Any, name: str, nodata: float | None = None) -> Column:
    """Wrap numbers as a column, without a copy where the type allows."""
    array = as_array(values, name)
    mask = None
    if isinstance(array, np.ma.MaskedArray):
        mask = None if array.mask is np.ma.nomask else np.ma.getmaskarray(array)
        array = array.data
    if nodata is not None and array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            nodata = float(array.dtype.type(nodata))  # A float32 raster holds the rounded code.
    if array.dtype == bool:
        array = array.view(np.uint8)
    elif array.dtype not in _NATIVE_TYPES:
        array = _as_doubles(array, name)
    return Column(array, mask, nodata)


def _as_doubles(array: Array, name: str) -> Floats:
    if array.dtype.kind == "O" and not any(isinstance(x, str | bytes) for x in array.flat):
        try:
            return np.where(pd.isna(array), np.nan, array).astype(float)
        except TypeError, ValueError:
            pass
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name!r} must hold real numbers, but its type is {array.dtype}.")
    return array.astype(float)


def describe_position(flat: int, shape: tuple[int, ...], labels: Any = None) -> str:
    """Name a row or a cell for a message."""
    if len(shape) > 1:
        corner, whole = PLACE_IN_RASTER.get() or (0, shape)
        return f"cell {tuple((np.add(np.unravel_index(flat, shape), corner) % whole).tolist())}"
    return f"row {flat if labels is None else labels[flat]}"


def refuse_infinity(values: Array, name: str, labels: Any = None) -> None:
    """Refuse infinite values, naming the first."""
    if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        where = describe_position(int(infinite.argmax()), values.shape, labels)
        raise InputError(f"{name!r} is infinite, first in {where}.")


class Survey(NamedTuple):
    """Each column's range, and moments over the rows in which all the columns are known."""

    lowest: Floats
    highest: Floats
    nonbinary: Floats
    complete: int
    mean: Floats
    covariance: Floats


def survey(
    columns: Sequence[Column], names: Sequence[str], shape: tuple[int, ...], labels: Any = None
) -> Survey:
    """Summarise columns in one pass, and refuse values that no model can use."""
    own = 0

    def scan() -> Survey:
        nonlocal own
        lowest, highest, nonbinary, complete, mean, scatter = core.survey(columns, shape)
        for j, (low, high) in enumerate(zip(lowest.tolist(), highest.tolist(), strict=True)):
            if low == -math.inf or high == math.inf:
                refuse_infinity(columns[j].dense(), names[j], labels)
        own = int(complete)
        return Survey(lowest, highest, nonbinary, own, mean, scatter / max(own, 1))

    # A part needs to know how many of its own rows are complete. A raster's tile can do without.
    found = across(("survey", *names), scan() if len(shape) == 1 else scan, _pooled)
    for name, low, high in zip(names, found.lowest.tolist(), found.highest.tolist(), strict=True):
        if low > high:
            raise TooFewRows(f"{name!r} has no value that is not missing.")
        check_magnitude(name, max(abs(low), abs(high)))
    if found.complete == 0:
        raise TooFewRows("Every row has a missing value in a column that the model uses.")
    return found._replace(complete=own)


def check_magnitude(name: str, size: float, power: int = 100) -> None:
    """Refuse a largest magnitude whose powers would leave the range of a double."""
    if size > 10.0**power or 0 < size < 10.0**-power:
        raise InputError(f"{name!r} reaches {size:g}. Rescale it, or mask that value.")


def _pooled(parts: list[Survey]) -> Survey:
    lowest, highest, nonbinary, counts, means, covariances = map(np.array, zip(*parts, strict=True))
    used = counts > 0
    shares = counts[used] / counts.sum()
    mean = shares @ means[used]
    apart = means[used] - mean
    covariance = np.tensordot(shares, covariances[used], 1) + (shares * apart.T) @ apart
    return Survey(lowest.min(0), highest.max(0), nonbinary.sum(0), counts.sum(), mean, covariance)
