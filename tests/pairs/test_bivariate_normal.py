import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_ndtr, ndtr

import complik as cl
from complik._data.columns import Column
from complik._native import core
from tests.reference.pairs import owen_cdf

log_cdf = cl.log_bivariate_normal_cdf


def native(function, arguments, derivatives=False):
    return function([Column(np.array(x, float)) for x in arguments], len(arguments[0]), derivatives)


@mp.workdps(30)
def exact_rectangle(low1, high1, low2, high2, rho):
    """Integrate the conditional probability over Z1, in pieces that shrink towards the mode."""
    root = mp.sqrt(1 - mp.mpf(rho) ** 2)

    def integrand(z):
        a, b = (low2 - rho * z) / root, (high2 - rho * z) / root
        return mp.npdf(z) * (mp.ncdf(b) - mp.ncdf(a) if a + b < 0 else mp.ncdf(-a) - mp.ncdf(-b))

    left, right = mp.mpf(max(low1, -60)), mp.mpf(min(high1, 60))
    for _ in range(90):  # It is log-concave, so thirds find the mode.
        third = (right - left) / 3
        rising = integrand(left + third) < integrand(right - third)
        left, right = (left + third, right) if rising else (left, right - third)
    marks = [left + side * mp.mpf(4) ** power for side in (-1, 1) for power in range(-14, 4)]
    if rho:
        marks += [(end + k * root) / rho for end in (low2, high2) for k in (-8, -2, 0, 2, 8)]
    cuts = sorted({min(max(x, low1, -99), high1, 99) for x in marks})
    peak = integrand(left)
    area = mp.quad(lambda z: integrand(z) / peak, cuts, method="gauss-legendre", maxdegree=4)
    return float(mp.log(area * peak))


@pytest.mark.parametrize(
    ("h", "k", "rho"),
    [
        (-30, -29, -0.999999), (-30, 29.9, -0.999), (-8, 8.001, -0.999999), (-25, -3, 0.5),
        (-12, -12.001, 0.999999), (0, -5, -0.9), (1e-3, -1e-3, -0.999999), (6, 7, 0.3),
        (20, -30, 0.95), (-3, -3, 0), (-1e-9, 4, -0.6), (-2, 2.0001, -1 + 1e-8),
    ],
)  # fmt: skip
def test_tails_match_high_precision_quadrature(h, k, rho):
    expected = exact_rectangle(-np.inf, h, -np.inf, k, rho)
    assert log_cdf(h, k, rho) == pytest.approx(expected, rel=1e-10, abs=1e-10)


def test_bulk_matches_owens_formula():
    rng = np.random.default_rng(0)
    h, k, rho = *rng.normal(0, 2, (2, 100_000)), rng.uniform(-1, 1, 100_000)
    assert_allclose(np.exp(log_cdf(h, k, rho)), owen_cdf(h, k, rho), rtol=0, atol=1e-14)


def test_special_cases():
    z, rho = np.array([-40, -3, 0, 0.5, 9]), np.linspace(-0.99, 0.99, 7)
    assert_allclose(log_cdf(0, 0, rho), np.log(1 / 4 + np.arcsin(rho) / (2 * np.pi)), rtol=1e-13)
    assert_allclose(log_cdf(z[:, None], z, 0), log_ndtr(z)[:, None] + log_ndtr(z), rtol=1e-12)
    assert_allclose(log_cdf(z, np.inf, -0.7), log_ndtr(z), rtol=1e-12)
    assert_allclose(log_cdf(z, 0.5, 1), log_ndtr(np.minimum(z, 0.5)), rtol=1e-12)
    assert_allclose(np.exp(log_cdf(z, 0.5, -1)), np.maximum(ndtr(z) - ndtr(-0.5), 0), rtol=1e-12)
    assert_array_equal(log_cdf([-np.inf, np.inf, np.nan], np.inf, 0.2), [-np.inf, 0, np.nan])
    assert log_cdf([], 0, 0).shape == (0,)
    with pytest.raises(cl.InputError, match="rho"):
        log_cdf(0, 0, 1.01)


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6), st.floats(-1, 1, exclude_min=True))
def test_any_argument_gives_a_probability_below_both_margins(h, k, rho):
    value, margin = log_cdf(h, k, rho), log_ndtr(min(h, k))
    assert -np.inf < value <= margin + 1e-10 * max(1, -margin)


@pytest.mark.parametrize(
    "box",
    [
        (-1, 0.5, -0.2, 2, 0.6), (20, 21, -22, -21.5, 0.9), (8, np.inf, -1, 1, -0.95),
        (-np.inf, -6, 5, 5.5, 0.3), (3, 4, 0.5, 1, 0.999), (-1, 1, 9, 9.5, 0.8),
    ],
)  # fmt: skip
def test_rectangles_match_high_precision_quadrature(box):
    value = native(core.log_rectangle, np.array(box)[:, None]).item()
    assert value == pytest.approx(exact_rectangle(*box), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("function", [core.log_orthant, core.log_rectangle])
def test_derivatives_match_finite_differences(function):
    rng = np.random.default_rng(1)
    low, rho = rng.normal(0, 4, (2, 500)), rng.uniform(-0.95, 0.95, 500)
    high = low + rng.uniform(0.3, 3, (2, 500))
    x = np.array(
        [*low, rho] if function is core.log_orthant else [low[0], high[0], low[1], high[1], rho]
    )
    size, found = len(x), native(function, x, True)
    moves = 1e-6 * np.eye(size)[:, :, None]
    slopes = [(native(function, x + e, True) - native(function, x - e, True)) / 2e-6 for e in moves]
    expected = [s[0] for s in slopes] + [
        slopes[i][1 + j] for i in range(size) for j in range(i + 1)
    ]
    assert_allclose(found[1:], expected, rtol=1e-5, atol=1e-4)
