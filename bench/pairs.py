"""The bivariate normal probability and the pair loop."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import complik as cl
from bench.harness import Timed, race
from bench.r_peer import in_r
from tests.pairs.models import ExchangeableProbit
from tests.reference.pairs import Probit, owen_cdf, unit_loglik


def bivariate_normal() -> None:
    rng, threads = np.random.default_rng(0), cl.get_num_threads()
    h, k, rho = *rng.normal(size=(2, 10**6)), rng.uniform(-1, 1, 10**6)
    logs = cl.log_bivariate_normal_cdf(h, k, rho)
    # The peers give P, with an absolute error. Its log is compared only where that means something.
    sound = np.exp(logs) > 1e-6

    def pbivnorm() -> Timed:
        return in_r("library(pbivnorm)", "pbivnorm(h, k, rho)", "found", 5, h=h, k=k, rho=rho)

    def compared(values: NDArray) -> NDArray:
        return values[sound] if values.min() < -1 else np.log(values[sound])

    cl.set_num_threads(1)
    contenders = {
        "complik, log P": lambda: cl.log_bivariate_normal_cdf(h, k, rho),
        "SciPy, Owen's T": lambda: owen_cdf(h, k, rho),
        "R pbivnorm": pbivnorm,
    }
    race("a million bivariate normal probabilities, one thread", contenders, 8, compared)
    cl.set_num_threads(threads)


def pair_loop() -> None:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100_000, 2)), columns=["a", "b"])
    data = data.assign(g=np.arange(100_000) // 10, y=0)
    theta = [0.2, 0.5, -0.3, 0.4]
    data["y"] = ExchangeableProbit("y ~ a + b", data, groups="g").simulate(theta, 0)
    model = ExchangeableProbit("y ~ a + b", data, groups="g")
    y, eta = (np.reshape(v, (-1, 10)) for v in (data.y, 0.2 + 0.5 * data.a - 0.3 * data.b))
    r, s = np.triu_indices(10, 1)

    def vectorised() -> float:
        sign = 2 * y - 1
        z = sign * eta
        return np.log(owen_cdf(z[:, r], z[:, s], 0.4 * sign[:, r] * sign[:, s])).sum()

    def plain() -> float:
        return sum(
            unit_loglik(Probit(0.4), *unit) for unit in zip(y.tolist(), eta.tolist(), strict=True)
        )

    contenders = {
        "complik, with gradient and Hessian": lambda: model.loglik(theta),
        "NumPy, value alone": vectorised,
        "pure Python, value alone": plain,
    }
    race("probit pairs, 10,000 clusters of 10", contenders)


def sufficient_statistics() -> None:
    Y = cl.SymmetricNormal.from_arrays(np.zeros((10_000, 100))).simulate([0.4], 0)
    for kind, data in [(cl.SymmetricNormal, Y), (cl.DichotomizedNormal, Y > 0)]:

        def fit(kind: type = kind, data: NDArray = data) -> NDArray:
            return kind.from_arrays(data).fit().to_frame().to_numpy()[0, :2]

        race(f"{kind.__name__} fit, 10,000 × 100", {"complik": fit})


def run() -> None:
    for task in (bivariate_normal, pair_loop, sufficient_statistics):
        task()
