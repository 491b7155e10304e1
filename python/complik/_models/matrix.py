"""Pairwise models of an n × q matrix whose rows are independent."""

from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import as_array, survey
from complik._data.responses import check_binary, read_response
from complik._data.tables import aligned_rows, read_vector
from complik._models.pairwise import PairwiseModel
from complik._results.fit import Fit
from complik._structure.pairs import PairList, select_pairs
from complik._structure.sites import Sites
from complik._structure.units import Clusters, UnitWeights, read_weights


class MatrixModel[FitType: Fit[Any]](PairwiseModel[FitType]):
    """Each row is a cluster. A missing entry drops only the pairs that touch it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError(f"Use {type(self).__name__}.from_arrays(Y), with an n x q matrix Y.")

    def _read(
        self, Y: Any, weights: Any, weight_type: str, missing: str, lacking: Array | None = None
    ) -> None:
        """`lacking` marks entries that count as missing, for want of something else."""
        check_choice("missing", missing, ("drop", "raise"))
        self._labels = (Y.index, Y.columns) if isinstance(Y, pd.DataFrame) else None
        self._response = response = read_response(as_array(Y, "Y"), "Y", self._binary)
        shape = response.column.values.shape
        if len(shape) != 2 or shape[0] < 1 or shape[1] < 2:
            raise InputError(f"Y must be a matrix with at least two columns, not of shape {shape}.")
        found = survey([response.column], ["Y"], shape)
        if self._binary and found.nonbinary[0]:
            check_binary(response)
        values, by_row = response.column.dense(), None
        self._observed = ~np.isnan(values) if lacking is None else ~(np.isnan(values) | lacking)
        self._gaps = values.size - int(np.count_nonzero(self._observed))
        sizes = self._observed.sum(axis=1) if self._gaps else np.full(shape[0], shape[1])
        usable = sizes > 0
        if weights is not None:
            weights = aligned_rows(weights, Y)
            by_row = read_weights(read_vector(weights, "weights", None, pd.RangeIndex(shape[0])))
            usable &= ~np.isnan(by_row)
        self.n_dropped = int((~usable).sum())
        if missing == "raise" and (self._gaps or self.n_dropped):
            raise InputError(
                f"{'Y' if self._gaps else 'weights'!r} has missing values, and missing='raise'."
            )
        kept = usable if by_row is None else usable & (by_row > 0)
        rows = np.flatnonzero(kept)
        if len(rows) == 0:
            raise InputError("No row is left: each has only missing values or a weight of 0.")
        self._observed[np.flatnonzero(~kept)] = False
        unit_weights = UnitWeights.of_units(
            None if by_row is None else by_row[rows], len(rows), weight_type
        )
        self._clusters = Clusters(rows, np.append(0, np.cumsum(sizes[rows])), unit_weights)
        self._y = values.ravel() if self._observed.all() else values[self._observed]
        self.nobs = len(rows)

    def _select(self, rule: Any, columns: Sites) -> PairList | None:
        """Choose pairs of columns, and apply them to each row."""
        self._rule, listed = rule, select_pairs(rule, columns)
        if listed is None:
            return None
        ends = (columns.rows[listed.first], columns.rows[listed.second])
        return PairList.of(*ends, listed.weights).in_each_row(self._observed)

    def _present(self, y: Floats) -> Any:
        values: Array = np.full(self._observed.shape, np.nan)
        values[self._observed] = y
        values = values.astype(int) if self._binary and self._observed.all() else values
        return values if self._labels is None else pd.DataFrame(values, *self._labels)

    def _facts(self) -> list[tuple[str, str]]:
        gaps = f"; {self._gaps:,} entries missing" if self._gaps else ""
        return [("Response", self._response.describe() + gaps), *super()._facts()]
