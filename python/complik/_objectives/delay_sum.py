"""Pairs of receivers' delays, each the sum of a shared part and a part of its own."""

from dataclasses import dataclass

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective


@dataclass(frozen=True)
class DelaySum(Objective):
    """The parameters are each link's probabilities of a delay from 1 up to the longest."""

    #: Probes by receivers.
    delays: Floats
    routing: Floats
    factors: Floats
    #: Each two delays that a pair of receivers saw, with the weight of those probes.
    cells: Floats
    #: Where each pair's cells begin.
    starts: Array

    @classmethod
    def of(cls, delays: Floats, routing: Floats, factors: Floats) -> DelaySum:
        """Count the probes, each with its factor."""
        cells = core.tally_delays(delays, factors)
        return cls(delays, routing, factors, np.vstack(cells), np.cumsum([0, *map(len, cells)]))

    def leads(self) -> Floats:
        """Return the most by which each receiver's delay was longer than each other's."""
        found = np.zeros((len(self.routing),) * 2)
        i, k = (np.repeat(end, np.diff(self.starts)) for end in np.triu_indices(len(found), 1))
        np.maximum.at(found, (i, k), self.cells[:, 0] - self.cells[:, 1])
        np.maximum.at(found, (k, i), self.cells[:, 1] - self.cells[:, 0])
        return found

    def _model(self, phi: Floats) -> tuple[Floats, Floats, Floats, Array]:
        above = phi.reshape(self.routing.shape[1], -1)
        laws = np.column_stack([1 - above.sum(axis=1), above])
        return self.routing, np.ascontiguousarray(laws), self.cells, self.starts

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return Evaluation(*core.sum_delays(*self._model(phi))[:3])

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each probe's gradient."""
        found = np.zeros((len(phi), len(self.delays)))
        core.add_delay_scores(*self._model(phi), self.delays, found)
        found *= self.factors
        return found.T

    def reweighted(self, factors: Floats) -> DelaySum:
        """Return the sum with each probe's terms multiplied by its factor."""
        return self.of(self.delays, self.routing, self.factors * factors)
