"""A penalty that keeps covariance matrices positive definite, and shares below 1 in all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from complik._common import Floats
from complik._objectives.base import Evaluation, Objective
from complik._parameters.chart import Cone


@dataclass(frozen=True)
class Barrier(Objective):
    """Adds weight × log det of each matrix. As the weight falls, its maximum nears the edge's."""

    inner: Objective
    cones: Sequence[Cone]
    weight: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", self.inner.term_weight)
        object.__setattr__(self, "noise", self.inner.noise)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        value, gradient, hessian, _ = self.inner.evaluate(phi)
        for cone in self.cones:
            spread, axes = np.linalg.eigh(cone.at(phi))
            if spread[0] <= 0:
                return Evaluation(-np.inf, gradient, hessian)
            whitened = np.einsum(
                "ia,ijp,jb->abp", axes / spread**0.5, cone.slopes, axes / spread**0.5
            )
            value += self.weight * np.log(spread).sum()
            gradient = gradient + self.weight * np.einsum("aap", whitened)
            hessian = hessian - self.weight * np.einsum("abp,abq", whitened, whitened)
        return Evaluation(value, gradient, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return self.inner.unit_scores(phi)

    def reweighted(self, factors: Floats) -> Barrier:
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, inner=self.inner.reweighted(factors))
