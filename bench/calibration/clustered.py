"""Clusters of five, with one covariate that varies within them and one that does not."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import complik as cl
from bench.calibration.study import Design, Study, grid


def table(clusters: int) -> pd.DataFrame:
    rng, g = np.random.default_rng(10**6), np.arange(5 * clusters) // 5
    return pd.DataFrame({"g": g, "x": rng.normal(size=len(g)), "z": g % 2 - 0.5})


def build(kind: type, formula: str, data: pd.DataFrame, options: dict, y: Any) -> Any:
    return kind(formula, data.assign(**(y if isinstance(y, pd.DataFrame) else {"y": y})), **options)


def studies(
    kind: type,
    weak: list[float],
    strong: list[float],
    terms: str = "",
    levels: int = 2,
    **options: Any,
) -> list[Study]:
    name = ", ".join(
        [kind.__name__, *["ordinal"] * (levels > 2), *options.values(), *[terms] * bool(terms)]
    )
    options |= {} if terms else {"groups": "g"}
    is_times, beta = kind is cl.PairedSurvival, [0.2] * (levels == 2) + [0.4, 0.5]
    formula = f"{'Surv(time, event)' if is_times else 'y'} ~ x + z" + f" + {terms}" * bool(terms)

    def design(clusters: int) -> Design:
        blank = np.arange(5 * clusters) % levels + (options.get("margin") == "gamma")
        blank = pd.DataFrame({"time": blank + 1.0, "event": 0}) if is_times else blank
        return Design(partial(build, kind, formula, table(clusters), options), blank)

    return list(
        grid(name, design, (20, 200), "{} clusters", weak=beta + weak, strong=beta + strong)
    )


def crossed(side: int) -> Design:
    g, h = np.indices((side, side)).reshape(2, -1)
    data = pd.DataFrame({"g": g, "h": h, "x": np.random.default_rng(10**6).normal(size=len(g))})
    options = {"family": "binomial", "link": "probit"}
    return Design(
        partial(build, cl.PairwiseGLMM, "y ~ x + (1 | g) + (1 | h)", data, options), g % 2
    )


def matrix(kind: type, levels: int, rows: int, **options: Any) -> Design:
    blank = np.tile(np.arange(rows)[:, None] % levels, 6)
    return Design(partial(kind.from_arrays, **options), blank)


def one_way(groups: int) -> Design:
    return Design(partial(build, cl.OneWayLayout, "y ~ g", table(groups), {}), table(groups).x)


CUTS = [-0.5, 0.6] * 6
STUDIES = [
    *studies(cl.PairwiseGLMM, [0.3, 0.05, 0.2, 1], [2, 0.4, 1, 1], "(x | g)", family="gaussian"),
    *studies(cl.PairwiseGLMM, [0.3], [2], "(1 | g)", family="binomial", link="probit"),
    *studies(cl.PairwiseGLMM, [0.5], [3], "(1 | g)", family="binomial", link="logit"),
    *studies(cl.PairwiseGLMM, [0.15], [1], "(1 | g)", family="poisson"),
    *grid(
        "PairwiseGLMM, probit, crossed",
        crossed,
        (15, 40),
        "{0} × {0}",
        weak=[0.2, 0.4, 0.2, 0.15],
        strong=[0.2, 0.4, 1, 0.6],
    ),
    *studies(cl.MultivariateProbit, [0.2], [0.7], correlation="ar1"),
    *studies(cl.MultivariateProbit, [-0.4, 0.6, 0.15], [-0.4, 0.6, 0.6], levels=3),
    *studies(cl.OddsRatioBinary, [0.4], [1.8]),
    *studies(cl.GammaFrailtyCounts, [0.8, 0.3], [0.8, 0.8]),
    *studies(cl.CopulaRegression, [0.5, 1.2], [0.5, 2.5], margin="gamma", copula="gumbel"),
    *studies(cl.CopulaRegression, [1], [6], margin="poisson", copula="frank"),
    *studies(cl.PairedSurvival, [1.3, 0.4], [1.3, 2.5], copula="clayton"),
    *grid(
        "Polychoric, two factors",
        partial(matrix, cl.Polychoric, 3, factors=[[0, 1, 2], [3, 4, 5]]),
        (150, 1000),
        "{:,} rows",
        weak=[*CUTS, *[0.6, 0.5, 0.5] * 2, 0.2],
        strong=[*CUTS, *[0.85, 0.8, 0.7] * 2, 0.6],
    ),
    *(
        study
        for kind in (cl.SymmetricNormal, cl.DichotomizedNormal)
        for study in grid(
            kind.__name__, partial(matrix, kind, 2), (20, 200), "{} rows", weak=[0.15], strong=[0.7]
        )
    ),
    *grid("OneWayLayout", one_way, (5, 200), "{} groups", none=[2]),
]
