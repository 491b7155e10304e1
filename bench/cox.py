"""Cox's model against R's survival and the Rust package of that name."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import survival
from numpy.typing import NDArray

import complik as cl
from bench.harness import Timed, race
from bench.r_peer import in_r
from tests.reference import risk_sets as reference


def cohort(rows: int, width: int, ties: bool = False) -> dict[str, NDArray]:
    rng = np.random.default_rng(rows + width)
    X = rng.normal(size=(rows, width))
    hazard = np.exp(X @ np.linspace(-1, 1, width) / np.sqrt(width))
    life, censoring = rng.exponential(1 / hazard), rng.exponential(2.5, rows)
    time = np.minimum(life, censoring)
    return {"time": np.ceil(50 * time) if ties else time, "X": X, "event": life <= censoring}


def with_errors(model: cl.Cox) -> NDArray:
    fit = model.fit()
    return np.concatenate([fit.params, fit.bse])


def ours(data: dict[str, NDArray]) -> NDArray:
    return with_errors(cl.Cox.from_arrays(**data))


def in_rust(data: dict[str, Any], status: NDArray) -> NDArray:
    given = data["time"], status, data["X"]
    if "cluster" in data:
        return estimates(
            survival.regression.coxph_fit(*given, cluster=data["cluster"], robust=True)
        )
    options = {"entry": data.get("start"), "strata": data.get("strata"), "resid": False}
    return estimates(survival.regression.coxph_fit_raw(*given, **options))


def estimates(found: Any) -> NDArray:
    return np.append(found.coefficients, np.sqrt(np.diag(found.var)))


def by_r(data: dict[str, NDArray]) -> Timed:
    times, routine = ("start, time", "agreg.fit") if "start" in data else ("time", "coxph.fit")
    strata = "as.integer(strata)" if "strata" in data else "NULL"
    setup = f"library(survival); y <- Surv({times}, event); s <- {strata}"
    call = f"{routine}(X, y, s, NULL, NULL, coxph.control(), NULL, 'efron', NULL, resid = FALSE)"
    result = "found$coefficients" + ", sqrt(diag(found$var))" * ("cluster" not in data)
    return in_r(setup, call, result, 20 if len(data["time"]) < 1000 else 2, **data)


def against_peers(task: str, data: dict[str, NDArray]) -> None:
    # R's own robust errors take quadratic time, so its bare fit stands in, as a lower bound.
    contenders = {
        "complik": partial(ours, data),
        "R survival" + ", no robust errors" * ("cluster" in data): partial(by_r, data),
        "Rust survival": partial(in_rust, data, data["event"].astype(np.int32)),
    }
    race(f"Cox, {task}", contenders, rounds=2)


def from_arrays() -> None:
    rng, plain = np.random.default_rng(0), cohort(10**6, 10)
    against_peers("10⁶ × 10, no ties", plain)
    against_peers("10⁶ × 10, heavy ties", cohort(10**6, 10, ties=True))
    against_peers(
        "10⁶ × 10, (start, stop]", {**plain, "start": plain["time"] * rng.uniform(0, 0.9, 10**6)}
    )
    against_peers(
        "10⁶ × 10, 10,000 strata",
        {**plain, "strata": rng.integers(10**4, size=10**6, dtype=np.int32)},
    )
    against_peers(
        "10⁶ × 10, 100,000 clusters",
        {**plain, "cluster": rng.integers(10**5, size=10**6, dtype=np.int32)},
    )
    against_peers("10⁵ × 100", cohort(10**5, 100))
    against_peers("200 × 10", cohort(200, 10))


def from_formula() -> None:
    data = cohort(10**6, 10)
    table = (
        pd.DataFrame(data["X"]).add_prefix("x").assign(time=data["time"], event=1 * data["event"])
    )
    formula = f"Surv(time, event) ~ {' + '.join(table.columns[:10])}"
    contenders = {
        "complik": lambda: with_errors(cl.Cox(formula, table)),
        "Rust survival.r.coxph": lambda: estimates(survival.r.coxph(formula, table)),
    }
    race("Cox, 10⁶ × 10, from a formula", contenders)


def one_evaluation() -> None:
    data, beta = cohort(1000, 3), [0.1, 0.2, 0.3]
    model, zeros = cl.Cox.from_arrays(**data), [0] * 1000
    lists = zeros, data["time"].tolist(), data["event"].tolist(), zeros, data["X"].tolist()
    order = np.argsort(-data["time"])
    X, event = data["X"][order], data["event"][order]

    def vectorised() -> NDArray:
        risk = np.exp(X @ beta)
        total = np.cumsum(risk)
        means = (np.cumsum(risk[:, None] * X, axis=0) / total[:, None])[event]
        return means.T @ means - (X.T * risk * np.cumsum((event / total)[::-1])[::-1]) @ X

    contenders = {
        "complik": lambda: model.hessian(beta),
        "NumPy": vectorised,
        "pure Python": lambda: reference.partial_likelihood(
            *lists, [1] * 1000, zeros, beta, "efron"
        )[2],
    }
    race("Cox Hessian, 1,000 × 3", contenders, rounds=1)


def memory() -> None:
    race("Cox, 10⁷ × 10 (763 MB)", {"complik": partial(ours, cohort(10**7, 10))}, rounds=1)


def run() -> None:
    for task in (from_arrays, from_formula, one_evaluation, memory):
        task()
