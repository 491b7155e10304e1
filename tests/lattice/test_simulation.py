"""Samplers and predictions against exact laws."""

import itertools
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit, softmax

import complik as cl
from tests.lattice.helpers import FORMS, adjacency, build, plots
from tests.reference import sites as reference


def exact_law(form, W, mu, dependence):
    states = np.array(list(itertools.product((0, 1), repeat=len(mu))))
    centre = {"traditional": 0 * mu, "symmetric": 0 * mu + 0.5, "centered": expit(mu)}[form]
    field = mu - dependence * W @ centre
    return states, softmax(states @ field + dependence * ((states @ W) * states).sum(axis=1) / 2)


@pytest.mark.parametrize(
    ("form", "dependence"),
    [("traditional", -1.2), ("centered", 1.0), ("symmetric", 9.0), ("symmetric", -9.0)],
)
def test_draws_follow_the_enumerated_law(form, dependence):
    # Many separate copies of a 2 x 3 patch give many draws at once. At ±9 Gibbs updates never mix.
    copies, x = 4000, np.linspace(-1, 0.6, 6)
    y, covariate = np.full((3, 4 * copies), 9.0), np.zeros((3, copies, 4))
    y.reshape(3, copies, 4)[:2, :, :3] = 0
    covariate[:2, :, :3] = x.reshape(2, 1, 3)
    model = cl.AutoLogistic.from_raster(y, {"x": covariate.reshape(3, -1)}, 9, form=form)
    draws = model.simulate([0.2, 1, dependence], seed=1).reshape(3, copies, 4)[:2, :, :3]
    numbers = draws.transpose(1, 0, 2).reshape(copies, 6) @ 2 ** np.arange(5, -1, -1)
    expected = copies * exact_law(form, adjacency((2, 3)).toarray(), 0.2 + x, dependence)[1]
    observed, common = np.bincount(numbers.astype(int), minlength=64), expected > 5
    pooled = [np.append(v[common], v[~common].sum() + 1) for v in (observed, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-3


def test_torus_correlation_matches_onsager():
    # The square Ising model's neighbour correlation, with coupling K = dependence / 4.
    from scipy.special import ellipk

    for dependence in (1.2, 2.2):
        twice = dependence / 2
        modulus = 2 * np.sinh(twice) / np.cosh(twice) ** 2
        exact = (
            (1 + 2 / np.pi * (2 * np.tanh(twice) ** 2 - 1) * ellipk(modulus**2))
            / np.tanh(twice)
            / 2
        )
        model = cl.AutoLogistic.from_raster(
            np.zeros((271, 256)), boundary="torus", form="symmetric"
        )
        spins = 2 * model.simulate([0, dependence], seed=1) - 1
        for axis in (0, 1):
            assert (spins * np.roll(spins, 1, axis)).mean() == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize("as_graph", [False, True])
def test_marginal_probabilities_match_enumeration(form, as_graph):
    x, W = np.linspace(-1, 1, 12)[:, None], adjacency((3, 4), order=2, torus=True)
    neighbors = W if as_graph else cl.Lattice((3, 4), order=2, boundary="torus")
    model = build(form, "from_arrays", np.arange(12) % 2, x, neighbors=neighbors)
    fit = model.fit(fixed={"x0": 1.0, "dependence": 0.3}, cov=None)
    for new, mu in [(None, x[:, 0]), (2 * x - 1, 2 * x[:, 0] - 1)]:
        states, chances = exact_law(form, W.toarray(), mu, 0.3)
        assert_allclose(fit.predict(new, "marginal", sweeps=20_000), chances @ states, atol=0.006)


def test_sampler_agrees_with_the_plain_one():
    shape, theta = (40, 40), [-1.0, 0.7, -0.3]
    neighbors = reference.grid_neighbors(shape, directional=True)
    y, means = [0] * 1600, []
    for seed in range(30):
        reference.gibbs_sweeps(
            "traditional", y, [[1]] * 1600, neighbors, theta, 5, random.Random(seed)
        )
        means.append(np.mean(y))
    model = cl.AutoLogistic.from_raster(np.zeros(shape), directional=True)
    ours = [model.simulate(theta, seed=seed).mean() for seed in range(30)]
    assert stats.ttest_ind(means, ours).pvalue > 1e-3


@pytest.mark.parametrize(
    ("order", "torus", "directional", "holes"),
    [
        (1, False, True, False),
        (2, False, False, False),
        (2, True, True, False),
        (2, False, True, False),
        (1, False, False, True),
    ],
)
def test_auto_normal_draws_have_the_exact_covariance(order, torus, directional, holes):
    shape, inside = (3, 4), np.ones((3, 4), bool)
    inside[1, 1] = not holes
    options = {"order": order, "boundary": "torus" if torus else "free", "directional": directional}
    model = cl.AutoNormal.from_raster(np.ma.masked_array(np.zeros(shape), ~inside), **options)
    dependence = [0.17, 0.1, -0.08, 0.12][: len(model.param_names) - 2]
    precision = np.eye(inside.sum())
    for s, row in enumerate(reference.grid_neighbors(shape, order, torus, directional, inside)):
        for t, k, _ in row:
            precision[s, t] -= dependence[k]
    rng = np.random.default_rng(0)
    draws = np.array([model.simulate([5, *dependence, 4], rng).data[inside] for _ in range(2000)])
    white = (draws - 5) @ np.linalg.cholesky(precision / 4)
    assert np.abs(white.T @ white / 2000 - np.eye(inside.sum())).max() < 4.5 / np.sqrt(2000)


def test_joint_law_ends_at_the_largest_eigenvalue():
    upper = sparse.triu(sparse.random_array((80, 80), density=0.1, rng=1), 1)
    W = upper + upper.T
    model, limit = (
        cl.AutoNormal.from_arrays(np.zeros(80), neighbors=W),
        np.linalg.eigvalsh(W.toarray()),
    )
    for end in 1 / limit[[0, -1]]:
        assert np.isfinite(model.simulate([0, 0.9999 * end, 1], seed=0)).all()
        with pytest.raises(cl.InputError, match="No joint law"):
            model.simulate([0, 1.0001 * end, 1], seed=0)


@pytest.mark.parametrize("form", FORMS)
def test_conditional_predictions_and_residuals(form):
    data = plots(form).sample(frac=1, random_state=0)
    data.loc[20, "y"] = np.nan
    fit = build(form, "", "y ~ x", data, neighbors=cl.Lattice.at("row", "col")).fit()
    ordered, neighbors = data.sort_index(), reference.grid_neighbors((14, 15))

    def means(x):
        X = [[1, value] for value in x]
        eta = np.array(
            reference.predictors(form, list(ordered.y), X, neighbors, list(fit.params))[0]
        )
        return eta if form == "normal" else expit(eta)

    mean = means(ordered.x)
    assert_array_equal(fit.predict().index, data.index)
    assert_allclose(fit.predict().sort_index(), mean, rtol=1e-10)
    assert_allclose(fit.predict(data.assign(x=1), "conditional").sort_index(), means([1] * 210))
    variance = fit.params["sigma2"] if form == "normal" else mean * (1 - mean)
    assert_allclose(fit.residuals("response").sort_index(), ordered.y - mean, atol=1e-10)
    assert_allclose(fit.residuals().sort_index(), (ordered.y - mean) / np.sqrt(variance), atol=1e-9)
    deviance = fit.nobs if form == "normal" else -2 * fit.loglik
    assert (fit.residuals("deviance") ** 2).sum() == pytest.approx(deviance)


def test_maps_show_the_predictions():
    data = plots()
    fit = cl.AutoLogistic("y ~ x", data, neighbors=cl.Lattice((14, 15))).fit()
    for kind, values in [("conditional", fit.predict()), ("residuals", fit.residuals())]:
        assert_allclose(fit.plot(kind).images[0].get_array().ravel(), values)
    on_graph = cl.AutoLogistic("y ~ x", data, neighbors=adjacency((14, 15))).fit()
    points = on_graph.plot("observed", coords=data[["col", "row"]]).collections[0]
    assert_allclose(points.get_array(), data.y)
    with pytest.raises(cl.InputError, match="coords="):
        on_graph.plot()
