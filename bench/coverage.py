"""Coverage of default 95% intervals on 50 × 50 lattices: python -m bench.coverage [DRAWS]."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

import complik as cl

X = np.column_stack([np.ones(2500), np.random.default_rng(10**6).normal(size=2500)])


def on_lattice(model: type, **options: str) -> Callable:
    return partial(model.from_arrays, X=X, neighbors=cl.Lattice((50, 50)), **options)


STUDIES = [
    *(("traditional", on_lattice(cl.AutoLogistic), [-2 * d, 0.5, d]) for d in (0.4, 1.2)),
    *(
        ("symmetric", on_lattice(cl.AutoLogistic, form="symmetric"), [-0.3, 0.5, d])
        for d in (0.4, 1.2)
    ),
    *(
        ("centered", on_lattice(cl.AutoLogistic, form="centered"), [-0.3, 0.5, d])
        for d in (0.4, 1.2)
    ),
    *(("auto-normal", on_lattice(cl.AutoNormal), [1, 0.5, d, 1]) for d in (0.1, 0.24)),
]


def covered(build: Callable, theta: list[float], seed: int) -> NDArray | None:
    model = build(build(np.zeros(2500)).simulate(theta, seed))
    try:
        limits = np.array([model.fit().conf_int(), model.fit(cov="naive").conf_int(method="wald")])
    except cl.FitError:
        return None
    return (limits[..., 0] < theta) & (theta < limits[..., 1])


def main(draws: int) -> None:
    print("| model | strength | intercept | slope | dependence | sigma2 | naive | failed |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    with ProcessPoolExecutor() as executor:
        for name, build, theta in STUDIES:
            runs = list(executor.map(partial(covered, build, theta), range(draws), chunksize=25))
            fitted = [run for run in runs if run is not None]
            default, naive = 100 * np.mean(fitted, axis=0)
            cells = [f"{share:.1f}" for share in default] + [""] * (4 - len(default))
            row = [name, theta[2], *cells, f"{naive[2]:.1f}", draws - len(fitted)]
            print(f"| {' | '.join(map(str, row))} |")
    print(f"\nMonte Carlo error: {100 * np.sqrt(0.95 * 0.05 / draws):.1f} points.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
