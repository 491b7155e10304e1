import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import complik as cl
from tests.lattice.helpers import assert_same_fit
from tests.survival.helpers import cohort

DATA = cohort(200, grain=0.125)
FORMULA = "Surv(start, stop, event) ~ x + C(z) + strata(s)"
CLEAN = cl.Cox(FORMULA, DATA).fit()


def fit_of(data, formula=FORMULA, **options):
    return cl.Cox(formula, data, **options).fit()


def test_times_equal_but_for_rounding():
    noisy = DATA.assign(**{t: DATA[t] / 3.7 + DATA.w * 60 - DATA.w * 60 for t in ("start", "stop")})
    assert_same_fit(fit_of(noisy), CLEAN)
    times = np.unique(DATA.stop)
    assert_allclose(fit_of(noisy).survival(DATA[:3], times / 3.7), CLEAN.survival(DATA[:3], times))
    ranks = np.unique(noisy[["start", "stop"]], return_inverse=True)[1].reshape(-1, 2)
    assert len(np.unique(noisy.stop)) > len(times)
    assert_same_fit(
        fit_of(noisy, timefix=False), fit_of(noisy.assign(start=ranks[:, 0], stop=ranks[:, 1]))
    )


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-12), (1.7e9, 8), (-50, 1)])
def test_real_differences_in_time_are_kept(origin, unit):
    assert_same_fit(
        fit_of(DATA.assign(start=origin + unit * DATA.start, stop=origin + unit * DATA.stop)), CLEAN
    )


@pytest.mark.parametrize("kind", ["dates", "durations"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_dates_and_durations_are_days(kind, convert):
    origin = pd.Timestamp("2020-01-01") if kind == "dates" else pd.Timedelta(0)
    data = convert(
        DATA.assign(**{t: origin + pd.to_timedelta(DATA[t], "D") for t in ("start", "stop")})
    )
    fit = fit_of(data)
    assert_same_fit(fit, CLEAN)
    assert f"{kind}, taken in days" in str(fit.summary())
    assert_allclose(
        fit.survival(DATA[:3], [origin + pd.Timedelta(days=1)]), CLEAN.survival(DATA[:3], 1)
    )
    exponential = "Surv(start, stop, event) ~ x"
    assert_same_fit(*(cl.ExponentialPH(exponential, each).fit() for each in (data, DATA)))


@pytest.mark.parametrize("column", ["start", "stop", "event", "x", "z", "s", "w", "g"])
def test_one_mask_covers_every_column(column):
    data = DATA.assign(g=DATA.index // 3).convert_dtypes()
    formula, options = (
        "Surv(start, stop, event == 1) ~ x + C(z) + strata(s)",
        {"weights": "w", "cluster": "g"},
    )
    holed = data.assign(**{column: data[column].mask(data.index.isin([3, 4, 5]))})
    fit, expected = (
        fit_of(holed, formula, **options),
        fit_of(data.drop([3, 4, 5]), formula, **options),
    )
    assert_same_fit(fit, expected)
    assert fit.n_dropped == 3
    assert_allclose(fit.residuals("dfbeta").dropna(), expected.residuals("dfbeta"), atol=1e-10)
    with pytest.raises(cl.InputError, match="missing"):
        cl.Cox(formula, holed, missing="raise", **options)


def test_shuffled_rows_and_named_strata():
    data = DATA.sample(frac=1, random_state=0).assign(s=lambda d: d.s.map({0: "a", 1: "b", 2: "c"}))
    fit = fit_of(data, "Surv(start, stop, event) ~ 0 + x + C(z) + strata(s, s == 'a')")
    assert_same_fit(fit, CLEAN)
    assert_allclose(fit.residuals().sort_index(), CLEAN.residuals(), atol=1e-9)
    assert_allclose(fit.survival(data.sort_index(), [1]), CLEAN.survival(DATA, [1]))
    assert_allclose(fit.baseline_cumhaz()["cumhaz"], CLEAN.baseline_cumhaz()["cumhaz"])


def test_arrays_give_the_formulas_fit():
    X = np.asfortranarray(DATA[["x", "z"]], dtype=float)
    fit = cl.Cox.from_arrays(
        DATA.stop.values, X, event=DATA.event.values, start=DATA.start.values, strata=DATA.s.values
    ).fit()
    assert_same_fit(fit, CLEAN)
    assert_allclose(fit.survival(X[:4], [1], strata=DATA.s[:4]), CLEAN.survival(DATA[:4], [1]))
    assert_allclose(fit.predict(X[:4]), X[:4] @ CLEAN.params)


def test_a_factor_stays_one_in_new_data_even_after_a_refusal():
    fit = fit_of(DATA.astype({"s": "category"}), "Surv(stop, event) ~ x + s")
    with pytest.raises(cl.InputError, match="'x' held numbers"):
        fit.predict({"x": ["1"], "s": [2]})
    assert_allclose(fit.predict({"x": 0.0, "s": [0, 1, 2]}), [0, *fit.params[1:]])


def test_a_level_with_no_weight_is_dropped():
    formula = "Surv(stop, event) ~ x + C(s)"
    assert_same_fit(
        fit_of(DATA, formula, weights=1 * (DATA.s < 2)), fit_of(DATA[DATA.s < 2], formula)
    )


def test_clusters_from_several_columns():
    data = DATA.assign(a=DATA.index % 7, b=DATA.index % 9)
    assert_same_fit(fit_of(data, cluster=["a", "b"]), fit_of(data, cluster=DATA.index % 63))


@pytest.mark.parametrize("firth", [False, True])
def test_the_scale_of_sampling_weights_does_not_matter(firth):
    a, b = (fit_of(DATA, weights=DATA.w * scale, firth=firth) for scale in (1, 1000))
    for result in (
        lambda fit: fit.to_frame(),
        lambda fit: fit.test_proportional_hazards(),
        lambda fit: fit.survival_bands(DATA[:2], [1]),
        lambda fit: fit.score_process(),
    ):
        assert_allclose(result(a), result(b), rtol=1e-5, atol=1e-8)


def test_bootstrap_under_exact_ties_repeats_rows():
    model = cl.Cox("Surv(stop, event) ~ x", cohort(300, grain=1), ties="exact")
    assert_allclose(model.fit(cov=cl.Bootstrap(300)).bse, model.fit().bse, rtol=0.15)


def test_strata_far_apart():
    moved = fit_of(DATA.assign(x=DATA.x + 1e5 * DATA.s))
    assert_same_fit(moved, CLEAN)


def test_no_covariate_gives_the_nelson_aalen_estimate():
    fit = cl.Cox.from_arrays([1, 2, 2, 3], event=[1, 1, 0, 1]).fit()
    assert_allclose(fit.baseline_cumhaz()["cumhaz"], np.cumsum([1 / 4, 1 / 3, 1]))
    assert "Events" in str(fit.summary())


def test_frequency_weights_are_repeated_rows_under_breslow():
    weighted = fit_of(DATA, weights=DATA.s + DATA.z, ties="breslow")
    repeated = fit_of(DATA.loc[DATA.index.repeat(DATA.s + DATA.z)], ties="breslow")
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-6)
    assert "frequency" in str(weighted.summary())
    assert fit_of(DATA, weights=DATA.s + 1, weight_type="sampling").cov_type == "sandwich"


@pytest.mark.parametrize("cov", ["jackknife", cl.Bootstrap(200)])
def test_resampling_clusters_agrees_with_the_sandwich(cov):
    model = cl.Cox(FORMULA, cohort(600), cluster=np.arange(600) // 10)
    assert_allclose(model.fit(cov=cov).bse, model.fit().bse, rtol=0.2)


@pytest.mark.parametrize(
    ("data", "formula", "message"),
    [
        (
            DATA.assign(event=DATA.event & (DATA.z == 0)),
            FORMULA,
            r"of 'C\(z\)\[T.1\]' runs to infinity",
        ),
        (DATA, "Surv(stop, event) ~ x + stop", "'stop'.*firth=True"),
        (DATA.assign(event=False), FORMULA, "no event"),
        (DATA, "Surv(stop, event) ~ x + s + strata(s)", "identify 's'"),
        (DATA.assign(one=0.1), "Surv(stop, event) ~ x + one", "identify 'one'"),
        (DATA, "Surv(stop, event) ~ x + z + I(x - z)", "identify 'x', 'z', 'I"),
    ],
)
def test_no_finite_estimate(data, formula, message):
    with pytest.raises(cl.FitError, match=message):
        fit_of(data, formula)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_of(DATA.assign(event=DATA.event + 1)), r"Surv\(time, event == 2\)"),
        (lambda: fit_of(DATA.assign(event=DATA.s)), "codes 0, 1, 2"),
        (lambda: fit_of(DATA.assign(event=np.where(DATA.event, "dead", "alive"))), "== 'dead'"),
        (
            lambda: fit_of(DATA.assign(start=DATA.start.mask(DATA.index == 7, DATA.stop))),
            "in row 7",
        ),
        (
            lambda: fit_of(DATA.assign(stop=DATA.stop.mask(DATA.index == 7, np.inf))),
            "'stop' is infinite.*row 7",
        ),
        (lambda: fit_of(DATA, "stop ~ x"), "Surv"),
        (lambda: fit_of(DATA, weights="w", ties="exact"), "no weights"),
        (lambda: fit_of(DATA, cluster="z", ties="exact"), "whole strata"),
        (lambda: cl.Cox.from_arrays(np.ones(10**6), np.arange(1e6), ties="exact"), "limit"),
        (lambda: CLEAN.survival(DATA.assign(s=7), [1]), "no stratum 7"),
        (lambda: CLEAN.survival(DATA.assign(z=7), [1]), "level 7"),
        (lambda: cl.ExponentialPH("Surv(stop - 1, event) ~ x", DATA), "negative"),
        (lambda: cl.ConditionalLogit("event ~ x", DATA, groups="s", weights="w"), "vary within"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cl.InputError, match=message):
        call()


def test_exact_ties_take_a_long_cohort_whose_risk_sets_are_small():
    # Each period's three rows are at risk together and with no others, like a matched set.
    rng, period = np.random.default_rng(0), np.arange(90_000) // 3
    x = rng.normal(size=len(period))
    event = np.argsort(x.reshape(-1, 3) + rng.gumbel(size=(30_000, 3))).argsort().ravel() > 0
    data = pd.DataFrame({"period": period, "x": x, "event": event})
    fit = cl.Cox("Surv(period, period + 1, event) ~ x", data, ties="exact").fit()
    # One row of three survives, with a chance that is proportional to exp(-xβ).
    terms = -fit.params.x * x
    expected = terms[~event].sum() - np.log(np.exp(terms).reshape(-1, 3).sum(axis=1)).sum()
    assert fit.loglik == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("model", [cl.Cox, cl.ExponentialPH])
def test_the_summary_counts_each_copy_of_an_event(model):
    data = pd.DataFrame({"t": [1, 2, 3, 4], "e": [1, 1, 1, 0], "x": [0, 1, 0, 1], "w": 10**6})
    assert "3,000,000" in str(model("Surv(t, e) ~ x", data, weights="w").fit().summary())
