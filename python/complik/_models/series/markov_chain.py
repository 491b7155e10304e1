"""A Markov chain that is seen directly."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import Array, FitError, Floats, InputError, check_choice, listed
from complik._data.sequences import Labels, read_labels
from complik._inference.dependence import Independent, Serial
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._models.user_rows import read_start
from complik._objectives.chain_sum import TransitionSum, complete_runs
from complik._objectives.differences import choose_steps, differentiate
from complik._objectives.user_sum import call
from complik._parameters.constraints import Constraints
from complik._parameters.jets import Jet
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._parameters.transitions import (
    draw_states,
    free_matrix,
    stationary,
    transition_parameters,
)
from complik._results.fit import Fit
from complik._results.plots import draw_matrix
from complik._structure.units import UnitWeights

_MOST_STATES = 30


class ChainFit(Fit[Any]):
    """A fitted chain, seen or hidden."""

    @property
    def transition_matrix(self) -> pd.DataFrame:
        """The probability of each column's state after each row's."""
        states = self.model._states
        return pd.DataFrame(self.model._matrix(self._estimate.solution.phi).value, states, states)

    @property
    def stationary(self) -> pd.Series:
        """The states' long-run probabilities."""
        return pd.Series(
            stationary(self.model._matrix(self._estimate.solution.phi)).value, self.model._states
        )

    def predict(self, new_data: Any = None) -> pd.DataFrame:
        """Return the law of the state that follows each value of the sequence, or of new values."""
        seen = (
            self.model._sequence.present(self.model._sequence.codes)
            if new_data is None
            else new_data
        )
        values, matrix = pd.Series(seen), self.transition_matrix
        if len(new := values[values.notna() & ~values.isin(matrix.index)]):
            raise InputError(f"The fitted chain has no state {listed(new.unique())}.")
        return matrix.reindex(values).set_axis(values.index)

    def plot(self, kind: str = "transitions", ax: Any = None, **options: Any) -> Any:
        """Draw the matrix of ``"transitions"``, or a profile as `Fit.plot` does."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"transitions": self._plot_transitions, **super()._plots()}

    def _plot_transitions(self, ax: Any, **style: Any) -> Any:
        ax = draw_matrix(ax, self.transition_matrix, "probability", False, **{"vmin": 0, **style})
        ax.set(xlabel="to", ylabel="from")
        return ax


class MarkovChain(Simulable[ChainFit]):
    """A first-order chain on a few states. Build it with `from_arrays`."""

    _fit_type = ChainFit
    _sequence: Labels
    _function: Callable[[Any], Any] | None
    _likelihood: str

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError("Use MarkovChain.from_arrays(y).")

    @classmethod
    def from_arrays(
        cls,
        y: Any,
        likelihood: str = "full",
        *,
        transition: Callable[[Any], Any] | None = None,
        start: Mapping[str, float] | None = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from a sequence of states.

        Parameters
        ----------
        y : array_like
            Labels of any type. A missing one drops the runs that hold it, and so parts sequences.
        likelihood : {"full", "pairwise", "triplewise"}
            Given the first state; or of each two or three successive states of a stationary chain.
        transition : callable, optional
            ``transition(theta)`` returns the matrix over the sorted states, or over a categorical's
            levels. Without it, the parameters are ``p[i,j]`` for each two different states.
        start : mapping, optional
            With `transition`, its parameters' names and starting values.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        MarkovChain
        """
        check_choice("likelihood", likelihood, ("full", "pairwise", "triplewise"))
        if (transition is None) != (start is None):
            raise InputError("transition= and start= go together.")
        self = cls.__new__(cls)
        self._sequence = read_labels(y, missing, _MOST_STATES, keep_unused=transition is not None)
        self._function, self._likelihood = transition, likelihood
        self._set_up(start)
        return self

    def _set_up(self, start: Mapping[str, float] | None) -> None:
        self._states, codes = self._sequence.levels, self._sequence.codes
        if start is not None:
            self._names, self._start = read_start(start)
        self.n_dropped = int(np.isnan(codes).sum())
        self.nobs, objective = len(codes) - self.n_dropped, self._objective_for(codes)
        if (count := objective.runs.shape[1]) == 0:
            raise InputError("y has no run of successive values.")
        if start is None:
            moves = objective.counts[0] + 0.1
            self._start = (moves / moves.sum(axis=1, keepdims=True))[
                ~np.eye(len(moves), dtype=bool)
            ]
            space = ParameterSpace(NO_COEFFICIENTS, transition_parameters(list(self._states)))
        else:
            space, matrix = (
                ParameterSpace(NO_COEFFICIENTS, list(map(Parameter, self._names))),
                self._call(self._start),
            )
            if matrix.shape != (len(self._states),) * 2 or not np.allclose(matrix.sum(axis=1), 1):
                raise InputError(
                    f"transition must return {len(self._states)} rows of that many probabilities."
                )
        steps = Independent(UnitWeights.of_units(None, count, "auto"), default="naive")
        dependence = steps if self._likelihood == "full" else Serial(np.arange(count) * 1.0)
        self._problem = Problem(objective, space, dependence, self._starts, self._simulated)

    def _call(self, phi: Floats) -> Floats:
        return call(self._without_data, phi, self._names, None)

    def _without_data(self, theta: Any, data: None) -> Any:
        assert self._function is not None
        return self._function(theta)

    def _matrix(self, phi: Floats) -> Jet:
        if self._function is None:
            return free_matrix(phi, len(self._states))
        with np.errstate(all="ignore"):
            first, second = differentiate(
                self._call, phi, choose_steps(self._call, phi, {}), {}, True
            )
        return Jet(self._call(phi), np.moveaxis(first, 2, 0), np.moveaxis(second, (2, 3), (0, 1)))

    def _objective_for(self, y: Floats) -> TransitionSum:
        runs: Array = complete_runs(y, 2 + (self._likelihood == "triplewise"))[0].astype(int)
        is_full = self._likelihood == "full"
        return TransitionSum(self._detached()._matrix, runs, len(self._states), is_full)

    def _check_estimable(self, fixed: Constraints) -> None:
        from scipy.sparse.csgraph import connected_components

        if self._function is not None or fixed.pinned():
            return
        moves = self._objective_for(self._sequence.codes).counts[0]
        if len(never := self._states[moves.sum(axis=1) == 0]):
            raise FitError(f"No state is seen to follow {listed(never)}, so its row is unknown.")
        if self._likelihood != "full" and connected_components(moves)[0] > 1:
            raise FitError(
                "The states form groups that never lead to each other, so there is no one "
                "stationary law. Use likelihood='full'."
            )

    def _advice(self, error: FitError) -> str:
        if self._function is None or not error.params:
            return ""
        matrix = self._call(np.array(list(error.params.values())))
        a, b = self._states[list(np.unravel_index(matrix.argmin(), matrix.shape))]
        advice = f" The probability of {b} after {a} reaches 0: hold it there with fixed=."
        return advice * bool(matrix.min() < 1e-5)

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        matrix, codes = self._matrix(phi), self._sequence.codes
        if matrix.value.min() < 0:
            raise InputError("These parameters make a transition probability negative.")
        first = stationary(matrix).value
        first = np.full(len(first), 1 / len(first)) if np.isnan(first).any() else first
        return 0 * codes + draw_states(matrix.value, first, len(codes), rng)

    def _present(self, y: Floats) -> Any:
        return self._sequence.present(y)

    def _criterion(self) -> str:
        return f"{self._likelihood} likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        return [("States", listed(self._states, _MOST_STATES))]

    def _terms(self) -> dict[str, Any]:
        return {"components": self._likelihood, "rows": np.nan_to_num(self._sequence.codes, nan=-1)}
