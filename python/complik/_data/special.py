"""Special functions of users' arrays."""

import math
from typing import Any

import numpy as np

from complik._common import InputError
from complik._data.columns import Column, as_column
from complik._native import core


def log_bivariate_normal_cdf(h: Any, k: Any, rho: Any) -> Any:
    """Return log P(Z1 ≤ h, Z2 ≤ k), for standard normals with correlation `rho`.

    The error is below 1e-10 × max(1, |log P|) for |h| and |k| up to 1e40, while
    1 + rho ≥ 1e-8. Closer to -1 it grows as 1 / √(1 + rho).

    Parameters
    ----------
    h, k : array_like
        The upper limits, which may be infinite.
    rho : array_like
        From -1 to 1. All three broadcast together, and NaN gives NaN.

    Returns
    -------
    float or numpy.ndarray
    """
    columns = [as_column(*pair) for pair in ((h, "h"), (k, "k"), (rho, "rho"))]
    arrays = [column.values if column.mask is None else column.dense() for column in columns]
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        shapes = [array.shape for array in arrays]
        raise InputError(
            f"h, k and rho have the shapes {shapes}, which do not broadcast."
        ) from None
    if ((arrays[2] > 1) | (arrays[2] < -1)).any():
        raise InputError("rho must lie between -1 and 1.")
    flat = [Column(np.broadcast_to(array, shape).reshape(-1)) for array in arrays]
    return core.log_orthant(flat, math.prod(shape), False).reshape(shape)[()]
