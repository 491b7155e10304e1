"""Tests, intervals, resampling and model choice, against their definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import complik as cl
from complik._inference.laws import weighted_chi_square_tail
from tests.lattice.helpers import plots
from tests.pairs.models import ExchangeableNormal


def clustered(groups, seed=0):
    rng = np.random.default_rng(seed)
    g = np.arange(5 * groups) // 5
    x, z = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    return pd.DataFrame(
        {"g": g, "x": x, "z": z, "y": rng.normal(size=len(g)) + rng.normal(size=groups)[g]}
    )


@pytest.mark.parametrize("x", [1e-6, 0.5, 7, 90, 3000])
def test_weighted_chi_square_tail(x):
    # Equal weights in pairs are exponentials, whose sum has a tail in closed form.
    means = 2 * np.array([3, 1, 0.01])
    shares = [np.prod([m / (m - other) for other in means if other != m]) for m in means]
    expected = shares @ np.exp(-x / means)
    assert weighted_chi_square_tail(x, np.repeat(means / 2, 2)) == pytest.approx(expected, rel=1e-8)
    for count in (3, 400):
        nearly_equal = 1 + 1e-11 * np.arange(count) / count
        assert weighted_chi_square_tail(x, nearly_equal) == pytest.approx(
            stats.chi2.sf(x, count), rel=1e-6
        )


def test_every_adjustment_with_nuisance_parameters():
    model, null = ExchangeableNormal("y ~ x + z", clustered(60), groups="g"), {"x": 0.1, "rho": 0.4}
    fit, restricted = model.fit(), model.fit(fixed=null)
    tested = [model.param_names.index(name) for name in null]

    def blocks(at):
        bread = np.linalg.inv(at.sensitivity)
        return bread[tested][:, tested], (bread @ at.variability.to_numpy() @ bread)[tested][
            :, tested
        ]

    (K, V), (K0, V0) = blocks(fit), blocks(restricted)
    g, u = (fit.params - restricted.params).to_numpy(), model.score(restricted.params)[tested]
    wald, score = g[tested] @ np.linalg.solve(V, g[tested]), u @ K0 @ np.linalg.solve(V0, K0 @ u)
    W, L = 2 * (fit.loglik - restricted.loglik), np.linalg.eigvals(np.linalg.solve(K, V)).real
    for method, adjust, statistic, df in [
        ("wald", "auto", wald, 2),
        ("score", "auto", score, 2),
        ("lr", "none", W, 2),
        ("lr", "first-moment", W / L.mean(), 2),
        ("lr", "satterthwaite", W * L.sum() / (L @ L), L.sum() ** 2 / (L @ L)),
        ("lr", "chandler-bate", W * wald / (g @ fit.sensitivity.to_numpy() @ g), 2),
        ("lr", "pace-salvan-sartori", W * score / (u @ K0 @ u), 2),
    ]:
        result = fit.test(null, method, adjust)
        expected = statistic, df, stats.chi2.sf(statistic, df)
        assert_allclose([result.statistic, result.df, result.pvalue], expected, rtol=1e-5)
    law = np.random.default_rng(0).chisquare(1, (10**6, 2)) @ L
    assert fit.test(null, "lr").pvalue == pytest.approx((law > W).mean(), abs=1.5e-3)


def normal_means(theta, Y):
    return -((Y - theta) ** 2) / 2


@pytest.mark.parametrize("method", ["wald", "score", "lr"])
@pytest.mark.parametrize("bounded", [1, 2])
def test_nulls_on_a_boundary_have_chi_square_mixtures(method, bounded):
    Y = np.random.default_rng(0).normal(size=(100, 2))
    Y += [0.15, 0.1] - Y.mean(axis=0)
    bounds = dict.fromkeys("ab"[:bounded], (0, None))
    fit = cl.CustomLikelihood(normal_means, Y, {"a": 1, "b": 1}, bounds=bounds).fit(cov="naive")
    assert fit.test({"a": 0}, method).pvalue == pytest.approx(stats.norm.sf(1.5), rel=1e-5)
    shares = [0.5, 0.5] if bounded == 1 else [0.5, 0.25]
    expected = shares @ stats.chi2.sf(1.5**2 + 1, [1, 2])
    assert fit.test({"a": 0, "b": 0}, method).pvalue == pytest.approx(expected, rel=0.03)


def test_an_estimate_on_its_bound_is_a_result():
    Y = np.random.default_rng(0).normal(size=(100, 2))
    Y += [-0.1, 0.3] - Y.mean(axis=0)
    model = cl.CustomLikelihood(normal_means, Y, {"a": 1, "b": 1}, bounds={"a": (0, None)})
    fit = model.fit(cov="naive")
    assert (fit.params["a"], fit.at_boundary, fit.pvalues["a"]) == (0, ["a"], 1)
    assert [fit.test({"a": 0}, method).pvalue for method in ("wald", "score", "lr")] == [1, 1, 1]
    upper = np.hypot(0.1, stats.norm.ppf(0.975) / 10) - 0.1
    assert_allclose(fit.conf_int(method="profile").loc["a"], [0, upper], rtol=1e-5)
    assert_allclose(fit.plot("profile", name="b").lines[0].get_ydata()[20], 0, atol=1e-8)


def least_squares(theta, data):
    return -((data.y - theta[0] - theta[1] * data.z) ** 2) / 2


def test_few_clusters_get_the_jackknife_and_a_t_reference():
    data = clustered(12)
    fit = cl.CustomLikelihood(least_squares, data, {"a": 0, "b": 0}, "g").fit()
    # The objective is quadratic, so one step reaches each refit exactly.
    steps = np.array(
        [np.polyfit(*data.loc[data.g != g, ["z", "y"]].T.values, 1)[::-1] for g in range(12)]
    )
    steps -= fit.params.to_numpy()
    assert fit.cov_type == "jackknife"
    assert_allclose(fit.cov_params(), 11 / 12 * steps.T @ steps, rtol=1e-6)
    assert_allclose(fit.conf_int()["upper"], fit.params + stats.t.ppf(0.975, 11) * fit.bse)
    assert fit.test({"b": 0}).pvalue == pytest.approx(
        2 * stats.t.sf(abs(fit.params.b / fit.bse.b), 11)
    )


def test_forty_clusters_get_the_plain_sandwich():
    data = clustered(40)
    model = cl.CustomLikelihood(least_squares, data, {"a": 0, "b": 0}, "g")
    options = {"groups": data.g, "use_correction": False}
    expected = sm.OLS(data.y, sm.add_constant(data.z)).fit(cov_type="cluster", cov_kwds=options)
    assert_allclose(model.fit().cov_params(), expected.cov_params(), rtol=1e-7)
    assert_allclose(model.fit(cov=cl.Bootstrap(300)).bse, expected.bse, rtol=0.2)
    assert model.fit().clbic - model.fit().clic == pytest.approx(
        (np.log(40) - 2)
        * np.trace(model.fit().sensitivity.to_numpy() @ expected.cov_params().to_numpy())
    )


@pytest.mark.parametrize("rows", [8, 50])
def test_whole_weights_are_repeated_rows(rows):
    Y, copies = (
        cl.SymmetricNormal.from_arrays(np.zeros((rows, 4))).simulate([0.5], 0),
        np.arange(rows) % 4,
    )
    weighted = cl.SymmetricNormal.from_arrays(Y, weights=copies).fit()
    repeated = cl.SymmetricNormal.from_arrays(np.repeat(Y, copies, axis=0)).fit()
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-7)
    assert weighted.clbic == pytest.approx(repeated.clbic)
    simulated = [fit.model.fit(cov=cl.Simulated(1000)).bse for fit in (weighted, repeated)]
    assert_allclose(*simulated, rtol=0.12)


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_sampling_weights_give_the_weighted_means_variance(size):
    rng = np.random.default_rng(0)
    y, w = rng.normal(size=200), rng.random(200)
    fit = cl.CustomLikelihood(normal_means, y, {"mean": 0}, weights=size * w).fit()
    mean = np.average(y, weights=w)
    assert_allclose(
        fit.to_frame().iloc[0, :2], [mean, np.linalg.norm(w * (y - mean)) / w.sum()], rtol=1e-7
    )


def test_compare_tests_nested_fits():
    data = plots("normal")

    def fit(formula, fixed=None, **lattice):
        return cl.AutoNormal(formula, data, neighbors=cl.Lattice((14, 15), **lattice)).fit(fixed)

    large, small = fit("y ~ x + col", directional=True), fit("y ~ x")
    fits = [
        fit("y ~ x", {"dependence": 0.1}),
        small,
        large,
        fit("y ~ x + col", order=2),
        fit("y ~ x"),
    ]
    table = cl.compare(*fits)
    assert_allclose(table.clic, [each.clic for each in fits])
    expected = (
        small.test({"dependence": 0.1}, "lr"),
        large.test("col = 0, dependence[0] = dependence[1]", "lr"),
    )
    assert_allclose(
        table.pvalue, [np.nan, *(test.pvalue for test in expected), np.nan, np.nan], rtol=1e-6
    )
    assert cl.compare(large, small).df[1] == 2


@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"a": 0.1}, "components"),
        ({"component": "conditional"}, "components"),
        ({"pairs": cl.Lags(1)}, "pairs"),
        ({"cluster_weights": "size"}, "weights"),
        ({"weights": [0, *[1] * 49]}, "rows"),
    ],
)
def test_compare_refuses_different_objectives(options, what):
    Y = cl.SymmetricNormal.from_arrays(np.zeros((50, 4))).simulate([0.5], 0)
    with pytest.raises(cl.InputError, match=f"differ in their {what}"):
        cl.compare(*(cl.SymmetricNormal.from_arrays(Y, **each).fit() for each in ({}, options)))
