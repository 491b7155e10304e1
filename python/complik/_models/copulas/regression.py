"""A regression whose responses are joined within clusters by a copula."""

from typing import Any

import numpy as np

from complik._common import FitError, Floats, check_choice
from complik._data.datasets import open_dataset
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.copulas.copulas import Copula
from complik._models.copulas.margins import MARGINS, Counts
from complik._objectives.base import Objective
from complik._objectives.link import Link
from complik._parameters.domains import POSITIVE
from complik._parameters.space import Parameter, ParameterSpace
from complik._structure.pairs import PairRule


class CopulaRegression(Clustered[ClusterFit]):
    """Margins that follow a generalised linear model, and one copula for every pair in a group.

    Parameters
    ----------
    formula, data, groups, pairs, component, a, cluster_weights, weights, weight_type, missing
        As `MultivariateProbit` takes them.
    margin : {"normal", "gamma", "bernoulli", "poisson", "negative-binomial"}
        The links are the identity, the logit for Bernoulli margins, and otherwise the log. Normal
        margins add ``sigma2``. Gamma and negative binomial ones add ``dispersion``, the multiple of
        the squared mean in their variance.
    copula : {"gaussian", "clayton", "frank", "gumbel"}
        Its parameter is ``theta``, which for the Gaussian copula is a correlation.
    """

    _fit_type = ClusterFit
    _link = Link.shared(0)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        margin: str = "normal",
        copula: str = "gaussian",
        pairs: str | PairRule | None = None,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        check_choice("margin", margin, MARGINS)
        self._margin_name, self._margin, self._copula = (
            margin,
            MARGINS[margin],
            Copula.named(copula),
        )
        self._binary, self._discrete = margin == "bernoulli", isinstance(self._margin, Counts)
        self._data = dataset = open_dataset(formula, data, self._binary)
        if not self._binary:
            self._margin.check(
                dataset.response.column.dense(), dataset.response.name, dataset.index
            )
        self._density = self._copula.density("Discrete" if self._discrete else "Continuous")
        self._group(groups, weights, weight_type, missing)
        coefficients, _ = self._read_design(margin == "normal")
        theta, start = self._copula.parameter(self._clusters.sizes)
        margins = self._margin.start(self._working_y(self._y), self._design, self._offset)
        self._start, name = np.append(margins, start), self._margin.dispersion
        own = [theta] if name is None else [Parameter(name, POSITIVE, self._scale**2), theta]
        space = ParameterSpace(coefficients, own)
        self._compose(space, self._choose_pairs(pairs), component, cluster_weights, a)

    def _marginal_count(self, space: ParameterSpace) -> int:
        return space.size - 1

    def _objective_for(self, y: Floats) -> Objective:
        data = [1.0 * (y == 0)] if self._density.name.startswith("Discrete") else []
        designs = [self._design] + [np.ones((len(y), 1))] * (self._margin.dispersion is not None)
        pairs = self._pair_sum(data, constants=-np.log(self._scale))
        name = f"{self._margin_name} {self._copula.scale}"
        return pairs.with_margins(name, [self._working_y(y)], designs, [self._offset])

    def _spare_starts(self) -> list[Floats]:
        return [np.append(self._start[:-1], 1.02 if self._copula.name == "gumbel" else 0.02)]

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        mean, variance = self._margin.moments(predictor, *phi[self._design.shape[1] : -1])
        return self._shift + self._scale * mean, self._scale**2 * variance

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        u = np.clip(self._copula.draw(self._clusters.sizes, phi[-1], rng), 1e-300, 1 - 1e-16)
        y = self._margin.quantile(u, self._predictor(phi), *phi[self._design.shape[1] : -1])
        return self._shift + self._scale * y

    def _advice(self, error: FitError) -> str:
        vanishing = self._discrete and (error.params or {}).get("dispersion", 1) < 1e-3
        return " The counts may vary no more than margin='poisson' allows." * vanishing

    def _facts(self) -> list[tuple[str, str]]:
        response, *rest = super()._facts()
        margins = ("Margins", f"{self._margin_name}, {self._margin.link} link")
        return [response, margins, ("Copula", self._copula.name), *rest]

    def _notes(self, phi: Floats) -> list[str]:
        return [f"The copula's Kendall's tau is {self._copula.kendall_tau(phi[-1]):.3f}."]
