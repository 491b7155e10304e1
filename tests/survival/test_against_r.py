"""Expected values come from R 4.2.2 with survival 3.5-3."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import complik as cl
from tests.survival.helpers import public

LUNG = public("cancer")


@pytest.fixture(scope="module")
def fit():
    return cl.Cox("Surv(time, status == 2) ~ age + sex + ph_ecog", LUNG).fit()


def test_estimates(fit):
    assert_allclose(fit.params, [0.01106676456, -0.55261239570, 0.46372847537], rtol=1e-7)
    assert_allclose(fit.bse, [0.0092674110137, 0.1677390537873, 0.1135772661620], rtol=1e-7)
    assert_allclose([fit.loglik_null, fit.loglik], [-744.48045576, -729.23012137], rtol=1e-10)
    assert (fit.concordance, fit.nobs, fit.n_dropped) == (pytest.approx(0.637135493), 227, 1)
    assert "0.57544" in str(fit.summary())  # The hazard ratio of sex.


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ("km", [0.18798767365, 2.30543722740, 2.05424877405, 4.46365758876]),
        ("rank", [0.11729150699, 2.04469468024, 2.54487839263, 4.71068014129]),
        ("identity", [0.15235031725, 2.49191321711, 1.57823523838, 4.11938295148]),
        ("log", [3.37363401075, 2.03493687888, 0.37049632478, 5.38982142806]),
    ],
)
def test_proportional_hazards(fit, transform, expected):
    assert_allclose(fit.test_proportional_hazards(transform)["statistic"], expected, rtol=1e-6)


def test_curves_and_their_bands(fit):
    new = pd.DataFrame({"age": [50, 70], "sex": [1, 2], "ph_ecog": [0, 2]})
    expected = [
        [0.91312370049, 0.51065230820, 0.84791924049, 0.29525510721],
        [0.020862688569, 0.066062129450, 0.033378466514, 0.066570839302],
        [0.87313560738, 0.39628438077, 0.78495871448, 0.18979202398],
        [0.95494317876, 0.65802689311, 0.91592974908, 0.45932161165],
    ]
    assert_allclose(fit.survival_bands(new, [100, 400]).T, expected, rtol=1e-6)
    assert_allclose(fit.survival(new, [100, 400]).to_numpy().ravel(), expected[0], rtol=1e-6)
    baseline = fit.baseline_cumhaz(0.95)
    assert_allclose(baseline["cumhaz"][:2], [0.0027628150738, 0.0111181825390], rtol=1e-6)
    at_zero = fit.survival_bands(0 * new[:1], baseline["time"])
    relative = at_zero["std_error"] / at_zero["survival"] / baseline["cumhaz"].to_numpy()
    assert_allclose(np.log(baseline["upper"] / baseline["cumhaz"]), 1.959964 * relative, rtol=1e-6)


def test_residuals(fit):
    assert_allclose(fit.residuals("deviance")[:2], [0.044475674632, 0.045269430143], rtol=1e-5)
    assert_allclose(
        fit.residuals("dfbeta").iloc[0], [1.8440862e-05, -1.9085835e-03, 7.5313157e-04], rtol=1e-5
    )
    assert_allclose(
        fit.residuals("schoenfeld").iloc[0], [0.85014702798, 0.73111008964, -1.20822216498]
    )
    assert fit.residuals().isna().equals(LUNG.ph_ecog.isna())


def test_weights_clusters_and_strata():
    formula = "Surv(time, status == 2) ~ age + strata(sex) + cluster(inst)"
    # R was given these weights divided by their mean.
    fit = cl.Cox(formula, LUNG, weights=LUNG.age / 60).fit()
    assert_allclose([*fit.params, *fit.bse], [0.016510252409, 0.0073997006675], rtol=1e-6)
    assert fit.test_proportional_hazards().statistic["age"] == pytest.approx(0.297065657003)
    bands = fit.survival_bands({"age": [60], "sex": [2]}, [100, 400])
    assert_allclose(
        bands.T[:2], [[0.92388661295, 0.53261859897], [0.027624386490, 0.059881391372]], rtol=1e-6
    )


def test_exact_ties_with_delayed_entry():
    fit = cl.Cox("Surv(start, stop, event) ~ age + transplant", public("heart"), ties="exact").fit()
    assert_allclose(fit.params, [0.0309038200173, -0.0058263371875], rtol=1e-5)
    assert_allclose(fit.bse, [0.014541211478, 0.312816201220], rtol=1e-6)


def test_exponential_with_clusters():
    fit = cl.ExponentialPH("Surv(time, status == 2) ~ age + sex", LUNG, cluster="inst").fit()
    assert_allclose(fit.params, [-6.360039120137, 0.015633754343, -0.481220901750], rtol=1e-7)
    assert_allclose(fit.bse, [0.4790795341209, 0.0066008248252, 0.1226984247077], rtol=1e-6)
    assert fit.loglik == pytest.approx(-1149.3024176, rel=1e-10)
    assert fit.residuals().sum() == pytest.approx(0, abs=1e-7)
    hazard = np.exp(fit.params @ [1, 60, 2])
    assert fit.survival({"age": [60], "sex": [2]}, [90]).iloc[0, 0] == pytest.approx(
        np.exp(-90 * hazard)
    )


def test_plots_show_the_fit(fit):
    assert_allclose(fit.plot("forest").lines[0].get_xdata(orig=False), np.exp(fit.params))
    mean = LUNG.dropna(subset="ph_ecog")[["age", "sex", "ph_ecog"]].mean().to_frame().T
    assert_allclose(fit.plot("survival").lines[0].get_ydata()[1:], fit.survival(mean).iloc[0])
    assert fit.plot("schoenfeld", name="sex").lines[0].get_ydata().mean() == pytest.approx(
        fit.params["sex"]
    )
    steps = fit.residuals("schoenfeld")["sex"]
    expected = steps.groupby(LUNG.time).sum().cumsum() / np.sqrt(fit.sensitivity.loc["sex", "sex"])
    assert_allclose(
        fit.plot("score-process", name="sex").lines[0].get_ydata(), expected, atol=1e-12
    )
