"""The highest maximum from a set of starts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from complik._common import Floats, InputError
from complik._inference.failures import Cause
from complik._inference.newton import Point, Stuck, climb, is_definite, visit
from complik._inference.roots import find_root
from complik._objectives.barrier import Barrier
from complik._objectives.base import Objective
from complik._parameters.chart import Chart
from complik._parameters.space import ParameterSpace

_ROUGH = 3e-2
#: The last step is taken, but H and J stay as they were this far before it.
_TOLERANCE = 1e-11
#: The height after a last step this long is off by its cube.
_FOR_HEIGHT = 1e-5


@dataclass(frozen=True)
class Solution:
    """A maximum, on the working scale."""

    chart: Chart
    phi: Floats
    value: float
    gradient: Floats
    sensitivity: Floats
    #: -1 or 1, by position, for each parameter on the lower or upper end of its range, and 0
    #: for each entry of a singular covariance matrix.
    sides: dict[int, int]
    #: The sandwich's J, if the objective found it along the way.
    variability: Floats | None = None
    #: False for a root of estimating equations, whose sensitivity need not be symmetric.
    is_maximum: bool = True

    @cached_property
    def free(self) -> Floats:
        """The directions in which the estimate can vary.

        A parameter on a bound is one of them, unless the objective is not concave in it or rare
        events alone tell of it.
        """
        basis = self.chart.basis
        if not (self.sides and self.is_maximum):
            return basis
        if self.chart.space.repeats_on_bounds or not is_definite(
            self.chart.restricted(self.sensitivity)
        ):
            return basis[:, ~basis[list(self.sides)].any(axis=0)]
        return basis

    @cached_property
    def bread(self) -> Floats:
        """The inverse of the sensitivity within the free directions."""
        if self.free.shape[1] == len(self.phi):
            return np.linalg.inv(self.sensitivity)
        return self.free @ np.linalg.solve(self.free.T @ self.sensitivity @ self.free, self.free.T)

    @cached_property
    def theta(self) -> Floats:
        """The natural values, with fixed and boundary values exact."""
        space = self.chart.space
        theta = space.natural(self.phi)
        for i, side in self.sides.items():
            theta[i] = (space.domains[i].lower, theta[i], space.domains[i].upper)[side + 1]
        for i, value in self.chart.constraints.pinned().items():
            theta[i] = value
        return theta


def maximize(
    objective: Objective,
    chart: Chart,
    starts: Sequence[Floats],
    optimizer: str | None = None,
    follows: bool = False,
) -> Solution:
    """Climb from each start and keep the highest maximum, or raise `FitError`.

    A search that `follows` a profile has a first start better than a pilot's maximum, and needs
    only the height.
    """
    places = [chart.locate(phi) for phi in starts]
    if not objective.is_gradient:
        if optimizer is not None:
            raise InputError("optimizer= needs an objective, and this fit solves equations.")
        return _solution(chart, find_root(objective, chart, places[-1]), False)
    pilot = objective.pilot()
    if optimizer is not None and chart.size:
        places = [_by_scipy(objective, chart, v, optimizer) for v in places]
    elif pilot is not None:
        places = _distinct(places[:follows] + _rough_maxima(pilot, chart, places[follows:]))
    best: Point | None = None
    worst: Stuck | None = None
    for v in places:
        if (start := visit(objective, chart, v)) is None:
            continue
        try:
            point = _climb_in_cones(
                objective, chart, start, _FOR_HEIGHT if follows else _TOLERANCE, pilot
            )
            best = point if best is None or point.evaluation.value > best.evaluation.value else best
        except Stuck as stuck:
            worst = stuck if worst is None or stuck.value > worst.value else worst
    # A path to infinity that rises above every finite maximum leaves no estimate.
    if worst is not None and (best is None or worst.value > best.evaluation.value + 1e-6):
        raise worst.error
    if best is None:
        raise Cause.UNDEFINED.error(chart.space, chart.point(places[0]))
    solution, information = _solution(chart, best, True), objective.information(best.phi)
    return solution if information is None else replace(solution, sensitivity=information)


def _solution(chart: Chart, point: Point, is_maximum: bool) -> Solution:
    value, gradient, hessian, variability = point.evaluation
    sides = chart.sides(point.v) if chart.has_box else {}
    sides = dict.fromkeys(chart.singular(point.phi) if chart.cones else (), 0) | sides
    return Solution(
        chart, point.phi, float(value), gradient, -hessian, sides, variability, is_maximum
    )


def _climb_in_cones(
    objective: Objective, chart: Chart, start: Point, tolerance: float, pilot: Objective | None
) -> Point:
    """Climb, and if a covariance matrix's edge stops that, approach it behind a fading barrier."""
    try:
        return climb(objective, chart, start, tolerance, pilot)
    except Stuck:
        if not chart.cones:
            raise
    point = start
    for weight in (1, 0.03, 1e-3, 3e-5, 1e-6):
        barrier = Barrier(objective, chart.cones, weight * objective.term_weight)
        point = climb(
            barrier,
            chart,
            visit(barrier, chart, point.v) or point,
            max(weight / 100, 1e-8),
            may_creep=True,
        )
    return visit(objective, chart, point.v) or point


def rough_maximum(objective: Objective, space: ParameterSpace, start: Floats) -> Floats | None:
    """Return a point near a maximum, or None if the start leads to none."""
    chart = Chart.whole(space)
    with suppress(Stuck):
        if (point := visit(objective, chart, chart.locate(start))) is not None:
            return _climb_in_cones(objective, chart, point, _ROUGH, None).phi
    return None


def best_start(objective: Objective, space: ParameterSpace, starts: Sequence[Floats]) -> Floats:
    """Return a point near the highest of the maxima to which these starts lead."""
    pilot = objective.pilot() or objective
    found = [rough_maximum(pilot, space, start) for start in starts]
    distinct = _distinct([phi for phi in found if phi is not None])
    if len(distinct) == 1:
        return distinct[0]
    return max(distinct, key=lambda phi: np.fmax(objective.value(phi), -np.inf), default=starts[0])


def _rough_maxima(pilot: Objective, chart: Chart, places: list[Floats]) -> list[Floats]:
    """Move each start to the pilot's maximum, if it has one."""
    found: list[Floats] = []
    for v in places:
        if (start := visit(pilot, chart, v)) is not None:
            with suppress(Stuck):
                v = climb(pilot, chart, start, _ROUGH).v
        found.append(v)
    return found


def _distinct(places: list[Floats]) -> list[Floats]:
    """Keep the first of any rough maxima that are close enough to be one."""
    kept: list[Floats] = []
    for place in places:
        if not any(np.abs(place - other).max(initial=0) < 0.02 for other in kept):
            kept.append(place)
    return kept


def _by_scipy(objective: Objective, chart: Chart, v: Floats, method: str) -> Floats:
    """Run one of SciPy's methods. Newton's method then confirms or refuses its answer."""
    from scipy.optimize import Bounds, minimize

    name = str(method).lower()
    second_order = {
        "newton-cg",
        "dogleg",
        "trust-ncg",
        "trust-krylov",
        "trust-exact",
        "trust-constr",
    }
    derivative_free = {"nelder-mead", "powell", "cobyla", "cobyqa"}
    first_order = {"cg", "bfgs", "l-bfgs-b", "tnc", "slsqp"}
    if name not in second_order | derivative_free | first_order:
        raise InputError(f"optimizer must be a method of scipy.optimize.minimize, not {method!r}.")
    if (first := visit(objective, chart, v)) is None:
        return v
    last, scale = first, max(np.abs(first.curvature).max(), 1e-300)

    def at(x: Floats) -> Point | None:
        nonlocal last
        point = last if np.array_equal(x, last.v) else visit(objective, chart, chart.clip(x.copy()))
        last = point or last
        return point

    def cost(x: Floats) -> float:
        return np.inf if (point := at(x)) is None else -point.evaluation.value / scale

    arguments: dict[str, Any] = {}
    if name not in derivative_free:
        arguments["jac"] = lambda x: -(at(x) or last).gradient / scale
    if name in second_order:
        arguments["hess"] = lambda x: (at(x) or last).curvature / scale
    if chart.has_box and name in derivative_free | {"l-bfgs-b", "tnc", "slsqp", "trust-constr"}:
        arguments["bounds"] = Bounds(chart.lower, chart.upper)
    return chart.clip(minimize(cost, v, method=name, **arguments).x)
