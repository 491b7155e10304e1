"""Times that are numbers, dates or durations."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Floats
from complik._data.columns import as_column
from complik._data.tables import as_series


def is_plain(values: Any) -> bool:
    """Whether this is a bare vector of numbers, which pandas would only slow down."""
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf"


def in_days(values: Any, name: str) -> tuple[Floats, str | None]:
    """Return times as numbers, and whether they were "dates" or "durations"."""
    if is_plain(values):
        return values.astype(float, copy=False), None
    series = as_series(values, name)
    first = series.dropna().iloc[0] if series.dtype == object and series.notna().any() else None
    if series.dtype.kind == "M" or isinstance(first, datetime.date):
        series, kind = pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC"), "dates"
    elif series.dtype.kind == "m" or isinstance(first, datetime.timedelta):
        series, kind = pd.to_timedelta(series), "durations"
    else:
        return as_column(series, name).values.astype(float, copy=False), None
    return (series / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan), kind


def read_times(times: Any) -> pd.Index:
    """Read the time, or the vector of times, at which curves are wanted."""
    return pd.Index(as_series(times if np.ndim(times) else [times], "times"), name="time")
