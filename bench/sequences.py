"""Long series against full likelihoods, a large network, and a long genome."""

from functools import partial

import msprime
import numpy as np
from hmmlearn.hmm import GaussianHMM
from numpy.typing import NDArray
from scipy import sparse
from statsmodels.tsa.statespace.structural import UnobservedComponents

import complik as cl
from bench.harness import race

STATE, HIDDEN = [0, 0.7, 1, 0.5], [0.1, 0.2, 0, 1, 3, 2]


def with_errors(model: object) -> NDArray:
    return model.fit().to_frame().estimate.to_numpy()


def by_kalman(y: NDArray) -> NDArray:
    found = UnobservedComponents(y, irregular=True, autoregressive=1).fit(disp=0, cov_type="none")
    return found.params[::-1]


def by_hmmlearn(y: NDArray) -> NDArray:
    model = GaussianHMM(
        2, n_iter=200, tol=1e-2, init_params="stc", implementation="scaling", random_state=0
    )
    model.means_ = np.quantile(y, [[0.25], [0.75]])
    model.transmat_, model.init_params = np.array([[0.8, 0.2], [0.2, 0.8]]), "sc"
    model.fit(y[:, None])
    return np.r_[model.transmat_[[0, 1], [1, 0]], np.c_[model.means_, model.covars_[:, 0]].ravel()]


def series() -> None:
    y = cl.StateSpace.from_arrays(np.arange(10**6)).simulate(STATE, 0)
    contenders = {
        "complik": lambda: with_errors(cl.StateSpace.from_arrays(y))[1:],
        "complik, a tenth as long": lambda: with_errors(cl.StateSpace.from_arrays(y[: 10**5]))[:0],
        "statsmodels, no errors": lambda: by_kalman(y),
    }
    race("Gaussian state space, a million points", contenders)
    z = cl.HiddenMarkov.from_arrays(np.arange(10**6)).simulate(HIDDEN, 0)
    contenders = {
        "complik": lambda: with_errors(cl.HiddenMarkov.from_arrays(z)),
        "complik, a tenth as long": lambda: with_errors(cl.HiddenMarkov.from_arrays(z[: 10**5]))[
            :0
        ],
        "hmmlearn, no errors": lambda: by_hmmlearn(z),
    }
    race("two hidden states, a million points", contenders)


def network() -> None:
    rng = np.random.default_rng(0)
    links = rng.random((2000, 200)).argsort(axis=1)[:, :4].ravel()
    routing = sparse.csr_array((np.ones(8000), (links, np.arange(8000) // 4)))
    blank = cl.NetworkTomography.from_arrays(np.ones((1000, 200)), routing)
    Y = blank.simulate([*rng.uniform(50, 500, 2000), 1], 0)
    race(
        "200 links, 2,000 flows, 1,000 times",
        {"complik": lambda: cl.NetworkTomography.from_arrays(Y, routing).fit().bse},
    )
    # Link j's children in a binary tree are 2j + 1 and 2j + 2.
    paths = np.eye(63)[(np.arange(32, 64)[:, None] >> np.arange(6)) - 1].sum(axis=1)
    delays = rng.choice(4, (100_000, 63), p=[0.6, 0.25, 0.1, 0.05]) @ paths.T
    race(
        "delays on 63 links, 32 receivers, 100,000 probes",
        {"complik": lambda: cl.NetworkTomography.from_arrays(delays, paths, "delay").fit().bse},
    )


def haplotypes(length: float, total_rho: float, seed: int) -> tuple[NDArray, NDArray]:
    """Return 50 haplotypes and their sites' positions, with theta = 0.001 a base."""
    rate = total_rho / length / 4e4
    ancestry = msprime.sim_ancestry(
        25,
        population_size=1e4,
        sequence_length=length,
        recombination_rate=rate,
        random_seed=seed + 1,
    )
    sample = msprime.sim_mutations(
        ancestry, rate=2.5e-8, random_seed=seed + 1, discrete_genome=False
    )
    return sample.genotype_matrix().T, sample.sites_position


def genome() -> None:
    calls, positions = haplotypes(2.24e7, 4000, 0)
    cl.Recombination.from_arrays(calls[:, :100], positions[:100])  # This makes the table.
    task = f"recombination, {len(positions):,} sites"
    model = partial(cl.Recombination.from_arrays, calls, positions)
    contenders = {
        "complik": lambda: model().fit().params,
        "complik, no errors": lambda: model().fit(cov=None).params,
    }
    race(task, contenders)


def run() -> None:
    for task in (series, network, genome):
        task()
