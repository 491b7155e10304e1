"""The closed forms of Cox and Reid (2004), and efficiency."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import complik as cl
from tests.lattice.helpers import adjacency


def draw(kind, shape, rho, seed=0):
    return kind.from_arrays(np.zeros(shape)).simulate([rho], seed)


@pytest.mark.parametrize("spread", [1, 0.3])
@pytest.mark.parametrize("rho", [-0.5, 0.1, 0.9])
def test_normal_estimate_is_the_best_root_of_the_cubic(spread, rho):
    Y = spread * draw(cl.SymmetricNormal, (50, 2), rho)
    A, C = (Y**2).sum(axis=1).mean(), Y.prod(axis=1).mean()
    roots = [r.real for r in np.roots([1, -C, A - 1, -C]) if abs(r.imag) < 1e-9]
    best = max(roots, key=lambda r: -np.log(1 - r**2) - (A - 2 * r * C) / (1 - r**2))
    assert cl.SymmetricNormal.from_arrays(Y).fit().params["rho"] == pytest.approx(best, rel=1e-9)


def test_dichotomized_estimate_and_error():
    Y = draw(cl.DichotomizedNormal, (200, 6), 0.4)
    share = Y.sum(axis=1) * (6 - Y.sum(axis=1)) / 15
    fit, rho = cl.DichotomizedNormal.from_arrays(Y == 1).fit(), np.cos(np.pi * share.mean())
    assert fit.params["rho"] == pytest.approx(rho, rel=1e-10)
    assert fit.bse["rho"] == pytest.approx(
        np.pi * np.sqrt((1 - rho**2) * share.var() / 200), rel=1e-6
    )


def test_estimates_at_the_ends_of_the_range():
    with pytest.raises(cl.FitError, match="'rho' runs to an end"):
        cl.DichotomizedNormal.from_arrays([[0, 0, 0], [1, 1, 1]]).fit()
    balanced = np.tile([[0, 1, 1, 0], [1, 1, 0, 0]], (30, 1))
    fit = cl.DichotomizedNormal.from_arrays(balanced).fit()
    assert (fit.params["rho"], fit.at_boundary) == (-1 / 3, ["rho"])


@pytest.mark.parametrize("q", [2, 3, 10, 300])
@pytest.mark.parametrize("r", [-0.002, 0, 0.3, 0.98])
def test_normal_efficiency(q, r):
    c = (
        (1 - r) ** 2 * (1 + 3 * r**2)
        + q * r * (2 - 3 * r + 8 * r**2 - 3 * r**3)
        + (q * r * (1 - r)) ** 2
    )
    expected = (1 + (q - 1) * r) ** 2 / (1 + (q - 1) * r**2) * (1 + r**2) ** 2 / c
    model = cl.SymmetricNormal.from_arrays(np.zeros((3, q)))
    assert cl.efficiency(model, [r]) == pytest.approx(expected, rel=1e-10)


def test_dichotomized_efficiency():
    # With two or three responses the number of disagreeing pairs is sufficient.
    for q, rho in [(2, -0.9), (3, -0.45), (3, 0), (3, 0.999)]:
        model = cl.DichotomizedNormal.from_arrays(np.zeros((3, q)))
        assert cl.efficiency(model, [rho]) == pytest.approx(1, rel=1e-7)
    # By 40-digit quadrature of the pattern probabilities.
    model = cl.DichotomizedNormal.from_arrays(np.zeros((3, 10)))
    found = [cl.efficiency(model, [rho]) for rho in (0.12, 0.5, 0.98)]
    assert_allclose(found, [0.998719786786, 0.952859196192, 0.866147971611], rtol=1e-8)


@pytest.mark.parametrize("component", ["marginal", "difference"])
def test_simulated_efficiency_approaches_the_exact_one(component):
    Y = np.where(np.arange(6) < np.array([[6], [3], [2]] * 10), 0.0, np.nan)
    exact, listed = (
        cl.efficiency(cl.SymmetricNormal.from_arrays(Y, pairs=pairs, component=component), [0.3])
        for pairs in ("all", cl.Lags(5))
    )
    assert listed == pytest.approx(exact, abs=3 * 0.8 / np.sqrt(2000))


def test_efficiency_of_pseudo_likelihood_for_the_auto_normal():
    d, model = 0.2, cl.AutoNormal.from_raster(np.zeros((8, 9)))
    found = cl.efficiency(model, [0, d, 1])
    # The dependence and the variance enter through quadratic forms e'Ae, with covariances
    # 2 tr(ASBS).
    W = adjacency((8, 9)).toarray()
    Q = np.eye(72) - d * W
    forms = [Q @ W, Q @ Q / 2, W / 2, Q / 2]
    scaled = [np.linalg.solve(Q, A) for A in forms]
    joint = np.array([[2 * np.trace(A @ B) for A in scaled] for B in scaled])
    lever = np.linalg.inv(joint[:2, 2:])
    expected = np.diag(np.linalg.inv(joint[2:, 2:])) / np.diag(lever @ joint[:2, :2] @ lever.T)
    assert_allclose(found[1:], expected, atol=3 * 0.8 / np.sqrt(2000))


def test_pseudo_likelihood_of_independent_sites_is_efficient():
    model = cl.AutoLogistic.from_raster(np.zeros((20, 20)), form="symmetric")
    assert_allclose(cl.efficiency(model, [0, 0], draws=200), 1, atol=1e-6)
