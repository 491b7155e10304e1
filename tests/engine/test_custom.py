import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, log_expit

import complik as cl

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(300), RNG.normal(size=300)])
Y = 1.0 * (RNG.random(300) < expit(X @ [-0.5, 1]))
START = {"a": 0, "b": 0}


def logit(theta, data):
    return log_expit((2 * data[0] - 1) * (data[1] @ theta))


def score(theta, data):
    return (data[0] - expit(data[1] @ theta))[:, None] * data[1]


def hessian(theta, data):
    p = expit(data[1] @ theta)
    return -np.einsum("i,ij,ik->ijk", p * (1 - p), data[1], data[1])


def normal(theta, y):
    mean, sd = theta
    return stats.norm.logpdf(y, mean, sd)


@pytest.mark.parametrize("given", [{}, {"score": score}, {"score": score, "hessian": hessian}])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_logistic_regression_matches_statsmodels(given, unit):
    fit = cl.CustomLikelihood(logit, (Y, X * [1, unit]), START, **given).fit()
    expected = sm.Logit(Y, X).fit(disp=False, tol=1e-12, cov_type="HC0")
    assert_allclose(fit.params * [1, unit], expected.params, rtol=1e-8)
    assert_allclose(fit.bse * [1, unit], expected.bse, rtol=1e-6)


@pytest.mark.parametrize("bounds", [None, {"sd": (0, None)}])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (1e4, 1e3), (0, 1e-4), (300, 0.1)])
def test_a_poor_start_is_enough(bounds, centre, spread):
    y = centre + spread * X[:, 1]
    fit = cl.CustomLikelihood(normal, y, {"mean": 0, "sd": 1}, bounds=bounds).fit(cov="naive")
    assert_allclose(fit.params, [y.mean(), y.std()], rtol=1e-7)
    assert_allclose(fit.bse, y.std() / np.sqrt([300, 600]), rtol=1e-6)


def test_a_pairwise_likelihood_by_hand_equals_the_built_in_one():
    data = cl.SymmetricNormal.from_arrays(np.zeros((20, 4))).simulate([0.5], 0)
    data[3, 1] = np.nan
    r, s = np.triu_indices(4, 1)

    def pairs(theta, Y):
        rho = theta["rho"]
        return stats.norm.logpdf(Y[:, r]) + stats.norm.logpdf(
            Y[:, s], rho * Y[:, r], np.sqrt(1 - rho**2)
        )

    ours = cl.CustomLikelihood(pairs, data, {"rho": 0}, bounds={"rho": (-1, 1)}).fit()
    built_in = cl.SymmetricNormal.from_arrays(data, cluster_weights="none").fit()
    assert_allclose([ours.loglik, ours.bse.rho], [built_in.loglik, built_in.bse.rho], rtol=1e-6)
    assert_allclose(ours.conf_int(method="profile"), built_in.conf_int(method="profile"), rtol=1e-6)


def test_a_bound_beyond_which_the_density_is_undefined():
    y = 0.8 * X[:, 1]

    def inflated(theta, y):
        return stats.norm.logpdf(y, 0, np.sqrt(1 + np.sqrt(theta[0]) ** 2))

    model = cl.CustomLikelihood(inflated, y, {"extra": 1}, bounds={"extra": (0, None)})
    assert model.fit().at_boundary == ["extra"]
    assert model.score([0]) == pytest.approx((y**2 - 1).sum() / 2, rel=1e-5)


def test_rows_with_missing_values_are_dropped():
    data = pd.DataFrame({"y": X[:, 1], "site": np.arange(300) % 50}).mask(np.eye(300, 2) == 1)
    model = cl.CustomLikelihood(lambda t, d: normal(t, d.y), data, {"mean": 0, "sd": 1}, "site")
    assert (model.nobs, model.n_dropped) == (298, 2)
    assert model.fit().params["mean"] == pytest.approx(X[2:, 1].mean())


def test_efficiency_of_the_mean_for_laplace_data():
    model = cl.CustomLikelihood(
        lambda theta, y: -((y - theta[0]) ** 2),
        np.zeros(20),
        {"centre": 0},
        simulate=lambda theta, y, rng: rng.laplace(theta[0], size=20),
    )
    found = cl.efficiency(model, [1], lambda theta, y: -np.abs(y - theta[0]))
    assert found == pytest.approx(1 / 2, abs=3 * 0.8 / np.sqrt(2000))


def test_a_variance_on_its_bound_keeps_an_interval():
    def studies(theta, data):
        return stats.norm.logpdf(data[0], theta[0], np.sqrt(data[1] + theta[1]))

    on_bound = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        v = rng.uniform(0.02, 0.5, 12)
        data, start = (rng.normal(0, np.sqrt(v + 0.02)), v), {"mu": 0, "tau2": 0.1}
        fit = cl.CustomLikelihood(studies, data, start, bounds={"tau2": (0, None)}).fit()
        if fit.at_boundary:
            on_bound += 1
            assert fit.conf_int(method="profile", names="tau2").iloc[0, 1] > 0.02
            assert fit.test({"tau2": 0}, "score").pvalue == 1
    assert on_bound >= 3


def test_reordered_results_keep_their_groups():
    data = pd.DataFrame({"g": np.arange(300) % 50, "y": X[:, 1] + np.arange(300) % 50 / 9})
    fit = cl.CustomLikelihood(
        lambda t, d: -((d.sort_values("g").y - t[0]) ** 2), data, {"m": 0}, "g"
    ).fit()
    assert fit.bse["m"] == pytest.approx(data.groupby("g").y.mean().std(ddof=0) / np.sqrt(50))


def test_gaps_in_an_unused_column_excuse_nothing():
    data = pd.DataFrame({"y": X[:, 1], "note": None})
    with pytest.raises(cl.InputError, match="not finite"):
        cl.CustomLikelihood(lambda t, d: -((np.log(d.y) - t[0]) ** 2), data, {"m": 0})


def test_no_maximum():
    with pytest.raises(cl.FitError, match="negated"):
        cl.CustomLikelihood(lambda t, y: (y - t[0]) ** 2, X[:, 1], {"m": 0}).fit()
    with pytest.raises(cl.FitError, match="as a variance"):
        cl.CustomLikelihood(
            lambda t, y: normal([0, np.hypot(2, t[0])], y), X[:, 1], {"sd": 1}
        ).fit()
    with pytest.raises(cl.FitError, match="identify 'b', 'c'"):
        cl.CustomLikelihood(logit, (Y, X[:, [0, 1, 1]]), {**START, "c": 0}).fit()
    with pytest.raises(cl.FitError, match="'b'"):
        cl.CustomLikelihood(logit, (1.0 * (X[:, 1] > 0), X), START).fit()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: cl.CustomLikelihood(lambda t, d: logit(t, d).sum(), (Y, X), START),
            "not their sum",
        ),
        (lambda: cl.CustomLikelihood(normal, Y, {"mean": 0, "sd": -1}), "not finite in row 0"),
        (lambda: cl.CustomLikelihood(logit, (Y, X), [0, 0]), "name"),
        (lambda: cl.CustomLikelihood(lambda t, d: t["c"] * d, Y, START), "not in start"),
        (lambda: cl.CustomLikelihood(logit, (Y, X), START, np.arange(5)), "5 values"),
        (
            lambda: cl.CustomLikelihood(logit, (Y, X), START, score=lambda t, d: -score(t, d)),
            "derivative",
        ),
        (
            lambda: cl.CustomLikelihood(logit, (Y, X), START, bounds={"a": (1, 2)}),
            "outside its range",
        ),
        (lambda: cl.CustomLikelihood(logit, (Y, X), START, Y, weights=X[:, 1] ** 2), "vary within"),
        (lambda: cl.CustomLikelihood(logit, (Y, X), START).fit(cov="simulated"), "cannot simulate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cl.InputError, match=message):
        call()
