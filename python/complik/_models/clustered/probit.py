"""Binary and ordinal responses that are cut from correlated normals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Array, Floats, InputError, check_choice
from complik._data.datasets import open_dataset
from complik._data.design import Design
from complik._data.tables import number_levels
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.families import Probit
from complik._objectives.base import Objective
from complik._objectives.link import Link
from complik._objectives.pair_sum import Density, Part
from complik._parameters.domains import CORRELATION
from complik._parameters.space import Coefficients, Parameter, ParameterSpace
from complik._parts import total
from complik._results.summary import indefinite_note
from complik._simulation.clusters import autoregression, draw_correlated
from complik._simulation.exchangeable import correlation_domain, draw_exchangeable
from complik._structure.pairs import PairList, PairRule
from complik._structure.units import stable_order

#: Stands for an infinite limit.
FAR = 1e6
_MOST_OCCASIONS = 60


class MultivariateProbit(Clustered[ClusterFit]):
    """Y = 1{Xβ + Z > 0}, for standard normals Z that are correlated within each group.

    A response with more than two levels is ordinal: P(Y ≤ level k) = Φ(cut[k] - Xβ), with no
    intercept.

    Parameters
    ----------
    formula : str
        An ordinal response holds numbers, or is a categorical whose levels are in order.
    data : pandas, polars or pyarrow table
    groups : str, list of str or array_like
        Labels the independent clusters.
    time : str or array_like, optional
        Each row's time. The default is the order of each group's rows.
    correlation : {"exchangeable", "ar1", "unstructured"}
        ``rho``; rho^|t - s|; or ``rho[s,t]`` for each two of the sorted times, numbered from 0.
    pairs : "all", Lags, Within or Pairs, optional
        The default is all, unless the groups have hundreds of rows and 5e7 pairs.
    component : {"marginal", "conditional"}
        log f(r, s), or log f(r | s) + log f(s | r).
    a : float or "optimal"
        Subtracts a q Σ log f(s) from each group of q.
    cluster_weights : {"auto", "none", "size"}
        Each pair has weight 1, or 1 / (q - 1) with a lone response adding its margin. ``"auto"`` is
        the second if the groups differ in size.
    weights : str or array_like, optional
        One for each row, and the same throughout a group.
    weight_type : {"auto", "frequency", "sampling"}
        Whether a weight counts copies of a group. ``"auto"`` says so if all are whole numbers.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _fit_type = ClusterFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        time: Any = None,
        correlation: str = "exchangeable",
        pairs: str | PairRule | None = None,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        check_choice("correlation", correlation, ("exchangeable", "ar1", "unstructured"))
        self._correlation, self._data = correlation, open_dataset(formula, data, "ordinal")
        self._binary = self._data.response.levels is None
        self._density = Density("ProbitPair" if self._binary else "OrdinalPair")
        self._group(groups, weights, weight_type, missing, time)
        coefficients, start = self._read_margins()
        listed = self._choose_pairs(pairs, correlation == "ar1")
        self._link = Link.shared(0)
        if correlation == "unstructured":
            listed = self._every_pair(listed)
            own, starts = self._unstructured(listed)
        elif correlation == "ar1":
            self._link, rho, starts = self._geometric(signed=True)
            own = [rho]
        else:
            own, starts = [Parameter("rho", correlation_domain(self._clusters.sizes))], 0.3
        self._start = np.append(start, np.broadcast_to(starts, len(own)))
        self._compose(ParameterSpace(coefficients, own), listed, component, cluster_weights, a)

    def _read_margins(self) -> tuple[Coefficients, Floats]:
        coefficients, _ = self._read_design(False)
        if self._binary:
            return coefficients, Probit().independent_fit(self._y, None, self._design, self._offset)
        codes, used = number_levels(self._y, "levels in use")
        counts = total(("counts", len(used)), np.bincount(codes, minlength=len(used)))
        if len(used) < 2:
            raise InputError("The rows in use have only one level of the response.")
        self._y, self._levels = 1.0 * codes, self._data.response.levels[used.astype(int)]
        # The constant column has served to centre the others, and the cuts take its place.
        self._design, cuts = self._design[:, 1:], len(used) - 1
        basis = np.eye(self._design.shape[1] + cuts)
        basis[:-cuts, :-cuts], basis[-cuts:, :-cuts] = (
            coefficients.basis[1:, 1:],
            -coefficients.basis[0, 1:],
        )
        names = [*coefficients.names[1:], *(f"cut[{k}]" for k in range(cuts))]
        start = special.ndtri(np.cumsum(counts)[:-1] / counts.sum()) + self._offset.mean()
        return Coefficients(names, basis), np.append(np.zeros(self._design.shape[1]), start)

    def _unstructured(self, listed: PairList) -> tuple[list[Parameter], float]:
        self._occasions, times = self._visits.occasions(self._clusters, _MOST_OCCASIONS)
        self._times, self._cells = len(times), np.triu_indices(len(times), 1)
        classes = self._class_of(listed)
        order = stable_order(classes)
        parts = np.split(order, np.cumsum(np.bincount(classes, minlength=len(self._cells[0])))[:-1])
        self._classes = [listed.take(part) for part in parts]
        return [Parameter(f"rho[{s},{t}]", CORRELATION) for s, t in np.transpose(self._cells)], 0.3

    def _class_of(self, pairs: PairList) -> Array:
        count = self._times
        numbers = np.zeros((count, count), int)
        numbers[self._cells] = np.arange(len(self._cells[0]))
        return (numbers + numbers.T)[self._occasions[pairs.first], self._occasions[pairs.second]]

    def _pair_parts(self, weights: Floats) -> list[Part]:
        if self._correlation != "unstructured":
            return super()._pair_parts(weights)
        return [
            Part(own, weights, self._link, np.array([k])) for k, own in enumerate(self._classes)
        ]

    def _objective_for(self, y: Floats) -> Objective:
        if self._binary:
            return self._pair_sum([y], self._design, self._offset)
        # A response's two variables are the cuts on either side of it, less its predictor.
        cuts, sides = len(self._levels) - 1, y.astype(int)[:, None] + np.array([-1, 0])
        finite = (sides >= 0) & (sides < cuts)
        design = np.concatenate(
            [-self._design[:, None] * finite[..., None], sides[..., None] == np.arange(cuts)],
            axis=2,
        )
        return self._pair_sum([], design, np.where(finite, -self._offset[:, None], [-FAR, FAR]))

    def _cuts(self, phi: Floats) -> Floats:
        if self._binary:
            return np.zeros(1)
        cuts = phi[self._design.shape[1] : self._problem.marginal]
        if (np.diff(cuts) < 0).any():
            raise InputError("The cuts must be in increasing order.")
        return cuts

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        rho, clusters = phi[self._problem.marginal :], self._clusters
        if self._correlation == "unstructured":
            noise = draw_correlated(clusters, rho[self._class_of(self._every_pair(None))], rng)
        elif self._correlation == "ar1":
            noise = (
                autoregression(clusters, self._link.attributes[:, 0], rho[0], 1.0)
                .draw(rng, 1, 1)
                .ravel()
            )
        else:
            noise = draw_exchangeable(clusters.sizes, rho[0], rng)
        return 1.0 * np.searchsorted(self._cuts(phi), self._predictor(phi) + noise)

    def _present(self, y: Floats) -> Any:
        if self._binary:
            return super()._present(y)
        codes = np.nan_to_num(self._by_row(y), nan=-1).astype(int)
        values: Any = pd.Categorical.from_codes(codes, self._levels, ordered=True)
        values = np.asarray(values) if self._levels.dtype.kind in "iuf" else values
        index = self._data.index
        return values if index is None else pd.Series(values, index, name=self._data.response.name)

    def _new_predictor(self, design: Design, rows: int, phi: Floats) -> Floats:
        if self._binary:
            return super()._new_predictor(design, rows, phi)
        theta, p = self._problem.space.natural(phi), self._design.shape[1]
        return design.predictor(np.append(0, theta[:p]), (rows,))

    def _prediction(self, predictor: Floats, phi: Floats, rows: Any) -> Any:
        if self._binary:
            return super()._prediction(predictor, phi, rows)
        chances = self._chances(predictor, self._problem.space.natural(phi))
        return pd.DataFrame(chances, rows.index, self._levels)

    def _chances(self, predictor: Floats, values: Floats) -> Floats:
        return np.diff(
            special.ndtr(np.r_[-np.inf, self._cuts(values), np.inf] - predictor[:, None])
        )

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        chances = self._chances(predictor, phi)
        scores = np.arange(chances.shape[1])
        mean = chances @ scores
        return mean, (chances * (scores - mean[:, None]) ** 2).sum(axis=1)

    def _facts(self) -> list[tuple[str, str]]:
        by = "" if self._correlation == "exchangeable" else f", by {self._visits.describe()}"
        levels = [] if self._binary else [("Levels", " < ".join(map(str, self._levels)))]
        response, *rest = super()._facts()
        return [response, *levels, ("Correlation", self._correlation + by), *rest]

    def _notes(self, phi: Floats) -> list[str]:
        if self._correlation != "unstructured":
            return []
        matrix = np.eye(self._times)
        matrix[self._cells] = phi[self._problem.marginal :]
        return indefinite_note(matrix)
