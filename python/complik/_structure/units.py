"""Independent units: the rows that form each, and their weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import (
    RESPONSE_POWER,
    as_column,
    check_magnitude,
    describe_position,
    refuse_infinity,
)
from complik._parts import TooFewRows, across, extremes, total


def group_codes(groups: pd.Series) -> Array:
    """Number the groups from 0 in sorted order, with -1 for a missing label."""
    if groups.dtype.kind == "f":
        refuse_infinity(groups.to_numpy(), str(groups.name or "groups"))
    if isinstance(groups.dtype, np.dtype) and groups.dtype.kind == "i" and len(groups):
        return _ranks_of(groups.to_numpy())
    return pd.factorize(groups, sort=True)[0]


def _ranks_of(values: Array) -> Array:
    """Counting is several times faster than hashing, where the numbers are dense."""
    if int(values.max()) - int(values.min()) > 4 * len(values):
        return pd.factorize(values, sort=True)[0]
    places = values.astype(np.int64) - values.min()
    return (np.cumsum(np.bincount(places) > 0) - 1)[places]


def stable_order(codes: Array) -> Array:
    """Sort numbers from 0, ties in order. Packed with positions, they sort several times faster."""
    bits = len(codes).bit_length()
    if int(codes.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(codes, kind="stable")
    return np.sort(codes.astype(np.int64) << bits | np.arange(len(codes))) & (1 << bits) - 1


def row_of_each(codes: Array) -> Array:
    """Return one row that has each code, where the codes are 0, 1, 2 and so on without a gap."""
    rows = np.empty(codes.max(initial=-1) + 1, int)
    rows[codes] = np.arange(len(codes))
    return rows


def joint_codes(first: Array, second: Array) -> Array:
    """Number the combinations of two factors' levels."""
    return _ranks_of(first * (second.max() + 1) + second)


def read_weights(weights: pd.Series, labels: Any = None) -> Floats:
    """Check one weight for each row. A missing one is NaN."""
    values = as_column(weights, "weights").dense()
    refuse_infinity(values, "weights", labels)
    check_magnitude("weights", np.nanmax(np.abs(values), initial=0), RESPONSE_POWER)
    if (negative := values < 0).any():
        where = describe_position(int(negative.argmax()), values.shape, labels)
        raise InputError(f"Weights cannot be negative, as they are in {where}.")
    return values


class UnitWeights(NamedTuple):
    """A weight for each unit, which either counts copies of it or says how much it matters."""

    values: Floats
    #: "frequency", "sampling", or None if no weights were given.
    kind: str | None

    @classmethod
    def of(cls, by_row: Floats | None, unit: Array, weight_type: str = "auto") -> UnitWeights:
        """Take each unit's weight from its rows."""
        if by_row is None:
            return cls.of_units(None, int(unit.max()) + 1, weight_type)
        values = np.ones(unit.max() + 1)
        values[unit] = by_row
        if (values[unit] != by_row).any():
            raise InputError("A weight belongs to a whole group, but these vary within one.")
        return cls.of_units(values, len(values), weight_type)

    @classmethod
    def of_units(cls, values: Floats | None, count: int, weight_type: str) -> UnitWeights:
        """Weight this many units. Whole numbers are frequencies by default."""
        check_choice("weight_type", weight_type, ("auto", "frequency", "sampling"))
        if values is None:
            return cls(np.broadcast_to(1.0, count), None)
        whole = across("whole weights", bool((values == values.round()).all()), all)
        if weight_type == "frequency" and not whole:
            raise InputError("Frequency weights must be whole numbers.")
        default = "frequency" if whole else "sampling"
        return cls(values, default if weight_type == "auto" else weight_type)

    @property
    def copies(self) -> Floats:
        """The number of independent units that each stands for."""
        return self.values if self.kind == "frequency" else np.broadcast_to(1.0, len(self.values))

    @property
    def least(self) -> float:
        """The least weight of a single copy."""
        return float(self.values.min()) if self.kind == "sampling" else 1.0

    def facts(self) -> list[tuple[str, str]]:
        """Return a line for the summary, if there are weights."""
        if self.kind is None:
            return []
        return [("Weights", f"{self.kind}, totalling {total('weights', self.values.sum()):,g}")]


def rows_left(kept: Array) -> Array:
    """Return the positions of the rows that are kept, of which there must be some."""
    if len(rows := np.flatnonzero(kept)) == 0:
        raise TooFewRows("No row is left: each has a missing value or a weight of 0.")
    return rows


class Clusters(NamedTuple):
    """The rows that a model keeps, sorted so that each unit's lie together."""

    rows: Array
    #: Where each unit begins among `rows`, and where the last ends.
    starts: Array
    weights: UnitWeights

    @classmethod
    def of(cls, codes: Array, usable: Any, weights: Floats | None, weight_type: str) -> Clusters:
        """Group the usable rows that have a group and a positive weight."""
        kept = usable & (codes >= 0) & (True if weights is None else weights > 0)
        rows = rows_left(kept)
        own = codes if len(rows) == len(codes) else codes[rows]
        if (own[1:] < own[:-1]).any():
            order = stable_order(own)
            rows, own = rows[order], own[order]
        starts = np.flatnonzero(np.r_[True, own[1:] != own[:-1], True])
        if weights is None:
            return cls(rows, starts, UnitWeights.of_units(None, len(starts) - 1, weight_type))
        unit = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return cls(rows, starts, UnitWeights.of(weights[rows], unit, weight_type))

    def count_dropped(self, given: int, weights: Floats | None) -> int:
        """Return how many of the given rows missing values removed. A weight of 0 is not one."""
        return given - len(self.rows) - (0 if weights is None else int((weights == 0).sum()))

    def describe(self) -> str:
        """Return their number and sizes, for the summary."""
        least, most = extremes("sizes", self.sizes)
        return f"{total('clusters', len(self.sizes)):,}, of size {least:,}" + (
            f" to {most:,}" if most > least else ""
        )

    @property
    def sizes(self) -> Array:
        """The number of rows in each unit."""
        return np.diff(self.starts)

    @property
    def unit(self) -> Array:
        """The unit of each of `rows`."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)
