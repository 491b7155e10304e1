"""A problem in the form that `scipy.optimize.minimize` takes, on the natural scale."""

from contextlib import suppress
from typing import Any

import numpy as np

from complik._common import FitError, Floats
from complik._inference.problem import Problem
from complik._inference.solver import maximize
from complik._objectives.base import Evaluation
from complik._parameters.chart import Chart


class _Negated:
    """SciPy asks for the value and each derivative in turn, and one pass serves them all."""

    def __init__(self, problem: Problem) -> None:
        self._objective, self._space = problem.objective, problem.space
        self._last: tuple[Floats, Evaluation] | None = None

    def _at(self, theta: Floats) -> Evaluation:
        last = self._last
        if last is None or not np.array_equal(last[0], theta):
            theta = np.array(theta, dtype=float)
            with np.errstate(all="ignore"):
                last = self._last = theta, self._objective.evaluate(self._space.working(theta))
        return last[1]

    def fun(self, theta: Floats) -> float:
        value = self._at(theta).value
        return -value if np.isfinite(value) else np.inf

    def jac(self, theta: Floats) -> Floats:
        return -self._at(theta).gradient @ self._space.inverse

    def hess(self, theta: Floats) -> Floats:
        return -self._space.natural_information(self._at(theta).hessian)


def scipy_arguments(problem: Problem) -> dict[str, Any]:
    """Return `fun`, `jac`, `hess`, `x0` and, if any parameter has them, `bounds`."""
    from scipy.optimize import Bounds

    space, starts, negated = problem.space, problem.starts(), _Negated(problem)
    sizes = np.linalg.svd(space.basis, compute_uv=False)
    if len(starts) > 1 or sizes.max(initial=1) > 1e3 * sizes.min(initial=1):
        # SciPy climbs from one point only, so that must be on the right hill. And in awkward units
        # it stops early, far from a distant maximum.
        with suppress(FitError):
            chart = Chart.whole(space)
            starts = [maximize(problem.objective, chart, starts).phi]
    arguments = {"fun": negated.fun, "jac": negated.jac, "hess": negated.hess}
    if not space.bounded:
        return {**arguments, "x0": space.natural(starts[0])}
    lower, upper = np.full(space.size, -np.inf), np.full(space.size, np.inf)
    for i in space.bounded:
        domain, margin = space.domains[i], 1e-10 * space.basis[i, i]
        lower[i] = domain.lower + (0 if domain.lower_closed else margin)
        upper[i] = domain.upper - (0 if domain.upper_closed else margin)
    bounds = Bounds(lower, upper, keep_feasible=True)
    return {**arguments, "x0": space.natural(starts[0]), "bounds": bounds}
