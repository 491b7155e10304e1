"""Every model through each way in and out, at three sizes: python -m bench.wide [PATTERN]."""

import re
import sys
from collections.abc import Callable, Iterator
from copy import copy
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy.signal import lfilter

import complik as cl

TINY = 400
#: A time is marked if ten times the data take more than this many times as long.
STEEP = 16


def table(n: int) -> pd.DataFrame:
    """Rows that are at once shuffled clusters of uneven sizes, a series, and sites in a plane."""
    rng = np.random.default_rng(n)
    g, (x, z, noise) = rng.integers(n // 6, size=n), rng.normal(size=(3, n))
    east, north = rng.uniform(0, (n / 3) ** 0.5, (2, n))
    waves = rng.normal(size=(3, 40)) * [[0.8], [0.8], [9]]
    field = sum(np.cos(a * east + b * north + c) for a, b, c in waves.T) / 20**0.5
    latent = {
        "": rng.normal(size=n // 6)[g],
        "_t": lfilter([0.6], [1, -0.8], rng.normal(size=n)),
        "_s": field,
    }
    data = {"g": g, "h": rng.integers(n**0.5, size=n), "x": x, "z": z, "east": east, "north": north}
    for suffix, effect in latent.items():
        y = 0.4 * x + effect + noise
        data |= {f"y{suffix}": y, f"b{suffix}": 1 * (y > 0)}
        data[f"c{suffix}"] = rng.poisson(np.exp(0.5 + 0.3 * x + 0.6 * effect))
    data |= {
        "time": np.exp(-data["y"]),
        "event": rng.random(n) < 0.7,
        "f": rng.choice(list("abc"), n),
    }
    return pd.DataFrame(data)


class Entry(NamedTuple):
    name: str
    #: The rows of a usual input.
    usual: int
    #: Given the table, returns what builds the model from arrays.
    arrays: Callable[[pd.DataFrame], Callable[[], Any]] | None
    formula: Callable[[Any], Any] | None = None


def regression(kind: type, y: str, usual: int = 30_000, terms: str = "", **options: Any) -> Entry:
    def arrays(data: pd.DataFrame) -> Callable[[], Any]:
        X = np.column_stack([np.ones(len(data)), data.x, data.z])
        given = {
            k: data[v].to_numpy() if k in ("groups", "coords") else v for k, v in options.items()
        }
        given |= {"groups": data.g.to_numpy()} if terms else {}
        if y != "time":
            return lambda: kind.from_arrays(data[y].to_numpy(), X, **given)
        X = X[:, 1:] if kind is cl.Cox else X
        return lambda: kind.from_arrays(
            data.time.to_numpy(), X, event=data.event.to_numpy(), **given
        )

    formula = f"{'Surv(time, event)' if y == 'time' else y} ~ x + z + f{terms}"
    words = [v for k, v in options.items() if k not in ("groups", "coords")]
    name = ", ".join([kind.__name__, *words, *["crossed"] * ("h)" in terms)])
    return Entry(
        name, usual, None if "h)" in terms else arrays, lambda data: kind(formula, data, **options)
    )


def on_lattice(kind: type, y: str) -> Entry:
    def lattice(data: Any) -> cl.Lattice:
        return cl.Lattice((len(data) // 20, 20))

    def arrays(data: pd.DataFrame) -> Callable[[], Any]:
        X = np.column_stack([np.ones(len(data)), data.x, data.z])
        return lambda: kind.from_arrays(data[y].to_numpy(), X, neighbors=lattice(data))

    return Entry(
        kind.__name__, 100_000, arrays, lambda d: kind(f"{y} ~ x + z + f", d, neighbors=lattice(d))
    )


def of_values(
    kind: type, values: Callable[[Any], Any], usual: int = 100_000, **options: Any
) -> Entry:
    def arrays(data: pd.DataFrame) -> Callable[[], Any]:
        given = np.asarray(values(data))
        return lambda: (kind.mean if kind is cl.EmpiricalLikelihood else kind.from_arrays)(
            given, **options
        )

    return Entry(
        ", ".join([kind.__name__, *(v for v in options.values() if isinstance(v, str))]),
        usual,
        arrays,
    )


def wide(data: pd.DataFrame) -> np.ndarray:
    return (data.x.to_numpy().reshape(-1, 8) + data.z.to_numpy()[::8, None]) / 2**0.5


def maxima(data: pd.DataFrame) -> np.ndarray:
    blank = cl.MaxStableField.from_arrays(
        np.exp(wide(data)), coords=np.arange(8.0), model="brown-resnick"
    )
    return blank.simulate([4, 1], 0)


def normal(theta: Any, data: Any) -> Any:
    return -((np.asarray(data["y"]) - theta[0]) ** 2 * np.exp(-theta[1]) + theta[1]) / 2


def haplotypes(data: pd.DataFrame) -> Callable[[], Any]:
    places = np.cumsum(data.time.clip(upper=5).to_numpy())
    calls = cl.Recombination.from_arrays(np.eye(20)[:, np.arange(len(data)) % 20], places).simulate(
        [0.1], 0
    )
    return lambda: cl.Recombination.from_arrays(calls, places)


BY, AT, PAIRS = {"groups": "g"}, {"coords": ["east", "north"]}, np.array([[1, 1, 0], [1, 0, 1]])
ENTRIES = [
    on_lattice(cl.AutoLogistic, "b_t"),
    on_lattice(cl.AutoNormal, "y_t"),
    regression(cl.GaussianField, "y_s", 5000, **AT),
    regression(cl.ThresholdField, "b_s", 5000, **AT),
    regression(cl.SpatialGLMM, "c_s", 1000, **AT),
    of_values(cl.MaxStableField, maxima, 8000, coords=np.arange(8.0), model="brown-resnick"),
    regression(cl.PairwiseGLMM, "y", terms=" + (1 | g)", family="gaussian"),
    regression(cl.PairwiseGLMM, "c", 10_000, " + (1 | g)", family="poisson"),
    regression(cl.PairwiseGLMM, "y", 1000, " + (1 | g) + (1 | h)"),
    regression(cl.MultivariateProbit, "b", **BY, correlation="ar1"),
    regression(cl.OddsRatioBinary, "b", **BY),
    regression(cl.GammaFrailtyCounts, "c", **BY),
    regression(cl.CopulaRegression, "y", **BY, margin="normal", copula="frank"),
    regression(cl.CopulaRegression, "c", 10_000, **BY, margin="negative-binomial"),
    regression(cl.PairedSurvival, "time", **BY),
    of_values(cl.Polychoric, lambda d: np.digitize(wide(d), [-1, 0, 1]), factors=1),
    of_values(cl.SymmetricNormal, wide),
    of_values(cl.DichotomizedNormal, lambda d: wide(d) > 0),
    regression(cl.Cox, "time", 100_000),
    regression(cl.ExponentialPH, "time", 100_000),
    regression(cl.ConditionalLogit, "b", **BY)._replace(arrays=None),
    regression(cl.QuasiGLM, "c", 100_000, variance="mu"),
    regression(cl.GEE, "b", **BY, family="binomial", correlation="ar1"),
    regression(cl.QIF, "b", **BY, family="binomial", correlation="exchangeable"),
    of_values(cl.EmpiricalLikelihood, lambda d: d.y),
    Entry(
        "EstimatingEquations",
        100_000,
        None,
        lambda d: cl.EstimatingEquations(
            lambda theta, data: np.asarray(data["y"]) - theta[0], d, start={"mean": 0}
        ),
    ),
    Entry(
        "CustomLikelihood",
        100_000,
        None,
        lambda d: cl.CustomLikelihood(normal, d, {"a": 0, "b": 0}, "g"),
    ),
    Entry("OneWayLayout", 100_000, None, lambda d: cl.OneWayLayout("y ~ g", d)),
    regression(cl.StateSpace, "y_t", family="gaussian"),
    regression(cl.StateSpace, "c_t", 3000, family="poisson"),
    of_values(cl.Autoregression, lambda d: d.y_t, order=2),
    of_values(cl.MarkovChain, lambda d: d.c_t.clip(upper=3), likelihood="pairwise"),
    of_values(cl.HiddenMarkov, lambda d: d.c_t, family="poisson"),
    of_values(
        cl.NetworkTomography,
        lambda d: (100 + d[["x", "z", "y"]]) @ PAIRS.T,
        routing=PAIRS,
        model="traffic",
    ),
    of_values(
        cl.NetworkTomography,
        lambda d: d[["b", "b_t", "b_s"]] @ PAIRS.T,
        routing=PAIRS,
        model="delay",
    ),
    Entry("Recombination", 2000, haplotypes),
]
WAYS = [
    "pandas",
    "polars",
    "arrays",
    "callbacks",
    "errors",
    "summary",
    "test",
    "profile",
    "predict",
    "simulate",
    "residuals",
]


def calls(entry: Entry, data: pd.DataFrame) -> Iterator[Callable[[], Any] | None]:
    """Yield the work of each way. The first three end with the estimates alone."""
    frame = pl.from_pandas(data) if entry.formula else None
    builders = [entry.formula and (lambda d=d: entry.formula(d)) for d in (data, frame)]
    builders.append(entry.arrays and entry.arrays(data))
    yield from (build and (lambda build=build: build().fit(cov=None)) for build in builders)
    model = next(build for build in builders if build)()
    fit, scipy = model.fit(), getattr(model, "minimize_args", dict)()
    fresh = copy(fit)  # A fit keeps what it has computed.
    name, (lower, _) = fit.params.index[-1], fit.conf_int().iloc[-1]
    moved = (fit.params.to_numpy() * (1 - 1e-9 * k) for k in range(10**6))
    yield scipy and (
        lambda: [scipy[key](x) for x in [next(moved)] for key in ("fun", "jac", "hess")]
    )
    yield model.fit
    yield lambda: str(copy(fresh).summary())
    yield lambda: fit.test({name: lower}, "lr" if scipy else "score")
    yield lambda: fit.conf_int(method="profile", names=name)
    yield lambda: copy(fresh).predict()
    yield hasattr(model, "simulate") and (lambda: model.simulate(fit.params, 0))
    yield lambda: copy(fresh).residuals()


def seconds(call: Callable[[], Any] | None) -> float:
    """Return the best of a few runs, or NaN if the model does not offer the call."""
    times: list[float] = []
    while call and len(times) < 3 and sum(times) < 0.5:
        start = perf_counter()
        try:
            call()
        except cl.InputError:
            break
        times.append(perf_counter() - start)
    return min(times, default=np.nan)


def row(entry: Entry) -> str:
    sizes = TINY, entry.usual, 10 * entry.usual
    tiny, usual, large = ([1e3 * seconds(call) for call in calls(entry, table(n))] for n in sizes)
    cells = [
        ""
        if np.isnan(b)
        else f"{b:,.{int(b < 10)}f}" + f" ({b / a:.0f}×)" * (b > max(STEEP * a, 30))
        for a, b in zip(usual, large, strict=True)
    ]
    return (
        f"| {entry.name} | {tiny[WAYS.index('errors')]:.1f} | {sizes[-1]:,} | {' | '.join(cells)} |"
    )


if __name__ == "__main__":
    print(f"| model | tiny fit | rows | {' | '.join(WAYS)} |\n| --- {'| ---: ' * (len(WAYS) + 2)}|")
    for entry in ENTRIES:
        if re.search(sys.argv[1] if sys.argv[1:] else "", entry.name):
            try:
                print(row(entry), flush=True)
            except cl.FitError as error:
                print(f"| {entry.name} | {error} |")
