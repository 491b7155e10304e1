"""The pair loop, one pair at a time."""

import itertools
import math

from scipy.special import ndtr, owens_t


def owen_cdf(h, k, rho):
    """Owen's formula for Φ₂, on numbers or arrays. Neither h nor k may be 0."""
    root = (1 - rho**2) ** 0.5
    wedges = owens_t(h, (k - rho * h) / (h * root)) + owens_t(k, (h - rho * k) / (k * root))
    return (ndtr(h) + ndtr(k)) / 2 - wedges - (h * k < 0) / 2


def log_normal(x, variance):
    return -(math.log(2 * math.pi * variance) + x * x / variance) / 2


class Normal:
    def __init__(self, rho, variance=1.0):
        self.rho, self.variance = rho, variance

    def margin(self, y, eta):
        return log_normal(y - eta, self.variance)

    def pair(self, y1, eta1, y2, eta2):
        given_first = y2 - eta2 - self.rho * (y1 - eta1)
        return self.margin(y1, eta1) + log_normal(given_first, self.variance * (1 - self.rho**2))

    def difference(self, y1, eta1, y2, eta2):
        return log_normal(y1 - eta1 - y2 + eta2, 2 * self.variance * (1 - self.rho))


class Probit:
    def __init__(self, rho):
        self.rho = rho

    def margin(self, y, eta):
        return math.log(ndtr(eta if y else -eta))

    def pair(self, y1, eta1, y2, eta2):
        r, s = 2 * y1 - 1, 2 * y2 - 1
        if eta1 == eta2 == 0:
            return math.log(1 / 4 + math.asin(r * s * self.rho) / (2 * math.pi))
        return math.log(owen_cdf(r * eta1, s * eta2, r * s * self.rho))


def unit_loglik(density, y, eta, component="marginal", a=0.0, by_size=False, pairs=None):
    """One unit's objective. `pairs` lists (r, s, weight); the default is all, with weight 1."""
    present = [s for s in range(len(y)) if not math.isnan(y[s])]
    q, margins = len(present), {s: density.margin(y[s], eta[s]) for s in present}
    if q < 2:
        return sum(margins.values()) if by_size and component != "difference" else 0.0
    total = -a * q * sum(margins.values())
    for r, s, weight in pairs or [(r, s, 1) for r, s in itertools.combinations(present, 2)]:
        if r in margins and s in margins:
            log_density = density.difference if component == "difference" else density.pair
            term = log_density(y[r], eta[r], y[s], eta[s])
            total += weight * (
                2 * term - margins[r] - margins[s] if component == "conditional" else term
            )
    return total / (q - 1) if by_size else total
