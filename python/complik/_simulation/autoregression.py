"""A Gaussian autoregression's covariances and draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from complik._common import Floats
from complik._parameters.jets import Jet, stack


def companion(ar: Floats) -> Floats:
    """Return the matrix that moves the last p values on by one step."""
    return np.vstack([ar, np.eye(len(ar) - 1, len(ar))])


def _is_stationary(ar: Floats) -> bool:
    return bool(np.abs(np.linalg.eigvals(companion(ar))).max() < 1)


def autocovariances(values: Sequence[Jet]) -> list[Jet]:
    """Solve Yule and Walker's equations for lags 0 to p, given the coefficients and sigma2."""
    given, p = stack(values), len(values) - 1
    if not _is_stationary(given.value[:-1]):
        return [values[0] * np.nan] * (p + 1)
    # The equations are (I - Σ ar[j] shifts[j]) γ = sigma2 e₀.
    shifts = np.eye(p + 1)[np.abs(np.arange(p + 1) - np.arange(1, p + 1)[:, None])]
    inverse = np.linalg.inv(np.eye(p + 1) - np.tensordot(given.value[:-1], shifts, 1))
    gamma, moves = inverse[:, 0] * given.value[-1], inverse @ shifts
    first = np.vstack([moves @ gamma, inverse[:, 0]])
    half = np.concatenate([first @ moves.swapaxes(1, 2), np.zeros((1, p + 1, p + 1))])
    return [Jet(gamma[k], first[:, k], half[..., k] + half[..., k].T) for k in range(p + 1)]


class Deviations(NamedTuple):
    """Draws a series less its mean: stationary if it can be, and else from its first values."""

    ar: Floats
    variance: float
    first: Floats
    length: int

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return one series."""
        from scipy.signal import lfilter, lfiltic

        first, p, poles = np.nan_to_num(self.first), len(self.ar), np.append(1, -self.ar)
        if _is_stationary(self.ar):
            gamma = [
                x.value for x in autocovariances(Jet.variables(np.append(self.ar, self.variance)))
            ]
            first = rng.multivariate_normal(
                np.zeros(p), linalg.toeplitz(gamma[:p]), check_valid="ignore"
            )
        noise = rng.normal(0, self.variance**0.5, self.length - p)
        return np.append(first, lfilter([1], poles, noise, zi=lfiltic([1], poles, first[::-1]))[0])
