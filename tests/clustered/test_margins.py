"""The native margins against SciPy's laws, over their whole range."""

import numpy as np
import pytest
from scipy import special, stats

import complik as cl
from complik._objectives.margins import margin_jets

LAWS = {
    "gamma": lambda eta, spread: stats.gamma(1 / spread, scale=np.exp(eta) * spread),
    "poisson": lambda eta, spread: stats.poisson(np.exp(eta)),
    "negative-binomial": lambda eta, spread: stats.nbinom(
        1 / spread, 1 / (1 + spread * np.exp(eta))
    ),
}


def cases(name):
    """Means from 0.01 to 100,000, and responses as far as 1e-12 into each tail."""
    rng = np.random.default_rng(0)
    eta, spread = rng.uniform(-4.6, 11.5, 1500), 10 ** rng.uniform(-4, 1, 1500)
    spread[:300] = 1 / rng.integers(1, 5, 300)  # A whole shape ends a continued fraction early.
    y = LAWS[name](eta, spread).ppf(special.ndtr(rng.uniform(-7, 7, 1500)))
    return y, eta, spread


def scores(name, y, eta, spread):
    """Return the normal quantiles of F(y - 1) and F(y), or that of F(y) alone."""
    law = LAWS[name](eta, spread)
    ends = np.array([y] if name == "gamma" else [y - 1, y])
    z = np.where(law.cdf(ends) < 0.5, special.ndtri(law.cdf(ends)), -special.ndtri(law.sf(ends)))
    if name == "gamma":
        return z
    # The core widens a very narrow cell about its middle.
    return np.where(z[1] - z[0] < 5e-4, z.mean(axis=0) + np.array([[-2.5e-4], [2.5e-4]]), z)


def jets(name, y, eta, spread):
    """Return variables, then the parts of their jets, then sites."""
    columns = [y, eta] if name == "poisson" else [y, eta, spread]
    found = margin_jets(f"{name} score", columns)
    return found.reshape(-1, 3 if name == "poisson" else 6, len(y))[:-1]


@pytest.mark.parametrize("name", LAWS)
def test_normal_scores_are_scipys(name):
    given = cases(name)
    expected, found = scores(name, *given), jets(name, *given)[:, 0]
    assert (found[np.isinf(expected)] < -1e5).all()
    finite = np.isfinite(expected)
    assert found[finite] == pytest.approx(expected[finite], abs=1e-7)


@pytest.mark.parametrize("name", LAWS)
def test_derivatives_are_differences_of_scipys_scores(name):
    y, eta, spread = cases(name)
    found = jets(name, y, eta, spread)[-1]
    steps = [0.01 / np.maximum(np.abs(found[1]), 1), 0.01 * spread]

    def at(i, j):
        return scores(name, y, eta + i * steps[0], spread + j * steps[1])[-1]

    first, second = np.array([[1, -8, 0, 8, -1], [-1, 16, -30, 16, -1]]) / 12
    grid = np.array([[at(i, j) for j in range(-2, 3)] for i in range(-2, 3)])
    differences = [first @ grid[:, 2], second @ grid[:, 2]]
    units = [steps[0], steps[0] ** 2]
    if name != "poisson":
        cross = np.einsum("i,j,ijn->n", first, first, grid)
        differences = [differences[0], first @ grid[2], differences[1], cross, second @ grid[2]]
        units = [*steps, steps[0] ** 2, steps[0] * steps[1], steps[1] ** 2]
    assert found[1:] * units == pytest.approx(np.array(differences), rel=1e-5, abs=1e-8)


def test_a_count_beyond_a_doubles_range_keeps_its_tail():
    # P(Y > y) = p(y + 1) (1 + mean / (y + 2) + ...), whose terms fall a thousandfold.
    log_tail = special.logsumexp(stats.poisson.logpmf(np.arange(2001, 2010), 2))
    high = jets("poisson", np.array([2000.0]), np.log([2.0]), None)[1, 0, 0]
    assert special.log_ndtr(-high) == pytest.approx(log_tail, rel=1e-12)


@pytest.mark.parametrize("copula", ["gaussian", "clayton"])
@pytest.mark.parametrize("mean", [1e6, 1e10])
def test_huge_negative_binomial_counts_fit_as_gamma_values_do(copula, mean):
    rng, g = np.random.default_rng(0), np.arange(150) // 3
    x, u = rng.normal(size=150), special.ndtr(0.6 * rng.normal(size=50)[g] + rng.normal(size=150))
    data = {"y": stats.gamma.ppf(u, 2, scale=mean * np.exp(0.3 * x)).round(), "x": x, "g": g}
    counts, values = (
        cl.CopulaRegression("y ~ x", data, groups="g", margin=margin, copula=copula).fit()
        for margin in ("negative-binomial", "gamma")
    )
    assert counts.loglik == pytest.approx(values.loglik, abs=1e3 / mean + 1e-4)
    assert counts.to_frame().to_numpy() == pytest.approx(
        values.to_frame().to_numpy(), rel=1e-3, abs=1e-5, nan_ok=True
    )
