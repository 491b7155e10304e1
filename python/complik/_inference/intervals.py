"""Intervals for one parameter at a time, and the tests that agree with the default ones."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from complik._common import FitError
from complik._inference.estimate import Estimate
from complik._inference.laws import chi_square_tail, critical_value, root_between
from complik._inference.profile import Profile
from complik._parameters.domains import Domain

#: No expansion may pass Student's law on this many degrees of freedom, since it means nothing
#: once a few units rule the sum.
_FEWEST_DF = 5
#: The same for the term for the noise in H.
_FEWEST_CURVATURE_DF = 10


def is_held(estimate: Estimate, i: int) -> bool:
    """Whether the errors hold this estimate on its bound, and so say nothing of it."""
    return i in estimate.solution.sides and estimate.problem.space.repeats_on_bounds > 0


class _PowerScale(NamedTuple):
    """Box and Cox's map of the positive numbers, with the methods of a `Domain`."""

    power: float

    def to_line(self, x: float) -> float:
        return float(special.boxcox(x, self.power))

    def from_line(self, u: float) -> tuple[float, float]:
        if self.power * u <= -1:
            return (0.0 if self.power > 0 else math.inf), math.nan
        x = float(special.inv_boxcox(u, self.power))
        return x, x ** (1 - self.power)


class Wald:
    """One parameter's estimate and error, on a scale where that error is steadier."""

    def __init__(self, estimate: Estimate, i: int) -> None:
        self._estimate, space = estimate, estimate.problem.space
        self._value, self._error = float(estimate.solution.theta[i]), float(estimate.errors[i])
        self._domain = domain = space.domains[i]
        self._scale: Domain | _PowerScale = domain.open_ends()
        self._unit = 1.0
        if space.powers[i] and self._value > 0:
            self._scale, self._unit = _PowerScale(space.powers[i]), self._value
        elif domain.lower_closed and domain.lower == 0 and domain.open_ends().upper == math.inf:
            # An estimate can sit on a closed end, so the interval is cut there. A variance's error
            # grows with its size, so its interval is still bent, about a point below the estimate.
            self._scale = Domain(min(self._value - 3 * self._error, 0.0))

    def _on_line(self) -> tuple[float, float]:
        centre = self._scale.to_line(self._value / self._unit)
        return centre, self._error / self._unit / self._scale.from_line(centre)[1]

    def limits(self, below: float, above: float) -> tuple[float, float]:
        """Return the values that lie these many errors below and above the estimate."""
        if self._error == 0:
            return self._value, self._value
        centre, error = self._on_line()
        lower, upper = (self._scale.from_line(centre + k * error)[0] for k in (-below, above))
        return max(lower * self._unit, self._domain.lower), min(
            upper * self._unit, self._domain.upper
        )

    def distance(self, value: float) -> float:
        """Return how many errors above the estimate a value lies."""
        centre, error = self._on_line()
        return (self._scale.to_line(value / self._unit) - centre) / error

    def interval(self, level: float, plain: bool = False) -> tuple[float, float]:
        """A `plain` interval is formed on the natural scale, so long as it fits the range there."""
        critical = critical_value(level, self._estimate.variance.df)
        lower, upper = self._value - critical * self._error, self._value + critical * self._error
        if plain and self._domain.holds(lower) and self._domain.holds(upper):
            return lower, upper
        return self.limits(critical, critical)


class Calibrated:
    """One parameter's default interval, and the test that rejects the values outside it."""

    def __init__(self, estimate: Estimate, i: int) -> None:
        self._estimate, self._i, self._wald = estimate, i, Wald(estimate, i)

    @property
    def holds_profile(self) -> bool:
        """Whether a coefficient's Wald interval is too long to trust alone.

        Where there can be several maxima, the objective is quadratic only close to each.
        """
        estimate, i, problem = self._estimate, self._i, self._estimate.problem
        return (
            i < problem.space.n_coefficients
            and estimate.solution.is_maximum
            and (problem.skewed or len(problem.starts()) > 1)
            and bool(estimate.errors[i] > 0.03 * np.linalg.norm(problem.space.basis[i]))
        )

    def _cautious_profile(self) -> Profile:
        # Beside one of several maxima, J / H can be far smaller than along most of the profile.
        return Profile(self._estimate, self._i, self._estimate.problem.objective.term_weight / 2)

    @property
    def _is_expanded(self) -> bool:
        estimate = self._estimate
        return estimate.variance.name == "sandwich" and estimate.problem.dependence.widens_intervals

    def _stretched(self, z: float) -> float:
        """Return the number of errors that stands for a quantile of the errors' reference law.

        For a sandwich over independent units, it gains the Cornish-Fisher terms of a studentised
        mean, less that of the kurtosis, which is small and hard to estimate; and one for the
        parameters that the units' scores have fitted.
        """
        estimate, i, dependence = self._estimate, self._i, self._estimate.problem.dependence
        if estimate.problem.learns_weights and estimate.variance.name != "bootstrap":
            return z * float(estimate.cost_of_weights[i])
        student = (z**2 + 1) / 4
        if (noise := estimate.variance.noise) is not None:
            return z * (1 + student * min(float(noise[i]) / 2, 1 / _FEWEST_DF))  # Satterthwaite's.
        factor = 1.0
        if self._is_expanded:
            fitted = min(estimate.solution.chart.size, 10) / 2
            factor += estimate.skewness[i] ** 2 * max(z**4 + 2 * z**2 - 3, 0) / 18
            factor += (student + fitted) / dependence.effective_units
        if self._is_noisy and (self._is_expanded or self._is_centred):
            # Half of Satterthwaite's term: the rest of that noise moves the estimate in step.
            factor += student * min(estimate.curvature_noise[i] / 4, 1 / _FEWEST_CURVATURE_DF)
        return float(z * factor)

    @property
    def _is_noisy(self) -> bool:
        return self._i in self._estimate.problem.space.with_noisy_curvature

    @property
    def _is_centred(self) -> bool:
        """Whether a bias moves the whole interval. Only one widened for its noise has room."""
        return self._is_noisy and bool(self._estimate.bias[self._i] != 0)

    def critical(self, level: float) -> float:
        """Return the interval's half-width, in errors."""
        most = critical_value(level, _FEWEST_DF) if self._is_expanded else math.inf
        return min(self._stretched(critical_value(level, self._estimate.variance.df)), most)

    def _allowance(self, side: float) -> float:
        """Return how many further errors the interval reaches on one side, against a bias."""
        error, bias = self._estimate.errors[self._i], self._estimate.bias[self._i]
        if not error > 0:
            return 0.0
        # It gives up at most one error, so that at the usual levels it holds the estimate.
        return max(-side * float(bias / error), -1.0 if self._is_centred else 0.0)

    def interval(self, level: float) -> tuple[float, float]:
        """Return the values that the test does not reject."""
        critical = self.critical(level)
        limits = self._wald.limits(*(critical + self._allowance(side) for side in (-1, 1)))
        with suppress(FitError):
            if self.holds_profile:
                both = (*limits, *self._cautious_profile().interval(level))
                return min(both), max(both)
        return limits

    def pvalue(self, value: float) -> float:
        """Return one less the level at which the interval reaches a value inside the range."""
        if is_held(self._estimate, self._i):
            return Profile(self._estimate, self._i).pvalue(value)
        distance = self._wald.distance(value)
        pvalue = self._tail(max(distance - self._allowance(1), -distance - self._allowance(-1), 0))
        with suppress(FitError):
            if self.holds_profile:
                return max(pvalue, self._cautious_profile().pvalue(value))
        return pvalue

    def _tail(self, distance: float) -> float:
        """Invert `critical`."""
        z = distance = min(distance, 1e30)
        if self._stretched(distance) > distance:
            z = root_between(lambda x: self._stretched(x) - distance, 0, distance, maxiter=1000)
        most = chi_square_tail(distance**2, 1, _FEWEST_DF) if self._is_expanded else 1
        return float(min(chi_square_tail(z**2, 1, self._estimate.variance.df), most))


def interval(
    estimate: Estimate, i: int, level: float, method: str, plain: bool
) -> tuple[float, float]:
    """Return the Wald, the profile or the default interval."""
    if is_held(estimate, i) or (method == "profile" and estimate.errors[i] > 0):
        return Profile(estimate, i).interval(level)
    if method == "auto" and not plain:
        return Calibrated(estimate, i).interval(level)
    return Wald(estimate, i).interval(level, plain)
