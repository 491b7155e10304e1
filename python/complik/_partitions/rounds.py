"""Running one task on every part, again and again until the parts agree."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof

from complik._common import progress
from complik._native import one_thread
from complik._parts import Offer, Turn

Task = Callable[[Any], Any]
_MOST_ROUNDS = 200
#: Results are fetched in batches of this many parts or more, so that a long pass shows progress.
_LEAST_BATCH, _MOST_BATCHES = 8, 50


class Outcome(NamedTuple):
    """What a task made of one part. An error counts only once the answers are final."""

    value: Any
    error: Exception | None
    offers: dict[Hashable, Offer]


def attempt(
    task: Task, answers: Mapping[Any, Any], variables: Mapping[str, Any], part: Any
) -> Outcome:
    """Run the task with the answers so far."""
    offers: dict[Hashable, Offer] = {}
    with Turn(answers, variables, offers).taken(), np.errstate(all="ignore"):
        try:
            return Outcome(task(part), None, offers)
        except Exception as error:
            return Outcome(None, error, offers)


def _alone(task: Task, part: Any) -> Any:
    with one_thread():
        return task(part)


def _in_turn(task: Task, answers: Any, variables: Any, part: Any) -> Any:
    with Turn(answers, variables).taken(), np.errstate(all="ignore"):
        return task(part)


def _after(first: Task, second: Task, part: Any) -> Any:
    return second(first(part))


def _on_each(pieces: Sequence[Any], task: Task) -> list[Any]:
    call = dask.delayed(task, name=f"complik-{uuid4().hex}", traverse=False)
    return [call(piece) for piece in pieces]


class Held:
    """A value on a worker. Its size tells Dask what it would cost to move or to keep."""

    def __init__(self, make: Task, part: Any) -> None:
        self.value, self._size = make(part), 2 * sizeof(part)

    def __sizeof__(self) -> int:
        return int(self._size)


def _value_of(held: Held) -> Any:
    return held.value


@dataclass(frozen=True)
class Parts:
    """Pieces of data, each of which `prepare` makes into what tasks are given."""

    #: Returns a `dask.delayed` call of a function on each piece.
    submit: Callable[[Task], list[Any]]
    chosen: Sequence[int]
    variables: Mapping[str, Any] = field(default_factory=dict)
    prepare: Task | None = None
    #: Whether a task finds its part ready, and need not read it again.
    are_kept: bool = False

    @classmethod
    def of(cls, pieces: Sequence[Any], variables: Mapping[str, Any]) -> Parts:
        """Take pieces that are `dask.delayed` values."""
        return cls(partial(_on_each, pieces), range(len(pieces)), variables)

    def only(self, chosen: Sequence[int]) -> Parts:
        """Return some of the parts."""
        return replace(self, chosen=[self.chosen[i] for i in chosen])

    def then(self, task: Task, answers: Mapping[Any, Any] | None = None) -> Parts:
        """Return what a task makes of each part, given final answers. It runs when it is needed."""
        step: Task = partial(_in_turn, task, answers or {}, self.variables)
        return replace(
            self, prepare=step if self.prepare is None else partial(_after, self.prepare, step)
        )

    def lazily(self) -> list[Any]:
        """Return the parts as `dask.delayed` values."""
        assert self.prepare is not None
        calls = self.submit(partial(_alone, self.prepare))
        return [calls[i] for i in self.chosen]

    def kept(self) -> Parts:
        """Make the parts once, and keep them on the workers, who make again any that is lost."""
        assert self.prepare is not None
        held = dask.persist(*replace(self, prepare=partial(Held, self.prepare)).lazily())
        return replace(self.of(held, self.variables), prepare=_value_of, are_kept=True)

    def each(self, task: Task) -> list[Any]:
        """Return a task's results, in the order of the parts."""
        running = dask.persist(*self.then(task).lazily())
        size = max(len(running) // _MOST_BATCHES, _LEAST_BATCH)
        batches = [running[first : first + size] for first in range(0, len(running), size)]
        return [
            x for batch in progress(batches, "Pass", len(batches)) for x in dask.compute(*batch)
        ]

    def settle(self, task: Task) -> tuple[list[Outcome], dict[Hashable, Any]]:
        """Run a task until no part's offer changes. Return the outcomes, and the answers."""
        answers: dict[Hashable, Any] = {}
        seen: dict[Hashable, str] = {}
        for _ in range(_MOST_ROUNDS):
            outcomes = self.each(partial(attempt, task, answers, self.variables))
            offers = defaultdict(list)
            for outcome in outcomes:
                for key, offer in outcome.offers.items():
                    offers[key].append(offer)
            tokens = {key: tokenize([x.value for x in made]) for key, made in offers.items()}
            if tokens == seen:
                return outcomes, answers
            answers = {
                key: answers[key]
                if seen.get(key) == tokens[key]
                else made[0].merge([x.value for x in made])
                for key, made in offers.items()
            }
            seen = tokens
        raise RuntimeError("The parts of the data never came to agree.")

    def agreed(self, task: Task) -> list[Any]:
        """Return a task's results once the parts agree."""
        return values_of(self.settle(task)[0])


def values_of(outcomes: Sequence[Outcome]) -> list[Any]:
    """Return the values, or raise the first error."""
    for outcome in outcomes:
        if outcome.error is not None:
            raise outcome.error
    return [outcome.value for outcome in outcomes]
