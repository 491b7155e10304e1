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
        return core.tabulate_answers(*self._answers)

    @property
    def _answers(self) -> tuple[Array, int, Floats, Floats]:
        pairs, margins = (
            np.ascontiguousarray(x, float) for x in (self.pair_weights, self.margin_weights)
        )
        return np.ascontiguousarray(self.items.answers), int(self.items.sizes.sum()), pairs, margins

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
        by_cell = np.zeros((*self.tables.shape, 5))
        by_cell[first, second] = self._jets(phi[:c], rho)[1:6].T
        scores = np.zeros((len(phi), len(items.answers)))
        core.add_answer_scores(*self._answers, by_cell, items.limits(), jacobian, scores)
        return scores.T

    def reweighted(self, factors: Floats) -> TableSum:
        """Return the sum with each row's terms multiplied by its factor."""
        weights = (x * factors for x in (self.pair_weights, self.margin_weights, self.factors))
        return TableSum(self.items, self.correlations, *weights)

    def margins(self, matched: bool) -> TableSum:
        """Return the likelihood under independence."""
        partners = (self.items.answers < self.items.sizes.sum()).sum(axis=1) - 1
        weights = self.margin_weights + partners * self.pair_weights if matched else self.factors
        return replace(self, pair_weights=0 * weights, margin_weights=weights)
