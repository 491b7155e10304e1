"""The rows of a function that the user writes, with their gaps, groups and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import describe_position
from complik._data.tables import Table, is_table, read_vector
from complik._models.base import Estimable
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._structure.units import Clusters, group_codes, read_weights


def read_start(start: Any) -> tuple[list[str], Floats]:
    """Return the parameters' names and starting values."""
    if not hasattr(start, "keys") or len(start) == 0:
        raise InputError("start must map each parameter's name to a value.")
    names = [str(name) for name in dict(start)]
    plain = ParameterSpace(NO_COEFFICIENTS, [Parameter(name) for name in names])
    return names, plain.read(list(dict(start).values()), "start")


class UserRows[FitType: Fit[Any]](Estimable[FitType]):
    """The function returns a value, or several, for each row."""

    def _select(
        self,
        name: str,
        values: Floats,
        data: Any,
        groups: Any,
        weights: Any,
        weight_type: str,
        missing: str,
        whole_rows: bool = False,
    ) -> tuple[Array, Array]:
        """Return the flat positions of the components in use, and their units."""
        check_choice("missing", missing, ("drop", "raise"))
        if values.ndim not in (1, 2) or values.size == 0:
            raise InputError(
                f"{name} must return a value for each component, not their sum: a vector or a "
                f"matrix, but the shape is {values.shape}."
            )
        matrix = values.reshape(len(values), -1)
        table = Table(data) if is_table(data) else None
        aligned = table if table is not None and len(table.index) == len(matrix) else None
        index = pd.RangeIndex(len(matrix)) if aligned is None else aligned.index
        dropped = np.isnan(matrix)
        if dropped.any():
            dropped &= _explained_by_gaps(dropped.any(axis=1), parts_of(data, aligned))[:, None]
        if whole_rows:
            dropped |= dropped.any(axis=1, keepdims=True)
        if (wrong := (~np.isfinite(matrix) & ~dropped).any(axis=1)).any():
            where = describe_position(int(wrong.argmax()), (len(matrix),), index)
            raise InputError(
                f"At start, {name} is not finite in {where}. Change start, or remove that row."
            )
        codes = np.arange(len(matrix))
        if groups is not None:
            codes = group_codes(read_vector(groups, "groups", aligned, index))
        by_row = None
        if weights is not None:
            by_row = read_weights(read_vector(weights, "weights", aligned, index), index)
        self._clusters = Clusters.of(codes, ~dropped.all(axis=1), by_row, weight_type)
        rows, self.nobs = self._clusters.rows, len(self._clusters.rows)
        self.n_dropped = self._clusters.count_dropped(len(matrix), by_row)
        if missing == "raise" and (self.n_dropped or dropped.any()):
            raise InputError("The data have missing values, and missing='raise'.")
        self._row_labels, unit = index[rows], np.full(len(matrix), -1)
        unit[rows] = self._clusters.unit
        kept = np.flatnonzero(~dropped & (unit >= 0)[:, None])
        return kept, unit[kept // matrix.shape[1]]


def parts_of(data: Any, table: Table | None) -> dict[Any, Any]:
    """Return the data's columns or arrays."""
    if table is not None:
        return {name: table.column(name) for name in table.names}
    if isinstance(data, Mapping):
        return dict(data)
    return dict(enumerate(data if isinstance(data, tuple) else [data]))


def _explained_by_gaps(undefined: Any, parts: dict[Any, Any]) -> Array:
    """Mark rows with a missing value in a part that matters: one whose gaps are all undefined."""
    explained = np.zeros(len(undefined), bool)
    for part in parts.values():
        if np.ndim(part) > 0 and len(part) == len(undefined):
            gaps = pd.isna(np.asarray(part)) | np.ma.getmask(part)
            for column in gaps.reshape(len(undefined), -1).T:
                explained |= column & undefined[column].all()
    return explained
