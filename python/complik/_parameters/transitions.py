"""A Markov chain's transition matrix and stationary law, as jets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._parameters.domains import PROBABILITY
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter, Shares


def transition_parameters(labels: Sequence[Any]) -> list[Parameter | Shares]:
    """Return each row's probabilities of leaving. That of staying is what they leave of 1."""
    return [
        Shares([Parameter(f"p[{a},{b}]", PROBABILITY) for b in labels if b != a]) for a in labels
    ]


def free_matrix(values: Floats, states: int) -> Jet:
    """Return the matrix with these entries off its diagonal. Further values do not move it."""
    rows, columns = np.nonzero(1 - np.eye(states))
    first = np.zeros((len(rows), states, states))
    first[np.arange(len(rows)), rows, columns], first[np.arange(len(rows)), rows, rows] = 1, -1
    value = np.eye(states) + np.tensordot(values[: len(rows)], first, 1)
    return Jet(
        np.where(np.abs(value) < 1e-15, 0, value), first, np.zeros((len(rows), len(rows), 1, 1))
    )


def after_steps(matrix: Jet, steps: int) -> Jet:
    """Return the transitions over several steps."""
    if steps == 1:
        return matrix
    half = after_steps(matrix, steps // 2)
    return half @ half @ matrix if steps % 2 else half @ half


def stationary(matrix: Jet) -> Jet:
    """Return the law that the matrix keeps. It is undefined unless there is only one."""
    size = len(matrix.value)
    system = np.eye(size) - matrix.value + 1
    is_regular = np.isfinite(system).all() and np.linalg.cond(system) < 1e13
    inverse = np.linalg.inv(system) if is_regular else system * np.nan
    law, moves = inverse.sum(axis=0), matrix.first @ inverse
    first = law @ moves
    half = np.tensordot(first, moves, (1, 1))
    second = half + half.swapaxes(0, 1)
    return Jet(
        law, first, second + law @ matrix.second @ inverse if matrix.second.any() else second
    )


def draw_states(matrix: Floats, first: Floats, count: int, rng: np.random.Generator) -> Array:
    """Draw a chain, given the law of its first state."""
    return core.draw_chain(np.cumsum(np.vstack([matrix, first]), axis=1), rng.random(count))
