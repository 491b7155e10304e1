"""An objective whose last parameters are functions of a model's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._parameters.jets import Jet, stack


@dataclass(frozen=True)
class Mapped(Objective):
    """The first `head` parameters pass unchanged, and `function` maps the rest."""

    inner: Objective
    head: int
    function: Callable[[list[Jet]], Sequence[Jet]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "term_weight", self.inner.term_weight)
        object.__setattr__(self, "noise", self.inner.noise)

    def _map(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the inner parameters, their Jacobian, and the mapped ones' second derivatives."""
        head = self.head
        with np.errstate(all="ignore"):
            tail = stack(self.function(Jet.variables(phi[head:])))
        jacobian = np.eye(head + len(tail.value), len(phi))
        jacobian[head:, head:] = tail.first.T
        return np.append(phi[:head], tail.value), jacobian, tail.second

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        inner, jacobian, second = self._map(phi)
        if not np.isfinite(inner).all():
            return Evaluation(np.nan, phi * np.nan, np.outer(phi, phi) * np.nan)
        with np.errstate(all="ignore"):
            value, gradient, hessian, _ = self.inner.evaluate(inner)
            hessian = jacobian.T @ hessian @ jacobian
            hessian[self.head :, self.head :] += second @ gradient[self.head :]
            return Evaluation(value, gradient @ jacobian, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        inner, jacobian, _ = self._map(phi)
        return self.inner.unit_scores(inner) @ jacobian

    def influence(self, phi: Floats) -> Floats:
        """Return each unit's whole effect on the score."""
        inner, jacobian, _ = self._map(phi)
        return self.inner.influence(inner) @ jacobian

    def score_bias(self, phi: Floats, copies: Floats | None) -> Floats:
        """Return the mean of the score at the true parameters."""
        inner, jacobian, _ = self._map(phi)
        return self.inner.score_bias(inner, copies) @ jacobian

    def draw_scores(self, phi: Floats, draws: Floats) -> Floats:
        """Return the gradient for each drawn response."""
        inner, jacobian, _ = self._map(phi)
        return self.inner.draw_scores(inner, draws) @ jacobian

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        (inner, jacobian, second), head = self._map(phi), self.head
        hessians = jacobian.T @ self.inner.block_hessians(inner, labels) @ jacobian
        scores = sum_by(labels, self.inner.unit_scores(inner))
        hessians[:, head:, head:] += np.einsum("ijk,bk->bij", second, scores[:, head:])
        return hessians

    def reweighted(self, factors: Floats) -> Mapped:
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, inner=self.inner.reweighted(factors))

    def margins(self, matched: bool) -> Mapped:
        """Return the likelihood under independence."""
        return replace(self, inner=self.inner.margins(matched))

    def pilot(self) -> Mapped | None:
        """Return a much cheaper sum with nearly the same maximum, if there is one."""
        inner = self.inner.pilot()
        return None if inner is None else replace(self, inner=inner)
