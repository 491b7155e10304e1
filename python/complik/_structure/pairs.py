"""Rules that choose pairs."""

import datetime
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_count
from complik._data.columns import as_array, as_column
from complik._native import core
from complik._parts import needs_all_rows, total
from complik._structure.sites import Points, Sites
from complik._structure.units import joint_codes, stable_order

#: All pairs are walked and never stored, so time limits them. Memory limits a list.
MOST_WALKED, MOST_LISTED = 10**10, 2 * 10**8


class NoPairs(InputError):
    """A rule selects nothing."""


def check_pair_count(count: float, most: int, rough: bool = False) -> None:
    """Refuse more pairs than the limit."""
    if count > most:
        raise InputError(
            f"That is {'about ' * rough}{count:,.0f} pairs, and the limit is {most:,}. Choose "
            "fewer, as with pairs=Nearest(10) or Lags(5)."
        )


class Groups(NamedTuple):
    """Every pair within each group, but those that agree in one of the `excluded` labels."""

    starts: Array
    count: int  # type: ignore[assignment]
    #: The sites, sorted by group, or None if they are so already.
    members: Array | None = None
    excluded: tuple[Array, ...] = ()


class Crossed(NamedTuple):
    """Every pair that shares a level of any of several factors, once."""

    groups: list[Groups]
    #: The number of pairs that each site is in.
    degrees: Floats
    weights: None = None

    @classmethod
    def of(cls, factors: Sequence[Array]) -> Crossed:
        """Give each factor the pairs that no earlier one has. Levels are numbered from 0."""
        groups, degrees = [], np.zeros(len(factors[0]))
        for k, codes in enumerate(factors):
            own = np.zeros(len(codes))
            for size in range(k + 1):
                for others in combinations(factors[:k], size):
                    cells = reduce(joint_codes, others, codes)
                    own += (-1) ** size * (np.bincount(cells)[cells] - 1)
            starts, members = np.append(0, np.cumsum(np.bincount(codes))), stable_order(codes)
            groups.append(Groups(starts, int(own.sum()) // 2, members, tuple(factors[:k])))
            degrees += own
        return cls(groups, degrees)

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of pairs."""
        return sum(part.count for part in self.groups)


class PairList(NamedTuple):
    """Pairs of positions, as 32-bit integers. Those of one unit lie together."""

    first: Array
    second: Array
    weights: Floats | None = None

    @classmethod
    def of(cls, first: Array, second: Array, weights: Floats | None = None) -> PairList:
        """Store positions of any type."""
        return cls(first.astype(np.int32), second.astype(np.int32), weights)

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of pairs."""
        return len(self.first)

    def take(self, kept: Any) -> PairList:
        """Return some of the pairs."""
        weights = None if self.weights is None else self.weights[kept]
        return PairList(self.first[kept], self.second[kept], weights)

    def joined(self, other: PairList) -> PairList:
        """Return the pairs of either list, once each and in order. Each needs first < second."""
        keys = np.concatenate([(x.first.astype(np.int64) << 32) | x.second for x in (self, other)])
        keys, at = np.unique(keys, return_index=True)
        known = self.weights is not None and other.weights is not None
        weights = np.append(self.weights, other.weights)[at] if known else None  # type: ignore[arg-type]
        return PairList.of(keys >> 32, keys & 0xFFFFFFFF, weights)

    def in_each_row(self, present: Array) -> PairList:
        """Apply these pairs of columns to each row of a matrix, numbering its present cells."""
        check_pair_count(len(present) * self.count, MOST_LISTED)
        number = np.cumsum(present, dtype=np.int32).reshape(present.shape) - 1
        both = present[:, self.first] & present[:, self.second]
        weights = None if self.weights is None else np.broadcast_to(self.weights, both.shape)[both]
        return PairList(number[:, self.first][both], number[:, self.second][both], weights)


class PairRule(ABC):
    """A choice of pairs. No pair joins two clusters or replicates."""

    #: How many times its longest pair a tile must see beyond its edge, or 0 if no halo would do.
    _halo_depth = 0

    @abstractmethod
    def _select(self, sites: Sites) -> PairList: ...

    def _radius(self, sites: Sites) -> float:
        """Return how far any of these sites looks for partners, even once others are added."""
        raise NotImplementedError

    def _counted(self, sites: Sites) -> Array | None:
        """Mark the sites that no other tile counts, or return None if that is all of them."""
        return None


def select_pairs(rule: Any, sites: Sites) -> PairList | None:
    """Read the `pairs=` argument. None stands for all pairs."""
    if isinstance(rule, str) and rule == "all":
        return None
    if not isinstance(rule, PairRule):
        raise InputError(
            f"pairs must be 'all', Within(distance), Nearest(k), Lags(m) or Pairs(i, j), "
            f"not {rule!r}."
        )
    listed = rule._select(sites)
    if total("selected pairs", listed.count) == 0:
        raise NoPairs(f"pairs={rule!r} selects no pair of observed responses.")
    return listed


def _within_reach(points: Points, radii: Any, slack: float) -> PairList:
    """Return the pairs no farther apart than either's radius, but for rounding."""
    reach = (radii * (1 + 1e-9) + np.minimum(slack, 1e-4 * radii)) ** 2
    reach = np.full(len(points.coordinates), reach)
    count, first, second = core.close_pairs(points, reach, MOST_LISTED)
    check_pair_count(count, MOST_LISTED, rough=True)
    return PairList(first, second)


class Within(PairRule):
    """Pair the sites that are at most a distance apart.

    Parameters
    ----------
    distance : float or timedelta
        In the units of the coordinates or of time, or in km on the sphere. Pairs that are this far
        apart but for rounding are included.
    """

    _halo_depth = 1

    def __init__(self, distance: Any) -> None:
        if isinstance(distance, datetime.timedelta | np.timedelta64):
            distance = pd.Timedelta(distance) / pd.Timedelta(days=1)
        if not isinstance(distance, numbers.Real) or not 0 <= float(distance) < math.inf:
            raise InputError(f"Within needs a finite distance, 0 or more, not {distance!r}.")
        self.distance: float = float(distance)

    def __repr__(self) -> str:
        return f"Within({self.distance:g})"

    def _select(self, sites: Sites) -> PairList:
        return _within_reach(
            sites.points, sites.geometry.chord(self.distance), sites.geometry.slack
        )

    def _radius(self, sites: Sites) -> float:
        return sites.geometry.chord(self.distance)


class Nearest(PairRule):
    """Pair two sites if either is among the other's `k` nearest. Ties are all included.

    Parameters
    ----------
    k : int
        At most 1,000.
    """

    _halo_depth = 2

    def __init__(self, k: int) -> None:
        self.k = check_count("The number of neighbours", k)
        if k > 1000:
            raise InputError("Nearest takes at most 1,000 neighbours. Use Within, or 'all'.")

    def __repr__(self) -> str:
        return f"Nearest({self.k})"

    def _select(self, sites: Sites) -> PairList:
        sizes = np.diff(sites.points.starts)
        check_pair_count(sizes @ np.minimum(self.k, sizes - 1) / 2, MOST_LISTED, rough=True)
        radii = core.find_radii(sites.points, self.k)
        return _within_reach(sites.points, radii, sites.geometry.slack)

    def _radius(self, sites: Sites) -> float:
        too_few = len(sites.rows) <= self.k
        return math.inf if too_few else float(core.find_radii(sites.points, self.k).max())


class Seamed(PairRule):
    """A rule on a tile with its halo. A pair that crosses a seam belongs to the earlier tile."""

    def __init__(self, rule: PairRule, sides: Array, longest: float) -> None:
        """Each row's side is -1, 0 or 1, as its tile comes before this one, is it, or follows."""
        self._rule, self._sides, self._longest = rule, sides, longest

    def __repr__(self) -> str:
        return repr(self._rule)

    def _select(self, sites: Sites) -> PairList:
        listed, sides, at = (
            self._rule._select(sites),
            self._sides[sites.rows],
            sites.points.coordinates,
        )
        listed = listed.take(np.minimum(sides[listed.first], sides[listed.second]) == 0)
        # A site on the halo's far edge misses its nearer neighbours, and so looks too far.
        return listed.take(
            np.linalg.norm(at[listed.first] - at[listed.second], axis=1) <= self._longest
        )

    def _counted(self, sites: Sites) -> Array:
        return self._sides[sites.rows] == 0


class Multiscale(PairRule):
    """The nearest neighbours among all sites, among every 4th, every 16th and so on.

    Near pairs alone cannot tell the range from the nugget where sites are dense.
    """

    _NEIGHBORS, _THINNING, _FEWEST = 10, 4, 30

    def __init__(self, stretches: Floats | None = None) -> None:
        """`stretches` adds the pairs that are near once each axis is divided by its own."""
        self._stretches = stretches

    def __repr__(self) -> str:
        return f"Nearest({self._NEIGHBORS}) of all sites and of ever thinner samples"

    def _select(self, sites: Sites) -> PairList:
        points = sites.points
        if (tied := points.repeats()).any():
            # Spread along a tiny line, many sites at one place have no more neighbours than others.
            line = np.cumsum(tied) - np.maximum.accumulate(np.where(tied, 0, np.cumsum(tied)))
            moved = points.coordinates - points.coordinates[0]
            moved[:, 0] += line * (1e-7 * (points.extent().max() or 1) / line.max())
            points = Points(moved, points.starts)
        listed = self._in_metric(sites._replace(points=points))
        if self._stretches is None:
            return listed
        stretched = Points(points.coordinates / self._stretches, points.starts)
        return listed.joined(self._in_metric(sites._replace(points=stretched)))

    def _in_metric(self, sites: Sites) -> PairList:
        points = sites.points
        kept, ranks, step = np.arange(len(sites.rows)), points.ranks(), 1
        found, covered = [], np.zeros(len(kept))
        while step == 1 or ranks.max() >= self._FEWEST * step:
            kept = kept[ranks[kept] % step == 0]
            sample = points.sample(kept)
            radii = core.find_radii(sample, self._NEIGHBORS)
            first, second, _ = _within_reach(sample, radii, sites.geometry.slack)
            if step > 1:
                first, second = kept[first], kept[second]
                apart = np.linalg.norm(
                    points.coordinates[first] - points.coordinates[second], axis=1
                )
                new = apart > np.maximum(covered[first], covered[second]) * (1 + 2e-4)
                first, second = first[new], second[new]
            found.append(PairList.of(first, second))
            covered[kept], step = radii, step * self._THINNING
        listed = PairList(
            np.concatenate([x.first for x in found]), np.concatenate([x.second for x in found])
        )
        if len(points.starts) == 2:
            return listed
        return listed.take(stable_order(listed.first))


class Lags(PairRule):
    """Pair each response with the next `m`, in the order of the columns or of time.

    Parameters
    ----------
    m : int
        The greatest lag, counted in observations.
    """

    def __init__(self, m: int) -> None:
        self.m = check_count("The lag", m)

    def __repr__(self) -> str:
        return f"Lags({self.m})"

    def _select(self, sites: Sites) -> PairList:
        coordinates, starts = sites.points
        if coordinates.shape[1] > 1:
            raise InputError("Lags needs sites on a line. Use Nearest(k) or Within(distance).")
        later = np.repeat(starts[1:], np.diff(starts)) - 1 - np.arange(starts[-1])
        counts = np.minimum(later, min(self.m, len(later)))
        check_pair_count(counts.sum(), MOST_LISTED)
        first = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        shifts = (np.arange(len(counts)) + 1 + counts - np.cumsum(counts)).astype(np.int32)
        return PairList(first, np.arange(len(first), dtype=np.int32) + np.repeat(shifts, counts))


class Pairs(PairRule):
    """An explicit list of pairs. Each unordered pair counts once, however often it is listed.

    Parameters
    ----------
    i, j : array_like of int
        The positions, from 0, of each pair's members: rows of the data as given, or for a matrix of
        responses its columns. A pair that touches a dropped row is dropped.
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
        self._ends, self._weights = np.array([first[kept], second[kept]]), w[kept]

    def __repr__(self) -> str:
        return f"Pairs({len(self._weights):,} listed)"

    def _select(self, sites: Sites) -> PairList:
        needs_all_rows("Listed pairs name positions among all the rows")
        if (last := self._ends.max(initial=0)) >= sites.given_rows:
            raise InputError(f"pairs names position {last}, but there are only {sites.given_rows}.")
        position = np.full(sites.given_rows, -1)
        position[sites.rows] = np.arange(len(sites.rows))
        ends = position[self._ends]
        first, second = np.minimum(*ends), np.maximum(*ends)
        units = np.searchsorted(sites.points.starts, [first, second], side="right")
        if (apart := (first >= 0) & (units[0] != units[1])).any():
            pair = tuple(self._ends[:, apart.argmax()].tolist())
            raise InputError(f"The pair {pair} joins two clusters or replicates.")
        kept = np.flatnonzero(first >= 0)
        return PairList.of(first, second, self._weights).take(kept[stable_order(first[kept])])
