"""The second-order terms of default intervals."""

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
