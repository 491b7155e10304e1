"""Fits at which H or J, as usually estimated, would claim a certainty that the data do not give."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from complik._common import FitError, Floats, InputError, listed
from complik._inference.dependence import score_products
from complik._inference.failures import Cause
from complik._inference.newton import is_definite
from complik._inference.problem import Problem
from complik._inference.replicates import Replicator
from complik._inference.solver import Solution
from complik._inference.variance import Estimator, Simulated, Variance
from complik._parts import needs_all_rows, total


def _own_products(phi: Floats, problem: Problem) -> Floats:
    if (copies := problem.dependence.copies) is None:
        needs_all_rows("The errors on this bound need each site's whole score")
    return total("products", score_products(problem.objective.unit_scores(phi), copies))


def with_boundary_curvature(problem: Problem, at: Solution) -> Solution:
    """Mend H where the objective is not concave in a parameter that sits on its bound.

    That parameter's curvature is taken from the variance of its score instead, in the ratio of H
    to J that the other parameters have. The same is always done for a singular covariance matrix.
    """
    if not (at.sides and at.is_maximum):
        return at
    basis, curvature = at.chart.basis, at.chart.restricted(at.sensitivity)
    if is_definite(curvature) and all(at.sides.values()):
        return at
    on_bound = basis[list(at.sides)].any(axis=0)
    inside = np.eye(len(curvature))[:, ~on_bound]
    bread = inside @ np.linalg.solve(inside.T @ curvature @ inside, inside.T)
    variability = at.chart.restricted(problem.jointly(partial(_own_products, at.phi)))
    ratio = np.sum(bread * variability) / inside.shape[1] if inside.size else 0
    # Each row is a bounded parameter's score, less what the other parameters explain.
    efficient = (np.eye(len(curvature)) - curvature @ bread)[on_bound]
    wanted = efficient @ variability @ efficient.T / (ratio or problem.objective.term_weight)
    change = (
        basis[:, on_bound] @ (wanted - efficient @ curvature @ efficient.T) @ basis[:, on_bound].T
    )
    mended = replace(at, sensitivity=at.sensitivity + change)
    if mended.free.shape[1] < basis.shape[1] and not problem.space.repeats_on_bounds:
        # Its score is the others' too, so its error would be 0 for want of any information.
        raise Cause.UNIDENTIFIED.error(
            problem.space, at.phi, [problem.space.names[i] for i in at.sides]
        )
    return mended


def checked_variance(
    estimator: Estimator, problem: Problem, at: Solution, replicator: Replicator, is_default: bool
) -> Variance:
    """Estimate J, but never return a standard error of 0 for a parameter that was estimated."""
    variance = estimator._estimate(problem, at, replicator)
    if variance.name == "naive":
        return variance
    space = problem.space
    lever = space.directions @ at.bread
    errors = np.einsum("ij,ij->i", lever @ variance.variability, lever)
    naive = np.einsum("ij,ij->i", lever, space.directions)
    vanished = np.abs(errors) < 1e-10 * problem.inflation_unit * naive
    # Scores can all be tiny if what would inform, such as two rare events, never occurred.
    shrunken = errors < 0.1 * problem.least_weight * naive
    vanished[list(at.chart.constraints.pinned())] = shrunken[
        list(at.chart.constraints.pinned())
    ] = False
    if (
        is_default
        and problem.simulate is not None
        and variance.name != "simulated"
        and (shrunken | vanished).any()
    ):
        with suppress(InputError):  # The fit may have no joint law.
            return checked_variance(Simulated(), problem, at, replicator, False)
    if not vanished.any():
        return variance
    raise FitError(
        f"Every unit's score for {listed(np.array(space.names)[vanished])} is 0 at the estimate, "
        "so its standard error would be too. The units may be all alike, the fit may be exact, or "
        "a standard deviation may be 0, and should be written as a variance.",
        space.named(at.phi),
    )
