"""Quasi-scores, of independent rows or of clusters with a working correlation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._data.columns import Column
from complik._data.design import Design
from complik._native import core
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.mean_law import MeanLaw
from complik._objectives.working_correlation import Whitening, WorkingCorrelation
from complik._parts import total

_PILOT_ROWS = 50_000


class QuasiRows(NamedTuple):
    """Complete rows. The predictor is design @ phi + offset."""

    size: int
    design: Sequence[Column]
    response: Column
    offset: Column
    weights: Column
    law: MeanLaw
    #: For a law that is not native: the predictors from which the quasi-score is integrated.
    anchors: Floats | None = None

    def predictor(self, phi: Floats) -> Floats:
        """Return each row's linear predictor."""
        return Design((), self.design).predictor(phi, (self.size,)) + self.offset.dense()

    def standardized(self, phi: Floats, out: Floats | None = None) -> Floats:
        """Return each mean's slope, and then each residual, over their standard deviation."""
        found = np.empty((2, self.size)) if out is None else out
        if self.law.is_native:
            core.sum_quasi(self, phi, 1, found)
            return found
        with np.errstate(all="ignore"):
            mean, slope = self.law.mean(self.predictor(phi))
            scale = np.sqrt(self.weights.dense() / self.law.spread(mean))
            found[:] = slope * scale, (self.response.dense() - mean) * scale
        return found

    def value(self, phi: Floats) -> float:
        """Return minus half the deviance, but for what responses on the edge of the range add."""
        if self.anchors is None:
            return core.sum_quasi(self, phi, 1, None)[0]
        with np.errstate(all="ignore"):
            terms = self.law.integral(self.response.dense(), self.anchors, self.predictor(phi))
            return float((terms * self.weights.dense()).sum())


def least_squares(design: Sequence[Column], y: Floats, weights: Floats) -> Floats:
    """Return weighted least-squares coefficients."""
    linear = MeanLaw("identity", "constant")
    rows = QuasiRows(len(y), design, Column(y), Column(np.array(0.0)), Column(weights), linear)
    _, gradient, hessian, _ = core.sum_quasi(rows, np.zeros(len(design)), 1, None)
    # A sample may leave columns collinear that the whole does not.
    ridge = np.diag(np.where(hessian.diagonal() == 0, 1, -1e-11 * hessian.diagonal()))
    return np.linalg.solve(ridge - hessian, gradient)


@dataclass(frozen=True)
class QuasiSum(Objective):
    """Σ Dᵀ V⁻¹ (y - μ), with its expected derivative in place of a Hessian."""

    rows: QuasiRows
    #: Where each unit's rows begin, and its weight; or None if each row is a unit.
    starts: Array | None
    factors: Floats | None
    #: A rough dispersion.
    term_weight: float
    #: Taken from the number of rows, in the dispersion.
    fitted: int = 0
    working: WorkingCorrelation | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_gradient", self.working is None)
        object.__setattr__(self, "noise", Objective.noise if self.rows.law.is_native else 1e-9)

    def _by_row(self, by_unit: Array) -> Array:
        return by_unit if self.starts is None else np.repeat(by_unit, np.diff(self.starts))

    def _row_factors(self) -> Floats:
        return np.ones(self.rows.size) if self.factors is None else self._by_row(self.factors)

    def _mean_square(self, squares: float, count: float) -> float:
        squares, count = total("squares", np.array([squares, count]))
        return float(squares / (count - self.fitted))

    def correlation(self, phi: Floats) -> tuple[Floats, float, Floats]:
        """Return the standardised rows, the dispersion, and the correlation's parameters."""
        standardized, factors = self.rows.standardized(phi), self._row_factors()
        residuals = standardized[1]
        dispersion = self._mean_square(
            np.einsum("i,i,i", factors, residuals, residuals), factors.sum()
        )
        if self.working is None or not 0 < dispersion < np.inf:
            return standardized, dispersion, np.zeros(0)
        return standardized, dispersion, self.working.estimate(residuals, factors, dispersion)

    def dispersion(self, phi: Floats) -> float:
        """Return Pearson's statistic over its degrees of freedom."""
        if self.rows.law.is_native and self.factors is None:
            return self._mean_square(core.sum_quasi(self.rows, phi, 1, None)[3], self.rows.size)
        return self.correlation(phi)[1]

    def _whitened(self, phi: Floats) -> Floats:
        """Return columns whose products give the equations: the slopes', and then the residuals."""
        standardized, _, alpha = self.correlation(phi)
        if self.factors is not None:
            standardized *= np.sqrt(self._row_factors())
        whitening = self.working.whitening(alpha) if self.working and len(alpha) else Whitening()
        starts = np.arange(self.rows.size + 1) if self.starts is None else self.starts
        return core.whiten(self.rows.design, standardized, starts, whitening)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the quasi-likelihood if there is one, the equations, and their derivative."""
        rows = self.rows
        if self.factors is not None:
            rows = rows._replace(weights=Column(rows.weights.dense() * self._row_factors()))
        if self.working is None and rows.law.is_native:
            return Evaluation(*core.sum_quasi(rows, phi, self.stride, None)[:3])
        with np.errstate(all="ignore"):
            products = (whitened := self._whitened(phi)) @ whitened.T
        value = rows.value(phi) if self.working is None else np.nan
        return Evaluation(value, products[-1, :-1], -products[:-1, :-1])

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's part of the equations."""
        scores = (whitened := self._whitened(phi))[:-1]
        scores *= whitened[-1]
        return scores.T if self.starts is None else np.add.reduceat(scores, self.starts[:-1], 1).T

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's expected derivative."""
        slopes, by_row = self._whitened(phi)[:-1].T.copy(), self._by_row(labels)
        return np.stack([sum_by(by_row, slopes, weights=-x) for x in slopes.T], axis=1)

    def reweighted(self, factors: Floats) -> QuasiSum:
        """Return the equations with each unit's terms multiplied by its factor."""
        return replace(self, factors=factors if self.factors is None else self.factors * factors)

    def pilot(self) -> QuasiSum | None:
        """Return the sum over a sample of the rows."""
        stride = min(self.rows.size // _PILOT_ROWS, 19)
        is_fused = self.working is None and self.rows.law.is_native
        return replace(self, stride=stride) if is_fused and stride > 5 else None
