"""A model's parameters on their two scales.

Users see the natural scale, theta. Objectives and all inference use the working scale, phi, on
which covariates are centred and scaled: theta = basis @ phi + origin.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from complik._common import Array, Floats, InputError, listed
from complik._parameters.domains import NOT_NEGATIVE, REAL, Domain


class Coefficients(NamedTuple):
    """Unbounded parameters whose natural values are `basis @ working + origin`."""

    names: Sequence[str]
    basis: Floats
    origin: Floats | float = 0.0


def join_coefficients(parts: Sequence[Coefficients]) -> Coefficients:
    """Return several predictors' coefficients, one after another."""
    origins = [np.broadcast_to(part.origin, len(part.names)) for part in parts]
    names = [name for part in parts for name in part.names]
    return Coefficients(names, block_diag(*(part.basis for part in parts)), np.concatenate(origins))


class Parameter(NamedTuple):
    """One parameter whose natural value is `scale * working`."""

    name: str
    domain: Domain = REAL
    scale: float = 1.0
    #: Why the domain ends where it does, if that is not plain.
    reason: str = ""
    #: Added to an unbounded parameter's natural value.
    origin: float = 0.0
    #: For a positive parameter, the power on which Wald intervals are formed. 0 is the log.
    power: float = 0.0
    #: Whether so few terms bear on it that default intervals allow for the noise in H.
    has_noisy_curvature: bool = False


class Shares(NamedTuple):
    """Probabilities that add up to at most 1."""

    parts: Sequence[Parameter]


class CovarianceMatrix(NamedTuple):
    """A positive semidefinite matrix whose natural value is `basis @ working @ basis.T`."""

    #: Of its upper triangle, row by row.
    names: Sequence[str]
    basis: Floats

    @property
    def places(self) -> Array:
        """The position in `names` of each entry."""
        places = np.zeros(self.basis.shape, int)
        places[np.triu_indices(len(places))] = np.arange(len(self.names))
        return np.maximum(places, places.T)

    def entries(self) -> tuple[list[Parameter], Floats]:
        """Return the entries, and the map from their working values to their natural ones."""
        first, second = np.triu_indices(len(self.basis))
        picks = np.eye(len(self.names))[self.places]
        block = np.einsum("ea,eb,abp->ep", self.basis[first], self.basis[second], picks)
        domains = [NOT_NEGATIVE if i == j else REAL for i, j in zip(first, second, strict=True)]
        return list(map(Parameter, self.names, domains, strict=True)), block


NO_COEFFICIENTS = Coefficients((), np.zeros((0, 0)))


class ParameterSpace:
    """Regression coefficients followed by other parameters."""

    #: 0, unless the score across a bound has tails too heavy for a normal law. The errors then
    #: hold an estimate that lies on one, and this many terms share each event that bears on it.
    repeats_on_bounds = 0.0

    def __init__(
        self,
        coefficients: Coefficients,
        parameters: Sequence[Parameter | Shares | CovarianceMatrix] = (),
    ) -> None:
        p = self.n_coefficients = len(coefficients.names)
        #: The positions of each covariance matrix's entries.
        self.matrices: list[Array] = []
        #: The positions of each set of shares.
        self.shares: list[Array] = []
        others: list[Parameter] = []
        blocks = [(0, coefficients.basis)]
        for parameter in parameters:
            if isinstance(parameter, Parameter):
                others.append(parameter)
                continue
            if isinstance(parameter, Shares):
                self.shares += [p + len(others) + np.arange(len(parameter.parts))] * (
                    len(parameter.parts) > 1
                )
                others += parameter.parts
                continue
            entries, block = parameter.entries()
            self.matrices.append(p + len(others) + parameter.places)
            blocks.append((p + len(others), block))
            others += entries
        self.names = [*coefficients.names, *(other.name for other in others)]
        self.size = len(self.names)
        if len(set(self.names)) < self.size:
            clashes = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(
                f"The name {listed(clashes)} belongs both to a covariate and to one of the "
                "model's own parameters. Rename the column."
            )
        self.domains = [REAL] * p + [other.domain for other in others]
        self._reasons = [""] * p + [other.reason and f" {other.reason}" for other in others]
        self.basis = np.diag([1.0] * p + [other.scale for other in others])
        for at, block in blocks:
            self.basis[at : at + len(block), at : at + len(block)] = block
        self.origin = np.array([0.0] * p + [other.origin for other in others])
        self.origin[:p] = coefficients.origin
        self.powers = [0.0] * p + [other.power for other in others]
        self.with_noisy_curvature = {p + i for i, x in enumerate(others) if x.has_noisy_curvature}
        #: The working domain of each bounded parameter, by position.
        self.bounded = {
            p + i: other.domain.divided_by(other.scale)
            for i, other in enumerate(others)
            if other.domain.is_bounded and not any(p + i in places for places in self.matrices)
        }

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of `basis`."""
        return np.linalg.inv(self.directions) / self.units

    @cached_property
    def units(self) -> Floats:
        """The size of each row of `basis`. Dividing by it keeps squares within a double's range."""
        return np.abs(self.basis).max(axis=1, initial=0)

    @cached_property
    def directions(self) -> Floats:
        """The rows of `basis`, in their `units`."""
        return self.basis / self.units[:, None]

    def natural(self, phi: Floats) -> Floats:
        """Map working values to natural ones."""
        return self.basis @ phi + self.origin

    def working(self, theta: Floats) -> Floats:
        """Map natural values to working ones."""
        return self.inverse @ (theta - self.origin)

    def natural_information(self, matrix: Floats) -> Floats:
        """Map a Hessian, or a variance of scores, to the natural scale."""
        return self.inverse.T @ matrix @ self.inverse

    def named(self, phi: Floats) -> dict[str, float]:
        """Return natural values by name."""
        return dict(zip(self.names, self.natural(phi).tolist(), strict=True))

    def moved_by(self, direction: Floats) -> list[str]:
        """Name the parameters that change markedly along a working direction."""
        change = np.abs(self.directions @ direction) / np.linalg.norm(self.directions, axis=1)
        return [self.names[i] for i in np.flatnonzero(~(change < 0.02 * change.max()))]

    def index(self, name: str) -> int:
        """Return a parameter's position."""
        if name not in self.names:
            raise InputError(f"There is no parameter {name!r}; there are {listed(self.names, 30)}.")
        return self.names.index(name)

    def read(self, values: Any, what: str = "theta", defaults: Floats | None = None) -> Floats:
        """Read natural values from a sequence, or from a mapping that `defaults` completes."""
        if hasattr(values, "keys") and not isinstance(values, np.ndarray):
            theta = np.full(self.size, np.nan) if defaults is None else defaults.copy()
            for position, value in self.read_some(values, what).items():
                theta[position] = value
            if lacking := [self.names[i] for i in np.flatnonzero(np.isnan(theta))]:
                raise InputError(f"{what} gives no value for {listed(lacking)}.")
            return theta
        theta = _numbers(values, what)
        if theta.shape != (self.size,):
            raise InputError(f"{what} needs {self.size} values, for {listed(self.names)}.")
        return theta

    def read_some(self, values: Mapping[str, float], what: str) -> dict[int, float]:
        """Read a mapping of names to natural values, as one of positions to values."""
        if not hasattr(values, "keys"):
            raise InputError(f"{what} must map parameter names to values.")
        read = {name: _numbers(value, f"{what}[{name!r}]") for name, value in dict(values).items()}
        if several := [name for name, value in read.items() if value.size != 1]:
            raise InputError(f"{what} needs a single number for {listed(several)}.")
        return {self.index(name): value.item() for name, value in read.items()}

    def check(self, values: Mapping[int, float], what: str) -> None:
        """Refuse natural values that lie outside their domains."""
        for position, value in values.items():
            if not self.domains[position].holds(value):
                raise InputError(
                    f"{what} has {self.names[position]!r} = {value:g}, "
                    f"which is outside its range {self.domains[position]}.{self._reasons[position]}"
                )
        for places in self.shares:
            if sum(values.get(i, 0) for i in places) > 1 + 1e-12:
                names = listed(self.names[i] for i in places)
                raise InputError(f"In {what}, {names} add up to more than 1.")
        for places in self.matrices:
            if all(i in values for i in places.flat):
                matrix = np.vectorize(values.get)(places)
                units = np.sqrt(matrix.diagonal()) + 1e-150
                if np.linalg.eigvalsh(matrix / units / units[:, None])[0] < -1e-9:
                    names = listed(self.names[i] for i in np.unique(places))
                    raise InputError(f"In {what}, {names} do not form a covariance matrix.")


def _numbers(values: Any, what: str) -> Floats:
    try:
        numbers = np.array(values, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"{what} must hold numbers, not {values!r}.") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{what} must be finite, not {values!r}.")
    return numbers
