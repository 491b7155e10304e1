"""What lets one model's code run on each part of a data set, and reach the whole's answer.

Wherever code needs a fact about all the rows, it offers its own part's through `across`. A part
cannot wait for the others, so it carries on with its own value, and `_partitions.rounds` merges the
offers and runs every part again until none changes. In memory, `across` returns what it is given.

All parts must make the same calls in the same order, so no call may hang on a local condition.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from complik._common import InputError


class NeedsAllRows(Exception):
    """What was asked for is no sum over parts. The message says why."""


class TooFewRows(InputError):
    """A fault that more rows could cure, so a part that has it is joined to another."""


class Offer(NamedTuple):
    """One part's value, and what makes the whole's from all parts' values."""

    value: Any
    merge: Callable[[list[Any]], Any]


@dataclass
class Turn:
    """One run of some code on one part, or on rows that were gathered from all."""

    answers: Mapping[Hashable, Any]
    #: The user's variables that formulas name.
    variables: Mapping[str, Any]
    #: None once the answers are final.
    offers: dict[Hashable, Offer] | None = None
    is_whole: bool = False
    calls: Counter[Hashable] = field(default_factory=Counter)

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Run the block in this turn."""
        token = TURN.set(self)
        try:
            yield
        finally:
            TURN.reset(token)


TURN: ContextVar[Turn | None] = ContextVar("turn", default=None)


def is_part() -> bool:
    """Whether the running code sees only some of the rows."""
    return (turn := TURN.get()) is not None and not turn.is_whole


def needs_all_rows(reason: str) -> None:
    """Stop if the running code sees only some of the rows."""
    if is_part():
        raise NeedsAllRows(reason)


def across[Value](name: Hashable, value: Any, merge: Callable[[list[Any]], Value]) -> Value:
    """Return `merge` of all parts' values. A costly value can be given as a function."""
    if (turn := TURN.get()) is None:
        return value() if callable(value) else value
    turn.calls[name] += 1
    key = name, turn.calls[name]
    if turn.offers is None and key in turn.answers:
        return turn.answers[key]
    own = value() if callable(value) else value
    if turn.offers is not None:
        turn.offers[key] = Offer(own, merge)
    return turn.answers[key] if key in turn.answers else merge([own])


def _add(values: list[Any]) -> Any:
    return sum(values[1:], values[0])


def total(name: Hashable, value: Any) -> Any:
    """Return the sum of all parts' values."""
    return across(name, value, _add)


def typical[Value](name: Hashable, value: Value) -> Value:
    """Return one value that all parts can use, where any sensible one would do. NaN abstains."""
    return across(name, value, _median)


def _median(values: list[Any]) -> Any:
    known = [value for value in values if not np.isnan(value).any()]
    return np.median(known or values, axis=0)


def extremes(name: Hashable, values: Any) -> tuple[Any, Any]:
    """Return the least and the greatest of all parts' values, along the first axis."""
    ends = values.min(axis=0), values.max(axis=0)
    return across(name, ends, lambda all_: (np.min(all_, axis=(0, 1)), np.max(all_, axis=(0, 1))))
