"""The profile of one parameter, and the interval that it gives."""

import math
from contextlib import suppress

import numpy as np

from complik._common import FitError, Floats
from complik._inference.estimate import Estimate
from complik._inference.hypotheses import Hypothesis
from complik._inference.laws import chi_square_tail, critical_value, root_between
from complik._inference.solver import Solution
from complik._parameters.constraints import Constraints

_MOST_DOUBLINGS = 12


class Profile:
    """One parameter's adjusted ratio statistic, with the others maximised out."""

    def __init__(self, estimate: Estimate, i: int, least_inflation: float = 0) -> None:
        estimate.require_maximum("A profile")
        self._estimate, self._i = estimate, i
        space, solution = estimate.problem.space, estimate.solution
        row, unit = space.directions[i], float(space.units[i])
        self._centre, self._error = float(solution.theta[i]), float(estimate.errors[i])
        self._is_held = self._error == 0
        if self._is_held:
            self._inflation = estimate.problem.space.repeats_on_bounds
            self._error, self._trace = 1e-3 * unit, 0 * row
            return
        unadjusted = float(row @ solution.bread @ row)
        self._inflation = max((self._error / unit) ** 2 / unadjusted, least_inflation)
        # Along this line the others stay at their maximum, to first order.
        self._trace = solution.bread @ row / unadjusted / unit

    def statistic(self, value: float) -> float:
        """Return twice the fall in the objective, divided by the variance's inflation."""
        estimate, solution = self._estimate, self._estimate.solution
        start = solution.phi + (value - self._centre) * self._trace
        start = start if solution.chart.admits(start) else solution.phi
        null = Constraints.fixing(estimate.problem.space, {self._i: value})
        null = null.completed(estimate.problem.space, solution.chart.constraints.pinned())
        found = self._highest(null, start) or self._highest(null, solution.phi)
        if found is None:
            return 1e6
        if (
            self._i in solution.sides
            and isinstance(found, Solution)
            and len(null.values) == 1
            and not self._is_held
        ):
            with suppress(FitError):
                return Hypothesis(estimate, null, found).test("lr", "auto").statistic
        height = found.value if isinstance(found, Solution) else found
        return min(max(2 * (solution.value - height) / self._inflation, 0.0), 1e6)

    def _highest(self, null: Constraints, start: Floats) -> Solution | float | None:
        """Return the restricted maximum, or the height reached where another parameter runs off."""
        problem, top = self._estimate.problem, self._estimate.solution.value
        try:
            return self._estimate.restricted(null, start)
        except FitError as error:
            with np.errstate(all="ignore"):
                last = problem.space.working(problem.space.read(error.params or {}))
                height = problem.objective.value(last)
            if height > top + 1e-5 * problem.objective.term_weight:
                raise
            return height if math.isfinite(height) else None

    def interval(self, level: float) -> tuple[float, float]:
        """Return the values that the adjusted ratio test does not reject."""
        critical = critical_value(level, self._estimate.variance.df)
        return self._limit(-1, critical), self._limit(1, critical)

    def pvalue(self, value: float) -> float:
        """Return one less the level at which the interval reaches a value."""
        return float(chi_square_tail(self.statistic(value), 1, self._estimate.variance.df))

    def curve(self, level: float, points: int, wald: tuple[float, float]) -> tuple[Floats, Floats]:
        """Return the statistic on a grid over the interval, or over `wald` where that is open."""
        limits = np.array(wald)
        domain = self._estimate.problem.space.domains[self._i]
        with suppress(FitError):
            found = np.array(self.interval(level))
            is_near = np.abs(found - self._centre) <= 4 * np.abs(limits - self._centre)
            limits = np.where(is_near & [domain.holds(x) for x in found], found, limits)
        # Each side has its own steps, so the estimate is drawn however lopsided they are.
        values = np.interp(
            np.linspace(-1, 1, points), [-1, 0, 1], [limits[0], self._centre, limits[1]]
        )
        statistics = np.full(points, np.nan)
        for k, value in enumerate(values):
            with suppress(FitError):
                statistics[k] = self.statistic(value)
        return values, np.where(statistics < 1e6, statistics, np.nan)

    def _limit(self, side: int, critical: float) -> float:
        domain = self._estimate.problem.space.domains[self._i]
        end, scale = domain.lower if side < 0 else domain.upper, domain.open_ends()
        centre = scale.to_line(self._centre)
        unit = side * self._error / scale.from_line(centre)[1]
        known = {0.0: -critical}
        if self._centre == end:
            return end

        def value_at(distance: float) -> float:
            value = scale.from_line(centre + distance * unit)[0]
            return min(max(value, domain.lower), domain.upper)

        def excess(distance: float) -> float:
            # The statistic's root is nearly linear, so few refits are needed.
            if distance not in known:
                known[distance] = math.sqrt(self.statistic(value_at(distance))) - critical
            return known[distance]

        near, far = 0.0, 1.1 * critical
        for _ in range(_MOST_DOUBLINGS):
            if not domain.holds(value_at(far)):
                break
            if excess(far) >= 0:
                return value_at(root_between(excess, near, far, xtol=1e-7))
            if value_at(far) == end:
                break
            near, far = far, 2 * far
        return end
