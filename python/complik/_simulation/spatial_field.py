"""Stationary Gaussian fields in about linear time, independent from one unit to the next."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from complik._common import Array, Floats
from complik._native import core, get_num_threads
from complik._simulation.correlation import Correlation
from complik._simulation.draws import Sampler, add_noise, key_from
from complik._structure.sites import Points


def field_sampler(
    points: Points, correlation: Correlation, variance: float, nugget: float = 0.0
) -> Sampler:
    """Return a sampler for points in spatial order: exact on a grid, and otherwise Vecchia's."""
    on_grid = Circulant.embedding(points, correlation, variance, nugget)
    return on_grid or Vecchia.factor(points, correlation, variance, nugget)


class Vecchia(NamedTuple):
    """Each site is drawn given its nearest earlier ones, in an order from coarse to fine."""

    order: Array
    neighbors: Array
    weights: Floats
    variances: Floats
    variance: float
    nugget: float

    @classmethod
    def factor(
        cls, points: Points, correlation: Correlation, variance: float, nugget: float
    ) -> Vecchia:
        """Find each site's neighbours and their weights."""
        sizes, ranks = np.diff(points.starts), points.ranks()
        # In spatial order, the sites whose ranks are multiples of 2ᵏ are spread evenly.
        level = np.where(ranks == 0, 64, np.frexp(ranks & -ranks)[1])
        order = np.argsort(np.repeat(np.arange(len(sizes)) * 65, sizes) - level, kind="stable")
        earliness = np.empty(len(order))
        earliness[order] = -np.arange(len(order))
        points = correlation.in_ranges(points, points.coordinates[0])
        targets = points.reordered(order)
        count = min(40 if points.coordinates.shape[1] > 2 else 30, max(sizes.max() - 1, 1))
        neighbors = core.find_neighbors(points, earliness, targets, earliness[order], count)
        # Smooth fields at close sites give huge weights, which magnify the approximation's errors.
        # Some of the nugget, taken into the factor, tempers them.
        folded = min(nugget / variance, 1e-3) if variance > 0 else 0.0
        noise = np.full(len(order), max(folded, 1e-10))
        weights, left = correlation.condition(points, noise, targets, neighbors)
        return cls(order, neighbors, weights, left + noise, variance, nugget - folded * variance)

    @property
    def sites(self) -> int:
        """The length of one draw."""
        return len(self.order)

    def draw(self, rng: np.random.Generator, groups: int, width: int) -> Floats:
        """Return groups × sites × width values."""
        values = np.empty((groups, self.sites, width))
        core.draw_fields(*self[:4], self.variance**0.5, key_from(rng), values)
        return add_noise(values, self.nugget, rng)


class Circulant(NamedTuple):
    """The grid is part of a torus, on which Fourier's transform makes the field independent."""

    amplitudes: Floats
    #: Each site's place among the cells of all the units' tori.
    cells: Array
    units: int
    nugget: float

    @classmethod
    def embedding(
        cls, points: Points, correlation: Correlation, variance: float, nugget: float
    ) -> Circulant | None:
        """Return None unless the sites fill much of a grid that a small torus can hold."""
        sizes = np.diff(points.starts)
        if correlation.sphere or (grid := _as_grid(points.coordinates, 2 * sizes.mean())) is None:
            return None
        places, spacing = grid
        counts = places.max(axis=1) + 1
        reach = correlation.reach(1e-7) * np.linalg.norm(np.linalg.inv(correlation.frame), axis=0)
        margins = np.minimum(np.ceil(reach / spacing), counts - 1).astype(int)
        shape = [scipy.fft.next_fast_len(size) for size in counts + margins]
        axes = (scipy.fft.fftfreq(n, 1 / n) * step for n, step in zip(shape, spacing, strict=True))
        lags = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        spectrum = scipy.fft.fftn(correlation.of_lags(lags)).real
        if np.minimum(spectrum, 0).mean() < -1e-9:
            return None
        cells = np.ravel_multi_index(tuple(places), shape)
        cells += np.repeat(np.arange(len(sizes)) * spectrum.size, sizes)
        amplitudes = np.sqrt(np.maximum(spectrum, 0) * variance / spectrum.size)
        return cls(amplitudes, cells, len(sizes), nugget)

    @property
    def sites(self) -> int:
        """The length of one draw."""
        return len(self.cells)

    def draw(self, rng: np.random.Generator, groups: int, width: int) -> Floats:
        """Return groups × sites × width values. One complex transform gives two draws."""
        values, even = np.empty((groups, self.sites, width)), width + width % 2
        axes = range(1, self.amplitudes.ndim + 1)
        for group in values:
            noise = add_noise(np.zeros((self.units, *self.amplitudes.shape, even)), 1, rng)
            noise *= self.amplitudes[..., None]
            torus = scipy.fft.fftn(
                noise.view(complex), axes=axes, overwrite_x=True, workers=get_num_threads()
            )
            torus.view(float).reshape(-1, even)[:, :width].take(self.cells, 0, group, "clip")
        return add_noise(values, self.nugget, rng)


def _as_grid(coordinates: Floats, most_cells: float) -> tuple[Array, Floats] | None:
    """Return each site's whole-numbered place along each axis, and the axes' spacings."""
    places, spacing = [], []
    for axis in coordinates.T:
        moves = axis - axis.min()
        gaps = np.diff(np.unique(moves))
        gaps = gaps[gaps > 1e-9 * moves.max()]
        count = round(moves.max() / gaps.min()) if len(gaps) else 0
        spacing.append(moves.max() / count if count else 1.0)
        places.append(np.rint(moves / spacing[-1]))
        too_many = math.prod(place.max() + 1 for place in places) > most_cells
        if too_many or np.abs(moves / spacing[-1] - places[-1]).max() > 1e-4:
            return None
    return np.array(places, dtype=np.int64), np.array(spacing)
