"""Reference distributions of test statistics."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from complik._common import Floats


def root_between(f: Callable[[float], float], low: float, high: float, **options: Any) -> float:
    """Return the root of a function that changes sign between these ends."""
    from scipy.optimize import brentq

    # SciPy leaves its function in a reference cycle, which would keep a whole fit in memory.
    return float(brentq(lambda x, own: own(x), low, high, (f,), **options))


def two_sided_quantile(tail: float, df: float) -> float:
    """Return the size that Student's t, or the normal if `df` is infinite, passes this often."""
    return -float(special.ndtri(tail / 2) if df == math.inf else special.stdtrit(df, tail / 2))


def critical_value(level: float, df: float) -> float:
    """Return the half-width of an interval at this level, in errors."""
    return two_sided_quantile(1 - level, df)


def chi_square_tail(statistic: Floats | float, df: float, variance_df: float = math.inf) -> Floats:
    """Return P(χ² > statistic), or Hotelling's tail if the variance has finite `variance_df`."""
    if variance_df == math.inf:
        return special.chdtrc(df, statistic)
    rest = max(variance_df - df + 1, 1)
    return special.fdtrc(df, rest, statistic * rest / (variance_df * df))


def weighted_chi_square_tail(x: float, weights: Floats) -> float:
    """Return P(Σ weights · χ²₁ > x), to a small relative error even far into the tail.

    This inverts the moment generating function along a contour through the saddlepoint.
    """
    from scipy.integrate import quad

    x, weights = x / weights.max(), weights / weights.max()
    if x < 1e-30:
        return 1.0
    if weights.min() > 1 - 1e-12:
        return float(special.chdtrc(len(weights), x))

    def log_integrand(s: complex) -> complex:
        return complex(-np.log(1 - 2 * weights * s).sum() / 2 - s * x - cmath.log(s))

    def slope(s: float) -> float:
        return float((weights / (1 - 2 * weights * s)).sum() - x - 1 / s)

    # Below the mean, the saddlepoint left of the pole at 0 is the sharp one. It gives P - 1.
    below = x < weights.sum()
    bracket = (-(len(weights) + 2) / x, -1e-12) if below else (1e-12, 0.5 - 1e-16)
    centre = root_between(slope, *bracket, xtol=1e-16, maxiter=500)
    width = (2 * ((weights / (1 - 2 * weights * centre)) ** 2).sum() + centre**-2) ** -0.5
    peak = log_integrand(centre).real

    def along_hyperbola(t: float) -> float:
        # The arms bend towards +∞, where exp(-sx) ends the oscillation, and clear the real axis.
        s = centre + width * complex((math.cosh(t) - 1) / 2, math.sinh(t))
        tangent = width * complex(math.sinh(t) / 2, math.cosh(t))
        return (cmath.exp(log_integrand(s) - peak) * tangent).imag

    end = math.acosh(2 + 200 / (x * width))
    area = quad(along_hyperbola, 0, end, epsabs=0, epsrel=1e-10, limit=200)[0]
    return float(below + math.exp(peak) * area / math.pi)
