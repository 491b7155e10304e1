"""Components, cluster weights and the `a` term, all as weights on pairs and on single responses.

A unit's objective is pair_weight · Σ log f(r, s) + Σ margin_weight · log f(s).
"""

import math
import numbers
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from complik._common import Array, Floats, InputError, check_choice
from complik._parts import extremes, total
from complik._structure.pairs import MOST_WALKED, Crossed, Groups, PairList, check_pair_count


@dataclass(frozen=True)
class Composition:
    """How units of these sizes are cut into components. `listed` is None for all pairs."""

    sizes: Array
    listed: PairList | Crossed | None
    component: str
    cluster_weights: str
    a: float

    def __post_init__(self) -> None:
        check_choice("component", self.component, ("marginal", "conditional", "difference"))
        check_choice("cluster_weights", self.cluster_weights, ("auto", "none", "size"))
        if not isinstance(self.a, numbers.Real) or not math.isfinite(self.a):
            raise InputError(f"a must be a number or 'optimal', not {self.a!r}.")
        if total("pairs", self.pair_count) == 0:
            raise InputError("There is no pair of observed responses to use.")

    @cached_property
    def pair_count(self) -> int:
        """The number of pairs."""
        if self.listed is not None:
            return self.listed.count
        return int((self.sizes * (self.sizes - 1) // 2).sum())

    @cached_property
    def by_size(self) -> bool:
        """Whether a pair has weight 1 / (q - 1), and a lone response adds its margin."""
        least, most = extremes("sizes", self.sizes)
        return self.cluster_weights == "size" or (
            self.cluster_weights == "auto" and bool(least < most)
        )

    @property
    def _unit_weights(self) -> Floats:
        return 1 / np.maximum(self.sizes - 1, 1) if self.by_size else np.ones(len(self.sizes))

    @property
    def pair_weights(self) -> Floats:
        """By unit. Since log f(r | s) = log f(r, s) - log f(s), conditionals count a pair twice."""
        return self._unit_weights * (2 if self.component == "conditional" else 1)

    @property
    def least_weight(self) -> float:
        """The weight of the lightest pair, or 0 if terms are taken away too."""
        if self.a > 0 or self.component != "marginal":
            return 0.0
        listed = None if self.listed is None else self.listed.weights
        return float(
            self.pair_weights.min() * (1 if listed is None else listed.min(initial=np.inf))
        )

    @cached_property
    def _degrees(self) -> Array:
        """The total weight of a response's pairs: by site if listed, and otherwise by unit."""
        if self.listed is None:
            return self.sizes - 1.0
        if isinstance(self.listed, Crossed):
            return self.listed.degrees
        first, second, weights = self.listed
        count = self.sizes.sum()
        return 1.0 * (np.bincount(first, weights, count) + np.bincount(second, weights, count))

    def _like_degrees(self, by_unit: Floats) -> Floats:
        return by_unit if self.listed is None else np.repeat(by_unit, self.sizes)

    def margin_weights(self, by_site: bool = True) -> Floats:
        """Return the weights of log f(s). With all pairs they can be given by unit."""
        lone = self.by_size and self.component != "difference"
        own = np.where(self.sizes > 1, -self.a * self.sizes * self._unit_weights, float(lone))
        weights = self._like_degrees(own)
        if self.component == "conditional":
            weights = weights - self._like_degrees(self._unit_weights) * self._degrees
        return np.repeat(weights, self.sizes) if by_site and self.listed is None else weights

    def site_counts(self) -> Floats:
        """Return the weight with which a constant in each response's density enters the value."""
        both = self._like_degrees(self.pair_weights) * self._degrees
        count = both / (2 if self.component == "difference" else 1) + self.margin_weights(False)
        return np.repeat(count, self.sizes) if self.listed is None else count

    def pairings(self) -> list[Groups | PairList]:
        """Return the pairs, as the pair loop takes them."""
        if isinstance(self.listed, PairList):
            return [self.listed]
        check_pair_count(self.pair_count, MOST_WALKED)
        if self.listed is not None:
            return list(self.listed.groups)
        return [Groups(np.append(0, np.cumsum(self.sizes)), self.pair_count)]

    @property
    def largest_safe_a(self) -> float:
        """Up to this `a`, the objective is a positive mix of marginal and conditional terms."""
        if self.component != "marginal":
            return 0.0
        sizes = self._like_degrees(self.sizes)
        return float((self._degrees / (2 * sizes))[sizes > 1].min())

    def describe(self) -> str:
        """Return a line for the summary."""
        weights = ", weighted by 1 / (q - 1)" if self.by_size else ""
        return f"{total('pairs', self.pair_count):,} {self.component}{weights}" + (
            f"; a = {self.a:.4g}" if self.a else ""
        )
