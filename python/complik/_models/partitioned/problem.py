"""The sum of the parts' objectives, as a problem for the usual engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

from complik._common import Floats
from complik._inference.problem import Problem
from complik._objectives.base import Evaluation, Objective, add_evaluations
from complik._partitions.rounds import Parts, Task, attempt, values_of
from complik._parts import NeedsAllRows

Change = Callable[[Problem], Problem]
#: With this many parts, a sample of them serves as a pilot.
_PILOT_FROM, _PILOT_SHARE = 24, 12


@dataclass(frozen=True)
class Models:
    """One model for each part. They agree on their parameters and on the working scale."""

    parts: Parts
    #: A copy of one of them.
    sample: Any
    #: Builds the model of all the rows in this process, given why that is needed.
    gather: Callable[[str], Any]

    def jointly(self, task: Task, here: Task | None = None) -> Any:
        """Return a result on which all parts agree. If it sums nothing, the sample gives it."""
        outcomes = [attempt(here or task, {}, self.parts.variables, self.sample)]
        if outcomes[0].offers and not isinstance(outcomes[0].error, NeedsAllRows):
            outcomes = self.parts.settle(task)[0]
        try:
            return values_of(outcomes)[0]
        except NeedsAllRows as reason:
            return task(self.gather(str(reason)))


def problem_of(changes: tuple[Change, ...], model: Any) -> Problem:
    """Return one model's problem, after these changes."""
    problem: Problem = model._problem
    for change in changes:
        problem = change(problem)
    return problem


def _on_problem(task: Callable[[Problem], Any], changes: tuple[Change, ...], model: Any) -> Any:
    return task(problem_of(changes, model))


def _on_objective(call: Task, changes: tuple[Change, ...], model: Any) -> Any:
    return call(problem_of(changes, model).objective)


def _margins(matched: bool, problem: Problem) -> Problem:
    return replace(problem, objective=problem.objective.margins(matched))


def _piloted(problem: Problem) -> Problem:
    return replace(problem, objective=problem.objective.pilot() or problem.objective)


@dataclass(frozen=True)
class PartsSum(Objective):
    """Parameters go out and sums come back, which are added in the order of the parts."""

    models: Models
    changes: tuple[Change, ...] = ()

    def __post_init__(self) -> None:
        own = problem_of(self.changes, self.models.sample).objective
        for name in ("term_weight", "noise", "is_gradient"):
            object.__setattr__(self, name, getattr(own, name))

    def _task(self, method: str, phi: Floats) -> Task:
        return partial(_on_objective, methodcaller(method, phi), self.changes)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return add_evaluations(self.models.parts.agreed(self._task("evaluate", phi)))

    def evaluate_last(self, phi: Floats) -> Evaluation:
        """Return the sum, its derivatives, and J if the parts find that on the way."""
        return add_evaluations(self.models.parts.agreed(self._task("evaluate_last", phi)))

    def value(self, phi: Floats) -> float:
        """Return the sum alone."""
        return float(sum(self.models.parts.agreed(self._task("value", phi))))

    def dispersion(self, phi: Floats) -> float | None:
        """Return the estimate of J / H, if the model has such a factor."""
        return self.models.jointly(self._task("dispersion", phi))

    def unit_scores(self, phi: Floats) -> Floats:
        """Refuse, since units stay with their parts. `Problem.jointly` reaches them there."""
        raise NotImplementedError

    def reweighted(self, factors: Floats) -> Objective:
        """Refuse, as `unit_scores` does."""
        raise NotImplementedError

    def margins(self, matched: bool) -> PartsSum:
        """Return the likelihood under independence."""
        return replace(self, changes=(*self.changes, partial(_margins, matched)))

    def pilot(self) -> PartsSum | None:
        """Return the sum over a sample of many parts, or else that of the parts' own pilots."""
        if (count := len(self.models.parts.chosen)) < _PILOT_FROM:
            own = problem_of(self.changes, self.models.sample).objective.pilot()
            is_cheap = own is not None and self.models.parts.are_kept
            return replace(self, changes=(*self.changes, _piloted)) if is_cheap else None
        # Golden steps keep the sample off any one stripe of a raster.
        some = sorted({int(k * 0.618034 % 1 * count) for k in range(1, count // _PILOT_SHARE + 1)})
        return replace(self, models=replace(self.models, parts=self.models.parts.only(some)))


@dataclass(frozen=True, kw_only=True)
class PartitionedProblem(Problem):
    """The sample's problem, with the objective of all the parts."""

    models: Models
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(
        cls, models: Models, own: Problem, changes: tuple[Change, ...] = ()
    ) -> PartitionedProblem:
        """Widen the sample's `own` problem."""
        whole = own.objective if own.objective.spans_parts else PartsSum(models, changes)
        return cls(**vars(replace(own, objective=whole)), models=models, changes=changes)

    def jointly[Result](self, task: Callable[[Problem], Result]) -> Result:
        """Run a task on every part's problem."""
        return self.models.jointly(partial(_on_problem, task, self.changes))

    def whole(self, reason: str) -> Problem:
        """Return the problem of all the rows, in this process."""
        return problem_of(self.changes, self.models.gather(reason))

    def changed(self, change: Change) -> Problem:
        """Apply a change to every part's problem."""
        changes = (*self.changes, change)
        own = replace(problem_of(changes, self.models.sample), starts=self.starts, spare=self.spare)
        return self.of(self.models, own, changes)
