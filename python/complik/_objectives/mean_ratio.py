"""The empirical likelihood of a mean, for which most of the general sums have closed forms."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from complik._common import Floats
from complik._native import core
from complik._objectives.base import Evaluation
from complik._objectives.moments import MomentSum


def _deviations(values: Floats, phi: Floats) -> tuple[Floats, Floats]:
    slopes = np.broadcast_to(-np.eye(len(phi))[..., None], (len(phi), *values.shape))
    return values - phi[:, None], slopes


@dataclass(frozen=True, kw_only=True)
class MeanRatio(MomentSum):
    """The values have a row for each variable, with mean 0 and variance 1."""

    values: Floats
    correlation: Floats

    @classmethod
    def of(cls, values: Floats, correlation: Floats) -> MeanRatio:
        """Give each unit one copy."""
        moments, copies = partial(_deviations, values), np.ones(values.shape[1])
        return cls(moments, copies, True, values=values, correlation=correlation)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the value and its derivatives, which at the sample's mean need no pass."""
        return super().evaluate(phi) if phi.any() else Evaluation(0.0, phi, -self.information(phi))

    def information(self, phi: Floats) -> Floats:
        """Return the count over the second moments about phi."""
        return len(self.copies) * np.linalg.pinv(self.correlation + np.outer(phi, phi))

    def reweighted(self, factors: Floats) -> MomentSum:
        """Return the objective with each unit's copies multiplied by its factor."""
        return MomentSum(self.moments, self.copies * factors, True)

    def statistic(self, j: int, mean: float) -> float:
        """Return the ratio statistic for this mean of variable j, whatever the others' are."""
        if not self.values[j].min() < mean < self.values[j].max():
            return np.inf
        deviations = self.values[j, None] - mean
        return max(2 * self._tilt(self.axes(deviations).T @ deviations)[1], 0.0)

    def limit(self, j: int, root: float, extreme: float) -> float:
        """Return the mean of variable j at which the ratio statistic has this signed root.

        The best weights are proportional to 1 / (1 - t x) for some t, so one search does what the
        general profile needs two nested ones for. `extreme` is the farthest value on that side.
        """
        n, near, far = float(len(self.copies)), 0.0, 1 / extreme
        t = root / n**0.5
        for _ in range(200):
            t = t if 0 < (t - near) / (far - near) < 1 else (near + far) / 2
            logs, (first,), ((second,),), _ = core.sum_tilted(
                self.values[j], self.copies, 1e300, np.array([-t])
            )
            total = n + t * first
            reached = np.copysign(max(2 * (logs + n * np.log1p(t * first / n)), 0) ** 0.5, t)
            mean, mean_slope = first / total, -(n * second + first**2) / total**2
            near, far = (t, far) if abs(reached) < abs(root) else (near, t)
            step = (root - reached) * reached / (t * total * mean_slope)
            if abs(step) < 1e-5 * min(abs(t), abs(1 / extreme - t)):
                break
            t += step
        return float(mean + step * mean_slope)
