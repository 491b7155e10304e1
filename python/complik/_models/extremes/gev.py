"""Generalised extreme-value margins whose three parameters have formulas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import polynomial
from scipy import special

from complik._common import Array, Floats, InputError
from complik._data.datasets import FormulaDataset
from complik._objectives.margins import ParametricMargins
from complik._objectives.pair_sum import PairSum
from complik._parameters.jets import Jet
from complik._parameters.space import Coefficients, join_coefficients

_RESPONSE = "annual maximum"
_POWERS = np.arange(14)


def _over_argument(u: Jet, function: list[Floats], series: Floats) -> Jet:
    """Return f(u) / u from f and its two derivatives, or near 0 from the quotient's series."""
    near = np.abs(u.value) < 0.03
    x = np.where(near, 1, u.value)
    value = function[0] / x
    slope = (function[1] - value) / x
    parts = [value, slope, (function[2] - 2 * slope) / x]
    for order, part in enumerate(parts):
        part[near] = polynomial.polyval(u.value[near], polynomial.polyder(series, order))
    return u.apply(*parts)


def to_gumbel(t: Jet, shape: Jet) -> Jet:
    """Return log(1 + shape t) / shape, which is undefined outside the support."""
    u = shape * t
    inverse = 1 / (1 + u.value)
    function = [np.log1p(u.value), inverse, -(inverse**2)]
    return t * _over_argument(u, function, (-1.0) ** _POWERS / (_POWERS + 1))


def from_gumbel(x: Floats, shape: Jet) -> Jet:
    """Invert `to_gumbel`."""
    u = shape * x
    function = [np.expm1(u.value), np.exp(u.value), np.exp(u.value)]
    return _over_argument(u, function, 1 / special.factorial(_POWERS + 1)) * x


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
        self.designs, parts, starts, self._offsets, self._size = [], [], [], [], 1.0
        wider = []
        for name, data in self._datasets.items():
            found, design = data.examine()
            columns = [np.broadcast_to(c.take(cells).dense(), len(cells)) for c in design.columns]
            self.designs.append(np.column_stack([np.empty((len(cells), 0)), *columns]))
            names = [f"{'log_' * (name == 'scale')}{name}[{term}]" for term in data.design.names]
            shift, factor = 0.0, 1.0
            start: Floats = np.zeros(len(names))
            if name == "loc":
                shift, self._size, start = design.least_squares(found)
                start, factor = start - 0.45 * design.regress(design.mean), self._size
            elif name == "scale":
                wanted = np.log(0.78 * self._size)
                shift = wanted if design.unit is not None else 0.0
                start = (wanted - shift) * design.regress(design.mean)
            offset = data.design.offset
            self._offsets.append(shift + (0 if offset is None else offset.take(cells).dense()))
            parts.append(design.coefficients(names, shift, factor))
            starts.append(start)
            wider.append(design.regress(design.mean) * (name == "scale"))
        #: The change in the coefficients that adds 1 to the log of every scale.
        self.wider = np.concatenate(wider)
        return join_coefficients(parts), np.concatenate(starts)

    def pairs_of(self, pairs: PairSum, y: Floats) -> ParametricMargins:
        """Return a sum over pairs of Gumbel values, as one over these responses."""
        data = [y, np.column_stack([np.broadcast_to(x, len(y)) for x in self._offsets])]
        return ParametricMargins(pairs, self._margin, data, self.designs)

    def _margin(self, y: Floats, offsets: Floats, *predictors: Jet) -> tuple[list[Jet], Jet]:
        """Return Gumbel values, and the log of their slope in y."""
        loc, log_scale, shape = self._natural(offsets.T, predictors)
        x = to_gumbel((y - loc) * (-log_scale).exp(), shape)
        return [x], -log_scale - shape * x

    def _natural(self, offsets: Any, predictors: Sequence[Jet]) -> tuple[Jet, Jet, Jet]:
        loc, log_scale, shape = predictors
        return loc * self._size + offsets[0], log_scale + offsets[1], shape + offsets[2]

    def natural(self, phi: Floats) -> tuple[Jet, Jet, Jet]:
        """Return the kept cells' location, log scale and shape."""
        return self._natural(self._offsets, self.predictors(phi))

    def predictors(self, phi: Floats) -> list[Jet]:
        """Return the kept cells' working predictors."""
        parts = np.split(phi, np.cumsum([design.shape[1] for design in self.designs]))
        return Jet.variables([x @ part for x, part in zip(self.designs, parts, strict=False)])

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
