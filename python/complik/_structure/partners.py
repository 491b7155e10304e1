"""The default pairs of very large clusters."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from complik._common import Array, Floats
from complik._parts import total
from complik._structure.pairs import MOST_LISTED, PairList, PairRule, check_pair_count
from complik._structure.sites import Sites
from complik._structure.units import stable_order

_EACH_WAY = 25
_MOST, _MOST_PER_ROW = 5e7, 100


def too_many_pairs(count: float, rows: int) -> bool:
    """Whether all pairs would cost far more than the rows warrant."""
    count, rows = total("pairs and rows", np.array([count, rows], float))
    return count > max(_MOST, _MOST_PER_ROW * rows)


class Partners(PairRule):
    """A sample of the pairs that share a level of a factor, weighted to stand for them all.

    Each level's rows form a ring in random order, in which each is paired with its neighbours.
    """

    def __init__(self, factors: Sequence[Array], keys: Floats) -> None:
        """Sorting by `keys` first makes the sample the same for rows in any order."""
        self._factors, self._keys = factors, keys

    def __repr__(self) -> str:
        return f"each row with {2 * _EACH_WAY} others of its group, chosen at random"

    def _select(self, sites: Sites) -> PairList:
        check_pair_count(len(self._keys) * _EACH_WAY * len(self._factors), MOST_LISTED)
        order = np.lexsort([self._keys, *self._factors])
        order = np.random.default_rng(0).permutation(order)
        lists = [self._rings(order, k) for k in range(len(self._factors))]
        return lists[0] if len(lists) == 1 else reduce(PairList.joined, lists)

    def _rings(self, order: Array, k: int) -> PairList:
        codes = self._factors[k]
        members = order[stable_order(codes[order])].astype(np.int32)
        counts = np.bincount(codes)
        size, start = np.repeat(counts, counts), np.repeat(np.cumsum(counts) - counts, counts)
        place, steps = (np.arange(len(codes)) - start)[:, None], np.arange(1, _EACH_WAY + 1)
        # Half-way round a ring, each pair would come twice.
        kept = 2 * steps + (2 * place >= size[:, None]) <= size[:, None]
        second = members[start[:, None] + (place + steps) % size[:, None]]
        for other in self._factors[:k]:
            kept &= other[members][:, None] != other[second]
        first, second = np.repeat(members, kept.sum(axis=1)), second[kept]
        weights = np.repeat(np.maximum((size - 1) / (2 * _EACH_WAY), 1), kept.sum(axis=1))
        return PairList(np.minimum(first, second), np.maximum(first, second), weights)
