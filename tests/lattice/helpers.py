from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import complik as cl
from tests.reference.sites import grid_neighbors

FORMS = ["traditional", "centered", "symmetric", "normal"]


def example(name):
    return pd.read_csv(Path(__file__).parents[2] / "examples" / "data" / f"{name}.csv")


def build(form, how, *args, **options):
    """Call a constructor, such as "from_raster", of the model that has this form."""
    model = cl.AutoNormal if form == "normal" else cl.AutoLogistic
    if form != "normal":
        options["form"] = form
    return (getattr(model, how) if how else model)(*args, **options)


def noise(form, shape, rng):
    return 3 + 2 * rng.normal(size=shape) if form == "normal" else 1.0 * (rng.random(shape) < 0.4)


def some_theta(model, rng):
    theta = rng.uniform(-0.3, 0.3, len(model.param_names))
    return np.where(np.array(model.param_names) == "sigma2", 1.7, theta)


def adjacency(shape, **options):
    neighbors = grid_neighbors(shape, **options)
    edges = np.array([(s, t) for s, row in enumerate(neighbors) for t, _, _ in row])
    return sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (len(neighbors),) * 2)


def plots(form="traditional", shape=(14, 15), seed=0):
    """A table of simulated sites in C order."""
    rng = np.random.default_rng(seed)
    row, col = np.indices(shape).reshape(2, -1)
    soil = rng.choice(["clay", "loam", "sand"], row.size)
    data = pd.DataFrame({"row": row, "col": col, "x": rng.normal(size=row.size), "soil": soil})
    model = build(form, "", "y ~ x", data.assign(y=0), neighbors=cl.Lattice(shape))
    theta = [1, 0.6, 0.15, 2] if form == "normal" else [-0.7, 0.6, 0.4]
    return data.assign(y=model.simulate(theta, seed=seed))


def assert_same_fit(a, b, rtol=1e-6):
    np.testing.assert_allclose(a.params, b.params, rtol=rtol, atol=1e-9)
    np.testing.assert_allclose(a.bse, b.bse, rtol=rtol)
    np.testing.assert_allclose(a.loglik, b.loglik, rtol=rtol / 100)
    assert a.nobs == b.nobs
