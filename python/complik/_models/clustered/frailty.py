"""Repeated counts with a gamma frailty that drifts."""

from typing import Any

import numpy as np

from complik._common import FitError, Floats, InputError
from complik._data.datasets import open_dataset
from complik._data.responses import check_counts
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.copulas.margins import NegativeBinomial
from complik._objectives.base import Objective
from complik._objectives.pair_sum import Density
from complik._parameters.domains import POSITIVE
from complik._parameters.space import Parameter, ParameterSpace
from complik._simulation.clusters import draw_frailties
from complik._structure.pairs import PairRule

#: A pair costs as many steps as its smaller count.
_LARGEST = 10**6


class GammaFrailtyCounts(Clustered[ClusterFit]):
    """Poisson counts with mean Z exp(Xβ), where the frailty Z is gamma and varies over time.

    Z has mean 1, variance ``frailty_var`` and correlation rho^|t - s|, so the margins are negative
    binomial (Henderson and Shimakura 2003).

    Parameters
    ----------
    formula, data, groups, time, pairs, component, a, cluster_weights, weights, weight_type, missing
        As `MultivariateProbit` takes them. Counts can be up to a million.
    """

    _fit_type = ClusterFit
    _density = Density("FrailtyPair", noise=1e-11)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        time: Any = None,
        pairs: str | PairRule | None = None,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        self._data = dataset = open_dataset(formula, data, False)
        check_counts(dataset.response.column.dense(), dataset.response.name, dataset.index)
        self._group(groups, weights, weight_type, missing, time)
        coefficients, _ = self._read_design(False)
        if self._y.max() > _LARGEST:
            raise InputError(f"Counts can be at most {_LARGEST:,}. Use CopulaRegression.")
        self._link, rho, start = self._geometric(signed=False)
        self._start = np.append(
            NegativeBinomial().start(self._y, self._design, self._offset), start
        )
        space = ParameterSpace(coefficients, [Parameter("frailty_var", POSITIVE), rho])
        self._compose(space, self._choose_pairs(pairs, True), component, cluster_weights, a)

    def _marginal_count(self, space: ParameterSpace) -> int:
        return space.size - 1

    def _objective_for(self, y: Floats) -> Objective:
        designs = self._design, np.ones((len(y), 1))
        return self._pair_sum([y]).with_margins("frailty", [y], designs, [self._offset])

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        return NegativeBinomial().moments(predictor, phi[-2])

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        frailties = draw_frailties(
            self._clusters, self._link.attributes[:, 0], phi[-2], phi[-1], rng
        )
        return 1.0 * rng.poisson(frailties * np.exp(self._predictor(phi)))

    def _advice(self, error: FitError) -> str:
        vanishing = error.params is not None and error.params["frailty_var"] < 1e-3
        return " The counts may vary no more than Poisson counts do." * vanishing

    def _facts(self) -> list[tuple[str, str]]:
        response, *rest = super()._facts()
        return [response, ("Correlation", f"rho^|t - s|, by {self._visits.describe()}"), *rest]
