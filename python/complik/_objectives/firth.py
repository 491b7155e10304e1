"""Firth's (1993) penalty, which keeps estimates finite under separation."""

from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective


@dataclass(frozen=True)
class FirthPenalized(Objective):
    """An objective plus ½ log det I, where I is minus its Hessian."""

    inner: Objective
    #: What log det I gains in going from the working to the natural scale.
    log_units: float
    #: The weight of one observation, which the penalty must keep pace with.
    weight: float

    @property
    def term_weight(self) -> float:  # type: ignore[override]
        """That of the objective."""
        return self.inner.term_weight

    def _penalty(self, information: Floats) -> float:
        sign, log_determinant = np.linalg.slogdet(information)
        return self.weight * (log_determinant + self.log_units) / 2 if sign > 0 else -np.inf

    def value(self, phi: Floats) -> float:
        """Return the penalised sum alone."""
        found = self.inner.evaluate(phi)
        return found.value + self._penalty(-found.hessian)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the penalised sum and its derivatives.

        Those of I are differences along directions v in which I is the identity. Higher
        derivatives are symmetric, so tr(I⁻¹ ∂I) and tr(I⁻¹ ∂²I) need no other direction.
        """
        value, gradient, hessian, _ = self.inner.evaluate(phi)
        sizes, axes = np.linalg.eigh(np.nan_to_num(-hessian))
        if not sizes.min(initial=1) > 1e-13 * sizes.max(initial=0):
            return Evaluation(value, gradient, hessian)  # For the solver to name what is flat.
        directions, slopes = axes / np.sqrt(sizes), []
        for v in directions.T:
            step = 4e-3 / np.linalg.norm(v)
            up, down, far_up, far_down = (
                hessian - self.inner.evaluate(phi + k * step * v).hessian for k in (1, -1, 2, -2)
            )
            slopes.append((8 * (up - down) - far_up + far_down) / (12 * step))
            gradient = gradient + self.weight * slopes[-1] @ v / 2
            bend = (16 * (up + down) - far_up - far_down) / (12 * step**2)
            turned = slopes[-1] @ directions
            slopes[-1] = (bend - turned @ turned.T) / 2
        return Evaluation(
            value + self._penalty(-hessian), gradient, hessian + self.weight * sum(slopes)
        )

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient, without the penalty."""
        return self.inner.unit_scores(phi)

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's Hessian, without the penalty."""
        return self.inner.block_hessians(phi, labels)

    def reweighted(self, factors: Floats) -> FirthPenalized:
        """Return the penalised sum with each unit's terms multiplied by its factor."""
        return replace(self, inner=self.inner.reweighted(factors))
