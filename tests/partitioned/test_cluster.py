"""A real cluster of two worker processes."""

import os
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import pytest
from distributed import Client, Future, LocalCluster

import complik as cl
from complik._models.partitioned.problem import PartsSum
from tests.partitioned.helpers import assert_same_fit, cohort
from tests.partitioned.test_rasters import layers

DATA = cohort()


@pytest.fixture(scope="module")
def started():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(started):
    with dask.config.set(scheduler=started):
        yield started


def probit(data):
    return cl.MultivariateProbit("sick ~ center(x) + arm", data, groups="g")


def raster(y):
    return cl.AutoNormal.from_raster(y, {"x": layers((60, 60))[1]})


def test_passes_move_no_data_and_start_no_threads(client):
    data = cohort(20_000)
    model = probit(dd.from_pandas(data, npartitions=2))

    def moved():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    before = moved()
    model.fit()
    assert moved() - before < data.memory_usage().sum() / 20
    assert model._models.parts.each(lambda _: cl.get_num_threads()) == [1, 1]


@pytest.mark.parametrize("cov", [cl.Bootstrap(12), cl.Simulated(40)])
def test_replicates_have_the_digits_of_a_serial_run(cov, client):
    model = probit(DATA)
    serial = model.fit(cov=cov).cov_params()
    with ThreadPoolExecutor(2) as threads:
        for executor in (client, threads):
            assert model.fit(cov=cov, executor=executor).cov_params().equals(serial)


def test_a_killed_worker_changes_no_digit(client, monkeypatch):
    z = layers((60, 60))[0]
    models = probit(dd.from_pandas(DATA, npartitions=4)), raster(da.from_array(z, 25))
    calm = [model.fit() for model in models]
    assert_same_fit(calm[0], probit(DATA).fit())
    assert_same_fit(calm[1], raster(z).fit())

    passes, evaluate = [], PartsSum.evaluate

    def killing(self, phi):
        passes.append(phi)
        if len(passes) == 2:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(client.run(os.getpid)[holder], 9)
        return evaluate(self, phi)

    monkeypatch.setattr(PartsSum, "evaluate", killing)
    for model, fit in zip(models, calm, strict=True):
        assert model.fit().to_frame().equals(fit.to_frame())
    assert len(passes) > 2


def test_a_summary_outlives_the_data(client):
    fit = probit(dd.from_pandas(DATA, npartitions=2)).fit()
    client.cancel(list(map(Future, client.futures)))
    assert_same_fit(fit, probit(DATA).fit())
