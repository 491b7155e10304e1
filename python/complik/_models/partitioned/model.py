"""What a model's constructor returns for data that Dask holds."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.base import tokenize
from dask.utils import format_bytes, parse_bytes

from complik._common import FitError, Floats, InputError
from complik._inference.solver import Solution
from complik._models.base import Estimable, Model
from complik._models.partitioned.fit import PartitionedFit
from complik._models.partitioned.problem import Models, PartitionedProblem
from complik._parameters.constraints import Constraints
from complik._partitions.rounds import Parts
from complik._parts import Turn


class Gatherer:
    """Builds the model of all the rows in this process, once, unless they are too many."""

    def __init__(self, data: Any, build: Callable[[], Any], answers: Any, variables: Any) -> None:
        self._data, self._build, self._known, self._model = data, build, (answers, variables), None

    def __reduce__(self) -> Any:
        raise TypeError("A model or fit on Dask cannot be pickled. Save fit.to_frame() instead.")

    @property
    def is_possible(self) -> bool:
        """Whether the data are within the limit."""
        return bool(self._data.size <= self._limit())

    @staticmethod
    def _limit() -> int:
        return parse_bytes(dask.config.get("complik.gather-limit", "256MiB"))

    def __call__(self, reason: str) -> Any:
        """Return the model, which is needed for this reason."""
        if self._model is None:
            if not self.is_possible:
                raise InputError(
                    f"{reason}, so the data would have to be gathered in one process. They take "
                    f"{format_bytes(self._data.size)}, and the limit is "
                    f"{format_bytes(self._limit())}. Use a sample, or raise Dask's setting "
                    "'complik.gather-limit'."
                )
            with Turn(*self._known, is_whole=True).taken():
                self._model = self._build()
        return self._model


class Report(NamedTuple):
    """What is fetched of each part's model."""

    nobs: int
    n_dropped: int
    space: str

    @classmethod
    def of(cls, build: Any, part: Any) -> Report:
        """Describe the model of one part."""
        model = build(part)
        space = model._problem.space
        token = tokenize(space.names, space.basis, space.origin, str(space.domains))
        return cls(model.nobs, model.n_dropped, token)


def _itself(model: Any) -> Any:
    return model


def _fingerprints(model: Any) -> dict[str, str]:
    return {name: tokenize(value) for name, value in model._terms().items()}


class Partitioned(Estimable[PartitionedFit]):
    """It has whatever the usual model has. What is no sum over parts gathers the rows."""

    _fit_type = PartitionedFit

    def __init__(
        self,
        parts: Parts,
        sample: Any,
        counts: tuple[int, int],
        gather: Gatherer,
        assemble: Callable[[Parts, Any, Any], Any],
    ) -> None:
        """`assemble` joins the values that a task gives for each part's rows, given an example."""
        self._models, self._assemble = Models(parts, sample, gather), assemble
        self.nobs, self.n_dropped = counts
        self._known_facts = self._models.jointly(methodcaller("_facts"))
        self._known_notes: dict[bytes, list[str]] = {}
        dependence = sample._problem.dependence
        if dependence.default == "simulated" and not gather.is_possible:
            dependence.default = "window"
        # Some models search for their starts, which takes the whole objective.
        self._sample, self._searcher = sample, copy(sample)
        own = replace(sample._problem, starts=self._searcher._starts)
        self._problem = self._searcher._problem = PartitionedProblem.of(self._models, own)

    def __getattr__(self, name: str) -> Any:
        if name == "_sample" or not hasattr(self._sample, name) or name.startswith("__"):
            raise AttributeError(f"This model has no attribute {name!r}.")
        return getattr(self._models.gather(f"{name} is no sum over parts"), name)

    def _kind(self) -> str:
        return self._sample._kind()

    def _criterion(self) -> str:
        return self._sample._criterion()

    def _facts(self) -> list[tuple[str, str]]:
        return [*self._known_facts, ("Parts", f"{len(self._models.parts.chosen):,}, on Dask")]

    def _notes(self, phi: Floats) -> list[str]:
        if phi.tobytes() not in self._known_notes:
            self._known_notes[phi.tobytes()] = self._models.jointly(methodcaller("_notes", phi))
        return list(self._known_notes[phi.tobytes()])

    def _terms(self) -> dict[str, Any]:
        found = self._models.parts.each(_fingerprints)
        terms = {name: np.array([each[name] for each in found]) for name in found[0]}
        return terms | {"partitions": len(found)}

    def _spare_starts(self) -> list[Floats]:
        return self._searcher._spare_starts()

    def _check_estimable(self, fixed: Constraints) -> None:
        self._models.jointly(methodcaller("_check_estimable", fixed))

    def _check_solution(self, solution: Solution) -> None:
        self._sample._check_solution(solution)

    def _advice(self, error: FitError) -> str:
        return self._sample._advice(error)


class PartitionedModel(Partitioned, Model[PartitionedFit]):
    """One with an objective."""


def join_parts(
    parts: Parts, reports: list[Report], counts: Any, gather: Gatherer, assemble: Any
) -> Partitioned:
    """Return the model of all the parts, of which the largest is the sample."""
    if len({report.space for report in reports}) > 1:
        raise RuntimeError("The parts' models have different parameters.")
    (sample,) = parts.only([int(np.argmax([report.nobs for report in reports]))]).each(_itself)
    kind = PartitionedModel if isinstance(sample, Model) else Partitioned
    return kind(parts, sample, counts, gather, assemble)
