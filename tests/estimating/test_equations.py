"""Users' equations and empirical likelihood, against algebra and optimised weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from statsmodels.emplike.descriptive import DescStat

import complik as cl

rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(200, 3)), columns=["z", "u", "e"]).assign(
    g=np.arange(200) // 2
)
DATA = DATA.assign(x=DATA.z + DATA.u).assign(y=lambda d: 1 + 2 * d.x + d.u + d.e)


def instrumented(by):
    return lambda theta, d: (
        np.c_[np.ones(len(d)), d[by]] * (d.y - theta["a"] - theta["b"] * d.x).to_numpy()[:, None]
    )


@pytest.mark.parametrize("unit", [1, 1e-6])
@pytest.mark.parametrize("by", ["z", "x"])
def test_instrumental_variables(by, unit):
    data = pd.concat([DATA, DATA[:1].assign(y=np.nan)]).assign(x=lambda d: d.x * unit)
    fit = cl.EstimatingEquations(instrumented(by), data, {"a": 0, "b": 0}, "g").fit()
    X, Z = (np.c_[np.ones(200), data[name][:200]] for name in ("x", by))
    beta, bread = np.linalg.solve(Z.T @ X, Z.T @ DATA.y), np.linalg.inv(Z.T @ X)
    scores = (Z.T * (DATA.y - X @ beta).to_numpy()).reshape(2, 100, 2).sum(axis=2)
    assert_allclose(fit.params, beta, rtol=1e-8)
    assert_allclose(fit.cov_params(), bread @ scores @ scores.T @ bread.T, rtol=1e-6)
    assert_allclose(fit.sensitivity, Z.T @ X, rtol=1e-6)
    assert (fit.is_symmetric, fit.n_dropped) == (by == "x", 1)


def best_weights(values):
    n = len(values)
    rule = optimize.LinearConstraint(
        np.c_[np.ones(n), values].T, *[np.eye(values.shape[1] + 1)[0] * n] * 2
    )
    found = optimize.minimize(
        lambda w: -np.log(w).sum(),
        np.ones(n),
        jac=lambda w: -1 / w,
        constraints=rule,
        bounds=[(1e-9, n)] * n,
        tol=1e-13,
    )
    return found.x / n, -found.fun


def poisson_moments(theta, y):
    return np.c_[y - theta[0], (y - theta[0]) ** 2 - theta[0]]


def test_more_equations_than_parameters():
    y = np.random.default_rng(1).poisson(3, 40)
    fit = cl.EmpiricalLikelihood(poisson_moments, y, {"rate": 50}).fit()
    best = optimize.minimize_scalar(
        lambda m: -best_weights(poisson_moments([m], y))[1], bounds=(2, 4), options={"xatol": 1e-7}
    )
    assert (fit.params.rate, fit.goodness_of_fit().statistic) == pytest.approx(
        (best.x, 2 * best.fun), 1e-5
    )
    assert_allclose(fit.probabilities, best_weights(poisson_moments([best.x], y))[0], rtol=1e-4)
    for limit in fit.conf_int().iloc[0]:
        assert 2 * (fit.loglik - best_weights(poisson_moments([limit], y))[1]) == pytest.approx(
            3.841459, 1e-5
        )


def test_a_skewed_mean_near_a_million():
    x = np.random.default_rng(2).lognormal(size=30)
    fit = cl.EmpiricalLikelihood.mean(np.append(x + 1e6, np.nan)).fit()
    assert_allclose(fit.conf_int().iloc[0] - 1e6, DescStat(x).ci_mean(), rtol=1e-5)
    near_edge = x.min() + 1e-3
    expected = -2 * np.log(30 * optimize_weights(x - near_edge)).sum()
    assert fit.test({"mean": 1e6 + near_edge}, "lr").statistic == pytest.approx(expected, rel=1e-6)


def optimize_weights(g):
    tilt = optimize.brentq(
        lambda t: (g / (1 + t * g)).sum(), 0, -(1 - 1 / len(g)) / g.min(), xtol=1e-14
    )
    return 1 / len(g) / (1 + tilt * g)


def test_outside_the_convex_hull():
    points = np.array([[0, 0], [1, 1], [2, 2.2], [3, 2.9], [1, 0.8], [2.5, 2.9], [0.2, 0.9]])
    fit = cl.EmpiricalLikelihood.mean(points).fit()
    assert fit.model.loglik([2.5, 0.5]) == -np.inf
    for null in ({"mean[0]": 2.5, "mean[1]": 0.5}, {"mean[0]": 3.1}, {"mean[0]": 3}):
        assert fit.test(null, "lr").pvalue == 0
    alone = cl.EmpiricalLikelihood.mean(points[:, 0]).fit().test({"mean": 2.9}, "lr")
    assert fit.test({"mean[0]": 2.9}, "lr").statistic == pytest.approx(alone.statistic, rel=1e-6)


def test_a_mean_outside_the_data_is_rejected():
    fit = cl.EmpiricalLikelihood.mean(np.array([0.1, 0.2, 0.3, 0.4, 9.0])).fit()
    assert fit.test({"mean": 0}).pvalue == fit.pvalues["mean"] == 0


def test_one_of_several_means_is_tested_as_by_the_general_profile():
    fit = cl.EmpiricalLikelihood.mean(np.random.default_rng(0).gamma(2, size=(40, 3))).fit()
    null = {fit.params.index[1]: 2.4}
    assert fit.test(null).pvalue == pytest.approx(fit.test(null, "lr").pvalue, rel=1e-6)


@pytest.mark.parametrize("kind", [cl.EstimatingEquations, cl.CustomLikelihood])
def test_a_function_may_return_the_same_buffer_each_time(kind):
    y, buffer = np.random.default_rng(0).normal(3, 2, 100), np.empty(100)

    def function(theta, y):
        buffer[:] = y - theta[0] if kind is cl.EstimatingEquations else -((y - theta[0]) ** 2) / 2
        return buffer

    fit = kind(function, y, {"mean": 0}).fit()
    assert_allclose([fit.params["mean"], fit.bse["mean"]], [y.mean(), y.std() / 10], rtol=1e-7)
