"""Cumulative hazards of given covariates and strata."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, listed
from complik._data.datasets import FormulaDataset, NewRows
from complik._data.survival import label_columns
from complik._data.tables import Table, aligned_rows, read_vector
from complik._data.times import in_days, read_times
from complik._inference.estimate import Estimate
from complik._models.survival.baseline import Baseline
from complik._models.survival.risk_model import RiskModel

_UNLABELLED = -2


class Subjects(NamedTuple):
    """Rows whose curves are wanted, and the times at which."""

    #: Working covariates less their strata's means, and the predictors that go with them.
    z: Floats
    log_risk: Floats
    #: For each row and time, the baseline's last event time up to it.
    at: Array
    rows: Any
    times: Any


class Curves:
    """The curves of one fit."""

    def __init__(self, model: RiskModel[Any], estimate: Estimate) -> None:
        self._model, self._estimate, self._data = model, estimate, model._data
        self._phi, self._means = estimate.solution.phi, model._sum.stratum_means
        self.baseline = Baseline.of(
            model._sum, self._phi, model._data.times.stop, model._rows.weight_scale
        )

    def hazards(self, subjects: Subjects) -> pd.DataFrame:
        """Return the cumulative hazard, by row and time."""
        values = self.baseline.hazard(subjects.at, subjects.log_risk)
        return pd.DataFrame(values, subjects.rows, subjects.times)

    def relative_errors(self, subjects: Subjects) -> Floats:
        """Return those hazards' relative standard errors."""
        return self.baseline.relative_error(subjects.at, subjects.z, self._estimate.covariance)

    @cached_property
    def strata(self) -> pd.Index:
        """The labels of the strata that have events."""
        order = self._model._sum.order
        return _labels(self._data.strata, order.rows[order.row_starts[order.stratum_starts[:-1]]])

    def _working(self, x: Floats, strata: Array) -> Floats:
        basis = self._estimate.problem.space.basis
        return (x - self._model._centre) @ basis - self._means[np.maximum(strata, 0)]

    def at_zero(self) -> Subjects:
        """Return a row for each event time of each stratum, with every covariate at 0."""
        z = self._working(0 * self._model._centre, self.baseline.strata)
        log_risk = z @ self._phi - self._model._offset_centre
        return Subjects(z, log_risk, np.arange(len(z))[:, None], None, ["cumhaz"])

    def at_means(self) -> Subjects:
        """Return each stratum at the whole data's mean covariates."""
        times = np.unique(self.baseline.times)
        at = self.baseline.reached(np.arange(len(self._means)), times, self._model._timefix)
        rows = self.strata if self._data.strata else ["at the mean covariates"]
        return Subjects(
            -self._means, -self._means @ self._phi, at, rows, self._data.times.as_given(times)
        )

    def of_new(self, new_data: Any, times: Any, strata: Any) -> Subjects:
        """Read new rows, and the times wanted. The default is every event time."""
        model, fitted = self._model, self._data.times
        design, rows = self._data.dataset.new_design(new_data)
        if isinstance(rows, NewRows) and rows.order is not None:
            design = design.take(rows.order)
        x = np.array([np.broadcast_to(c.dense(), rows.shape) for c in design.columns]).T[:, 1:]
        numbers = self._strata_of(new_data, strata, len(x))
        z = self._working(x, numbers)
        offset = 0 if design.offset is None else design.offset.dense() - model._offset_centre
        times = read_times(
            fitted.as_given(np.unique(self.baseline.times)) if times is None else times
        )
        days, kind = in_days(times, "times")
        if np.isnan(days).any() or (kind == "dates") != (fitted.kind == "dates"):
            raise InputError("times must be like the fitted times, dates or not, and none missing.")
        log_risk = np.where(numbers == _UNLABELLED, np.nan, z @ self._phi + offset)
        return Subjects(
            z, log_risk, self.baseline.reached(numbers, days, model._timefix), rows.index, times
        )

    def _strata_of(self, new_data: Any, given: Any, count: int) -> Array:
        """Number the new rows' strata, with -1 for one that had no event."""
        data = self._data
        if not data.strata:
            return np.zeros(count, int)
        if isinstance(data.dataset, FormulaDataset):
            columns = label_columns(data.dataset.formula, "strata", Table(new_data))
        elif given is None:
            raise InputError("This model has strata. Give each new row's as strata=.")
        else:
            given = aligned_rows(given, new_data)
            columns = [read_vector(given, "strata", None, pd.RangeIndex(count))]
        labels, missing = _labels(columns), np.any([column.isna() for column in columns], axis=0)
        if (unseen := ~labels.isin(_labels(data.strata, self._model._rows.kept)) & ~missing).any():
            raise InputError(f"The fitted data have no stratum {listed(labels[unseen].unique())}.")
        return np.where(missing, _UNLABELLED, self.strata.get_indexer(labels))


def _labels(columns: list[pd.Series], rows: Any = slice(None)) -> pd.Index:
    """Return these rows' stratum labels, as tuples if there are several columns."""
    arrays = [labels.to_numpy()[rows] for labels in columns]
    return pd.Index(arrays[0]) if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays)
