"""The risk-set kernels against algebra and the plain reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import complik as cl
from tests.reference import risk_sets as reference
from tests.survival.helpers import cohort


def assert_matches_reference(start, stop, event, strata, X, weights, offset, beta, ties):
    options = {"start": start, "strata": strata, "weights": weights, "offset": offset}
    model = cl.Cox.from_arrays(stop, X, event=event, ties=ties, **options)
    n = len(stop)
    start, strata, weights, offset = (
        [default] * n if given is None else list(given)
        for given, default in zip(options.values(), (-np.inf, 0, 1, 0), strict=True)
    )
    rows = start, list(stop), list(event), strata
    value, gradient, hessian, martingale, scores = reference.partial_likelihood(
        *rows, np.asarray(X).tolist(), weights, offset, beta, ties
    )
    assert model.loglik(beta) == pytest.approx(value, rel=1e-10, abs=1e-10)
    assert_allclose(model.score(beta), gradient, rtol=1e-8, atol=1e-8)
    assert_allclose(model.hessian(beta), hessian, rtol=1e-8, atol=1e-8)
    if ties != "exact" and any(event):
        fit = model.fit(fixed=dict(zip(model.param_names, beta, strict=True)), cov=None)
        assert_allclose(fit.residuals(), martingale, rtol=1e-8, atol=1e-8)
        assert_allclose(fit.residuals("score"), scores, rtol=1e-8, atol=1e-8)
        return fit, (*rows, np.asarray(X) @ beta + offset, weights)


def test_three_rows_by_hand():
    # Rows with risks 2 and 1 tie at time 1, where a third with risk 1 is at risk too.
    data = {"time": [2, 1, 1], "event": [0, 1, 1], "x": [0, 1, 0]}
    for ties, denominator in [("breslow", 4 * 4), ("efron", 4 * 2.5), ("exact", 2 + 2 + 1)]:
        model = cl.Cox("Surv(time, event) ~ x", data, ties=ties)
        assert model.loglik([np.log(2)]) == pytest.approx(np.log(2 / denominator), rel=1e-14)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("grain", [None, 0.25])
@pytest.mark.parametrize("delayed", [False, True])
def test_everything_at_once(ties, grain, delayed):
    d = cohort(300, grain=grain)
    data = d.start if delayed else None, d.stop, d.event, d.s, d[["x", "z"]], d.w, d.x**2 / 4
    fit, rows = assert_matches_reference(*data, [0.4, -0.7], ties)
    assert fit.concordance == pytest.approx(reference.concordance(*rows), rel=1e-12)


@given(
    st.lists(
        st.tuples(st.integers(-2, 2), st.integers(1, 3), st.booleans(), st.integers(0, 2)),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from(["efron", "breslow", "exact"]),
    st.booleans(),
)
def test_tiny_cohorts(rows, ties, delayed):
    start, length, event, strata = np.array(rows).T
    X = np.random.default_rng(0).normal(size=(len(rows), 2))
    data = start if delayed else None, start + length, event, strata, X, None, None
    assert_matches_reference(*data, [0.5, -1.0], ties)


@pytest.mark.parametrize("width", [1, 5, 13, 30])
def test_any_number_of_covariates(width):
    d, X = cohort(60, grain=0.125), np.random.default_rng(1).normal(size=(60, width))
    assert_matches_reference(d.start, d.stop, d.event, None, X, None, None, [0.1] * width, "efron")


@pytest.mark.parametrize("huge", [30, 200, 650])
def test_a_huge_risk_that_leaves_takes_no_digits_with_it(huge):
    d = cohort(120, grain=0.125)
    d.loc[:2, ["start", "stop", "event"]] = [[0.5, 0.75, True], [1, 1.25, False], [0.25, 2, False]]
    offset = np.append([huge, huge / 2, huge / 3], np.zeros(117))
    data = d.start, d.stop, d.event, None, d[["x", "z"]], d.w, offset
    assert_matches_reference(*data, [0.4, -0.7], "efron")


@pytest.mark.parametrize("strata", [1, 3, 900])
def test_sums_are_carried_across_chunks(strata):
    # Few event times keep the reference quick, and the rows still fill several chunks.
    d = cohort(26_000, strata=strata)
    d["event"] &= d.index % 500 == 0
    d["stop"] = np.where(d.event, np.ceil(d.stop * 8) / 8, d.stop)
    data = d.start, d.stop, d.event, d.s, d[["x"]], None, None
    assert_matches_reference(*data, [0.4], "efron")


def test_fit_through_a_pilot_is_at_the_maximum():
    d = cohort(150_000, grain=0.01)
    fit = cl.Cox("Surv(start, stop, event) ~ x + z + strata(s)", d).fit()
    hessian = fit.model.hessian(fit.params)
    assert np.abs(np.linalg.solve(hessian, fit.model.score(fit.params))).max() < 1e-9
    assert_allclose(np.diag(fit.sensitivity), -np.diag(hessian), rtol=2e-5)


def test_derivatives_of_firths_penalty():
    model, beta = (
        cl.Cox("Surv(stop, event) ~ x * z", cohort(30), firth=True),
        np.array([0.3, -0.5, 0.2]),
    )
    for function, derivative in [(model.loglik, model.score), (model.score, model.hessian)]:
        slopes = [(function(beta + e) - function(beta - e)) / 2e-4 for e in 1e-4 * np.eye(3)]
        assert_allclose(derivative(beta), slopes, rtol=1e-6, atol=1e-7)


def test_conditional_logit_lists_the_subsets():
    rng = np.random.default_rng(2)
    groups = np.repeat(np.arange(50), rng.integers(1, 8, 50))
    X, y, w = (
        rng.normal(size=(len(groups), 2)),
        rng.random(len(groups)) < 0.4,
        rng.random(50)[groups],
    )
    fit = cl.ConditionalLogit.from_arrays(y, X, groups=groups, weights=w).fit()

    def of(rows):
        zeros = [0] * rows.sum()
        data = zeros, [1] * rows.sum(), y[rows], zeros, X[rows].tolist(), w[rows], zeros
        return reference.partial_likelihood(*data, list(fit.params), "exact")

    value, gradient, hessian = [
        np.array(part) for part in zip(*(of(groups == g)[:3] for g in range(50)), strict=True)
    ]
    assert fit.loglik == pytest.approx(value.sum(), rel=1e-12)
    bread = np.linalg.inv(hessian.sum(axis=0))
    assert_allclose(fit.cov_params(), bread @ gradient.T @ gradient @ bread, rtol=1e-6)


def test_firths_penalty_gives_a_finite_maximum():
    d = cohort(40, grain=0.25).assign(event=lambda d: d.event & (d.z == 0), x=lambda d: 50 * d.x)
    with pytest.raises(cl.FitError, match=r"'z' runs to infinity.*firth=True"):
        cl.Cox("Surv(stop, event) ~ x + z", d).fit()
    data = (
        [-1] * 40,
        list(d.stop),
        list(d.event),
        [0] * 40,
        d[["x", "z"]].values.tolist(),
        [1] * 40,
        [0] * 40,
    )

    def cost(beta):
        value, _, hessian, *_ = reference.partial_likelihood(*data, beta, "efron")
        return -value - np.linalg.slogdet(-np.array(hessian))[1] / 2

    expected = minimize(cost, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    fit = cl.Cox("Surv(stop, event) ~ x + z", d, firth=True).fit()
    assert_allclose([*fit.params, fit.loglik], [*expected.x, -expected.fun], rtol=1e-5)
