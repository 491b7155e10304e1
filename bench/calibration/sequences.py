"""Series, a small network, and 50 haplotypes over 25 kb."""

from functools import partial
from typing import Any

import numpy as np

import complik as cl
from bench.calibration.study import Study
from bench.sequences import haplotypes


def series(
    kind: type, theta: list[float], levels: int = 2, length: int = 2000, **options: Any
) -> Study:
    name = ", ".join([kind.__name__, *map(str, options.values())])
    return Study(
        name,
        f"{length:,} points",
        partial(kind.from_arrays, **options),
        np.arange(length) % levels,
        theta,
    )


def linkage(sample: tuple) -> Any:
    return cl.Recombination.from_arrays(*sample)


STAR, TREE = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]]), np.array([[1, 1, 0], [1, 0, 1]])
network = cl.NetworkTomography.from_arrays
STUDIES = [
    series(cl.StateSpace, [1, 0.7, 1, 0.5], family="gaussian"),
    series(cl.StateSpace, [1, 0.7, 1, 0.5], length=25_000, family="gaussian"),
    series(cl.StateSpace, [0.5, 0.7, 0.2], family="poisson"),
    series(cl.StateSpace, [0.2, 0.8, 0.5], family="binomial", link="probit"),
    series(cl.MarkovChain, [0.1, 0.2, 0.3, 0.1, 0.2, 0.4], 3, likelihood="pairwise"),
    series(cl.HiddenMarkov, [0.1, 0.2, 0, 1, 3, 2], family="gaussian"),
    series(cl.HiddenMarkov, [0.02, 0.02, 0, 1, 1.5, 1], family="gaussian")._replace(
        setting="2,000 points, persistent"
    ),
    series(cl.HiddenMarkov, [0.1, 0.2, 1, 5], family="poisson"),
    series(cl.HiddenMarkov, [0.1, 0.2, 0.2, 0.1, 0.2, 0.7], 3, family="categorical"),
    series(cl.Autoregression, [1, 0.5, 0.3, 1], order=2, likelihood="conditional"),
    series(cl.Autoregression, [1, 0.5, 0.3, 1], order=2, likelihood="pairwise"),
    Study(
        "NetworkTomography, traffic",
        "2,000 times",
        partial(network, routing=STAR),
        np.ones((2000, 3)),
        [100, 200, 50, 400, 1],
    ),
    Study(
        "NetworkTomography, delay",
        "2,000 probes",
        partial(network, routing=TREE, model="delay", max_delay=2),
        np.ones((2000, 2)),
        [0.3, 0.1] * 3,
    ),
    *(
        Study(
            "Recombination",
            f"{length / 1e3:,.0f} kb, total rho {rho}",
            linkage,
            haplotypes(length, rho, 0),
            [rho / length],
            partial(haplotypes, length, rho),
        )
        for length, rho in [(25e3, 5), (25e3, 20), (25e3, 100), (1e6, 400)]
    ),
]
