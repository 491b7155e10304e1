"""Many simulated responses at once, stored by group of draws, then by site, then by draw."""

from typing import Protocol

import numpy as np

from complik._common import Floats
from complik._native import core

#: The draws of a group lie side by side, so that they share each step of a loop over sites.
GROUP = core.DRAW_GROUP
_MOST_VALUES = 2**24


class Sampler(Protocol):
    """Draws responses at fixed parameters."""

    @property
    def sites(self) -> int:
        """The length of one draw."""

    def draw(self, rng: np.random.Generator, groups: int, width: int) -> Floats:
        """Return groups × sites × width values. The width is 1 or `GROUP`."""


def batches_of(draws: int, sites: int) -> tuple[int, int]:
    """Return the groups in a batch and the number of batches. Two groups keep two threads busy."""
    groups = -(-draws // GROUP)
    most = min(max(_MOST_VALUES // (GROUP * sites), 2), 16)
    batches = -(-groups // most)
    return -(-groups // batches), batches


def key_from(rng: np.random.Generator) -> int:
    """Return a key for the kernels' own generator."""
    return int(rng.integers(2**63))


def add_noise(values: Floats, variance: float, rng: np.random.Generator) -> Floats:
    """Add independent normals in place, several times faster than NumPy can draw them."""
    if variance > 0:
        core.add_noise(values, variance**0.5, key_from(rng))
    return values
