"""Likelihoods of runs of one to three successive values of a chain, seen or hidden."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective
from complik._parameters.jets import Jet
from complik._parameters.transitions import after_steps, free_matrix, stationary

_PILOT_RUNS = 8000


def complete_runs(y: Floats, length: int, spacing: int = 1) -> tuple[Floats, Array | slice]:
    """Return each run of evenly spaced values that has no gap, as a column, and where it begins."""
    span = (length - 1) * spacing + 1
    runs = sliding_window_view(y, span).T[::spacing] if len(y) >= span else np.empty((length, 0))
    if not np.isnan(y).any():
        return runs, slice(runs.shape[1])
    begins = np.flatnonzero(~np.isnan(runs).any(axis=0))
    return runs[:, begins], begins


@dataclass(frozen=True)
class TransitionSum(Objective):
    """Σ log p(a, b) over each run's steps, and unless `conditional` log π of its first state."""

    matrix: Callable[[Floats], Jet]
    runs: Array
    states: int
    conditional: bool
    factors: Floats | None = None

    @cached_property
    def counts(self) -> tuple[Floats, Floats]:
        """The steps from each state to each, and the runs that begin in each."""
        steps = self.runs[:-1] * self.states + self.runs[1:]
        moves = sum(np.bincount(row, self.factors, self.states**2) for row in steps)
        return 1.0 * np.reshape(moves, (self.states, -1)), 1.0 * np.bincount(
            self.runs[0], self.factors, self.states
        )

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        (moves, begins), matrix = self.counts, self.matrix(phi)
        with np.errstate(all="ignore"):
            seen = moves > 0
            chances, slopes = matrix.value[seen], matrix.first[:, seen] / matrix.value[seen]
            value = moves[seen] @ np.log(chances) if matrix.value.min() >= 0 else np.nan
            gradient, hessian = slopes @ moves[seen], -(slopes * moves[seen]) @ slopes.T
            if matrix.second.any():
                hessian += matrix.second[..., seen] @ (moves[seen] / chances)
            if self.conditional:
                return Evaluation(value, gradient, hessian)
            law, used = stationary(matrix).log(), begins > 0
            start = [part[..., used] @ begins[used] for part in (law.value, law.first, law.second)]
            return Evaluation(float(value + start[0]), gradient + start[1], hessian + start[2])

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each run's gradient."""
        return self.run_scores(phi, 1)

    def run_scores(self, phi: Floats, length: int) -> Floats:
        """Count each stretch's steps and first states, and look up their gradients."""
        (steps, count), matrix = (len(self.runs) - 1, self.runs.shape[1]), self.matrix(phi)
        kinds = self.runs[:-1] * self.states + self.runs[1:]
        with np.errstate(all="ignore"):
            by_kind = (matrix.first / matrix.value).reshape(len(phi), -1).T
            if not self.conditional:
                law = stationary(matrix)
                by_kind = np.vstack([by_kind, (law.first / law.value).T])
                kinds, steps = np.vstack([kinds, self.states**2 + self.runs[0]]), steps + 1
        factors = np.ones(count) if self.factors is None else self.factors
        begins = np.append(np.arange(0, count, length), count) * steps
        entries = np.repeat(factors, steps), kinds.T.ravel(), begins
        return sparse.csr_array(entries, shape=(len(begins) - 1, len(by_kind))) @ by_kind

    def reweighted(self, factors: Floats) -> TransitionSum:
        """Return the sum with each run's term multiplied by its factor."""
        return replace(self, factors=factors if self.factors is None else self.factors * factors)


@lru_cache(maxsize=8)  # Simulated scores ask for the same ones hundreds of times.
def _paths(moves: tuple[float, ...], k: int, length: int, spacing: int) -> Jet:
    """Return the probability of each sequence of k states."""
    matrix = free_matrix(np.array(moves), k)
    matrix.second = np.zeros((*matrix.second.shape[:2], k, k))
    paths, matrix = stationary(matrix), after_steps(matrix, spacing)
    for depth in range(1, length):
        paths = paths.reshaped(*[k] * depth, 1) * matrix.reshaped(*[1] * (depth - 1), k, k)
    return paths


@dataclass(frozen=True)
class HiddenSum(Objective):
    """Each run's density is a mixture over its states. The transitions' parameters come first."""

    family: str
    states: int
    spacing: int
    #: The distinct runs and their total weights; and which each unit is, if they were merged.
    runs: Floats
    weights: Floats
    which: Array | None = None
    factors: Floats | None = None
    constant: float = 0.0

    def _sum(self, phi: Floats, scores: Floats | None) -> tuple[float, Floats, Floats, float]:
        moves = self.states * (self.states - 1)
        paths = _paths(tuple(phi[:moves]), self.states, len(self.runs), self.spacing)
        return core.hidden_runs(
            self.family,
            phi[moves:].reshape(self.states, -1),
            paths.value.ravel(),
            paths.first.reshape(moves, -1),
            paths.second.reshape(moves**2, -1),
            [np.ascontiguousarray(position) for position in self.runs],
            self.weights,
            scores,
        )

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        value, gradient, hessian, _ = self._sum(phi, None)
        return Evaluation(value + self.constant, gradient, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each run's gradient."""
        scores = np.empty((len(phi), len(self.weights)))
        self._sum(phi, scores)
        scores = (scores if self.which is None else scores.take(self.which, axis=1)).T
        return scores if self.factors is None else scores * self.factors[:, None]

    def reweighted(self, factors: Floats) -> HiddenSum:
        """Return the sum with each run's term multiplied by its factor."""
        factors = factors if self.factors is None else self.factors * factors
        weights = factors if self.which is None else np.bincount(self.which, factors)
        return replace(self, weights=1.0 * weights, factors=factors)

    def pilot(self) -> HiddenSum | None:
        """Return the sum over a sample of the runs."""
        if self.which is not None or (stride := len(self.weights) // _PILOT_RUNS | 1) < 5:
            return None
        return replace(
            self, runs=self.runs[:, ::stride].copy(), weights=self.weights[::stride].copy()
        )
