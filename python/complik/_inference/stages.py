"""Fitting the margins and the dependence in turn."""

from dataclasses import replace
from functools import partial

import numpy as np

from complik._common import Array, Floats, InputError
from complik._inference.degenerate import with_boundary_curvature
from complik._inference.newton import is_definite, visit
from complik._inference.problem import Problem
from complik._inference.solver import Solution, maximize
from complik._objectives.base import Objective
from complik._objectives.stacked import Stacked
from complik._parameters.chart import Chart
from complik._parameters.constraints import Constraints

_MOST_SWEEPS = 30


def marginal_mask(problem: Problem, method: str) -> Array:
    """Mark the marginal parameters, or refuse a model that has only one kind."""
    if not 0 < problem.marginal < problem.space.size:
        raise InputError(
            f"method={method!r} needs a model with both marginal and dependence parameters."
        )
    return np.arange(problem.space.size) < problem.marginal


def _holding(chart: Chart, held: Array, phi: Floats) -> Chart:
    """Return the chart in which the marked parameters stay as they are."""
    space, constraints = chart.space, chart.constraints
    theta = space.natural(phi)
    for i in np.flatnonzero(held).tolist():
        row = np.eye(1, space.size, i)
        if not len(constraints.values) or np.linalg.matrix_rank(
            np.vstack([constraints.matrix, row])
        ) > len(constraints.values):
            constraints = Constraints(
                np.vstack([constraints.matrix, row]), np.append(constraints.values, theta[i])
            )
    return Chart(space, constraints)


def _stacked(marginal: Array, objective: Objective) -> Stacked:
    return Stacked(objective.margins(False), objective, marginal)


def _simulate_stacked(problem: Problem, phi: Floats, rng: np.random.Generator) -> Objective:
    assert problem.simulate is not None
    return _stacked(marginal_mask(problem, ""), problem.simulate(phi, rng))


def _in_two_stages(problem: Problem) -> Problem:
    stacked = _stacked(marginal_mask(problem, ""), problem.objective)
    simulate = None if problem.simulate is None else partial(_simulate_stacked, problem)
    return replace(problem, objective=stacked, simulate=simulate)


def two_stage(problem: Problem, chart: Chart, starts: list[Floats]) -> tuple[Problem, Solution]:
    """Fit the margins as if the responses were independent, and then the dependence.

    Where the margins involve the dependence too, as in a mixed model, both stages hold at once.
    """
    marginal, phi = marginal_mask(problem, "two-stage"), chart.point(chart.locate(starts[0]))
    if not problem.objective.is_gradient:
        return problem, maximize(problem.objective, chart, starts)
    stacked = _stacked(marginal, problem.objective)
    for _ in range(200):
        before, phi = phi, maximize(stacked.first, _holding(chart, ~marginal, phi), [phi]).phi
        phi = (last := maximize(stacked.second, _holding(chart, marginal, phi), [phi])).phi
        # A covariance matrix may end on its edge, where the equations have no root to solve for.
        if not chart.cones or np.abs(phi - before).max() < 1e-7:
            break
    joint, problem = problem, problem.changed(_in_two_stages)
    if 0 not in last.sides.values():
        return problem, maximize(problem.objective, chart, [phi])
    # The second stage's rows take the curvature that a fit on the edge needs.
    mended = with_boundary_curvature(joint, replace(last, chart=chart))
    value, gradient, hessian, _ = stacked.evaluate(phi)
    sensitivity = np.where(marginal[:, None], -hessian, mended.sensitivity)
    return problem, Solution(chart, phi, value, gradient, sensitivity, last.sides, None, False)


def by_parts(problem: Problem, chart: Chart, starts: list[Floats]) -> tuple[Problem, Solution]:
    """Alternate between the dependence, and a step in the margins that uses their own curvature.

    The fixed point is the joint maximum (Song, Fan and Kalbfleisch 2005). Strong dependence slows
    or breaks the iteration, so steps are damped, and Newton's method finishes.
    """
    marginal, objective = marginal_mask(problem, "by-parts"), problem.objective
    if not objective.is_gradient:
        raise InputError("method='by-parts' needs a joint objective, which this model lacks.")
    easy, phi = objective.margins(True), chart.point(chart.locate(starts[0]))
    phi = maximize(easy, _holding(chart, ~marginal, phi), [phi]).phi
    for _ in range(_MOST_SWEEPS):
        phi = maximize(objective, _holding(chart, marginal, phi), [phi]).phi
        margins = _holding(chart, ~marginal, phi)
        whole, part = (visit(each, margins, margins.locate(phi)) for each in (objective, easy))
        if whole is None or part is None or not is_definite(part.curvature):
            break
        step = np.linalg.solve(part.curvature, whole.gradient)
        trials = (visit(objective, margins, margins.clip(whole.v + step / 2**k)) for k in range(6))
        height = whole.evaluation.value
        better = next((t for t in trials if t is not None and t.evaluation.value > height), None)
        if better is None or np.abs(step).max() < 1e-6:
            break
        phi = better.phi
    return problem, maximize(objective, chart, [phi])
