"""NumPy, masked and xarray rasters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from complik._common import Floats, InputError, listed
from complik._data.columns import ONES, Column, as_column
from complik._data.datasets import Dataset
from complik._data.design import Design
from complik._data.responses import read_response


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
        self.response = read_response(y, str(name or "y"), binary, _nodata_of(y, nodata))
        self.shape = self.response.column.values.shape
        if len(self.shape) not in (2, 3) or self.size == 0:
            raise InputError(f"A raster must have cells along 2 or 3 axes, not {self.shape}.")
        if not hasattr(covariates or {}, "items"):
            raise InputError("covariates must map names to rasters.")
        layers = dict((covariates or {}).items())
        self.design = Design(
            ["Intercept", *map(str, layers)],
            [ONES, *(self._layer(*item) for item in layers.items())],
        )

    def _layer(self, name: str, raster: Any) -> Column:
        if self._template is not None and hasattr(raster, "dims"):
            raster = self._aligned(name, raster)
        nodata = _nodata_of(raster, None)
        column = as_column(raster, name, self._nodata if nodata is None else nodata)
        if column.values.shape != self.shape:
            raise InputError(f"{name!r} has shape {column.values.shape}, but y has {self.shape}.")
        if nodata is None and column.nodata is not None:
            # The response's code is an ordinary value of a covariate that passes through it.
            inside = ~np.isnan(self.response.column.dense())
            values = column._replace(nodata=None).dense()[inside]
            if (values < column.nodata).any() and (values > column.nodata).any():
                return column._replace(nodata=None)
        return column

    def _aligned(self, name: str, raster: Any) -> Any:
        """Put a labelled raster's axes and coordinates in the order of the response's."""
        template: Any = self._template
        if not set(raster.dims) <= set(template.dims):
            raise InputError(f"{name!r} has the axes {raster.dims}, but y has {template.dims}.")
        for axis in set(raster.indexes) & set(template.indexes):
            theirs, ours = raster.indexes[axis], template.indexes[axis]
            if theirs.equals(ours):
                continue
            try:
                tolerance = 1e-3 * np.abs(np.diff(ours)).min()
                raster = raster.sel({axis: ours}, method="nearest", tolerance=tolerance)
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{name!r} and y have different {axis!r} coordinates.") from None
        return raster.variable.set_dims(dict(template.sizes))

    def new_design(self, new_data: Any) -> tuple[Design, "RasterDataset"]:
        """Read a mapping of the covariates' names to new rasters."""
        names = self.design.names[1:]
        if not hasattr(new_data, "items") or any(name not in new_data for name in names):
            raise InputError(f"new_data must map {listed(names)} to rasters.")
        layers = [self._layer(name, new_data[name]) for name in names]
        return Design(self.design.names, [ONES, *layers]), self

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


def _nodata_of(raster: Any, default: float | None) -> float | None:
    """Return `default`, or else the code that an xarray raster declares."""
    attributes = getattr(raster, "attrs", {})
    code = attributes.get("_FillValue", attributes.get("nodata")) if default is None else default
    return None if code is None else float(code)
