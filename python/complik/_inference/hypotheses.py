"""Wald, score and likelihood ratio tests of linear hypotheses, with nuisance parameters.

For the tested combinations of parameters, K is their block of H⁻¹ and V their block of H⁻¹JH⁻¹.
The ratio statistic tends to Σ λ χ²₁ over the eigenvalues λ of K⁻¹V (Kent 1982).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from complik._common import FitError, Floats, InputError, check_choice
from complik._inference.boundary import project, tail_on_boundary
from complik._inference.estimate import Estimate
from complik._inference.laws import chi_square_tail, two_sided_quantile, weighted_chi_square_tail
from complik._inference.newton import is_definite
from complik._inference.solver import Solution
from complik._inference.variance import Variance, steadier_variance
from complik._parameters.constraints import Constraints

ADJUSTMENTS = (
    "auto",
    "none",
    "first-moment",
    "satterthwaite",
    "chandler-bate",
    "pace-salvan-sartori",
    "weighted-chi-square",
)


@dataclass(frozen=True)
class TestResult:
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        After any adjustment.
    df : float
        Its degrees of freedom, which are fractional under Satterthwaite's adjustment.
    pvalue : float
        The chance of so large a statistic, under the null.
    description : str
        The test, and the law that gave the p-value.
    """

    __test__ = False  # Not for pytest to collect.

    statistic: float
    df: float
    pvalue: float
    description: str

    @classmethod
    def _of_one(cls, pvalue: float, variance_df: float) -> TestResult:
        """Return the test of one value, with the statistic that gives this p-value."""
        statistic = two_sided_quantile(pvalue, variance_df) ** 2
        return cls(statistic, 1, pvalue, "Test by the default interval")

    def __repr__(self) -> str:
        return (
            f"{self.description}: statistic {self.statistic:.4g}, df {self.df:.3g}, "
            f"p-value {self.pvalue:.3g}"
        )


class _Blocks(NamedTuple):
    """K and V, and the degrees of freedom behind V."""

    k: Floats
    v: Floats
    df: float


def _inverse_form(matrix: Floats, vector: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(vector @ np.linalg.solve(matrix, vector))


class Hypothesis:
    """One null hypothesis about one fit."""

    def __init__(self, estimate: Estimate, null: Constraints, fit: Solution | None = None) -> None:
        """`fit` is the null fit, if known. A null that is not linear comes as its tangent there."""
        self._given_fit = fit
        if len(null.values) == 0:
            raise InputError("The null hypothesis is empty.")
        self._estimate, self._null, self._size = estimate, null, len(null.values)
        estimate.solution.chart.constraints.joined(null)
        space, self._remark = estimate.problem.space, ""
        rows, values = null.working(space)
        self._sides = np.zeros(self._size)
        for i, value in null.pinned().items():
            row = np.flatnonzero((null.matrix[:, i] != 0) & (np.count_nonzero(null.matrix, 1) == 1))
            self._sides[row] = space.domains[i].side_of(value) * np.sign(null.matrix[row, i])
        if not self._sides.any():
            # Rows can be almost parallel, as an intercept's and a slope's are far from the origin.
            frame, triangle = np.linalg.qr(rows.T)
            rows, values = frame.T, np.linalg.solve(triangle.T, values)
        self._rows, self._gap = rows, rows @ estimate.solution.phi - values

    def test(self, method: str, adjust: str) -> TestResult:
        """Carry out the test."""
        check_choice("adjust", adjust, ADJUSTMENTS)
        if method == "lr":
            self._estimate.require_maximum("A ratio test")
            return self._ratio_test(adjust)
        if adjust not in ("auto", "none"):
            raise InputError(f"adjust={adjust!r} is for the ratio test, method='lr'.")
        if self._sides.any() and np.abs(self._gap).max() < 1e-12:
            return TestResult(0.0, self._size, 1.0, "Test on a boundary, where the estimate lies")
        if method == "score":
            blocks, shift = self._at_null
            v = blocks.k if adjust == "none" else blocks.v
            return self._result("Score test", _inverse_form(v, shift), blocks._replace(v=v))
        blocks = self._unadjusted if adjust == "none" else self._invertible_at_estimate
        return self._result("Wald test", _inverse_form(blocks.v, self._gap), blocks)

    def _blocks(self, bread: Floats, variability: Floats, df: float) -> _Blocks:
        lever = self._rows @ bread
        blocks = _Blocks(lever @ self._rows.T, lever @ variability @ lever.T, df)
        scale = 1e-10 * self._estimate.problem.inflation_unit
        k = blocks.k if self._estimate.solution.is_maximum else np.diag(np.abs(blocks.k.diagonal()))
        if not (is_definite(k) and is_definite(blocks.v - scale * k)):
            raise FitError(
                f"The variance of the {self._size} tested quantities is singular: there are too "
                "few clusters or draws for so many, or their scores vanish at the null."
            )
        return blocks

    def _invertible(self, at: Solution, variance: Variance) -> _Blocks:
        """Return blocks fit to invert. A near-zero direction of a noisy V would rule a test."""
        problem, lever = self._estimate.problem, self._rows @ at.bread
        if self._size > 1 and variance.noise_floor:
            ratios = linalg.eigvalsh(lever @ variance.variability @ lever.T, lever @ self._rows.T)
            if ratios[0] < variance.noise_floor:
                variance = steadier_variance(problem, at, self._estimate.replicator)
                self._remark = f", by {variance.description}"
        return self._blocks(at.bread, variance.variability, variance.df)

    @cached_property
    def _invertible_at_estimate(self) -> _Blocks:
        return self._invertible(self._estimate.solution, self._estimate.variance)

    @cached_property
    def _unadjusted(self) -> _Blocks:
        solution = self._estimate.solution
        return self._blocks(solution.bread, solution.sensitivity.T, math.inf)

    @cached_property
    def _at_estimate(self) -> _Blocks:
        variance = self._estimate.variance
        return self._blocks(self._estimate.solution.bread, variance.variability, variance.df)

    @cached_property
    def _null_fit(self) -> Solution:
        try:
            return self._given_fit or self._estimate.restricted(self._null)
        except FitError as error:
            message = f"This test needs a fit under the null, as a Wald test does not. {error}"
            raise FitError(message, error.params) from None

    @cached_property
    def _at_null(self) -> tuple[_Blocks, Floats]:
        """K and V at the null fit, and the Newton step from there in the tested combinations."""
        estimate, free = self._estimate, self._estimate.solution.free
        if self._null_fit.value == -math.inf:
            raise InputError("The likelihood is 0 under this null, so it has no score. Use 'lr'.")
        at = replace(self._null_fit, chart=estimate.solution.chart, sides={})
        concave = not at.is_maximum or is_definite(free.T @ at.sensitivity @ free)
        at = at if concave else replace(at, sensitivity=estimate.solution.sensitivity)
        variance = estimate.variance.under_null._estimate(estimate.problem, at, estimate.replicator)
        if not concave and is_definite(free.T @ variance.variability @ free):
            # The null is far from the maximum. J there, brought to the size of H, stands in for H.
            inflation = estimate.effective_parameters / free.shape[1]
            at = replace(at, sensitivity=variance.variability / inflation)
        # This J is not centred, so it grows with the score and needs no t reference.
        blocks = self._invertible(at, variance)._replace(df=math.inf)
        shift = self._rows @ at.bread @ at.gradient
        if self._sides.any():
            shift = project(shift[None], self._metric(blocks), self._sides)[0]
        return blocks, shift

    def _metric(self, blocks: _Blocks) -> Floats:
        """Return the metric in which the estimate is projected onto the bounds."""
        return np.linalg.inv(blocks.k if self._estimate.solution.is_maximum else blocks.v)

    def _result(
        self, name: str, statistic: float, blocks: _Blocks, ratio_scale: float | None = None
    ) -> TestResult:
        """Refer a statistic to its law. With `ratio_scale` it is the ratio over that number."""
        name += self._remark
        if self._sides.any():
            metric = self._metric(blocks)
            form = np.linalg.inv(blocks.v) if ratio_scale is None else metric / ratio_scale
            pvalue = tail_on_boundary(statistic, form, blocks.v, metric, self._sides, blocks.df)
            return TestResult(statistic, self._size, pvalue, f"{name} on a boundary")
        name += "" if blocks.df == math.inf else ", F reference"
        pvalue = float(chi_square_tail(statistic, self._size, blocks.df))
        if self._estimate.variance.is_scaled and blocks.df < math.inf:
            pvalue = float(special.fdtrc(self._size, blocks.df, statistic / self._size))
        return TestResult(statistic, self._size, pvalue, name)

    def _ratio_test(self, adjust: str) -> TestResult:
        estimate = self._estimate
        ratio = max(2 * (estimate.solution.value - self._null_fit.value), 0.0)
        if adjust == "auto":
            adjust = "none" if estimate.variance.name == "naive" else "weighted-chi-square"
            adjust = "first-moment" if estimate.variance.is_scaled else adjust
        name = "Ratio test" + ("" if adjust == "none" else f" ({adjust})")
        if ratio <= 1e-14 * (abs(estimate.solution.value) + estimate.problem.objective.term_weight):
            return TestResult(0.0, self._size, 1.0, name)
        if ratio == math.inf:
            return TestResult(ratio, self._size, 0.0, name)
        if adjust == "none":
            return self._result(name, ratio, self._unadjusted)
        if adjust == "pace-salvan-sartori":
            blocks, shift = self._at_null
            if not shift.any():
                return self._result(name, 0.0, blocks)
            factor = _inverse_form(blocks.v, shift) / _inverse_form(blocks.k, shift)
            return self._result(name, ratio * factor, blocks)
        if adjust == "chandler-bate":
            blocks = self._invertible_at_estimate
            move = estimate.solution.phi - self._null_fit.phi
            curvature = float(move @ estimate.solution.sensitivity @ move)
            return self._result(
                name, ratio * _inverse_form(blocks.v, self._gap) / curvature, blocks
            )
        if self._null.matrix[:, list(estimate.solution.sides)].any():
            # On a bound the slope is not 0, and the curvature there is no measure of information.
            blocks = self._at_null[0]._replace(df=estimate.variance.df)
            return self._by_eigenvalues(name, adjust, ratio, blocks)
        return self._by_eigenvalues(name, adjust, ratio, self._at_estimate)

    def _by_eigenvalues(self, name: str, adjust: str, ratio: float, blocks: _Blocks) -> TestResult:
        weights = linalg.eigvalsh(blocks.v, blocks.k)
        scale, df = float(weights.mean()), float(self._size)
        if adjust == "satterthwaite":
            scale = float(weights @ weights / weights.sum())
            df = float(weights.sum() / scale)
        result = self._result(name, ratio / scale, blocks, scale)
        if self._sides.any() or adjust == "first-moment":
            return result
        if adjust == "satterthwaite":
            pvalue = float(chi_square_tail(result.statistic, df, blocks.df))
        else:
            pvalue = weighted_chi_square_tail(ratio, weights)
            if blocks.df < math.inf:
                # Carry the same evidence over to the chi-square scale, and from there to F.
                equivalent = special.chdtri(df, pvalue) if pvalue > 1e-300 else result.statistic
                pvalue = float(chi_square_tail(equivalent, df, blocks.df))
        return TestResult(result.statistic, df, pvalue, result.description)
