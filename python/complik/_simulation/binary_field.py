"""Draws from P(y) ∝ exp(Σ field_s y_s + Σ dependence · w_st y_s y_t) on a layout."""

import numpy as np

from complik._common import Array, Floats, progress
from complik._native import core
from complik._structure.layouts import Layout

#: A site's state is a lower bound in its low byte and an upper bound in its high byte.
_UNKNOWN = 0x100
_MOST_SWEEPS_BACK = 256
_CLUSTER_ROUNDS = 100


class BinaryField:
    """A Gibbs sampler. Cells whose field is -inf are outside the study area."""

    def __init__(
        self, layout: Layout, dependence: Floats, field: Floats, rng: np.random.Generator
    ) -> None:
        self._chain = (layout, dependence, field, np.empty(len(field), np.uint16))
        self._rng = rng
        self._mixes_slowly = not self._start()

    def _key(self) -> int:
        return int(self._rng.integers(2**63))

    def _start(self) -> bool:
        """Reach equilibrium, and say whether that was proved.

        Coupling from the past (Propp and Wilson 1996) runs every start at once from further and
        further back, until the present no longer depends on the start. The draw is then exact.
        """
        state, key = self._chain[-1], self._key()
        back = 16 if len(state) < 50_000 else 32
        while True:
            state[:] = _UNKNOWN
            self._sweep(key, range(-back, 0))
            unknown = np.count_nonzero(state == _UNKNOWN) / len(state)
            if unknown == 0:
                return True
            if back >= _MOST_SWEEPS_BACK or unknown > 4 / back:
                break
            back *= 2
        # The field is near or past its critical point. Burn in with cluster moves instead, and
        # finish with the same sweeps, or giving up would favour the draws that settle quickly.
        state[:] = 0
        for _ in progress(range(_CLUSTER_ROUNDS), "Burn-in", _CLUSTER_ROUNDS):
            core.gibbs_sweeps(*self._chain, self._key(), 0, 2, None)
            core.flip_clusters(*self._chain, self._key())
        self._sweep(key, range(-back, 0))
        return False

    def _sweep(self, key: int, numbers: range) -> None:
        for first in progress(numbers[::8], "Gibbs sampling", len(numbers) // 8):
            core.gibbs_sweeps(*self._chain, key, first, 8, None)

    def draw(self) -> Array:
        """Return the current state as 0s and 1s."""
        return (self._chain[-1] & 1).astype(np.uint8)

    def means(self, sweeps: int) -> Floats:
        """Estimate P(y = 1) by averaging each site's conditional probability along the chain."""
        total, batches = np.zeros(len(self._chain[-1])), range(0, sweeps, 4)
        for done in progress(batches, "Marginal probabilities", len(batches)):
            core.gibbs_sweeps(*self._chain, self._key(), 0, min(4, sweeps - done), total)
            if self._mixes_slowly:
                core.flip_clusters(*self._chain, self._key())
        return total / sweeps
