"""Auto-models with one covariate."""

from functools import partial

import numpy as np

import complik as cl
from bench.calibration.study import Design, Study, grid


def on_lattice(kind: type, side: int = 50, **options: str) -> partial:
    X = np.column_stack([np.ones(side**2), np.random.default_rng(10**6).normal(size=side**2)])
    return partial(kind.from_arrays, X=X, neighbors=cl.Lattice((side, side)), **options)


def studies(kind: type, weak: list[float], strong: list[float], **options: str) -> list[Study]:
    def design(side: int) -> Design:
        return Design(on_lattice(kind, side, **options), np.zeros(side**2))

    name = ", ".join([kind.__name__, *options.values()])
    return list(grid(name, design, (15, 50), "{0} × {0}", weak=weak, strong=strong))


STUDIES = [
    *studies(cl.AutoLogistic, [-0.8, 0.5, 0.4], [-2.4, 0.5, 1.2], form="traditional"),
    *studies(cl.AutoLogistic, [-0.3, 0.5, 0.4], [-0.3, 0.5, 1.2], form="symmetric"),
    *studies(cl.AutoLogistic, [-0.3, 0.5, 0.4], [-0.3, 0.5, 1.2], form="centered"),
    *studies(cl.AutoNormal, [1, 0.5, 0.1, 1], [1, 0.5, 0.24, 1]),
]
