"""Besag's pseudo-likelihood, on the native site loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from complik._common import Floats
from complik._data.columns import Column
from complik._native import core
from complik._objectives.base import Evaluation, LocalObjective
from complik._parts import total
from complik._structure.layouts import Grid, Layout, cell_count

#: A pilot sums about this many cells, or a nineteenth of them if that is more.
_PILOT_CELLS = 50_000
_VALUE, _DERIVATIVES, _VARIABILITY = range(3)


@dataclass(frozen=True)
class SiteSum(LocalObjective):
    """The sum over sites of log f(y | neighbours). The units are the layout's cells."""

    #: The native model's name. A name lets pickles move between CPU levels.
    model: str
    layout: Layout
    response: Column
    covariates: Sequence[Column]
    offset: Column | None = None
    weights: Column | None = None
    stride: int = 1

    @property
    def _kernel(self) -> type[core._SiteModel]:
        return getattr(core, self.model)

    def _sums(self, phi: Floats, detail: int) -> tuple[Evaluation, float]:
        (value, gradient, hessian, count), products = self._kernel.evaluate(
            self, phi, detail, self.stride
        )
        # The kernel sees the scaled response, whose density differs by this factor.
        value -= count * math.log(self.response.scale)
        return Evaluation(
            value, gradient, hessian, products if detail == _VARIABILITY else None
        ), count

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return self._sums(phi, _DERIVATIVES)[0]

    def evaluate_last(self, phi: Floats) -> Evaluation:
        """Return the sum, its derivatives and the local variability."""
        return self._sums(phi, _VARIABILITY)[0]

    def value(self, phi: Floats) -> float:
        """Return the sum alone."""
        return self._sums(phi, _VALUE)[0].value

    def count_terms(self, phi: Floats) -> int:
        """Return the number of sites that no missing value drops."""
        return total("terms", lambda: round(self._sums(phi, _VALUE)[1]))

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each cell's gradient."""
        return self._kernel.scores(self, phi).T

    def reweighted(self, factors: Floats) -> SiteSum:
        """Return the sum with each cell's term multiplied by its factor."""
        return replace(self, weights=Column(factors.reshape(self.layout.shape)))

    def local_variability(self, phi: Floats) -> Floats:
        """Return the sum of products of each score with its own and its neighbours'."""
        return total("variability", lambda: self._kernel.evaluate(self, phi, _VARIABILITY, 1)[1])

    def predictors(self, phi: Floats) -> Floats:
        """Return each cell's predictor given its neighbours, or NaN if it is unknown."""
        found = self._kernel.predictors(self, phi)
        if not (isinstance(grid := self.layout, Grid) and grid.before):
            return found
        known = np.full(grid.shape, np.nan)
        known[grid.own] = found.reshape(grid.shape)[grid.own]
        return known.ravel()

    def pilot(self) -> SiteSum | None:
        """Return the sum over a regular sample of a large grid's tiles."""
        stride = min(cell_count(self.layout) // _PILOT_CELLS, 19)
        if stride < 10 or self.stride > 1 or not isinstance(self.layout, Grid):
            return None
        return replace(self, stride=stride)
