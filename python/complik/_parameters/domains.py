"""The interval that a parameter lives in, and its map to the whole line."""

import math
from typing import NamedTuple


class Domain(NamedTuple):
    """An interval. A closed end is a value that an estimate may take, such as a variance of 0."""

    lower: float = -math.inf
    upper: float = math.inf
    lower_closed: bool = False
    upper_closed: bool = False

    def __str__(self) -> str:
        return f"{'(['[self.lower_closed]}{self.lower:g}, {self.upper:g}{')]'[self.upper_closed]}"

    @property
    def is_bounded(self) -> bool:
        """Whether either end is finite."""
        return self.lower > -math.inf or self.upper < math.inf

    def holds(self, x: float) -> bool:
        """Whether x lies in the interval."""
        return self.lower < x < self.upper or self.side_of(x) != 0

    def side_of(self, x: float) -> int:
        """Return -1 or 1 if x is the closed lower or upper end, and otherwise 0."""
        return int(self.upper_closed and x == self.upper) - (self.lower_closed and x == self.lower)

    def divided_by(self, scale: float) -> Domain:
        """Return the same interval in other units."""
        return self._replace(lower=self.lower / scale, upper=self.upper / scale)

    def open_ends(self) -> Domain:
        """Return the interval with its closed ends moved out to infinity."""
        return Domain(
            -math.inf if self.lower_closed else self.lower,
            math.inf if self.upper_closed else self.upper,
        )

    def to_line(self, x: float) -> float:
        """Map an inner point to the whole line, by a log or a logit."""
        if not self.is_bounded:
            return x
        from_lower = math.log(x - self.lower) if self.lower > -math.inf else 0.0
        from_upper = math.log(self.upper - x) if self.upper < math.inf else 0.0
        return from_lower - from_upper

    def from_line(self, u: float) -> tuple[float, float, float]:
        """Invert `to_line`, and give the inverse's first and second derivatives too."""
        if not self.is_bounded:
            return u, 1.0, 0.0
        u = min(max(u, -700.0), 700.0)
        if self.upper == math.inf:
            return self.lower + math.exp(u), math.exp(u), math.exp(u)
        if self.lower == -math.inf:
            return self.upper - math.exp(-u), math.exp(-u), -math.exp(-u)
        below, above = 1 / (1 + math.exp(-u)), 1 / (1 + math.exp(u))
        slope = (self.upper - self.lower) * below * above
        return self.lower * above + self.upper * below, slope, slope * (above - below)


REAL = Domain()
POSITIVE = Domain(0.0)
CORRELATION = Domain(-1.0, 1.0)
PROBABILITY = Domain(0.0, 1.0, True, True)
NOT_NEGATIVE = Domain(0.0, lower_closed=True)
