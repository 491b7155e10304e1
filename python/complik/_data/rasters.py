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
        if covariates is not None and not isinstance(covariates, Mapping):
            raise InputError("covariates must map names to rasters, as in {'elevation': array}.")
        layers = {str(name): raster for name, raster in (covariates or {}).items()}
        self._codes = {name: self._code_in(name, raster) for name, raster in layers.items()}
        self.design = Design(
            ["Intercept", *layers], [ONES, *(self._layer(*item) for item in layers.items())]
        )

    def _layer(self, name: str, raster: Any) -> Column:
        return self._read(name, raster, self._codes[name])

    def _read(self, name: str, raster: Any, nodata: float | None) -> Column:
        code = _nodata_of(raster, None)
        if self._template is not None and hasattr(raster, "dims"):
            raster = self._aligned(name, raster)
        column = as_column(raster, name, nodata if code is None else code)
        if column.values.shape != self.shape:
            raise InputError(f"{name!r} has shape {column.values.shape}, but y has {self.shape}.")
        return column

    def _code_in(self, name: str, raster: Any) -> float | None:
        """Return the response's nodata code, unless it is an ordinary value of this covariate."""
        if not self._nodata or np.isnan(self._nodata):
            return None
        column, outside = self._read(name, raster, None), self.response.column.hidden()
        assert outside is not None
        inside = ~outside if column.mask is None else ~(outside | column.mask)
        code = as_column(column.values, name, self._nodata).nodata
        sides = column.values < code, column.values > code
        return None if all(side.any(where=inside) for side in sides) else self._nodata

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


def _nodata_of(raster: Any, default: float | None) -> float | None:
    """Return `default`, or else the code that an xarray raster declares."""
    attributes = getattr(raster, "attrs", {})
    code = attributes.get("_FillValue", attributes.get("nodata")) if default is None else default
    return None if code is None else float(code)
