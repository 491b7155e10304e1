"""The pairwise likelihood of ordinal items, which depends only on their two-way tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._data.columns import Column
from complik._native import core
from complik._objectives.base import Evaluation, Objective
from complik._parameters.factors import Correlations

_CELLS_AT_ONCE = 2**17
_PLACES = np.indices((5, 5))
#: The place of each second derivative in what `core.log_rectangle` returns.
_SECOND = 6 + _PLACES.max(axis=0) * (_PLACES.max(axis=0) + 1) // 2 + _PLACES.min(axis=0)


class Items(NamedTuple):
    """All items' levels are numbered in one series. The number after the last is no answer."""

    answers: Array
    #: Each item's number of levels.
    sizes: Array

    @property
    def owner(self) -> Array:
        """The item of each level. No answer belongs to one after the last."""
        return np.repeat(np.arange(len(self.sizes) + 1), np.append(self.sizes, 1))

    def limits(self) -> Array:
        """Return the cuts below and above each level. The two after the last are ∓ infinity."""
        owner, cuts = self.owner, self.sizes.sum() - len(self.sizes)
        above = np.arange(len(owner)) - owner
        is_first, is_last = np.diff(owner, prepend=-1) > 0, np.diff(owner, append=len(owner)) > 0
        return np.array([np.where(is_first, cuts, above - 1), np.where(is_last, cuts + 1, above)])

    def chunks(self, width: int) -> list[slice]:
        """Cut the rows into parts of which this many columns fit in the cache."""
        step = max(_CELLS_AT_ONCE // width, 256)
        return [slice(first, first + step) for first in range(0, len(self.answers), step)]

    def indicators(self, rows: slice) -> Floats:
        """Return a column for each level, and a last one of ones."""
        found = np.zeros((len(self.answers[rows]), self.sizes.sum() + 1))
        np.put_along_axis(found, self.answers[rows], 1, axis=1)
        found[:, -1] = 1
        return found


@dataclass(frozen=True)
class TableSum(Objective):
    """The parameters are the cuts, and then those of the correlations."""

    items: Items
    correlations: Correlations
    #: By row: the weight of each pair, and of each margin; and its own, which both include.
    pair_weights: Floats
    margin_weights: Floats
    factors: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", float(self.factors.mean()))

    @cached_property
    def tables(self) -> Floats:
        """The weighted count of each two levels of two items. The last column holds the margins."""
        items, owner = self.items, self.items.owner
        counts = np.zeros((len(owner), len(owner)))
        for rows in items.chunks(len(owner)):
            seen = items.indicators(rows)
            weighted = seen * self.pair_weights[rows, None]
            weighted[:, -1] = self.margin_weights[rows]
            counts += seen.T @ weighted
        return np.where(owner[:, None] < owner, counts, 0)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Floats, Array, Array]:
        """The occupied cells: their two levels, count, four cuts, and pair of items."""
        first, second = np.nonzero(self.tables)
        limits, owner, count = self.items.limits(), self.items.owner, len(self.items.sizes)
        numbers = np.full((count + 1, count + 1), count * (count - 1) // 2)
        numbers[np.triu_indices(count, 1)] = np.arange(numbers[0, 0])
        cuts = np.vstack([limits[:, first], limits[:, second]])
        return first, second, self.tables[first, second], cuts, numbers[owner[first], owner[second]]

    @property
    def cut_count(self) -> int:
        """The number of cuts."""
        return int(self.items.sizes.sum()) - len(self.items.sizes)

    def _jets(self, cuts: Floats, rho: Floats) -> Floats:
        """Return each cell's log probability, and its derivatives in its limits and correlation."""
        *_, at, pair = self._cells
        arguments = [*np.append(cuts, [-np.inf, np.inf])[at], np.append(rho, 0)[pair]]
        return core.log_rectangle([Column(x) for x in arguments], len(pair), True)

    def by_pair(self, cuts: Floats, rho: Floats) -> Floats:
        """Return each table's slope and curvature in its correlation, and its scores' variance."""
        (*_, counts, _, pair), jets = self._cells, self._jets(cuts, rho)
        return np.array(
            [
                np.bincount(pair, counts * x, len(rho) + 1)[:-1]
                for x in (jets[5], jets[-1], jets[5] ** 2)
            ]
        )

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        (*_, counts, at, pair), c = self._cells, self.cut_count
        rho, jacobian = self.correlations.at(phi[c:])
        if not np.abs(rho).max() < 1:
            return Evaluation(np.nan, phi * np.nan, np.outer(phi, phi) * np.nan)
        with np.errstate(all="ignore"):
            jets, m = self._jets(phi[:c], rho) * counts, len(rho)

            def add(rows: Array, columns: Array, width: int, values: Floats) -> Floats:
                flat: Array = np.bincount(
                    (rows * width + columns).ravel(), values.ravel(), (c + 2) * width
                )
                return flat.reshape(-1, width)[:c]

            in_rho, bend = (np.bincount(pair, x, m + 1)[:m] for x in (jets[5], jets[-1]))
            cuts = add(at[:, None], at, c + 2, jets[_SECOND[:4, :4]])[:, :c]
            cross = add(at, pair, m + 1, jets[_SECOND[4, :4]])[:, :m] @ jacobian
            own = (jacobian.T @ (jacobian * bend[:, None])).toarray() + self.correlations.curvature(
                phi[c:], 1.0 * in_rho
            )
            gradient = np.append(add(at, 0 * at, 1, jets[1:5]), in_rho @ jacobian)
            return Evaluation(
                float(jets[0].sum()), gradient, np.block([[cuts, cross], [cross.T, own]])
            )

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each row's gradient, by looking its answers up in the cells' scores."""
        (first, second, *_), items, c = self._cells, self.items, self.cut_count
        rho, jacobian = self.correlations.at(phi[c:])
        levels, limits = len(items.owner), items.limits()
        by_cell = np.zeros((5, levels, levels))
        by_cell[:, first, second] = self._jets(phi[:c], rho)[1:6]
        # By the other item's level and by one's own: the slope in the lower and the upper limit.
        by_limit = [by_cell[k].T + by_cell[2 + k] for k in (0, 1)]
        left, right = np.triu_indices(len(items.sizes), 1)
        scores = np.zeros((len(items.answers), len(phi)))
        for rows in items.chunks(max(levels, len(rho))):
            seen, answers = items.indicators(rows), items.answers[rows]
            weighted = seen * self.pair_weights[rows, None]
            weighted[:, -1] = self.margin_weights[rows]
            for slopes, cut in zip(by_limit, limits, strict=True):
                scores[rows, :c] += (seen * (weighted @ slopes))[:, cut < c]
            by_item = np.ascontiguousarray(answers.T)
            in_rho = (by_cell[4] * (np.arange(levels) < levels - 1)).take(
                by_item[left] * levels + by_item[right]
            )
            scores[rows, c:] = (jacobian.T @ in_rho).T * self.pair_weights[rows, None]
        return scores

    def reweighted(self, factors: Floats) -> "TableSum":
        """Return the sum with each row's terms multiplied by its factor."""
        weights = (x * factors for x in (self.pair_weights, self.margin_weights, self.factors))
        return TableSum(self.items, self.correlations, *weights)

    def margins(self, matched: bool) -> "TableSum":
        """Return the likelihood under independence."""
        partners = (self.items.answers < self.items.sizes.sum()).sum(axis=1) - 1
        weights = self.margin_weights + partners * self.pair_weights if matched else self.factors
        return replace(self, pair_weights=0 * weights, margin_weights=weights)
