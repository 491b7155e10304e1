"""Regressions on independent clusters."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Floats, InputError
from complik._data.datasets import open_dataset
from complik._data.tables import Table, named_columns
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.regression import Regression
from complik._objectives.link import NONE, Feature, Link, Term
from complik._parameters.domains import Domain
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter, ParameterSpace
from complik._parts import across
from complik._results.fit import Fit
from complik._structure.pairs import Lags, PairList, PairRule, select_pairs
from complik._structure.partners import Partners, too_many_pairs
from complik._structure.units import group_codes
from complik._structure.visits import LEAST_GAP, Visits, least_gap, usual_gap


class Clustered[FitType: Fit[Any]](Regression[FitType]):
    """Rows in groups, and perhaps in order of time within each."""

    _visits: Visits

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        if arguments.get("groups") is None:
            return super()._kept_whole(arguments, table)
        return [named_columns(arguments["groups"], table)]

    def _group(
        self,
        groups: Any,
        weights: Any,
        weight_type: str,
        missing: str,
        time: Any = None,
        usable: Any = True,
    ) -> None:
        """Choose the rows, and sort them into clusters."""
        data = self._data
        labels = data.vector(groups, "groups")
        times = None if time is None else data.vector(time, "time")
        usable = usable if times is None else usable & times.notna().to_numpy()
        self._keep_rows(group_codes(labels), usable, missing, weights, weight_type)
        self._clusters, self._visits = Visits.arrange(self._clusters, labels, times)

    def _choose_pairs(self, pairs: Any, by_time: bool = False) -> PairList | None:
        """Read `pairs=`. The default is all of them, unless clusters are very large."""
        sizes = self._clusters.sizes
        if pairs is None and too_many_pairs(sizes @ (sizes - 1) // 2, self.nobs):
            pairs = Lags(50) if by_time else Partners([self._clusters.unit], self._row_keys())
        self._rule = "all" if pairs is None else pairs
        if isinstance(self._rule, str) and self._rule == "all":
            return None
        return select_pairs(self._rule, self._visits.sites(self._clusters, self._data.size))

    def _every_pair(self, listed: PairList | None) -> PairList:
        """Return the chosen pairs as a list, for densities that differ from pair to pair."""
        return listed or self._choose_listed(Lags(max(int(self._clusters.sizes.max()) - 1, 1)))

    def _choose_listed(self, rule: PairRule) -> PairList:
        return rule._select(self._visits.sites(self._clusters, self._data.size))

    def _geometric(self, signed: bool) -> tuple[Link, Parameter, float]:
        """Return the link of a correlation rho^|t - s|, that parameter, and a start."""
        self._visits = self._visits.in_fitting_unit(self._clusters)
        times, gaps = self._visits.distinct_times(self._clusters)
        link = Link([Term(0, NONE, Feature.LAG)], times[:, None], curve="geometric", shape=0)
        # A negative rho needs whole lags, and the slope at 0 is infinite for a lag below 1.
        whole = across("whole gaps", bool((gaps == gaps.round()).all()), all)
        steps = (least_gap(gaps) == 1) & whole
        domain = Domain(-1.0 if signed and steps else 0.0, 1.0, steps and not signed, not signed)
        if not LEAST_GAP <= (typical := usual_gap(gaps)) <= 1e6:
            raise InputError(
                "The correlation is over one unit of time, but rows are "
                f"about {typical:.3g} apart. Rescale the times, so that this gap is near 1."
            )
        return link, Parameter("rho", domain), 0.5 ** (1 / typical)


class PairwiseRegression(Clustered[ClusterFit]):
    """A linear predictor, and further parameters that all pairs share."""

    _fit_type = ClusterFit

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
        self._data = open_dataset(formula, data, self._binary)
        self._group(groups, weights, weight_type, missing)
        coefficients, start = self._read_design(not self._binary)
        parameters, starts = zip(*self._shared(self._scale), strict=True)
        self._start = np.append(start, starts)
        self._link = Link.shared(*range(len(self._link_values(Jet.variables(starts)))))
        space = ParameterSpace(coefficients, parameters)
        self._compose(space, self._choose_pairs(None), component, cluster_weights, a)

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        shared = phi[self._design.shape[1] :]
        return self._shift + self._scale * self._draw(self._predictor(phi), shared, rng)
