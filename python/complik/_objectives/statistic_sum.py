"""Objectives that depend on the data through a few sufficient statistics."""

from collections.abc import Callable

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, sum_by


class StatisticSum(Objective):
    """The sum over units of statistics @ coefficients(phi), for one parameter.

    `coefficients` returns three rows: the values, and their first and second derivatives.
    """

    def __init__(
        self, statistics: Floats, coefficients: Callable[[float], Floats], factors: Floats
    ) -> None:
        self._statistics, self._coefficients, self._factors = statistics, coefficients, factors
        self._totals = np.einsum("i,ij->j", factors, statistics)
        self.term_weight = float(factors.mean())

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        found = self._coefficients(phi[0]) @ self._totals
        return Evaluation(float(found[0]), found[1:2], found[2:, None])

    def _by_unit(self, phi: Floats, order: int) -> Floats:
        return (self._factors * (self._statistics @ self._coefficients(phi[0])[order]))[:, None]

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return self._by_unit(phi, 1)

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        return sum_by(labels, self._by_unit(phi, 2))[:, None]

    def reweighted(self, factors: Floats) -> StatisticSum:
        """Return the sum with each unit's terms multiplied by its factor."""
        return StatisticSum(self._statistics, self._coefficients, self._factors * factors)
