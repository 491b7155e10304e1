"""Damped Newton ascent that tells a maximum from a ridge, and from a path to infinity."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from complik._common import Array, FitError, Floats, progress
from complik._inference.failures import MOST_STEPS, Cause
from complik._objectives.base import Evaluation, Objective
from complik._parameters.chart import Chart

#: Curvature below this, relative to the Hessian's diagonal, is rounding error.
_FLAT = 1e-11


class Point(NamedTuple):
    """Coordinates with the objective there. `gradient` and `curvature` are in the coordinates."""

    v: Floats
    phi: Floats
    evaluation: Evaluation
    gradient: Floats
    curvature: Floats


class Stuck(Exception):
    """No maximum was reached from one start."""

    def __init__(self, error: FitError, value: float) -> None:
        self.error, self.value = error, value


def visit(objective: Objective, chart: Chart, v: Floats, last: bool = False) -> Point | None:
    """Evaluate at these coordinates, or return None where the objective is undefined."""
    phi = chart.point(v)
    if not chart.admits(phi):
        return None
    found = objective.evaluate_last(phi) if last else objective.evaluate(phi)
    slope, bend = (np.abs(part).max(initial=0) for part in (found.gradient, found.hessian))
    if not abs(found.value) + slope + bend < 1e150:  # Their squares must be finite too.
        return None
    gradient, hessian = chart.pull_back(v, found.gradient, found.hessian)
    return Point(v, phi, found, gradient, -hessian)


def is_definite(matrix: Floats) -> bool:
    """Whether a symmetric matrix is positive definite by more than rounding error."""
    return _solve_definite(matrix, matrix.diagonal()) is not None


def _solve_definite(matrix: Floats, vector: Floats) -> Floats | None:
    if len(vector) == 0:
        return vector
    # SciPy has a pool of BLAS threads of its own, which would wait on NumPy's to stop spinning.
    try:
        factor = np.linalg.cholesky(matrix.T)
    except np.linalg.LinAlgError:
        return None
    if not (factor.diagonal() ** 2 / matrix.diagonal()).min() >= _FLAT:
        return None
    return dpotrs(factor.T, vector)[0]


def _ascent(curvature: Floats, gradient: Floats) -> tuple[Floats, Floats | None, bool]:
    """Return a step uphill; the weakest direction, unless concave; and whether that is flat."""
    step = _solve_definite(curvature, gradient)
    if step is not None:
        return step, None, False
    units = np.sqrt(np.abs(curvature.diagonal()))
    units[units < 1e-12 * units.max() + 1e-150] = max(units.max(), 1e-150)
    values, vectors = np.linalg.eigh(curvature / np.outer(units, units))
    directions = vectors / units[:, None]
    # Taking the curvature's size sends the step away from a saddle, not towards it.
    with np.errstate(over="ignore", invalid="ignore"):
        step = directions @ (gradient @ directions / np.maximum(np.abs(values), 10 * _FLAT))
    step = np.clip(np.nan_to_num(step), -1e100, 1e100)
    flat = values[0] > -100 * _FLAT
    weak = max(int((values < 100 * _FLAT).sum()), 1) if flat else 1
    weakest = directions[:, :weak] / np.abs(directions[:, :weak]).max(axis=0)
    return step, weakest @ np.linspace(1, 0.6, weak), flat


def _ascent_in_box(chart: Chart, point: Point) -> tuple[Floats, Floats | None, bool]:
    """As `_ascent`, holding the coordinates that press against the box."""
    if not chart.has_box:
        return _ascent(point.curvature, point.gradient)
    outward = (point.v >= chart.upper).astype(float) - (point.v <= chart.lower)
    held = outward * point.gradient > 0
    while True:
        moves, weakest, flat = _ascent(point.curvature[np.ix_(~held, ~held)], point.gradient[~held])
        step, weak = np.zeros((2, chart.size))
        step[~held], weak[~held] = moves, 0 if weakest is None else weakest
        if not (leaving := outward * step > 0).any():
            if weakest is None:
                return _within_box(chart, point, step, held), None, flat
            return step, weak, flat
        held |= leaving


def _within_box(chart: Chart, point: Point, step: Floats, held: Array) -> Floats:
    """Replace a step that the box would spoil by the quadratic model's maximum within the box.

    Shortening it instead would take one step for each bound that is met.
    """

    def gain(move: Floats) -> float:
        return float(move @ (point.gradient - point.curvature @ move / 2))

    low, high = chart.lower - point.v, chart.upper - point.v
    if gain(np.clip(step, low, high)) >= 0:
        return step
    move = step
    for _ in range(20):
        held = held | (move < low) | (move > high)
        move = np.where(held, np.clip(move, low, high), 0)
        pull = point.gradient - point.curvature @ move
        move[~held] = _ascent(point.curvature[np.ix_(~held, ~held)], pull[~held])[0]
        pull = point.gradient - point.curvature @ move
        released = held & np.where(move <= low, pull > 0, pull < 0)
        if not released.any() and ((low <= move) & (move <= high)).all():
            break
        held &= ~released
    move = np.clip(move, low, high)
    return move if gain(move) > 0 else step


def _third_order(pilot: Objective, chart: Chart, point: Point, step: Floats) -> Floats:
    """Correct a Newton step for the curvature's change along it, as measured on the pilot."""
    here, there = visit(pilot, chart, point.v), visit(pilot, chart, point.v + step)
    if here is None or there is None or not is_definite(here.curvature):
        return step
    correction = np.linalg.solve(here.curvature, there.gradient - here.gradient) + step
    return step + correction if np.abs(correction).max() < 0.1 * np.abs(step).max() else step


def climb(
    objective: Objective,
    chart: Chart,
    start: Point,
    tolerance: float,
    pilot: Objective | None = None,
    may_creep: bool = False,
) -> Point:
    """Climb to a maximum, to within `tolerance` in the coordinates, or raise `Stuck`."""
    point, radius, stalls, was_curved = start, 4.0, 0, False
    unit = objective.term_weight

    def stuck(cause: Cause, direction: Floats) -> Stuck:
        space = chart.space
        if escaping := chart.escaping(point.v, near=cause is not Cause.UNIDENTIFIED):
            cause, names = Cause.AT_END, [space.names[escaping[0]]]
        else:
            names = space.moved_by(chart.basis @ direction)
        return Stuck(cause.error(space, point.phi, names), point.evaluation.value)

    if chart.size == 0:
        return point
    for _ in progress(range(MOST_STEPS), "Newton steps"):
        step, weakest, flat = _ascent_in_box(chart, point)
        gain = float(step @ point.gradient)
        size = float((np.abs(step) / np.maximum(np.abs(point.v), 1)).max())
        if chart.escaping(point.v):
            raise stuck(Cause.INFINITE, step)
        # The gain is a second measure of the step, which holds even if the units are poor.
        negligible = 100 * tolerance**2 * (abs(point.evaluation.value) + unit)
        if weakest is None and size < tolerance and gain < negligible:
            return _last_step(chart, point, step)
        # Near a maximum, steps shrink with the gain. On the way to infinity they do not.
        stalled = gain < (1e-3 if flat else 1e-10) * unit
        stalls = stalls + 1 if stalled else 0
        was_curved = was_curved or weakest is None
        if stalls >= 3 and weakest is None and size < 1e-4:
            return _last_step(chart, point, step)
        if stalls >= 3:
            raise stuck(
                Cause.INFINITE if was_curved else Cause.UNIDENTIFIED,
                step if weakest is None else weakest,
            )
        if stalled and weakest is not None and not flat:
            step = step + 0.1 * weakest  # Off the saddle.
        length = float(np.abs(step).max())
        if length > radius:
            step, radius = step * (radius / length), 3 * radius
        next_size = size**2 / 2  # Convergence is quadratic.
        inside = (chart.clip(point.v + 2 * step) == point.v + 2 * step).all()
        if (
            pilot is not None
            and weakest is None
            and inside
            and 10 * objective.noise < size**2 < 0.04
        ):
            step, next_size = _third_order(pilot, chart, point, step), next_size / 100
        before = point.v
        better = _search(objective, chart, point, step, last=next_size < min(10 * tolerance, 1e-5))
        if better is None and weakest is None and gain < 1e-6 * unit and size < 1e-4:
            return point  # Rounding hides whatever gain is left.
        if better is None:
            raise stuck(Cause.ROUGH, step)
        point = better
        if (
            chart.cones
            and not may_creep
            and length > 1e-3
            and np.linalg.norm(point.v - before) < 1e-3 * length
        ):
            raise stuck(Cause.ROUGH, step)  # It is creeping up to the edge of a covariance matrix.
    raise stuck(Cause.UNSETTLED, step)


def _search(
    objective: Objective, chart: Chart, point: Point, step: Floats, last: bool
) -> Point | None:
    """Shorten the step until the objective does not fall."""
    floor = point.evaluation.value - objective.noise * (
        abs(point.evaluation.value) + objective.term_weight
    )
    for _ in range(25):
        trial = visit(objective, chart, chart.clip(point.v + step), last)
        if trial is not None and trial.evaluation.value >= floor:
            return trial
        step = 0.3 * step
    return None


def _last_step(chart: Chart, point: Point, step: Floats) -> Point:
    """Take a step so short that the quadratic model stands in for another pass over the data."""
    v = chart.clip(point.v + step)
    phi, (value, gradient, hessian, variability) = chart.point(v), point.evaluation
    change = phi - point.phi
    reached = Evaluation(
        value + float(gradient @ change) / 2, gradient + hessian @ change, hessian, variability
    )
    return point._replace(v=v, phi=phi, evaluation=reached)
