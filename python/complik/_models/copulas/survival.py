"""Censored times in clusters, joined by a copula of their survival functions."""

from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, check_choice
from complik._data.columns import Column, describe_position
from complik._data.design import Design
from complik._data.survival import Surv, SurvivalData
from complik._data.times import in_days, read_times
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.copulas.copulas import Copula
from complik._models.families import Poisson
from complik._objectives.base import Objective
from complik._objectives.cox_margins import Breslow, CoxMargins
from complik._objectives.link import Link
from complik._objectives.risk_sum import Cohort, RiskSum
from complik._parameters.constraints import Constraints
from complik._parameters.domains import POSITIVE
from complik._parameters.space import Coefficients, Parameter, ParameterSpace
from complik._parts import needs_all_rows, total
from complik._results.plots import axes_or_new
from complik._structure.pairs import PairRule
from complik._structure.risk_order import rank_times


class PairedFit(ClusterFit):
    """A fitted `PairedSurvival`."""

    model: PairedSurvival
    _from_sums = ("survival",)

    def predict(self, new_data: Any = None, kind: str = "linear") -> Any:
        """Return each row's linear predictor Xβ, or with ``kind="risk"`` its exponential."""
        check_choice("kind", kind, ("linear", "risk"))
        predictor, rows = self._new_predictor(new_data)
        return rows.wrap(np.exp(predictor) if kind == "risk" else predictor, kind)

    def survival(self, new_data: Any, times: Any) -> pd.DataFrame:
        """Return marginal survival probabilities.

        Parameters
        ----------
        new_data : table or array
            Covariates, or None for the model's own rows.
        times : array_like

        Returns
        -------
        pandas.DataFrame
            Rows by times.
        """
        if new_data is None:
            needs_all_rows("These curves are those of all the rows")
        (predictor, rows), times = self._new_predictor(new_data), read_times(times)
        baseline = self.model._log_baseline(in_days(times, "times")[0], self._estimate.solution.phi)
        return pd.DataFrame(np.exp(-np.exp(predictor[:, None] + baseline)), rows.index, times)

    def residuals(self, kind: str = "martingale") -> Any:
        """Return each event less its cumulative hazard, or with ``"cox-snell"`` that hazard."""
        check_choice("kind", kind, ("martingale", "cox-snell"))
        model, phi = self.model, self._estimate.solution.phi
        predictor = self._new_predictor(None)[0][model._clusters.rows]
        hazard = np.exp(predictor + model._log_baseline(model._y[:, 0], phi))
        values = hazard if kind == "cox-snell" else model._y[:, 1] - hazard
        return model._data.wrap(model._by_row(values), kind)

    def plot(self, kind: str = "residuals", ax: Any = None, **options: Any) -> Any:
        """Draw the Cox-Snell ``"residuals"`` against their own hazard, or a ``"profile"``."""
        return super().plot(kind, ax, **options)

    def _plot_residuals(self, ax: Any, **style: Any) -> Any:
        """Draw the Cox-Snell residuals' own cumulative hazard, which should be the diagonal."""
        ax, rows = axes_or_new(ax), self.model._clusters.rows
        values, ranks = np.unique(
            np.asarray(self.residuals("cox-snell"))[rows], return_inverse=True
        )
        hazard = Breslow.of(ranks, self.model._y[:, 1], np.ones(len(ranks)))
        ax.step(values, hazard.cumulative, where="post", **style)
        ax.axline((0, 0), slope=1, color="black", linewidth=0.8)
        ax.set(xlabel="Cox-Snell residual", ylabel="cumulative hazard of the residuals")
        return ax


class PairedSurvival(Clustered[PairedFit]):
    """Proportional hazards margins, and P(T₁ > s, T₂ > t) = C(S₁(s), S₂(t)) within each group.

    Parameters
    ----------
    formula : str
        ``"Surv(time, event) ~ terms"``.
    data, groups, pairs, cluster_weights, weights, weight_type, missing
        As `MultivariateProbit` takes them.
    copula : {"clayton", "gaussian", "frank", "gumbel"}
        Its parameter is ``theta``. Clayton's is the variance of a shared gamma frailty.
    margin : {"weibull", "cox"}
        The cumulative hazard is exp(Xβ) t^shape; or exp(Xβ) times Breslow's baseline, which is
        always fitted in two stages.
    """

    _fit_type = PairedFit
    _link = Link.shared(0)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        copula: str = "clayton",
        margin: str = "weibull",
        pairs: str | PairRule | None = None,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        check_choice("margin", margin, ("weibull", "cox"))
        self._is_cox, self._copula = margin == "cox", Copula.named(copula)
        if self._is_cox:
            needs_all_rows("Cox margins share one baseline")
        read: Any = formula
        if not isinstance(read, SurvivalData):
            read = SurvivalData.from_formula(formula, data, None, weights, not self._is_cox)
        if (
            read.strata
            or read.cluster is not None
            or read.times.start is not None
            or read.times.kind == "dates"
        ):
            raise InputError(
                "PairedSurvival takes Surv(time, event) with times since entry, and no strata() or "
                "cluster() term."
            )
        self._data, times, self._density = (
            read.dataset,
            read.times.stop,
            self._copula.density("Censored"),
        )
        if not self._is_cox and (wrong := times <= 0).any():
            where = describe_position(int(wrong.argmax()), times.shape, self._data.index)
            raise InputError(
                f"Weibull times must be positive, but one is {times[wrong][0]:g}, in {where}."
            )
        self._described = read.describe()
        self._group(groups, weights, weight_type, missing, usable=~np.isnan(times))
        coefficients, _ = self._read_design(False)
        self._y = np.column_stack([times[self._clusters.rows], self._y])
        theta, start = self._copula.parameter(self._clusters.sizes)
        space = (
            self._cox_space(coefficients, theta)
            if self._is_cox
            else self._weibull_space(coefficients, theta)
        )
        self._start = np.append(self._start, start)
        self._compose(space, self._choose_pairs(pairs), "marginal", cluster_weights)

    @classmethod
    def from_arrays(  # type: ignore[override]
        cls, time: Any, X: Any = None, *, event: Any = None, offset: Any = None, **structure: Any
    ) -> Self:
        """Build the model without a formula.

        Parameters
        ----------
        time, event, offset : array_like
            By default every time is an event.
        X : array_like, optional
            With a constant column for Weibull margins, and with none for Cox's.
        **structure
            As the class takes them, with arrays in place of columns' names.

        Returns
        -------
        PairedSurvival
        """
        intercept = structure.get("margin") != "cox"
        read: Any = SurvivalData.from_arrays(
            Surv(None, time, event), X, None, None, offset, intercept
        )
        return cls(read, None, **structure)

    def _cox_space(self, coefficients: Coefficients, theta: Parameter) -> ParameterSpace:
        # The constant column has served to centre the others.
        self._design, self._centring = self._design[:, 1:], coefficients.basis[0, 1:]
        self._start = np.zeros(self._design.shape[1])
        return ParameterSpace(
            Coefficients(coefficients.names[1:], coefficients.basis[1:, 1:]), [theta]
        )

    def _weibull_space(self, coefficients: Coefficients, theta: Parameter) -> ParameterSpace:
        times, events = self._y.T
        shape = min(1.2 / (np.log(times).std() + 1e-9), 20)
        start = Poisson().independent_fit(
            events, None, self._design, self._offset + shape * np.log(times)
        )
        self._start = np.append(start, shape)
        return ParameterSpace(coefficients, [Parameter("shape", POSITIVE), theta])

    def _marginal_count(self, space: ParameterSpace) -> int:
        return space.size - 1

    def _objective_for(self, y: Floats) -> Objective:
        (times, events), x, scale = y.T, self._design, self._copula.scale
        pairs = self._pair_sum([events])
        if not self._is_cox:
            data, designs = [np.log(times), events], [x, np.ones((len(y), 1))]
            return pairs.with_margins(f"weibull {scale}", data, designs, [self._offset])
        ranks, columns = rank_times(times.copy(), True), [Column(column) for column in x.T]
        rows = np.ones(len(y), bool), events == 1, ranks, None, None
        partial_likelihood = RiskSum(
            Cohort(*rows, columns, pairs.factors, self._offset, pairs.units, "breslow")
        )
        return CoxMargins(partial_likelihood, pairs, x, self._offset, ranks, f"hazard {scale}")

    def _new_predictor(self, design: Design, rows: int, phi: Floats) -> Floats:
        coefficients = self._problem.space.natural(phi)[: self._design.shape[1]]
        return design.predictor(np.append([0.0] * self._is_cox, coefficients), (rows,))

    def _steps(self, phi: Floats) -> tuple[Floats, Floats]:
        """Return the distinct times, and the working baseline's cumulative hazard at each."""
        objective = self._problem.objective
        assert isinstance(objective, CoxMargins)
        ranks, first = np.unique(objective.ranks, return_index=True)
        return self._y[first, 0], objective.baseline(phi)[0].cumulative[ranks]

    def _log_baseline(self, times: Floats, phi: Floats) -> Floats:
        """Return the log cumulative hazard at covariates of 0."""
        with np.errstate(divide="ignore"):
            if not self._is_cox:
                return phi[-2] * np.log(np.maximum(times, 0))
            steps, hazard = self._steps(phi)
            at = np.searchsorted(steps, times + 1e-9 * np.abs(times), side="right")
            return np.log(np.append(0, hazard)[at]) + self._centring @ phi[:-1]

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        """Keep each censoring time that is known, and draw the rest from Kaplan and Meier's law."""
        times, events = self._y.T
        hazard = -np.log(self._copula.draw(self._clusters.sizes, phi[-1], rng)) * np.exp(
            -self._predictor(phi)
        )
        distinct, ranks = np.unique(times, return_inverse=True)
        leaving = Breslow.of(ranks, 1 - events, np.ones(len(times))).jumps
        depth = -np.cumsum(np.log1p(-np.minimum(leaving, 1 - 1e-15)))
        reached = np.append(0, depth)[ranks] + rng.exponential(size=len(times))
        last = distinct[-1] if self._is_cox else np.inf
        ends = np.where(
            events == 1, np.append(distinct, last)[np.searchsorted(depth, reached)], times
        )
        if self._is_cox:
            steps, cumulative = self._steps(phi)
            lives = np.append(steps, np.inf)[np.searchsorted(cumulative, hazard)]
        else:
            lives = hazard ** (1 / phi[-2])
        return np.column_stack([np.minimum(lives, ends), lives <= ends])

    def _present(self, y: Floats) -> pd.DataFrame:
        columns = {"time": self._by_row(y[:, 0]), "event": self._by_row(y[:, 1])}
        return pd.DataFrame(columns, self._data.index)

    def _check_estimable(self, fixed: Constraints) -> None:
        if not total("events", self._y[:, 1].sum()):
            raise FitError("There is no event, so there is no estimate.")

    def _facts(self) -> list[tuple[str, str]]:
        _, *rest = super()._facts()
        margins = "Cox, with Breslow's baseline" if self._is_cox else "Weibull"
        own = [("Events", f"{total('events', self._y[:, 1].sum()):,.0f}"), ("Margins", margins)]
        return [("Response", self._described), *own, ("Copula", self._copula.name), *rest]

    def _notes(self, phi: Floats) -> list[str]:
        return [f"The copula's Kendall's tau is {self._copula.kendall_tau(phi[-1]):.3f}."]
