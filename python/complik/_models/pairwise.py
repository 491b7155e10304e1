"""What pairwise likelihoods on independent clusters share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from complik._common import Floats
from complik._data.columns import Column
from complik._data.datasets import FormulaDataset
from complik._inference.dependence import Independent
from complik._inference.optimal_a import optimal_a
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._objectives.base import Objective
from complik._objectives.composition import Composition
from complik._objectives.pair_sum import PairSum
from complik._parameters.space import Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._structure.pairs import PairList
from complik._structure.units import Clusters, group_codes, read_weights


class PairwiseModel(Simulable[Fit[Any]]):
    """Responses in independent clusters. Internally they are one vector, sorted by cluster."""

    _fit_type = Fit
    #: The name of the native density, and whether its responses are 0 and 1.
    _density: ClassVar[str]
    _binary: ClassVar[bool] = False
    _clusters: Clusters
    _y: Floats
    _design: Floats
    _offset: Floats | None = None
    #: The working response is (y - shift) / scale.
    _shift, _scale = 0.0, 1.0

    def _compose(
        self,
        space: ParameterSpace,
        listed: PairList | None,
        component: str,
        cluster_weights: str,
        a: Any,
    ) -> None:
        """Set the problem up, once the clusters, the response and the design are known."""
        sizes, search = self._clusters.sizes, isinstance(a, str) and a == "optimal"
        self._composition = Composition(
            sizes, listed, component, cluster_weights, 0.0 if search else a
        )
        lone_counts = self._composition.by_size and space.n_coefficients > 0
        dependence = Independent(self._clusters.weights, sizes > (0 if lone_counts else 1))
        self._problem = Problem(
            self._objective_for(self._y), space, dependence, self._starts, self._simulated
        )
        if search:
            best = optimal_a(self._problem, self._objective_at, self._composition.largest_safe_a)
            self._problem = replace(self._problem, objective=self._objective_at(best))

    @property
    def a(self) -> float:
        """The weight of Cox and Reid's marginal term, as given or as ``"optimal"`` chose it."""
        return self._composition.a

    def _objective_at(self, a: float) -> Objective:
        self._composition = replace(self._composition, a=a)
        return self._objective_for(self._y)

    def _objective_for(self, y: Floats) -> Objective:
        response, weights = (y - self._shift) / self._scale, self._clusters.weights.values
        data = response, self._design, self._offset, weights, self._scale
        return PairSum.of(self._density, self._composition, *data)

    def _title(self) -> str:
        return f"{type(self).__name__} by pairwise likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        sizes = self._clusters.sizes
        spread = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
        facts = [
            ("Clusters", f"{len(sizes):,}, of size {spread}"),
            ("Pairs", self._composition.describe()),
        ]
        return facts + self._clusters.weights.facts()

    def _terms(self) -> dict[str, Any]:
        composition, unit = self._composition, self._clusters.unit
        return {
            "components": (composition.component, composition.a, self._binary),
            "rows": self._y[np.lexsort((self._y, unit))],
            "pairs": np.concatenate(
                [composition.sizes, *((*composition.listed, self._y) if composition.listed else ())]
            ),
            "weights": composition.pair_weights * self._clusters.weights.values,
        }


class PairwiseRegression(PairwiseModel):
    """A pairwise model with a linear predictor, and further parameters that all pairs share."""

    @abstractmethod
    def _shared(self, scale: float) -> Sequence[tuple[Parameter, float]]:
        """Return the shared parameters, each with a working start, given the response's scale."""

    @abstractmethod
    def _draw(self, eta: Floats, shared: Floats, rng: np.random.Generator) -> Floats:
        """Draw the working responses, given their predictors and the shared working values."""

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        self._data = dataset = FormulaDataset(formula, data, self._binary)
        found, design = dataset.examine()
        p, shape = len(design.columns), dataset.shape
        start: Floats = np.zeros(p)
        if not self._binary:
            self._shift, self._scale, start = design.least_squares(found)
        offset = dataset.design.offset or Column(np.array(0.0))
        columns = [dataset.response.column, offset.rescaled(0, self._scale), *design.columns]
        table = np.column_stack([np.broadcast_to(column.dense(), shape) for column in columns])
        by_row = (
            None
            if weights is None
            else read_weights(dataset.vector(weights, "weights"), dataset.index)
        )
        codes = group_codes(dataset.vector(groups, "groups"))
        self._clusters = Clusters.of(codes, ~np.isnan(table).any(axis=1), by_row, weight_type)
        table = table[self._clusters.rows]
        self._y, self._offset, self._design = (
            table[:, 0].copy(),
            table[:, 1].copy(),
            table[:, 2:].copy(),
        )
        self.nobs = len(table)
        self.n_dropped = self._clusters.count_dropped(dataset.size, by_row)
        dataset.apply_missing_rule(missing, self.n_dropped)
        parameters, starts = zip(*self._shared(self._scale), strict=True)
        self._start = np.append(start, starts)
        coefficients = design.coefficients(dataset.design.names, self._shift, self._scale)
        self._compose(ParameterSpace(coefficients, parameters), None, component, cluster_weights, a)

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        p = self._design.shape[1]
        assert self._offset is not None
        eta = self._design @ phi[:p] + self._offset
        return self._shift + self._scale * self._draw(eta, phi[p:], rng)

    def _present(self, y: Floats) -> Any:
        values = np.full(self._data.size, np.nan)
        values[self._clusters.rows] = y
        return self._data.wrap_response(values)

    def _facts(self) -> list[tuple[str, str]]:
        return [("Response", self._data.response.describe()), *super()._facts()]
