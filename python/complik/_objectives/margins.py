"""Pairwise likelihoods whose responses are first put on a common scale, once for each site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from complik._common import Array, Floats
from complik._native import in_threads
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.pair_sum import PairSum
from complik._parameters.jets import Jet, joined

#: From a site's data and linear predictors: the variables that the pair density sees, and the log
#: of the factor that turns their density into the response's.
Margin: TypeAlias = Callable[..., tuple[Sequence[Jet], Jet]]
#: A margin is found for this many sites at a time, so that its jets stay in the cache.
_BLOCK = 8192
_HALVINGS = 4


@dataclass(frozen=True)
class ParametricMargins(Objective):
    """The parameters are the coefficients of each design in turn, and then the pairs' links'."""

    pairs: PairSum
    margin: Margin
    data: Sequence[Floats]
    designs: Sequence[Floats]
    offset: Floats | float = 0.0  # Of the first predictor.

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", self.pairs.term_weight)
        object.__setattr__(self, "noise", self.pairs.noise)

    @cached_property
    def _columns(self) -> tuple[Floats, Array]:
        """All designs side by side, and the predictor that each column belongs to."""
        widths = [design.shape[1] for design in self.designs]
        return np.hstack(self.designs), np.repeat(np.arange(len(widths)), widths)

    def _at(self, phi: Floats) -> tuple[PairSum, Floats, Sequence[Jet], Jet]:
        """Linearise the margins, so that the pair loop's chain rule reaches the coefficients."""
        x, owner = self._columns
        predictors = [d @ phi[: len(owner)][owner == i] for i, d in enumerate(self.designs)]
        predictors[0] = predictors[0] + self.offset

        def within(first: int) -> list[Jet]:
            rows = slice(first, first + _BLOCK)
            variables = Jet.variables([predictor[rows] for predictor in predictors])
            with np.errstate(all="ignore"):
                values, own = self.margin(*(column[rows] for column in self.data), *variables)
            return [*values, own]

        *values, own = map(joined, zip(*in_threads(within, range(0, len(x), _BLOCK)), strict=True))
        design = np.stack([x * jet.first[owner].T for jet in values], axis=1)
        offset = np.stack([jet.value for jet in values], axis=1)
        pairs = replace(self.pairs, design=np.ascontiguousarray(design), offset=offset)
        return pairs, np.append(np.zeros(len(owner)), phi[len(owner) :]), values, own

    def _bends(self, values: Sequence[Jet], own: Jet, by_site: Floats) -> Floats:
        """Return what linearising left out, by two predictors and by site."""
        missed = (jet.second * by_site[:, k, 0] for k, jet in enumerate(values))
        return sum(missed, own.second * self.pairs.counts)

    def _own_scores(self, own: Jet) -> Floats:
        x, owner = self._columns
        return x * (own.first * self.pairs.counts)[owner].T

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        x, owner = self._columns
        with np.errstate(all="ignore"):
            pairs, inner, values, own = self._at(phi)
            (value, gradient, hessian, _), by_site = pairs.evaluate_with_sites(inner)
            bends = self._bends(values, own, by_site)
            gradient[: len(owner)] += self._own_scores(own).sum(axis=0)
            for i, design in enumerate(self.designs):
                hessian[np.flatnonzero(owner == i), : len(owner)] += design.T @ (
                    x * bends[i, owner].T
                )
            return Evaluation(value + float(np.sum(own.value * pairs.counts)), gradient, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        pairs, inner, _, own = self._at(phi)
        scores = pairs.unit_scores(inner)
        scores[:, : pairs.design.shape[2]] += sum_by(pairs.units, self._own_scores(own))
        return scores

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        (pairs, inner, values, own), (x, owner) = self._at(phi), self._columns
        bends = self._bends(values, own, pairs.evaluate_with_sites(inner)[1])
        hessians = pairs.block_hessians(inner, labels)
        for j, i in enumerate(owner):
            rows = x[:, j, None] * x * bends[i, owner].T
            hessians[:, j, : len(owner)] += sum_by(labels[pairs.units], rows)
        return hessians

    def reweighted(self, factors: Floats) -> "ParametricMargins":
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, pairs=self.pairs.reweighted(factors))

    def margins(self, matched: bool) -> "ParametricMargins":
        """Return the likelihood under independence."""
        return replace(self, pairs=self.pairs.margins(matched))


class RankMargins(Objective):
    """Each response is replaced by the Gumbel quantile of its rank within its column.

    A unit then moves the score by its own terms and by everyone's ranks (Genest and others 1995).
    """

    def __init__(self, pairs: PairSum, y: Floats, column: Array, factors: Floats) -> None:
        """`factors` are the units' weights, which count in the ranks too."""
        self._y, self._column, self._factors = y, column, factors
        self._order = order = np.lexsort((y, column))
        new_column = np.append(True, np.diff(column[order]) != 0)
        self._ties = np.cumsum(new_column | np.append(True, np.diff(y[order]) != 0)) - 1
        self._weights = factors[pairs.units]
        typical = float(np.average(factors, weights=factors > 0))
        self._totals = np.bincount(column, self._weights)[column] + min(typical, 1)
        above = self._sum_above(self._weights[:, None])[:, 0]
        self.uniform = 1 - (above + min(typical, 1) / 2) / self._totals
        x = -np.log(-np.log(self.uniform))
        self._pairs = replace(pairs, offset=x[:, None], constants=-x)
        self.term_weight = pairs.term_weight

    def _sum_above(self, rows: Floats) -> Floats:
        """For each site, sum the rows of the larger values in its column, and half of its ties."""
        order, ties = self._order, self._ties
        by_value, columns = sum_by(ties, rows[order]), self._column[order]
        running = np.cumsum(by_value, axis=0)
        last = ties[np.searchsorted(columns, columns, side="right") - 1]
        found = np.empty_like(rows)
        found[order] = running[last] - running[ties] + by_value[ties] / 2
        return found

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
        effects = self._sum_above(pulls)
        shares = self._weights / np.bincount(self._column, self._weights)[self._column]
        effects -= sum_by(self._column, effects, weights=shares)[self._column]
        return pairs.unit_scores(phi) + sum_by(pairs.units, effects, weights=self._weights)

    def score_bias(self, phi: Floats, copies: Floats | None) -> Floats:
        """Return what the score gains when two halves of the units are ranked apart.

        Ranking adds about as much to the score of a half as to that of the whole (Quenouille).
        """
        assert copies is not None
        rng, gained = np.random.default_rng(0), -self.evaluate(phi).gradient
        # The halves then do not depend on the order in which the units were given.
        order = np.argsort(np.bincount(self._pairs.units, self.uniform**0.5))
        for _ in range(_HALVINGS):
            share, counts = np.empty(len(order)), copies[order].astype(int)
            share[order] = rng.multivariate_hypergeometric(counts, counts.sum() // 2) / counts
            for half in (share, 1 - share):
                gained += self.reweighted(half).evaluate(phi).gradient / _HALVINGS
        return gained

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        return self._pairs.block_hessians(phi, labels)

    def reweighted(self, factors: Floats) -> "RankMargins":
        """Return the sum with each unit's terms, and its part in the ranks, multiplied."""
        pairs = self._pairs.reweighted(factors)
        return RankMargins(pairs, self._y, self._column, self._factors * factors)
