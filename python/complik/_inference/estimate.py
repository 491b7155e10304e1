"""A maximum together with its uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from complik._common import FitError, Floats, InputError, NotOffered
from complik._inference.problem import Problem
from complik._inference.replicates import Replicator
from complik._inference.solver import Solution, maximize
from complik._inference.variance import Variance
from complik._parameters.chart import Chart
from complik._parameters.constraints import Constraints
from complik._parts import total


def _influence_moments(phi: Floats, lever: Floats, problem: Problem) -> Floats:
    copies: Any = problem.dependence.copies
    units = np.abs(lever).max(axis=1, keepdims=True) + 1e-300
    effects = problem.objective.influence(phi) @ (lever / units).T / copies[:, None]
    return total("moments", np.array([copies @ effects**2, copies @ (effects**2 * effects)]))


@dataclass(frozen=True)
class Estimate:
    """What tests and intervals start from."""

    problem: Problem
    solution: Solution
    estimated_variance: Variance | None
    replicator: Replicator

    @property
    def variance(self) -> Variance:
        """The estimate of J."""
        if self.estimated_variance is None:
            raise InputError("This fit has no standard errors. Fit again without cov=None.")
        return self.estimated_variance

    @cached_property
    def covariance(self) -> Floats:
        """H⁻¹JH⁻¹ on the working scale."""
        return self.solution.bread @ self.variance.variability @ self.solution.bread.T

    @cached_property
    def _covariance_in_units(self) -> Floats:
        rows = self.problem.space.directions.copy()
        rows[list(self.solution.chart.constraints.pinned())] = 0
        covariance = rows @ self.covariance @ rows.T
        return (covariance + covariance.T) / 2

    @property
    def natural_covariance(self) -> Floats:
        """H⁻¹JH⁻¹ on the natural scale."""
        return self._covariance_in_units * np.outer(*[self.problem.space.units] * 2)

    @cached_property
    def errors(self) -> Floats:
        """Standard errors on the natural scale."""
        return (
            np.sqrt(np.maximum(self._covariance_in_units.diagonal(), 0)) * self.problem.space.units
        )

    @cached_property
    def skewness(self) -> Floats:
        """That of the sum of the units' effects on each natural parameter."""
        lever = self.problem.space.directions @ self.solution.bread
        squares, cubes = self.problem.jointly(partial(_influence_moments, self.solution.phi, lever))
        return cubes / np.maximum(squares, 1e-150) ** 1.5

    @cached_property
    def curvature_noise(self) -> Floats:
        """The squared relative error that each natural variance has from the noise in H."""
        labels, copies, _ = self.problem.dependence.blocks()
        own = self.problem.objective.block_hessians(self.solution.phi, labels)
        own = own / copies[:, None, None] - own.sum(axis=0) / copies.sum()
        rows = self.problem.space.directions
        lever, spread = rows @ self.solution.bread, rows @ self.covariance
        changes = 2 * (lever @ own * spread).sum(axis=2)
        return copies @ (changes / np.maximum((spread * rows).sum(axis=1), 1e-150)) ** 2

    @cached_property
    def bias(self) -> Floats:
        """That of each natural estimate, where the objective knows of one."""
        shift = self.problem.objective.score_bias(self.solution.phi, self.problem.dependence.copies)
        return self.problem.space.basis @ self.solution.bread @ shift

    @cached_property
    def cost_of_weights(self) -> Floats:
        """How many times larger each error is for its equations' weights being estimated.

        The objective's own curvature shows that (Newey and Windmeijer 2009).
        """
        at, basis = self.solution, self.problem.space.directions
        own = replace(at, sensitivity=-self.problem.objective.evaluate(at.phi).hessian)
        plain, full = (
            ((basis @ x) @ at.sensitivity * (basis @ x)).sum(axis=1) for x in (at.bread, own.bread)
        )
        return np.sqrt(np.maximum(full / np.maximum(plain, 1e-300), 1))

    @property
    def effective_parameters(self) -> float:
        """tr(H⁻¹J)."""
        self.require_maximum("An information criterion")
        return float(np.sum(self.solution.bread * self.variance.variability))

    def require_maximum(self, what: str) -> None:
        """Refuse what needs a likelihood, if the estimate only solves equations."""
        if not self.solution.is_maximum:
            raise NotOffered(
                f"{what} needs a maximised objective, but this fit solves estimating equations. "
                "Use a Wald or score test."
            )

    def restricted(self, null: Constraints, start: Floats | None = None) -> Solution:
        """Maximise again, under further constraints. Only a profile gives a `start`."""
        chart = Chart(self.problem.space, self.solution.chart.constraints.joined(null))
        starts = self.problem.starts_from(self.solution.phi if start is None else start)
        try:
            found = self.problem.solve(chart, starts, follows=start is not None)
        except FitError:
            if not self.problem.objective.can_vanish:
                raise
            found = self._approach(null, chart)
        if (
            found.is_maximum
            and found.value
            > self.solution.value
            + 1e-5 * self.problem.objective.term_weight
            + 1e-10 * abs(found.value)
        ):
            raise FitError(
                "A restricted fit is higher than the estimate, which is thus a local maximum. Fit "
                "again with start= set to this error's params.",
                self.problem.space.named(found.phi),
            )
        return found

    def _approach(self, null: Constraints, goal: Chart) -> Solution:
        """Move the constraints from the estimate to the null, or find no likelihood there."""
        at, here, done, step = self.solution, null.matrix @ self.solution.theta, 0.0, 0.5
        while goal.size and done < 1 and step > 1e-3:
            share = min(done + step, 1)
            between = null._replace(values=here + share * (null.values - here))
            chart = Chart(self.problem.space, self.solution.chart.constraints.joined(between))
            try:
                at, done, step = (
                    maximize(self.problem.objective, chart, [at.phi]),
                    share,
                    1.5 * step,
                )
            except FitError:
                step /= 3
        return at if done == 1 else replace(at, chart=goal, value=-np.inf)
