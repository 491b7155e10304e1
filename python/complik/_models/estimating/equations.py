"""Estimating equations that the user writes: their root, or their empirical likelihood."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, check_choice
from complik._data.columns import Column, as_column, survey
from complik._inference.dependence import Independent
from complik._inference.failures import Cause
from complik._inference.laws import chi_square_tail, critical_value
from complik._inference.problem import Problem
from complik._models.base import Model
from complik._models.estimating.moment_fit import MomentFit
from complik._models.user_rows import UserRows, read_start
from complik._objectives.differences import CHANGE
from complik._objectives.mean_ratio import MeanRatio
from complik._objectives.moments import MomentSum
from complik._objectives.user_equations import UserEquations, UserMoments
from complik._objectives.user_sum import call
from complik._parameters.space import NO_COEFFICIENTS, Coefficients, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._structure.units import UnitWeights


class UserModel[FitType: Fit[Any]](UserRows[FitType]):
    """The user's function gives each row's equations."""

    def _read_equations(
        self,
        g: Any,
        data: Any,
        start: Any,
        groups: Any,
        weights: Any,
        weight_type: str,
        missing: str,
    ) -> tuple[UserMoments, ParameterSpace]:
        if not callable(g):
            raise InputError("g must be a function g(theta, data).")
        names, theta = read_start(start)
        values = call(g, theta, names, data)
        self._select("g", values, data, groups, weights, weight_type, missing, whole_rows=True)
        self._count = values.size // len(values)
        if self._count < len(names):
            raise InputError(f"g gives {self._count} equations, for {len(names)} parameters.")
        clusters, ones = self._clusters, np.ones(len(names))
        by_row = (clusters.weights.values / clusters.weights.copies)[clusters.unit]
        natural = UserMoments(
            g, data, names, ones, values.shape, clusters.rows, clusters.unit, by_row
        )
        scales = 2 ** np.round(np.log2(natural.steps(theta) / CHANGE))
        self._start = theta / scales
        parameters = [
            Parameter(name, scale=scale) for name, scale in zip(names, scales, strict=True)
        ]
        return replace(natural, scales=scales), ParameterSpace(NO_COEFFICIENTS, parameters)

    def _facts(self) -> list[tuple[str, str]]:
        count = f"{self._count}, over {len(self._clusters.sizes):,} independent units"
        return [("Equations", count), *self._clusters.weights.facts()]

    def _terms(self) -> dict[str, Any]:
        return {"components": id(self)}


class EquationsFit(Fit["EstimatingEquations"]):
    """The root of `EstimatingEquations`."""

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether the derivative is symmetric, at the root and around it.

        Only then are the equations the gradient of a quasi-likelihood.
        """
        objective, phi = self._estimate.problem.objective, self._estimate.solution.phi
        for move in np.outer([0, 0.02, -0.05], np.cos(np.arange(len(phi)))):
            slope = objective.evaluate(phi + move).hessian
            sizes = np.sqrt(np.abs(slope).max(axis=0) * np.abs(slope).max(axis=0)[:, None])
            if (np.abs(slope - slope.T) > 1e-6 * sizes).any():
                return False
        return True

    def _objective_facts(self) -> list[tuple[str, str]]:
        found = "symmetric, so there is a" if self.is_symmetric else "not symmetric, so there is no"
        return [("Derivative", f"{found} quasi-likelihood")]


class EstimatingEquations(UserModel[EquationsFit]):
    """The root of Σ g(θ) = 0, with its sandwich variance.

    Parameters
    ----------
    g : callable
        ``g(theta, data)`` returns a row for each observation, and a column for each parameter in
        their order. It must be smooth in `theta`, an array that can also be indexed by name.
    data : object
        Passed on unchanged. A row that is NaN because it has a missing value is dropped.
    start : mapping
        The parameters' names, with values at which `g` is finite.
    groups, weights, weight_type, missing
        As `CustomLikelihood` takes them.
    """

    _fit_type = EquationsFit

    def __init__(
        self,
        g: Callable[[Any, Any], Any],
        data: Any,
        start: Mapping[str, float],
        groups: Any = None,
        *,
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        moments, space = self._read_equations(g, data, start, groups, weights, weight_type, missing)
        if self._count > space.size:
            raise InputError(
                f"g gives {self._count} equations for {space.size} parameters, so it has no root. "
                "Use EmpiricalLikelihood."
            )
        objective = UserEquations(moments, 1.0 * self._clusters.weights.copies)
        self._problem = Problem(objective, space, Independent(self._clusters.weights), self._starts)


class EmpiricalFit(MomentFit):
    """A fitted `EmpiricalLikelihood`. Its `loglik` is the log likelihood ratio, Σ log(n w)."""

    _far_test = "lr"

    @property
    def probabilities(self) -> Floats:
        """The weight w of each independent unit in use. They sum to 1."""
        return self._moment_sum.probabilities(self._estimate.solution.phi)

    def conf_int(
        self, level: float = 0.95, method: str = "auto", names: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """As `Fit.conf_int`, but the default is the profile interval, which follows any skew."""
        return super().conf_int(level, "profile" if method == "auto" else method, names)

    @property
    def _free_mean(self) -> MeanRatio | None:
        """The objective, if each parameter's profile is the likelihood of one variable's mean."""
        objective, is_free = (
            self._moment_sum,
            self._estimate.solution.chart.size == self._space.size,
        )
        is_plain = is_free and self.cov_type == "naive"
        return objective if is_plain and isinstance(objective, MeanRatio) else None

    def _pvalue(self, i: int, value: float) -> float:
        if (objective := self._free_mean) is None:
            return self.test({self._space.names[i]: value}, "lr").pvalue
        working = (value - self._space.origin[i]) / self._space.basis[i, i]
        return float(chi_square_tail(objective.statistic(i, working), 1, np.inf))

    def _interval(self, i: int, level: float, method: str) -> tuple[float, float]:
        objective, space = self._free_mean, self._space
        if objective is None or method != "profile":
            return super()._interval(i, level, method)
        root, values = critical_value(level, np.inf), objective.values[i]
        ends = objective.limit(i, -root, values.min()), objective.limit(i, root, values.max())
        lower, upper = space.origin[i] + space.basis[i, i] * np.array(ends)
        return lower, upper


class EmpiricalLikelihood(UserModel[EmpiricalFit], Model[EmpiricalFit]):
    """The greatest product of weights on the observations under which E g(θ) = 0 (Owen 1988).

    Where no weights can do that, the likelihood is 0, and so is a ratio test's p-value.

    Parameters
    ----------
    g, data, start, groups, weights, weight_type, missing
        As `EstimatingEquations` takes them, but `g` may have more columns than parameters.
    """

    _fit_type = EmpiricalFit

    def __init__(
        self,
        g: Callable[[Any, Any], Any],
        data: Any,
        start: Mapping[str, float],
        groups: Any = None,
        *,
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        moments, space = self._read_equations(g, data, start, groups, weights, weight_type, missing)
        objective = MomentSum(moments, 1.0 * self._clusters.weights.copies, True, moments.bend)
        self._start = objective.nearest_root(self._start)
        self._pose(objective, space, self._clusters.weights)

    @classmethod
    def mean(cls, x: Any, *, missing: str = "drop") -> Self:
        """Build the model of a mean.

        Parameters
        ----------
        x : array_like
            A vector, whose parameter is ``mean``; or a matrix, with ``mean[j]`` for column j.
        missing : {"drop", "raise"}
            Whether a row with a missing value is dropped, or is an error.

        Returns
        -------
        EmpiricalLikelihood
        """
        check_choice("missing", missing, ("drop", "raise"))
        given = as_column(x, "x").dense()
        if given.ndim not in (1, 2) or given.size == 0:
            raise InputError(f"x must be a vector or a matrix, not of shape {given.shape}.")
        values = given.reshape(len(given), -1).T
        names = ["mean"] if given.ndim == 1 else [f"mean[{j}]" for j in range(len(values))]
        found = survey([Column(row) for row in values], ["x"] * len(names), (len(given),))
        self = cls.__new__(cls)
        self.nobs, self.n_dropped, self._count = (
            found.complete,
            len(given) - found.complete,
            len(names),
        )
        if self.n_dropped and missing == "raise":
            raise InputError("x has missing values, and missing='raise'.")
        if not (sizes := np.sqrt(found.covariance.diagonal())).all():
            raise InputError("A column of x is constant, so its mean has no likelihood.")
        values = values[:, ~np.isnan(values).any(axis=0)] if self.n_dropped else values
        scaled = np.ascontiguousarray(values)
        scaled -= found.mean[:, None]
        scaled *= 1 / sizes[:, None]
        self._start, space = (
            np.zeros(len(names)),
            ParameterSpace(Coefficients(names, np.diag(sizes), found.mean)),
        )
        self._pose(
            MeanRatio.of(scaled, found.covariance / np.outer(sizes, sizes)),
            space,
            UnitWeights.of_units(None, self.nobs, "auto"),
        )
        return self

    def _pose(self, objective: MomentSum, space: ParameterSpace, weights: UnitWeights) -> None:
        self._weights = weights
        self._problem = Problem(
            objective, space, Independent(weights, default="naive"), self._starts
        )

    def _facts(self) -> list[tuple[str, str]]:
        count = f"{self._count}, over {len(self._weights.values):,} independent units"
        return [("Equations", count), *self._weights.facts()]

    def _advice(self, error: FitError) -> str:
        outside = error._cause is Cause.UNDEFINED
        return " No weights on the data satisfy all the equations there." * outside
