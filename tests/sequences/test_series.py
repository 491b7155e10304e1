"""State-space models and chains, against brute force and against full likelihoods."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM
from numpy.testing import assert_allclose
from scipy import linalg, stats
from statsmodels.tsa.statespace.structural import UnobservedComponents

import complik as cl
from tests.reference.fields import normal_pairs
from tests.test_contract import differences


def test_state_space_at_irregular_times():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "t": np.cumsum(rng.exponential(size=80)),
            "x": rng.normal(size=80),
            "y": rng.normal(size=80),
        }
    )
    data.loc[[5, 79], "y"] = np.nan
    held = {"Intercept": 0.2, "x": 0.5, "phi": 0.8, "sigma2": 0.72, "sigma2_obs": 0.5}
    fit = cl.StateSpace("y ~ x", data[::-1], time="t", pairs=cl.Lags(3)).fit(fixed=held, cov=None)
    latent, seen = (
        2 * 0.8 ** np.abs(np.subtract.outer(*[data.t.to_numpy()] * 2)),
        data.y.notna().to_numpy(),
    )
    covariance, residuals = (
        latent[seen][:, seen] + 0.5 * np.eye(78),
        (data.y - 0.2 - 0.5 * data.x).to_numpy()[seen],
    )
    assert fit.loglik == pytest.approx(
        normal_pairs(residuals, covariance, linalg.toeplitz(range(78)) <= 3)
    )
    weights = np.linalg.solve(covariance, latent[seen]).T
    expected = [weights @ residuals, np.diag(latent - weights @ latent[seen]) ** 0.5]
    assert_allclose(fit.states()[::-1].T, expected, rtol=1e-7)
    assert_allclose(fit.predict(data), 0.2 + 0.5 * data.x + expected[0], rtol=1e-7)


def test_state_space_agrees_with_kalmans_filter():
    y = cl.StateSpace.from_arrays(np.arange(30_000)).simulate([0, 0.7, 1, 0.5], 0)
    fit = cl.StateSpace.from_arrays(y).fit()
    noise, innovation, phi = (
        UnobservedComponents(y, irregular=True, autoregressive=1).fit([0.5, 1, 0.7], disp=0).params
    )
    assert fit.cov_type == "sandwich"
    assert (np.abs(fit.params[1:] - [phi, innovation, noise]) < 2 * fit.bse[1:]).all()
    assert_allclose(fit.bse, fit.model.fit(cov="simulated").bse, rtol=0.15)


def test_smoothed_counts_match_importance_sampling():
    y, rng = np.array([0, 2, 5, 3, 0, 1]), np.random.default_rng(1)
    held = {"Intercept": 0.5, "phi": -0.6, "sigma2": 0.32}
    fit = cl.StateSpace.from_arrays(y, family="poisson").fit(fixed=held, cov=None)
    states = rng.multivariate_normal(
        np.zeros(6), 0.5 * linalg.toeplitz((-0.6) ** np.arange(6)), 400_000
    )
    weights = stats.poisson.pmf(y, np.exp(0.5 + states)).prod(axis=1)
    assert_allclose(fit.states()["mean"], np.average(states, 0, weights), atol=0.02)


MATRIX = np.array([[0.7, 0.1, 0.2], [0.3, 0.6, 0.1], [0.2, 0.4, 0.4]])
LEAVING, LAW = MATRIX[~np.eye(3, dtype=bool)], np.linalg.matrix_power(MATRIX, 200)[0]


def path_chance(path):
    return LAW[path[0]] * MATRIX[path[:-1], path[1:]].prod()


@pytest.mark.parametrize(
    ("likelihood", "length"), [("full", 2), ("pairwise", 2), ("triplewise", 3)]
)
def test_chain_likelihoods(likelihood, length):
    codes = np.random.default_rng(2).integers(3, size=60)
    model = cl.MarkovChain.from_arrays([*np.array(list("abc"))[codes], None, "a"], likelihood)
    runs = np.lib.stride_tricks.sliding_window_view(codes, length)
    expected = sum(
        np.log(path_chance(run) / (LAW[run[0]] if likelihood == "full" else 1)) for run in runs
    )
    assert model.loglik(LEAVING) == pytest.approx(expected)
    assert_allclose(model.hessian(LEAVING), differences(model.score, LEAVING), rtol=1e-6, atol=1e-6)


def test_chains_that_never_stay_or_never_move_somewhere():
    fit = cl.MarkovChain.from_arrays("abcacbabcabbcacab").fit()
    text = pd.Series(list("abcacbabcabbcacab"))
    assert_allclose(
        fit.transition_matrix, pd.crosstab(text, text.shift(-1), normalize="index"), atol=1e-5
    )


def test_a_chain_with_its_own_parameter():
    y = cl.MarkovChain.from_arrays(np.arange(3000) % 3).simulate([0.1] * 6, 0)
    own = {
        "transition": lambda t: (1 - 3 * t["move"]) * np.eye(3) + t["move"],
        "start": {"move": 0.2},
    }
    fit, share = cl.MarkovChain.from_arrays(y, **own).fit(), np.mean(np.diff(y) != 0)
    assert_allclose(
        [fit.params.move, fit.bse.move], [share / 2, (share * (1 - share) / 2999) ** 0.5 / 2]
    )


EMISSIONS = {
    "gaussian": (
        [0, 1, 1, 2, 3, 0.5],
        lambda y: stats.norm.pdf(y, [0, 1, 3], np.sqrt([1, 2, 0.5])),
    ),
    "poisson": ([0.5, 1, 4], lambda y: stats.poisson.pmf(y, [0.5, 1, 4])),
    "categorical": (
        [0.1, 0.2, 0.5, 0.3, 0.2, 0.7],
        lambda y: np.array([[0.7, 0.2, 0.1], [0.1, 0.5, 0.2], [0.2, 0.3, 0.7]])[y],
    ),
}


@pytest.mark.parametrize("family", EMISSIONS)
@pytest.mark.parametrize(("likelihood", "length"), [("pairwise", 2), ("triplewise", 3)])
def test_hidden_likelihoods_and_states(family, likelihood, length):
    (own, emit), y = EMISSIONS[family], np.array([0, 1, 2, 2, 0, 1])
    model, theta = (
        cl.HiddenMarkov.from_arrays(y, 3, family, likelihood=likelihood),
        np.r_[LEAVING, own],
    )

    def joint(run):
        paths = np.array(list(itertools.product(range(3), repeat=len(run))))
        seen = np.array([emit(value) for value in run])
        return paths, np.array([path_chance(p) * seen[range(len(run)), p].prod() for p in paths])

    runs = np.lib.stride_tricks.sliding_window_view(y, length)
    assert model.loglik(theta) == pytest.approx(sum(np.log(joint(run)[1].sum()) for run in runs))
    assert_allclose(model.score(theta), differences(model.loglik, theta), rtol=1e-6, atol=1e-7)
    assert_allclose(model.hessian(theta), differences(model.score, theta), rtol=1e-6, atol=1e-6)
    (paths, chances), held = joint(y), dict(zip(model.param_names, theta, strict=True))
    expected = np.average(paths[..., None] == range(3), 0, chances)
    assert_allclose(model.fit(fixed=held, cov=None).predict(), expected, rtol=1e-9)


def test_hidden_chain_agrees_with_hmmlearn():
    y = cl.HiddenMarkov.from_arrays(np.arange(50_000)).simulate([0.2, 0.1, 3, 2, 0, 1], 0)
    fit = cl.HiddenMarkov.from_arrays(y).fit()
    full = GaussianHMM(2, n_iter=100, tol=1e-3, init_params="stc")
    full.means_ = np.array([[0.0], [3.0]])
    full.transmat_, full.init_params = np.array([[0.9, 0.1], [0.2, 0.8]]), "sc"
    full.fit(y[:, None])
    expected = [
        full.transmat_[0, 1],
        full.transmat_[1, 0],
        *np.c_[full.means_, full.covars_[:, 0]].ravel(),
    ]
    assert (np.abs(fit.params - expected) < 2 * fit.bse).all()


def test_errors_beside_a_transition_that_is_certain():
    theta = [1, 0.9, 61, 100, 83, 38]
    blank = cl.HiddenMarkov.from_arrays(np.arange(300))
    fits = [cl.HiddenMarkov.from_arrays(blank.simulate(theta, seed)) for seed in range(12)]
    fits = [fit for model in fits if (fit := model.fit()).params["p[0,1]"] == 1]
    assert len(fits) >= 3
    # With the states in sight the error would be 10 / √142.
    assert 0.8 < np.median([fit.bse["mean[0]"] for fit in fits]) < 2.5
    lower, upper = fits[0].conf_int().loc["p[0,1]"]
    assert 0.85 < lower < 1 - 1.92 / 142  # That would be the limit with the states in sight.
    assert upper == 1

    seen = np.repeat(np.tile([0, 1], 100), np.tile([1, 1, 1, 3], 50))
    assert cl.MarkovChain.from_arrays(seen, "pairwise").fit().bse["p[0,1]"] < 0.05


def test_a_dated_series_is_put_in_order():
    y = cl.StateSpace.from_arrays(np.arange(300)).simulate([1, 0.7, 1, 0.5], 0)
    dated = pd.Series(y, pd.date_range("2000", periods=300, freq="MS"))
    found = cl.StateSpace.from_arrays(dated.sample(frac=1, random_state=0)).fit(cov=None)
    assert_allclose(found.params, cl.StateSpace.from_arrays(y).fit(cov=None).params, rtol=1e-6)


def test_polio_agrees_with_kuk_and_cheng():
    polio = pd.read_csv(Path(__file__).parents[2] / "examples" / "data" / "polio.csv")
    t = polio.month.to_numpy()
    waves = [wave(k * np.pi * t / 6) for k in (1, 2) for wave in (np.cos, np.sin)]
    X = np.column_stack([np.ones(168), t / 1000, *waves])
    fit = cl.StateSpace.from_arrays(polio.cases, X, family="poisson", pairs=cl.Lags(1)).fit()
    published = [0.244, -3.82, 0.162, -0.478, 0.413, -0.0109, 0.665, 0.519**2]
    assert (np.abs(fit.params - published) < fit.bse).all()


def test_spaced_runs_match_a_sum_over_paths():
    y = np.array([0.3, 2.5, np.nan, -0.4, 3.1, 1.0, 2.2, 0.1])
    moves, law = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.75, 0.25])
    densities = stats.norm.pdf(y[:, None], [0, 2], [1, 2**0.5])
    expected = sum(
        np.nansum(
            np.log((densities[:-k] * law @ np.linalg.matrix_power(moves, k) * densities[k:]).sum(1))
        )
        for k in (1, 5)
    )
    model, theta = cl.HiddenMarkov.from_arrays(y, spacings=[1, 5]), np.array([0.1, 0.3, 0, 1, 2, 2])
    assert model.loglik(theta) == pytest.approx(expected)
    steps = 1e-6 * np.eye(6)
    slopes = [(model.loglik(theta + h) - model.loglik(theta - h)) / 2e-6 for h in steps]
    bends = [(model.score(theta + h) - model.score(theta - h)) / 2e-6 for h in steps]
    assert_allclose(model.score(theta), slopes, atol=1e-6)
    assert_allclose(model.hessian(theta), bends, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_persistent_hidden_chain_fits(seed):
    states = np.arange(2000) // 200 % 2
    y = np.random.default_rng(seed).normal(1.5 * states)
    fit = cl.HiddenMarkov.from_arrays(y).fit()
    assert fit.bse["p[0,1]"] < 0.005
    assert abs(fit.params["p[0,1]"] - 1 / 200) < 2 * fit.bse["p[0,1]"]


def test_hidden_states_are_ordered_and_a_transition_of_0_has_an_interval():
    states = np.repeat(np.arange(200) % 3, np.random.default_rng(0).geometric(0.1, 200))
    model = cl.HiddenMarkov.from_arrays(np.random.default_rng(1).normal(10 * states), 3)
    fit = model.fit(start={"mean[0]": 20, "mean[2]": 0})
    assert_allclose(fit.params[["mean[0]", "mean[1]", "mean[2]"]], [0, 10, 20], atol=0.2)
    # No such move in n visits bounds its chance near 1.92 / n, if each pair counted once.
    lower, upper = fit.conf_int().loc["p[0,2]"]
    assert lower == 0
    assert 1 < upper * (states == 0).sum() / 1.92 < 5


@pytest.mark.parametrize(("step", "unit"), [("h", "hours"), ("min", "minutes"), ("s", "seconds")])
def test_dates_finer_than_a_day_set_the_unit(step, unit):
    y = cl.StateSpace.from_arrays(np.arange(300)).simulate([0, -0.6, 1, 0.5], 0)
    data = pd.DataFrame({"y": y, "t": pd.date_range("2024-01-01", periods=300, freq=step)})
    dated, plain = (cl.StateSpace("y ~ 1", data, time=time).fit() for time in ("t", None))
    assert_allclose(dated.params, plain.params)
    assert_allclose(dated.predict(data[:3]), plain.predict()[:3], atol=1e-5)
    assert f"in {unit}" in str(dated.summary())


def test_failures_of_chains_name_their_cause():
    def moves(theta):
        return [[1 - theta[0], theta[0]], [theta[1], 1 - theta[1]]]

    model = cl.MarkovChain.from_arrays(
        [0] * 20 + [1] * 30, transition=moves, start={"a": 0.2, "b": 0.2}
    )
    with pytest.raises(cl.FitError, match="of 0 after 1 reaches 0"):
        model.fit()
    assert model.fit(fixed={"b": 0}).params.a == pytest.approx(1 / 20)
    with pytest.raises(cl.FitError, match="never lead to each other"):
        cl.MarkovChain.from_arrays([0, 1, 1, 0, np.nan, 2, 3, 3, 2], "pairwise").fit()
