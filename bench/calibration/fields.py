"""Fields on scattered sites, two to a unit of area, and max-stable fields on 20 sites."""

from functools import partial
from typing import Any

import numpy as np

import complik as cl
from bench.calibration.study import Design, Study, grid

rng = np.random.default_rng(10**6)
PLACES = rng.uniform(size=(2000, 2))
X = np.column_stack([np.ones(2000), rng.normal(size=2000)])


def field(kind: type, weak: list[float], strong: list[float], **options: Any) -> list[Study]:
    def design(n: int) -> Design:
        build = partial(kind.from_arrays, X=X[:n], coords=(n / 2) ** 0.5 * PLACES[:n], **options)
        return Design(build, np.arange(n) % 2)

    name = ", ".join([kind.__name__, *options.values()])
    return list(grid(name, design, (300, 2000), "{:,} sites", weak=weak, strong=strong))


def maxima(model: str, margins: str, weak: list[float], strong: list[float]) -> list[Study]:
    def design(years: int) -> Design:
        options = {"coords": 100 * PLACES[:20], "model": model, "margins": margins}
        return Design(
            partial(cl.MaxStableField.from_arrays, **options), rng.gamma(2, size=(years, 20))
        )

    name = f"MaxStableField, {model}, {margins}"
    return list(grid(name, design, (30, 100), "{} years", weak=weak, strong=strong))


STUDIES = [
    *field(
        cl.GaussianField, [1, 0.5, 1, 0.5, 0.25], [1, 0.5, 1, 1, 0.25], correlation="exponential"
    ),
    *field(
        cl.GaussianField, [1, 0.5, 1, 0.4, 0.25, 1], [1, 0.5, 1, 0.7, 0.25, 1], correlation="matern"
    ),
    *field(cl.ThresholdField, [0.2, 0.5, 0.5, 0.2], [0.2, 0.5, 1, 0.2]),
    *field(cl.SpatialGLMM, [0.5, 0.3, 0.5, 0.5], [0.5, 0.3, 0.5, 1], family="poisson"),
    *maxima("brown-resnick", "frechet", [15, 1], [60, 1]),
    *maxima("brown-resnick", "empirical", [15, 1], [60, 1]),
    *maxima("brown-resnick", "gev", [20, 1.5, 0.1, 15, 1], [20, 1.5, 0.1, 60, 1]),
    *maxima("schlather", "frechet", [15, 1], [60, 1]),
    *maxima("schlather", "empirical", [15, 1], [60, 1]),
    *maxima("smith", "frechet", [150, 50, 100], [900, 300, 600]),
    *maxima("smith", "empirical", [150, 50, 100], [900, 300, 600]),
    *maxima("extremal-t", "frechet", [40, 1, 3], [150, 1, 3]),
]
