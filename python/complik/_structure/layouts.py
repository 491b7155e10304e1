"""The two forms in which the kernels walk a set of sites."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from complik._common import Array, Floats

type Step = tuple[int, ...]


def _boxes(coordinates: list[Array], side: int, shift: float) -> Array:
    """Number the boxes of a given side that points fall in."""
    labels = np.zeros((), np.int64)
    for values in coordinates:
        box = (values + int(shift * side)) // side
        labels = labels * (box.max() + 1) + box
    return labels.ravel()


@dataclass(frozen=True)
class Grid:
    """A full box of cells. Each dependence parameter has its own steps to neighbours."""

    shape: tuple[int, ...]
    torus: bool
    steps: tuple[tuple[Step, ...], ...]
    #: For a tile of a larger grid, the depth of its halo at either end of each axis.
    before: Step = ()
    after: Step = ()

    @property
    def own(self) -> tuple[slice, ...]:
        """The cells that are not in the halo."""
        return tuple(slice(a, -b or None) for a, b in zip(self.before, self.after, strict=True))

    @property
    def directions(self) -> int:
        """The number of dependence parameters."""
        return len(self.steps)

    @property
    def degrees(self) -> Floats:
        """The greatest total weight of a site's neighbours, in each direction."""
        return np.array([len(steps) for steps in self.steps], dtype=float)

    def block_size(self, blocks: float, sites: int) -> int:
        """Return the `size` that cuts this many sites into about this many blocks."""
        volume, lengths = sites / blocks, sorted(self.shape)
        while len(lengths) > 1 and lengths[0] < volume ** (1 / len(lengths)):
            volume /= lengths.pop(0)
        return max(round(volume ** (1 / len(lengths))), 1)

    def blocks(self, size: int, shift: float = 0) -> Array:
        """Label boxes whose side is `size` cells, displaced by a fraction `shift` of a side."""
        axes = np.indices(self.shape, sparse=True)
        return _boxes([axis if axis.size > size else 0 * axis for axis in axes], size, shift)


@dataclass(frozen=True)
class Graph:
    """Symmetric weights in compressed rows, one matrix for each dependence parameter."""

    weights: tuple[sparse.csr_array, ...]
    #: The sites' integer coordinates, one row for each axis, if they lie on a lattice.
    positions: Array | None = None

    @classmethod
    def of(cls, matrices: list[sparse.sparray], positions: Array | None = None) -> Graph:
        """Copy matrices into the form that the kernels read."""
        weights = []
        for matrix in matrices:
            rows = sparse.csr_array(matrix, dtype=float, copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32)
            rows.data = np.ascontiguousarray(rows.data)
            weights.append(rows)
        return cls(tuple(weights), positions)

    @property
    def shape(self) -> tuple[int]:
        """The number of sites, as a shape."""
        return (self.weights[0].shape[0],)

    @property
    def directions(self) -> int:
        """The number of dependence parameters."""
        return len(self.weights)

    @cached_property
    def degrees(self) -> Floats:
        """The greatest total weight of a site's neighbours, in each direction."""
        return np.array([abs(matrix).sum(axis=1).max() for matrix in self.weights])

    def block_size(self, blocks: float, sites: int) -> int:
        """Return the `size` that cuts this many sites into about this many blocks."""
        dimensions = 1 if self.positions is None else len(self.positions)
        return max(round((sites / blocks) ** (1 / dimensions)), 1)

    def blocks(self, size: int, shift: float = 0) -> Array:
        """Label connected groups of about `size` sites; on a lattice, boxes of that side."""
        from scipy.sparse import csgraph

        if self.positions is not None:
            return _boxes(list(self.positions), size, shift)
        edges = abs(self.weights[0])
        order = csgraph.reverse_cuthill_mckee(edges, symmetric_mode=True)
        # Each site joins the nearest of some evenly spread seeds, if one can be reached.
        seeds = order[min(int((shift + 0.5) % 1 * size), len(order) - 1) :: size]
        nearest = csgraph.dijkstra(
            edges, indices=seeds, unweighted=True, min_only=True, return_predecessors=True
        )[2]
        component = csgraph.connected_components(edges, directed=False)[1]
        return np.where(nearest >= 0, nearest, seeds[component % len(seeds)])


type Layout = Grid | Graph


def cell_count(layout: Layout) -> int:
    """Return the number of cells, inside the study area or not."""
    return math.prod(layout.shape)
