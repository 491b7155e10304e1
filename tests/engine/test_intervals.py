"""Default intervals, and the tests that agree with them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import complik as cl


def width(fit, method):
    return np.ptp(fit.conf_int(method=method).to_numpy())


def mean_of(y):
    return cl.GEE.from_arrays(y, groups=np.arange(len(y))).fit()


def test_a_symmetric_sample_gets_nearly_the_t_interval():
    y = stats.norm.ppf((np.arange(50) + 0.5) / 50)
    assert width(mean_of(y), "auto") == pytest.approx(
        2 * stats.t.isf(0.025, 49) * stats.sem(y), rel=2e-3
    )


def test_skewness_adds_its_cornish_fisher_term():
    y, z = stats.expon.ppf((np.arange(100) + 0.5) / 100), stats.norm.isf(0.025)
    term = stats.skew(y) ** 2 * (z**4 + 2 * z**2 - 3) / 18 + (z**2 + 3) / 4
    assert width(mean_of(y), "auto") / width(mean_of(y), "wald") == pytest.approx(1 + term / 100)


def test_one_outlier_widens_no_further_than_t_on_five():
    fit = mean_of(np.append(np.linspace(0, 1, 99), 1000))
    assert width(fit, "auto") == pytest.approx(2 * stats.t.isf(0.025, 5) * fit.bse.iloc[0])
    assert "skewed" in str(fit.summary())


def test_qif_intervals_cover_with_few_groups():
    rng, g, covered = np.random.default_rng(0), np.arange(200) // 4, []
    for _ in range(100):
        data = pd.DataFrame({"g": g, "x": rng.normal(size=200), "t": np.arange(200) % 4})
        data["y"] = rng.normal(size=50)[g] + rng.normal(size=200)
        limits = cl.QIF("y ~ x + t", data, groups="g", correlation="ar1").fit().conf_int()
        covered.append((limits.lower < 0) & (limits.upper > 0))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.035)


def simulated(build, blank, theta):
    return build(build(blank).simulate(theta, 1)).fit()


PLACES = np.random.default_rng(0).uniform(0, 12, (300, 2))


def maxima(margins, sites=15, **options):
    return partial(cl.MaxStableField.from_arrays, coords=PLACES[:sites], margins=margins, **options)


FITS = {
    "skewed": lambda: mean_of(stats.expon.ppf((np.arange(60) + 0.5) / 60) - 0.7),
    "jackknife": lambda: simulated(cl.SymmetricNormal.from_arrays, np.eye(15, 4), [0.4]),
    "powers": lambda: simulated(
        partial(cl.GaussianField.from_arrays, coords=PLACES, correlation="matern"),
        PLACES[:, 0],
        [0, 1, 0.5, 0.1, 1],
    ),
    "curvature": lambda: simulated(maxima("frechet"), 1 + np.eye(50, 15), [4, 1]),
    "bias": lambda: simulated(maxima("empirical"), 1 + np.eye(50, 15), [4, 1]),
    "profile": lambda: simulated(
        partial(cl.AutoLogistic.from_arrays, neighbors=cl.Lattice((15, 15)), form="centered"),
        np.arange(225) % 2,
        [0.2, 0.7],
    ),
    "empirical": lambda: cl.EmpiricalLikelihood.mean(np.geomspace(1, 30, 40) - 5).fit(),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_default_test_rejects_from_the_ends_of_the_default_interval(name, level):
    fit = FITS[name]()
    ends = fit.conf_int(level).stack()
    inside = ends[np.isfinite(ends) & (ends != 0)]
    assert len(inside) > len(ends) / 2
    for (parameter, _), value in inside.items():
        assert fit.test({parameter: value}).pvalue == pytest.approx(1 - level, rel=1e-4)


@pytest.mark.parametrize("name", ["skewed", "jackknife", "profile", "empirical"])
def test_a_summarys_pvalue_is_where_the_interval_reaches_zero(name):
    fit = FITS[name]()
    assert np.abs(fit.conf_int(1 - fit.pvalues.iloc[0]).iloc[0]).min() == pytest.approx(0, abs=1e-5)


def test_a_matern_range_has_the_wald_interval_of_its_reciprocal():
    fit = FITS["powers"]()
    value, error = fit.params["range"], fit.bse["range"]
    reciprocals = 1 / value + stats.norm.isf([0.25, 0.75]) * error / value**2
    assert fit.conf_int(0.5).loc["range"].to_numpy() == pytest.approx(1 / reciprocals)


def test_intervals_allow_for_the_bias_of_ranks():
    build = maxima("empirical", 100, pairs=cl.Nearest(4))
    blank = build(1 + np.eye(50, 100))
    fits = [build(blank.simulate([4, 1.3], seed)).fit() for seed in range(60)]
    default, wald = (
        np.mean([fit.conf_int(method=method).upper.smoothness > 1.3 for fit in fits])
        for method in ("auto", "wald")
    )
    assert wald < 0.85 and default > 0.9


def test_an_estimate_held_on_its_bound_is_tested_by_its_profile():
    fit = cl.MarkovChain.from_arrays([0, 0, 1, 1, 2, 2] * 10).fit()
    assert fit.params["p[0,2]"] == 0
    upper = fit.conf_int().upper["p[0,2]"]
    assert fit.test({"p[0,2]": upper}).pvalue == pytest.approx(0.05, rel=1e-4)


def test_the_default_statistic_rises_with_the_nulls_distance():
    fit = FITS["skewed"]()
    statistics = [fit.test({"Intercept": x}).statistic for x in np.geomspace(0.5, 1e6, 40)]
    assert (np.diff(statistics) > 0).all()


@pytest.mark.parametrize(
    ("text", "value"),
    [("-1", -1), ("2 * -0.5 - -3 / 4", -0.25), ("1e-3", 0.001), ("-2.5E-1 + 1", 0.75)],
)
def test_equations_take_signs_and_exponents(text, value):
    fit = FITS["skewed"]()
    z = (fit.params.iloc[0] - value) / fit.bse.iloc[0]
    assert fit.test(f"Intercept = {text}", "wald").statistic == pytest.approx(z**2)


def test_a_chain_of_equations_is_each_of_its_links():
    rng = np.random.default_rng(0)
    model = cl.QuasiGLM.from_arrays(rng.normal(size=50), rng.normal(size=(50, 3)))
    assert model.fit(fixed="x0 = 2 * x1 = 1").params.iloc[:2].tolist() == pytest.approx([1, 0.5])


@pytest.mark.parametrize(
    "text", ["x = 1e400", "x = 007", "x * x = 1", "x <= 1", "x = x", "x = 1 / 0"]
)
def test_what_is_no_linear_equation_is_refused(text):
    with pytest.raises(cl.InputError, match="Cannot read"):
        FITS["skewed"]().test(text.replace("x", "Intercept"))


def test_a_nugget_on_its_bound_leaves_the_ratio_test_of_the_mean_near_walds():
    build = partial(cl.GaussianField.from_arrays, coords=PLACES)
    fits = (build(build(PLACES[:, 0]).simulate([0, 1, 1, 0], seed)).fit() for seed in range(9))
    fit = next(fit for fit in fits if fit.at_boundary == ["nugget"])
    for errors in (1, 2, 4):
        null = {"Intercept": fit.params.Intercept + errors * fit.bse.Intercept}
        assert fit.test(null, "lr").statistic ** 0.5 == pytest.approx(errors, rel=0.2)
