"""Arguments of `fit`, and what a fit reports."""

import _thread
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tqdm import tqdm

import complik as cl
from tests.lattice.helpers import example, plots

DATA, LATTICE = plots("normal"), cl.Lattice((14, 15))
MODEL = cl.AutoNormal("y ~ x + col", DATA, neighbors=LATTICE)


def test_fixing_the_dependence_at_zero_gives_least_squares():
    X = np.column_stack([np.ones(210), DATA.x, DATA.col])
    beta, (squares,), *_ = np.linalg.lstsq(X, DATA.y)
    fit = MODEL.fit(fixed={"dependence": 0}, cov="naive")
    assert_allclose(fit.params, [*beta, 0, squares / 210], rtol=1e-9)
    assert_allclose(
        fit.cov_params().iloc[:3, :3], squares / 210 * np.linalg.inv(X.T @ X), rtol=1e-6
    )
    assert fit.bse["dependence"] == 0
    assert "fixed" in str(fit.summary())


def test_fixing_the_intercept_equals_an_offset():
    fit = MODEL.fit(fixed={"Intercept": 0.7, "sigma2": 2})
    shifted = cl.AutoNormal("I(y - 0.7) ~ 0 + x + col", DATA, neighbors=LATTICE)
    expected = shifted.fit(fixed={"sigma2": 2})
    assert_allclose(fit.params[1:], expected.params, rtol=1e-8)
    assert_allclose(fit.bse[1:], expected.bse, rtol=1e-6)


def test_equal_directions_give_the_isotropic_model():
    directional = cl.Lattice((14, 15), directional=True)
    tied = cl.AutoNormal("y ~ x + col", DATA, neighbors=directional)
    fit = tied.fit(fixed="dependence[0] = dependence[1]")
    assert_allclose(fit.bse.drop("dependence[1]"), MODEL.fit().bse, rtol=1e-6)


@pytest.mark.parametrize("optimizer", ["BFGS", "L-BFGS-B", "trust-exact", "Nelder-Mead"])
def test_other_optimizers_and_a_far_start_reach_the_same_maximum(optimizer):
    expected = MODEL.fit().params
    assert_allclose(MODEL.fit(optimizer=optimizer).params, expected, rtol=1e-7)
    assert_allclose(MODEL.fit(start={"x": 50, "sigma2": 1e-3}).params, expected, rtol=1e-7)


def test_wald_tests_and_intervals_follow_from_the_covariance():
    fit = MODEL.fit()
    b, V, H, J = (
        np.asarray(x) for x in (fit.params, fit.cov_params(), fit.sensitivity, fit.variability)
    )
    assert_allclose(V, np.linalg.inv(H) @ J @ np.linalg.inv(H), rtol=1e-8)
    assert fit.clic == pytest.approx(-2 * fit.loglik + 2 * np.trace(np.linalg.solve(H, J)))
    assert_allclose(fit.pvalues[:-1], 2 * stats.norm.sf(np.abs(b / fit.bse))[:-1], rtol=1e-8)
    assert np.isnan(fit.pvalues["sigma2"])
    rows = np.array([[0, 1, -2, 0, 0], [0, 0, 0, 1, 0]])
    gap = rows @ b - [0.5, 0.1]
    statistic = gap @ np.linalg.solve(rows @ V @ rows.T, gap)
    result = fit.test("x = 2 * col + 0.5, dependence = 0.1")
    assert (result.statistic, result.df) == (pytest.approx(statistic), 2)
    assert result.pvalue == pytest.approx(stats.chi2.sf(statistic, 2))
    half = stats.norm.ppf(0.95) * np.outer(fit.bse, [-1, 1])
    assert_allclose(fit.conf_int(0.9)[:-1], b[:-1, None] + half[:-1])
    assert_allclose(fit.conf_int(0.9).loc["sigma2"], b[-1] * np.exp(half[-1] / b[-1]))


def test_replicates_follow_the_seed_wherever_they_run():
    serial = MODEL.fit(cov=cl.Bootstrap(40), seed=3).bse
    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(MODEL.fit(cov=cl.Bootstrap(40), seed=3, executor=executor).bse, serial)
    assert (MODEL.fit(cov=cl.Bootstrap(40), seed=4).bse != serial).all()


def test_estimates_alone():
    fit = cl.AutoNormal("grain ~ 1", example("wheat"), neighbors=cl.Lattice((20, 25))).fit(cov=None)
    assert "0.24603" in str(fit.summary())
    with pytest.raises(cl.InputError, match="cov=None"):
        fit.conf_int()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.fit(fixed={"slope": 1}), "no parameter 'slope'"),
        (lambda: MODEL.fit(fixed={"sigma2": 0}), r"outside its range \(0, inf\)"),
        (lambda: MODEL.fit(cov="robust"), "'sandwich'"),
        (lambda: MODEL.fit(optimizer="adam"), "optimizer"),
        (lambda: MODEL.fit(cov=cl.Window(100)), "fewer than two"),
        (lambda: MODEL.loglik([0, 1]), "needs 5 values"),
        (lambda: MODEL.loglik({"x": 1}), "no value for 'Intercept'"),
        (lambda: MODEL.loglik([0, 0, 0, 0, -1]), "'sigma2'"),
        (lambda: MODEL.fit().test("x * col = 1"), "linear equations"),
        (lambda: MODEL.fit(fixed={"x": 1}).test({"x": 0}), "fixed"),
        (lambda: MODEL.fit().conf_int(95), "0.95"),
        (lambda: cl.set_num_threads(0), "thread count"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(cl.InputError, match=message):
        call()


@pytest.fixture
def _interruptible():
    # A process started in the background inherits an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("_interruptible")
def test_interrupt_inside_a_kernel_leaves_the_model_usable():
    # One call would read 10^12 cells, so only an interrupt from inside it can end this test.
    endless = np.broadcast_to(np.uint8(1), (10**6, 10**6))
    expected = MODEL.fit().loglik
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        cl.AutoLogistic.from_raster(endless)
    assert MODEL.fit().loglik == expected


def test_long_work_shows_progress(monkeypatch, capsys):
    clock = iter(range(0, 10**6, 3))
    monkeypatch.setattr("complik._common.monotonic", lambda: next(clock))
    monkeypatch.setattr("tqdm.tqdm", partial(tqdm, disable=False))  # Whatever TQDM_DISABLE says.
    MODEL.fit(cov=cl.Simulated(5))
    assert "Simulated scores" in capsys.readouterr().err


def test_a_level_that_cannot_run_is_an_import_error():
    environment = {**os.environ, "COMPLIK_CPU_LEVEL": "v9"}
    run = subprocess.run(
        [sys.executable, "-c", "import complik"], env=environment, capture_output=True
    )
    assert b"ImportError: This processor runs" in run.stderr
