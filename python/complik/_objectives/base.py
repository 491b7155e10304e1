"""What the engine asks of a likelihood. All parameters here are on the working scale."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from complik._common import Array, Floats


class Evaluation(NamedTuple):
    """A log-likelihood with its first and second derivatives."""

    value: float
    gradient: Floats
    hessian: Floats
    #: The sandwich's J, if it was found in the same pass.
    variability: Floats | None = None


def add_evaluations(parts: Sequence[Evaluation]) -> Evaluation:
    """Add up the evaluations of a sum's parts, in their order."""
    totals: list[Any] = [
        None if terms[0] is None else sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True)
    ]
    return Evaluation(*totals)


class Objective(ABC):
    """A sum of log-densities, which falls into units: sites, or independent clusters."""

    #: The weight of a typical term, by which the solver judges that a gain is small.
    term_weight: float = 1.0
    #: The relative error of the value, below which the solver cannot see a loss.
    noise: float = 1e-13
    #: False for estimating equations, whose `value` is not what is maximised, if it exists at all.
    is_gradient: bool = True
    #: Whether a likelihood of 0 is an answer, and no failure to find a start.
    can_vanish: bool = False
    #: Whether, made from one part of the data, it is already the sum over all parts.
    spans_parts: bool = False

    @abstractmethod
    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""

    @abstractmethod
    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient, one row for each."""

    @abstractmethod
    def reweighted(self, factors: Floats) -> Objective:
        """Return the sum with each unit's terms multiplied by its factor."""

    def evaluate_last(self, phi: Floats) -> Evaluation:
        """As `evaluate`, where the solver expects to stop, so that J may share the pass."""
        return self.evaluate(phi)

    def value(self, phi: Floats) -> float:
        """Return the sum alone."""
        return self.evaluate(phi).value

    def information(self, phi: Floats) -> Floats | None:
        """Return the H of the variance, if that is not minus the Hessian."""
        return None

    def dispersion(self, phi: Floats) -> float | None:
        """Return the estimate of J / H, if the model has such a factor."""
        return None

    def influence(self, phi: Floats) -> Floats:
        """Return each unit's whole effect on the score: more than its gradient, after ranking."""
        return self.unit_scores(phi)

    def run_scores(self, phi: Floats, length: int) -> Floats:
        """Return the gradient of each run of this many successive units."""
        scores = self.unit_scores(phi)
        return np.add.reduceat(scores.T, np.arange(0, len(scores), length), axis=1).T

    def score_bias(self, phi: Floats, copies: Floats | None) -> Floats:
        """Return the mean of the score at the true parameters, given each unit's copies."""
        return 0 * phi

    def draw_scores(self, phi: Floats, draws: Floats) -> Floats:
        """Return the gradient for each response that `Problem.draw_many` drew."""
        raise NotImplementedError

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units. Blocks are numbered from 0."""
        blocks = (self.reweighted(1.0 * (labels == b)) for b in range(labels.max() + 1))
        return np.array([block.evaluate(phi).hessian for block in blocks])

    def margins(self, matched: bool) -> Objective:
        """Return the likelihood under independence. `matched` weights margins as this sum does."""
        raise NotImplementedError

    def pilot(self) -> Objective | None:
        """Return a much cheaper sum with nearly the same maximum, if there is one."""
        return None


class LocalObjective(Objective):
    """A sum whose units' scores are correlated only between neighbours."""

    @abstractmethod
    def local_variability(self, phi: Floats) -> Floats:
        """Return Σ u_s (u_s + Σ u_t)ᵀ over the units s, their neighbours t and the scores u."""


def sum_by(labels: Array, rows: Floats, count: int = 0, weights: Floats | None = None) -> Floats:
    """Add up the rows that share a label, each times its weight. Labels are numbered from 0."""
    return adder(labels, count, weights) @ rows


def adder(labels: Array, count: int = 0, weights: Floats | None = None) -> Any:
    """Return the sparse matrix that does what `sum_by` does, for labels that serve many times."""
    count, size = max(count, labels.max(initial=-1) + 1), len(labels)
    entries = np.ones(size) if weights is None else weights, labels, np.arange(size + 1)
    return sparse.csc_array(entries, shape=(count, size))
