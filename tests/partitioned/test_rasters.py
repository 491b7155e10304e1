"""Chunked rasters give the fits of whole ones."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import ndimage

import complik as cl
from complik._partitions import rasters
from tests.partitioned.helpers import assert_same_fit, gathering


def layers(shape, blur=0.5):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, *shape))
    return 0.2 * x + ndimage.gaussian_filter(noise, blur, mode="wrap"), x


@pytest.mark.parametrize("chunks", [(41, 37), (20, 37), (21, 13), ((1, 39, 1), (2, 34, 1))])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"form": "centered", "order": 2},
        {"form": "symmetric", "boundary": "torus", "directional": True},
    ],
)
@pytest.mark.parametrize("has_covariate", [True, False])
def test_seams_are_exact(chunks, options, has_covariate):
    z, x = layers((41, 37))
    y = (z > 0).astype(np.float32)
    y[:14, :9], y[20, 7:9], x[12, 16], x[:14, :9] = -9999, np.nan, np.nan, -9999
    covariates = {"x": x} if has_covariate else {}
    found, expected = (
        cl.AutoLogistic.from_raster(each, covariates, -9999, **options).fit()
        for each in (da.from_array(y, chunks), y)
    )
    assert_same_fit(found, expected)


@pytest.mark.parametrize("boundary", ["free", "torus"])
@pytest.mark.parametrize(("shape", "chunks"), [((19, 20, 21), (9, 8, 21)), ((1, 400), (1, 70))])
def test_streamed_masked_rasters(shape, chunks, boundary, monkeypatch):
    monkeypatch.setattr(rasters, "_MOST_KEPT", 0)
    z, x = layers(shape, 0.35)
    y = np.ma.masked_where(x > 2, z)
    found, expected = (
        cl.AutoNormal.from_raster(a, {"x": b}, order=2, boundary=boundary).fit()
        for a, b in ((da.from_array(y, chunks), da.from_array(x, 7)), (y, x))
    )
    assert_same_fit(found, expected)
    residuals = found.residuals().compute()
    assert (residuals.mask == y.mask).all()
    assert_allclose(residuals.compressed(), expected.residuals().compressed(), atol=1e-9)


def test_xarray_in_zarr(tmp_path):
    z, x = layers((40, 50))
    axes = {"north": np.arange(40.0), "east": np.arange(50.0)}
    data = xr.Dataset({"seen": (tuple(axes), z > 0), "x": (tuple(axes), x)}, axes)
    data.chunk(north=15, east=20).to_zarr(tmp_path / "a.zarr", consolidated=False)
    stored = xr.open_zarr(tmp_path / "a.zarr", consolidated=False)
    found, expected = (
        cl.AutoLogistic.from_raster(d.seen, {"x": d.x.T[:, ::-1], "north": d.north}).fit()
        for d in (stored, data)
    )
    assert_same_fit(found, expected)
    assert found.predict().chunks == stored.seen.chunks
    xr.testing.assert_allclose(found.predict().compute(), expected.predict())
    assert found.test({"x": 1}, "score").statistic == pytest.approx(
        expected.test({"x": 1}, "score").statistic
    )
    with pytest.raises(cl.InputError, match="gather-limit"):
        found.model.fit(cov="window")
    with gathering():
        assert_same_fit(*(fit.model.fit(cov="window") for fit in (found, expected)))
        xr.testing.assert_allclose(
            *(fit.predict(kind="marginal", sweeps=20) for fit in (found, expected))
        )


def test_a_large_raster_agrees_though_both_fits_start_from_pilots():
    z, x = layers((800, 800))
    found, expected = (
        cl.AutoLogistic.from_raster(y, {"x": x}).fit() for y in (da.from_array(z > 0, 150), z > 0)
    )
    assert_same_fit(found, expected)


def test_faults_name_their_cell():
    y = (layers((30, 30))[0] > 0).astype(int)
    y[25, 13] = 7
    with pytest.raises(cl.InputError, match=r"is 7 in cell \(25, 13\)"):
        cl.AutoLogistic.from_raster(da.from_array(y, 10))
    with pytest.raises(cl.InputError, match="has shape"):
        cl.AutoLogistic.from_raster(da.from_array(y, 10), {"x": y[1:]})
