"""Tomography against dense normal densities and enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import complik as cl
from tests.reference.fields import normal_pairs
from tests.test_contract import differences

STAR = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]])
THETA = np.array([100, 200, 50, 400, 0.3])


def traffic(times, power=1.5):
    blank = cl.NetworkTomography.from_arrays(np.ones((times, 3)), STAR, power=power)
    return blank.simulate(THETA, 0)


def law(theta):
    return STAR @ theta[:-1], STAR * (theta[-1] * theta[:-1] ** 1.5) @ STAR.T


def test_traffic_likelihood_and_scores_with_gaps():
    Y = traffic(45)
    Y[[1, 2], [0, 2]] = np.nan
    model = cl.NetworkTomography.from_arrays(Y, sparse.csr_array(STAR), power=1.5)

    def by_time(theta):
        mean, covariance = law(theta)
        return np.array(
            [normal_pairs(y - mean, covariance, np.isfinite(y + y[:, None])) for y in Y]
        )

    scores = differences(by_time, THETA)
    held = model.fit(fixed=dict(zip(model.param_names, THETA, strict=True)), cov="sandwich")
    assert held.loglik == pytest.approx(by_time(THETA).sum(), rel=1e-12)
    assert_allclose(held.variability, scores @ scores.T, rtol=1e-6)
    assert_allclose(model.hessian(THETA), differences(model.score, THETA), rtol=1e-6, atol=1e-9)


def test_traffic_agrees_with_the_full_likelihood():
    Y = traffic(3000)
    fit = cl.NetworkTomography.from_arrays(Y, STAR, power=1.5).fit()
    full = optimize.minimize(
        lambda x: -stats.multivariate_normal(*law(THETA * np.exp(x))).logpdf(Y).mean(), np.zeros(5)
    )
    assert (np.abs(fit.params - THETA * np.exp(full.x)) < fit.bse).all()
    flows, rates = fit.predict(), fit.params.to_numpy()[:-1]
    assert_allclose(flows @ STAR.T, Y, rtol=1e-6)
    spread = STAR * rates**1.5
    assert_allclose(
        flows.iloc[0], rates + (Y[0] - STAR @ rates) @ np.linalg.solve(spread @ STAR.T, spread)
    )
    assert (fit.predict([[10, 500, 300]]).to_numpy() >= 0).all()


def test_what_the_routing_cannot_identify_is_named():
    model = cl.NetworkTomography.from_arrays(traffic(50), np.c_[STAR, STAR[:, 1], np.zeros(3)])
    with pytest.raises(cl.FitError, match="flows 1, 4, 5:"):
        model.fit()


def test_delay_likelihood():
    tree = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 1, 0], [1, 0, 1, 0, 1]])
    laws = np.random.default_rng(0).dirichlet([6, 3, 2], 5)
    theta = laws[:, 1:].ravel()
    Y = cl.NetworkTomography.from_arrays(np.zeros((5000, 3)), tree, "delay", max_delay=2).simulate(
        theta, 0
    )
    model, paths = (
        cl.NetworkTomography.from_arrays(Y, tree, "delay"),
        np.array(list(itertools.product(range(3), repeat=5))),
    )
    expected = 0
    for pair in map(list, itertools.combinations(range(3), 2)):
        table = np.zeros((7, 7))
        np.add.at(table, tuple(tree[pair] @ paths.T), laws[range(5), paths].prod(axis=1))
        expected += np.log(table[tuple(Y[:, pair].T.astype(int))]).sum()
    assert model.loglik(theta) == pytest.approx(expected, rel=1e-12)
    assert_allclose(model.hessian(theta), differences(model.score, theta), rtol=1e-6, atol=1e-4)
    fit = model.fit()
    assert (np.abs(fit.params - theta) < 3 * fit.bse).all()


def test_many_flows_on_their_bound():
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.transpose(np.triu_indices(30, 1)))[:200]
    routing = np.eye(30)[pairs].sum(axis=1).T
    blank = cl.NetworkTomography.from_arrays(np.ones((100, 30)), routing)
    Y = blank.simulate([*rng.uniform(50, 500, 200), 1], 0)
    model = cl.NetworkTomography.from_arrays(Y, routing)
    found = model.fit(cov=None).params.to_numpy()
    assert (found == 0).sum() > 10
    highest = model.loglik(found)
    for move in np.diag(0.01 * np.maximum(found, 1)):
        assert model.loglik(found + move) < highest
        assert (found < move).any() or model.loglik(found - move) < highest


def test_routing_labels_that_partly_match_are_refused():
    Y = pd.DataFrame(np.random.default_rng(0).normal(100, 5, (50, 3)), columns=list("abc"))
    with pytest.raises(cl.InputError, match="no row for Y's column 'a'"):
        cl.NetworkTomography.from_arrays(Y, pd.DataFrame(np.tri(3), list("cbA")))


def test_flows_at_times_with_gaps():
    Y = traffic(60)
    Y[np.random.default_rng(1).random(Y.shape) < 0.2] = np.nan
    Y = Y[np.isfinite(Y).any(axis=1)]
    fit = cl.NetworkTomography.from_arrays(Y, STAR, power=1.5).fit()
    rates = fit.params.to_numpy()[:-1]
    for found, y in zip(fit.predict().to_numpy(), Y, strict=True):
        A, seen = STAR[np.isfinite(y)], y[np.isfinite(y)]
        spread = A * rates**1.5
        assert_allclose(found, rates + (seen - A @ rates) @ np.linalg.solve(spread @ A.T, spread))


def test_delay_scores_with_lost_probes_and_long_paths():
    tree = np.array([[1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0], [1, 1, 0, 0, 0, 1, 0]])
    tree = np.vstack([tree, [1, 0, 0, 0, 0, 0, 1]])
    rng = np.random.default_rng(0)
    theta = rng.dirichlet([6, 3, 2], 7)[:, 1:].ravel()
    Y = rng.integers(3, size=(45, 7)) @ tree.T * np.where(rng.random((45, 4)) < 0.1, np.nan, 1)
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    agree = paths @ tree.T == Y[:, None]

    def by_probe(theta):
        above = theta.reshape(7, 2)
        chances = np.c_[1 - above.sum(axis=1), above][range(7), paths].prod(axis=1)
        pairs = [
            agree[..., i] * agree[..., k] @ chances for i, k in itertools.combinations(range(4), 2)
        ]
        return np.log(np.where(pairs, pairs, 1)).sum(axis=0)

    model, scores = cl.NetworkTomography.from_arrays(Y, tree, "delay"), differences(by_probe, theta)
    held = model.fit(fixed=dict(zip(model.param_names, theta, strict=True)), cov="sandwich")
    assert held.loglik == pytest.approx(by_probe(theta).sum(), rel=1e-12)
    assert_allclose(model.score(theta), scores.sum(axis=1), rtol=1e-6)
    assert_allclose(held.variability, scores @ scores.T, rtol=1e-6, atol=1e-5)
    assert_allclose(model.hessian(theta), differences(model.score, theta), rtol=1e-6, atol=1e-4)
