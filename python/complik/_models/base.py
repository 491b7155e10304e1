"""What every model offers, given its `Problem`."""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from inspect import Signature, signature
from types import MethodType
from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, Seed, check_choice, generator
from complik._data.tables import Table
from complik._inference.callbacks import scipy_arguments
from complik._inference.degenerate import checked_variance, with_boundary_curvature
from complik._inference.estimate import Estimate
from complik._inference.problem import Problem
from complik._inference.replicates import Replicator
from complik._inference.solver import Solution
from complik._inference.stages import by_parts, two_stage
from complik._inference.variance import Estimator, choose_estimator
from complik._objectives.base import Evaluation, Objective
from complik._parameters.chart import Chart
from complik._parameters.constraints import Constraints, Null
from complik._parts import NeedsAllRows
from complik._results.fit import Fit

type Theta = Mapping[str, float] | Sequence[float] | Floats


class _TakesDask(ABCMeta):
    """Given a Dask DataFrame, a model's class returns a model of its partitions."""

    def __call__(cls, *args: Any, **options: Any) -> Any:
        if any(hasattr(type(x), "map_partitions") for x in (*args[:2], options.get("data"))):
            given = cls.__signature__.bind(*args, **options).arguments
            if hasattr(type(given.get("data")), "map_partitions"):
                from complik._models.partitioned.from_table import from_table

                return from_table(cls, given.pop("data"), given)
        return super().__call__(*args, **options)

    @property
    def __signature__(cls) -> Signature:
        """The constructor's, which `__call__` would hide from `help`."""
        return signature(MethodType(cls.__init__, cls))  # type: ignore[misc]


class Estimable[FitType: Fit[Any]](metaclass=_TakesDask):
    """The methods that all models share.

    Wherever they take `theta`, it is an array in the order of `param_names`, or a mapping.

    Attributes
    ----------
    nobs, n_dropped : int
        The observations used, and those that missing values removed.
    """

    nobs: int
    n_dropped: int
    _start: Floats
    _fit_type: type[FitType]

    @property
    def _problem(self) -> Problem:
        # A problem calls its model's methods. Only their names are stored, since a cycle would keep
        # a discarded model's arrays until Python next looks for garbage.
        stored, names = self._unbound
        problem = object.__new__(type(stored))
        vars(problem).update(vars(stored), **{k: getattr(self, name) for k, name in names.items()})
        return problem

    @_problem.setter
    def _problem(self, problem: Problem) -> None:
        fields = vars(problem).items()
        names = {k: x.__name__ for k, x in fields if getattr(x, "__self__", None) is self}
        blanks: dict[str, Any] = dict.fromkeys(names)
        self._unbound: tuple[Problem, dict[str, str]] = replace(problem, **blanks), names

    def _detached(self) -> Self:
        """Return a copy as it is so far, whose methods an objective can hold without a cycle."""
        return copy(self)

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        """Return the factors whose levels no part may share, each as its columns of labels."""
        raise NeedsAllRows(f"{cls.__name__} is no sum over parts")

    @classmethod
    def _locator(cls, arguments: dict[str, Any]) -> Callable[[Table], Floats] | None:
        """Return what finds the rows' coordinates, if the parts are to be spatial tiles."""
        return None

    def _kind(self) -> str:
        return type(self).__name__

    def _criterion(self) -> str:
        """Name what is maximised or solved, unless the model's name says it."""
        return ""

    def _title(self) -> str:
        return " by ".join(filter(None, [self._kind(), self._criterion()]))

    @abstractmethod
    def _facts(self) -> list[tuple[str, str]]:
        """Return labelled lines for the summary."""

    @abstractmethod
    def _terms(self) -> dict[str, Any]:
        """Return what two fits must share for their objectives to be comparable."""

    def _starts(self) -> list[Floats]:
        """Return working values to start from: several, if there can be several maxima."""
        return [self._start]

    def _spare_starts(self) -> list[Floats]:
        """Return further starts, which are tried only if the usual ones lead to no maximum."""
        return []

    def _ordered(self, phi: Floats) -> Floats:
        """Of the points that differ only in their labels, return the one that is reported."""
        return phi

    def _check_solution(self, solution: Solution) -> None:
        """Raise `FitError` for an estimate that is no answer."""
        return

    def _notes(self, phi: Floats) -> list[str]:
        """Return cautions about an estimate, for the summary."""
        return []

    def _check_estimable(self, fixed: Constraints) -> None:
        """Raise `FitError` for a cause that can be named better here than by the solver."""
        return

    def _advice(self, error: FitError) -> str:
        """Return what to add to the solver's account of a failure."""
        return ""

    def __repr__(self) -> str:
        return f"<{self._title()}, {self.nobs:,} observations>"

    @property
    def param_names(self) -> list[str]:
        """The parameters' names, coefficients first."""
        return list(self._problem.space.names)

    def _working(self, theta: Theta) -> Floats:
        space = self._problem.space
        values = space.read(theta)
        space.check(dict(enumerate(values.tolist())), "theta")
        return space.working(values)

    def _evaluate(self, theta: Theta, derivatives: bool = True) -> Evaluation:
        space, objective = self._problem.space, self._problem.objective
        phi = space.working(space.read(theta))
        with np.errstate(all="ignore"):
            found = (
                objective.evaluate(phi)
                if derivatives
                else Evaluation(objective.value(phi), phi, phi)
            )
        if not objective.is_gradient and np.isfinite(found.gradient).all():
            return found
        if not math.isfinite(found.value):
            self._working(theta)  # Names the parameter, if one is out of its range.
        if math.isnan(found.value):
            raise InputError("The objective is undefined at theta, or beyond a double's range.")
        return found

    def score(self, theta: Theta) -> Floats:
        """Return the gradient of the objective, or the estimating equations.

        Parameters
        ----------
        theta : array_like or mapping

        Returns
        -------
        numpy.ndarray
        """
        return self._evaluate(theta).gradient @ self._problem.space.inverse

    def fit(
        self,
        fixed: Null | None = None,
        start: Theta | None = None,
        cov: str | Estimator | None = "auto",
        method: str = "joint",
        optimizer: str | None = None,
        seed: Seed = 0,
        executor: Any = None,
    ) -> FitType:
        """Maximise the objective and estimate the standard errors.

        Parameters
        ----------
        fixed : mapping or str, optional
            Values to hold, by name, or linear equations such as ``"a = b"``.
        start : array_like or mapping, optional
            Starting values, for some or all parameters. They are never needed.
        cov : str, Window, Bootstrap, Simulated or None
            ``"auto"`` is valid for this model's dependence. The others are ``"naive"``,
            ``"sandwich"``, ``"simulated"``, ``"window"``, ``"jackknife"``, ``"bootstrap"``, and
            None for the estimates alone.
        method : {"joint", "two-stage", "by-parts"}
            Maximise over all parameters at once; fit the margins as if the responses were
            independent, and then the dependence; or reach the joint maximum by turns.
        optimizer : str, optional
            A method of `scipy.optimize.minimize`, to use before the Newton steps that confirm
            convergence.
        seed : int or numpy.random.Generator
            For the estimators that simulate.
        executor : concurrent.futures.Executor, optional
            Runs their replicates, with the same result as a serial run.

        Returns
        -------
        Fit

        Raises
        ------
        FitError
            If there is no finite, identified maximum.
        """
        check_choice("method", method, ("joint", "two-stage", "by-parts"))
        if optimizer is not None and method != "joint":
            raise InputError("optimizer= is for method='joint'.")
        problem, space = replace(self._problem, spare=self._spare_starts), self._problem.space
        estimator = choose_estimator(cov, problem)
        entropy = seed if type(seed) is int and seed >= 0 else int(generator(seed).integers(2**63))
        replicator = Replicator(entropy, executor)
        constraints = Constraints.fixing(space, {})
        if fixed is not None:
            constraints = constraints.joined(Constraints.read(space, fixed, "fixed"))
        self._check_estimable(constraints)
        # Finding them can take a pass over the data, and every refit asks again.
        starts = problem.starts()
        problem = replace(problem, starts=partial(list, starts))
        if start is not None:
            given = space.read(start, "start", space.natural(starts[0]))
            starts = problem.starts_from(self._working(given))
        chart = Chart(space, constraints)
        try:
            if method == "joint":
                solution = problem.solve(chart, starts, optimizer)
                if fixed is None and (phi := self._ordered(solution.phi)) is not solution.phi:
                    solution = problem.solve(chart, [phi])
            else:
                problem, solution = (two_stage if method == "two-stage" else by_parts)(
                    problem, chart, starts
                )
        except FitError as error:
            raise FitError(f"{error}{self._advice(error)}", error.params) from None
        self._check_solution(solution)
        variance = None
        if estimator is not None:
            solution = with_boundary_curvature(problem, solution)
            variance = checked_variance(estimator, problem, solution, replicator, cov == "auto")
        estimate = Estimate(problem, solution, variance, Replicator(entropy))
        return self._fit_type(self, estimate, plain_intervals=cov == "sandwich")


class Model[FitType: Fit[Any]](Estimable[FitType]):
    """A model with an objective."""

    def loglik(self, theta: Theta) -> float:
        """Return the objective, with all its constants.

        Parameters
        ----------
        theta : array_like or mapping

        Returns
        -------
        float
        """
        return float(self._evaluate(theta, derivatives=False).value)

    def hessian(self, theta: Theta) -> Floats:
        """Return the second derivatives of `loglik`.

        Parameters
        ----------
        theta : array_like or mapping

        Returns
        -------
        numpy.ndarray
        """
        return self._problem.space.natural_information(self._evaluate(theta).hessian)

    def minimize_args(self) -> dict[str, Any]:
        """Return keyword arguments for `scipy.optimize.minimize`.

        Returns
        -------
        dict
            ``fun``, ``jac`` and ``hess`` of minus `loglik`, a start ``x0``, and ``bounds`` if a
            parameter has any. Where there can be several maxima, or the parameters' scales differ
            a thousandfold, SciPy cannot be relied on to get there, and ``x0`` is the estimate.
        """
        return scipy_arguments(self._problem)


class Simulable[FitType: Fit[Any]](Model[FitType]):
    """A model with a joint law."""

    @abstractmethod
    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Any:
        """Draw a response, in the model's own form."""

    @abstractmethod
    def _present(self, y: Any) -> Any:
        """Put a drawn response in the form that the user gave it."""

    @abstractmethod
    def _objective_for(self, y: Any) -> Objective:
        """Return the objective of a drawn response."""

    def _simulated(self, phi: Floats, rng: np.random.Generator) -> Objective:
        return self._objective_for(self._draw_response(phi, rng))

    def _log_joint(self, y: Any, phi: Floats) -> float:
        """Return the full log-likelihood of a drawn response, less any terms free of it."""
        raise InputError("This model does not know its full likelihood. Pass full_loglik=.")

    def _information(self, phi: Floats) -> tuple[Floats, Floats, Floats] | None:
        """Return the expected H, J and Fisher information, if they have a closed form."""
        return None

    def simulate(self, theta: Theta, seed: Seed = None) -> Any:
        """Draw a new response from the model.

        Parameters
        ----------
        theta : array_like or mapping
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        array_like
            Shaped and labelled as the given response, and missing where that is.
        """
        return self._present(self._draw_response(self._working(theta), generator(seed)))
