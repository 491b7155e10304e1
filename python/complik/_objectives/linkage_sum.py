"""Pairs of segregating sites, whose log probabilities are series in their recombination rate."""

from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective


@dataclass(frozen=True)
class LinkageSum(Objective):
    """The one parameter is the rate per unit of distance."""

    #: By kind of pair: its series, and then whether all four haplotypes must be present.
    series: Floats
    theta: float
    #: By pair: its kind, its distance, its first site and its weight.
    kind: Array
    distance: Floats
    site: Array
    weights: Floats | None
    sites: int

    def _sum(self, phi: Floats, slopes: Floats | None) -> Evaluation:
        value, gradient, hessian, _ = core.sum_linkage(
            self.theta, self.series, self.kind, self.distance, self.weights, phi[0], slopes
        )
        return Evaluation(value if phi[0] >= 0 else np.nan, gradient, hessian)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return self._sum(phi, None)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return the gradient of the pairs that begin at each site."""
        self._sum(phi, slopes := np.empty(len(self.kind)))
        return 1.0 * np.bincount(self.site, slopes, self.sites)[:, None]

    def reweighted(self, factors: Floats) -> LinkageSum:
        """Return the sum with each site's pairs multiplied by its factor."""
        own = 1.0 if self.weights is None else self.weights
        return replace(self, weights=own * factors[self.site])

    def among(self, pairs: Array) -> LinkageSum:
        """Return the sum over some of the pairs."""
        kind, distance, site = (x[pairs] for x in (self.kind, self.distance, self.site))
        weights = None if self.weights is None else self.weights[pairs]
        return replace(self, kind=kind, distance=distance, site=site, weights=weights)
