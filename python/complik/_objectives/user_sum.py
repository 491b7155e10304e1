"""A sum of log-densities that the user wrote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError
from complik._data.tables import is_reordering
from complik._objectives.base import Evaluation, Objective, adder
from complik._objectives.differences import choose_steps, differentiate
from complik._parameters.domains import Domain


class NamedValues(np.ndarray):
    """Parameter values that can be indexed by position or by name."""

    _names: Sequence[str] = ()

    @classmethod
    def of(cls, values: Floats, names: Sequence[str]) -> NamedValues:
        """Name a copy of the values."""
        named = np.array(values).view(cls)
        named._names = names
        return named

    def keys(self) -> Sequence[str]:
        """Return the names."""
        return self._names

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, list) and all(isinstance(name, str) for name in key):
            return np.array([self[name] for name in key])
        if isinstance(key, str) and key not in self._names:
            raise InputError(f"The function asks for theta[{key!r}], which is not in start.")
        return np.asarray(self)[self._names.index(key) if isinstance(key, str) else key]

    def __array_finalize__(self, source: Any) -> None:
        self._names = getattr(source, "_names", ())

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def call(function: Callable[..., Any], theta: Floats, names: Sequence[str], data: Any) -> Floats:
    """Call a user's function, which may be out of its domain and say so with NaN."""
    with np.errstate(all="ignore"):
        result = function(NamedValues.of(theta, names), data)
    if isinstance(result, pd.Series | pd.DataFrame) and isinstance(data, pd.Series | pd.DataFrame):
        # Sorting or grouping inside the function must not part the rows from their groups.
        labels = result.index
        if labels.nlevels > data.index.nlevels:
            labels = labels.droplevel(list(range(labels.nlevels - data.index.nlevels)))
        if is_reordering(labels, data.index):
            result = result.iloc[labels.get_indexer(data.index)]
    try:
        return np.ma.filled(np.ma.asarray(result, dtype=float), np.nan)
    except TypeError, ValueError:
        raise InputError(
            f"The function must return numbers, not {type(result).__name__}."
        ) from None


@dataclass(frozen=True)
class UserSum(Objective):
    """The functions give the log-density of each component, and perhaps its derivatives."""

    functions: Sequence[Callable[..., Any] | None]
    data: Any
    names: Sequence[str]
    #: The natural size of each working parameter, and the working domains.
    scales: Floats
    domains: Mapping[int, Domain]
    #: The shape of the log-density's result, the rising flat positions in use, and their units.
    shape: tuple[int, ...]
    kept: Array
    unit: Array
    factors: Floats
    term_weight: float

    def terms(self, phi: Floats, order: int = 0) -> Floats:
        """Return the user's values, gradients or Hessians, a row for each component in use."""
        function = self.functions[order]
        assert function is not None
        result = call(function, phi * self.scales, self.names, self.data)
        expected = self.shape + (len(phi),) * order
        if result.shape != expected:
            name = ("logdensity", "score", "hessian")[order]
            raise InputError(f"{name} must return the shape {expected}, not {result.shape}.")
        result = result.reshape(-1, *expected[len(self.shape) :])
        result = result if len(self.kept) == len(result) else result[self.kept]
        return (
            result * (1, self.scales, np.outer(self.scales, self.scales))[order]
            if order
            else result
        )

    @cached_property
    def _weights(self) -> Floats | None:
        return None if (self.factors == 1).all() else self.factors[self.unit]

    def _weighted(self, phi: Floats, order: int = 0) -> Floats:
        terms = self.terms(phi, order)
        return terms if self._weights is None else (terms.T * self._weights).T

    def _derivatives(
        self, phi: Floats, add: Callable[[Floats], Floats], second: bool
    ) -> list[Floats]:
        """Return sums of gradients, and perhaps of Hessians. `add` sums over the first axis."""

        def total(at: Floats, order: int = 0) -> Floats:
            return add(self._weighted(at, order))

        known = 0 if self.functions[1] is None else 1 if self.functions[2] is None else 2
        if known > second:
            return [total(phi, order) for order in range(1, 2 + second)]
        with np.errstate(all="ignore"):
            steps = choose_steps(self.terms, phi, self.domains)
            if known == 0:
                return differentiate(total, phi, steps, self.domains, second)
            (rough,) = differentiate(lambda at: total(at, 1), phi, steps, self.domains, False)
        return [total(phi, 1), (rough + rough.swapaxes(-1, -2)) / 2]

    def value(self, phi: Floats) -> float:
        """Return the sum alone."""
        with np.errstate(all="ignore"):
            return float(self._weighted(phi).sum())

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        if not np.isfinite(value := self.value(phi)):
            return Evaluation(value, np.full(len(phi), np.nan), np.full((len(phi),) * 2, np.nan))
        gradient, hessian = self._derivatives(phi, lambda rows: rows.sum(axis=0), True)
        return Evaluation(value, gradient, _without_noise(hessian))

    def _by(self, labels: Array) -> Callable[[Floats], Floats]:
        matrix = adder(labels[self.unit], labels.max() + 1)
        return lambda rows: (matrix @ rows.reshape(len(rows), -1)).reshape(-1, *rows.shape[1:])

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        return self._derivatives(phi, self._by(np.arange(len(self.factors))), False)[0]

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        return self._derivatives(phi, self._by(labels), True)[1]

    def reweighted(self, factors: Floats) -> UserSum:
        """Return the sum with each unit's terms multiplied by its factor."""
        return replace(self, factors=self.factors * factors)


def _without_noise(hessian: Floats) -> Floats:
    """Zero any curvature as small as the differences' error, so that ridges are seen as such."""
    units = np.sqrt(np.abs(hessian.diagonal()))
    if not (np.isfinite(hessian).all() and units.all()):
        return hessian
    values, vectors = np.linalg.eigh(hessian / np.outer(units, units))
    noise = vectors[:, np.abs(values) < 1e-8] * units[:, None]
    return hessian - (noise * values[np.abs(values) < 1e-8]) @ noise.T
