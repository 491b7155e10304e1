"""Estimators of J, the variance of the score. The estimate's variance is then H⁻¹JH⁻¹."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from complik._common import FitError, Floats, InputError, check_choice, check_count, check_positive
from complik._inference.dependence import effective_count
from complik._inference.newton import is_definite
from complik._inference.problem import Problem
from complik._inference.replicates import Replicator
from complik._inference.solver import Solution, maximize
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._parts import total
from complik._simulation.draws import GROUP, Sampler, batches_of


@dataclass(frozen=True)
class Variance:
    """An estimate of J on the working scale."""

    name: str
    description: str
    variability: Floats
    #: What estimates J at a null fit, where the score is not zero.
    under_null: Estimator
    #: The degrees of freedom of the t reference. Infinity gives the normal.
    df: float = math.inf
    #: An eigenvalue of H⁻¹J below this may be mostly noise.
    noise_floor: float = 0.0
    #: Whether J is H times an estimated dispersion, so that several tests share one denominator.
    is_scaled: bool = False
    #: The squared relative error of each natural parameter's variance, if that is known.
    noise: Floats | None = None


class Estimator(ABC):
    """One way to estimate J."""

    @abstractmethod
    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance: ...


@dataclass(frozen=True)
class Naive(Estimator):
    """J = H, which holds for a true likelihood."""

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        caveat = "" if problem.dependence.default == "naive" else ", which ignores dependence"
        dispersion = problem.objective.dispersion(at.phi)
        if dispersion is None and not at.is_maximum:
            raise InputError("cov='naive' needs a likelihood, and this fit solves equations.")
        if dispersion is not None:
            held = problem.space.size - at.chart.size
            df = problem.residual_df + held
            variability = dispersion * (1 - held / df) * at.sensitivity
            description = "inverse information times the dispersion"
            return Variance("naive", description, variability, self, df, is_scaled=True)
        return Variance("naive", f"inverse information{caveat}", at.sensitivity.T, self)


@dataclass(frozen=True)
class Sandwich(Estimator):
    """J from the products of the scores of units that may be correlated.

    Between neighbours those products can make J indefinite. Unless `strict`, it is then replaced.
    """

    strict: bool = False

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        dependence, variability = problem.dependence, at.variability
        if dependence.sandwich is None:
            return Window()._estimate(problem, at, replicator)
        if variability is None:
            variability = problem.jointly(partial(_sandwich_filling, at.phi, self.strict))
        if dependence.copies is not None or is_definite(at.free.T @ variability @ at.free):
            floor = 0.0 if self.strict else dependence.noise_floor
            return Variance("sandwich", dependence.sandwich, variability, self, noise_floor=floor)
        reason = f"the {dependence.sandwich} is not positive definite"
        if not self.strict:
            other = steadier_variance(problem, at, replicator)
            return replace(other, description=f"{other.description}; {reason}")
        lever = problem.space.basis @ at.bread
        if (np.diag(lever @ variability @ lever.T) < 0).any():
            raise FitError(
                f"A variance is negative: {reason}. Use cov='auto'.", problem.space.named(at.phi)
            )
        return Variance(
            "sandwich", f"{dependence.sandwich}, not positive definite", variability, Sandwich()
        )


def _sandwich_filling(phi: Floats, plain: bool, problem: Problem) -> Floats:
    return problem.dependence.variability(problem.objective, phi, plain)


def steadier_variance(problem: Problem, at: Solution, replicator: Replicator) -> Variance:
    """Return what stands in for a local sandwich that is too noisy."""
    try:
        return Simulated()._estimate(problem, at, replicator)
    except InputError:  # The fitted conditionals have no joint law.
        return Window()._estimate(problem, at, replicator)


@dataclass(frozen=True)
class Simulated(Estimator):
    """Standard errors from the scores of data simulated from the fit. Nothing is refitted.

    Parameters
    ----------
    n : int
        The number of simulated data sets.
    """

    n: int = 500

    def __post_init__(self) -> None:
        check_count("The number of draws", self.n, 5)

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        _require_simulator(problem)
        problem = problem.whole("Simulated scores draw all the responses together")
        check_count("The number of draws", self.n, at.free.shape[1])
        if problem.draw_many is None:
            task, batches = partial(_simulated_score, problem, at.phi), self.n
        else:
            sampler = problem.draw_many(at.phi)
            groups, batches = batches_of(self.n, sampler.sites)
            objective = _as_one_draw(problem, problem.objective)
            task = partial(_simulated_scores, objective, at.phi, sampler, groups)
        scores = np.vstack(replicator.run(task, batches, "Simulated scores"))[: self.n]
        # The mean need not be 0: a bound can make an outcome impossible, or draws be approximate.
        variability = np.atleast_2d(np.cov(scores, rowvar=False))
        description = f"simulated scores, {self.n} draws"
        noise = _noise_of_coefficients(problem, at, variability)
        return Variance(
            "simulated", description, variability, self, problem.dependence.df, noise=noise
        )


def _noise_of_coefficients(problem: Problem, at: Solution, variability: Floats) -> Floats | None:
    """The part of a coefficient's variance that other sites add grows with the estimated range."""
    space, covariance = problem.space, at.bread @ variability @ at.bread.T
    if not (noise := problem.dependence.reach_noise(at.phi, covariance, space.n_coefficients)) > 0:
        return None
    lever = space.directions[: space.n_coefficients] @ at.bread
    own = ((problem.objective.unit_scores(at.phi) @ lever.T) ** 2).sum(axis=0)
    share = 1 - own / np.maximum((lever @ variability * lever).sum(axis=1), own + 1e-300)
    return np.pad(noise * share**2, (0, space.size - space.n_coefficients))


@dataclass(frozen=True)
class FullySimulated(Simulated):
    """Takes the curvature from the draws too, where that of one data set is mostly noise."""

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        found = replicator.run(partial(_simulated_sums, problem, at.phi), self.n, "Simulations")
        expected = -np.mean([each.hessian for each in found], axis=0)
        if not is_definite(expected):
            return Simulated(self.n)._estimate(problem, at, replicator)
        steps = np.linalg.solve(expected, np.transpose([each.gradient for each in found]))
        variability = at.sensitivity @ np.atleast_2d(np.cov(steps)) @ at.sensitivity
        description = f"simulated scores and curvature, {self.n} draws"
        return Variance(
            "simulated", description, variability, Simulated(self.n), problem.dependence.df
        )


def _require_simulator(problem: Problem) -> None:
    if problem.simulate is None:
        lone = "There is only one independent unit. " if problem.dependence.size < 2 else ""
        raise InputError(f"{lone}This model cannot simulate data. Choose another cov=.")


def _as_one_draw(problem: Problem, objective: Objective) -> Objective:
    """One draw may stand for several independent copies, whose variances add."""
    copies = problem.dependence.copies
    return objective if copies is None or copies.max() <= 1 else objective.reweighted(copies**-0.5)


def _simulated_sums(problem: Problem, phi: Floats, rng: np.random.Generator) -> Evaluation:
    assert problem.simulate is not None
    return _as_one_draw(problem, problem.simulate(phi, rng)).evaluate(phi)


def _simulated_score(problem: Problem, phi: Floats, rng: np.random.Generator) -> Floats:
    return _simulated_sums(problem, phi, rng).gradient


def _simulated_scores(
    objective: Objective, phi: Floats, sampler: Sampler, groups: int, rng: np.random.Generator
) -> Floats:
    return objective.draw_scores(phi, sampler.draw(rng, groups, GROUP))


@dataclass(frozen=True)
class Window(Estimator):
    """Standard errors from the scores of overlapping spatial windows, with a t reference.

    They stay valid when the model's dependence is wrong, so long as it fades within a window.

    Parameters
    ----------
    size : float, optional
        A window's side, in cells or in the units of a field's coordinates; on a graph, its number
        of sites. The default grows with the data: 10 for a 50 × 50 lattice, and 45 for 1000 × 1000.
    """

    size: float | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_positive("A window's size", self.size)

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        return problem.jointly(partial(self._from_units, at))

    def _from_units(self, at: Solution, problem: Problem) -> Variance:
        estimates, counts = [], []
        for totals, shares, size in problem.dependence.windows(
            problem.objective, at.phi, self.size
        ):
            counts.append(effective_count(shares))
            if counts[-1] < 2:
                raise InputError(f"Windows of size {size} leave fewer than two to compare.")
            # The totals are made to sum to zero, which costs one window's worth of variance.
            estimates.append(totals.T @ totals / (1 - 1 / counts[-1]))
        description = f"windows of size {size:.5g}"
        return Variance("window", description, np.mean(estimates, axis=0), self, max(counts) - 1)


@dataclass(frozen=True)
class Jackknife(Estimator):
    """Leaves out each cluster, or each block of sites, and takes one Newton step."""

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        return problem.jointly(partial(self._from_units, at))

    def _from_units(self, at: Solution, problem: Problem) -> Variance:
        labels, copies, count = problem.dependence.blocks()
        if (blocks := total("blocks", copies.sum())) < 2:
            raise InputError("The jackknife needs at least two clusters or blocks.")
        free, objective = at.free, problem.objective
        scores = sum_by(labels, objective.influence(at.phi)) @ free / copies[:, None]
        own = -free.T @ objective.block_hessians(at.phi, labels) @ free / copies[:, None, None]
        whole, shrink = free.T @ at.sensitivity @ free, 1 - 1 / blocks
        if not at.is_maximum:
            shares = np.linalg.solve(whole, whole - own)
            shares[np.linalg.eigvals(shares).real.min(axis=1) < 0.01] = shrink * np.eye(len(whole))
            steps = np.linalg.solve(shares, np.linalg.solve(whole, scores.T).T[..., None])[..., 0]
            return self._from_steps(at, steps @ free.T, copies, blocks, count)
        # In the frame where H is the identity, the rest's curvature is a share of the whole.
        frame = np.linalg.inv(np.linalg.cholesky(whole))
        shares, axes = np.linalg.eigh(frame @ (whole - own) @ frame.T)
        # Where the rest have no curvature a Newton step means nothing, nor does it from a
        # bound: use the average share.
        shares[(shares < 0.01) | bool(at.sides)] = shrink
        along = np.einsum("bij,bi->bj", axes, scores @ frame.T) / shares
        steps = np.einsum("bij,bj->bi", axes, along) @ frame @ free.T
        return self._from_steps(at, steps, copies, blocks, count)

    def _from_steps(
        self, at: Solution, steps: Floats, copies: Floats, blocks: float, count: float
    ) -> Variance:
        spread = (1 - 1 / blocks) * total("steps", (copies * steps.T) @ steps)
        variability = at.sensitivity @ spread @ at.sensitivity.T
        description = f"one-step jackknife over {blocks:,.0f} groups"
        return Variance("jackknife", description, variability, Sandwich(), max(count - 1, 1))


@dataclass(frozen=True)
class Bootstrap(Estimator):
    """Standard errors from the spread of refits.

    Parameters
    ----------
    n : int
        The number of refits.
    parametric : bool, optional
        Whether to simulate from the fit, or to resample independent units. The default resamples
        wherever there are such units.
    """

    n: int = 500
    parametric: bool | None = None

    def __post_init__(self) -> None:
        check_count("The number of refits", self.n, 2)

    def _estimate(self, problem: Problem, at: Solution, replicator: Replicator) -> Variance:
        problem = problem.whole("The bootstrap draws all the units together")
        copies = problem.dependence.copies
        parametric = copies is None if self.parametric is None else self.parametric
        if parametric:
            _require_simulator(problem)
            if copies is not None and copies.max() > 1:
                raise InputError("With frequency weights, resample the units: parametric=False.")
        elif copies is None or copies.sum() < 2:
            raise InputError("There are no independent units to resample. Use parametric=True.")
        task = partial(_refit, problem, at, None if parametric else copies)
        refits = [phi for phi in replicator.run(task, self.n, "Bootstrap") if phi is not None]
        failed = self.n - len(refits)
        if failed > self.n / 10:
            raise FitError(
                f"{failed} of {self.n} bootstrap refits have no finite maximum, too many for the "
                "rest to stand for them. Use cov='auto'.",
                problem.space.named(at.phi),
            )
        variability = (
            at.sensitivity @ np.atleast_2d(np.cov(refits, rowvar=False)) @ at.sensitivity.T
        )
        description = f"{'parametric' if parametric else 'cluster'} bootstrap, {self.n} refits"
        description += f", of which {failed} had no maximum" if failed else ""
        under_null = Simulated(self.n) if parametric else Sandwich()
        return Variance("bootstrap", description, variability, under_null)


def _refit(
    problem: Problem, at: Solution, copies: Floats | None, rng: np.random.Generator
) -> Floats | None:
    if copies is None:
        assert problem.simulate is not None
        objective = problem.simulate(at.phi, rng)
    else:
        drawn = rng.multinomial(round(copies.sum()), copies / copies.sum())
        objective = problem.objective.reweighted(drawn / copies)
    try:
        return maximize(objective, at.chart, problem.starts_from(at.phi)).phi
    except FitError:
        return None


_BY_NAME: dict[str, Estimator] = {
    "naive": Naive(),
    "sandwich": Sandwich(),
    "simulated": Simulated(),
    "window": Window(),
    "jackknife": Jackknife(),
    "bootstrap": Bootstrap(),
}


def choose_estimator(cov: str | Estimator | None, problem: Problem) -> Estimator | None:
    """Read the `cov=` argument."""
    if cov is None or isinstance(cov, Estimator):
        return cov
    check_choice("cov", cov, ("auto", *_BY_NAME, None))
    if cov == "auto":
        dependence = problem.dependence
        if dependence.default != "simulated":
            return _BY_NAME[dependence.default]
        kind = FullySimulated if dependence.simulates_curvature else Simulated
        return kind(max(dependence.draws, 4 * problem.space.size))
    return Sandwich(strict=True) if cov == "sandwich" else _BY_NAME[cov]
