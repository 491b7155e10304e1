"""Laws of a response given a latent predictor that is itself normal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from complik._common import Floats, InputError, check_choice
from complik._objectives.link import NONE, Feature, Link, Term
from complik._objectives.pair_sum import Density, PairSum, Part, Responses
from complik._parameters.jets import Jet
from complik._simulation.draws import add_noise

#: The relative error of the densities that need quadrature.
_QUADRATURE = 1e-8
#: From observations' precisions and pulls: each effect's mean and variance, given the others.
type Cavity = Callable[[Floats, Floats], Sequence[Floats]]


@dataclass(frozen=True)
class Family(ABC):
    """Means and variances are those of one trial. `size` counts a response's trials."""

    #: The variance of normal noise that is added to the latent predictor.
    noise: float = 0.0

    name = ""
    #: The ratio in `latent_covariance` when the effects are huge.
    _steepest = 1.2
    #: Added to the trials in a first guess at each mean.
    _prior = 1.0

    @abstractmethod
    def density(self, with_trials: bool) -> Density:
        """Return the density of a pair, given the latent covariance and the two variances."""

    @abstractmethod
    def link(self, mean: Any) -> Floats:
        """Return the predictor that gives a mean."""

    @abstractmethod
    def inverse(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean at a predictor, that mean's slope, and the response's variance."""

    @abstractmethod
    def moments(self, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        """Return the mean and variance of the conditional mean, over a normal predictor."""

    @abstractmethod
    def draw(self, predictor: Floats, size: Any, rng: np.random.Generator) -> Floats:
        """Draw responses, given their latent predictors."""

    def widened(self, predictor: Floats, variance: float) -> Floats:
        """Return the predictor that keeps about the same mean once normal effects are added."""
        return predictor

    def latent_covariance(self, ratio: Floats) -> Floats:
        """Return a rough covariance, from two scores' product over that of their variances."""
        return ratio / np.maximum(1 - ratio / self._steepest, 0.1)

    def response_variance(self, mean: Floats, spread: Floats, size: Any) -> Floats:
        """Return the variance of the sum of the trials, from the two `moments`."""
        return size * mean * (1 - mean) + size * (size - 1) * spread

    def columns(self, y: Floats, size: Floats | None) -> list[Floats]:
        """Return what the density reads at each site."""
        return [y, np.ones(len(y)) if size is None else size]

    def constants(self, y: Floats, size: Floats | None) -> Floats | float:
        """Return the terms of each response's log-density that the kernel leaves out."""
        return 0.0 if size is None else -np.log1p(size) - special.betaln(y + 1, size - y + 1)

    def pull(self, y: Floats, size: Floats | None, mean: Floats, variance: Floats) -> Floats:
        """Return the slope and minus the curvature of log f(y) in the predictor's mean."""
        sites = len(y)
        terms = [Term(1, 0), Term(1, NONE, Feature.FIRST)]
        part = Part(None, np.ones(sites), Link(terms, variance[:, None]), np.arange(1))
        data, design = np.column_stack(self.columns(y, size)), np.ones((sites, 1, 1))
        density = self.density(size is not None)
        margins = PairSum(
            density, [part], data, design, mean, np.arange(sites), 0 * y, 0.0, 0 * y, 1.0
        )
        slope, in_variance = margins.unit_scores(np.zeros(2)).T
        # A normal mixture obeys the heat equation, which gives the second derivative.
        return np.array([slope, slope**2 - 2 * in_variance])

    def as_normal(
        self,
        observed: tuple[Floats, Floats | None],
        predictor: Floats,
        prior: float,
        others: Cavity,
    ) -> tuple[Floats, Floats]:
        """Return the precisions and pulls of normal observations that act as the responses do.

        This is expectation propagation (Minka 2001), for effects of variance `prior`.
        """
        mean, variance, precision, pull = np.tile([[0], [prior], [0], [0]], len(predictor))
        for step in range(40):
            slope, bend = self.pull(*observed, predictor + mean, variance)
            exact = np.clip(bend, 1e-9 / prior, None) / np.maximum(1 - bend * variance, 1e-9)
            # All sites move at once, so neighbours would overshoot together if undamped.
            share = 0.6 if step else 1.0
            precision += share * (exact - precision)
            pull += share * (exact * mean + slope * (1 + exact * variance) - pull)
            before, (mean, variance) = mean, others(precision, pull)
            if step and np.quantile(np.abs(mean - before), 0.999) < 2e-3 * prior**0.5:
                break
        return precision, pull

    def scores(self, y: Floats, size: Any, predictor: Floats) -> tuple[Floats, Floats]:
        """Return each response's score in its predictor, and that score's variance."""
        mean, slope, variance = self.inverse(predictor)
        ratio = slope / np.maximum(variance, 1e-300)
        return ratio * (y - size * mean), size * ratio * slope

    def slopes(self, y: Floats, size: Any, predictor: Floats) -> tuple[Floats, Floats]:
        """Return the slope and minus the curvature of each log-density in its predictor."""
        return self.scores(y, size, predictor)

    def independent_fit(self, y: Floats, size: Floats | None, x: Floats, offset: Floats) -> Floats:
        """Return rough coefficients, from a few scoring steps on a sample of the rows."""
        rows = slice(None, None, len(y) // max(10_000, 50 * x.shape[1]) | 1)
        y, x, offset, trials = y[rows], x[rows], offset[rows], 1 if size is None else size[rows]
        predictor, ridge = self.link((y + 0.5) / (trials + self._prior)), 0.01 * np.eye(x.shape[1])
        for _ in range(4):
            score, weight = self.scores(y, trials, predictor)
            target = x.T @ (score + weight * (predictor - offset))
            coefficients = np.linalg.solve((x.T * weight) @ x + ridge, target)
            predictor = predictor + np.clip(x @ coefficients + offset - predictor, -3, 3)
        return coefficients


class Normal(Family):
    """The response is the predictor plus the noise."""

    name = "gaussian"

    def density(self, with_trials: bool) -> Density:
        return Density("NormalPair", Responses.NORMAL)

    def link(self, mean: Any) -> Floats:
        return mean

    def inverse(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        return predictor, np.ones(len(predictor)), np.ones(len(predictor))

    def moments(self, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        return mean, variance + 0 * mean

    def draw(self, predictor: Floats, size: Any, rng: np.random.Generator) -> Floats:
        return predictor + self.noise**0.5 * rng.standard_normal(predictor.shape)

    def response_variance(self, mean: Floats, spread: Floats, size: Any) -> Floats:
        return spread + self.noise

    def columns(self, y: Floats, size: Floats | None) -> list[Floats]:
        return [y]

    def as_normal(
        self,
        observed: tuple[Floats, Floats | None],
        predictor: Floats,
        prior: float,
        others: Cavity,
    ) -> tuple[Floats, Floats]:
        precision = np.full(len(predictor), 1 / max(self.noise, 1e-12 * prior))
        return precision, precision * (observed[0] - predictor)


@dataclass(frozen=True)
class Probit(Family):
    """A trial succeeds if the predictor plus the noise is positive."""

    noise: float = 1.0
    name = "binomial, probit link"

    def density(self, with_trials: bool) -> Density:
        if with_trials:
            return Density("MixedProbitTrialsPair", Responses.COUNTS, _QUADRATURE)
        return Density("MixedProbitPair", Responses.BINARY)

    def link(self, mean: Any) -> Floats:
        return self.noise**0.5 * special.ndtri(mean)

    def inverse(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        tail = special.ndtr(-np.abs(predictor))
        slope = np.exp(-(predictor**2) / 2) / np.sqrt(2 * np.pi)
        return np.where(predictor > 0, 1 - tail, tail), slope, tail * (1 - tail)

    def moments(self, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        total = np.maximum(variance + self.noise, 1e-300)
        z, share = mean / np.sqrt(total), variance / total
        chance, apart = special.ndtr(z), special.owens_t(z, np.sqrt((1 - share) / (1 + share)))
        return chance, np.maximum(chance * special.ndtr(-z) - 2 * apart, 0)

    def draw(self, predictor: Floats, size: Any, rng: np.random.Generator) -> Floats:
        if size is None:
            return 1.0 * (add_noise(predictor.copy(), self.noise, rng) > 0)
        return 1.0 * rng.binomial(size.astype(int), special.ndtr(predictor))

    def widened(self, predictor: Floats, variance: float) -> Floats:
        return predictor * np.sqrt(self.noise + variance)

    def columns(self, y: Floats, size: Floats | None) -> list[Floats]:
        return [y] if size is None else [y, size]

    def slopes(self, y: Floats, size: Any, predictor: Floats) -> tuple[Floats, Floats]:
        (x,) = Jet.variables([predictor])
        found = x.log_normal_cdf() * y + (-x).log_normal_cdf() * (size - y)
        return found.first[0], -found.second[0, 0]

    def pull(self, y: Floats, size: Floats | None, mean: Floats, variance: Floats) -> Floats:
        return super().pull(y, size, mean, np.maximum(variance + self.noise, 1e-8) - 1)


class Logit(Family):
    """The predictor is the log odds of a success."""

    name = "binomial, logit link"
    _steepest = 3.5

    def density(self, with_trials: bool) -> Density:
        responses = Responses.COUNTS if with_trials else Responses.BINARY
        return Density("MixedLogitPair", responses, _QUADRATURE)

    def link(self, mean: Any) -> Floats:
        return special.logit(mean)

    def inverse(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        chance = special.expit(predictor)
        variance = chance * special.expit(-predictor)
        return chance, variance, variance

    def moments(self, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        # The scores of a success and a failure are E[p(1 - p)] over E[p] and over -E[1 - p].
        known, zeros = np.isfinite(mean + variance), np.zeros(len(mean))
        at = np.where(known, np.clip(mean, -600, 600), 0), np.where(known, variance, 0)
        up, down = (self.pull(zeros + y, None, *at)[0] for y in (1, 0))
        chance = np.where(known, down / (down - up), np.nan)
        return chance, np.maximum(chance * (1 - chance - up), 0)

    def draw(self, predictor: Floats, size: Any, rng: np.random.Generator) -> Floats:
        if size is None:
            return 1.0 * (rng.random(predictor.shape) < special.expit(predictor))
        return 1.0 * rng.binomial(size.astype(int), special.expit(predictor))

    def widened(self, predictor: Floats, variance: float) -> Floats:
        return predictor * np.sqrt(1 + 0.346 * variance)


class Poisson(Family):
    """The predictor is the log of the mean count."""

    name = "Poisson, log link"
    _prior = 0.0

    def density(self, with_trials: bool) -> Density:
        return Density("MixedPoissonPair", Responses.COUNTS, _QUADRATURE)

    def link(self, mean: Any) -> Floats:
        return np.log(mean)

    def inverse(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        mean = np.exp(predictor)
        return mean, mean, mean

    def moments(self, mean: Floats, variance: Any) -> tuple[Floats, Floats]:
        level = np.exp(mean + variance / 2)
        return level, level**2 * np.expm1(variance)

    def draw(self, predictor: Floats, size: Any, rng: np.random.Generator) -> Floats:
        if predictor.max() > 36:
            raise InputError("A simulated mean count passes 4e15. Check the parameters.")
        return 1.0 * rng.poisson(np.exp(predictor))

    def widened(self, predictor: Floats, variance: float) -> Floats:
        return predictor - variance / 2

    def latent_covariance(self, ratio: Floats) -> Floats:
        return np.log1p(np.maximum(ratio, -0.5))

    def response_variance(self, mean: Floats, spread: Floats, size: Any) -> Floats:
        return mean + spread

    def constants(self, y: Floats, size: Floats | None) -> Floats | float:
        return -special.gammaln(y + 1)


_FAMILIES: dict[str, dict[str, Family]] = {
    "gaussian": {"identity": Normal()},
    "binomial": {"logit": Logit(), "probit": Probit()},
    "poisson": {"log": Poisson()},
}


def choose_family(family: str, link: str | None, choices: tuple[str, ...]) -> Family:
    """Read the `family=` and `link=` arguments. Each family's first link is its default."""
    check_choice("family", family, choices)
    links = _FAMILIES[family]
    check_choice(f"With family={family!r}, link", link, (*links, None))
    return links[link or next(iter(links))]
