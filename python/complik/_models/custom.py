"""A composite likelihood that the user writes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from complik._common import FitError, Floats, InputError, listed
from complik._data.tables import Table, is_table
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._models.user_rows import UserRows, parts_of, read_start
from complik._objectives.differences import CHANGE, choose_steps
from complik._objectives.user_sum import NamedValues, UserSum, call
from complik._parameters.domains import Domain
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._results.fit import Fit


class CustomLikelihood(UserRows[Fit[Any]], Simulable[Fit[Any]]):
    """Any sum of log-densities, with all of the engine's errors, tests and intervals.

    Parameters
    ----------
    logdensity : callable
        ``logdensity(theta, data)`` returns a vector with one component for each row, or a matrix
        with several. `theta` is an array that can also be indexed by name.
    data : object
        Passed on unchanged. A component that is NaN because its row has a missing value is dropped.
    start : mapping
        The parameters' names, with values at which the log-density is finite.
    groups : str or array_like, optional
        Each row's independent unit. The default makes every row one.
    bounds : mapping, optional
        ``(lower, upper)`` by name, with None for no bound. An estimate may lie on a bound if the
        log-density is finite there.
    score, hessian : callable, optional
        Each component's derivatives, with one or two more axes than `logdensity` has. They are
        checked at the start. Those not given come from finite differences.
    simulate : callable, optional
        ``simulate(theta, data, rng)`` returns new data, for the estimators that need it.
    weights : str or array_like, optional
        One for each row, and the same throughout a group.
    weight_type : {"auto", "frequency", "sampling"}
        Whether a weight counts copies of a unit. ``"auto"`` says so if all are whole numbers.
    missing : {"drop", "raise"}
        Whether a missing value is dropped, or is an error.
    """

    _fit_type = Fit

    def __init__(
        self,
        logdensity: Callable[[Any, Any], Any],
        data: Any,
        start: Mapping[str, float],
        groups: Any = None,
        *,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        score: Callable[[Any, Any], Any] | None = None,
        hessian: Callable[[Any, Any], Any] | None = None,
        simulate: Callable[[Any, Any, np.random.Generator], Any] | None = None,
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        if not callable(logdensity) or (hessian is not None and score is None):
            raise InputError("logdensity must be a function, and hessian= needs score= too.")
        names, theta = read_start(start)
        plain = ParameterSpace(NO_COEFFICIENTS, [Parameter(name) for name in names])
        values = call(logdensity, theta, names, data)
        kept, unit = self._select("logdensity", values, data, groups, weights, weight_type, missing)
        factors = self._clusters.weights.values
        functions, ones = (logdensity, score, hessian), np.ones(len(names))
        natural = UserSum(
            functions, data, names, ones, {}, values.shape, kept, unit, factors, factors.mean()
        )
        domains = _read_bounds(bounds or {}, plain, natural, theta)
        with np.errstate(all="ignore"):
            steps = choose_steps(natural.terms, theta, dict(enumerate(domains)))
        # Powers of two change units exactly.
        scales = 2 ** np.round(np.log2(steps / CHANGE))
        space = ParameterSpace(
            NO_COEFFICIENTS, list(map(Parameter, names, domains, scales, strict=True))
        )
        space.check(dict(enumerate(theta.tolist())), "start")
        self._sum = replace(natural, scales=scales, domains=space.bounded)
        self._start, self._simulator = theta / scales, simulate
        _check_derivatives(self._sum, self._start)
        simulated = None if simulate is None else self._simulated
        dependence = Independent(self._clusters.weights)
        self._problem = Problem(self._sum, space, dependence, self._starts, simulated)

    def _criterion(self) -> str:
        return "composite likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        count = f"{len(self._sum.kept):,}, in {len(self._sum.factors):,} independent units"
        return [("Components", count), *self._clusters.weights.facts()]

    def _advice(self, error: FitError) -> str:
        return " Note that logdensity is maximised, so it must not be negated."

    def _terms(self) -> dict[str, Any]:
        data = self._sum.data
        table = Table(data) if is_table(data) else None
        return {
            "components": ("custom", *self._sum.shape[1:]),
            "rows": self._row_labels,
            "data": {
                name: part for name, part in parts_of(data, table).items() if hasattr(part, "shape")
            },
            "pairs": np.append(self._sum.kept, self._sum.unit),
            "weights": self._sum.factors,
        }

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Any:
        if self._simulator is None:
            raise InputError("To simulate, give CustomLikelihood a function as simulate=.")
        theta = NamedValues.of(phi * self._sum.scales, self._sum.names)
        return self._simulator(theta, self._sum.data, rng)

    def _present(self, y: Any) -> Any:
        return y

    def _objective_for(self, y: Any) -> UserSum:
        return replace(self._sum, data=y)


def _read_bounds(
    bounds: Any, space: ParameterSpace, natural: UserSum, theta: Floats
) -> list[Domain]:
    """Read the bounds. An end is closed if the log-density is finite on it."""
    domains = list(space.domains)
    for name, ends in dict(bounds).items():
        i = space.index(name)
        try:
            lower, upper = (
                d if e is None else float(e) for e, d in zip(ends, Domain()[:2], strict=True)
            )
        except TypeError, ValueError:
            raise InputError(f"bounds[{name!r}] must be (lower, upper), not {ends!r}.") from None
        if not lower < upper:
            raise InputError(f"bounds[{name!r}] must have lower < upper, not {ends!r}.")
        at_ends = (np.where(np.arange(len(theta)) == i, end, theta) for end in (lower, upper))
        domains[i] = Domain(lower, upper, *(_is_finite(natural, at) for at in at_ends))
    return domains


def _is_finite(natural: UserSum, theta: Floats) -> bool:
    try:
        return bool(np.isfinite(theta).all() and np.isfinite(natural.value(theta)))
    except ArithmeticError, ValueError:  # As from math.log(0), or a singular matrix.
        return False


def _check_derivatives(given: UserSum, phi: Floats) -> None:
    """Refuse a score or Hessian that is not the log-density's, since the fit would be wrong."""
    logdensity, score, hessian = given.functions
    if score is None:
        return
    ours = replace(given, functions=(logdensity, None, None))
    checks = [("score", given.unit_scores(phi), ours.unit_scores(phi))]
    if hessian is not None:
        checks.append(("hessian", given.evaluate(phi).hessian, ours.evaluate(phi).hessian))
    for what, theirs, expected in checks:
        wrong = ~(np.abs(theirs - expected) <= 1e-4 * np.abs(expected).max()).all(axis=0)
        if wrong.any():
            names = listed(np.array(given.names)[wrong])
            raise InputError(f"At start, {what} is not the derivative of logdensity in {names}.")
