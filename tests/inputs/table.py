"""Every public model, with small clean data and the kinds of argument that it has.

Each model is built from a table, whose columns have the same meaning throughout: the response `y`
(or a matrix `a`, `b`, ...), the covariate `x`, the group `g`, the visit `t`, the coordinates `e`
and `n`, the cell `row` and `col`, the survival `time` and the weight `w`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import complik as cl


def responses(table, latent, rng):
    """Add a covariate, and a response of each type that shares the latent effects."""
    x = rng.integers(-8, 9, len(table)) / 4  # Exact in any floating type.
    eta = 0.5 * x + latent
    noisy = eta + rng.normal(size=len(table)) * 0.7
    life = np.ceil(64 * rng.exponential(np.exp(-eta))) / 64
    return table.assign(
        x=x,
        real=np.round(64 * noisy) / 64,
        binary=1.0 * (noisy > 0),
        count=1.0 * rng.poisson(np.exp(0.5 + 0.7 * eta)),
        time=np.minimum(life, 3),
        event=1.0 * (life < 3),
    )


def panel(rng):
    g, t = np.indices((40, 3)).reshape(2, -1)
    latent = 0.8 * rng.normal(size=40)[g] + 0.4 * rng.normal(size=120)
    return responses(pd.DataFrame({"g": 1.0 * g, "t": 1.0 * t, "w": 1.0 + g % 2}), latent, rng)


def correlated(places, reach, rng):
    distance = np.linalg.norm(places[:, None] - places, axis=2)
    return np.linalg.cholesky(np.exp(-distance / reach)) @ rng.normal(size=len(places))


def grid(rng):
    row, col = np.indices((11, 12)).reshape(2, -1)
    table = pd.DataFrame({"row": row, "col": col, "e": 1.0 * col, "n": 1.0 * row})
    return responses(table, correlated(table[["e", "n"]].to_numpy(), 2, rng), rng)


def series(rng):
    t = np.arange(150.0)
    table = responses(pd.DataFrame({"t": t}), correlated(t[:, None], 4, rng), rng)
    state = np.cumsum(rng.random(150) < 0.2) % 2
    return table.assign(switching=np.round(64 * rng.normal(5 * state)) / 64)


def matrix(values):
    table = pd.DataFrame(1.0 * values, columns=list("abcd")[: values.shape[1]])
    return table.assign(w=1.0 + np.arange(len(table)) % 2)


def scores(rng):
    return np.round(64 * (0.7 * rng.normal(size=(60, 1)) + 0.7 * rng.normal(size=(60, 4)))) / 64


PLACES = np.array([[0.0, 0], [1, 0], [0, 2], [3, 1]])
ROUTES = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]])
TREE = np.array([[1, 1, 0], [1, 0, 1]])


def maxima(rng):
    storms = np.exp(-((rng.uniform(-4, 7, (60, 300, 1, 2)) - PLACES) ** 2).sum(axis=3) / 4)
    sizes = 121 / (4 * np.pi) / rng.exponential(size=(60, 300, 1)).cumsum(axis=1)
    alone = 1 / rng.exponential(size=(60, 4))
    return matrix(np.ceil(64 * np.maximum(0.8 * (sizes * storms).max(axis=1), 0.2 * alone)) / 64)


def haplotypes(rng):
    """A row for each site, and a column for each haplotype."""
    kinds = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0], [0, 1, 1, 1]])
    which = np.where(rng.random(24) < 0.4, 2 + rng.integers(2, size=24), np.arange(24) // 6 % 2)
    return matrix(kinds[which]).assign(e=np.arange(24.0))


def column(data, name):
    return np.asarray(data[name], float)


def logdensity(theta, data):
    eta = theta["Intercept"] + theta["x"] * column(data, "x")
    return -0.5 * (column(data, "y") - eta) ** 2


def equations(theta, data):
    x = column(data, "x")
    residual = column(data, "y") - theta["Intercept"] - theta["x"] * x
    return np.column_stack([residual, residual * x])


@dataclass
class Entry:
    model: type
    table: Callable
    #: The table's column that serves as `y`, or the letters of the matrix's columns.
    source: str
    #: The kinds of argument, separated by spaces.
    has: str
    options: dict = field(default_factory=dict)
    label: str = ""
    formula: str = "y ~ x"

    def __post_init__(self):
        self.name = "-".join(filter(None, [self.model.__name__, self.label]))
        self.kinds = set(self.has.split())
        self.response = list(self.source) if "matrix" in self.kinds else ["y"]
        if "survival" in self.kinds:
            self.formula = "Surv(time, y) ~ x"
        others = {"x": "x", "groups": "g", "time": "t", "coords": "e n", "lattice": "row col"}
        others |= {"survival": "time", "weights": "w", "cluster": "g", "positions": "e"}
        used = " ".join(names for kind, names in others.items() if kind in self.kinds)
        self.columns = [*self.response, *used.split()]

    @cached_property
    def _data(self):
        table = self.table(np.random.default_rng(1))
        return (table if "matrix" in self.kinds else table.assign(y=table[self.source]))[
            self.columns
        ]

    def data(self):
        return self._data.copy()

    @cached_property
    def clean(self):
        """The fit to the clean data."""
        return self.fit(self.data())

    def structure(self):
        named = {"groups": "g", "time": "t", "coords": ["e", "n"], "weights": "w", "cluster": "g"}
        given = {kind: name for kind, name in named.items() if kind in self.kinds}
        if "lattice" in self.kinds:
            given["neighbors"] = cl.Lattice.at("row", "col")
        if self.model in (cl.PairwiseGLMM, cl.OneWayLayout):
            del given["groups"]
        return given | self.options

    def build(self, data, formula=None, **options):
        options = self.structure() | options
        if "formula" in self.kinds:
            return self.model(formula or self.formula, data, **options)
        if "function" in self.kinds:
            function = logdensity if self.model is cl.CustomLikelihood else equations
            return self.model(function, data, {"Intercept": 0, "x": 0}, **options)
        values = data[self.response] if "matrix" in self.kinds else data["y"]
        return self.from_response(values, data, **options)

    def from_response(self, values, data, **options):
        """Build from this vector or matrix, with the other arguments as arrays from the table."""
        options = self.structure() | options
        for key, name in options.items():
            if key in ("groups", "time", "weights", "cluster", "coords") and (
                isinstance(name, str | list)
            ):
                options[key] = data[name].to_numpy()
        if "positions" in self.kinds:
            return self.model.from_arrays(np.transpose(values), data["e"].to_numpy(), **options)
        if "lattice" in self.kinds:
            options["neighbors"] = cl.Lattice.at(data["row"].to_numpy(), data["col"].to_numpy())
        if self.model in (cl.PairwiseGLMM, cl.OneWayLayout):
            options["groups"] = data["g"].to_numpy()
        if "x" not in self.kinds:
            return self.model.from_arrays(values, **options)
        X = options.pop("X") if "X" in options else self.design(data)
        if "survival" in self.kinds:
            return self.model.from_arrays(data["time"].to_numpy(), X, event=values, **options)
        return self.model.from_arrays(values, X, **options)

    def design(self, data):
        X = np.column_stack([np.ones(len(data)), data["x"]])
        return X[:, 1:] if "no-intercept" in self.kinds else X

    def fit(self, data, formula=None, **options):
        return self.build(data, formula, **options).fit(cov=None)

    def cov(self):
        """The default errors, with few replicates where they are simulated."""
        return cl.Simulated(20) if "simulated" in self.kinds else "auto"


CLUSTERED = "formula x groups weights"
FIELD = "formula x coords simulated"
ITEMS = "matrix weights"
AR1 = {"correlation": "ar1"}

MODELS = [
    Entry(cl.SymmetricNormal, lambda r: matrix(scores(r)), "abcd", f"{ITEMS} real"),
    Entry(cl.DichotomizedNormal, lambda r: matrix(scores(r) > 0), "abcd", f"{ITEMS} binary"),
    Entry(cl.Polychoric, lambda r: matrix(np.digitize(scores(r), [-0.4, 0.5])), "abc", ITEMS),
    Entry(cl.MaxStableField, maxima, "abcd", f"{ITEMS} real", {"coords": PLACES}),
    Entry(
        cl.NetworkTomography,
        lambda r: matrix(r.poisson([10, 20, 15, 40], (100, 4)) @ ROUTES.T),
        "abc",
        "matrix real",
        {"routing": ROUTES},
        "traffic",
    ),
    Entry(
        cl.NetworkTomography,
        lambda r: matrix(r.binomial(1, 0.3, (100, 3)) @ TREE.T),
        "ab",
        "matrix count",
        {"routing": TREE, "model": "delay", "max_delay": 1},
        "delay",
    ),
    Entry(cl.Recombination, haplotypes, "abcd", "matrix positions simulated"),
    Entry(cl.AutoNormal, grid, "real", "formula x lattice real"),
    Entry(cl.AutoLogistic, grid, "binary", "formula x lattice binary"),
    Entry(
        cl.AutoLogistic,
        grid,
        "binary",
        "formula x lattice binary",
        {"form": "centered"},
        "centered",
    ),
    Entry(cl.GaussianField, grid, "real", f"{FIELD} real nugget", {"pairs": cl.Nearest(8)}),
    Entry(cl.ThresholdField, grid, "binary", f"{FIELD} binary nugget", {"pairs": cl.Nearest(8)}),
    Entry(cl.SpatialGLMM, grid, "count", f"{FIELD} count", {"pairs": cl.Nearest(2)}),
    Entry(cl.PairwiseGLMM, panel, "real", f"{CLUSTERED} real", formula="y ~ x + (1 | g)"),
    Entry(
        cl.PairwiseGLMM,
        panel,
        "binary",
        f"{CLUSTERED} binary",
        {"family": "binomial", "link": "probit"},
        "probit",
        "y ~ x + (1 | g)",
    ),
    Entry(cl.MultivariateProbit, panel, "binary", f"{CLUSTERED} time ar1 binary", AR1),
    Entry(cl.GammaFrailtyCounts, panel, "count", f"{CLUSTERED} time ar1 count"),
    Entry(cl.OddsRatioBinary, panel, "binary", f"{CLUSTERED} binary"),
    Entry(cl.CopulaRegression, panel, "real", f"{CLUSTERED} real"),
    Entry(
        cl.CopulaRegression,
        panel,
        "count",
        f"{CLUSTERED} count",
        {"margin": "poisson"},
        "poisson",
    ),
    Entry(cl.PairedSurvival, panel, "event", f"{CLUSTERED} survival"),
    Entry(cl.Cox, panel, "event", "formula x survival weights cluster no-intercept"),
    Entry(cl.ExponentialPH, panel, "event", "formula x survival weights cluster"),
    Entry(cl.ConditionalLogit, panel, "binary", f"{CLUSTERED} binary no-intercept"),
    Entry(cl.QuasiGLM, panel, "count", "formula x weights cluster", {"variance": "mu"}),
    Entry(cl.GEE, panel, "real", f"{CLUSTERED} time ar1 real moments", AR1),
    Entry(
        cl.GEE,
        panel,
        "binary",
        f"{CLUSTERED} binary",
        {"family": "binomial", "correlation": "exchangeable"},
        "binomial",
    ),
    Entry(cl.QIF, panel, "real", f"{CLUSTERED} time ar1 real moments", AR1),
    Entry(cl.OneWayLayout, panel, "real", "formula groups real", formula="y ~ g"),
    Entry(cl.StateSpace, series, "real", "formula x time ar1 real simulated"),
    Entry(cl.Autoregression, series, "real", "series real"),
    Entry(cl.HiddenMarkov, series, "switching", "series real simulated"),
    Entry(cl.MarkovChain, series, "binary", "series"),
    Entry(cl.CustomLikelihood, panel, "real", "function x groups weights real"),
    Entry(cl.EstimatingEquations, panel, "real", "function x groups weights real"),
    Entry(cl.EmpiricalLikelihood, panel, "real", "function x groups weights real"),
]
BY_NAME = {entry.name: entry for entry in MODELS}


def select(*kinds, without=""):
    """The models that have all these kinds. "a|b" asks for either."""
    return [
        entry
        for entry in MODELS
        if all(entry.kinds & set(kind.split("|")) for kind in kinds)
        and not entry.kinds & set(without.split())
    ]


def each(*kinds, without=""):
    entries = select(*kinds, without=without)
    assert entries
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.name)


def each_column(*kinds, without=""):
    """Each model with each column that it uses, though only one of a matrix or a position."""
    cases = [
        pytest.param(entry, name, id=f"{entry.name}-{name}")
        for entry in select(*kinds, without=without)
        for name in entry.columns
        if name not in ("b", "c", "d", "n", "col")
    ]
    return pytest.mark.parametrize(("entry", "name"), cases)


def assert_same(fit, expected, rtol=1e-5):
    np.testing.assert_allclose(fit.params, expected.params, rtol=rtol, atol=rtol / 10)
    assert fit.nobs == expected.nobs
