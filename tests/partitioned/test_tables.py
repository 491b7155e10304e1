"""Dask DataFrames give the fits that the same rows give in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import complik as cl
from tests.partitioned.helpers import assert_same_fit, cohort, gathering

DATA = cohort()
BY = {"groups": "g"}
TIMED = {"groups": "g", "time": "visit"}
MODELS = {
    "quasi": lambda d: cl.QuasiGLM("count ~ x + arm + offset(0.1 * w)", d, variance="mu"),
    "quasi, transforms": lambda d: cl.QuasiGLM(
        "y ~ scale(x) * arm + bs(age, df=4) + poly(time, 2) + C(w)", d, cluster="school"
    ),
    "quasi, levels of a transform": lambda d: cl.QuasiGLM("y ~ C(center(x) > 1) * arm", d),
    "quasi, far from 0": lambda d: cl.QuasiGLM("y ~ age + np.exp(x)", d, weights="w"),
    "quasi, one weight of 0": lambda d: cl.QuasiGLM(
        "y ~ np.where(x > 0, x, 0) + arm.isin(['a'])",
        d.assign(w=d.w.where(d.age < DATA.age.max(), 0)),
        weights="w",
    ),
    "gee": lambda d: cl.GEE("sick ~ x", d, **BY, family="binomial", correlation="exchangeable"),
    "gee, ar1": lambda d: cl.GEE("count ~ x", d, **TIMED, family="poisson", correlation="ar1"),
    "gee, order of rows": lambda d: cl.GEE("y ~ center(x)", d, **BY, correlation="ar1"),
    "gee, unstructured": lambda d: cl.GEE("y ~ x", d, **TIMED, correlation="unstructured"),
    "gee, few clusters": lambda d: cl.GEE("y ~ x", d, groups=["w", "visit"]),
    "cox": lambda d: cl.Cox("Surv(time, event) ~ x + arm + strata(school % 7)", d),
    "cox, clusters across strata": lambda d: cl.Cox(
        "Surv(time, event) ~ x + strata(visit, w)", d, cluster="g"
    ),
    "matched sets": lambda d: cl.ConditionalLogit("sick ~ x", d, groups="school"),
    "probit": lambda d: cl.MultivariateProbit("sick ~ x + arm", d, **BY, weights="w"),
    "probit, ordinal": lambda d: cl.MultivariateProbit("grade ~ x", d, **TIMED, correlation="ar1"),
    "glmm": lambda d: cl.PairwiseGLMM("y ~ x + (1 + x | g)", d),
    "glmm, nested": lambda d: cl.PairwiseGLMM(
        "count ~ x + (x || g) + (1 | school)", d, family="poisson"
    ),
    "shaped margins": lambda d: cl.CopulaRegression(
        "count ~ x", d, groups="g", margin="negative-binomial", copula="frank"
    ),
    "frailty": lambda d: cl.GammaFrailtyCounts("count ~ x", d, **TIMED),
    "odds ratio": lambda d: cl.OddsRatioBinary("sick ~ x", d, **TIMED, association="lag + C(w)"),
    "copula": lambda d: cl.CopulaRegression("y ~ x", d, **BY, copula="frank"),
    "paired survival": lambda d: cl.PairedSurvival("Surv(time, event) ~ x", d, **BY),
    "items": lambda d: cl.Polychoric(d, items=["w", "visit", "event"]),
}


def frame(parts=3, data=DATA):
    return dd.from_pandas(data, npartitions=parts)


@pytest.mark.parametrize("parts", [2, 7])
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_fits_equal_those_in_memory(build, parts):
    assert_same_fit(build(frame(parts)).fit(), build(DATA).fit())


@pytest.mark.parametrize(
    "options",
    [{"method": "two-stage"}, {"method": "by-parts"}, {"cov": "jackknife"}, {"fixed": {"x": 0.3}}],
)
def test_other_ways_to_fit(options):
    build = MODELS["probit"]
    assert_same_fit(build(frame()).fit(**options), build(DATA).fit(**options))


def test_tests_and_profiles():
    found, expected = (MODELS["copula"](d).fit() for d in (frame(), DATA))
    for method in ("wald", "score", "lr"):
        statistics = [fit.test({"x": 0.4}, method).statistic for fit in (found, expected)]
        assert_allclose(*statistics, rtol=1e-7)
    assert_allclose(*(fit.conf_int(method="profile", names="x") for fit in (found, expected)))
    small = cl.CopulaRegression("y ~ 1 + offset(0 * x)", frame(), **BY, copula="frank").fit()
    assert cl.compare(small, found).pvalue[1] == pytest.approx(expected.test({"x": 0}, "lr").pvalue)


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("quasi", ["dispersion", "deviance"]),
        ("gee, ar1", ["alpha", "dispersion", "working_correlation"]),
        ("cox", ["concordance", "loglik_null"]),
        ("items", ["correlation"]),
    ],
)
def test_results_that_are_sums(name, results):
    found, expected = (MODELS[name](d).fit() for d in (frame(), DATA))
    for result in results:
        assert_allclose(getattr(found, result), getattr(expected, result), rtol=1e-9)


@pytest.mark.parametrize("name", ["quasi", "gee", "cox", "glmm", "probit, ordinal"])
def test_rows_come_back_in_their_partitions(name):
    data = DATA.set_axis(10 * DATA.index + 5)
    given = frame(4, data)
    found, expected = (MODELS[name](d).fit() for d in (given, data))
    for method in ("predict", "residuals"):
        lazy, wanted = (getattr(fit, method)() for fit in (found, expected))
        assert lazy.divisions == given.divisions
        assert lazy.compute().index.equals(data.index)
        assert_allclose(lazy.compute(), wanted, rtol=1e-6, atol=1e-7)
    new = data.drop(columns="g")
    assert_allclose(found.predict(new[:9]), expected.predict(new[:9]))
    assert_allclose(found.predict(frame(2, new)).compute(), expected.predict(new))


def test_parts_without_a_usable_row_and_with_categories_of_their_own():
    data = DATA.sort_values("arm").reset_index(drop=True)
    data.loc[:120, "y"] = np.nan
    given = frame(9, data).astype({"arm": "category"})
    shift = 2.5  # noqa: F841  The formula names it.
    found = cl.QuasiGLM("y ~ arm + I(x - shift)", given).fit()
    expected = cl.QuasiGLM("y ~ arm + I(x - shift)", data).fit()
    assert_same_fit(found, expected)
    assert_allclose(found.predict().compute(), expected.predict())


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda d: cl.Cox("Surv(time, event) ~ x", d), "Without strata"),
        (lambda d: cl.QuasiGLM("y ~ I(x - x.mean())", d), "depend on other rows"),
        (lambda d: cl.GEE("y ~ I(w / w.max())", d, groups="school"), "depend on other rows"),
        (lambda d: cl.PairwiseGLMM("y ~ x + (1 | school) + (1 | visit)", d), "Crossed"),
        (lambda d: cl.QuasiGLM("y ~ I(w - min(w))", d), "depend on other rows"),
        (lambda d: cl.QuasiGLM("scale(w) ~ x", d), "depend on other rows"),
        (lambda d: cl.QuasiGLM("y ~ np.log(w / w[0])", d), "depend on other rows"),
        (lambda d: cl.QuasiGLM("y ~ I(school.isin(visit))", d), "depend on other rows"),
        (lambda d: cl.QuasiGLM("y ~ I(w @ w * visit)", d), "depend on other rows"),
        (lambda d: cl.QIF("y ~ x", d, **BY), "QIF"),
        (lambda d: cl.QuasiGLM("y ~ x", d, weights=DATA.w.to_numpy()), "weights= holds values"),
    ],
)
def test_what_is_no_sum_is_gathered_or_refused(build, reason):
    with pytest.raises(cl.InputError, match=f"{reason}.*gather-limit"):
        build(frame())
    with gathering():
        assert_same_fit(build(frame()).fit(), build(DATA).fit())


def test_results_that_need_all_rows():
    found, expected = (MODELS["glmm"](d).fit() for d in (frame(), DATA))
    assert not hasattr(found, "no_such_thing")
    with pytest.raises(cl.InputError, match="random_effects"):
        found.random_effects()
    with gathering():
        pd.testing.assert_frame_equal(*(fit.random_effects()["g"] for fit in (found, expected)))
        assert_allclose(found.predict(DATA[:20]), expected.predict(DATA[:20]))
        assert_allclose(*(fit.model.simulate(fit.params, 1) for fit in (found, expected)))
        assert_same_fit(*(fit.model.fit(cov=cl.Bootstrap(8)) for fit in (found, expected)))


@pytest.mark.parametrize(
    ("change", "formula", "error", "message"),
    [
        ({"x": DATA.x.mask(DATA.index == 77, np.inf)}, "y ~ x", cl.InputError, "row 77"),
        ({"x": np.nan}, "y ~ x", cl.InputError, "'x' has no value"),
        ({}, "y ~ z", cl.InputError, "no column 'z'.*'school'"),
        ({"z": 2 * DATA.x}, "y ~ x + z", cl.FitError, "'x', 'z'"),
    ],
)
def test_faults_are_named(change, formula, error, message):
    with pytest.raises(error, match=message):
        cl.GEE(formula, frame(data=DATA.assign(**change)), **BY).fit()


def test_rows_come_back_from_parquet_files_that_dask_joins(tmp_path):
    frame(4).to_parquet(tmp_path)
    found, expected = (cl.QuasiGLM("y ~ x", d).fit() for d in (dd.read_parquet(tmp_path), DATA))
    assert_allclose(found.residuals().compute(), expected.residuals())
    with pytest.raises(cl.InputError, match="partitions"):
        cl.compare(found, expected)


def test_a_keyword_is_not_taken_for_the_callers_variable():
    df = frame()
    assert cl.QuasiGLM("y ~ bs(time, df=4)", df).nobs == len(df)
