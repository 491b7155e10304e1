"""Fits from several threads and after a fork, and what importing costs."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import complik as cl
from tests.cases import CASES

CHOSEN = [c for c in CASES if c.name in ("centered", "Cox", "Matérn", "quasi", "slopes", "frailty")]


def digits(model):
    return model.fit(cov="sandwich").cov_params().to_numpy().tolist()


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: case.name)
def test_threads_can_share_a_model_or_build_their_own(case):
    cl.set_num_threads(2)
    data = case.data(large=True)
    expected, shared = digits(case.build(data)), case.build(data)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda k: digits(shared if k % 2 else case.build(data)), range(4))
    assert list(found) == [expected] * 4


def tabulated(kind, rows=40_001):
    """A model that reduces its rows to tables, with enough of them for several threads."""
    rng = np.random.default_rng(0)
    gaps = np.where(rng.random((rows, 8)) < 0.02, np.nan, 1)
    if kind == "items":
        latent = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 8))
        return cl.Polychoric.from_arrays(np.digitize(latent, [-1, 0, 1]) * gaps, 1)
    tree = np.eye(15)[(np.arange(8, 16)[:, None] >> np.arange(4)) - 1].sum(axis=1)
    parts = rng.binomial(4, 0.4, (rows, 15)) if kind == "delay" else rng.poisson(50, (rows, 15))
    return cl.NetworkTomography.from_arrays(parts @ tree.T * gaps, tree, kind)


@pytest.mark.parametrize("kind", ["items", "traffic", "delay"])
def test_thread_count_changes_no_digit_of_a_table(kind):
    found = []
    for threads in (1, 3):
        cl.set_num_threads(threads)
        fit = tabulated(kind).fit()
        scores = fit.predict().to_numpy() if kind == "items" else []
        found.append(np.r_[fit.loglik, fit.params, fit.bse, np.ravel(scores)])
    np.testing.assert_array_equal(*found)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork here.")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_has():
    cl.set_num_threads(2)
    model, context = (
        CHOSEN[-1].build(CHOSEN[-1].data(large=True)),
        multiprocessing.get_context("fork"),
    )
    expected = digits(model)
    child = context.Process(target=lambda: sys.exit(digits(model) != expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_import_loads_no_extra():
    extras = {"cyvcf2", "dask", "distributed", "matplotlib", "msprime", "polars", "xarray"}
    code = f"import sys, complik; print(sorted({extras} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
