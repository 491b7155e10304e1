"""Kriging against dense algebra and importance sampling, and the variogram against a loop."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import complik as cl
from tests.reference.fields import distances


def table(count, seed, side=10):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(0, side, (count, 3)), columns=["east", "north", "x"])
    return data.assign(y=np.arange(count) % 2).set_axis(rng.permutation(count) + 100)


def gaussian(data, **options):
    build = lambda d: cl.GaussianField("y ~ x", d, coords=["east", "north"], **options)  # noqa: E731
    return build(data.assign(y=build(data).simulate([5, 0.5, 4, 2, 0.5], 0)))


def test_kriging_with_every_neighbour_is_dense_kriging():
    data, new = table(120, 0), table(120, 1)
    model = gaussian(data)
    fit, y = model.fit(), model._data.response.column.dense()
    b0, b1, sill, length, nugget = fit.params
    old, places = (d[["east", "north"]].to_numpy() for d in (data, new))
    cross = sill * np.exp(-distances(places, old) / length)
    inverse = np.linalg.inv(sill * np.exp(-distances(old) / length) + nugget * np.eye(120))
    weights, residuals = cross @ inverse, y - b0 - b1 * data.x.to_numpy()
    lever = np.c_[np.ones(120), new.x] - weights @ np.c_[np.ones(120), data.x]
    variance = sill - (weights * cross).sum(axis=1)
    variance += (lever @ fit.cov_params().to_numpy()[:2, :2] * lever).sum(axis=1)
    found = fit.krige(new, neighbors=500)
    assert found.index.equals(new.index)
    assert_allclose(found["mean"], b0 + b1 * new.x + weights @ residuals, rtol=1e-9)
    assert_allclose(found[["latent_variance", "variance"]].T, [variance, variance + nugget], 1e-8)
    assert_allclose(fit.predict(new), found["mean"], atol=0.1)
    assert_allclose(fit.predict(new, "marginal"), b0 + b1 * new.x)
    above = stats.norm.sf(8, found["mean"], found["variance"] ** 0.5)
    assert_allclose(fit.exceedance(8, new, neighbors=500), above, rtol=1e-9)
    assert_allclose(fit.residuals("response"), residuals)
    assert_allclose(
        fit.residuals("loo"), inverse @ residuals / inverse.diagonal() ** 0.5, atol=0.05
    )


def test_each_replicate_is_kriged_from_its_own_sites():
    data = table(200, 2).assign(day=["a", "b"] * 100)
    model = gaussian(data, replicates="day")
    fit, new = model.fit(cov=None), table(9, 3).assign(day="b")
    own = data.assign(y=model._data.response.column.dense()).query("day == 'b'")
    alone = cl.GaussianField("y ~ x", own, coords=["east", "north"]).fit(fixed=fit.params, cov=None)
    assert_allclose(fit.krige(new), alone.krige(new), rtol=1e-9)
    with pytest.raises(cl.InputError, match="no replicate 'c'"):
        fit.predict(new.assign(day="c"))


@pytest.mark.parametrize("link", ["log", "logit", "threshold"])
def test_counts_are_kriged_nearly_exactly(link):
    rng = np.random.default_rng(4)
    places, y = rng.uniform(0, 3, (13, 2)), np.array([1, 1, 0, 1, 0, 1, 1, 1, 0, 1])
    field = rng.multivariate_normal(np.full(13, 0.2), 0.8 * np.exp(-distances(places)), 400_000)
    if link == "threshold":
        model, theta = cl.ThresholdField.from_arrays(y, coords=places[:10]), [0.2, 1, 0.2]
        means = special.ndtr(field / 0.2**0.5)
    else:
        family, y = ("poisson", y * np.arange(10) // 2) if link == "log" else ("binomial", y)
        model, theta = (
            cl.SpatialGLMM.from_arrays(y, coords=places[:10], family=family),
            [0.2, 0.8, 1],
        )
        means = np.exp(field) if link == "log" else special.expit(field)
    law = stats.poisson if link == "log" else stats.bernoulli
    weights = law.pmf(y, means[:, :10]).prod(axis=1)
    fit = model.fit(fixed=dict(zip(model.param_names, theta, strict=True)), cov=None)
    found = fit.krige(coords=places[10:])
    assert_allclose(found["mean"], np.average(means[:, 10:], 0, weights), rtol=0.04)
    assert_allclose(found.latent_mean, np.average(field[:, 10:], 0, weights), atol=0.03)
    above = np.average(means[:, 10:] > 0.6, 0, weights)
    assert_allclose(fit.exceedance(0.6, coords=places[10:]), above, atol=0.02)
    assert_allclose(fit.predict(kind="marginal"), means.mean(), rtol=0.005)


def test_variogram_is_the_binned_mean():
    data = table(300, 5)
    fit = gaussian(data).fit(cov=None)
    found, residuals = fit.variogram(4, 4), fit.residuals("response").to_numpy()
    apart = distances(data[["east", "north"]].to_numpy())
    for k, row in found.iterrows():
        inside = np.triu((k < apart) & (apart <= k + 1))
        assert row.pairs == inside.sum()
        assert row.empirical == pytest.approx(
            ((residuals[:, None] - residuals) ** 2)[inside].mean() / 2
        )
        shared = np.exp(-apart[inside] / fit.params["range"]).mean()
        assert row.fitted == pytest.approx(fit.params.nugget + fit.params.sill * (1 - shared))
        assert row.lower < row.fitted < row.upper


@pytest.mark.parametrize("kind", ["variogram", "map", "uncertainty", "exceedance", "residuals"])
@pytest.mark.parametrize("coords", [["east"], ["east", "north"]])
def test_plots(kind, coords):
    data = table(300, 6, 20)
    data["y"] = cl.ThresholdField("y ~ 1", data, coords=coords).simulate([0, 1, 0.2], 0)
    fit = cl.ThresholdField("y ~ 1", data, coords=coords).fit(cov=None)
    ax = fit.plot(kind, **({"threshold": 0.5} if kind == "exceedance" else {}))
    assert ax.get_xlabel() == ("distance" if kind == "variogram" else "east")


def test_a_variogram_of_clustered_sites_keeps_to_its_share_of_pairs():
    rng = np.random.default_rng(0)
    coords = np.vstack([rng.random((18_000, 2)), 0.5 + 0.005 * rng.random((2000, 2))])
    model = cl.GaussianField.from_arrays(rng.normal(size=20_000), coords=coords)
    fit = model.fit(fixed={"range": 0.01, "sill": 0.5, "nugget": 0.5}, cov=None)
    assert 120_000 < fit.variogram(max_distance=0.01).pairs.sum() < 300_000
    with pytest.raises(cl.InputError, match="max_distance"):
        fit.variogram(max_distance=1e-12)
    thresholds = np.linspace(0, 1, 20_000)
    drawn = fit.plot("exceedance", threshold=thresholds).collections[0].get_array()
    assert np.sort(drawn.data) == pytest.approx(np.sort(fit.exceedance(thresholds)))
