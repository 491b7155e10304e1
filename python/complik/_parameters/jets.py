"""Exact first and second derivatives of small formulas, such as maps of parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from complik._common import Floats


class Jet:
    """A value, or an array of them, with derivatives along one and two leading axes."""

    __array_ufunc__ = None  # An array then leaves arithmetic with a jet to the jet.
    __slots__ = ("first", "second", "value")

    def __init__(self, value: Any, first: Floats, second: Floats) -> None:
        self.value, self.first, self.second = value, first, second

    @classmethod
    def variables(cls, values: Sequence[Any] | Floats) -> list[Jet]:
        """Return independent variables. Arrays are differentiated entry by entry."""
        count, rest = len(values), (1,) * np.ndim(values[0]) if len(values) else ()
        axes, flat = np.eye(count).reshape(count, count, *rest), np.zeros((count, count, *rest))
        return [cls(value, axis, flat) for value, axis in zip(values, axes, strict=True)]

    @classmethod
    def constant(cls, value: float) -> Jet:
        """Return a number, as a function of no variable."""
        return cls(value, np.zeros(0), np.zeros((0, 0)))

    def reshaped(self, *shape: int) -> Jet:
        """Return the same values in another shape."""
        first, second = (
            self.first.reshape(-1, *shape),
            self.second.reshape(len(self.first), -1, *shape),
        )
        return Jet(self.value.reshape(shape), first, second)

    def apply(self, value: Any, slope: Any, bend: Any) -> Jet:
        """Return a function of this jet, given that function's value and two derivatives."""
        first = self.first
        return Jet(value, slope * first, slope * self.second + (bend * first)[:, None] * first)

    def __add__(self, other: Any) -> Jet:
        if isinstance(other, Jet):
            return Jet(
                self.value + other.value, self.first + other.first, self.second + other.second
            )
        return Jet(self.value + other, self.first, self.second)

    def __mul__(self, other: Any) -> Jet:
        if not isinstance(other, Jet):
            return Jet(self.value * other, self.first * other, self.second * other)
        cross = self.first[:, None] * other.first
        return Jet(
            self.value * other.value,
            self.first * other.value + self.value * other.first,
            self.second * other.value + self.value * other.second + cross + cross.swapaxes(0, 1),
        )

    def __matmul__(self, other: Jet) -> Jet:
        cross = self.first[:, None] @ other.first
        return Jet(
            self.value @ other.value,
            self.first @ other.value + self.value @ other.first,
            self.second @ other.value + self.value @ other.second + cross + cross.swapaxes(0, 1),
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Jet:
        return self * -1.0

    def __sub__(self, other: Any) -> Jet:
        return self + -other

    def __rsub__(self, other: Any) -> Jet:
        return -self + other

    def __pow__(self, power: float) -> Jet:
        lowered = self.value ** (power - 2.0)
        once = lowered * self.value
        return self.apply(once * self.value, power * once, power * (power - 1) * lowered)

    def __truediv__(self, other: Any) -> Jet:
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> Jet:
        return self**-1.0 * other

    def exp(self) -> Jet:
        """Return the exponential."""
        value = np.exp(self.value)
        return self.apply(value, value, value)

    def log(self) -> Jet:
        """Return the logarithm."""
        inverse = 1 / self.value
        return self.apply(np.log(self.value), inverse, -(inverse**2))

    def log_normal_cdf(self) -> Jet:
        """Return log Φ."""
        slope = np.sqrt(2 / np.pi) / special.erfcx(-self.value / np.sqrt(2))
        return self.apply(special.log_ndtr(self.value), slope, -slope * (self.value + slope))

    def log_gamma(self) -> Jet:
        """Return the log of the gamma function."""
        x = self.value
        return self.apply(special.gammaln(x), special.digamma(x), special.zeta(2, x))


def stack(jets: Sequence[Jet]) -> Jet:
    """Return jets of single values as one jet of a vector."""
    first, second = np.array([x.first for x in jets]), np.array([x.second for x in jets])
    return Jet(np.array([x.value for x in jets]), first.T, second.T)
