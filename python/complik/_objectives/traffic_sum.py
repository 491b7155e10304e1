"""Pairs of link counts that are sums of independent normal flows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from complik._common import Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective
from complik._parameters.jets import Jet


def shared_flows(routing: Any) -> Any:
    """Return the products of each row with itself, and then of each two rows."""
    first, second = np.triu_indices(routing.shape[0], 1)
    return sparse.vstack([routing * routing, routing[first] * routing[second]], format="csr")


class LinkSums(NamedTuple):
    """Weighted sums of link counts, which are sufficient for all the pairs."""

    #: Times by links.
    counts: Floats
    factors: Floats
    #: A count on each link, from which the others are measured.
    centres: Floats
    #: The sums of 1, a, b, a², b² and ab, for each link with itself and then for each pair.
    sums: Floats

    @classmethod
    def of(cls, counts: Floats, factors: Floats) -> LinkSums:
        """Add up the times, each with its factor."""
        centres = counts[0].copy()
        for link in np.flatnonzero(np.isnan(centres)):
            centres[link] = counts[np.isnan(counts[:, link]).argmin(), link]
        return cls(counts, factors, centres, core.sum_link_products(counts, factors, centres))

    def moments(self) -> tuple[Floats, Floats]:
        """Return each link's mean and variance."""
        n, first, _, second, *_ = self.sums[:, : len(self.centres)]
        return self.centres + first / n, second / n - (first / n) ** 2


@dataclass(frozen=True)
class TrafficSum(Objective):
    """The parameters are the flows' rates and then the scale, of variances scale · rate^power."""

    links: LinkSums
    routing: Any
    products: Any
    power: float
    #: The unit of the rates.
    unit: float

    def _variances(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        """Return rate^power, and its two derivatives."""
        c, rates = self.power, phi[:-1]
        return (
            rates**c,
            c * rates ** (c - 1),
            c * (c - 1) * rates ** max(c - 2, 0 if c == 1 else -9),
        )

    def _law(self, phi: Floats) -> tuple[Floats, Any]:
        """Return the links' means, variances and covariances, and the derivatives of those."""
        (power, slope, _), products = self._variances(phi), self.products
        moves = [[self.routing, None], [products * (phi[-1] * slope), (products @ power)[:, None]]]
        law = np.append(self.routing @ phi[:-1], products @ (phi[-1] * power))
        return law, sparse.block_array(moves, format="csr")

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        links = len(self.links.centres)
        i, k = np.triu_indices(links, 1)
        units = self.unit ** np.array([[0], [1], [1], [2], [2], [2]])
        n, s1, s2, s11, s22, s12 = self.links.sums[:, links:] / units
        with np.errstate(all="ignore"):
            (_, slope, bend), (law, moves) = self._variances(phi), self._law(phi)
            law[:links] -= self.links.centres / self.unit
            at = np.array([i, k, links + i, links + k, 2 * links + np.arange(len(i))])
            m1, m2, v1, v2, c = Jet.variables(law[at])
            area = v1 * v2 - c * c
            form = v2 * (m1 * (m1 * n - 2 * s1) + s11) + v1 * (m2 * (m2 * n - 2 * s2) + s22)
            form = form - 2 * c * (m1 * (m2 * n - s2) - m2 * s1 + s12)
            found = -0.5 * (area.log() * n + form / area)
            pull = np.bincount(at.ravel(), found.first.ravel())
            places = tuple(x.ravel() for x in np.broadcast_arrays(at[:, None], at))
            curvature = sparse.csr_array((found.second.ravel(), places))
            hessian = (moves.T @ (curvature @ moves)).toarray()
            in_variances = pull[links:] @ self.products
            hessian[np.diag_indices(len(slope))] += in_variances * phi[-1] * bend
            hessian[-1, :-1] = hessian[:-1, -1] = hessian[-1, :-1] + in_variances * slope
            value = found.value.sum() - n.sum() * (np.log(2 * np.pi) + 2 * np.log(self.unit))
            return Evaluation(value if phi.min() >= 0 else np.nan, pull @ moves, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each time's gradient."""
        links = self.links
        return core.traffic_scores(links.counts, links.factors, self.unit, *self._law(phi)).T

    def reweighted(self, factors: Floats) -> TrafficSum:
        """Return the sum with each time's terms multiplied by its factor."""
        return replace(self, links=LinkSums.of(self.links.counts, self.links.factors * factors))
