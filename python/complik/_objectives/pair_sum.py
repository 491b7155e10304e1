"""Pairwise likelihoods, on the native pair loop."""

from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats, InputError
from complik._native import core
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.composition import Composition
from complik._structure.pairs import MOST_WALKED, PairList, check_pair_count

_TOTALS, _UNIT_SCORES, _UNIT_HESSIANS = range(3)


@dataclass(frozen=True)
class PairSum(Objective):
    """A weighted sum over pairs within units. Sites are sorted by unit, and none is missing."""

    #: The name under which the native density is bound.
    density: str
    starts: Array
    listed: PairList | None
    pair_weights: Floats
    margin_weights: Floats | None
    response: Floats
    design: Floats
    offset: Floats | None
    #: By unit: what to add to its value, and what then to multiply that by.
    constants: Floats
    factors: Floats
    term_weight: float

    @classmethod
    def of(
        cls,
        density: str,
        composition: Composition,
        response: Floats,
        design: Floats,
        offset: Floats | None,
        factors: Floats,
        scale: float = 1.0,
    ) -> "PairSum":
        """Compose a density. The response has been divided by `scale`."""
        check_pair_count(composition.pair_count, MOST_WALKED)
        if composition.component == "difference":
            density += "Difference"
            if not hasattr(core, density):
                raise InputError("component='difference' needs continuous responses.")
        margins, listed = composition.margin_weights(), composition.listed
        return cls(
            density,
            np.append(0, np.cumsum(composition.sizes)),
            listed,
            composition.pair_weights,
            margins if margins.any() else None,
            np.ascontiguousarray(response, float),
            np.ascontiguousarray(design, float),
            offset,
            -np.log(scale) * composition.responses_per_unit(),
            np.ascontiguousarray(factors),
            float(factors.mean() * (1 if listed is None else listed.weights.mean())),
        )

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        value, gradient, hessian, _ = getattr(core, self.density)(self, phi, _TOTALS)[0]
        return Evaluation(value + float(np.sum(self.constants * self.factors)), gradient, hessian)

    def _by_unit(self, phi: Floats, detail: int) -> tuple[Array, Floats]:
        _, units, records = getattr(core, self.density)(self, phi, detail)
        return units, records.reshape(len(units), -1)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return sum_by(*self._by_unit(phi, _UNIT_SCORES), len(self.factors))

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        units, records = self._by_unit(phi, _UNIT_HESSIANS)
        flat = sum_by(labels[units], records[:, len(phi) :], labels.max() + 1)
        return flat.reshape(-1, len(phi), len(phi))

    def reweighted(self, factors: Floats) -> "PairSum":
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, factors=self.factors * factors)
