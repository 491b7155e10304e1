"""Tables of two-locus sampling probabilities, over recombination rates, and their cache."""

import os
import tempfile
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.polynomial.polynomial import polyvander
from scipy import special

from complik._common import Array, Floats
from complik._native import core

MOST_HAPLOTYPES = 100
#: Values of the series' argument, and the rates at which it takes them.
NODES = chebpts1(20)
RATES = 1 / (1 / np.expm1((NODES + 1) / 2 * np.log1p(core.LINKAGE_KNEE)) - 1 / core.LINKAGE_KNEE)
#: Small samples are quick to simulate, and have fewer branches to average over.
_BRANCH_PAIRS, _FEWEST_REPLICATES = 5 * 10**6, 40_000


def configurations(size: int) -> Array:
    """Return the counts of 00, 01, 10 and 11 of every sample in which both sites segregate."""
    a, b, both = np.indices((size - 1, size - 1, size)).reshape(3, -1) + np.array([[1], [1], [0]])
    counts = np.array([size - a - b + both, b - both, a - both, both])
    return counts[:, counts.min(axis=0) >= 0]


def _place(counts: Array, size: int) -> Array:
    return (counts[1] * (size + 1) + counts[2]) * (size + 1) + counts[3]


def _relabellings(counts: Array) -> list[Array]:
    return [counts[np.arange(4) ^ flip] for flip in range(4)]


def _log_orders(counts: Array) -> Floats:
    return special.gammaln(counts.sum(axis=0) + 1) - special.gammaln(counts + 1).sum(axis=0)


def _simulate(size: int, theta: float) -> Floats:
    """Return each configuration's probability at each node, with its alleles labelled at random."""
    counts, total = configurations(size), 0.0
    found = core.count_two_loci(
        size, RATES, theta, max(_BRANCH_PAIRS // (size + 4 * (theta > 0)) ** 2, _FEWEST_REPLICATES)
    ).T
    for own in (*_relabellings(counts), *_relabellings(counts[[0, 2, 1, 3]])):
        total = (
            total + found[((own[2] + own[3]) * (size + 1) + own[1] + own[3]) * (size + 1) + own[3]]
        )
    shares = total / np.sum(total, axis=0)
    # A log-linear fit along the rates pools the replicates, and makes the likelihood smooth.
    needs_break = (counts.min(axis=0) > 0)[:, None]
    basis, offset = chebvander(NODES, 6), needs_break * core.break_terms(RATES, theta)
    size_of = np.maximum(shares.mean(axis=1, keepdims=True), 1e-14)
    terms, ridge = np.zeros((len(shares), 7)), np.diag([0, 1e-4, *[2e-3] * 5])
    for _ in range(25):
        fitted = np.exp(terms @ basis.T + offset)
        curvature = (fitted @ (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)).reshape(
            -1, 7, 7
        )
        slope = (np.maximum(shares / size_of, 1e-9) - fitted) @ basis - terms @ ridge
        step = np.linalg.solve(curvature + ridge, slope[..., None])[..., 0]
        terms += step / np.maximum(np.abs(step @ basis.T).max(axis=1, keepdims=True) / 2, 1)
    return np.exp(terms @ basis.T + offset) * size_of


@lru_cache(maxsize=2)
def _stored(size: int, theta: float) -> Floats:
    """Read the table from the cache, or make it. A damaged file is made again."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("COMPLIK_CACHE") or user_cache_path("complik"))
    path = folder / f"two-locus-1-{size}-{theta!r}.npz"
    try:
        with open(path, "rb") as file:
            return np.load(file)["table"].astype(float)
    except OSError, ValueError, KeyError, EOFError, IndexError, zipfile.BadZipFile:
        table = _simulate(size, theta).astype(np.float32)
    # The rename is atomic, so no process reads half a table. Without a cache the fit still works.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as fresh:
            np.savez(fresh, table=table)
        os.replace(fresh.name, path)
    return table.astype(float)


@lru_cache(maxsize=MOST_HAPLOTYPES)
def _ordered(size: int, whole: int, theta: float) -> tuple[Array, Floats]:
    """Return sorted places, and one ordered sample's probability at each, if both segregate."""
    counts = configurations(size)
    counts = counts[:, np.argsort(_place(counts, whole))]
    if size == whole:
        order = np.argsort(_place(configurations(size), whole))
        table = _stored(size, theta)[order] / np.exp(_log_orders(counts))[:, None]
    else:  # Any of the four haplotypes may be the one left out.
        places, larger = _ordered(size + 1, whole, theta)
        grown = [_place(counts + e[:, None], whole) for e in np.eye(4, dtype=int)]
        table = larger[np.searchsorted(places, grown)].sum(axis=0)
    return _place(counts, whole), table / (np.exp(_log_orders(counts)) @ table)


def log_curves(kinds: Array, whole: int, theta: float) -> Floats:
    """Return a row for each kind of pair: its log probability's series, and if it needs a break.

    A kind is the counts of 00, 01, 10 and 11, and of individuals of unknown phase. The series of
    one that needs a break leaves out `break_terms`.
    """
    chances, sizes = np.zeros((kinds.shape[1], len(NODES))), kinds[:4].sum(axis=0) + 2 * kinds[4]
    needs_break = np.ones(len(sizes), bool)
    for size in np.unique(sizes).tolist()[::-1]:
        places, table = _ordered(size, whole, theta)
        for coupled in range(kinds[4, sizes == size].max() + 1):
            at = np.flatnonzero((sizes == size) & (kinds[4] >= coupled))
            apart = kinds[4, at] - coupled
            counts = kinds[:4, at] + np.array(
                [0 * apart + coupled, apart, apart, 0 * apart + coupled]
            )
            ways = special.comb(kinds[4, at], coupled)[:, None]
            chances[at] += ways * table[np.searchsorted(places, _place(counts, whole))]
            needs_break[at] &= counts.min(axis=0) > 0
    alike = sum((own == kinds[:4]).all(axis=0) for own in _relabellings(kinds[:4]))
    logs = np.log(chances) + (_log_orders(kinds) + np.log(4 / alike))[:, None]
    logs -= needs_break[:, None] * core.break_terms(RATES, theta)
    to_series = np.linalg.pinv(polyvander(NODES, core.LINKAGE_TERMS - 1))[::-1]
    return np.column_stack([np.einsum("kn,tn->kt", logs, to_series), needs_break]).copy()
