"""The four max-stable processes: their parameters, pair densities and extremal coefficients."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from complik._common import Floats, InputError, check_choice
from complik._models.fields.covariance import metric_terms
from complik._objectives.link import Link, Term
from complik._objectives.pair_sum import Density
from complik._objectives.tables import MOST_DF, log_student_constant, student_table
from complik._parameters.domains import POSITIVE, REAL, Domain
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter
from complik._structure.sites import Geometry

#: Each process's density, and what the summary says of its dependence.
_KINDS = {
    "smith": ("HuslerReissPair", "normal storms with covariance matrix cov"),
    "schlather": ("SchlatherPair", "correlation exp(-(distance / range)^smoothness)"),
    "brown-resnick": ("HuslerReissPair", "semivariogram (distance / range)^smoothness"),
    "extremal-t": ("ExtremalTPair", "correlation exp(-(distance / range)^smoothness)"),
}


class Process(NamedTuple):
    """Lengths among the working values are in multiples of `unit`."""

    name: str
    geometry: Geometry
    axes: int
    unit: float = 1.0

    def check(self) -> None:
        """Refuse a process that does not exist in this geometry."""
        check_choice("model", self.name, _KINDS)
        if self.name == "smith" and self.geometry.distance != "euclidean":
            raise InputError("Smith's model needs flat coordinates. Project them first.")

    @property
    def density(self) -> Density:
        """The density of a pair."""
        return Density(_KINDS[self.name][0])

    def describe(self) -> str:
        """Return a line for the summary."""
        return f"{self.name}; {_KINDS[self.name][1]}"

    @property
    def _entries(self) -> list[tuple[int, ...]]:
        return list(combinations_with_replacement(range(self.axes), 2))

    def parameters(self, power: float = 0.0) -> list[Parameter]:
        """Return the parameters. The smoothness's intervals are formed on this `power` of it."""
        if self.name == "smith":
            return [
                Parameter(f"cov{i + 1}{j + 1}", POSITIVE if i == j else REAL, self.unit**2)
                for i, j in self._entries
            ]
        on_arcs = "A larger one needs distance='chordal'." if self.geometry.sphere else ""
        powers = Domain(0.0, 1.0 if on_arcs else 2.0, upper_closed=True)
        found = [
            Parameter("range", POSITIVE, self.unit),
            Parameter("smoothness", powers, 1, on_arcs, power=power, has_noisy_curvature=True),
        ]
        df = Parameter("df", Domain(0.0, MOST_DF, upper_closed=True))
        return [*found, df] if self.name == "extremal-t" else found

    def isotropic(self, length: float, smoothness: float) -> Floats:
        """Return working values with this range."""
        if self.name == "smith":
            return np.array([length**2 * (i == j) for i, j in self._entries])
        return np.array([length, smoothness, 3.0][: len(self.parameters())])

    def link(self, coordinates: Floats) -> Link:
        """Return the link, whose parameters `link_values` gives."""
        attributes = (coordinates - coordinates[0]) / self.unit
        terms = metric_terms(self.axes, 0, self.name == "smith")
        if self.name == "smith":
            return Link(terms, attributes)
        is_t = self.name == "extremal-t"
        return Link(
            terms + [Term(1, 2), Term(2, 3)] * is_t,
            attributes,
            curve="power" if self.name == "brown-resnick" else "powered-exponential",
            shape=1,
            sphere=self.geometry.sphere / self.unit,
            tabulated=(student_table, 2) if is_t else None,
        )

    def link_values(self, values: list[Jet]) -> Sequence[Jet]:
        """Map working values to the link's parameters."""
        if self.name == "smith":
            inverse = _inverse(self._matrix(values))
            return [inverse[i][j] * (0.5 if i == j else 1.0) for i, j in self._entries]
        length, smoothness, *rest = values
        constants = [log_student_constant(df) - df.log() for df in rest]
        return [(length.log() * -2.0).exp(), smoothness, *rest, *constants]

    def _matrix(self, values: Any) -> list[list[Any]]:
        at = dict(zip(self._entries, values, strict=True))
        return [[at[min(i, j), max(i, j)] for j in range(self.axes)] for i in range(self.axes)]

    def df(self, values: Floats) -> float | None:
        """Return the degrees of freedom of an extremal-t process, of which Schlather's is one."""
        return {"schlather": 1.0, "extremal-t": float(values[-1])}.get(self.name)

    def dependence(self, values: Floats, first: Floats, second: Floats) -> Floats:
        """Return the correlation between Cartesian points, or without `df` the semivariogram."""
        if self.name == "smith":
            matrix, lags = np.array(self._matrix(values)), (first - second) / self.unit
            if np.linalg.eigvalsh(matrix)[0] <= 0:
                raise InputError("The storms' covariance matrix must be positive definite.")
            return (lags @ np.linalg.inv(matrix) * lags).sum(axis=-1) / 2
        return self.at_distance(values, self.geometry.between(first, second))

    def at_distance(self, values: Floats, distance: Floats) -> Floats:
        """As `dependence`, for an isotropic process."""
        power = (distance / (self.unit * values[0])) ** values[1]
        return power if self.df(values) is None else np.exp(-power)

    def extremal_coefficient(self, values: Floats, dependence: Floats) -> Floats:
        """Return the number of independent sites, from 1 to 2, that a pair is worth."""
        if (df := self.df(values)) is None:
            return 2 * special.ndtr(np.sqrt(dependence / 2))
        return 2 * special.stdtr(df + 1, np.sqrt((df + 1) * (1 - dependence) / (1 + dependence)))


def _inverse(matrix: list[list[Jet]]) -> list[list[Jet]]:
    """Sweep each pivot in turn. One that is not positive makes the result undefined."""
    size = range(len(matrix))
    for k in size:
        a, pivot = matrix, (-matrix[k][k].log()).exp()
        matrix = [[a[i][j] - a[i][k] * a[k][j] * pivot for j in size] for i in size]
        for i in size:
            matrix[i][k] = matrix[k][i] = a[i][k] * pivot
        matrix[k][k] = -pivot
    return [[-entry for entry in row] for row in matrix]
