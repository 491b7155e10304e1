"""Working correlations, estimated by moments from Pearson residuals."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._parts import across, extremes, total
from complik._structure.units import Clusters
from complik._structure.visits import least_gap, usual_gap

#: A moment estimate can leave the definite matrices. It is then held this far inside.
MARGIN = 1e-3


class Whitening(NamedTuple):
    """As `cpp/drivers/equations/working_correlation.hpp` defines it."""

    exchangeable: float = 0.0
    carried: Floats | None = None
    root_of: Array | None = None
    roots: Floats | None = None


class WorkingCorrelation(ABC):
    """A family of correlation matrices for the rows of each cluster."""

    @abstractmethod
    def estimate(self, residuals: Floats, weights: Floats, dispersion: float) -> Floats:
        """Return the parameters. A row's weight is its cluster's."""

    @abstractmethod
    def whitening(self, alpha: Floats) -> Whitening:
        """Return what makes each cluster's rows uncorrelated."""

    @abstractmethod
    def matrix(self, alpha: Floats, times: Floats) -> Floats:
        """Return the matrix over these times."""


class Independence(WorkingCorrelation):
    """No correlation."""

    def estimate(self, residuals: Floats, weights: Floats, dispersion: float) -> Floats:
        return np.zeros(0)

    def whitening(self, alpha: Floats) -> Whitening:
        return Whitening()

    def matrix(self, alpha: Floats, times: Floats) -> Floats:
        return np.eye(len(times))


class Exchangeable(WorkingCorrelation):
    """The mean product over all pairs."""

    def __init__(self, clusters: Clusters) -> None:
        self._starts, self._sizes = clusters.starts[:-1], clusters.sizes
        self._largest = extremes("sizes", self._sizes)[1]

    def estimate(self, residuals: Floats, weights: Floats, dispersion: float) -> Floats:
        sums, by_unit = np.add.reduceat(residuals, self._starts), weights[self._starts]
        products = np.einsum("i,i,i", by_unit, sums, sums) - np.einsum(
            "i,i,i", weights, residuals, residuals
        )
        pairs = np.sum(by_unit * self._sizes * (self._sizes - 1))
        products, pairs = total("products", np.array([products, pairs]))
        alpha = products / dispersion / max(pairs, 1e-300)
        return np.clip([alpha], (MARGIN - 1) / max(self._largest - 1, 1), 1 - MARGIN)

    def whitening(self, alpha: Floats) -> Whitening:
        return Whitening(exchangeable=float(alpha[0]))

    def matrix(self, alpha: Floats, times: Floats) -> Floats:
        return np.where(np.eye(len(times), dtype=bool), 1, alpha[0])


class Autoregressive(WorkingCorrelation):
    """The alpha whose powers are nearest, in least squares, to the products of all pairs."""

    def __init__(self, clusters: Clusters, gaps: Floats) -> None:
        """`gaps` lie between each cluster's successive rows."""
        least = float(np.nan_to_num(least_gap(gaps), posinf=1))
        steps = (gaps / least).round()
        self._signed = across("whole steps", bool((np.abs(gaps / least - steps) < 1e-6).all()), all)
        #: Alpha is the correlation over this much time.
        self.unit = least if self._signed else usual_gap(gaps)
        self._gaps, codes = np.unique(
            steps if self._signed else gaps / self.unit, return_inverse=True
        )
        self._codes = np.insert(codes + 1, clusters.starts[:-1] - np.arange(len(clusters.sizes)), 0)

    def _powers(self, alpha: float, times: int) -> Floats:
        gaps = times * self._gaps
        powers = alpha**gaps * np.array([1 + 0 * gaps, gaps / alpha, gaps * (gaps - 1) / alpha**2])
        return np.vstack([np.zeros(3), powers.T])

    def estimate(self, residuals: Floats, weights: Floats, dispersion: float) -> Floats:
        later = weights[1:] * (self._codes[1:] > 0)
        products = np.einsum("i,i,i", later, residuals[1:], residuals[:-1])
        products, pairs = total("products", np.array([products, later.sum()]))
        adjacent = products / dispersion / max(pairs, 1e-300)
        low, high, ones = (
            MARGIN - 1 if self._signed else 1e-9,
            1 - MARGIN / 10,
            np.ones(len(weights)),
        )
        alpha = float(np.clip(adjacent, low / 1.01 if self._signed else 0.01, 0.98))
        for _ in range(60):
            at = alpha or 1e-30
            squares = core.sum_lagged(ones, weights, self._codes, self._powers(at, 2))
            cross = core.sum_lagged(residuals, weights, self._codes, self._powers(at, 1))
            _, slope, bend = total(("misfit", at), squares - 2 * cross / dispersion)
            low, high = (low, alpha) if slope > 0 else (alpha, high)
            step = -slope / bend if bend > 0 else np.inf
            if abs(step) < 1e-7 or high - low < 1e-12 or slope == 0:
                return np.array([alpha + step * (abs(step) < 1e-7) if bend > 0 else alpha])
            alpha = alpha + step if low < alpha + step < high else (low + high) / 2
        return np.array([alpha])

    def whitening(self, alpha: Floats) -> Whitening:
        return Whitening(carried=np.append(0, alpha[0] ** self._gaps)[self._codes])

    def matrix(self, alpha: Floats, times: Floats) -> Floats:
        lags = np.abs(times[:, None] - times) / self.unit
        return alpha[0] ** (lags.round() if alpha[0] < 0 else lags)


class Unstructured(WorkingCorrelation):
    """Each two times' mean product, over the clusters seen at both."""

    def __init__(self, clusters: Clusters, occasions: Array, times: Sized) -> None:
        self._shape = len(clusters.sizes), len(times)
        self.occasions = occasions.astype(np.int64)
        self._cells, self._starts = (clusters.unit, self.occasions), clusters.starts[:-1]
        self._seen = self.spread(np.ones(len(occasions)))
        packed = np.packbits(self._seen > 0, axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
        sizes = clusters.sizes[first]
        #: For each size, the occasions of each pattern that has it.
        self._patterns = [
            np.nonzero(self._seen[first[sizes == q]])[1].reshape(-1, q) for q in np.unique(sizes)
        ]
        order = np.argsort(sizes, kind="stable")
        lengths = (sizes * (sizes + 1) // 2)[order]
        self._root_of = (np.cumsum(lengths) - lengths)[np.argsort(order)][pattern]

    def spread(self, values: Floats) -> Floats:
        """Return clusters by occasions, with 0 for a missed one."""
        table = np.zeros(self._shape)
        table[self._cells] = values
        return table

    def estimate(self, residuals: Floats, weights: Floats, dispersion: float) -> Floats:
        table, by_unit = self.spread(residuals), weights[self._starts]
        sums = np.array([(x.T * by_unit) @ x for x in (table, self._seen)])
        products, pairs = total("products", sums)
        matrix = products / dispersion / np.maximum(pairs, 1e-300)
        np.fill_diagonal(matrix, 0)
        shrink = (1 - MARGIN) / max(-np.linalg.eigvalsh(matrix)[0], 1 - MARGIN)
        return (shrink * matrix + np.eye(len(matrix))).ravel()

    def whitening(self, alpha: Floats) -> Whitening:
        matrix, roots = self.matrix(alpha, alpha), []
        for at in self._patterns:
            inverse = np.linalg.inv(np.linalg.cholesky(matrix[at[:, :, None], at[:, None]]))
            roots.append(inverse[:, np.tri(at.shape[1], dtype=bool)].ravel())
        return Whitening(root_of=self._root_of, roots=np.concatenate(roots))

    def matrix(self, alpha: Floats, times: Floats) -> Floats:
        return alpha.reshape(self._seen.shape[1], -1)
