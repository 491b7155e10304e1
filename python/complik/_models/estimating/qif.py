"""Quadratic inference functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from complik._common import FitError, Floats, InputError
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._inference.solver import Solution, maximize, rough_maximum
from complik._models.base import Model
from complik._models.estimating.gee import MarginalModel
from complik._models.estimating.mean_model import MeanFit
from complik._models.estimating.moment_fit import MomentFit
from complik._objectives.moments import MomentSum
from complik._objectives.working_correlation import (
    Unstructured,
)
from complik._parameters.chart import Chart
from complik._parameters.constraints import Constraints
from complik._parameters.space import ParameterSpace
from complik._parts import needs_all_rows


@dataclass(frozen=True, kw_only=True)
class _GuardedSum(MomentSum):
    """Along nearly redundant equations, noise in the exact derivative passes for information."""

    expected: Callable[[Floats], tuple[Floats, Floats]]

    def _lever(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        both = super()._lever(phi), MomentSum(self.expected, self.copies, False)._lever(phi)
        if not all(np.isfinite(slopes).all() for *_, slopes in both):
            return both[1]
        exact, steady = (
            np.linalg.pinv(lever @ (slopes @ self.copies).T).diagonal() for lever, _, slopes in both
        )
        return both[int((25 * exact < steady).any())]


class QifFit(MeanFit, MomentFit):
    """A fitted `QIF`. Its `loglik` is minus half the inference function."""


class QIF(MarginalModel[QifFit], Model[QifFit]):
    """Quadratic inference functions (Qu, Lindsay and Li 2000), which estimate no correlation.

    The inverse working correlation is a sum of known matrices, each of which gives a set of
    equations. The estimate minimises their quadratic form, whose weights change with it.

    Parameters
    ----------
    formula, data, groups, family, link, variance, time, weights, missing
        As `GEE` takes them.
    correlation : {"independence", "exchangeable", "ar1", "unstructured"}
        Besides the identity, the matrices are: ones; ones beside the diagonal, and in its two
        corners; or the residuals' own correlations under independence.
    """

    _fit_type = QifFit

    def _pose(self, space: ParameterSpace) -> Problem:
        needs_all_rows("QIF weights its equations by all the groups' scores")
        found = rough_maximum(self._independent(), space, self._start)
        self._start, units = self._start if found is None else found, len(self._clusters.sizes)
        self._alpha = self._sum.correlation(self._start)[2]
        self._x = np.array(
            [np.broadcast_to(column.dense(), self.nobs) for column in self._rows.design]
        )
        objective = _GuardedSum(
            self._extended_scores, np.ones(units), False, self._bend, expected=self._expected_scores
        )
        values = self._extended_scores(self._start)[0]
        if np.isfinite(values).all() and objective.axes(values).shape[1] >= units:
            raise InputError(f"QIF needs more groups than its {len(values)} equations. Use GEE.")
        dependence = Independent(
            self._clusters.weights, default="naive" if units >= Independent.FEW else None
        )
        return Problem(objective, space, dependence, self._starts, learns_weights=True)

    def _bases(self) -> list[Callable[[Floats], Floats]]:
        """Return functions that multiply each cluster's values by one of the matrices."""
        starts, sizes, working = self._clusters.starts, self._clusters.sizes, self._family
        inner = np.ones(self.nobs + 1)
        inner[starts] = 0  # 1 between two rows of one cluster.

        def beside(v: Floats) -> Floats:
            return np.roll(v, 1) * inner[:-1] + np.roll(v, -1) * inner[1:]

        if isinstance(working, Unstructured):
            return [np.positive, lambda v: working.times(self._alpha, v)]
        if self._correlation == "ar1":
            return [np.positive, beside, lambda v: v * (1 - inner[:-1] * inner[1:])]
        summed = [lambda v: np.repeat(np.add.reduceat(v, starts[:-1]), sizes)]
        return [np.positive, *summed * (self._correlation == "exchangeable")]

    def _standardized(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the rows' slopes and residuals, and two derivatives of each in the predictor."""
        rows, step = self._rows, 3e-5 * np.abs(self._x[:1]).mean()
        moved = (rows._replace(offset=rows.offset._replace(shift=k * step)) for k in (-1, 0, 1))
        up, here, down = (each.standardized(phi) for each in moved)
        return here, (up - down) / (2 * step), (up + down - 2 * here) / step**2

    def _bend(self, phi: Floats, tilt: Floats, weights: Floats) -> Floats:
        (here, once, twice), x, total = self._standardized(phi), self._x, np.zeros((len(phi),) * 2)
        for basis, own in zip(self._bases(), tilt.reshape(-1, len(phi)), strict=True):
            lean = own @ x * np.repeat(weights, self._clusters.sizes)
            direct = lean * twice[0] * basis(here[1]) + basis(lean * here[0]) * twice[1]
            cross = np.array([basis(once[1] * column) for column in x]) @ (x * (lean * once[0])).T
            total += (x * direct) @ x.T + cross + cross.T
        return total

    def _expected_scores(self, phi: Floats) -> tuple[Floats, Floats]:
        slopes, residuals = self._rows.standardized(phi)
        return self._stack(slopes, residuals, 0 * slopes, -slopes)

    def _extended_scores(self, phi: Floats) -> tuple[Floats, Floats]:
        (slopes, residuals), (bends, falls), _ = self._standardized(phi)
        return self._stack(slopes, residuals, bends, falls)

    def _stack(
        self, slopes: Floats, residuals: Floats, bends: Floats, falls: Floats
    ) -> tuple[Floats, Floats]:
        x, starts, values, derivatives = self._x, self._clusters.starts[:-1], [], []
        for basis in self._bases():
            mixed = basis(residuals)
            values.append(np.add.reduceat(x * (slopes * mixed), starts, 1))
            changes = (bends * mixed * column + slopes * basis(falls * column) for column in x)
            derivatives.append([np.add.reduceat(x * change, starts, 1) for change in changes])
        stacked = np.vstack(values)
        # In a balanced design an equation can vanish, and its rounding error must not count.
        stacked[np.abs(stacked).max(axis=1) < 1e-9 * np.abs(stacked).max()] = 0
        return stacked, np.concatenate(derivatives, axis=1)

    def _check_estimable(self, fixed: Constraints) -> None:
        # The form is bounded, so it can have a minimum even where the mean has no finite estimate.
        super()._check_estimable(fixed)
        maximize(self._independent(), Chart(self._problem.space, fixed), [self._start])

    def _check_solution(self, solution: Solution) -> None:
        plain = maximize(self._independent(), solution.chart, [self._start])
        errors = np.linalg.norm(self._independent().unit_scores(plain.phi) @ plain.bread, axis=0)
        if (np.abs(solution.phi - plain.phi) > 10 * errors + 1e-9).any():
            raise FitError(
                "The inference function's minimum lies far from every consistent estimate, since "
                "the mean fits badly or there are too few groups. Use GEE.",
                solution.chart.space.named(solution.phi),
            )

    def _notes(self, phi: Floats) -> list[str]:
        each = len(self._clusters.sizes) / (len(phi) * len(self._bases()))
        note = (
            f"With {each:.0f} groups for each equation, the errors and p-values may be too small."
        )
        return [note] * (each < 100 and self._correlation != "independence")

    def _title(self) -> str:
        return "QIF by quadratic inference functions"

    def _terms(self) -> dict[str, Any]:
        return {**super()._terms(), "pairs": (self._correlation, *self.param_names)}
