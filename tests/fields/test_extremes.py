"""Max-stable fields against their distribution functions."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import complik as cl
from tests.reference.fields import distances, exponent, log_max_stable_pair

PLACES = np.random.default_rng(0).uniform(0, 100, (20, 2))
PROCESSES = {
    "smith": [900, 300, 600],
    "schlather": [40, 1.2],
    "brown-resnick": [30, 0.8],
    "extremal-t": [80, 1.1, 3.5],
}


def dependence(model, first, second):
    theta, lag = PROCESSES[model], PLACES[first] - PLACES[second]
    if model == "smith":
        return lag @ np.linalg.solve([theta[:2], theta[1:]], lag) / 2, None
    power = (np.linalg.norm(lag) / theta[0]) ** theta[1]
    if model == "brown-resnick":
        return power, None
    return np.exp(-power), theta[2] if model == "extremal-t" else 1


@pytest.mark.parametrize("shape", [-0.2, 1e-9, 0.3])
@pytest.mark.parametrize("model", PROCESSES)
def test_likelihood_with_gev_margins(model, shape):
    Y = np.array([[21, 26, 18.5], [30, np.nan, 24], [17, 19, 33]])
    options = {"margins": "gev", "loc": "~ x + t", "scale": "y", "year_data": {"t": [0, 1, 2]}}
    built = cl.MaxStableField.from_arrays(Y, coords=PLACES[:3], model=model, **options)

    def to_frechet(year, site, y):
        loc, scale = 20 + 0.02 * PLACES[site, 0] + 0.5 * year, np.exp(1.4 + 0.002 * PLACES[site, 1])
        return (1 + shape * (y - loc) / scale) ** (1 / shape)

    expected = sum(
        log_max_stable_pair(
            Y[t, at], [partial(to_frechet, t, s) for s in at], *dependence(model, *at)
        )
        for t in range(3)
        for at in map(list, itertools.combinations(np.flatnonzero(~np.isnan(Y[t])), 2))
    )
    assert built.loglik([20, 0.02, 0.5, 1.4, 0.002, shape, *PROCESSES[model]]) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("model", PROCESSES)
def test_draws_have_the_right_joint_law(model):
    built = cl.MaxStableField.from_arrays(np.ones((20_000, 4)), coords=PLACES[:4], model=model)
    Y = built.simulate(PROCESSES[model], 0)
    for i, j in itertools.combinations(range(4), 2):
        expected = np.exp(-float(exponent(1.5, 3.0, *dependence(model, i, j))))
        assert np.mean((Y[:, i] < 1.5) & (Y[:, j] < 3)) == pytest.approx(expected, abs=0.012)


@pytest.fixture(scope="module")
def gev_fit():
    names = [f"s{k}" for k in range(20)]
    places = pd.DataFrame(PLACES, names, ["east", "north"]).sample(frac=1, random_state=0)
    blank = pd.DataFrame(np.random.default_rng(1).random((150, 20)), columns=names)
    build = partial(cl.MaxStableField.from_arrays, coords=places, margins="gev", loc="east")
    return build(build(blank.mask(blank < 0.1)).simulate([20, 0.1, 1.5, 0.15, 30, 0.8], 2)).fit()


def test_gev_fit_recovers_the_truth(gev_fit):
    assert (np.abs(gev_fit.params - [20, 0.1, 1.5, 0.15, 30, 0.8]) < 3 * gev_fit.bse).all()
    assert stats.kstest(gev_fit.residuals("uniform").s3.dropna(), "uniform").pvalue > 0.01


def test_return_levels_are_quantiles_with_delta_errors(gev_fit):
    def quantile(theta):
        return stats.genextreme.isf(
            0.01, -theta[3], theta[0] + theta[1] * PLACES[:, 0], np.exp(theta[2])
        )

    found, theta = gev_fit.return_level(100), gev_fit.params.to_numpy()
    slopes = np.array([quantile(theta + e) - quantile(theta - e) for e in 1e-6 * np.eye(6)]) / 2e-6
    assert found.index[3] == "s3"
    assert_allclose(found.estimate, quantile(theta), rtol=1e-10)
    assert_allclose(found.std_error**2, np.diag(slopes.T @ gev_fit.cov_params() @ slopes), 1e-6)
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()


def test_madogram_follows_the_fit(gev_fit):
    pairs = gev_fit.madogram()
    assert_allclose(pairs.distance, distances(PLACES)[np.triu_indices(20, 1)])
    power = (25 / gev_fit.params["range"]) ** gev_fit.params.smoothness
    assert gev_fit.extremal_coefficient(25) == pytest.approx(float(exponent(1, 1, power, None)))
    assert np.abs(pairs.empirical - pairs.fitted).mean() < 0.06
    assert gev_fit.plot().get_ylabel() == "extremal coefficient"
    assert gev_fit.plot("return-level", site=2).get_xscale() == "log"


def test_errors_after_ranking_match_a_refitted_jackknife():
    build = partial(cl.MaxStableField.from_arrays, coords=PLACES[:8])
    Y = build(np.ones((300, 8))).simulate([30, 0.8], 3)
    fit = build(np.log(Y), margins="empirical").fit()
    ranked = -1 / np.log(stats.rankdata(Y, axis=0) / 301)
    assert_allclose(fit.params, build(ranked).fit().params, rtol=1e-8)
    refits = [
        build(np.delete(Y, t, 0), margins="empirical").fit(cov=None).params for t in range(300)
    ]
    assert_allclose(fit.bse, 299**0.5 * np.std(refits, axis=0), rtol=0.1)


Y = np.random.default_rng(4).gamma(2, size=(10, 20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Y": Y - 1}, "positive.*margins='gev'"),
        ({"coords": PLACES[[0, *range(19)]]}, "0, 1 are at the same place"),
        ({"coords": PLACES[:5]}, "5 values"),
        ({"loc": "x"}, "margins='gev'"),
        ({"margins": "gev", "loc": "height"}, "no column 'height'"),
        ({"margins": "gev", "year_data": {"t": [1, 2]}}, "needs 10"),
        ({"model": "smith", "coords": PLACES / 2, "distance": "chordal"}, "flat"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(cl.InputError, match=message):
        cl.MaxStableField.from_arrays(**{"Y": Y, "coords": PLACES, **options})


def test_the_scale_of_sampling_weights_does_not_move_the_ranks():
    build = partial(cl.MaxStableField.from_arrays, coords=PLACES)
    Y, weights = build(1 + np.eye(40, 20)).simulate([30, 1], 0), np.linspace(1, 2, 40)
    small, large = (
        build(Y, margins="empirical", weights=k * weights).fit().to_frame() for k in (0.01, 100)
    )
    assert_allclose(small, large, rtol=1e-6)
