"""A sum over rows that do not interact: the site loop, on a line with no neighbours."""

from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.site_sum import SiteSum


@dataclass(frozen=True)
class RowSum(Objective):
    """Rows in units. A row that is not in use has a weight of 0, or a missing value."""

    rows: SiteSum
    #: By row: its unit, and a constant that belongs to its term, before weighting.
    units: Array
    constants: Floats
    term_weight: float

    def _weights(self) -> Floats:
        assert self.rows.weights is not None
        return self.rows.weights.values

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        value, gradient, hessian, _ = self.rows.evaluate(phi)
        return Evaluation(
            value + float(np.einsum("i,i", self.constants, self._weights())), gradient, hessian
        )

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return sum_by(self.units, self.rows.unit_scores(phi))

    def reweighted(self, factors: Floats) -> RowSum:
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, rows=self.rows.reweighted(self._weights() * factors[self.units]))

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block, by central differences of its exact scores."""
        moves = 1e-5 * np.eye(len(phi))
        slopes = [
            sum_by(labels, self.unit_scores(phi + e) - self.unit_scores(phi - e)) for e in moves
        ]
        return np.stack(slopes, axis=2) / 2e-5
