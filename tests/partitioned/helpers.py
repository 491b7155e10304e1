import dask
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose


def gathering():
    return dask.config.set({"complik.gather-limit": "1GB"})


def assert_same_fit(found, expected):
    assert list(found.params.index) == list(expected.params.index)
    assert (found.nobs, found.n_dropped) == (expected.nobs, expected.n_dropped)
    assert found.cov_type == expected.cov_type
    assert_allclose(found.params, expected.params, rtol=1e-9, atol=1e-12)
    assert_allclose(found.bse, expected.bse, rtol=1e-9)
    lines = [line for line in str(found.summary()).splitlines() if not line.startswith("Parts")]
    assert lines == str(expected.summary()).splitlines()


def cohort(groups=150, seed=0):
    """Shuffled clusters of one to five rows, with gaps, a rare level and several responses."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 6, groups)
    g, n = np.repeat(np.arange(groups), sizes), sizes.sum()
    x, effect = rng.normal(size=n), rng.normal(size=groups)[g]
    latent = 0.5 * x + effect * (1 + 0.4 * x) + rng.normal(size=n)
    data = pd.DataFrame(
        {
            "g": pd.Series(g).map("id{}".format),
            "school": g // 3,
            "visit": pd.Series(g).groupby(g).cumcount() + (g % 2),
            "x": x,
            "age": rng.uniform(20, 70, n) + 1e6,
            "arm": np.where(g % 29 == 0, "rare", rng.choice(["b", "a"], n)),
            "y": latent,
            "sick": np.where(latent > 0, "yes", "no"),
            "grade": np.digitize(latent, [-1, 0, 1, 4]),
            "count": rng.poisson(np.exp(0.5 + 0.3 * x + 0.6 * effect)),
            "time": rng.exponential(np.exp(-0.5 * x - effect)).round(2) + 0.01,
            "event": rng.random(n) < 0.7,
            "w": 1 + g % 3,
        }
    )
    data.loc[rng.choice(n, 8), "x"] = np.nan
    data.loc[rng.choice(n, 3), "g"] = None
    return data.sample(frac=1, random_state=seed).reset_index(drop=True)
