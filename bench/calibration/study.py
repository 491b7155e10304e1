"""One model at one setting, fitted with its defaults to many simulated responses."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import complik as cl

HEADER = (
    "| model | dependence | size | coverage (%) | furthest | bias | test size (%) | failed (%) |\n"
    "| --- | --- | --- | ---: | --- | ---: | ---: | ---: |"
)


class Design(NamedTuple):
    #: Makes the model of a response.
    build: Callable[[Any], Any]
    #: A response of the right shape, whose values do not matter.
    blank: Any = None
    #: Draws a response from theta and a seed, if the model cannot.
    draw: Callable[[Sequence[float], int], Any] | None = None


class Study(NamedTuple):
    model: str
    dependence: str
    size: str
    is_moderate: bool
    design: Design
    #: The parameters, and then any further values that `draw` needs.
    theta: Sequence[float]

    def once(self, seed: int) -> tuple[list[str], NDArray] | None:
        """Return the errors, whether each interval covers, and whether each test rejects."""
        build, blank, draw = self.design
        y = (draw or build(blank).simulate)(self.theta, seed)
        try:
            fit = build(y).fit(seed=seed + 10**6)
            lower, upper = fit.conf_int().to_numpy().T
            truth = dict(zip(fit.params.index, self.theta, strict=False))
            rejected = [fit.test({name: value}).pvalue < 0.05 for name, value in truth.items()]
        except cl.FitError:
            return None
        theta = np.array(list(truth.values()))
        return list(truth), np.array(
            [fit.params - theta, (lower <= theta) & (theta <= upper), rejected]
        )

    def row(self, draws: int, executor: Executor) -> str:
        runs = [run for run in executor.map(self.once, range(draws), chunksize=10) if run]
        errors, covered, rejected = np.stack([values for _, values in runs], axis=1)
        shares, sizes = 100 * covered.mean(axis=0), 100 * rejected.mean(axis=0)
        furthest = np.abs(shares - 95).argmax()
        coverage = "-".join(dict.fromkeys(f"{x:.1f}" for x in (shares.min(), shares.max())))
        if self.is_moderate and abs(shares[furthest] - 95) > 2 + monte_carlo_error(len(runs)):
            coverage = f"**{coverage}**"
        bias = np.abs(np.median(errors, axis=0) / errors.std(axis=0)).max()
        cells = [
            *(self.model, self.dependence, self.size, coverage, f"`{runs[0][0][furthest]}`"),
            *(f"{bias:.2f}", f"{sizes[np.abs(sizes - 5).argmax()]:.1f}"),
            f"{100 * (1 - len(runs) / draws):.3g}",
        ]
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def monte_carlo_error(draws: int) -> float:
    return 100 * (0.95 * 0.05 / draws) ** 0.5


def grid(
    model: str,
    design: Callable[[int], Design],
    sizes: Sequence[int],
    unit: str,
    **thetas: Sequence[float],
) -> Iterator[Study]:
    """Yield a study for each strength of dependence and each size. The last size is moderate."""
    for dependence, theta in thetas.items():
        for n in sizes:
            yield Study(model, dependence, unit.format(n), n == sizes[-1], design(n), theta)
