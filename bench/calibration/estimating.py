"""Models without a joint law, on data drawn from one that has their mean or their hazard."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import complik as cl
from bench.calibration.clustered import build, table
from bench.calibration.study import Design, grid


def binary(clusters: int, theta: Sequence[float], seed: int) -> NDArray:
    model = cl.MultivariateProbit("y ~ x + z", table(clusters).assign(y=0), groups="g")
    return model.simulate(theta, seed)


def marginal(kind: type, clusters: int) -> Design:
    options = {"groups": "g", "family": "binomial", "link": "probit", "correlation": "exchangeable"}
    return Design(
        partial(build, kind, "y ~ x + z", table(clusters), options), draw=partial(binary, clusters)
    )


def lifetimes(clusters: int, theta: Sequence[float], seed: int) -> pd.DataFrame:
    blank = table(clusters).assign(time=1.5, event=0)
    model = cl.PairedSurvival("Surv(time, event) ~ x + z", blank, groups="g")
    return model.simulate([0, *theta[:2], 1, theta[2]], seed)


def cox(clusters: int) -> Design:
    model = partial(build, cl.Cox, "Surv(time, event) ~ x + z", table(clusters), {"cluster": "g"})
    return Design(model, draw=partial(lifetimes, clusters))


def counts(rows: int, theta: Sequence[float], seed: int) -> NDArray:
    mean = np.exp(theta[0] + theta[1] * table(rows // 5).x)
    return np.random.default_rng(seed).negative_binomial(mean / 2, 1 / 3)


def quasi(rows: int) -> Design:
    model = partial(build, cl.QuasiGLM, "y ~ x", table(rows // 5), {"variance": "mu"})
    return Design(model, draw=partial(counts, rows))


def skewed(rows: int, theta: Sequence[float], seed: int) -> NDArray:
    return np.random.default_rng(seed).exponential(theta[0], rows)


def empirical(rows: int) -> Design:
    return Design(cl.EmpiricalLikelihood.mean, draw=partial(skewed, rows))


BINARY = {"weak": [0.2, 0.4, 0.5, 0.2], "strong": [0.2, 0.4, 0.5, 0.7]}
STUDIES = [
    *grid("GEE, exchangeable", partial(marginal, cl.GEE), (20, 200), "{} clusters", **BINARY),
    *grid("QIF, exchangeable", partial(marginal, cl.QIF), (50, 200), "{} clusters", **BINARY),
    *grid(
        "Cox, clustered",
        cox,
        (20, 200),
        "{} clusters",
        weak=[0.4, 0.5, 0.4],
        strong=[0.4, 0.5, 2.5],
    ),
    *grid("QuasiGLM", quasi, (50, 500), "{} rows", none=[1, 0.4]),
    *grid("EmpiricalLikelihood", empirical, (30, 300), "{} rows", none=[1]),
]
