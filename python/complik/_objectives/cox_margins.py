"""Pairs of censored times whose margins are Cox's, fitted first (Glidden 2000)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.margins import margin_jets
from complik._objectives.pair_sum import PairSum


class Breslow(NamedTuple):
    """By distinct time: the total risk, the hazard's jump, and its sum so far."""

    at_risk: Floats
    jumps: Floats
    cumulative: Floats

    @classmethod
    def of(cls, ranks: Array, events: Floats, risks: Floats) -> Breslow:
        """Both `events` and `risks` are weighted."""
        at_risk = _from_the_end(np.bincount(ranks, risks)) + 1e-300
        jumps = np.bincount(ranks, events) / at_risk
        # Before the first event the hazard is 0, and its log must still be finite.
        return cls(at_risk, jumps, np.cumsum(jumps) + 1e-12 * jumps.sum())


def _from_the_end(values: Array) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]


@dataclass(frozen=True)
class CoxMargins(Objective):
    """The coefficients solve the partial likelihood's score, and the rest that of the pairs."""

    partial: Objective
    pairs: PairSum
    design: Floats
    offset: Floats
    #: Each time's place among the distinct ones.
    ranks: Array
    #: The native margin that turns the log of a cumulative hazard into the density's variable.
    margin: str

    is_gradient = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", self.pairs.term_weight)

    def baseline(self, phi: Floats) -> tuple[Breslow, Floats]:
        """Return the baseline hazard, and each row's weighted risk."""
        weights = self.pairs.factors
        risks = weights * np.exp(self.design @ phi[: self.design.shape[1]] + self.offset)
        return Breslow.of(self.ranks, weights * self.pairs.data[:, 0], risks), risks

    def _at(self, phi: Floats) -> tuple[PairSum, Floats, Floats]:
        """Linearise in the coefficients, which move the baseline too."""
        (hazard, risks), x, ranks = self.baseline(phi), self.design, self.ranks
        p = x.shape[1]
        means = _from_the_end(sum_by(ranks, x, weights=risks)) / hazard.at_risk[:, None]
        drift = np.cumsum(means * hazard.jumps[:, None], axis=0) / hazard.cumulative[:, None]
        log_hazard = np.log(hazard.cumulative)[ranks] + x @ phi[:p] + self.offset
        seen, slope = margin_jets(self.margin, [log_hazard])[:2]
        design = ((x - drift[ranks]) * slope[:, None])[:, None]
        pairs = replace(self.pairs, design=np.ascontiguousarray(design), offset=seen)
        return pairs, np.append(np.zeros(p), phi[p:]), slope

    def _stack(self, first: Floats, second: Floats) -> Floats:
        p = self.design.shape[1]
        second[..., :p, :p], second[..., :p, p:] = first, 0
        return second

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the equations and their derivative."""
        (pairs, inner, _), p = self._at(phi), self.design.shape[1]
        first, second = self.partial.evaluate(phi[:p]), pairs.evaluate(inner)
        gradient = np.append(first.gradient, second.gradient[p:])
        return Evaluation(np.nan, gradient, self._stack(first.hessian, second.hessian))

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's part of the equations, with its effect through the baseline."""
        (pairs, inner, slope), (hazard, risks), p = (
            self._at(phi),
            self.baseline(phi),
            self.design.shape[1],
        )
        widened = replace(pairs, design=np.zeros((len(risks), 1, 1)))
        by_site = widened.evaluate_with_sites(np.append(0, phi[p:]))[1][:, 0, 1:]
        pulls = sum_by(self.ranks, by_site, weights=slope / hazard.cumulative[self.ranks])
        per_event = _from_the_end(pulls) / hazard.at_risk[:, None]
        expected = np.cumsum(per_event * hazard.jumps[:, None], axis=0)
        events = pairs.factors * pairs.data[:, 0]
        effects = per_event[self.ranks] * events[:, None] - expected[self.ranks] * risks[:, None]
        own = pairs.unit_scores(inner)[:, p:] + sum_by(pairs.units, effects)
        return np.hstack([self.partial.unit_scores(phi[:p]), own])

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's derivative."""
        (pairs, inner, _), p = self._at(phi), self.design.shape[1]
        return self._stack(
            self.partial.block_hessians(phi[:p], labels), pairs.block_hessians(inner, labels)
        )

    def reweighted(self, factors: Floats) -> CoxMargins:
        """Return the equations with each unit's terms multiplied by its factor."""
        return replace(
            self, partial=self.partial.reweighted(factors), pairs=self.pairs.reweighted(factors)
        )
