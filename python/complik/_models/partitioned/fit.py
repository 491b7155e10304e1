"""A fit to data that Dask holds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from complik._inference.estimate import Estimate
from complik._models.partitioned.problem import PartitionedProblem, problem_of
from complik._partitions.rounds import Task, attempt, values_of
from complik._parts import NeedsAllRows
from complik._results.fit import Fit


def _fit_of(estimate: Estimate, plain: bool, changes: Any, model: Any) -> Any:
    """Return the whole's estimate, as a fit of one model's own rows."""
    return model._fit_type(model, replace(estimate, problem=problem_of(changes, model)), plain)


def _ask(fit_of: Task, question: Task, model: Any) -> Any:
    return question(fit_of(model))


def _predicted(fit: Any, args: Any, options: Any, example: Any, frame: Any) -> Any:
    return fit.predict(frame, *args, **options) if len(frame) else example


class PartitionedFit(Fit[Any]):
    """It has whatever the model's usual fit has.

    Results with a value for each row are Dask collections. Those that are no sums over parts, such
    as plots, gather the rows.
    """

    def __init__(self, model: Any, estimate: Estimate, plain_intervals: bool) -> None:
        super().__init__(model, estimate, plain_intervals)
        # What the summary needs of the parts is fetched now, since the cluster may soon close.
        self._known_facts = self._jointly(methodcaller("_objective_facts"))
        model._notes(estimate.solution.phi)
        if self.cov_type == "sandwich" and estimate.problem.dependence.widens_intervals:
            _ = estimate.skewness

    @property
    def _problem(self) -> PartitionedProblem:
        assert isinstance(self._estimate.problem, PartitionedProblem)
        return self._estimate.problem

    @property
    def _fit_of(self) -> Task:
        bare = replace(self._estimate, problem=None)  # type: ignore[arg-type]
        return partial(_fit_of, bare, self._plain_intervals, self._problem.changes)

    def _gathered(self, reason: str) -> Any:
        return self._fit_of(self._problem.models.gather(reason))

    def _jointly(self, question: Task) -> Any:
        def here(sample: Any) -> Any:
            return question(sample._fit_type(sample, self._estimate, self._plain_intervals))

        return self._problem.models.jointly(partial(_ask, self._fit_of, question), here)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(kind := self.model._sample._fit_type, name):
            raise AttributeError(f"This fit has no attribute {name!r}.")
        if name not in kind._from_sums:
            return getattr(self._gathered(f"{name} is no sum over parts"), name)
        if not callable(getattr(kind, name)):
            return self._jointly(attrgetter(name))
        return lambda *args, **options: self._jointly(methodcaller(name, *args, **options))

    def _objective_facts(self) -> list[tuple[str, str]]:
        return list(self._known_facts)

    def _cells(self, level: float) -> list[list[str]]:
        return self._jointly(methodcaller("_cells", level))

    def _for_rows(self, name: str, question: Task, lazily: Callable[[Any], Any]) -> Any:
        """Ask the sample, and give its answer to `lazily`; or else ask the gathered rows."""
        models = self._problem.models
        if name not in models.sample._fit_type._by_row:
            return question(self._gathered(f"{name} needs other parts' rows"))
        task = partial(_ask, self._fit_of, question)
        try:
            return lazily(values_of([attempt(task, {}, models.parts.variables, models.sample)])[0])
        except NeedsAllRows as reason:
            return question(self._gathered(str(reason)))

    def _own_rows(self, name: str, *args: Any, **options: Any) -> Any:
        question = methodcaller(name, *args, **options)
        task, parts = partial(_ask, self._fit_of, question), self._problem.models.parts
        return self._for_rows(name, question, partial(self.model._assemble, parts, task))

    def predict(self, new_data: Any = None, *args: Any, **options: Any) -> Any:
        """Return predictions, as the model's usual fit does. `new_data` may be a Dask DataFrame."""
        if new_data is None:
            return self._own_rows("predict", None, *args, **options)
        if not hasattr(new_data, "map_partitions"):
            return self._for_rows(
                "predict", methodcaller("predict", new_data, *args, **options), lambda x: x
            )
        first, fit = new_data.head(1, npartitions=-1), self._fit_of(self.model._sample)
        ask = partial(attempt, methodcaller("predict", first, *args, **options), {}, {})
        if "predict" not in fit._by_row or isinstance(ask(fit).error, NeedsAllRows):
            fit = self._gathered("These predictions need all the fitted rows")
        example = fit.predict(first, *args, **options)[:0]
        return new_data.map_partitions(
            partial(_predicted, fit, args, options, example), meta=example
        )

    def residuals(self, *args: Any, **options: Any) -> Any:
        """Return residuals, as the model's usual fit does."""
        return self._own_rows("residuals", *args, **options)

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the fit, as the model's usual fit does."""
        if (args[0] if args else options.get("kind")) == "profile":
            return super().plot(*args, **options)
        return self._gathered("A plot draws all the rows").plot(*args, **options)
