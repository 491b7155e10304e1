"""A link and a variance function, each named or given by the user."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from complik._common import Array, Floats, InputError, check_choice
from complik._native import core

_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.positive,
    "log": np.log,
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda mean: np.log(-np.log1p(-mean)),
    "inverse": np.reciprocal,
    "sqrt": np.sqrt,
}
#: Each variance function's usual link.
_VARIANCES = {
    "constant": "identity",
    "mu": "log",
    "mu(1-mu)": "logit",
    "mu^2": "log",
    "mu^3": "log",
}
_NODES, _WEIGHTS = special.roots_sh_legendre(16)


class MeanLaw(NamedTuple):
    """A user's link is the link and its inverse, and perhaps that inverse's derivative."""

    link: Any
    variance: Any

    @classmethod
    def read(cls, link: Any, variance: Any) -> MeanLaw:
        """Check the arguments. A missing link is the variance's usual one."""
        if not callable(variance):
            check_choice("variance", variance, _VARIANCES)
        if link is None and callable(variance):
            raise InputError("With a variance function of your own, name the link too.")
        if callable(link) or isinstance(link, tuple | list):
            if callable(link) or len(link) not in (2, 3) or not all(map(callable, link)):
                raise InputError("A link of your own is a pair of functions: (link, inverse).")
            return cls(tuple(link), variance)
        check_choice("link", link, (*_LINKS, None))
        return cls(link or _VARIANCES[variance], variance)

    @property
    def is_native(self) -> bool:
        """Whether the kernels know both functions."""
        return isinstance(self.link, str) and isinstance(self.variance, str)

    def describe(self) -> str:
        """Return a line for the summary."""
        link, variance = (x if isinstance(x, str) else "your own" for x in self)
        return f"{link} link; {variance} variance"

    def predictor(self, mean: Floats) -> Floats:
        """Apply the link."""
        return _call(_LINKS[self.link] if isinstance(self.link, str) else self.link[0], mean)

    def mean(self, eta: Floats) -> Floats:
        """Return the means, and their slopes."""
        if isinstance(self.link, str):
            return core.link_values(self.link, np.asarray(eta, float))
        if len(self.link) == 3:
            return np.array([_call(function, eta) for function in self.link[1:]])
        step = 1e-5 * (np.abs(eta) + 1e-3 * np.nanmax(np.abs(eta), initial=0) + 1e-100)
        up, mean, down = (_call(self.link[1], eta + k * step) for k in (1, 0, -1))
        return np.array([mean, (up - down) / (2 * step)])

    def spread(self, mean: Floats) -> Floats:
        """Apply the variance function."""
        if isinstance(self.variance, str):
            return core.variance_values(self.variance, np.asarray(mean, float))[0]
        return _call(self.variance, mean)

    def is_inside(self, y: Floats) -> Array:
        """Mark the responses that could be means."""
        return np.isfinite(self.predictor(y)) & (self.spread(y) > 0)

    def integral(self, y: Floats, start: Floats, end: Floats) -> Floats:
        """Integrate the quasi-score between two predictors."""
        total = np.zeros(len(y))
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            mean, slope = self.mean(start + node * (end - start))
            total += weight * (y - mean) * slope / self.spread(mean)
        return total * (end - start)

    def from_edge(self, y: float, mean: float) -> float:
        """Integrate the quasi-score from a response that could be no mean. It may be infinite."""
        from scipy.integrate import quad

        near, nearer = self.spread(y + (mean - y) * np.array([2e-7, 1e-7]))
        if not 0 < near < 3.99 * nearer:
            return -np.inf
        return float(quad(lambda t: (y - t) / self.spread(np.array([t]))[0], y, mean)[0])


def _call(function: Callable[[Floats], Any], values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.broadcast_to(np.asarray(function(values), float), values.shape)
