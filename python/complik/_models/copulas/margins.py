"""Marginal laws: their moments, draws and starts. `cpp/densities/margins.hpp` has the rest."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from complik._common import Floats, InputError
from complik._data.columns import describe_position
from complik._data.responses import check_counts
from complik._models.families import Logit, Poisson


class Margin(ABC):
    """A response's own law."""

    #: The name of its parameter after the coefficients, if it has one.
    dispersion: str | None = None
    link = "log"

    @abstractmethod
    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        """Return the mean and the variance."""

    @abstractmethod
    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        """Invert the distribution function."""

    @abstractmethod
    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        """Return rough values of the coefficients and of any dispersion."""

    def check(self, y: Floats, name: str, labels: Any) -> None:
        """Refuse responses that the law cannot give."""
        return


class Normal(Margin):
    """Its mean is the predictor."""

    dispersion, link = "sigma2", "identity"

    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        return eta, np.full(len(eta), spread[0])

    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        return eta + spread[0] ** 0.5 * special.ndtri(u)

    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        return np.append(np.linalg.lstsq(x.T @ x, x.T @ (y - offset))[0], 1.0)


class Gamma(Margin):
    """Its variance is the dispersion times the squared mean."""

    dispersion = "dispersion"

    def check(self, y: Floats, name: str, labels: Any) -> None:
        if (wrong := y <= 0).any():
            place = describe_position(int(wrong.argmax()), y.shape, labels)
            raise InputError(f"{name!r} must be positive, but is {y[wrong][0]:g} in {place}.")

    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        return np.exp(eta), spread[0] * np.exp(2 * eta)

    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        return np.exp(eta) * spread[0] * special.gammaincinv(1 / spread[0], u)

    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        coefficients = Normal().start(np.log(y), x, offset)[:-1]
        ratios = y * np.exp(-x @ coefficients - offset)
        coefficients += Normal().start(0 * y, x, 0 * y - np.log(ratios.mean()))[:-1]
        return np.append(coefficients, max(min(ratios.var() / ratios.mean() ** 2, 5), 1e-6))


class Counts(Margin):
    """A law on 0, 1, 2 and so on."""

    def check(self, y: Floats, name: str, labels: Any) -> None:
        check_counts(y, name, labels)


class Bernoulli(Counts):
    """The predictor is its log odds."""

    link = "logit"

    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        return Logit().inverse(eta)[::2]

    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        return 1.0 * (u > special.expit(-eta))

    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        return Logit().independent_fit(y, None, x, offset)


class PoissonCounts(Counts):
    """Its variance is its mean."""

    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        return np.exp(eta), np.exp(eta)

    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        from scipy.stats import poisson

        return poisson.ppf(u, np.exp(eta))

    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        return Poisson().independent_fit(y, None, x, offset)


class NegativeBinomial(Counts):
    """Its variance is the mean, plus the dispersion times the squared mean."""

    dispersion = "dispersion"

    def moments(self, eta: Floats, *spread: float) -> tuple[Floats, Floats]:
        return np.exp(eta), np.exp(eta) + spread[0] * np.exp(2 * eta)

    def quantile(self, u: Floats, eta: Floats, *spread: float) -> Floats:
        from scipy.stats import nbinom

        return nbinom.ppf(u, 1 / spread[0], 1 / (1 + spread[0] * np.exp(eta)))

    def start(self, y: Floats, x: Floats, offset: Floats) -> Floats:
        coefficients = Poisson().independent_fit(y, None, x, offset)
        mean = np.exp(x @ coefficients + offset)
        excess = np.sum(((y - mean) ** 2 - mean) / (1 + mean)) / np.sum(mean**2 / (1 + mean))
        return np.append(coefficients, np.clip(excess, 0.01, 10))


MARGINS: dict[str, Margin] = {
    "normal": Normal(),
    "gamma": Gamma(),
    "bernoulli": Bernoulli(),
    "poisson": PoissonCounts(),
    "negative-binomial": NegativeBinomial(),
}
