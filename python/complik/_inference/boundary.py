"""Null hypotheses on the edge of the parameter space (Self and Liang 1987).

There the estimate is, in the limit, a normal vector projected onto a cone.
"""

import numpy as np

from complik._common import Floats
from complik._inference.laws import chi_square_tail

_DIRECTIONS = 4000


def project(vectors: Floats, metric: Floats, sides: Floats) -> Floats:
    """Return the nearest points, in a metric, that do not cross the bounds.

    `sides` is -1 where the null is a lower bound, 1 where it is an upper one, and otherwise 0.
    """
    from scipy.optimize import nnls

    axes = np.eye(len(sides))
    edges = np.hstack([axes[:, sides <= 0], -axes[:, sides >= 0]])
    root = np.linalg.cholesky(metric).T
    return np.array([edges @ nnls(root @ edges, root @ vector)[0] for vector in vectors])


def tail_on_boundary(
    statistic: float, form: Floats, variance: Floats, metric: Floats, sides: Floats, df: float
) -> float:
    """Return P(eᵀ form e ≥ statistic), where e is the projection of a N(0, variance) vector."""
    size = len(sides)
    if statistic <= 1e-12:
        return 1.0
    if size == 1:
        return float(chi_square_tail(statistic / (form * variance).item(), 1, df)) / 2
    # A vector's squared length is chi-square, so only its direction needs simulating.
    directions = np.random.default_rng(0).standard_normal((_DIRECTIONS // 2, size))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    vectors = np.vstack([directions, -directions]) @ np.linalg.cholesky(variance).T
    nearest = project(vectors, metric, sides)
    lengths = np.maximum(((nearest @ form) * nearest).sum(axis=1), 1e-100)
    return float(chi_square_tail(statistic / lengths, size, df).mean())
