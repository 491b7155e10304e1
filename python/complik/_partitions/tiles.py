"""A field's sites in compact tiles, each with a halo of the sites that its pairs reach."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from complik._common import Array, Floats
from complik._data.tables import Table
from complik._partitions.tables import DaskTable

#: Returns Cartesian coordinates, a row for each site.
Places = Callable[[Table], Floats]
SIDE = "complik side"
_SAMPLED = 500


class Reach(NamedTuple):
    """The box round a tile's sites, and the farthest that any of them looks for a partner."""

    low: Floats
    high: Floats
    radius: float


class Split(NamedTuple):
    """Sites below `value` on this axis go to the first side. A side is a split or a tile."""

    axis: int
    value: float
    sides: tuple[Any, Any]


def _splits(sample: Floats, tiles: range) -> Split | int:
    if len(tiles) == 1 or len(sample) == 0:
        return tiles[0]
    axis, half = int(np.ptp(sample, axis=0).argmax()), len(tiles) // 2
    value = float(np.quantile(sample[:, axis], half / len(tiles)))
    below = sample[:, axis] < value
    return Split(
        axis, value, (_splits(sample[below], tiles[:half]), _splits(sample[~below], tiles[half:]))
    )


def _tile_of(node: Split | int, points: Floats) -> Array:
    tiles = np.full(len(points), 0 if isinstance(node, Split) else node)
    if isinstance(node, Split) and len(points):
        below = points[:, node.axis] < node.value
        tiles[below], tiles[~below] = map(
            _tile_of, node.sides, (points[below], points[~below]), strict=True
        )
    return tiles


def cut_into_tiles(table: DaskTable, places: Places, count: int) -> None:
    """Make the table's pieces tiles of about equal numbers of sites."""
    axes = places(table.example()).shape[1]
    sample = table.apply(lambda rows: places(rows)[:: len(rows.index) // _SAMPLED + 1], axes, float)
    tree = _splits(sample.dropna().compute().to_numpy(), range(count))
    table.send(lambda rows: _tile_of(tree, places(rows)), count)


def _near(places: Places, box: Reach, side: int, frame: pd.DataFrame) -> pd.DataFrame:
    points = places(Table(frame))
    inside = ((points >= box.low - box.radius) & (points <= box.high + box.radius)).all(axis=1)
    return frame[inside].assign(**{SIDE: side})


def _joined(longest: float, *frames: pd.DataFrame) -> tuple[pd.DataFrame, Array, float]:
    frame = pd.concat([frames[0].assign(**{SIDE: 0}), *frames[1:]])
    return frame, frame[SIDE].to_numpy(), longest


def with_halos(table: DaskTable, places: Places, reaches: Sequence[Reach], rings: int) -> list[Any]:
    """Return each tile with its halo, each row's side, and the length of its longest pair.

    The side is 0 for the tile's own rows, and -1 or 1 for those of earlier or later tiles.
    """
    low, high, radii = (np.array(values) for values in zip(*reaches, strict=True))
    tiles = []
    for k, own in enumerate(reaches):
        gaps = np.maximum(low - own.high, own.low - high).max(axis=1)
        longest = float(radii[gaps <= radii].max())
        box = own._replace(radius=rings * longest)
        halo = [
            dask.delayed(partial(_near, places, box, int(np.sign(j - k))))(table.pieces[j])
            for j in np.flatnonzero(gaps <= box.radius)
            if j != k
        ]
        tiles.append(dask.delayed(partial(_joined, longest))(table.pieces[k], *halo))
    return tiles
