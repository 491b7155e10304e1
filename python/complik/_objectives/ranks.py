"""Pairwise likelihoods of responses that are first ranked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.pair_sum import PairSum

_HALVINGS = 8
#: With more units than this, the bias is a negligible part of the error.
_MANY = 1e6


class Ranking(NamedTuple):
    """The order of the responses within their columns, which no weight changes."""

    column: Array
    order: Array
    #: Along that order: the number of each distinct value, and of its column's last.
    ties: Array
    last: Array

    @classmethod
    def of(cls, y: Floats, column: Array) -> Ranking:
        """Sort the responses."""
        columns = column[order := np.lexsort((y, column))]
        ties = np.cumsum(np.append(False, (np.diff(columns) != 0) | (np.diff(y[order]) != 0)))
        return cls(column, order, ties, ties[np.searchsorted(columns, columns, side="right") - 1])

    def sum_above(self, rows: Floats) -> Floats:
        """For each site, sum the rows of the larger values in its column, and half of its ties."""
        by_value = sum_by(self.ties, rows[self.order])
        running, found = np.cumsum(by_value, axis=0), np.empty_like(rows)
        found[self.order] = running[self.last] - running[self.ties] + by_value[self.ties] / 2
        return found


class RankMargins(Objective):
    """Each response is replaced by the Gumbel quantile of its rank within its column.

    A unit then moves the score by its own terms and by everyone's ranks (Genest and others 1995).
    """

    def __init__(self, pairs: PairSum, ranking: Ranking, factors: Floats, one: float) -> None:
        """`factors` are the units' weights, which count in the ranks. `one` is a unit's."""
        self._ranking, self._factors, self._one = ranking, factors, one
        self._column = column = ranking.column
        self._weights = factors[pairs.units]
        self._totals = np.bincount(column, self._weights)[column] + one
        above = ranking.sum_above(self._weights[:, None])[:, 0]
        self.uniform = 1 - (above + one / 2) / self._totals
        x = -np.log(-np.log(self.uniform))
        self._pairs = replace(pairs, offset=x[:, None], constants=-x)
        self.term_weight = pairs.term_weight

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return self._pairs.evaluate(phi)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return self._pairs.unit_scores(phi)

    def influence(self, phi: Floats) -> Floats:
        """Return each unit's gradient, plus its effect on the others' through the ranks."""
        u, pairs = self.uniform, self._pairs
        widened = replace(pairs, design=np.zeros((len(u), 1, 1)))
        by_site = widened.evaluate_with_sites(np.append(0, phi))[1][:, 0, 1:]
        pulls = by_site / (-u * np.log(u) * self._totals)[:, None]
        effects = self._ranking.sum_above(pulls)
        shares = self._weights / np.bincount(self._column, self._weights)[self._column]
        effects -= sum_by(self._column, effects, weights=shares)[self._column]
        return pairs.unit_scores(phi) + sum_by(pairs.units, effects, weights=self._weights)

    def score_bias(self, phi: Floats, copies: Floats | None) -> Floats:
        """Find the bias from what the score gains when two halves of the units are ranked apart.

        In simulations, what ranking adds to the score of n units grows as log n. That fixes the
        ratio of this gain to the bias, as in Quenouille's halving.
        """
        assert copies is not None
        if copies.sum() > _MANY:
            return 0 * phi
        rng, gained = np.random.default_rng(0), -self.evaluate(phi).gradient
        # The halves then do not depend on the order in which the units were given.
        order = np.argsort(np.bincount(self._pairs.units, self.uniform**0.5))
        for _ in range(_HALVINGS):
            share, counts = np.empty(len(order)), copies[order].astype(int)
            share[order] = rng.multivariate_hypergeometric(counts, counts.sum() // 2) / counts
            for half in (share, 1 - share):
                gained += self.reweighted(half).evaluate(phi).gradient / _HALVINGS
        return gained / (1 - 2 / np.log2(max(copies.sum(), 16)))

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        return self._pairs.block_hessians(phi, labels)

    def reweighted(self, factors: Floats) -> RankMargins:
        """Return the sum with each unit's terms, and its part in the ranks, multiplied."""
        pairs = self._pairs.reweighted(factors)
        return RankMargins(pairs, self._ranking, self._factors * factors, self._one)
