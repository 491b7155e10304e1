"""Regressions whose responses are independent given latent normal effects."""

import numbers
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from complik._common import Array, FitError, Floats, InputError
from complik._data.columns import as_column
from complik._data.datasets import open_dataset
from complik._data.responses import check_counts
from complik._inference.solver import Solution
from complik._models.families import Family, Normal, Poisson
from complik._models.regression import Regression
from complik._objectives.base import Objective
from complik._objectives.pair_sum import Density
from complik._parameters.space import Coefficients
from complik._results.fit import Fit
from complik._simulation.draws import Sampler, add_noise

_LARGEST_COUNT = 1e8


class ResponseSampler(NamedTuple):
    """Draws working responses, or normal ones' residuals, from a sampler of the effects."""

    effects: Sampler
    family: Family
    predictor: Floats
    size: Floats | None

    @property
    def sites(self) -> int:
        """The length of one draw."""
        return self.effects.sites

    def draw(self, rng: np.random.Generator, groups: int, width: int) -> Floats:
        """Return groups × sites × width values."""
        values = self.effects.draw(rng, groups, width)
        if isinstance(self.family, Normal):
            return add_noise(values, self.family.noise, rng)
        for group in values:
            group += self.predictor[:, None]
            size = None if self.size is None else self.size[:, None]
            group[:] = self.family.draw(group, size, rng)
        return values


class LatentRegression[FitType: Fit[Any]](Regression[FitType]):
    """The latent predictor is Xβ plus normal effects."""

    _family: Family
    #: Each response's number of trials, if that was given.
    _trials: Floats | None = None

    @abstractmethod
    def _sampler(self, phi: Floats) -> Sampler:
        """Return a sampler of the working responses, or of normal ones' residuals."""

    def _family_at(self, phi: Floats) -> Family:
        """Return the family, with any noise that is a parameter."""
        return self._family

    def _pair_density(self) -> Density:
        return self._family.density(self._trials is not None)

    @property
    def _is_normal(self) -> bool:
        return isinstance(self._family, Normal)

    def _most_variance(self, by_quadrature: float) -> float:
        """Return a limit on a latent variance, since quadrature takes ever longer as that grows."""
        if self._is_normal:
            return np.inf
        return by_quadrature if self._density.noise > Objective.noise else 1e4

    def _check_solution(self, solution: Solution) -> None:
        space = solution.chart.space
        for i, side in solution.sides.items():
            if side > 0 and space.names[i].startswith(("sill", "sigma2", "var(")):
                raise FitError(
                    f"The estimate of {space.names[i]!r} passes its limit, {solution.theta[i]:g}. "
                    "The effects then determine the responses, or nearly so.",
                    space.named(solution.phi),
                )

    def _open(self, formula: Any, data: Any, trials: Any) -> Array | bool:
        """Read the response and any trials, and mark the rows that these leave usable."""
        counted = isinstance(self._family, Poisson)
        if trials is not None and (counted or self._is_normal):
            raise InputError("trials= is for family='binomial'. An exposure goes in offset().")
        self._binary = trials is None and not (counted or self._is_normal)
        self._data = dataset = open_dataset(formula, data, self._binary)
        if trials is not None:
            trials = np.full(dataset.size, trials) if isinstance(trials, numbers.Real) else trials
            self._trials = as_column(dataset.vector(trials, "trials"), "trials").dense()
            check_counts(self._trials, "trials", dataset.index)
        if counted or trials is not None:
            response = dataset.response
            check_counts(response.column.dense(), response.name, dataset.index, self._trials)
            if np.nanmax(response.column.dense(), initial=0) > _LARGEST_COUNT:
                raise InputError(
                    f"{response.name!r} has counts above {_LARGEST_COUNT:.0e}, which exhaust the "
                    "precision. Fit their log as normal."
                )
        return True if self._trials is None else self._trials > 0

    def _read_responses(self) -> tuple[Coefficients, Floats]:
        """Copy the kept rows, and return the coefficients with their fit under independence."""
        coefficients, start = self._read_design(self._is_normal)
        self._density = self._pair_density()
        if self._trials is not None:
            self._trials = self._trials[self._clusters.rows]
        if not self._is_normal:
            start = self._family.independent_fit(self._y, self._trials, self._design, self._offset)
        return coefficients, start

    def _site_scores(self, coefficients: Floats, rows: Any) -> tuple[Floats, Floats]:
        """Return some responses' scores under independence, and their variances."""
        size = 1 if self._trials is None else self._trials[rows]
        predictor = self._predictor(coefficients)[rows]
        return self._family.scores(self._working_y(self._y[rows]), size, predictor)

    def _widened(self, coefficients: Floats, family: Family, variance: float) -> Floats:
        """Adjust coefficients that were fitted without effects of this variance."""
        rows = slice(None, None, self.nobs // 2000 + 1)
        x = self._design[rows]
        predictor = x @ coefficients + self._offset[rows]
        return coefficients + np.linalg.lstsq(x, family.widened(predictor, variance) - predictor)[0]

    def _site_data(self, y: Floats) -> tuple[list[Floats], Floats | float]:
        constants = self._family.constants(y, self._trials) - np.log(self._scale)
        return self._family.columns(self._working_y(y), self._trials), constants

    def _draw_many(self) -> Callable[[Floats], Sampler] | None:
        return self._sampler

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        drawn = self._sampler(phi).draw(rng, 1, 1).ravel()
        if self._is_normal:
            return self._shift + self._scale * (drawn + self._predictor(phi))
        return drawn

    def _response_moments(self, phi: Floats, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        """Return the responses' means and variances, given those of the working predictors."""
        family, size = self._family_at(phi), 1 if self._trials is None else self._trials
        level, spread = family.moments(mean, variance)
        return self._shift + self._scale * size * level, self._scale**2 * family.response_variance(
            level, spread, size
        )

    def _residuals(self, family: Family, mean: Floats, variance: Any, scaled: bool) -> Floats:
        """Return residuals, given each latent predictor's mean and variance."""
        size = 1 if self._trials is None else self._trials
        level, spread = family.moments(mean, variance)
        residuals = self._working_y(self._y) - size * level
        if scaled:
            return residuals / np.sqrt(family.response_variance(level, spread, size))
        return residuals * self._scale
