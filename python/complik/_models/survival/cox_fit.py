"""A fitted Cox model: curves, residuals and checks."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice, check_level
from complik._data.datasets import FormulaDataset
from complik._inference.laws import critical_value
from complik._models.survival import plots
from complik._models.survival.curves import Curves
from complik._models.survival.diagnostics import score_tests, transformed_times
from complik._models.survival.ratio_fit import RatioFit
from complik._native import core
from complik._parts import needs_all_rows, total
from complik._structure.risk_order import rank_times

if TYPE_CHECKING:
    from complik._models.survival.cox import Cox


class CoxFit(RatioFit):
    """A fitted `Cox`. Everything here is computed when it is first asked for."""

    model: Cox
    _from_sums = ("ratios", "loglik_null", "concordance")

    @property
    def _phi(self) -> Floats:
        return self._estimate.solution.phi

    @cached_property
    def loglik_null(self) -> float:
        """The log partial likelihood with every coefficient 0."""
        return float(self._estimate.problem.objective.value(0 * self._phi))

    @cached_property
    def concordance(self) -> float:
        """Harrell's C: the chance that an event outranks a row at risk with it. NaN if none is."""
        model, dataset = self.model, self.model._data.dataset
        eta = model._predictor(dataset.design, dataset.shape, self._estimate.solution.theta)
        ranks = rank_times(eta[model._sum.order.rows], timefix=False)
        concordant, pairs = total("concordant", np.array(core.count_concordant(model._sum, ranks)))
        return float(concordant / pairs) if pairs > 0 else np.nan

    @cached_property
    def _curves(self) -> Curves:
        return Curves(self.model, self._estimate)

    def predict(self, new_data: Any = None, kind: str = "linear") -> Any:
        """Return the predictor Xβ plus any offset, or its exponential.

        Parameters
        ----------
        new_data : table or array, optional
            Covariates, in the form that the model was given them. The default is the fitted data.
        kind : {"linear", "risk"}
            Both are relative to the baseline, at which every covariate is 0.

        Returns
        -------
        array_like
            A value for each row, which is NaN if a covariate is missing.
        """
        return self._linear_predictor(new_data, kind)

    def baseline_cumhaz(self, level: float | None = None) -> pd.DataFrame:
        """Return the cumulative hazard with every covariate, and any offset, at 0.

        Parameters
        ----------
        level : float, optional
            Adds pointwise limits with this coverage, formed on the log scale.

        Returns
        -------
        pandas.DataFrame
            ``time`` and ``cumhaz`` at each event time, after ``stratum`` if there are strata.
        """
        curves, zero = self._curves, self._curves.at_zero()
        table = curves.hazards(zero)
        table.insert(0, "time", self.model._data.times.as_given(curves.baseline.times))
        if self.model._data.strata:
            table.insert(0, "stratum", curves.strata.to_flat_index()[curves.baseline.strata])
        if level is not None:
            check_level(level)
            reach = critical_value(level, np.inf) * curves.relative_errors(zero)[:, 0]
            for name, side in (("lower", -1), ("upper", 1)):
                table[name] = curves.baseline.hazard(zero.at, zero.log_risk + side * reach)[:, 0]
        return table

    def survival(self, new_data: Any, times: Any = None, strata: Any = None) -> pd.DataFrame:
        """Return the chance of surviving past each time, with each row's covariates held fixed.

        Parameters
        ----------
        new_data : table or array
            Covariates, in the form that the model was given them.
        times : array_like, optional
            The default is every event time. Curves are flat after the last.
        strata : array_like, optional
            Each row's stratum, for a model built from arrays.

        Returns
        -------
        pandas.DataFrame
            Rows × times.
        """
        return np.exp(-self._curves.hazards(self._curves.of_new(new_data, times, strata)))

    def survival_bands(
        self, new_data: Any, times: Any = None, strata: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return survival with pointwise confidence limits, formed on the log scale.

        Parameters
        ----------
        new_data, times, strata
            As for `survival`.
        level : float
            The coverage at each time.

        Returns
        -------
        pandas.DataFrame
            ``survival``, ``std_error``, ``lower`` and ``upper``, indexed by row and time.
        """
        check_level(level)
        subjects = self._curves.of_new(new_data, times, strata)
        table = self._curves.hazards(subjects)
        hazard = table.to_numpy().ravel()
        error = hazard * self._curves.relative_errors(subjects).ravel()
        reach, survival = critical_value(level, np.inf) * error, np.exp(-hazard)
        limits = {"lower": np.exp(-hazard - reach), "upper": np.exp(np.minimum(reach - hazard, 0))}
        index = pd.MultiIndex.from_product(
            [table.index.to_flat_index(), table.columns], names=["row", "time"]
        )
        return pd.DataFrame({"survival": survival, "std_error": survival * error, **limits}, index)

    def residuals(self, kind: str = "martingale") -> Any:
        """Return residuals, in the data's row order and with NaN for rows that were dropped.

        Parameters
        ----------
        kind : {"martingale", "deviance", "score", "dfbeta", "schoenfeld"}
            The last three have a column for each coefficient. Only ``"dfbeta"`` includes the
            weights. ``"schoenfeld"`` has a row for each event, by stratum, time and row order.

        Returns
        -------
        array_like
        """
        check_choice("kind", kind, ("martingale", "deviance", "score", "dfbeta", "schoenfeld"))
        model, dataset = self.model, self.model._data.dataset
        if kind == "schoenfeld":
            rows, _, values = self._schoenfeld()
            return pd.DataFrame(
                values, rows if dataset.index is None else dataset.index[rows], self._names
            )
        risks, has_columns = model._sum, kind in ("score", "dfbeta")
        found = core.find_residuals(risks, self._phi, has_columns)
        if kind == "score":
            found = found[:, 1:] @ self._space.inverse
        elif kind == "dfbeta":
            found = found[:, 1:] @ (self._estimate.solution.bread @ self._space.basis.T)
            found *= 1 if risks.weights is None else risks.weights[:, None]
        values = np.zeros((dataset.size, found.shape[1]))
        values[risks.order.rows], values[~model._rows.kept] = found, np.nan
        if has_columns:
            return pd.DataFrame(values, dataset.index, self._names, copy=False)
        m = values[:, 0]
        return dataset.wrap(
            m if kind == "martingale" else self._deviances(m, risks.cohort.event), kind
        )

    def _schoenfeld(self) -> tuple[Array, Array, Floats]:
        """Return the events' rows, their times' numbers and their residuals."""
        needs_all_rows("Schoenfeld residuals are sorted among all the events")
        risks = self.model._sum
        events, times = risks.order.events()
        forward = np.lexsort((-times, risks.order.stratum_of_times()[times]))
        events, times = events[forward], times[forward]
        gaps = risks.design[events] - self._curves.baseline.event_means[times]
        return risks.order.rows[events], times, gaps @ self._space.inverse

    def score_process(self) -> pd.DataFrame:
        """Return the score summed up to each event time, over the root of its total information.

        At the true coefficients it is a martingale. At the estimate it ends at 0, and under
        proportional hazards each column is nearly a Brownian bridge, if the covariates are
        uncorrelated.

        Returns
        -------
        pandas.DataFrame
            A column for each coefficient, indexed by time.
        """
        (rows, _, values), cohort = self._schoenfeld(), self.model._sum.cohort
        values = values if cohort.weights is None else values * cohort.weights[rows, None]
        steps = pd.DataFrame(
            values / np.sqrt(np.diag(self.sensitivity) * self.model._rows.weight_scale),
            columns=self._names,
        )
        times = pd.Series(self.model._data.times.stop[rows]).groupby(cohort.stop[rows]).first()
        index = pd.Index(self.model._data.times.as_given(times.to_numpy()), name="time")
        return steps.groupby(cohort.stop[rows]).sum().cumsum().set_axis(index)

    def test_proportional_hazards(self, transform: str = "km") -> pd.DataFrame:
        """Test whether each term's effect drifts with g(t), by the score test for adding x · g(t).

        Parameters
        ----------
        transform : {"km", "rank", "identity", "log"}
            g is one minus the Kaplan-Meier curve just before t, the rank of t, t, or log t.

        Returns
        -------
        pandas.DataFrame
            ``statistic``, ``df`` and ``pvalue``, for each term and then ``GLOBAL``. A term that
            varies at only one event time cannot drift, and gets NaN.
        """
        data, size = self.model._data, self._space.size
        g = transformed_times(self.model._sum, data.times.stop, transform)
        if size == 0 or not np.isfinite(g).all() or np.ptp(g) == 0:
            raise InputError("The test needs a covariate and two event times, positive for 'log'.")
        columns = {name: [j + 1] for j, name in enumerate(self._space.names)}
        if isinstance(data.dataset, FormulaDataset):
            columns = data.dataset.formula.term_columns
        spans = {
            name: self._space.inverse[:, np.subtract(at, 1)]
            for name, at in columns.items()
            if at and at[0]
        }
        terms = {name: np.linalg.qr(span)[0] for name, span in spans.items()}
        free = self._estimate.solution.free
        return score_tests(
            self.model._sum,
            self._phi,
            g,
            free,
            {**terms, "GLOBAL": np.eye(size)},
            self.model._rows.weight_scale,
        )

    def plot(self, kind: str = "forest", ax: Any = None, **options: Any) -> Any:
        """Draw the fit.

        Parameters
        ----------
        kind : {"forest", "survival", "schoenfeld", "score-process", "profile"}
            Hazard ratios; curves with bands; a coefficient's drift over time; `score_process`; or
            as `Fit.plot`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            ``"survival"`` takes ``new_data=``, ``strata=`` and ``level=``; its default is each
            stratum at the mean covariates. ``"schoenfeld"`` and ``"score-process"`` take ``name=``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        own = {
            "survival": self._plot_survival,
            "schoenfeld": self._plot_schoenfeld,
            "score-process": self._plot_process,
        }
        return {**own, **super()._plots()}

    def _plot_survival(
        self, ax: Any, new_data: Any = None, strata: Any = None, level: float = 0.95
    ) -> Any:
        check_level(level)
        curves, count = self._curves, self.model._sum.order.stratum_starts.size - 1
        if new_data is None and count > plots.MOST_CURVES:
            raise InputError(f"There are {count:,} strata. Choose some with new_data=.")
        subjects = curves.at_means() if new_data is None else curves.of_new(new_data, None, strata)
        reach = critical_value(level, np.inf) * curves.relative_errors(subjects)
        return plots.draw_survival(ax, curves.hazards(subjects), reach)

    def _plot_schoenfeld(self, ax: Any, name: str | None = None) -> Any:
        i = self._chosen(name, 0)
        (rows, _, values), basis = self._schoenfeld(), self._space.basis
        # Scaled thus, each residual plus the estimate estimates the coefficient at its own time.
        weights = self.model._sum.cohort.weights
        events = len(rows) if weights is None else weights[rows].sum()
        estimate = self._estimate.solution.theta[i]
        local = estimate + events * values @ (basis @ self._estimate.solution.bread @ basis[i])
        times = self.model._data.times.as_given(self.model._data.times.stop[rows])
        return plots.draw_drift(ax, pd.Series(local, times, name=self._space.names[i]), estimate)

    def _plot_process(self, ax: Any, name: str | None = None) -> Any:
        process = self.score_process()
        return plots.draw_process(
            ax, process if name is None else process.iloc[:, [self._space.index(name)]]
        )
