"""Censored times with their covariates, from a formula or from arrays."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, listed
from complik._data.columns import as_column, describe_position, refuse_infinity
from complik._data.datasets import ArrayDataset, Dataset, FormulaDataset
from complik._data.formulas import ModelFormula
from complik._data.responses import Response
from complik._data.tables import Table, aligned_rows, as_series, read_vector
from complik._data.times import in_days, is_plain


class Surv(NamedTuple):
    """The arguments of ``Surv(...)`` in a formula, as they were given."""

    start: Any
    stop: Any
    event: Any

    @classmethod
    def of(cls, time: Any, time2: Any = None, event: Any = None) -> Surv:
        """Read (time), (time, event) or (start, stop, event)."""
        if time2 is not None and event is not None:
            return cls(time, time2, event)
        return cls(None, time, event if time2 is None else time2)


def _labels(*columns: Any) -> tuple[Any, ...]:
    return columns


def survival_formula(text: str, table: Table, force_intercept: bool = False) -> ModelFormula:
    """Read a formula that may call ``Surv``, ``strata`` and ``cluster``."""
    functions = {"Surv": Surv.of, "strata": _labels, "cluster": _labels}
    return ModelFormula(text, table, functions, force_intercept)


def _read_events(values: Any, name: str, labels: Any) -> Array:
    """Read 0/1 or truth values. Other codes are never guessed at."""
    codes = np.asarray(values)
    if values.dtype.kind == "b":
        return codes
    if values.dtype.kind not in "iuf" or ((codes != 0) & (codes != 1) & (codes == codes)).any():
        if values.dtype.kind == "f":
            refuse_infinity(codes, name, labels)
        levels = sorted(pd.Series(values).dropna().unique().tolist(), key=str)
        if levels in ([0], [1], [0, 1]):
            return values.to_numpy(float, na_value=np.nan)
        if len(levels) > 10:
            raise InputError(f"{name!r} is no event indicator. Is it Surv(start, stop, event)?")
        raise InputError(
            f"The event indicator {name!r} must be 0/1 or boolean, but has the codes "
            f"{listed(levels)}. Say which is the event, as in Surv(time, {name} == {levels[-1]!r})."
        )
    return codes


class Times(NamedTuple):
    """Each row is at risk on (start, stop]. NaN is missing."""

    start: Floats | None
    stop: Floats
    #: "dates", "durations" or None.
    kind: str | None

    def as_given(self, days: Floats) -> Any:
        """Turn times back into dates, if they were."""
        return pd.to_datetime(days, unit="D").round("us") if self.kind == "dates" else days


class SurvivalData:
    """A dataset whose response is the event indicator, with times, strata and clusters."""

    def __init__(
        self, dataset: Dataset, times: Times, strata: list[pd.Series], cluster: Any
    ) -> None:
        self.dataset, self.times, self.strata, self.cluster = dataset, times, strata, cluster

    def describe(self) -> str:
        """Return the response's name, and how its times were read."""
        return self.dataset.response.name + (
            f" ({self.times.kind}, taken in days)" if self.times.kind else ""
        )

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, cluster: Any, weights: Any, intercept: bool
    ) -> SurvivalData:
        """Read ``Surv(...) ~ terms``. Factors are coded as if there were an `intercept`."""
        table = Table(data)
        parsed = survival_formula(formula, table, not intercept)
        surv, missing = parsed.evaluate(parsed.response, table)
        if not isinstance(surv, Surv):
            raise InputError("The response must be Surv(time, event) or Surv(start, stop, event).")
        event, times = _read_surv(surv, table.index)
        event = np.where(missing, np.nan, event) if missing.any() else event
        response = Response(parsed.response.expr, as_column(event, "event"), "1")
        clusters = label_columns(parsed, "cluster", table)
        if len(clusters) + (cluster is not None) > 1:
            raise InputError("Give one clustering, by cluster= or by a cluster() term.")
        if cluster is not None:
            clusters = [read_vector(cluster, "cluster", table, table.index)]
        strata = label_columns(parsed, "strata", table)
        usable = ~missing
        for labels in strata + clusters:
            usable &= labels.notna().to_numpy()
        if weights is not None:
            usable &= (
                as_column(read_vector(weights, "weights", table, table.index), "weights").values > 0
            )
        dataset = FormulaDataset.of(parsed, table, response, usable)
        return cls(dataset, times, strata, clusters[0] if clusters else None)

    @classmethod
    def from_arrays(
        cls, surv: Surv, X: Any, strata: Any, cluster: Any, offset: Any, intercept: bool
    ) -> SurvivalData:
        """Read arrays. Without an `intercept`, a constant column is put first for the same end."""
        time = surv.stop
        index = (
            time.index
            if isinstance(time, pd.Series)
            else pd.RangeIndex(len(time if is_plain(time) else as_series(time, "time")))
        )
        event, times = _read_surv(Surv(*(aligned_rows(each, time) for each in surv)), index)
        event = pd.Series(event, index, copy=False) if isinstance(time, pd.Series) else event
        dataset = ArrayDataset(event, X, True, offset)
        dataset.response = dataset.response._replace(name="event", success="1")
        if not intercept:
            dataset.put_intercept_first()
        strata, cluster = (
            None if labels is None else read_vector(aligned_rows(labels, time), name, None, index)
            for name, labels in (("strata", strata), ("cluster", cluster))
        )
        return cls(dataset, times, [] if strata is None else [strata], cluster)


def label_columns(formula: ModelFormula, function: str, table: Table) -> list[pd.Series]:
    """Return the columns that the formula's calls of a function such as ``strata`` name."""
    columns = []
    for factor in formula.specials[function]:
        given, missing = formula.evaluate(factor, table)
        read = [
            read_vector(as_series(each, factor.expr), factor.expr, None, table.index)
            for each in given
        ]
        columns += [labels.mask(missing) if missing.any() else labels for labels in read]
    return columns


def _read_surv(surv: Surv, index: pd.Index) -> tuple[Array, Times]:
    def vector(given: Any, role: str) -> tuple[Any, str]:
        if is_plain(given) and len(given) == len(index):
            return given, role
        values = read_vector(given, role, None, index)
        return values, str(values.name or role)

    def days(given: Any, role: str) -> tuple[Floats, str | None]:
        values, name = vector(given, role)
        numbers, kind = in_days(values, name)
        refuse_infinity(numbers, name, index)
        return numbers, kind

    event = np.ones(len(index), bool)
    if surv.event is not None:
        event = _read_events(*vector(surv.event, "event"), index)
    stop, kind = days(surv.stop, "time")
    start, start_kind = (None, kind) if surv.start is None else days(surv.start, "start")
    if (kind == "dates") != (start_kind == "dates"):
        raise InputError("The start and stop times must both be dates, or neither.")
    return event, Times(start, stop, kind)


def entry_after_exit(rows: Array, dataset: Dataset) -> InputError:
    """Return the error for rows that are never at risk."""
    shown = ", ".join(describe_position(row, dataset.shape, dataset.index) for row in rows[:8])
    more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
    return InputError(f"Entry (start) is at or after exit (stop) in {shown}{more}.")
