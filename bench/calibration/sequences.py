"""Series, a small network, and msprime's samples of 50 haplotypes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import complik as cl
from bench.calibration.study import Design, Study, grid
from bench.sequences import haplotypes


def series(
    kind: type, weak: list[float], strong: list[float], levels: int = 2, **options: Any
) -> list[Study]:
    def design(length: int) -> Design:
        return Design(partial(kind.from_arrays, **options), np.arange(length) % levels)

    name = ", ".join([kind.__name__, *map(str, options.values())])
    return list(grid(name, design, (300, 2000), "{:,} points", weak=weak, strong=strong))


def network(routing: list[list[int]], rows: int, **options: Any) -> Design:
    build = partial(cl.NetworkTomography.from_arrays, routing=np.array(routing), **options)
    return Design(build, np.ones((rows, len(routing))))


def linkage(sample: tuple) -> Any:
    return cl.Recombination.from_arrays(*sample)


def coalescent(kilobases: int, theta: Sequence[float], seed: int) -> tuple:
    return haplotypes(1e3 * kilobases, 1e3 * kilobases * theta[0], seed)


STUDIES = [
    *series(cl.StateSpace, [1, 0.5, 1, 0.5], [1, 0.9, 0.3, 0.5], family="gaussian"),
    *series(cl.StateSpace, [0.5, 0.4, 0.3], [0.5, 0.85, 0.1], family="poisson"),
    *series(cl.StateSpace, [0.2, 0.6, 0.6], [0.2, 0.9, 0.3], family="binomial", link="probit"),
    *series(cl.MarkovChain, [0.3, 0.4], [0.03, 0.05], likelihood="pairwise"),
    *series(cl.HiddenMarkov, [0.2, 0.3, 0, 1, 3, 2], [0.02, 0.03, 0, 1, 3, 2], family="gaussian"),
    *series(cl.HiddenMarkov, [0.2, 0.3, 1, 5], [0.02, 0.03, 1, 5], family="poisson"),
    *series(
        cl.HiddenMarkov,
        [0.1, 0.2, 0.2, 0.1, 0.2, 0.7],
        [0.02, 0.03, 0.2, 0.1, 0.2, 0.7],
        3,
        family="categorical",
    ),
    *series(
        cl.Autoregression, [1, 0.2, 0.1, 1], [1, 0.6, 0.3, 1], order=2, likelihood="conditional"
    ),
    *series(cl.Autoregression, [1, 0.2, 0.1, 1], [1, 0.6, 0.3, 1], order=2, likelihood="pairwise"),
    *grid(
        "NetworkTomography, traffic",
        partial(network, [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]]),
        (100, 2000),
        "{:,} times",
        weak=[100, 400, 50, 400, 1],
        strong=[400, 100, 400, 100, 1],
    ),
    *grid(
        "NetworkTomography, delay",
        partial(network, [[1, 1, 0], [1, 0, 1]], model="delay", max_delay=2),
        (200, 2000),
        "{:,} probes",
        weak=[0.1, 0.05, *[0.3, 0.15] * 2],
        strong=[0.3, 0.3, *[0.1, 0.05] * 2],
    ),
    *grid(
        "Recombination",
        lambda kilobases: Design(linkage, draw=partial(coalescent, kilobases)),
        (10, 25),
        "{} kb",
        weak=[4e-3],
        strong=[4e-4],
    ),
]
