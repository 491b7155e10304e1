"""Standard normals that are equally correlated within each cluster."""

import math

import numpy as np

from complik._common import Array, Floats
from complik._parameters.domains import Domain
from complik._parts import extremes


def correlation_domain(sizes: Array) -> Domain:
    """Return the correlations that every cluster allows. At the lowest, the largest sums to 0."""
    largest = max(int(extremes("sizes", sizes)[1]), 2)
    return Domain(-1 / (largest - 1), 1.0, lower_closed=largest > 2)


def draw_exchangeable(sizes: Array, rho: float, rng: np.random.Generator) -> Floats:
    """Draw one cluster after another, scaling each one's mean and deviations separately."""
    noise = rng.standard_normal(sizes.sum())
    means = np.add.reduceat(noise, np.cumsum(sizes) - sizes) / sizes
    within, between = math.sqrt(1 - rho), np.sqrt(np.maximum(1 + (sizes - 1) * rho, 0))
    return within * noise + np.repeat((between - within) * means, sizes)
