"""Damped Newton steps to a root of estimating equations that are no function's gradient."""

import numpy as np

from complik._common import Floats, progress
from complik._inference.failures import MOST_STEPS, Cause
from complik._inference.newton import Point
from complik._objectives.base import Objective
from complik._parameters.chart import Chart

_TOLERANCE = 1e-10


def _visit(objective: Objective, chart: Chart, v: Floats) -> Point | None:
    phi = chart.point(v)
    if not chart.admits(phi):
        return None
    with np.errstate(all="ignore"):
        found = objective.evaluate(phi)
    if not np.abs(found.gradient).sum() + np.abs(found.hessian).sum() < 1e150:
        return None
    # The equations keep their own scale: times the chart's slope, they would vanish at its ends.
    slope = chart.basis.T @ (found.hessian * chart.slopes(v)) @ chart.basis
    return Point(v, phi, found, found.gradient @ chart.basis, -slope)


def _inverse(chart: Chart, point: Point) -> tuple[Floats | None, Floats]:
    """Return the derivative's inverse where the box allows a move, and its weakest direction."""
    outward = (point.v >= chart.upper).astype(float) - (point.v <= chart.lower)
    moving = np.eye(chart.size)[:, ~(outward * point.gradient > 0)]
    matrix = moving.T @ point.curvature @ moving
    if matrix.size == 0:
        return np.zeros((chart.size, chart.size)), point.v
    rows = np.abs(matrix).max(axis=1, keepdims=True) + 1e-300
    columns = np.abs(matrix / rows).max(axis=0) + 1e-300
    left, sizes, right = np.linalg.svd(matrix / rows / columns)
    weakest = moving @ (right[-1] / columns)
    if not sizes[-1] > 1e-11 * sizes[0]:
        return None, weakest
    return moving @ ((right / columns).T / sizes @ (left / rows).T) @ moving.T, weakest


def find_root(objective: Objective, chart: Chart, v: Floats) -> Point:
    """Return the root that a start leads to, or raise `FitError`."""
    space, point = chart.space, _visit(objective, chart, v)
    if point is None:
        raise Cause.UNDEFINED_EQUATIONS.error(space, chart.point(v))
    tolerance, radius = max(_TOLERANCE, objective.noise), 4.0
    cause = Cause.UNSETTLED
    for count in progress(range(MOST_STEPS), "Newton steps"):
        inverse, step = _inverse(chart, point)
        if inverse is None:
            cause = Cause.INFINITE if count > 3 else Cause.UNIDENTIFIED
            break
        step = inverse @ point.gradient
        length = float(np.abs(step).max(initial=0))
        size = float((np.abs(step) / np.maximum(np.abs(point.v), 1)).max(initial=0))
        if size < tolerance:
            return point._replace(v=(v := chart.clip(point.v + step)), phi=chart.point(v))
        share, radius = min(radius / length, 1), radius * (3 if length > radius else 1)
        for _ in range(25):
            trial = _visit(objective, chart, chart.clip(point.v + share * step))
            # A step is good if the next one, by the same derivative, would be shorter.
            if trial is not None and np.linalg.norm(inverse @ trial.gradient) < np.linalg.norm(
                step
            ):
                break
            share *= 0.4
        else:
            if size < 1e-6:
                return point  # Rounding hides whatever is left.
            cause = Cause.NO_ROOT
            break
        point = trial
        if chart.escaping(point.v):
            cause = Cause.INFINITE
            break
        if count > 30 and share == 1 and length > 0.2:
            cause = Cause.INFINITE  # Near a root, steps shrink. On the way to infinity they do not.
            break
    raise cause.error(space, point.phi, space.moved_by(chart.basis @ step))
