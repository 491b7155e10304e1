"""Dask-backed rasters, as chunks with halos.

The halos are cut once and kept. A pass then reads each chunk alone, so that a raster can be far
larger than the workers' memory.
"""

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from distributed import get_client
from distributed.system import MEMORY_LIMIT

from complik._common import Array
from complik._partitions.rounds import Parts

#: A site's score needs its neighbours, and the local sandwich needs their scores.
_DEPTH = 2
#: Rasters stay in the workers' memory if they take at most this share of it.
_MOST_KEPT = 0.2
_FACING = {-1: slice(-_DEPTH, None), 0: slice(None), 1: slice(_DEPTH)}

Step = tuple[int, ...]


class Tile(NamedTuple):
    """One chunk of each layer with its halo, whose depths are `before` and `after`."""

    layers: list[Array]
    before: Step
    after: Step
    #: Where its first cell, perhaps one of the halo, lies in the raster.
    origin: Step


class Halo(NamedTuple):
    """The cells round a chunk, by the step towards them and then by layer."""

    pieces: dict[Step, list[Array]]
    origin: Step


def _steps(axes: int) -> list[Step]:
    return [step for step in itertools.product((-1, 0, 1), repeat=axes) if any(step)]


def _edges(*chunks: Array) -> dict[Step, list[Array]]:
    """Return what the chunk shows to one from which it lies a given step away."""
    facing = {step: tuple(_FACING[k] for k in step) for step in _steps(chunks[0].ndim)}
    thick = [n >= _DEPTH for n in chunks[0].shape]
    return {
        step: [chunk[cells].copy() for chunk in chunks]
        for step, cells in facing.items()
        if all(is_thick or not k for is_thick, k in zip(thick, step, strict=True))
    }


def _halo(origin: Step, steps: list[Step], *edges: dict[Step, list[Array]]) -> Halo:
    return Halo({step: shown[step] for step, shown in zip(steps, edges, strict=True)}, origin)


def _run_on_tile(task: Any, halo: Halo, *chunks: Array) -> Any:
    shape = chunks[0].shape
    before, after = (
        tuple(
            _DEPTH * any(step[axis] == side for step in halo.pieces) for axis in range(len(shape))
        )
        for side in (-1, 1)
    )
    layers = []
    for k, chunk in enumerate(chunks):
        pieces = {(0,) * len(shape): chunk} | {step: own[k] for step, own in halo.pieces.items()}
        empty = np.ma.empty if any(map(np.ma.isMaskedArray, pieces.values())) else np.empty
        layers.append(empty(np.add(before, after) + shape, chunk.dtype))
        for step, piece in pieces.items():
            spans = zip(step, before, shape, strict=True)
            at = [(slice(b), slice(b, b + n), slice(b + n, None))[side + 1] for side, b, n in spans]
            layers[-1][tuple(at)] = piece
    return task(Tile(layers, before, after, tuple(np.subtract(halo.origin, before).tolist())))


def _workers_memory() -> float:
    with suppress(ValueError):  # Without a client, Dask runs in this process.
        workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
        return sum(worker["memory_limit"] or MEMORY_LIMIT for worker in workers)
    return MEMORY_LIMIT


class DaskRaster:
    """Layers of one shape, all chunked as the first that has chunks is."""

    def __init__(self, layers: Sequence[Any], torus: bool) -> None:
        model = next(layer for layer in layers if isinstance(layer, da.Array))
        chunks = tuple(
            ensure_minimum_chunksize(min(_DEPTH, sum(sizes)), sizes) for sizes in model.chunks
        )
        self._layers = [da.asanyarray(layer).rechunk(chunks) for layer in layers]
        self.size = sum(layer.nbytes for layer in self._layers)
        self.fits_in_memory = self.size <= _MOST_KEPT * _workers_memory()
        if self.fits_in_memory:
            self._layers = list(dask.persist(*self._layers))
        self._halos = self._cut_halos(torus).persist()

    def _map(self, function: Any, *arrays: Any) -> Any:
        """Call a function on each chunk. Dask fuses that with reading the chunk."""
        axes = self._layers[0].ndim
        marks = itertools.chain(*((array, range(axes)) for array in arrays))
        return da.blockwise(
            function,
            range(axes),
            *marks,
            align_arrays=False,
            meta=np.empty((0,) * axes, object),
            name=f"complik-{uuid4().hex}",
        )

    def _cut_halos(self, torus: bool) -> Any:
        first, name = self._layers[0], f"complik-halo-{uuid4().hex}"
        edges, counts = self._map(_edges, *self._layers), np.array(first.numblocks)
        begins = [np.cumsum([0, *sizes]).tolist() for sizes in first.chunks]
        wraps, tasks = torus & (np.array(first.shape) > 1), {}
        for at in np.ndindex(first.numblocks):
            near = {step: np.add(at, step) for step in _steps(first.ndim)}
            near = {s: to % counts for s, to in near.items() if (wraps | (to % counts == to)).all()}
            origin = tuple(along[k] for along, k in zip(begins, at, strict=True))
            sources = (TaskRef((edges.name, *to.tolist())) for to in near.values())
            tasks[name, *at] = Task((name, *at), partial(_halo, origin, list(near)), *sources)
        graph = HighLevelGraph.from_collections(name, tasks, [edges])
        return da.Array(graph, name, first.chunks, meta=np.empty((0,) * first.ndim, object))

    def _submit(self, task: Any) -> list[Any]:
        return list(
            self._map(partial(_run_on_tile, task), self._halos, *self._layers).to_delayed().flat
        )

    def parts(self) -> Parts:
        """Return the tiles."""
        return Parts(self._submit, range(math.prod(self._halos.numblocks)))

    def assemble(self, results: Sequence[Any], example: Array) -> Any:
        """Return the Dask array whose chunks are these `dask.delayed` values."""
        first, name = self._layers[0], f"complik-{uuid4().hex}"
        places = zip(np.ndindex(first.numblocks), results, strict=True)
        graph = HighLevelGraph.from_collections(
            name, {(name, *at): x.key for at, x in places}, results
        )
        return da.Array(graph, name, first.chunks, meta=example[(slice(0),) * first.ndim])
