"""Cox and Reid's (2004) choice of `a`, the weight with which the margins are taken away."""

from collections.abc import Callable

import numpy as np

from complik._inference.dependence import score_products
from complik._inference.newton import is_definite
from complik._inference.problem import Problem
from complik._inference.solver import maximize
from complik._objectives.base import Objective
from complik._parameters.chart import Chart

#: Far below 0 the objective is the independence likelihood, and the search could run for ever.
_LOWEST = -2.0


def optimal_a(
    problem: Problem, objective_at: Callable[[float], Objective], highest: float
) -> float:
    """Return the `a` that minimises log det H⁻¹JH⁻¹, estimated at the fit with a = 0."""
    from scipy.optimize import minimize_scalar

    space, copies = problem.space, problem.dependence.copies
    phi = maximize(problem.objective, Chart.whole(space), problem.starts()).phi
    # Both the scores and the sensitivity are linear in a.
    ends = problem.objective, objective_at(1.0)
    (u0, u1), (h0, h1) = (
        [o.unit_scores(phi) for o in ends],
        [-o.evaluate(phi).hessian for o in ends],
    )
    if np.abs(u1 - u0).max() <= 1e-12 * np.abs(u0).max():
        return 0.0  # The margins do not involve the parameters.

    def log_volume(a: float) -> float:
        scores, sensitivity = u0 + a * (u1 - u0), h0 + a * (h1 - h0)
        variability = score_products(scores, copies)
        if not (is_definite(sensitivity) and is_definite(variability)):
            return 1e100
        return float(np.linalg.slogdet(variability)[1] - 2 * np.linalg.slogdet(sensitivity)[1])

    grid = np.linspace(_LOWEST, highest, 41)
    best = int(np.argmin([log_volume(a) for a in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(log_volume, bounds=bounds, options={"xatol": 1e-8})
    return float(found.x) if found.fun < log_volume(0.0) - 1e-9 else 0.0
