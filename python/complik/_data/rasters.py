"""NumPy, masked and xarray rasters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from complik._common import Array, Floats, InputError, listed
from complik._data.columns import ONES, Column, as_array, as_column
from complik._data.datasets import Dataset
from complik._data.design import Design
from complik._data.responses import read_response
from complik._parts import total


class RasterDataset(Dataset):
    """Data from rasters of one shape. The response's mask and nodata mark out the study area."""

    def __init__(
        self, y: Any, covariates: Mapping[str, Any] | None, nodata: float | None, binary: bool
    ) -> None:
        if nodata is not None and not isinstance(nodata, int | float | np.number):
            raise InputError(f"nodata must be a number, not {nodata!r}.")
        self._template = y if hasattr(y, "dims") else None
        self._nodata = nodata
        name = getattr(y, "name", None) if self._template is not None else None
        layers = layers_of(y, covariates)
        self.response = read_response(y, str(name or "y"), binary, _nodata_of(y, nodata))
        self.shape = self.response.column.values.shape
        self._codes = {name: self._code_in(name, raster) for name, raster in layers.items()}
        self.design = Design(
            ["Intercept", *layers], [ONES, *(self._layer(*item) for item in layers.items())]
        )

    def _layer(self, name: str, raster: Any) -> Column:
        return self._read(name, raster, self._codes[name])

    def _read(self, name: str, raster: Any, nodata: float | None) -> Column:
        code = _nodata_of(raster, None)
        raster = aligned(
            self.response.column.values if self._template is None else self._template, name, raster
        )
        return as_column(raster, name, nodata if code is None else code)

    def _code_in(self, name: str, raster: Any) -> float | None:
        """Return the response's nodata code, unless it is an ordinary value of this covariate."""
        if not self._nodata or np.isnan(self._nodata):
            return None
        column, outside = self._read(name, raster, None), self.response.column.hidden
        code = as_column(column.values[:0], name, self._nodata).nodata

        def sides() -> Array:
            hidden: Any = outside()
            inside = ~hidden if column.mask is None else ~(hidden | column.mask)
            return np.array(
                [int(x.any(where=inside)) for x in (column.values < code, column.values > code)]
            )

        return None if total("sides of nodata", sides).all() else self._nodata

    def new_design(self, new_data: Any) -> tuple[Design, RasterDataset]:
        """Read a mapping of the covariates' names to new rasters."""
        names = self.design.names[1:]
        if not isinstance(new_data, Mapping) or any(name not in new_data for name in names):
            raise InputError(f"new_data must map {listed(names)} to rasters.")
        layers = [self._layer(name, new_data[name]) for name in names]
        design = Design(self.design.names, [ONES, *layers])
        design.check(None)
        return design, self

    def wrap(self, values: Floats, name: str) -> Any:
        """Return a raster, masked or labelled as the response was."""
        values = values.reshape(self.shape)
        if self._template is not None:
            return type(self._template)(values, self._template.coords, self._template.dims, name)
        mask = self.response.column.mask
        return values if mask is None else np.ma.MaskedArray(values, mask.copy())

    def wrap_response(self, values: Floats) -> Any:
        """Return a raster with the response's type where possible, and its nodata cells."""
        given, values = self.response.column, values.reshape(self.shape)
        if (hidden := given.hidden()) is not None:
            values = np.where(hidden, given.values, values)
        if self.response.success is not None and not np.isnan(values).any():
            values = values.astype(given.values.dtype)
        raster = self.wrap(values, self.response.name)
        return raster if self._template is None else raster.assign_attrs(self._template.attrs)


def layers_of(y: Any, covariates: Mapping[str, Any] | None) -> dict[str, Any]:
    """Check a raster's shape, and return its covariates by name."""
    if len(shape := _shape_of(y, "y")) not in (2, 3) or 0 in shape:
        raise InputError(f"A raster must have cells along 2 or 3 axes, not {shape}.")
    if covariates is not None and not isinstance(covariates, Mapping):
        raise InputError("covariates must map names to rasters, as in {'elevation': array}.")
    return {str(name): raster for name, raster in (covariates or {}).items()}


def _shape_of(raster: Any, name: str) -> tuple[int, ...]:
    return tuple((raster if hasattr(raster, "shape") else as_array(raster, name)).shape)


def aligned(y: Any, name: str, raster: Any) -> Any:
    """Put a labelled raster's axes and coordinates in the order of the response's."""
    if hasattr(y, "dims") and hasattr(raster, "dims"):
        if not set(raster.dims) <= set(y.dims):
            raise InputError(f"{name!r} has the axes {raster.dims}, but y has {y.dims}.")
        for axis in set(raster.indexes) & set(y.indexes):
            theirs, ours = raster.indexes[axis], y.indexes[axis]
            if theirs.equals(ours):
                continue
            try:
                tolerance = 1e-3 * np.abs(np.diff(ours)).min()
                raster = raster.sel({axis: ours}, method="nearest", tolerance=tolerance)
            except KeyError, TypeError, ValueError:
                raise InputError(f"{name!r} and y have different {axis!r} coordinates.") from None
        raster = raster.variable.set_dims(dict(y.sizes))
    if (shape := _shape_of(raster, name)) != _shape_of(y, "y"):
        raise InputError(f"{name!r} has shape {shape}, but y has {_shape_of(y, 'y')}.")
    return raster


def _nodata_of(raster: Any, default: float | None) -> float | None:
    """Return `default`, or else the code that an xarray raster declares."""
    attributes = getattr(raster, "attrs", {})
    code = attributes.get("_FillValue", attributes.get("nodata")) if default is None else default
    return None if code is None else float(code)
