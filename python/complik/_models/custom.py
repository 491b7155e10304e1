"""A composite likelihood that the user writes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, FitError, Floats, InputError, check_choice, listed
from complik._data.columns import describe_position
from complik._data.tables import Table, is_table, read_vector
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._objectives.differences import CHANGE, choose_steps
from complik._objectives.user_sum import NamedValues, UserSum, call
from complik._parameters.domains import Domain
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._structure.units import Clusters, group_codes, read_weights


class CustomLikelihood(Simulable[Fit[Any]]):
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
        check_choice("missing", missing, ("drop", "raise"))
        if not callable(logdensity) or (hessian is not None and score is None):
            raise InputError("logdensity must be a function, and hessian= needs score= too.")
        if not hasattr(start, "keys") or len(start) == 0:
            raise InputError("start must map each parameter's name to a value.")
        names = [str(name) for name in dict(start)]
        plain = ParameterSpace(NO_COEFFICIENTS, [Parameter(name) for name in names])
        theta = plain.read(list(dict(start).values()), "start")
        values = call(logdensity, theta, names, data)
        kept, unit = self._select(values, data, groups, weights, weight_type, missing)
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
        space = ParameterSpace(NO_COEFFICIENTS, list(map(Parameter, names, domains, scales)))
        space.check(dict(enumerate(theta.tolist())), "start")
        self._sum = replace(natural, scales=scales, domains=space.bounded)
        self._start, self._simulator = theta / scales, simulate
        _check_derivatives(self._sum, self._start)
        simulated = None if simulate is None else self._simulated
        dependence = Independent(self._clusters.weights)
        self._problem = Problem(self._sum, space, dependence, self._starts, simulated)

    def _select(
        self, values: Floats, data: Any, groups: Any, weights: Any, weight_type: str, missing: str
    ) -> tuple[Array, Array]:
        """Return the flat positions of the components in use, and their units."""
        if values.ndim not in (1, 2) or values.size == 0:
            raise InputError(
                "logdensity must return a value for each component, not their sum: a vector or a "
                f"matrix, but the shape is {values.shape}."
            )
        matrix = values.reshape(len(values), -1)
        table = Table(data) if is_table(data) else None
        aligned = table if table is not None and len(table.index) == len(matrix) else None
        index = pd.RangeIndex(len(matrix)) if aligned is None else aligned.index
        dropped = np.isnan(matrix)
        if dropped.any():
            dropped &= _explained_by_gaps(dropped.any(axis=1), _parts(data, aligned))[:, None]
        if (wrong := (~np.isfinite(matrix) & ~dropped).any(axis=1)).any():
            where = describe_position(int(wrong.argmax()), (len(matrix),), index)
            raise InputError(
                f"At start, logdensity is not finite in {where}. Change start, or remove that row."
            )
        codes = np.arange(len(matrix))
        if groups is not None:
            codes = group_codes(read_vector(groups, "groups", aligned, index))
        by_row = None
        if weights is not None:
            by_row = read_weights(read_vector(weights, "weights", aligned, index), index)
        self._clusters = Clusters.of(codes, ~dropped.all(axis=1), by_row, weight_type)
        rows, self.nobs = self._clusters.rows, len(self._clusters.rows)
        self.n_dropped = self._clusters.count_dropped(len(matrix), by_row)
        if missing == "raise" and (self.n_dropped or dropped.any()):
            raise InputError("The data have missing values, and missing='raise'.")
        place, column = np.nonzero(~dropped[rows])
        self._row_labels = index[rows]
        return rows[place] * matrix.shape[1] + column, self._clusters.unit[place]

    def _title(self) -> str:
        return "CustomLikelihood"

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
                name: part for name, part in _parts(data, table).items() if hasattr(part, "shape")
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


def _parts(data: Any, table: Table | None) -> dict[Any, Any]:
    """Return the data's columns or arrays."""
    if table is not None:
        return {name: table.column(name) for name in table.names}
    if isinstance(data, Mapping):
        return dict(data)
    return dict(enumerate(data if isinstance(data, tuple) else [data]))


def _explained_by_gaps(undefined: Any, parts: dict[Any, Any]) -> Array:
    """Mark rows with a missing value in a part that matters: one whose gaps are all undefined."""
    explained = np.zeros(len(undefined), bool)
    for part in parts.values():
        if np.ndim(part) > 0 and len(part) == len(undefined):
            gaps = pd.isna(np.asarray(part)) | np.ma.getmask(part)
            for column in gaps.reshape(len(undefined), -1).T:
                explained |= column & undefined[column].all()
    return explained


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
        except (TypeError, ValueError):
            raise InputError(f"bounds[{name!r}] must be (lower, upper), not {ends!r}.") from None
        if not lower < upper:
            raise InputError(f"bounds[{name!r}] must have lower < upper, not {ends!r}.")
        at_ends = (np.where(np.arange(len(theta)) == i, end, theta) for end in (lower, upper))
        domains[i] = Domain(lower, upper, *(_is_finite(natural, at) for at in at_ends))
    return domains


def _is_finite(natural: UserSum, theta: Floats) -> bool:
    try:
        return bool(np.isfinite(theta).all() and np.isfinite(natural.value(theta)))
    except (ArithmeticError, ValueError):  # As from math.log(0), or a singular matrix.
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
