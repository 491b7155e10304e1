"""Quadratic inference functions."""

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
from complik._objectives.extended_scores import Basis, ExtendedScores
from complik._objectives.working_correlation import Unstructured
from complik._parameters.chart import Chart
from complik._parameters.constraints import Constraints
from complik._parameters.space import ParameterSpace
from complik._parts import needs_all_rows

_BASES = {
    "independence": [Basis.IDENTITY],
    "exchangeable": [Basis.IDENTITY, Basis.ONES],
    "ar1": [Basis.IDENTITY, Basis.BESIDE, Basis.CORNERS],
    "unstructured": [Basis.IDENTITY, Basis.GIVEN],
}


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
        x, bases = np.empty((self.nobs, space.size)), np.array(_BASES[self._correlation], np.int64)
        for j, column in enumerate(self._rows.design):
            x[:, j] = column.dense()
        scores = ExtendedScores(self._rows, x, self._clusters.starts, bases)
        if isinstance(working := self._family, Unstructured):
            alpha = self._sum.correlation(self._start)[2]
            scores = scores._replace(
                matrix=working.matrix(alpha, alpha), occasions=working.occasions
            )
        objective, values = scores.objective(), scores.exact(self._start)[0]
        if np.isfinite(values).all() and objective.axes(values).shape[1] >= units:
            raise InputError(f"QIF needs more groups than its {len(values)} equations. Use GEE.")
        dependence = Independent(
            self._clusters.weights, default="naive" if units >= Independent.FEW else None
        )
        return Problem(objective, space, dependence, self._starts, learns_weights=True)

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
        each = len(self._clusters.sizes) / (len(phi) * len(_BASES[self._correlation]))
        note = f"With {each:.0f} groups for each equation, the errors may be too small."
        return [note] * (each < 100 and self._correlation != "independence")

    def _criterion(self) -> str:
        return "quadratic inference functions"

    def _terms(self) -> dict[str, Any]:
        return {**super()._terms(), "pairs": (self._correlation, *self.param_names)}
