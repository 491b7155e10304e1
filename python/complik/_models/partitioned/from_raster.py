"""Building an auto-model on Dask-backed rasters."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from complik._common import Array
from complik._data.columns import PLACE_IN_RASTER, as_array
from complik._data.rasters import aligned, layers_of
from complik._models.partitioned.model import Gatherer, Partitioned, Report, join_parts
from complik._partitions.rasters import DaskRaster, Tile
from complik._partitions.rounds import Parts, values_of
from complik._structure.lattice import Lattice, LatticeTile

#: Builds the model of a response, its covariates and their lattice.
Build = Callable[[Any, Mapping[str, Any], Lattice], Any]


class Label(NamedTuple):
    """What an xarray raster says of its values, which each chunk must say too."""

    kind: Any
    name: Any
    attributes: Mapping[str, Any]

    @classmethod
    def of(cls, raster: Any) -> Label | None:
        """Return None for a bare array."""
        return cls(type(raster), raster.name, raster.attrs) if hasattr(raster, "dims") else None


def _build_tile(build: Build, labels: dict[Any, Label | None], lattice: Lattice, tile: Tile) -> Any:
    assert lattice.shape is not None
    y, *layers = (
        values if label is None else label.kind(values, name=label.name, attrs=label.attributes)
        for values, label in zip(tile.layers, labels.values(), strict=True)
    )
    covariates = dict(zip(list(labels)[1:], layers, strict=True))
    token = PLACE_IN_RASTER.set((tile.origin, lattice.shape))
    try:
        return build(y, covariates, LatticeTile(lattice, tile.before, tile.after))
    finally:
        PLACE_IN_RASTER.reset(token)


def _trimmed(task: Any, model: Any) -> Array:
    return as_array(task(model), "values")[model._sites.layout.own]


def _assemble(raster: DaskRaster, y: Any, parts: Parts, task: Any, example: Any) -> Any:
    chunks = parts.then(partial(_trimmed, task)).lazily()
    values = raster.assemble(chunks, as_array(example, "values"))
    return type(y)(values, y.coords, y.dims, example.name) if hasattr(y, "dims") else values


def from_raster(build: Build, y: Any, covariates: Any, options: tuple[Any, ...]) -> Partitioned:
    """Build a model on each chunk with its halo. `options` are the lattice's."""
    named = layers_of(y, covariates)
    given = {None: y} | {name: aligned(y, name, raster) for name, raster in named.items()}
    layers = [x.data if hasattr(x, "dims") else x for x in given.values()]
    lattice = Lattice(np.shape(y), *options)
    raster = DaskRaster(layers, lattice.boundary == "torus")
    on_tile = partial(
        _build_tile, build, {k: Label.of(x) for k, x in ({None: y} | named).items()}, lattice
    )
    outcomes, answers = raster.parts().settle(partial(Report.of, on_tile))
    reports, parts = values_of(outcomes), raster.parts().then(on_tile, answers)
    gather = Gatherer(raster, partial(build, y, covariates, lattice), answers, {})
    parts = parts.kept() if raster.fits_in_memory else parts
    return join_parts(parts, reports, reports[0][:2], gather, partial(_assemble, raster, y))
