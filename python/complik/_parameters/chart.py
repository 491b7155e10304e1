"""Coordinates in which a solver moves freely while the constraints and the domains hold."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from complik._common import Floats
from complik._parameters.constraints import Constraints
from complik._parameters.space import ParameterSpace


class Cone(NamedTuple):
    """A matrix that is linear in the working parameters, and must be positive semidefinite."""

    slopes: Floats
    constant: float = 0.0

    def at(self, phi: Floats) -> Floats:
        """Return the matrix."""
        return self.slopes @ phi + self.constant

    def least(self, phi: Floats) -> float:
        """Return its least eigenvalue."""
        matrix = self.at(phi)
        return float(matrix[0, 0] if len(matrix) == 1 else np.linalg.eigvalsh(matrix)[0])


class Chart:
    """The map from coordinates v to working parameters: bend(origin + basis @ v).

    `bend` sends the line onto a domain's open ends. Closed ends become a box on v.
    """

    def __init__(self, space: ParameterSpace, constraints: Constraints) -> None:
        self.space, self.constraints = space, constraints
        self.basis, self.origin = np.eye(space.size), np.zeros(space.size)
        untouched = list(range(space.size))
        pinned = constraints.pinned()
        if len(constraints.values):
            matrix, values = constraints.working(space)
            touched = matrix.any(axis=0)
            untouched = np.flatnonzero(~touched).tolist()
            within = self.basis[:, touched] @ null_space(matrix[:, touched])
            self.basis = np.hstack([self.basis[:, ~touched], within])
            self.origin[touched] = np.linalg.lstsq(matrix[:, touched], values)[0]
            for i in pinned.keys() & space.bounded.keys():
                self.basis[i], self.origin[i] = 0, pinned[i] / space.basis[i, i]
        self.size = self.basis.shape[1]
        self._checked = {i: domain for i, domain in space.bounded.items() if i not in pinned}
        self._bent = {i: d.open_ends() for i, d in self._checked.items() if i in untouched}
        self.lower, self.upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        self.has_box = False
        for i, bend in self._bent.items():
            domain, coordinate = space.bounded[i], untouched.index(i)
            if domain.lower_closed:
                self.lower[coordinate], self.has_box = bend.to_line(domain.lower), True
            if domain.upper_closed:
                self.upper[coordinate], self.has_box = bend.to_line(domain.upper), True
        sums = (np.isin(np.arange(space.size), at) for at in space.shares if self.basis[at].any())
        self.cones = [Cone(-1.0 * own[None, None], 1.0) for own in sums]
        for places in space.matrices:
            live = [k for k, i in enumerate(places.diagonal()) if pinned.get(i) != 0]
            if not self.basis[places].any():
                continue
            cone, part = np.eye(space.size)[places], space.basis[places[np.ix_(live, live)]]
            units = np.sqrt(np.abs(part).max(axis=2).diagonal())
            self.cones.append(
                Cone(cone if len(live) == len(places) else part / np.outer(units, units)[..., None])
            )

    @classmethod
    def whole(cls, space: ParameterSpace) -> Chart:
        """Return the chart with no constraint."""
        return cls(space, Constraints.fixing(space, {}))

    def point(self, v: Floats) -> Floats:
        """Return the working parameters at these coordinates."""
        phi = self.origin + self.basis @ v
        sides = self.sides(v) if self.has_box else {}
        for i, bend in self._bent.items():
            domain = self.space.bounded[i]
            ends = {-1: domain.lower, 1: domain.upper}
            phi[i] = ends[sides[i]] if i in sides else bend.from_line(phi[i])[0]
        return phi

    def sides(self, v: Floats) -> dict[int, int]:
        """Return -1 or 1, by position, for each parameter on its lower or upper closed end."""
        side = self.basis @ ((v >= self.upper).astype(float) - (v <= self.lower))
        return {int(i): int(side[i]) for i in np.flatnonzero(side)}

    def locate(self, phi: Floats) -> Floats:
        """Return the coordinates of the nearest point that meets the constraints."""
        v = first = self._project(phi)
        for share in 1e-4 * 2.0 ** np.arange(40 if self.cones else 0):
            if all(cone.least(self.point(v)) > 1e-9 for cone in self.cones):
                break
            v = self._project(self._rounder(self.point(first), share))
        return v

    def _project(self, phi: Floats) -> Floats:
        straight = phi - self.origin
        for i, bend in self._bent.items():
            straight[i] = bend.to_line(phi[i])
        return self.clip(straight @ self.basis)

    def _rounder(self, phi: Floats, share: float) -> Floats:
        """Raise each covariance matrix's free variances, and shrink free covariances and shares."""
        space, theta = self.space, self.space.natural(phi)
        for places in space.matrices:
            own, variances = places.diagonal(), np.maximum(theta[places.diagonal()], 0)
            theta[places] *= max(1 - share, 0)
            theta[own] = variances + share * (variances + space.basis[np.ix_(own, own)].sum(axis=1))
        for places in space.shares:
            theta[places] *= max(1 - share, 0)
        for i, value in self.constraints.pinned().items():
            theta[i] = value
        return space.working(theta)

    def clip(self, v: Floats) -> Floats:
        """Move coordinates into the box."""
        return np.clip(v, self.lower, self.upper) if self.has_box else v

    def admits(self, phi: Floats) -> bool:
        """Whether working parameters lie in their domains."""
        inside = all(domain.holds(phi[i]) for i, domain in self._checked.items())
        return inside and all(cone.least(phi) >= 0 for cone in self.cones)

    def singular(self, phi: Floats) -> list[int]:
        """Return the positions of the entries of singular matrices, and of shares that fill 1."""
        edge = [cone for cone in self.cones if cone.least(phi) < 1e-5]
        found = np.flatnonzero(np.any([cone.slopes.any(axis=(0, 1)) for cone in edge], axis=0))
        return [i for i in found.tolist() if i not in self.constraints.pinned()]

    def slopes(self, v: Floats) -> Floats:
        """Return each working parameter's derivative along its straight coordinate."""
        straight, slopes = self.basis @ v, np.ones(self.space.size)
        for i, domain in self._bent.items():
            slopes[i] = domain.from_line(straight[i])[1]
        return slopes

    def escaping(self, v: Floats, near: bool = False) -> list[int]:
        """Return the positions of parameters within rounding of an open end, or `near` one."""
        found, straight = [], self.basis @ v
        for i, bend in self._bent.items():
            end = bend.upper if straight[i] > 0 else bend.lower
            # Doubles can come much closer to 0 than to any other end.
            limit = 10 if near and abs(end) < np.inf else 25 if 0 < abs(end) < np.inf else 46
            if bend.is_bounded and abs(straight[i]) > limit:
                found.append(i)
        return found

    def pull_back(self, v: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
        """Turn derivatives in the working parameters into derivatives in the coordinates."""
        if self._bent:
            straight, slope, bend = self.basis @ v, np.ones(len(gradient)), np.zeros(len(gradient))
            for i, domain in self._bent.items():
                _, slope[i], bend[i] = domain.from_line(straight[i])
            hessian = slope[:, None] * hessian
            hessian *= slope
            hessian.flat[:: len(slope) + 1] += bend * gradient
            gradient = slope * gradient
        return gradient @ self.basis, self.restricted(hessian)

    def restricted(self, matrix: Floats) -> Floats:
        """Return a quadratic form in the straight coordinates."""
        return matrix if self.size == self.space.size else self.basis.T @ matrix @ self.basis
