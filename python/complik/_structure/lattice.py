"""Regular lattices."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from complik._common import Array, InputError, check_choice, check_count
from complik._data.columns import as_column, describe_position, refuse_infinity
from complik._data.datasets import Dataset
from complik._structure.layouts import Graph, Grid, Step
from complik._structure.placement import Placement

#: An outline is stored as a graph once its bounding box has this many cells for each site.
_SPARSE_OUTLINE = 8


class Lattice:
    """A regular grid of sites in one to three dimensions, with the rows in C order.

    Parameters
    ----------
    shape : sequence of int
        The number of sites along each axis.
    order : {1, 2}
        1 joins sites along the axes. 2 adds all diagonals: 8 neighbours in 2-D and 26 in 3-D.
    boundary : {"free", "torus"}
        Edge sites keep the neighbours they have, or wrap round to the opposite edge.
    directional : bool
        Gives each direction its own parameter. ``dependence[0]`` joins (r, c) to (r + 1, c) and
        ``dependence[1]`` to (r, c + 1). Diagonals follow: (r + 1, c + 1), then (r + 1, c - 1).
    """

    def __init__(
        self,
        shape: Sequence[int] | int,
        order: int = 1,
        boundary: str = "free",
        directional: bool = False,
    ) -> None:
        lengths = shape if isinstance(shape, Sequence | np.ndarray) else (shape,)
        if not 1 <= len(lengths) <= 3:
            raise InputError(f"A lattice has one to three axes, not {len(lengths)}.")
        check_choice("order", order, (1, 2))
        check_choice("boundary", boundary, ("free", "torus"))
        self.shape: tuple[int, ...] | None = tuple(check_count("A side", n) for n in lengths)
        self.order, self.boundary, self.directional = order, boundary, bool(directional)
        self._positions: list[Any] | None = None

    @classmethod
    def at(
        cls,
        rows: Any,
        cols: Any,
        layers: Any = None,
        *,
        order: int = 1,
        boundary: str = "free",
        directional: bool = False,
        shape: Sequence[int] | None = None,
    ) -> Lattice:
        """Place each row of the data by its integer position, for outlines and holes.

        Parameters
        ----------
        rows, cols, layers : array_like or str
            Positions along each axis, or the names of columns that hold them. `layers` is for a
            third axis. A cell with no row is nobody's neighbour.
        order, boundary, directional
            As for `Lattice`.
        shape : sequence of int, optional
            The whole grid, with positions counted from 0. The default is the bounding box. It
            matters only on a torus.

        Returns
        -------
        Lattice
        """
        positions = [rows, cols] if layers is None else [rows, cols, layers]
        if shape is not None and np.shape(shape) != (len(positions),):
            raise InputError(f"shape must have {len(positions)} axes, as the positions do.")
        lattice = cls(1 if shape is None else shape, order, boundary, directional)
        lattice.shape = None if shape is None else lattice.shape
        lattice._positions = positions
        return lattice

    def __repr__(self) -> str:
        where = f"({self.shape}" if self._positions is None else ".at(..."
        return (
            f"Lattice{where}, order={self.order}, boundary={self.boundary!r}, "
            f"directional={self.directional})"
        )

    def _place(self, data: Dataset) -> Placement:
        if self._positions is not None:
            return self._place_outline(data, self._positions)
        assert self.shape is not None
        laid_out = sum(n > 1 for n in data.shape) > 1
        if data.size != math.prod(self.shape) or (laid_out and data.shape != self.shape):
            raise InputError(
                f"The lattice has shape {self.shape}, but the data have shape {data.shape}. "
                "If some cells have no row, use Lattice.at(rows, cols)."
            )
        return Placement(self._grid(self.shape), self._describe(self.shape))

    def _describe(self, shape: tuple[int, ...]) -> str:
        kind = "torus" if self.boundary == "torus" else "lattice"
        within = "" if self._positions is None else "outline in a "
        return f"{within}{' x '.join(map(str, shape))} {kind}, order {self.order}"

    def _grid(self, shape: tuple[int, ...]) -> Grid:
        torus = self.boundary == "torus"
        if torus and 2 in shape:
            raise InputError(f"A torus needs sides of 3 or more, but the shape is {shape}.")
        if self.directional and 1 in shape:
            raise InputError(f"directional=True needs sides of 2 or more, not {shape}.")
        return Grid(shape, torus, _steps(tuple(n > 1 for n in shape), self.order, self.directional))

    def _place_outline(self, data: Dataset, given: list[Any]) -> Placement:
        names = ("rows", "cols", "layers")
        positions = np.array([_read_axis(data, *pair) for pair in zip(given, names, strict=False)])
        known = ~np.isnan(positions).any(axis=0)
        if not known.any():
            raise InputError("Every row has a missing position.")
        at = positions[:, known].astype(np.int64)
        if self.shape is None:
            at -= at.min(axis=1, keepdims=True)
        shape = self.shape or tuple((at.max(axis=1) + 1).tolist())
        if math.prod(shape) >= 2**62:
            raise InputError(f"The positions span {shape} cells, and the limit is 2**62 in all.")
        if (at < 0).any() or (at.max(axis=1) >= shape).any():
            raise InputError(f"Some positions lie outside the shape {shape}.")
        cells = np.ravel_multi_index(tuple(at), shape)
        ordered = np.sort(cells)
        if (repeated := ordered[1:] == ordered[:-1]).any():
            twins = np.flatnonzero(known)[cells == ordered[repeated.argmax()]]
            first, second = (describe_position(i, (data.size,), data.index) for i in twins[:2])
            raise InputError(f"Two rows have the same position: {first} and {second}.")
        grid, cell_of_row = self._grid(shape), np.full(data.size, -1)
        if math.prod(shape) <= max(_SPARSE_OUTLINE * len(cells), 10_000):
            cell_of_row[known] = cells
            return Placement(grid, self._describe(shape), cell_of_row)
        cell_of_row[known] = np.searchsorted(ordered, cells)
        return Placement(_as_graph(grid, ordered), self._describe(shape), cell_of_row)


class LatticeTile(Lattice):
    """A box of a lattice, with a halo of these depths. On a torus the halo has wrapped already."""

    def __init__(self, whole: Lattice, before: Step, after: Step) -> None:
        self._whole, self._before, self._after = whole, before, after

    def _place(self, data: Dataset) -> Placement:
        shape = self._whole.shape or ()
        grid = Grid(data.shape, False, self._whole._grid(shape).steps, self._before, self._after)
        return Placement(grid, self._whole._describe(shape))


@cache
def _steps(long_axes: tuple[bool, ...], order: int, split: bool) -> tuple[tuple[Step, ...], ...]:
    moves = itertools.product(*[(1, 0, -1) if is_long else (0,) for is_long in long_axes])
    forward = [step for step in moves if step > (0,) * len(step)]
    forward.sort(key=lambda step: np.count_nonzero(step))
    forward = [step for step in forward if order == 2 or np.count_nonzero(step) == 1]
    pairs = [(step, tuple(-n for n in step)) for step in forward]
    return tuple(pairs) if split else (tuple(itertools.chain(*pairs)),)


def _read_axis(data: Dataset, argument: Any, name: str) -> Array:
    values = as_column(data.vector(argument, name, identifies=True), name).dense()
    refuse_infinity(values, name, data.index)
    if (wrong := (np.abs(values - values.round()) > 1e-6) | (np.abs(values) > 2**52)).any():
        raise InputError(
            f"{name!r} must hold whole numbers that count cells, but has "
            f"{values[wrong.argmax()]:g}. Divide coordinates by the cell size."
        )
    return values.round()


def _as_graph(grid: Grid, cells: Array) -> Graph:
    """Join the cells at these sorted positions as the grid would."""
    at, sides = np.array(np.unravel_index(cells, grid.shape)), np.array(grid.shape)[:, None]
    matrices = []
    for steps in grid.steps:
        matrix = sparse.csr_array((len(cells), len(cells)))
        for step in steps:
            to = at + np.array(step)[:, None]
            inside = grid.torus | ((to >= 0) & (to < sides)).all(axis=0)
            wanted = np.ravel_multi_index(tuple(to), grid.shape, mode="wrap")
            found = np.searchsorted(cells, wanted) % len(cells)
            sites = np.flatnonzero(inside & (cells[found] == wanted))
            matrix += sparse.csr_array((np.ones(len(sites)), (sites, found[sites])), matrix.shape)
        matrices.append(matrix)
    return Graph.of(matrices, at)
