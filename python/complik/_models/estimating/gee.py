"""Generalised estimating equations."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, check_choice
from complik._data.tables import number_levels
from complik._data.times import in_days
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._inference.solver import rough_maximum
from complik._models.estimating.mean_model import MeanFit, MeanModel
from complik._objectives.mean_law import MeanLaw
from complik._objectives.quasi_sum import QuasiSum
from complik._objectives.working_correlation import (
    MARGIN,
    Autoregressive,
    Exchangeable,
    Independence,
    Unstructured,
    WorkingCorrelation,
)
from complik._parameters.space import ParameterSpace
from complik._parts import extremes, total
from complik._results.fit import Fit
from complik._structure.units import Clusters

_FAMILIES = {"gaussian": "constant", "binomial": "mu(1-mu)", "poisson": "mu", "gamma": "mu^2"}
_MOST_OCCASIONS, _MOST_SHOWN = 200, 5000


class MarginalModel[FitType: Fit[Any]](MeanModel[FitType]):
    """Clusters of correlated rows, of which only the mean need be right."""

    _clusters: Clusters
    _family: WorkingCorrelation

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        family: str = "gaussian",
        link: Any = None,
        variance: Any = None,
        time: Any = None,
        correlation: str = "independence",
        weights: Any = None,
        missing: str = "drop",
    ) -> None:
        check_choice("family", family, _FAMILIES)
        check_choice(
            "correlation", correlation, ("independence", "exchangeable", "ar1", "unstructured")
        )
        if groups is None:
            raise InputError("groups= must say which rows belong together.")
        if link is None and variance is not None and family != "gaussian":
            link = MeanLaw.read(None, _FAMILIES[family]).link
        law, self._correlation = MeanLaw.read(link, variance or _FAMILIES[family]), correlation
        space = self._read(formula, data, law, weights, missing, groups, time)
        self._family = self._choose_working(self._clusters)
        self._sum = QuasiSum(
            self._rows, self._clusters.starts, None, self._rough_dispersion, 0, self._family
        )
        self._problem = self._pose(space)

    def _pose(self, space: ParameterSpace) -> Problem:
        return Problem(self._sum, space, Independent(self._clusters.weights), self._starts)

    def _choose_working(self, clusters: Clusters) -> WorkingCorrelation:
        if self._correlation == "ar1":
            return Autoregressive(clusters, self._visits.distinct_times(clusters)[1])
        if self._correlation == "unstructured":
            return Unstructured(clusters, *self._visits.occasions(clusters, _MOST_OCCASIONS))
        return Exchangeable(clusters) if self._correlation == "exchangeable" else Independence()

    def _independent(self) -> QuasiSum:
        return QuasiSum(self._rows, self._clusters.starts, None, self._rough_dispersion)

    def _spare_starts(self) -> list[Floats]:
        found = rough_maximum(self._independent(), self._problem.space, self._flat_start)
        return [self._flat_start if found is None else found]

    def _facts(self) -> list[tuple[str, str]]:
        by = f", by {self._visits.describe()}" * (self._correlation in ("ar1", "unstructured"))
        return [*super()._facts(), ("Correlation", self._correlation + by)]


class GeeFit(MeanFit):
    """A fitted `GEE`."""

    model: GEE
    _from_sums = ("dispersion", "alpha", "working_correlation", "qic")

    @cached_property
    def _nuisance(self) -> tuple[float, Floats]:
        return self.model._sum.correlation(self._estimate.solution.phi)[1:]

    @property
    def dispersion(self) -> float:
        """The mean squared Pearson residual."""
        return self._nuisance[0]

    @property
    def alpha(self) -> float:
        """The exchangeable correlation, or the AR(1) correlation over one unit of time.

        A negative AR(1) correlation is that over the smallest gap.
        """
        if self.model._correlation not in ("exchangeable", "ar1"):
            raise InputError(
                "Only exchangeable and AR(1) fits have one alpha. See working_correlation."
            )
        if self._nuisance[1][0] < 0:
            return float(self._nuisance[1][0])
        return float(self.model._family.matrix(self._nuisance[1], np.arange(2.0))[0, 1])

    @property
    def working_correlation(self) -> pd.DataFrame:
        """The matrix over the sorted distinct times, or without them over the largest group."""
        model, visits = self.model, self.model._visits
        labels = (
            pd.RangeIndex(extremes("sizes", model._clusters.sizes)[1])
            if visits.times is None
            else number_levels(visits.times, "time")[1].rename(visits.times.name)
        )
        if len(labels) > _MOST_SHOWN:
            raise InputError(
                f"That matrix has {len(labels):,} rows. See alpha, which determines it."
            )
        times = in_days(labels, "time")[0] if model._correlation == "ar1" else np.zeros(len(labels))
        return pd.DataFrame(model._family.matrix(self._nuisance[1], times), labels, labels)

    def qic(self, dispersion: float | None = None) -> float:
        """Return Pan's criterion: deviance / dispersion + 2 tr(Ω V). Smaller is better.

        Ω is the information under independence, and V the estimates' covariance.

        Parameters
        ----------
        dispersion : float, optional
            The default is 1 for binomial and Poisson variances, and otherwise this fit's own. To
            choose between covariates, give every fit the largest model's.

        Returns
        -------
        float
        """
        model, phi = self.model, self._estimate.solution.phi
        if dispersion is None:
            dispersion = 1.0 if model._rows.law.variance in ("mu", "mu(1-mu)") else self.dispersion
        information = (
            -total("curvature", model._independent().evaluate(phi).hessian) / self.dispersion
        )
        return model._deviance(phi) / dispersion + 2 * float(
            np.sum(information * self._estimate.covariance)
        )

    def _objective_facts(self) -> list[tuple[str, str]]:
        facts = [("Dispersion", f"{self.dispersion:,.6g}")]
        if self.model._correlation in ("exchangeable", "ar1"):
            facts.append(("Alpha", f"{self.alpha:.5g}"))
        return facts + ([] if self.cov_type is None else [("QIC", f"{self.qic():,.2f}")])


class GEE(MarginalModel[GeeFit]):
    """Generalised estimating equations: the errors hold even if the working correlation is wrong.

    Parameters
    ----------
    formula : str
    data : pandas, polars or pyarrow table
    groups : str, list of str or array_like
        Labels the independent clusters.
    family : {"gaussian", "binomial", "poisson", "gamma"}
        It names the variance function, and the default link.
    link, variance : optional
        As `QuasiGLM` takes them, in place of the family's.
    time : str or array_like, optional
        Each row's time. The default is the order of each group's rows.
    correlation : {"independence", "exchangeable", "ar1", "unstructured"}
    weights : str or array_like, optional
        Each row's precision, such as the total behind a share.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _fit_type = GeeFit

    def _criterion(self) -> str:
        return "generalised estimating equations"

    def _advice(self, error: FitError) -> str:
        return " Try a simpler working correlation." * (self._correlation != "independence")

    def _notes(self, phi: Floats) -> list[str]:
        alpha, size = (
            self._sum.correlation(phi)[2],
            max(extremes("sizes", self._clusters.sizes)[1], 2),
        )
        least = 1.0
        if self._correlation == "unstructured":
            least = np.linalg.eigvalsh(self._family.matrix(alpha, alpha))[0]
        elif self._correlation == "exchangeable" and len(alpha):
            least = min(1 - alpha[0], 1 + (size - 1) * alpha[0])
        note = (
            "The moment estimate of the working correlation was not positive definite, and was "
            "shrunk. The estimates can then be very unstable: compare a simpler correlation."
        )
        return [note] * bool(least < 1.001 * MARGIN)
