"""Estimating equations that the user wrote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from complik._common import Array, Floats, InputError
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.differences import choose_steps, differentiate
from complik._objectives.user_sum import call


@dataclass(frozen=True)
class UserMoments:
    """The function gives each row's equations. Rows are weighted, and added up by unit."""

    function: Callable[..., Any]
    data: Any
    names: Sequence[str]
    #: The natural size of each working parameter.
    scales: Floats
    shape: tuple[int, ...]
    #: The rows in use, and their units and weights.
    rows: Array
    unit: Array
    weights: Floats

    def by_unit(self, phi: Floats) -> Floats:
        """Return units × equations."""
        found = call(self.function, phi * self.scales, self.names, self.data)
        if found.shape != self.shape:
            raise InputError(f"g must always return the shape {self.shape}, not {found.shape}.")
        found = found.reshape(len(found), -1)
        # A copy, since the function may return one buffer every time.
        return found.copy() if self._adder is None else self._adder @ found

    @cached_property
    def _adder(self) -> Any:
        """Units by rows, or None if each row is a unit of weight 1."""
        size, units = self.shape[0], self.unit[-1] + 1
        if units == size and (np.diff(self.rows) > 0).all() and (self.weights == 1).all():
            return None
        return sparse.coo_array((self.weights, (self.unit, self.rows)), (units, size)).tocsc()

    def steps(self, phi: Floats) -> Floats:
        """Return steps for differences, which the equations' units do not sway."""
        with np.errstate(all="ignore"):
            sizes = np.sqrt((self.by_unit(phi) ** 2).mean(axis=0)) + 1e-100
            return choose_steps(lambda at: self.by_unit(at) / sizes, phi, {})

    def bend(self, phi: Floats, tilt: Floats, weights: Floats) -> Floats:
        """Return the Hessian of a weighted sum of the units' equations."""
        with np.errstate(all="ignore"):
            return differentiate(
                lambda at: weights @ self.by_unit(at) @ tilt, phi, self.steps(phi), {}, True
            )[1]

    def __call__(self, phi: Floats) -> tuple[Floats, Floats]:
        """Return equations × units, and their derivatives by parameter, equation and unit."""
        values = self.by_unit(phi)
        if not np.isfinite(values).all():
            return values.T, np.full((len(phi), *values.T.shape), np.nan)
        with np.errstate(all="ignore"):
            return values.T, differentiate(self.by_unit, phi, self.steps(phi), {}, False)[0].T


@dataclass(frozen=True)
class UserEquations(Objective):
    """As many equations as parameters, in their order."""

    moments: UserMoments
    factors: Floats

    is_gradient, noise = False, 1e-11

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "term_weight", float(self.factors.mean() * self.moments.weights.mean())
        )

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the equations and their derivative."""
        values, slopes = (x @ self.factors * self.moments.scales for x in self.moments(phi))
        return Evaluation(np.nan, values, slopes.T)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's part of the equations."""
        return self.moments.by_unit(phi) * self.moments.scales * self.factors[:, None]

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's derivative."""
        slopes = (self.moments(phi)[1].T * self.moments.scales[:, None]).reshape(len(labels), -1)
        return sum_by(labels, slopes, weights=self.factors).reshape(-1, len(phi), len(phi))

    def reweighted(self, factors: Floats) -> UserEquations:
        """Return the equations with each unit's terms multiplied by its factor."""
        return replace(self, factors=self.factors * factors)
