"""The latent field at any place, given the nearest observations."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from complik._common import Array, Floats
from complik._models.families import Family, Normal
from complik._native import core
from complik._simulation.correlation import Correlation
from complik._structure.sites import Points

_CHUNK = 2**16


class Kriging(NamedTuple):
    """Each site's residual is seen with normal noise, whose variance is given in sills."""

    correlation: Correlation
    sill: float
    #: In units of the range, from `origin`.
    points: Points
    origin: Floats
    residuals: Floats
    noise: Floats

    @classmethod
    def given(
        cls,
        correlation: Correlation,
        sill: float,
        points: Points,
        family: Family,
        observed: tuple[Floats, Floats | None],
        predictor: Floats,
    ) -> Kriging:
        """Condition on responses and their trials. A count's cavity comes from its neighbours."""
        origin, zeros = points.coordinates[0], np.zeros(len(predictor))
        blank = cls(correlation, sill, correlation.in_ranges(points, origin), origin, zeros, zeros)
        neighbors = zeros if isinstance(family, Normal) else blank.others(24)

        def seen(precisions: Floats, pulls: Floats) -> Kriging:
            return blank._replace(residuals=pulls / precisions, noise=1 / (precisions * sill))

        def others(precisions: Floats, pulls: Floats) -> tuple[Floats, ...]:
            return seen(precisions, pulls).among(blank.points, neighbors)[:2]

        return seen(*family.as_normal(observed, predictor, sill, others))

    def others(self, count: int) -> Array:
        """Return each site's nearest other sites."""
        found = core.find_neighbors(self.points, None, self.points, None, count + 1)
        is_self = found == np.arange(len(found))[:, None]
        is_self[~is_self.any(axis=1), -1] = True  # It is one of many at one place.
        return found[~is_self].reshape(-1, count)

    def among(
        self, targets: Points, neighbors: Array, design: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the field's mean and variance, and the neighbours' weighted rows of a design."""
        weights, left = self.correlation.condition(self.points, self.noise, targets, neighbors)
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        entries = weights.ravel(), np.maximum(neighbors.ravel(), 0), starts
        matrix = sparse.csr_array(entries, shape=(len(weights), len(self.residuals)))
        rows = np.empty((len(weights), 0)) if design is None else matrix @ design
        return matrix @ self.residuals, left * self.sill, rows

    def at(self, targets: Points, count: int, design: Floats) -> tuple[Floats, ...]:
        """As `among`, with the `count` nearest sites of each target's unit."""
        targets = self.correlation.in_ranges(targets, self.origin)
        order, parts = targets.spatial_order(), []
        targets = targets.reordered(order)
        for first in range(0, len(order), _CHUNK):
            some = targets.sample(np.arange(first, min(first + _CHUNK, len(order))))
            neighbors = core.find_neighbors(self.points, None, some, None, count)
            parts.append(self.among(some, neighbors, design))
        back = np.argsort(order)
        return tuple(np.concatenate(part)[back] for part in zip(*parts, strict=True))
