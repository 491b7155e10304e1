"""Dask: a raster far larger than the workers' memory, a killed worker, and a second worker."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import complik as cl
from bench.harness import kilobytes

SIDE, CHUNK, LIMIT = 24_000, 1200, 500e6
TRUTH = [-0.8, 0.5, -0.3, 0.4]


@contextmanager
def workers(count: int, limit: float = 0) -> Iterator[Client]:
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": limit,
        "silence_logs": 50,
    }
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def patch() -> list[NDArray]:
    """Return a torus. Copies of it side by side have its estimate, and its H and J multiplied."""
    x, z = np.random.default_rng(0).standard_normal((2, 2400, 2400), np.float32)
    blank = cl.AutoLogistic.from_raster(x > z, {"x": x, "z": z}, boundary="torus")
    return [blank.simulate(TRUTH, 0).astype(np.uint8), x, z]


def raster_model(layers: list) -> cl.AutoLogistic:
    return cl.AutoLogistic.from_raster(
        layers[0], {"x": layers[1], "z": layers[2]}, boundary="torus"
    )


def largest_gap(first: pd.Series, second: pd.Series) -> float:
    return float((first / second - 1).abs().max())


def beyond_memory() -> None:
    small = patch()
    exact, copies = raster_model(small).fit(), SIDE // len(small[0])
    with tempfile.TemporaryDirectory() as folder:
        for k, layer in enumerate(small):
            da.tile(da.from_array(layer), (copies, copies)).rechunk(CHUNK).to_zarr(f"{folder}/{k}")
        with workers(2, LIMIT) as client:
            layers, before = (
                [da.from_zarr(f"{folder}/{k}") for k in range(3)],
                client.run(os.getpid),
            )
            start = perf_counter()
            fit = raster_model(layers).fit()
            seconds, size = perf_counter() - start, sum(layer.nbytes for layer in layers)
            peak = client.run(lambda: 1024 * kilobytes("VmHWM"))
            print(f"\n{fit.nobs:,} cells, {size / 1e9:.2f} GB: {size / 2 / LIMIT:.1f}x the memory")
            print(
                f"  {seconds:.1f} s; peak {max(peak.values()) / 1e6:.0f} MB of {LIMIT / 1e6:.0f} MB"
            )
            print(f"  same workers at the end: {before == client.run(os.getpid)}")
            gaps = largest_gap(fit.params, exact.params), largest_gap(fit.bse * copies, exact.bse)
            print("  estimates differ by {:.0e} and errors by {:.0e}".format(*gaps))


def counts(clusters: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    g, x = np.arange(10 * clusters) % clusters, rng.normal(size=10 * clusters)
    effects = rng.normal(size=(2, clusters))[:, g]
    return pd.DataFrame(
        {"g": g, "x": x, "y": rng.poisson(np.exp(0.3 * x + effects[0] + 0.4 * x * effects[1]))}
    )


def scaling(clusters: int = 180_000) -> None:
    def mixed(data: object) -> pd.DataFrame:
        return cl.PairwiseGLMM("y ~ x + (1 + x | g)", data, family="poisson").fit().to_frame()

    print(f"\nPoisson mixed model, {clusters:,} clusters of 10, each spread over all partitions")
    with tempfile.TemporaryDirectory() as folder:
        dd.from_pandas(counts(clusters), npartitions=8).to_parquet(folder)
        seconds, found = {}, {}
        for name, count in [("one worker", 1), ("two", 2), ("two, one killed", 2)]:
            with workers(count) as client:
                if "killed" in name:
                    victim = min(client.run(os.getpid).values())
                    threading.Timer(seconds["two"] / 2, os.kill, (victim, 9)).start()
                start = perf_counter()
                found[name] = mixed(dd.read_parquet(folder))
                seconds[name] = perf_counter() - start
            same, gain = (
                found[name].equals(found["one worker"]),
                seconds["one worker"] / seconds[name],
            )
            print(f"  {name}: {seconds[name]:.1f} s, {gain:.2f}x; same digits: {same}")


def run() -> None:
    beyond_memory()
    scaling()
