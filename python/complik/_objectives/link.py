"""How a density's pair variables, such as a covariance, follow from the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._objectives.tables import Table


class Feature(IntEnum):
    """What a pair makes of its sites' attributes, as `cpp/drivers/pairs/link.hpp` defines it."""

    ONE = 0
    SQUARED_DISTANCE = 1
    DIFFERENCE_PRODUCT = 2
    LAG = 3
    FIRST = 4
    SECOND = 5
    SHARED = 6
    STORED = 7


#: In place of a parameter: the number 1, or no parameter.
NONE = -1


class Term(NamedTuple):
    """Adds parameter × feature to a pair variable. `a`, `b` and `label` number the attributes."""

    variable: int
    parameter: int
    feature: Feature = Feature.ONE
    a: int = 0
    b: int = 0
    label: int = 0


def _nothing() -> Floats:
    return np.empty((0, 0))


@dataclass(frozen=True)
class Link:
    """Sums of terms. With a `curve`, the first variable is amplitude × curve(its sum, shape)."""

    parts: Sequence[Term]
    #: A row for each site, and one for each listed pair.
    attributes: Floats = field(default_factory=_nothing)
    stored: Floats = field(default_factory=_nothing)
    curve: str = ""
    shape: int = NONE
    amplitude: int = NONE
    #: The radius of the sphere on which distances are arcs, or 0.
    sphere: float = 0.0
    #: Makes the table that the curve or the density reads, from one parameter.
    tabulated: tuple[Callable[[float], Table], int] | None = None

    @classmethod
    def shared(cls, *parameters: int) -> Link:
        """Make each pair variable one parameter, the same for all pairs."""
        return cls([Term(*pair) for pair in enumerate(parameters)])

    @cached_property
    def terms(self) -> Array:
        """The terms, as the kernel reads them."""
        return np.array(self.parts, dtype=np.int64).reshape(-1, len(Term._fields))

    @cached_property
    def size(self) -> int:
        """The number of parameters."""
        return 1 + max(self.shape, self.amplitude, *(term.parameter for term in self.parts))

    def table(self, parameters: Floats) -> Table | None:
        """Return the table at these values of the link's parameters."""
        if self.tabulated is None:
            return None
        return self.tabulated[0](float(parameters[self.tabulated[1]]))
