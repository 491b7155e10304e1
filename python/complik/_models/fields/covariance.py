"""A correlation function's parameters: range, smoothness and anisotropy."""

import math
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from complik._common import Floats, InputError, check_choice
from complik._objectives.link import NONE, Feature, Link, Term
from complik._objectives.tables import MOST_SMOOTHNESS, matern_table
from complik._parameters.domains import POSITIVE, Domain
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter
from complik._simulation.correlation import Correlation
from complik._structure.sites import Geometry

FORMULAS = {
    "exponential": "exp(-u)",
    "matern": "2^(1 - ν) u^ν K_ν(u) / Γ(ν), with ν the smoothness",
    "gaussian": "exp(-u²)",
    "spherical": "1 - 1.5 u + 0.5 u³ up to u = 1",
    "wendland": "(1 - u)⁴ (1 + 4 u) up to u = 1",
}
_ON_ARCS = "is not a valid correlation under great-circle distance. Use distance='chordal'."


class CorrelationModel(NamedTuple):
    """The working values are the range over `unit`, then any smoothness, stretches and shears."""

    curve: str
    geometry: Geometry
    axes: int
    anisotropic: bool
    #: A typical distance between paired sites.
    unit: float = 1.0

    def check(self) -> None:
        """Refuse a function that is no correlation in this geometry."""
        check_choice("correlation", self.curve, FORMULAS)
        check_choice("anisotropy", self.anisotropic, (True, False))
        if self.geometry.sphere and self.curve == "gaussian":
            raise InputError(f"The Gaussian function {_ON_ARCS}")
        if self.anisotropic and (self.axes < 2 or self.geometry.distance != "euclidean"):
            raise InputError("anisotropy=True needs two or three coordinates, and flat space.")

    @property
    def has_smoothness(self) -> bool:
        """Whether the curve has a shape to estimate."""
        return self.curve == "matern"

    def parameters(self) -> list[tuple[Parameter, float]]:
        """Return the parameters, each with a working start."""
        lengths = POSITIVE
        if self.geometry.sphere and self.curve in ("spherical", "wendland"):
            lengths = Domain(0.0, np.pi * self.geometry.sphere, upper_closed=True)
        reason = self._why("A longer range", lengths)
        length = Parameter("range", lengths, self.unit, reason, power=-1.0 * self.has_smoothness)
        found = [(length, 1.0)]
        if self.has_smoothness:
            most, start = (0.5, 0.4) if self.geometry.sphere else (MOST_SMOOTHNESS, 0.8)
            domain = Domain(0.0, most, upper_closed=True)
            reason = self._why("A smoother Matérn function", domain)
            found.append((Parameter("smoothness", domain, reason=reason, power=0.25), start))
        if self.anisotropic:
            found += [(Parameter(f"stretch[{k}]", POSITIVE), 1.0) for k in range(1, self.axes)]
            shears = combinations(range(self.axes), 2)
            found += [(Parameter(f"shear[{i},{j}]"), 0.0) for i, j in shears]
        return found

    def _why(self, subject: str, domain: Domain) -> str:
        return f"{subject} {_ON_ARCS}" if self.geometry.sphere and domain.upper_closed else ""

    def frame(self, values: Sequence[Any] | Floats) -> list[list[Any]]:
        """Return the triangular F with u = |lag F|, from numbers or jets. Its volume is fixed."""
        rest, axes = list(values[1 + self.has_smoothness :]), self.axes
        stretches = [1.0, *rest[: axes - 1]] if self.anisotropic else [1.0] * axes
        size = math.prod(stretches) ** (1 / axes) / values[0]
        frame = [[size / stretches[j] * float(i == j) for j in range(axes)] for i in range(axes)]
        for (i, j), shear in zip(combinations(range(axes), 2), rest[axes - 1 :], strict=False):
            frame[i][j] = shear * frame[j][j]
        return frame

    def link_values(self, values: Sequence[Jet]) -> list[Jet]:
        """Return the link's parameters after the model's own: any smoothness, then the metric."""
        shape = list(values[1:2]) if self.has_smoothness else []
        if not self.anisotropic:
            return [*shape, (values[0].log() * -2.0).exp()]  # A negative range is undefined.
        frame: Any = self.frame(values)
        pairs = combinations_with_replacement(range(self.axes), 2)
        entries: list[Any] = [
            sum(a * b for a, b in zip(frame[i], frame[j], strict=True)) * (2 - (i == j))
            for i, j in pairs
        ]
        return shape + entries

    def link(self, coordinates: Floats, own: Sequence[Term]) -> Link:
        """Return the link whose parameter 0 is the amplitude, followed by those of `own`."""
        at = 1 + max((term.parameter for term in own), default=0)
        shape, first = at if self.has_smoothness else NONE, at + self.has_smoothness
        metric = metric_terms(self.axes, first, self.anisotropic)
        return Link(
            [*metric, *own],
            (coordinates - coordinates[0]) / self.unit,
            curve=self.curve,
            shape=shape,
            amplitude=0,
            sphere=self.geometry.sphere / self.unit,
            tabulated=(matern_table, shape) if self.has_smoothness else None,
        )

    def at(self, values: Floats) -> Correlation:
        """Return the correlation function, of lags in the coordinates' own units."""
        shape = float(values[1]) if self.has_smoothness else 0.0
        table = matern_table(shape) if self.has_smoothness else None
        frame, sphere = np.array(self.frame(values)) / self.unit, self.geometry.sphere
        return Correlation(self.curve, frame, shape, table, sphere / (values[0] * self.unit))

    def ellipse(self, values: Floats) -> dict[str, float]:
        """Return the ranges along the principal axes, and the direction of the longest."""
        axes, lengths, _ = np.linalg.svd(np.array(self.frame(values)) / self.unit)
        ranges, major = 1 / lengths[::-1], axes[:, -1] * (1 if axes[1, -1] >= 0 else -1)
        names = ["major_range", *["middle_range"] * (self.axes - 2), "minor_range"]
        found = dict(zip(names, ranges, strict=True))
        found["ratio"] = ranges[0] / ranges[-1]
        found["angle"] = np.degrees(np.arctan2(major[1], major[0])) % 180
        return found | ({"dip": np.degrees(np.arcsin(major[2]))} if self.axes == 3 else {})


def metric_terms(axes: int, first: int, anisotropic: bool) -> list[Term]:
    """Return the terms of a squared distance: one, or one for each entry of a symmetric matrix."""
    if not anisotropic:
        return [Term(0, first, Feature.SQUARED_DISTANCE, 0, axes)]
    entries = enumerate(combinations_with_replacement(range(axes), 2), first)
    return [Term(0, at, Feature.DIFFERENCE_PRODUCT, i, j) for at, (i, j) in entries]
