"""Several sums over the same units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective, add_evaluations


@dataclass(frozen=True)
class Total(Objective):
    """`places` says which of the `size` units are each part's own."""

    parts: Sequence[Objective]
    places: Sequence[Array | slice]
    size: int

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return add_evaluations([part.evaluate(phi) for part in self.parts])

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        scores = np.zeros((len(phi), self.size)).T
        for part, places in zip(self.parts, self.places, strict=True):
            scores[places] += part.unit_scores(phi)
        return scores

    def reweighted(self, factors: Floats) -> Total:
        """Return the sum with each unit's terms multiplied by its factor."""
        pairs = zip(self.parts, self.places, strict=True)
        return replace(self, parts=[part.reweighted(factors[places]) for part, places in pairs])

    def pilot(self) -> Total | None:
        """Return a much cheaper sum with nearly the same maximum, if each part has one."""
        pilots = [pilot for part in self.parts if (pilot := part.pilot()) is not None]
        return replace(self, parts=pilots) if len(pilots) == len(self.parts) else None
