"""Generalised extreme-value margins whose three parameters have formulas."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Array, Floats, InputError
from complik._data.datasets import FormulaDataset
from complik._objectives.margins import margin_jets
from complik._objectives.pair_sum import PairSum
from complik._parameters.jets import Jet
from complik._parameters.space import Coefficients, join_coefficients

_RESPONSE, _MARGIN = "annual maximum", "extreme value"


def from_gumbel(x: Floats, shape: Jet) -> Jet:
    """Return (exp(shape x) - 1) / shape, which is smooth through a shape of 0."""
    u = shape * x
    return u.apply(*(special.hyp1f1(k, k + 1, u.value) / k for k in (1, 2, 3))) * x


class GevMargins:
    """Predictors of the location, the log of the scale, and the shape, by year and site."""

    def __init__(self, formulas: Mapping[str, Any], cells: pd.DataFrame, y: Floats) -> None:
        self._cells, self._datasets = cells, {}
        for name, text in formulas.items():
            if not isinstance(text, str):
                raise InputError(f"{name} must be a formula such as '~ x + y', not {text!r}.")
            formula = f"`{_RESPONSE}` ~ {text.rpartition('~')[2]}"
            self._datasets[name] = FormulaDataset(formula, cells.assign(**{_RESPONSE: y}), False)

    def incomplete(self) -> Array:
        """Mark the cells that lack a value or a covariate."""
        return np.any([data.incomplete() for data in self._datasets.values()], axis=0)

    def keep(self, cells: Array) -> tuple[Coefficients, Floats]:
        """Build the designs of these cells. Return the coefficients, with a Gumbel law's start."""
        self.designs, parts, starts, self._offsets, size = [], [], [], [], 1.0
        wider = []
        for name, data in self._datasets.items():
            found, design = data.examine()
            columns = [np.broadcast_to(c.take(cells).dense(), len(cells)) for c in design.columns]
            names = [f"{'log_' * (name == 'scale')}{name}[{term}]" for term in data.design.names]
            shift, factor = 0.0, 1.0
            start: Floats = np.zeros(len(names))
            if name == "loc":
                shift, size, start = design.least_squares(found)
                start, factor = start - 0.45 * design.regress(design.mean), size
            elif name == "scale":
                wanted = np.log(0.78 * size)
                shift = wanted if design.unit is not None else 0.0
                start = (wanted - shift) * design.regress(design.mean)
            self.designs.append(factor * np.column_stack([np.empty((len(cells), 0)), *columns]))
            offset = data.design.offset
            self._offsets.append(shift + (0 if offset is None else offset.take(cells).dense()))
            parts.append(design.coefficients(names, shift, factor))
            starts.append(start)
            wider.append(design.regress(design.mean) * (name == "scale"))
        #: The change in the coefficients that adds 1 to the log of every scale.
        self.wider = np.concatenate(wider)
        return join_coefficients(parts), np.concatenate(starts)

    def pairs_of(self, pairs: PairSum, y: Floats) -> PairSum:
        """Return a sum over pairs of Gumbel values, as one over these responses."""
        return pairs.with_margins(_MARGIN, [y], self.designs, self._offsets)

    def natural(self, phi: Floats) -> list[Floats]:
        """Return the kept cells' location, log scale and shape."""
        parts = np.split(phi, np.cumsum([design.shape[1] for design in self.designs]))
        return [
            x @ b + more for x, b, more in zip(self.designs, parts, self._offsets, strict=False)
        ]

    def to_gumbel(self, y: Floats, phi: Floats) -> Floats:
        """Return the kept cells' responses as standard Gumbel values."""
        return margin_jets(_MARGIN, [y, *self.natural(phi)])[0]

    def new_designs(self, new_data: Any) -> tuple[list[Floats], list[Any], Any]:
        """Return the natural designs and offsets of new rows, and those rows' labels."""
        designs, offsets = [], []
        for data in self._datasets.values():
            design, rows = data.new_design_as_given(new_data)
            columns = [np.broadcast_to(column.dense(), rows.shape) for column in design.columns]
            designs.append(np.column_stack([np.empty((*rows.shape, 0)), *columns]))
            offsets.append(0 if design.offset is None else design.offset.dense())
        return designs, offsets, rows.index

    def last_year(self, sites: int) -> pd.DataFrame:
        """Return each site's covariates in the last year."""
        return self._cells.iloc[-sites:]
