"""The four copulas: their parameter, their kernels, and their draws."""

from typing import NamedTuple

import numpy as np
from scipy import special

from complik._common import Array, Floats, InputError, check_choice
from complik._objectives.pair_sum import Density
from complik._parameters.domains import NOT_NEGATIVE, REAL, Domain
from complik._parameters.space import Parameter
from complik._simulation.exchangeable import correlation_domain, draw_exchangeable


class Copula(NamedTuple):
    """One exchangeable copula for each cluster."""

    name: str

    @classmethod
    def named(cls, name: str) -> Copula:
        """Read the `copula=` argument."""
        check_choice("copula", name, ("gaussian", "clayton", "frank", "gumbel"))
        return cls(name)

    def parameter(self, sizes: Array) -> tuple[Parameter, float]:
        """Return `theta`, and a start with a Kendall's tau near 0.2."""
        domain, start = {
            "gaussian": (correlation_domain(sizes), 0.3),
            "clayton": (NOT_NEGATIVE, 0.5),
            "frank": (REAL, 2.0),
            "gumbel": (Domain(1.0, lower_closed=True), 1.25),
        }[self.name]
        return Parameter("theta", domain), start

    def density(self, kind: str) -> Density:
        """Return the kernel for "Continuous", "Discrete" or "Censored" responses."""
        rectangles = kind == "Discrete" and self.name == "gaussian"
        return Density(
            "OrdinalPair" if rectangles else f"{kind}{self.name.title()}Pair", noise=1e-11
        )

    @property
    def scale(self) -> str:
        """What its kernels read of a uniform: the normal "score", or the "depth" log(-log u)."""
        return "score" if self.name == "gaussian" else "depth"

    def kendall_tau(self, theta: float) -> float:
        """Return the rank correlation of continuous responses."""
        if self.name == "gaussian":
            return float(2 / np.pi * np.arcsin(theta))
        if self.name != "frank":
            return theta / (theta + 2) if self.name == "clayton" else 1 - 1 / theta
        from scipy.integrate import quad

        debye = quad(lambda t: 1 / special.exprel(theta * t), 0, 1)[0]
        return theta / 9 if abs(theta) < 1e-4 else float(1 + 4 * (debye - 1) / theta)

    def draw(self, sizes: Array, theta: float, rng: np.random.Generator) -> Floats:
        """Draw uniforms. An Archimedean cluster shares a frailty (Marshall and Olkin 1988)."""
        if self.name == "gaussian":
            return special.ndtr(draw_exchangeable(sizes, theta, rng))
        if abs(self.kendall_tau(theta)) < 1e-9:
            return rng.random(sizes.sum())
        if theta < 0:
            if sizes.max() > 2:
                raise InputError("A negative Frank theta gives no joint law to more than two rows.")
            u = self.draw(sizes, -theta, rng)
            u[np.cumsum(sizes) - 1] = 1 - u[np.cumsum(sizes) - 1]
            return u
        log_waits = np.log(rng.exponential(size=sizes.sum()))
        log_waits -= np.repeat(self._log_frailties(theta, len(sizes), rng), sizes)
        if self.name == "clayton":
            return np.exp(-np.logaddexp(0, log_waits) / theta)
        if self.name == "gumbel":
            return np.exp(-np.exp(log_waits / theta))
        waits = np.exp(log_waits)
        return -np.log(np.exp(-theta - waits) - np.expm1(-waits)) / theta

    def _log_frailties(self, theta: float, count: int, rng: np.random.Generator) -> Floats:
        """Draw gamma, positive stable or logarithmic variables."""
        u, wait = 1 - rng.random(count), rng.exponential(size=count)
        if self.name == "clayton":
            return np.log(rng.gamma(1 / theta + 1, size=count)) - theta * wait
        if self.name == "frank":
            return np.log1p(np.floor(-wait / np.log1p(-np.exp(-theta * u))))
        sines = np.log(np.sin(np.pi * np.outer([1 / theta, 1, 1 - 1 / theta], u)))
        return sines[0] - theta * sines[1] + (theta - 1) * (sines[2] - np.log(wait))
