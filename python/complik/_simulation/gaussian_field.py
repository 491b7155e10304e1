"""Exact draws from the Gaussian field whose precision is I - Σ dependence · W."""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy
from scipy.linalg import eigh_tridiagonal

from complik._common import Array, Floats, InputError, progress
from complik._data.columns import Column
from complik._native import core, get_num_threads
from complik._structure.layouts import Grid, Layout

_MOST_LANCZOS_STEPS = 5000


class GaussianField:
    """The field on the cells of a layout that are not `outside`."""

    def __init__(self, layout: Layout, dependence: Floats, outside: Array | None) -> None:
        self._layout, self._dependence = layout, dependence
        self._outside = outside if outside is not None and outside.any() else None

    def exists(self) -> bool:
        """Whether the precision is positive definite."""
        if np.abs(self._dependence) @ self._layout.degrees < 1:
            return True
        if (spectrum := self._spectrum()) is not None:
            return bool(spectrum.min() > 0)
        noise = np.random.default_rng(0).standard_normal(self._layout.shape)
        return self._tridiagonal(noise) is not None

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return white noise times a root of the covariance."""
        noise, spectrum = rng.standard_normal(self._layout.shape), self._spectrum()
        field = self._by_lanczos(noise) if spectrum is None else self._by_waves(noise, spectrum)
        if field is None:
            raise InputError(
                "No joint law has these conditionals: the dependence is too strong for the "
                "precision matrix to be positive definite, so there is nothing to simulate."
            )
        return field

    def _spectrum(self) -> Floats | None:
        """Return the precision's eigenvalues where waves are its eigenvectors: on full grids."""
        grid = self._layout
        if not isinstance(grid, Grid) or self._outside is not None:
            return None
        has_own_diagonals = grid.directions > len(grid.shape)
        if has_own_diagonals and not grid.torus:
            return None
        angles = [
            2 * np.pi * j / n if grid.torus else np.pi * (j + 1) / (n + 1)
            for j, n in zip(np.indices(grid.shape, sparse=True), grid.shape, strict=True)
        ]
        spectrum = np.ones(grid.shape)
        for dependence, steps in zip(self._dependence, grid.steps, strict=True):
            for step in steps[::2]:
                turns = [n * angle for n, angle in zip(step, angles, strict=True) if n]
                # Sine waves suit a stencil that is its own mirror image, whose sines cancel.
                wave = np.cos(sum(turns)) if grid.torus else _product_of_cosines(turns)
                spectrum -= 2 * dependence * wave
        return spectrum

    def _by_waves(self, noise: Floats, spectrum: Floats) -> Floats | None:
        assert isinstance(self._layout, Grid)
        if spectrum.min() <= 0:
            return None
        noise /= np.sqrt(spectrum)
        if not self._layout.torus:
            return scipy.fft.dstn(noise, type=1, norm="ortho", workers=get_num_threads())
        waves = scipy.fft.fftn(noise, norm="ortho", workers=get_num_threads())
        return waves.real + waves.imag

    def _lanczos(self, noise: Floats) -> Iterator[tuple[Floats, float, float]]:
        """Yield each Lanczos vector of the precision, with its two tridiagonal entries."""
        if self._outside is not None:
            noise[self._outside] = 0
        vector, previous, beta = noise / np.linalg.norm(noise), np.zeros_like(noise), 0.0
        while True:
            rest = core.couple(self._layout, self._dependence, Column(vector)).reshape(noise.shape)
            np.subtract(vector, rest, out=rest)
            if self._outside is not None:
                np.copyto(rest, 0, where=self._outside)
            rest -= beta * previous
            alpha = float(np.vdot(rest, vector))
            rest -= alpha * vector
            beta = float(np.linalg.norm(rest))
            yield vector, alpha, beta
            rest /= beta
            previous, vector = vector, rest

    def _tridiagonal(self, noise: Floats) -> tuple[list[float], list[float]] | None:
        """Run Lanczos until it has converged to rounding, or shown the precision indefinite."""
        diagonal: list[float] = []
        beside: list[float] = []
        pivot, residual = 1.0, 1.0
        steps = itertools.islice(self._lanczos(noise), _MOST_LANCZOS_STEPS)
        for _, alpha, beta in progress(steps, "Lanczos"):
            # These are the pivots and the residual norm of conjugate gradients.
            pivot = alpha - (beside[-1] ** 2 / pivot if beside else 0)
            if pivot <= 1e-13:
                return None
            diagonal.append(alpha)
            residual *= beta / pivot
            if residual < 1e-11:
                return diagonal, beside
            beside.append(beta)
        return None

    def _by_lanczos(self, noise: Floats) -> Floats | None:
        if (tridiagonal := self._tridiagonal(noise)) is None:
            return None
        values, vectors = eigh_tridiagonal(*map(np.array, tridiagonal))
        weights = np.linalg.norm(noise) * vectors @ (vectors[0] / np.sqrt(values))
        # Making the vectors again, not keeping them, holds memory to a few fields.
        field = np.zeros_like(noise)
        terms = zip(weights, self._lanczos(noise), strict=False)
        for weight, (vector, _, _) in progress(terms, "Lanczos", len(weights)):
            field += weight * vector
        return field


def _product_of_cosines(angles: list[Floats]) -> Floats:
    product = np.cos(angles[0])
    for angle in angles[1:]:
        product = product * np.cos(angle)
    return product
