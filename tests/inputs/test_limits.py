"""Requests just past each limit that the manual states."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import complik as cl
from tests.inputs.table import TREE, each, each_column

RNG = np.random.default_rng


@each("formula", "x")
@pytest.mark.parametrize("size", [1e101, 1e-101])
def test_the_magnitude_of_a_covariate(entry, size):
    data = entry.data()
    with pytest.raises(cl.InputError, match=r"'x'.*Rescale"):
        entry.build(data.assign(x=data["x"] * size))


@each("real", without="function")
@pytest.mark.parametrize("size", [1e101, 1e-105])
def test_the_magnitude_of_a_response(entry, size):
    data = entry.data()
    with pytest.raises(cl.InputError, match=r"(?i)rescale"):
        entry.build(data.assign(**data[entry.response] * size))


@each_column("coords")
def test_the_magnitude_of_any_column_of_a_field(entry, name):
    data = entry.data()
    data.loc[17, name] = 1e101
    with pytest.raises(cl.InputError, match=f"'{name}'"):
        entry.build(data)


@each("count", "formula")
def test_the_size_of_a_count(entry):
    data = entry.data()
    data.loc[17, "y"] = 1e12 + 1
    with pytest.raises(cl.InputError, match=r"at most 1e12.*17"):
        entry.build(data)


@each("formula", "x")
def test_columns_that_differ_by_less_than_the_tolerance_are_collinear(entry):
    data = entry.data()
    data["near"] = data["x"] + 1e-9 * RNG(0).normal(size=len(data))
    with pytest.raises(cl.FitError, match=r"'x'.*'near'"):
        entry.fit(data, entry.formula.replace("~ x", "~ x + near"))


@each("coords")
def test_all_pairs_of_a_million_sites(entry):
    y = np.arange(10**6) % 2
    with pytest.raises(cl.InputError, match=r"(499,999,500,000|5(\.0)?e\+11).*(Nearest|Within)"):
        entry.model.from_arrays(y, coords=np.arange(1e6), pairs="all")


def counts(levels, rows=400):
    return np.arange(rows) % levels


def noise(*shape):
    return RNG(0).normal(size=shape)


def one_cluster(model, rows, **options):
    return model.from_arrays(counts(2, rows), groups=np.zeros(rows), **options)


def visits(model, times, **options):
    groups, time = np.indices((3, times)).reshape(2, -1)
    y = counts(2, 3 * times)
    return model.from_arrays(y, groups=groups, time=time, correlation="unstructured", **options)


def line(model, sites, **options):
    return model.from_arrays(counts(2, sites), coords=np.arange(sites), **options)


def maxima(sites, **options):
    return cl.MaxStableField.from_arrays(np.exp(noise(3, sites)), coords=noise(sites, 2), **options)


def traffic(links, flows):
    return cl.NetworkTomography.from_arrays(np.ones((5, links)), np.ones((links, flows)))


def wide_cox():
    x = np.arange(50.0)
    return cl.Cox.from_arrays(50 - x, x[:, None], event=counts(2, 50)).loglik([100.0])


def far_apart():
    cells = pd.DataFrame({"y": [0, 1, 1], "r": [0, 1, 2**32], "c": [0, 0, 2**32]})
    return cl.AutoLogistic("y ~ 1", cells, neighbors=cl.Lattice.at("r", "c"))


REQUESTS = {
    "listed pairs": (lambda: line(cl.GaussianField, 30_000, pairs=cl.Within(2e4)), "pairs"),
    "listed lags": (lambda: line(cl.GaussianField, 30_000, pairs=cl.Lags(20_000)), "pairs"),
    "listed nearest": (lambda: line(cl.GaussianField, 30_000, pairs=cl.Nearest(1001)), "1,000"),
    "pairs of a cluster": (lambda: one_cluster(cl.CopulaRegression, 150_000, pairs="all"), "pairs"),
    "pairs of a series": (lambda: cl.StateSpace.from_arrays(noise(150_000), pairs="all"), "pairs"),
    "pairs of maxima": (lambda: maxima(150_000), "pairs"),
    "pairs of loci": (
        lambda: cl.Recombination.from_arrays(
            np.tile([[0], [0], [1], [1]], 150_000), np.arange(150_000), pairs="all"
        ),
        "pairs",
    ),
    "bounding box": (far_apart, r"2\*\*62"),
    "span of a Cox predictor": (wide_cox, "range"),
    "exact ties": (
        lambda: cl.Cox.from_arrays(
            np.ones(60_000), noise(60_000, 12), event=counts(2, 60_000), ties="exact"
        ),
        "efron",
    ),
    "matched set": (
        lambda: cl.ConditionalLogit.from_arrays(
            counts(2, 60_000), noise(60_000, 12), groups=np.zeros(60_000)
        ),
        r"limit is 1e\+11",
    ),
    "levels of an item": (lambda: cl.Polychoric.from_arrays(np.c_[counts(101), counts(2)]), "100"),
    "levels of a response": (
        lambda: cl.MultivariateProbit.from_arrays(counts(101), groups=counts(50)),
        "100",
    ),
    "probit times": (lambda: visits(cl.MultivariateProbit, 61), "60"),
    "GEE times": (lambda: visits(cl.GEE, 201), "200"),
    "chain states": (lambda: cl.MarkovChain.from_arrays(counts(31)), "30"),
    "hidden states": (lambda: cl.HiddenMarkov.from_arrays(noise(400), states=7), "at most 6"),
    "links": (lambda: traffic(1001, 2), "1,000"),
    "flows": (lambda: traffic(2, 6001), "6,000"),
    "delays": (
        lambda: cl.NetworkTomography.from_arrays(np.ones((5, 2)), TREE, "delay", max_delay=2001),
        "too many",
    ),
    "haplotypes": (
        lambda: cl.Recombination.from_arrays(noise(101, 5) > 0, np.arange(5)),
        "100",
    ),
    "simulated maxima": (lambda: maxima(2001, pairs=cl.Nearest(1)).simulate([1, 1]), "2,000"),
    "Matérn smoothness": (
        lambda: line(cl.GaussianField, 50, correlation="matern").fit(fixed={"smoothness": 51}),
        "smoothness",
    ),
    "extremal-t df": (lambda: maxima(4, model="extremal-t").fit(fixed={"df": 101}), "df"),
    "coordinates": (
        lambda: cl.GaussianField.from_arrays(noise(50), coords=noise(50, 4)),
        "three|3",
    ),
    "axes": (lambda: cl.Lattice((2, 2, 2, 2)), "three|3"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_refused(name):
    request, cause = REQUESTS[name]
    with pytest.raises(cl.InputError, match=cause):
        request()


@each("ar1", without="moments")
@pytest.mark.parametrize("gap", [0.04, 2e6])
def test_the_units_of_time(entry, gap):
    data = entry.data()
    with pytest.raises(cl.InputError, match="Rescale the times"):
        entry.build(data.assign(t=data["t"] * gap))


@each()
def test_a_discarded_model_is_freed_at_once(entry):
    gc.disable()
    try:
        fit = entry.fit(entry.data())
        fit.summary()
        model = weakref.ref(fit.model)
        del fit
        assert model() is None
    finally:
        gc.enable()
