"""Generalised linear models without a distribution."""

from functools import cached_property
from typing import Any

from complik._common import InputError
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._models.base import Model
from complik._models.estimating.mean_model import MeanFit, MeanModel
from complik._objectives.mean_law import MeanLaw
from complik._objectives.quasi_sum import QuasiSum
from complik._parts import total
from complik._structure.units import UnitWeights


class QuasiFit(MeanFit):
    """A fitted `QuasiGLM`. Its `loglik` is minus half the deviance, less any infinite constant."""

    _from_sums = ("dispersion", "deviance")

    @cached_property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom."""
        problem, solution = self._estimate.problem, self._estimate.solution
        df, held = problem.residual_df, self._space.size - solution.chart.size
        return float(problem.objective.dispersion(solution.phi) or 0) * df / (df + held)

    @property
    def deviance(self) -> float:
        """The quasi-deviance. It is infinite if a response lies where the variance falls as μ²."""
        return self.model._deviance(self._estimate.solution.phi)

    def _objective_facts(self) -> list[tuple[str, str]]:
        return [("Deviance", f"{self.deviance:,.6g}"), ("Dispersion", f"{self.dispersion:,.6g}")]


class QuasiGLM(MeanModel[QuasiFit], Model[QuasiFit]):
    """link(μ) = Xβ and var Y = dispersion · V(μ) / weight, for independent rows.

    Parameters
    ----------
    formula : str
    data : pandas, polars or pyarrow table
    link : str or tuple of callables, optional
        ``"identity"``, ``"log"``, ``"logit"``, ``"probit"``, ``"cloglog"``, ``"inverse"`` or
        ``"sqrt"``; or (link, inverse), perhaps with the inverse's derivative. The default is the
        identity for a constant variance, the logit for ``"mu(1-mu)"``, and otherwise the log.
    variance : {"constant", "mu", "mu(1-mu)", "mu^2", "mu^3"} or callable
    weights : str or array_like, optional
        Precisions, such as the totals behind shares. They do not count copies of a row.
    cluster : str, list of str or array_like, optional
        Groups of dependent rows, which make the default errors the sandwich's.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _fit_type = QuasiFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        link: Any = None,
        variance: Any = "constant",
        weights: Any = None,
        cluster: Any = None,
        missing: str = "drop",
    ) -> None:
        space = self._read(formula, data, MeanLaw.read(link, variance), weights, missing, cluster)
        if (rows := total("rows", self.nobs)) <= space.size:
            raise InputError(f"{rows} rows leave no dispersion for {space.size} coefficients.")
        if self._clusters is None:
            starts, dependence = (
                None,
                Independent(UnitWeights.of_units(None, self.nobs, "auto"), default="naive"),
            )
        else:
            starts, dependence = (
                self._clusters.starts,
                Independent(self._clusters.weights),
            )
        objective = QuasiSum(self._rows, starts, None, self._rough_dispersion, space.size)
        self._problem = Problem(
            objective, space, dependence, self._starts, residual_df=rows - space.size
        )

    def _criterion(self) -> str:
        return "quasi-likelihood"
