"""Besag's models against GLM packages, vectorised NumPy and the plain reference."""

import random
from functools import partial

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import complik as cl
from bench.harness import race
from tests.reference import sites as reference

THETA = [-1.0, 0.5, -0.3, 0.6]
CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)


def simulate(side: int) -> tuple[NDArray, NDArray, cl.Lattice]:
    rng, lattice = np.random.default_rng(side), cl.Lattice((side, side))
    X = np.column_stack([np.ones(side**2), rng.normal(size=(side**2, 2))])
    blank = cl.AutoLogistic.from_arrays(np.zeros((side, side)), X, neighbors=lattice)
    return blank.simulate(THETA, seed=0), X, lattice


def with_errors(model: cl.AutoLogistic | cl.AutoNormal) -> NDArray:
    fit = model.fit()
    return np.concatenate([fit.params, fit.bse])


def fit_arrays(y: NDArray, X: NDArray, neighbors: object, **options: str) -> NDArray:
    return with_errors(cl.AutoLogistic.from_arrays(y, X, neighbors=neighbors, **options))


def neighbor_sum(y: NDArray) -> NDArray:
    total = np.zeros_like(y)
    total[1:] += y[:-1]
    total[:-1] += y[1:]
    total[:, 1:] += y[:, :-1]
    total[:, :-1] += y[:, 1:]
    return total


def fit_glm(peer: LogisticRegression, y: NDArray, X: NDArray) -> NDArray:
    design = np.empty((len(X), 3), order="F")
    design[:, :2], design[:, 2] = X[:, 1:], neighbor_sum(y.astype(np.uint8)).ravel()
    peer.fit(design, y.ravel())
    return np.append(peer.intercept_, peer.coef_)


def numpy_pass(y: NDArray, design: NDArray, theta: NDArray) -> tuple[float, NDArray, NDArray]:
    """The value and derivatives, given the design with the neighbour sum as its last row."""
    eta = theta @ design
    chance = expit(eta)
    value = y @ eta - np.maximum(eta, 0).sum() - np.log1p(np.exp(-np.abs(eta))).sum()
    return value, design @ (y - chance), -(design * (chance * (1 - chance))) @ design.T


def numpy_design(y: NDArray, X: NDArray) -> tuple[NDArray, NDArray]:
    design = np.empty((4, len(X)))
    design[:3], design[3] = X.T, neighbor_sum(y).ravel()
    return y.ravel().astype(float), design


def numpy_fit(y: NDArray, X: NDArray) -> NDArray:
    (flat, design), theta, step = numpy_design(y, X), np.zeros(4), np.ones(4)
    while np.abs(step).max() > 1e-7:
        _, gradient, hessian = numpy_pass(flat, design, theta)
        theta += (step := np.linalg.solve(-hessian, gradient))
    scores, bread = design * (flat - expit(theta @ design)), np.linalg.inv(hessian)
    nearby = np.array([neighbor_sum(row.reshape(y.shape)).ravel() for row in scores])
    return np.append(theta, np.sqrt(np.diag(bread @ scores @ (scores + nearby).T @ bread)))


def whole_fits() -> None:
    peers = {
        "scikit-learn, no errors": LogisticRegression(C=np.inf, solver="newton-cholesky"),
        "glum, no errors": GeneralizedLinearRegressor(family="binomial", alpha=0),
    }
    for side in (20, 1000):
        y, X, lattice = simulate(side)
        contenders = {
            "complik": partial(fit_arrays, y, X, lattice),
            "NumPy": partial(numpy_fit, y, X),
            **{name: partial(fit_glm, peer, y, X) for name, peer in peers.items()},
        }
        race(f"auto-logistic fit, {side} × {side}", contenders, rounds=8)


def one_evaluation() -> None:
    y, X, lattice = simulate(1000)
    callbacks = cl.AutoLogistic.from_arrays(y, X, neighbors=lattice).minimize_args
    plain = (
        "traditional",
        y.ravel().tolist(),
        X.tolist(),
        reference.grid_neighbors(y.shape),
        THETA,
    )
    prepared = numpy_design(y, X)

    def ours() -> NDArray:
        fresh = callbacks()  # These callbacks share one pass.
        return -np.hstack([np.ravel(fresh[name](THETA)) for name in ("fun", "jac", "hess")])

    def flat(results: tuple) -> NDArray:
        return np.hstack([np.ravel(result) for result in results[:3]])

    contenders = {
        "complik": ours,
        "NumPy, neighbour sum given": lambda: flat(numpy_pass(*prepared, np.array(THETA))),
        "pure Python": lambda: flat(reference.pseudo_likelihood(*plain)),
    }
    race("value, gradient and Hessian, 1000 × 1000", contenders, rounds=8)


def large_raster() -> None:
    raster = np.tile(simulate(1000)[0].astype(np.uint8), (10, 10))

    def convolve() -> None:
        ndimage.convolve(raster, CROSS, mode="constant")

    contenders = {
        "complik": lambda: with_errors(cl.AutoLogistic.from_raster(raster)),
        "scipy.ndimage.convolve alone": convolve,
    }
    race("fit of a 10,000 × 10,000 uint8 raster (95 MB)", contenders)


def growth() -> None:
    for side in (100, 316, 1000, 3162):
        race(
            f"auto-logistic fit, {side**2:,} sites",
            {"complik": partial(fit_arrays, *simulate(side))},
        )


def other_ways_in() -> None:
    y, X, lattice = simulate(1000)
    table = pd.DataFrame({"y": y.ravel(), "a": X[:, 1], "b": X[:, 2]})
    table["row"], table["col"] = np.indices(y.shape).reshape(2, -1)
    shuffled, outline = table.sample(frac=1, random_state=0), cl.Lattice.at("row", "col")
    chain = sparse.diags_array([np.ones(999)] * 2, offsets=[1, -1])
    graph = sparse.csr_array(sparse.kronsum(chain, chain))
    layers = {name: table[name].to_numpy().reshape(y.shape) for name in "ab"}
    contenders = {
        "complik, arrays": lambda: fit_arrays(y, X, lattice),
        "formula": lambda: with_errors(cl.AutoLogistic("y ~ a + b", table, neighbors=lattice)),
        "rasters": lambda: with_errors(cl.AutoLogistic.from_raster(y, layers)),
        "shuffled rows": lambda: with_errors(
            cl.AutoLogistic("y ~ a + b", shuffled, neighbors=outline)
        ),
        "sparse matrix": lambda: fit_arrays(y.ravel(), X, graph),
    }
    race("ways in, 1000 × 1000", contenders)
    race(
        "centered fit, 1000 × 1000", {"complik": lambda: fit_arrays(y, X, lattice, form="centered")}
    )
    normal = partial(cl.AutoNormal.from_arrays, X=X, neighbors=lattice)
    z = normal(y).simulate([1, 0.5, -0.3, 0.2, 1], seed=0)
    race("auto-normal fit, 1000 × 1000", {"complik": lambda: with_errors(normal(z))})


def sampling() -> None:
    y, X, lattice = simulate(100)
    fit = cl.AutoLogistic.from_arrays(y, X, neighbors=lattice).fit()
    plain = (y.ravel().tolist(), X.tolist(), reference.grid_neighbors(y.shape), list(fit.params))

    def plain_mean() -> float:
        return np.mean(reference.gibbs_sweeps("traditional", *plain, 200, random.Random(0)))

    contenders = {
        "complik": lambda: fit.predict(kind="marginal", sweeps=200).mean(),
        "pure Python": plain_mean,
    }
    race("200 Gibbs sweeps, 100 × 100", contenders, rounds=1)


def run() -> None:
    for task in (whole_fits, one_evaluation, large_raster, growth, other_ways_in, sampling):
        task()
