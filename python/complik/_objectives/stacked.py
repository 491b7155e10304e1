"""Two-stage estimation, as one set of equations."""

from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective


@dataclass(frozen=True)
class Stacked(Objective):
    """The `marginal` parameters solve the first objective's score, and the rest the second's."""

    first: Objective
    second: Objective
    marginal: Array  # A mask.

    is_gradient = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", self.second.term_weight)
        object.__setattr__(self, "noise", self.second.noise)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the second objective's value, the equations, and their derivative."""
        first, second = self.first.evaluate(phi), self.second.evaluate(phi)
        gradient = np.where(self.marginal, first.gradient, second.gradient)
        hessian = np.where(self.marginal[:, None], first.hessian, second.hessian)
        return Evaluation(second.value, gradient, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's part of the equations."""
        return np.where(self.marginal, self.first.unit_scores(phi), self.second.unit_scores(phi))

    def draw_scores(self, phi: Floats, draws: Floats) -> Floats:
        """Return the equations for each drawn response."""
        first, second = (part.draw_scores(phi, draws) for part in (self.first, self.second))
        return np.where(self.marginal, first, second)

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's derivative."""
        first, second = (part.block_hessians(phi, labels) for part in (self.first, self.second))
        return np.where(self.marginal[:, None], first, second)

    def reweighted(self, factors: Floats) -> Stacked:
        """Return the equations with each unit's terms multiplied by its factor."""
        first, second = self.first.reweighted(factors), self.second.reweighted(factors)
        return replace(self, first=first, second=second)
