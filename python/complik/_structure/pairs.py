"""Rules that choose pairs."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from complik._common import Array, Floats, InputError, check_count
from complik._data.columns import as_array, as_column

#: All pairs are walked and never stored, so time limits them. Memory limits a list.
MOST_WALKED, MOST_LISTED = 10**10, 2 * 10**8


def check_pair_count(count: float, most: int) -> None:
    """Refuse more pairs than the limit."""
    if count > most:
        raise InputError(
            f"That is {count:,.0f} pairs, and the limit is {most:,}. Choose fewer, as with "
            "pairs=Lags(5)."
        )


class PairList(NamedTuple):
    """Pairs of positions, with first < second, sorted by the first."""

    first: Array
    second: Array
    weights: Floats

    def in_each_row(self, present: Array) -> "PairList":
        """Apply these pairs of columns to each row of a matrix, numbering its present cells."""
        check_pair_count(len(present) * len(self.first), MOST_LISTED)
        number = np.cumsum(present).reshape(present.shape) - 1
        both = present[:, self.first] & present[:, self.second]
        weights = np.broadcast_to(self.weights, both.shape)[both]
        return PairList(number[:, self.first][both], number[:, self.second][both], weights)


class PairRule(ABC):
    """A choice of pairs among ordered positions."""

    @abstractmethod
    def _select(self, count: int) -> PairList: ...


class Lags(PairRule):
    """Pair each response with the next `m`.

    Parameters
    ----------
    m : int
        The greatest lag.
    """

    def __init__(self, m: int) -> None:
        self.m = check_count("The lag", m)

    def __repr__(self) -> str:
        return f"Lags({self.m})"

    def _select(self, count: int) -> PairList:
        reach = min(self.m, count - 1)
        check_pair_count(count * reach - reach * (reach + 1) // 2, MOST_LISTED)
        first, lag = np.nonzero(np.arange(count)[:, None] < count - np.arange(1, reach + 1))
        return PairList(first, first + lag + 1, np.ones(len(first)))


class Pairs(PairRule):
    """An explicit list of pairs. Each unordered pair counts once, however often it is listed.

    Parameters
    ----------
    i, j : array_like of int
        The positions, from 0, of each pair's members: for a matrix of responses, its columns.
    weights : array_like, optional
        One for each pair. The default is 1.
    """

    def __init__(self, i: Any, j: Any, weights: Any = None) -> None:
        given = {
            "i": i,
            "j": j,
            "weights": np.ones(as_array(i, "i").shape) if weights is None else weights,
        }
        a, b, w = (np.atleast_1d(as_column(values, name).dense()) for name, values in given.items())
        if not a.shape == b.shape == w.shape or a.ndim != 1:
            raise InputError("i, j and weights must be vectors of one length.")
        ends = np.sort([a, b], axis=0)
        if not ((ends >= 0) & (ends < 2**53) & (ends == ends.round())).all():
            raise InputError("i and j must be whole numbers, counted from 0.")
        if (a == b).any():
            raise InputError(f"Position {a[a == b][0]:.0f} is paired with itself.")
        if not (np.isfinite(w) & (w >= 0)).all():
            raise InputError("Pair weights must be finite and not negative.")
        order = np.lexsort(ends[::-1])
        (first, second), w = ends[:, order].astype(np.int64), w[order]
        again = np.append(False, (first[1:] == first[:-1]) & (second[1:] == second[:-1]))[: len(w)]
        if (clash := again & (w != np.roll(w, 1))).any():
            raise InputError(f"The pair ({first[clash][0]}, {second[clash][0]}) has two weights.")
        kept = ~again & (w > 0)
        self._pairs = PairList(first[kept], second[kept], w[kept])

    def __repr__(self) -> str:
        return f"Pairs({len(self._pairs.first):,} listed)"

    def _select(self, count: int) -> PairList:
        if (last := self._pairs.second.max(initial=0)) >= count:
            raise InputError(f"pairs names position {last}, but there are only {count}.")
        return self._pairs
