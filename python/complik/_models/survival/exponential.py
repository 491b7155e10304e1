"""Proportional hazards that are constant in time."""

from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, check_choice, listed
from complik._data.columns import Column, describe_position
from complik._data.survival import Surv, SurvivalData, entry_after_exit
from complik._data.tables import aligned_rows
from complik._data.times import in_days, read_times
from complik._inference.problem import Problem
from complik._models.base import Model
from complik._models.survival.ratio_fit import RatioFit
from complik._models.survival.rows import Rows
from complik._objectives.row_sum import RowSum
from complik._objectives.site_sum import SiteSum
from complik._parameters.constraints import Constraints
from complik._parameters.space import ParameterSpace
from complik._structure.layouts import Grid


class ExponentialFit(RatioFit):
    """A fitted `ExponentialPH`."""

    def predict(self, new_data: Any = None, kind: str = "linear") -> Any:
        """Return the log hazard, or the hazard.

        Parameters
        ----------
        new_data : table or array, optional
            Covariates, in the form that the model was given them. The default is the fitted data.
        kind : {"linear", "risk"}

        Returns
        -------
        array_like
        """
        return self._linear_predictor(new_data, kind)

    def survival(self, new_data: Any, times: Any) -> pd.DataFrame:
        """Return the chance of surviving for each length of time.

        Parameters
        ----------
        new_data : table or array
        times : array_like

        Returns
        -------
        pandas.DataFrame
            Rows × times.
        """
        hazards, given = (
            pd.Series(self.predict(new_data, "risk")),
            read_times(times),
        )
        days, kind = in_days(given, "times")
        if kind == "dates" or not (days >= 0).all():
            raise InputError("times must be lengths of time, and not negative.")
        return pd.DataFrame(np.exp(-np.outer(hazards, days)), hazards.index, given)

    def residuals(self, kind: str = "martingale") -> Any:
        """Return each row's events less those expected, or NaN if it was dropped.

        Parameters
        ----------
        kind : {"martingale", "deviance"}

        Returns
        -------
        array_like
        """
        check_choice("kind", kind, ("martingale", "deviance"))
        model, dataset = self.model, self.model._data.dataset
        event = dataset.response.column.dense()
        expected = np.asarray(self.predict(kind="risk")) * model._exposure
        residuals = np.where(model._rows.kept, event - expected, np.nan)
        return dataset.wrap(
            residuals if kind == "martingale" else self._deviances(residuals, event == 1), kind
        )


class ExponentialPH(Model[ExponentialFit]):
    """Censored times whose log hazard is Xβ, fitted by full likelihood.

    Parameters
    ----------
    formula : str
        ``"Surv(time, event) ~ x"``, or ``Surv(start, stop, event)``. It has an intercept.
    data : pandas, polars or pyarrow table
    weights, weight_type, cluster, missing
        As for `Cox`.
    """

    _fit_type = ExponentialFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        missing: str = "drop",
    ) -> None:
        self._build(
            SurvivalData.from_formula(formula, data, cluster, weights, True),
            weights,
            weight_type,
            missing,
        )

    @classmethod
    def from_arrays(
        cls,
        time: Any,
        X: Any = None,
        *,
        event: Any = None,
        start: Any = None,
        offset: Any = None,
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays.

        Parameters
        ----------
        X : array_like, optional
            Used as it is, with its columns named ``x0``, ``x1``, ... The default is an intercept.
        time, event, start, offset, weights, weight_type, cluster, missing
            As for `Cox.from_arrays`.

        Returns
        -------
        ExponentialPH
        """
        model = cls.__new__(cls)
        data = SurvivalData.from_arrays(Surv(start, time, event), X, None, cluster, offset, True)
        model._build(data, aligned_rows(weights, time), weight_type, missing)
        return model

    def _build(self, data: SurvivalData, weights: Any, weight_type: str, missing: str) -> None:
        if data.strata:
            raise InputError("ExponentialPH has no strata. Use C(...) for a hazard in each.")
        self._data, dataset = data, data.dataset
        found, design = dataset.examine()
        self._rows = rows = Rows(data, found, weights, weight_type, missing)
        self.nobs, self.n_dropped = rows.count, rows.dropped
        self._exposure = self._times_at_risk()
        weight = np.where(rows.kept, 1.0 if rows.weights is None else rows.weights, 0)
        event = rows.kept & (dataset.response.column.values == 1)
        # An event at time 0 has a density too, which this floor keeps to the last digit.
        log_time = np.log(np.maximum(self._exposure, 1e-300))
        offset = (
            log_time if dataset.design.offset is None else log_time + dataset.design.offset.dense()
        )
        line = Grid(dataset.shape, False, ())
        terms = SiteSum(
            "ExponentialTime",
            line,
            dataset.response.column,
            design.columns,
            Column(offset),
            Column(weight),
        )
        units = np.maximum(np.cumsum(rows.kept) - 1, 0) if rows.units is None else rows.units
        objective = RowSum(terms, units, -log_time * event, float(weight[rows.kept].mean()))
        self._events = float(weight[event].sum())
        rate = max(self._events, objective.term_weight) / np.nansum(weight * np.exp(offset))
        self._start = np.log(rate) * design.regress(design.mean)
        space = ParameterSpace(design.coefficients(dataset.design.names))
        self._problem = Problem(objective, space, rows.dependence(), self._starts)

    def _times_at_risk(self) -> Floats:
        (start, stop, kind), dataset = self._data.times, self._data.dataset
        if start is None and kind == "dates":
            raise InputError("A date is no length of time. Use Surv(start, stop, event).")
        exposure = np.where(self._rows.kept, stop if start is None else stop - start, 1)
        if start is not None and (exposure <= 0).any():
            raise entry_after_exit(np.flatnonzero(exposure <= 0), dataset)
        if (exposure < 0).any():
            where = describe_position(int((exposure < 0).argmax()), dataset.shape, dataset.index)
            raise InputError(f"Times cannot be negative, as they are in {where}.")
        return exposure

    def _check_estimable(self, fixed: Constraints) -> None:
        if not self._exposure[self._rows.kept].any():
            raise FitError("Every time is 0, so the hazard has no finite estimate.")
        if self._events == 0:
            raise FitError(
                f"There is no event, so there is no estimate of {listed(self.param_names)}."
            )

    def _criterion(self) -> str:
        return "likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        events = self._data.dataset.response.column.dense()
        return [("Response", self._data.describe()), *self._rows.facts(events)]

    def _terms(self) -> dict[str, Any]:
        kept, event = self._rows.kept, self._data.dataset.response.column.values
        rows = np.append(self._exposure[kept], event[kept])
        return {
            "components": ("exponential",),
            "rows": rows,
            "weights": self._rows.row_weights.values,
        }
