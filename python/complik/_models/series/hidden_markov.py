"""A Markov chain that is seen through noise."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import takewhile
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Array, FitError, Floats, InputError, check_choice, check_count, listed
from complik._data.datasets import Arrays, open_dataset
from complik._data.responses import check_counts
from complik._data.sequences import in_order, read_labels
from complik._inference.dependence import Serial
from complik._inference.problem import Problem
from complik._inference.solver import best_start
from complik._models.base import Simulable
from complik._models.series.markov_chain import ChainFit
from complik._native import core
from complik._objectives.chain_sum import HiddenSum, complete_runs
from complik._objectives.total import Total
from complik._parameters.domains import NOT_NEGATIVE, POSITIVE, PROBABILITY
from complik._parameters.jets import Jet
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace, Shares
from complik._parameters.transitions import (
    draw_states,
    free_matrix,
    stationary,
    transition_parameters,
)
from complik._results.plots import axes_or_new
from complik._structure.units import joint_codes, row_of_each

#: How each family draws a value for each row of a state's own parameters.
_EMISSIONS: dict[str, Callable[[Floats, np.random.Generator], Array]] = {
    "gaussian": lambda own, rng: rng.normal(own[:, 0], own[:, 1] ** 0.5),
    "poisson": lambda own, rng: rng.poisson(own[:, 0]),
    "categorical": lambda own, rng: (own[:, ::-1].cumsum(axis=1) > rng.random((len(own), 1))).sum(
        1
    ),
}
_MOST_STATES, _MOST_LEVELS, _STARTS = 6, 30, 8


def _lasting_spacings(y: Floats) -> list[int]:
    """Return 1, and the longer spacings at which values keep much of their dependence.

    Successive values of a persistent chain seldom straddle a change, and say little of its rate.
    """
    y = y[:100_000]
    edges = np.unique(np.quantile(np.append(y[~np.isnan(y)][::7], 0), [0.1, 0.35, 0.65, 0.9]))
    size = len(edges) + 1
    classes = np.where(np.isnan(y), size, np.searchsorted(edges, y, "left"))

    def dependence(lag: int) -> float:
        """Return Pearson's mean square contingency, less what chance could give."""
        cells = np.bincount(classes[lag:] * (size + 1) + classes[:-lag], minlength=(size + 1) ** 2)
        table = cells.reshape(size + 1, -1)[:-1, :-1]
        total = max(int(table.sum()), 1)
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / total + 1e-9
        return float((((table - expected) ** 2 / expected).sum() - (size - 1) ** 2) / total)

    least = max(dependence(1) / 3, size**2 / len(y))
    lags = (lag for lag in (8, 32, 128, 512, 2048) if 20 * lag < len(y))
    return [1, *takewhile(lambda lag: dependence(lag // 2) > least, lags)]


class HiddenFit(ChainFit):
    """A fitted `HiddenMarkov`."""

    def predict(self, new_data: Any = None) -> pd.DataFrame:
        """Return each state's probability at each time, given the whole of the fitted sequence."""
        if new_data is not None:
            raise InputError("For another sequence, build its model and fit with fixed=fit.params.")
        model, phi = self.model, self._estimate.solution.phi
        y, matrix = model._working_y(model._y), model._matrix(phi)
        densities = core.emission_densities(model._family, model._own(phi), np.nan_to_num(y)).T
        seen = np.where(np.isnan(y)[:, None], 1, np.maximum(densities, 1e-200))
        found = core.smooth_chain(seen, matrix.value, stationary(matrix).value)
        return pd.DataFrame(found, model._index, model._states)

    def plot(self, kind: str = "states", ax: Any = None, **options: Any) -> Any:
        """Draw the values by their likeliest ``"states"``, the ``"transitions"``, or a profile."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"states": self._plot_states, **super()._plots()}

    def _plot_states(self, ax: Any, **style: Any) -> Any:
        ax, y, likeliest = axes_or_new(ax), self.model._y, self.predict().to_numpy().argmax(axis=1)
        for state in self.model._states:
            at = np.flatnonzero(likeliest == state)
            ax.plot(at, y[at], ".", label=f"state {state}", **style)
        ax.set(xlabel="position", ylabel="value")
        ax.legend(loc="upper right")
        return ax


class HiddenMarkov(Simulable[HiddenFit]):
    """A stationary hidden chain, whose states are numbered by their means. Use `from_arrays`."""

    _fit_type = HiddenFit
    _shift, _scale = 0.0, 1.0
    _family: str
    _length: int
    _states: pd.Index

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError("Use HiddenMarkov.from_arrays(y, states=...).")

    @classmethod
    def from_arrays(
        cls,
        y: Any,
        states: int = 2,
        family: str = "gaussian",
        *,
        likelihood: str | None = None,
        spacings: Sequence[int] | None = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from evenly spaced values.

        Parameters
        ----------
        y : array_like
            A missing value drops the runs that hold it.
        states : int
            From 2 to 6.
        family : {"gaussian", "poisson", "categorical"}
            After ``p[i,j]`` come each state's ``mean[k]`` and ``variance[k]``; its ``rate[k]``; or
            ``emit[k,level]`` for each level after the first.
        likelihood : {"pairwise", "triplewise"}, optional
            Of each two or three successive values. Pairs do not identify categorical emissions, so
            there the default is triples.
        spacings : list of int, optional
            The steps between a run's values. The default is 1, and also 8, 32 and so on if the
            series' dependence lasts that long.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        HiddenMarkov
        """
        check_choice("family", family, _EMISSIONS)
        check_choice("likelihood", likelihood, ("pairwise", "triplewise", None))
        if check_count("states", states, 2) > _MOST_STATES:
            raise InputError(f"There can be at most {_MOST_STATES} states.")
        self = cls.__new__(cls)
        self._family, self._states = family, pd.RangeIndex(states)
        self._length = (
            3 if likelihood == "triplewise" or (likelihood, family) == (None, "categorical") else 2
        )
        self._set_up(in_order(y), spacings, missing)
        return self

    def _set_up(self, y: Any, spacings: Any, missing: str) -> None:
        self._index = y.index if isinstance(y, pd.Series) else None
        own: list[Parameter | Shares]
        if self._family == "categorical":
            self._sequence = read_labels(y, missing, _MOST_LEVELS)
            self._y, levels = self._sequence.codes, self._sequence.levels[1:]
            own = [
                Shares([Parameter(f"emit[{k},{c}]", PROBABILITY) for c in levels])
                for k in self._states
            ]
        else:
            self._data = data = open_dataset(Arrays(y, None, None), None, False)
            found, self._y = data.examine()[0], data.response.column.dense()
            data.apply_missing_rule(missing, data.size - found.complete)
            if found.lowest[1] == found.highest[1]:
                raise FitError("y is constant, so there is no estimate of its dependence.")
            if self._family == "poisson":
                check_counts(self._y, "y", data.index)
                own = [Parameter(f"rate[{k}]", NOT_NEGATIVE) for k in self._states]
            else:
                self._shift, self._scale = (
                    float(found.mean[1]),
                    float(found.covariance[1, 1]) ** 0.5,
                )
                own = [
                    parameter
                    for k in self._states
                    for parameter in (
                        Parameter(f"mean[{k}]", scale=self._scale, origin=self._shift),
                        Parameter(f"variance[{k}]", POSITIVE, self._scale**2),
                    )
                ]
        self.n_dropped = int(np.isnan(self._y).sum())
        if spacings is None:
            spacings = _lasting_spacings(self._y)
        self._spacings = sorted({check_count("A spacing", x) for x in np.ravel(spacings).tolist()})
        if not any(x % 2 for x in self._spacings):
            raise InputError("spacings needs an odd number, such as 1, to identify the chain.")
        self.nobs, objective = len(self._y) - self.n_dropped, self._objective_for(self._y)
        space = ParameterSpace(NO_COEFFICIENTS, [*transition_parameters(list(self._states)), *own])
        space.repeats_on_bounds = self._length * len(self._spacings)
        dependence = Serial(np.arange(len(self._y)) * 1.0)
        self._problem = Problem(objective, space, dependence, self._starts, self._simulated)

    def _working_y(self, y: Floats) -> Floats:
        return (y - self._shift) / self._scale

    def _matrix(self, phi: Floats) -> Jet:
        return free_matrix(phi, len(self._states))

    def _own(self, phi: Floats) -> Floats:
        return phi[len(self._states) * (len(self._states) - 1) :].reshape(len(self._states), -1)

    def _objective_for(self, y: Floats) -> Total:
        parts, places, z = [], [], self._working_y(y)
        for spacing in self._spacings:
            runs, begins = complete_runs(z, self._length, spacing)
            if runs.size == 0:
                raise InputError(f"y has no run of {self._length} values that are {spacing} apart.")
            parts.append(self._sum_over(runs, spacing))
            places.append(begins)
        return Total(parts, places, len(y))

    def _sum_over(self, runs: Floats, spacing: int) -> HiddenSum:
        summed = partial(HiddenSum, self._family, len(self._states), spacing)
        if self._family == "gaussian":
            constant = -runs.size * np.log(self._scale * np.sqrt(2 * np.pi))
            return summed(runs, np.ones(runs.shape[1]), constant=constant)
        which = reduce(joint_codes, runs.astype(int))
        runs, counts = runs[:, row_of_each(which)], 1.0 * np.bincount(which)
        constant = -(special.gammaln(runs + 1) @ counts).sum() * (self._family == "poisson")
        return summed(runs, counts, which, constant=constant)

    def _starts(self) -> list[Floats]:
        return [self._best_start]

    @cached_property
    def _best_start(self) -> Floats:
        """Climb from states that split the values at several sets of quantiles."""
        k, rng, starts = len(self._states), np.random.default_rng(0), []
        y = self._working_y(self._y[~np.isnan(self._y)])
        y = np.sort(y[:: len(y) // 20_000 + 1])
        for trial in range(_STARTS * (k - 1)):
            edges = np.arange(1, k) / k if trial == 0 else np.sort(rng.uniform(0.04, 0.96, k - 1))
            parts = [part if len(part) else y for part in np.split(y, (edges * len(y)).astype(int))]
            if self._family == "categorical":
                counts = [
                    np.bincount(
                        part.astype(int), minlength=int(self._y[~np.isnan(self._y)].max()) + 1
                    )
                    for part in parts
                ]
                own = [
                    (0.5 * x / x.sum() + 0.5 * rng.dirichlet(np.full(len(x), 2)))[1:]
                    for x in counts
                ]
            elif self._family == "poisson":
                own = [
                    np.array([0.8 * part.mean() + 0.2 * y.mean() + 0.01 * j])
                    for j, part in enumerate(parts)
                ]
            else:  # One start has states that differ in their spread alone.
                own = [
                    np.array([0, 0.4 * 3**j] if trial == 1 else [0.9 * x.mean(), x.var() + 0.15])
                    for j, x in enumerate(parts)
                ]
            leaving = 0.6 if trial % 4 == 3 else 0.2 / self._spacings[-1] ** (trial % 4 / 2)
            starts.append(np.concatenate([np.full(k * (k - 1), leaving / (k - 1)), *own]))
        phi = best_start(self._problem.objective, self._problem.space, starts)
        # With other means, such as a user's, a transition of 0 could take ages to leave that bound.
        phi[: k * (k - 1)] = 0.9999 * phi[: k * (k - 1)] + 1e-4 / k
        return self._ordered(phi)

    def _ordered(self, phi: Floats) -> Floats:
        """Return the same model, with its states numbered by their means."""
        rows, leaving = self._own(phi), ~np.eye(len(self._states), dtype=bool)
        levels = np.arange(1, rows.shape[1] + 1)
        order = np.argsort(
            rows @ levels if self._family == "categorical" else rows[:, 0], kind="stable"
        )
        if (order == self._states).all():
            return phi
        return np.append(self._matrix(phi).value[np.ix_(order, order)][leaving], rows[order])

    def _advice(self, error: FitError) -> str:
        if self._family == "categorical" and self._length == 2:
            return " Pairs do not identify categorical emissions: use likelihood='triplewise'."
        return " The data may support fewer states."

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        matrix = self._matrix(phi)
        if np.isnan(first := stationary(matrix).value).any():
            raise InputError("These transitions have more than one stationary law.")
        own = self._own(phi)[draw_states(matrix.value, first, len(self._y), rng)]
        return 0 * self._y + self._shift + self._scale * _EMISSIONS[self._family](own, rng)

    def _present(self, y: Floats) -> Any:
        return (
            self._sequence.present(y)
            if self._family == "categorical"
            else self._data.wrap_response(y)
        )

    def _criterion(self) -> str:
        return f"{'pairwise' if self._length == 2 else 'triplewise'} likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        return [
            ("States", f"{len(self._states)}, with {self._family} emissions"),
            ("Spacings", listed(self._spacings)),
        ]

    def _terms(self) -> dict[str, Any]:
        return {
            "components": (self._length, self._family),
            "rows": np.nan_to_num(self._y),
            "pairs": self._spacings,
        }
