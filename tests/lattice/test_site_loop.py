"""The kernels against the plain reference, on every kind of layout."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import complik as cl
from tests.lattice.helpers import FORMS, adjacency, assert_same_fit, build, noise, some_theta
from tests.reference import sites as reference


def assert_matches_reference(model, form, y, X, neighbors, theta, offset=None):
    offset = None if offset is None else offset.tolist()
    data = (form, y.tolist(), X.tolist(), neighbors)
    value, gradient, hessian, scores = reference.pseudo_likelihood(*data, list(theta), offset)
    assert model.loglik(theta) == pytest.approx(value, rel=1e-12)
    assert_allclose(model.score(theta), gradient, rtol=1e-9, atol=1e-9)
    assert_allclose(model.hessian(theta), hessian, rtol=1e-9, atol=1e-8)
    assert model.nobs == sum(score is not None for score in scores)
    held = model.fit(fixed=dict(zip(model.param_names, theta, strict=True)), cov="sandwich")
    expected = reference.local_variability(scores, neighbors)
    assert_allclose(held.variability, expected, rtol=1e-9, atol=1e-8)


def test_two_sites_by_hand():
    # Site 0 is 1 and sees a 0, so its chance is 1/2. Site 1 is 0 and sees a 1: odds of 3 to 1.
    model = cl.AutoLogistic.from_arrays([1, 0], neighbors=cl.Lattice(2))
    theta = {"Intercept": 0, "dependence": np.log(3)}
    assert model.loglik(theta) == pytest.approx(np.log(1 / 2 * 1 / 4), rel=1e-14)
    assert_allclose(model.score(theta), [1 / 2 - 3 / 4, -3 / 4], rtol=1e-13)
    assert_allclose(-model.hessian(theta), [[1 / 4 + 3 / 16, 3 / 16], [3 / 16, 3 / 16]], rtol=1e-13)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("shape", "order", "boundary", "directional"),
    [
        ((37, 210), 1, "free", False),
        ((35, 200), 2, "torus", True),
        ((1100, 3), 2, "free", False),
        ((10, 9, 42), 1, "torus", True),
        ((9, 10, 5), 2, "free", False),
    ],
)
def test_rasters_of_several_tiles_with_holes_and_gaps(form, shape, order, boundary, directional):
    rng = np.random.default_rng(1)
    y, x, inside = noise(form, shape, rng), 5 + rng.normal(size=shape), rng.random(shape) > 0.1
    y[rng.random(shape) < 0.01], x[rng.random(shape) < 0.01] = np.nan, np.nan
    options = {"order": order, "boundary": boundary, "directional": directional}
    model = build(form, "from_raster", np.ma.masked_array(y, ~inside), {"x": x}, **options)
    neighbors = reference.grid_neighbors(shape, order, boundary == "torus", directional, inside)
    X = np.column_stack([np.ones(inside.sum()), x[inside]])
    assert_matches_reference(model, form, y[inside], X, neighbors, some_theta(model, rng))
    assert model.n_dropped == inside.sum() - model.nobs


@given(
    st.sampled_from(FORMS),
    st.lists(st.integers(3, 6), min_size=1, max_size=3),
    st.sampled_from([1, 2]),
    st.booleans(),
    st.booleans(),
    st.integers(1, 3),
)
def test_small_lattices(form, shape, order, torus, directional, p):
    rng, n = np.random.default_rng(2), int(np.prod(shape))
    y, X, offset = noise(form, n, rng), rng.normal(size=(n, p)), rng.normal(size=n)
    lattice = cl.Lattice(shape, order, "torus" if torus else "free", directional)
    model = build(form, "from_arrays", y, X, neighbors=lattice, offset=offset)
    neighbors = reference.grid_neighbors(shape, order, torus, directional)
    assert_matches_reference(model, form, y, X, neighbors, some_theta(model, rng), offset)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("p", [2, 20])
def test_weighted_graph(form, p):
    rng = np.random.default_rng(3)
    upper = sparse.triu(sparse.random_array((150, 150), density=0.03, rng=rng), 1)
    weights = 3 * (upper + upper.T)
    y, X = noise(form, 150, rng), rng.normal(size=(150, p))
    y[7] = np.nan
    model = build(form, "from_arrays", y, X, neighbors=weights)
    neighbors = reference.matrix_neighbors(weights.toarray())
    assert_matches_reference(model, form, y, X, neighbors, some_theta(model, rng))


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize(
    ("shape", "order", "boundary", "directional"),
    [
        ((101, 203), 1, "free", True),
        ((203, 101), 2, "torus", False),
        ((20, 31, 33), 1, "free", False),
    ],
)
def test_large_binary_raster_without_covariates(form, shape, order, boundary, directional):
    rng = np.random.default_rng(4)
    y = rng.choice([0, 1, 255, np.nan], shape, p=[0.5, 0.39, 0.1, 0.01])
    options = {"order": order, "boundary": boundary, "directional": directional}
    model = build(form, "from_raster", y, nodata=255, **options)
    inside = y != 255
    neighbors = reference.grid_neighbors(shape, order, boundary == "torus", directional, inside)
    X = np.ones((inside.sum(), 1))
    assert_matches_reference(model, form, y[inside], X, neighbors, some_theta(model, rng))


@pytest.mark.parametrize("form", FORMS)
def test_large_lattice_equals_its_graph(form):
    rng, shape = np.random.default_rng(5), (450, 460)
    X = np.column_stack([np.ones(450 * 460), rng.normal(size=450 * 460)])
    blank = build(form, "from_arrays", np.zeros(len(X)), X, neighbors=cl.Lattice(shape))
    y = blank.simulate([-0.5, 0.5, 0.2, 1][: len(blank.param_names)], seed=1)
    chains = [sparse.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1]) for n in shape[::-1]]
    assert_same_fit(
        build(form, "from_arrays", y, X, neighbors=cl.Lattice(shape)).fit(),
        build(form, "from_arrays", y, X, neighbors=sparse.kronsum(*chains)).fit(),
    )


@pytest.mark.parametrize("form", FORMS)
def test_fit_through_a_pilot_has_the_stated_accuracy(form):
    rng, shape = np.random.default_rng(7), (720, 730)
    x = {"x": rng.normal(size=shape)}
    blank = build(form, "from_raster", np.zeros(shape), x)
    y = blank.simulate([-0.5, 0.5, 0.2, 1][: len(blank.param_names)], seed=1)
    fit = build(form, "from_raster", y, x).fit()
    hessian = fit.model.hessian(fit.params)
    assert np.abs(np.linalg.solve(hessian, fit.model.score(fit.params))).max() < 1e-9
    assert fit.loglik == pytest.approx(fit.model.loglik(fit.params), rel=1e-12)
    assert_allclose(np.diag(fit.sensitivity), -np.diag(hessian), rtol=2e-5)


def test_sparse_outline_equals_its_graph():
    rng = np.random.default_rng(6)
    inside = np.abs(np.subtract(*np.indices((300, 300)))) < 3
    rows, cols = np.nonzero(inside)
    y, order = noise("traditional", len(rows), rng), rng.permutation(len(rows))
    outline = cl.Lattice.at(rows[order] - 50, cols[order], order=2)
    graph = adjacency((300, 300), order=2, inside=inside)
    assert_same_fit(
        cl.AutoLogistic.from_arrays(y[order], neighbors=outline).fit(),
        cl.AutoLogistic.from_arrays(y, neighbors=graph).fit(),
    )


@pytest.mark.parametrize("intercept", [-700, -40, 40, 700, 1e5])
def test_extreme_predictors_keep_their_digits(intercept):
    model = cl.AutoLogistic.from_arrays([1, 1, 1], neighbors=cl.Lattice(3))
    expected = -3 * np.logaddexp(0, -intercept)
    assert model.loglik([intercept, 0]) == pytest.approx(expected, rel=1e-13, abs=0)
