"""Coordinates, from columns' names or from an array."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Floats, InputError
from complik._data.columns import as_array, refuse_infinity
from complik._data.tables import Table, is_table, read_vector
from complik._data.times import in_days


class Coordinates(NamedTuple):
    """A row for each site, with NaN where one is missing."""

    values: Floats
    names: list[str]
    #: Whether the names are those of the data's columns.
    in_table: bool
    #: The precision of the type that held them.
    epsilon: float
    has_dates: bool


def read_coordinates(argument: Any, table: Table | None, index: pd.Index) -> Coordinates:
    """Read one to three coordinates for each row. Dates and durations are taken in days."""
    if isinstance(argument, str):
        argument = [argument]
    in_table = isinstance(argument, list | tuple) and all(isinstance(x, str) for x in argument)
    if in_table:
        names, columns = list(argument), list(argument)
    elif isinstance(argument, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(argument)
        names, columns = [str(name) for name in frame], [column for _, column in frame.items()]
    elif is_table(argument):
        given = Table(argument)
        names, columns = given.names, [given.column(name) for name in given.names]
    else:
        array = as_array(argument, "coords")
        if array.ndim not in (1, 2):
            raise InputError("coords must name columns, or have a row for each site.")
        columns = [array] if array.ndim == 1 else list(array.T)
        names = ["x", "y", "z"][: len(columns)]
    if not 1 <= len(columns) <= 3:
        raise InputError(f"coords must have one to three columns, not {len(columns):,}.")
    if len(set(names)) < len(names):
        raise InputError(f"coords names a column twice: {names}.")
    values, epsilon, has_dates = np.empty((len(index), len(columns))), 0.0, False
    for k, (name, column) in enumerate(zip(names, columns, strict=True)):
        series = read_vector(column, "coords", table, index)
        values[:, k], kind = in_days(series, name)
        refuse_infinity(values[:, k], name, index)
        if np.nanmax(np.abs(values[:, k]), initial=0) > 1e100:
            raise InputError(
                f"The coordinate {name!r} passes 1e100. Rescale it, or mask that value."
            )
        held = series.dtype if series.dtype.kind == "f" else float
        epsilon, has_dates = max(epsilon, float(np.finfo(held).eps)), has_dates or kind is not None
    return Coordinates(values, names, in_table, epsilon, has_dates)
