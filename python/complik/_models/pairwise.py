"""What every pairwise likelihood shares."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from complik._common import Array, Floats, InputError
from complik._inference.dependence import Dependence, Independent
from complik._inference.optimal_a import optimal_a
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._native import core
from complik._objectives.base import Objective
from complik._objectives.composition import Composition
from complik._objectives.link import Link
from complik._objectives.pair_sum import Density, PairSum, Part
from complik._parameters.space import ParameterSpace
from complik._parts import across, needs_all_rows
from complik._results.fit import Fit
from complik._simulation.draws import Sampler
from complik._structure.pairs import Crossed, PairList
from complik._structure.units import Clusters


class PairwiseModel[FitType: Fit[Any]](Simulable[FitType]):
    """Responses in independent clusters. Internally they are one vector, sorted by cluster."""

    _density: Density
    _link: Link
    _binary: bool = False
    _clusters: Clusters
    _y: Floats
    #: The rule that chose the pairs, for the summary.
    _rule: object = "all"

    def _compose(
        self,
        space: ParameterSpace,
        listed: PairList | Crossed | None,
        component: str = "marginal",
        cluster_weights: str = "none",
        a: Any = 0.0,
    ) -> None:
        """Set the problem up, once the clusters, the response and the link are known."""
        sizes, search = self._clusters.sizes, isinstance(a, str) and a == "optimal"
        self._composition = Composition(
            sizes, listed, component, cluster_weights, 0.0 if search else a
        )
        if component == "difference":
            self._density = self._density._replace(name=f"{self._density.name}Difference")
            if self._density.name not in core.densities:
                raise InputError("component='difference' needs continuous, normal responses.")
        dependence = self._dependence(space)
        objective, draw_many = self._objective_for(self._y), self._draw_many()
        self._problem = Problem(
            objective,
            space,
            dependence,
            self._starts,
            self._simulated,
            draw_many=draw_many,
            marginal=self._marginal_count(space),
            least_weight=across(
                "least weight", self._composition.least_weight * self._clusters.weights.least, min
            ),
        )
        if search:
            needs_all_rows("a='optimal' compares all the units' scores")
            best = optimal_a(self._problem, self._objective_at, self._composition.largest_safe_a)
            self._problem = replace(self._problem, objective=self._objective_at(best))

    def _marginal_count(self, space: ParameterSpace) -> int:
        """Return how many of the first parameters belong to the margins."""
        return space.n_coefficients

    def _draw_many(self) -> Callable[[Floats], Sampler] | None:
        """Return what makes samplers, if the density can score many draws at once."""
        return None

    def _dependence(self, space: ParameterSpace) -> Dependence:
        lone_counts = self._composition.by_size and space.n_coefficients > 0
        return Independent(self._clusters.weights, self._clusters.sizes > (0 if lone_counts else 1))

    def _units(self) -> Array:
        """Return the unit to which each response's score belongs."""
        return self._clusters.unit

    @property
    def a(self) -> float:
        """The weight of Cox and Reid's marginal term, as given or as ``"optimal"`` chose it."""
        return self._composition.a

    def _objective_at(self, a: float) -> Objective:
        self._composition = replace(self._composition, a=a)
        return self._objective_for(self._y)

    def _pair_parts(self, weights: Floats) -> list[Part]:
        chosen = np.arange(self._link.size)
        return [Part(pairs, weights, self._link, chosen) for pairs in self._composition.pairings()]

    def _pair_sum(
        self,
        data: Sequence[Floats],
        design: Floats | None = None,
        offset: Floats | None = None,
        constants: Floats | float = 0.0,
    ) -> PairSum:
        """Compose the density, given what each site holds and any constant in its own density."""
        composition, clusters, sites = self._composition, self._clusters, len(self._y)
        by_unit, listed = clusters.weights.values, composition.listed
        parts = self._pair_parts(np.repeat(composition.pair_weights * by_unit, clusters.sizes))
        factors = np.repeat(by_unit, clusters.sizes)
        if (margins := composition.margin_weights()).any():
            parts.append(Part(None, margins * factors, self._link, np.arange(self._link.size)))
        design = np.empty((sites, 1, 0)) if design is None else design
        typical = (
            1
            if listed is None or listed.weights is None or not listed.count
            else listed.weights.mean()
        )
        return PairSum(
            self._density,
            parts,
            np.column_stack([np.empty((sites, 0)), *data]),
            design if design.ndim == 3 else design[:, None],
            np.zeros(sites) if offset is None else offset,
            self._units(),
            composition.site_counts() * factors,
            constants,
            factors,
            float(by_unit.mean() * typical),
        )

    def _criterion(self) -> str:
        return "pairwise likelihood"

    def _pair_facts(self) -> list[tuple[str, str]]:
        return [("Pairs", f"{self._composition.describe()}; pairs={self._rule}")]

    def _facts(self) -> list[tuple[str, str]]:
        facts = [("Clusters", self._clusters.describe()), *self._pair_facts()]
        return facts + self._clusters.weights.facts()

    def _terms(self) -> dict[str, Any]:
        composition, unit = self._composition, self._clusters.unit
        pairs: list[Any] = [composition.sizes]
        y = self._y.reshape(len(unit), -1)[:, 0]
        if isinstance(listed := composition.listed, Crossed):
            pairs += [listed.degrees]
        elif listed is not None:
            pairs += [listed.first, listed.second, y]
            pairs += (
                [] if listed.weights is None or (listed.weights == 1).all() else [listed.weights]
            )
        return {
            "components": (composition.component, composition.a, self._binary),
            "rows": y[np.lexsort((y, unit))],
            "pairs": np.concatenate(pairs),
            "weights": composition.pair_weights * self._clusters.weights.values,
        }
