"""Observations of a latent autoregression."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from complik._common import Array, FitError, Floats, InputError, check_choice
from complik._data.sequences import in_order
from complik._data.tables import Table, is_table, read_vector
from complik._data.times import in_days
from complik._inference.dependence import Dependence, Serial
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.families import Family, Normal, choose_family
from complik._models.latent import LatentRegression, ResponseSampler
from complik._objectives.link import Term
from complik._parameters.domains import NOT_NEGATIVE, Domain
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter, ParameterSpace
from complik._results.plots import axes_or_new, literal
from complik._simulation.clusters import autoregression
from complik._simulation.draws import Sampler
from complik._structure.pairs import Lags, PairRule


def _posterior(
    times: Floats, phi: float, variance: float, precisions: Floats, pulls: Floats
) -> Floats:
    """Return the states' means and variances, given normal observations, at sorted times."""
    kept = phi ** np.diff(times)
    scale = 1 / (variance * np.maximum(1 - kept**2, 1e-12))
    diagonal = precisions + np.append(1 / variance, scale) + np.append(kept**2 * scale, 0)
    if len(times) == 1:
        return np.array([pulls, [1]]) / diagonal
    beside = -kept * scale
    forward, backward = (linalg.lapack.dpttrf(diagonal[::k], beside[::k])[0][::k] for k in (1, -1))
    mean = linalg.solveh_banded([np.append(0, beside), diagonal], pulls)
    return np.array([mean, 1 / (forward + backward - diagonal)])


class StateFit(ClusterFit):
    """A fitted `StateSpace`."""

    model: StateSpace

    @cached_property
    def _evidence(self) -> tuple[Floats, Floats]:
        """The normal observations that stand for the responses: their precisions and pulls."""
        model, phi = self.model, self._estimate.solution.phi
        times, (rho, variance) = model._times[model._clusters.rows], model._latent(phi)

        def others(precisions: Floats, pulls: Floats) -> Sequence[Floats]:
            mean, spread = _posterior(times, rho, variance, precisions, pulls)
            left = 1 / np.maximum(1 / spread - precisions, 1 / variance)
            return left * (mean / spread - pulls), left

        observed = model._working_y(model._y), model._trials
        return model._family_at(phi).as_normal(observed, model._predictor(phi), variance, others)

    def _states(self, times: Floats) -> Floats:
        model, known = self.model, ~np.isnan(times)
        own, (rho, variance) = (
            model._times[model._clusters.rows],
            model._latent(self._estimate.solution.phi),
        )
        nodes, at = np.unique(np.append(own, times[known]), return_inverse=True)
        if rho < 0 and (np.abs(np.diff(nodes) - np.diff(nodes).round()) > 1e-5).any():
            raise InputError("With a negative phi, times must be whole steps apart.")
        evidence = (1.0 * np.bincount(at[: len(own)], x, len(nodes)) for x in self._evidence)
        steps = np.append(0, np.cumsum(np.diff(nodes).round())) if rho < 0 else nodes
        found = np.full((2, len(times)), np.nan)
        found[:, known] = _posterior(steps, rho, variance, *evidence)[:, at[len(own) :]]
        return found

    def states(self) -> pd.DataFrame:
        """Return the latent state at each row's time, given all the responses.

        Returns
        -------
        pandas.DataFrame
            ``mean`` and ``std_error``, also for rows without a response.
        """
        mean, variance = self._states(self.model._times)
        return self.model._scale * pd.DataFrame(
            {"mean": mean, "std_error": variance**0.5}, self.model._data.index
        )

    def predict(self, new_data: Any = None, kind: str = "smoothed", time: Any = None) -> Any:
        """Return each row's mean response, which for a binomial one is the chance of a success.

        Parameters
        ----------
        new_data : table or array, optional
            Covariates and times, which may lie between or after the fitted ones.
        kind : {"smoothed", "marginal", "linear"}
            Given all the responses; from the covariates alone; or Xβ.
        time : str or array_like, optional
            The new rows' times, if `new_data` does not hold them under the model's name.

        Returns
        -------
        pandas.Series or numpy.ndarray
        """
        check_choice("kind", kind, ("smoothed", "marginal", "linear"))
        if kind == "linear":
            return super().predict(new_data, kind)
        (mean, rows), model, phi = (
            self._new_predictor(new_data),
            self.model,
            self._estimate.solution.phi,
        )
        variance: Any = model._latent(phi)[1]
        if kind == "smoothed":
            times = model._times
            if new_data is not None:
                if (time := model._time_name if time is None else time) is None:
                    raise InputError("Give the new rows' times as time=.")
                table = Table(new_data) if is_table(new_data) else None
                index = pd.RangeIndex(len(mean)) if table is None else table.index
                days = in_days(read_vector(time, "time", table, index), "time")[0]
                times = model._visits.in_unit(days)
            state, variance = self._states(times)
            mean = mean + state
        return rows.wrap(
            model._shift + model._scale * model._family_at(phi).moments(mean, variance)[0], kind
        )

    def plot(self, kind: str = "smoothed", ax: Any = None, **options: Any) -> Any:
        """Draw the responses' ``"smoothed"`` means, the ``"residuals"``, or a profile."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"smoothed": self._plot_smoothed, **super()._plots()}

    def _plot_smoothed(self, ax: Any, **style: Any) -> Any:
        model, ax = self.model, axes_or_new(ax)
        given, order = model._given_times, np.argsort(model._times)
        times = given.to_numpy() if given.dtype.kind == "M" else model._times
        shares = model._y / (1 if model._trials is None else model._trials)
        ax.plot(times[model._clusters.rows], shares, ".", color="0.6", label="observed")
        ax.plot(times[order], np.asarray(self.predict())[order], **{"label": "smoothed", **style})
        ax.set(
            xlabel=literal(model._time_name or "time"), ylabel=literal(model._data.response.name)
        )
        ax.legend()
        return ax


class StateSpace(LatentRegression[StateFit], Clustered[StateFit]):
    """Responses that are independent given Xβ + Z, where Z is a stationary AR(1).

    Over one unit of time, Z is multiplied by ``phi`` and gains noise of variance ``sigma2``.

    Parameters
    ----------
    formula : str
    data : pandas, polars or pyarrow table
    time : str or array_like, optional
        Numbers or dates, evenly spaced or not. The default is the rows' order, by date if
        dates label them.
    family : {"gaussian", "binomial", "poisson"}
        Gaussian responses add noise of variance ``sigma2_obs``.
    link, trials
        As `PairwiseGLMM` takes them.
    pairs : Lags, Within, Pairs or "all", optional
        The default is ``Lags(5)``.
    component : {"marginal", "conditional"}
        log f(r, s), or log f(r | s) + log f(s | r).
    missing : {"drop", "raise"}
        Whether a row with a missing value is a gap, or an error.
    """

    _fit_type = StateFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        time: Any = None,
        family: str = "gaussian",
        link: str | None = None,
        trials: Any = None,
        pairs: str | PairRule | None = None,
        component: str = "marginal",
        missing: str = "drop",
    ) -> None:
        self._family = choose_family(family, link, ("gaussian", "binomial", "poisson"))
        usable, size = self._open(formula, data, trials), self._data.size
        self._time_name = time if isinstance(time, str) else None
        if time is None:
            places = in_order(pd.Series(np.arange(size), self._data.index))
            time = places.to_numpy().argsort()
        given = self._data.vector(time, "time")
        self._group(
            np.zeros(size, int),
            None,
            "auto",
            missing,
            given.set_axis(self._data.row_labels),
            usable,
        )
        coefficients, plain = self._read_responses()
        lagged, rho, start = self._geometric(signed=True)
        self._given_times = given
        self._times = self._visits.in_unit(in_days(given, "time")[0])
        self._link = replace(lagged, parts=[*lagged.parts, Term(1, 2), Term(2, 2)], amplitude=1)
        most = self._most_variance(50)
        noise = Domain(0.0, most, upper_closed=most < np.inf)
        variance = Parameter("sigma2", noise, self._scale**2, power=0.25 * self._binary)
        own = [rho._replace(name="phi"), variance]
        own += [Parameter("sigma2_obs", NOT_NEGATIVE, self._scale**2)] * self._is_normal
        self._start = self._moment_start(plain, start, rho.domain.lower < 0)
        listed = self._choose_pairs(Lags(5) if pairs is None else pairs)
        self._compose(ParameterSpace(coefficients, own), listed, component)

    def _moment_start(self, plain: Floats, typical: float, signed: bool) -> Floats:
        """Match the covariances of the first few lags. A `typical` phi halves in a usual gap."""
        scores, weights = self._site_scores(plain, slice(50_000))
        lags = np.arange(1, min(6, len(scores)))
        found = np.array([scores[k:] @ scores[:-k] / (weights[k:] @ weights[:-k]) for k in lags])
        found = found if self._is_normal else self._family.latent_covariance(found)
        steps = np.linspace(-0.95, 0.95, 20)[10 * (not signed) :]
        curves = steps[:, None] ** lags
        sizes = np.clip(
            curves @ found / ((curves**2).sum(axis=1) + 1e-9), 0.05, 0.9 if self._is_normal else 5
        )
        best = ((sizes[:, None] * curves - found) ** 2).sum(axis=1).argmin()
        rho, variance = np.copysign(typical ** -np.log2(abs(steps[best])), steps[best]), sizes[best]
        own = [rho, variance * (1 - rho**2), *[1 - variance] * self._is_normal]
        return np.append(self._widened(plain, self._family, variance), own)

    def _link_values(self, values: list[Jet]) -> Sequence[Jet]:
        rho, innovation, *noise = values
        variance = innovation * (-(1 - rho * rho).log()).exp()
        return [rho, variance, sum(noise, variance)]

    def _latent(self, phi: Floats) -> tuple[float, float]:
        rho, innovation = phi[self._design.shape[1] :][:2]
        return rho, innovation / (1 - rho**2)

    def _family_at(self, phi: Floats) -> Family:
        return Normal(phi[-1]) if self._is_normal else self._family

    def _dependence(self, space: ParameterSpace) -> Dependence:
        return Serial(self._link.attributes[:, 0])

    def _units(self) -> Array:
        return np.arange(self.nobs)

    def _sampler(self, phi: Floats) -> Sampler:
        states = autoregression(self._clusters, self._link.attributes[:, 0], *self._latent(phi))
        return ResponseSampler(states, self._family_at(phi), self._predictor(phi), self._trials)

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        return self._response_moments(phi, predictor, self._latent(phi)[1])

    def _advice(self, error: FitError) -> str:
        named = any(name in ("phi", "sigma2", "sigma2_obs") for name in error._names)
        return (
            " The series may have no serial dependence, or a trend that the formula lacks." * named
        )

    def _facts(self) -> list[tuple[str, str]]:
        own = [("Family", self._family.name), ("Time", self._visits.describe())]
        return [("Response", self._data.response.describe()), *own, *self._pair_facts()]

    def _notes(self, phi: Floats) -> list[str]:
        spans = -np.ptp(self._link.attributes) * np.log(abs(self._latent(phi)[0]) + 1e-300)
        note = f"The series spans only {spans:.0f} times its memory, so intervals may be short."
        return [note] * bool(spans < 50)
