"""The `neighbors=` argument: a lattice, a matrix, or a libpysal or networkx graph."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from complik._common import InputError, listed
from complik._data.datasets import Dataset
from complik._structure.lattice import Lattice
from complik._structure.layouts import Graph
from complik._structure.placement import Placement


def place(neighbors: Any, data: Dataset, ids: Any = None) -> Placement:
    """Put the rows on their sites. `ids` gives each row's label in a labelled graph."""
    if isinstance(neighbors, Lattice):
        if ids is not None:
            raise InputError("ids= is for labelled graphs. On a lattice, use Lattice.at.")
        return neighbors._place(data)
    matrix, labels = _read_graph(neighbors)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(f"The neighbour matrix must be square and numeric, not {matrix.shape}.")
    if labels is None and ids is not None:
        labels = pd.RangeIndex(matrix.shape[0])
    site_of_row = None if labels is None else _align(labels, data, ids)
    cell_of_row = None
    if site_of_row is not None:
        kept = np.sort(site_of_row[site_of_row >= 0])
        matrix = matrix if len(kept) == matrix.shape[0] else matrix[kept][:, kept]
        cell_of_row = np.where(site_of_row >= 0, np.searchsorted(kept, site_of_row), -1)
    elif matrix.shape[0] != data.size:
        raise InputError(f"The graph has {matrix.shape[0]:,} sites, for {data.size:,} rows.")
    graph = Graph.of([matrix])
    (weights,) = graph.weights
    _check_weights(weights)
    typical = float(np.abs(weights.data).mean())
    weights.data /= typical
    return Placement(graph, f"graph with {weights.nnz // 2:,} edges", cell_of_row, typical)


def _labels(values: Any) -> pd.Index:
    return pd.Index(list(values), tupleize_cols=False)


def _read_graph(graph: Any) -> tuple[sparse.csr_array, pd.Index | None]:
    if sparse.issparse(graph) or (isinstance(graph, np.ndarray) and graph.ndim == 2):
        if graph.dtype.kind not in "biuf":
            raise InputError(f"The neighbour matrix must hold real numbers, not {graph.dtype}.")
        return sparse.csr_array(graph, dtype=float), None
    if hasattr(graph, "id_order"):  # libpysal.weights.W
        return sparse.csr_array(graph.sparse), _labels(graph.id_order)
    if hasattr(graph, "unique_ids"):  # libpysal.graph.Graph
        return sparse.csr_array(graph.sparse), _labels(graph.unique_ids)
    if hasattr(graph, "is_multigraph") and len(graph):
        import networkx  # type: ignore[import-untyped]

        return networkx.to_scipy_sparse_array(graph), _labels(graph.nodes)
    raise InputError(
        "neighbors must be a complik.Lattice, a SciPy sparse matrix, or a libpysal or networkx "
        f"graph with some sites, not {type(graph).__name__}."
    )


def _align(labels: pd.Index, data: Dataset, ids: Any) -> Any:
    """Return each row's site, -1 if its label is missing, or None to keep the graph's order."""
    if ids is not None:
        rows = _labels(
            data.vector(ids if isinstance(ids, str | pd.Series) else _labels(ids), "ids", True)
        )
    else:
        rows = pd.RangeIndex(data.size) if data.index is None else data.index.to_flat_index()
        if rows.equals(pd.RangeIndex(data.size)):
            # Row numbers are labels only if the graph's sites are numbered in the same way.
            numbered = len(labels) == len(rows) and labels.isin(rows).all()
            if not numbered and data.table is None:
                return None
            if not numbered:
                raise InputError(
                    f"The graph's {len(labels):,} sites are labelled {listed(labels[:3])}, ..., "
                    f"but the {len(rows):,} rows are only numbered. Index the data by those "
                    "labels, or name the column that holds them with ids=."
                )
    sites, known = labels.get_indexer(rows), ~rows.isna()
    if (strangers := known & (sites < 0)).any():
        raise InputError(
            f"The graph has no site labelled {listed(rows[strangers][:5])}. Index the data by "
            "the graph's labels, or name the column that holds them with ids=."
        )
    if (repeated := known & rows.duplicated()).any():
        raise InputError(f"More than one row has the label {listed(rows[repeated][:5])}.")
    return sites


def _check_weights(matrix: sparse.csr_array) -> None:
    if matrix.nnz == 0:
        raise InputError("The graph has no edge, so there is no dependence to estimate.")
    if not np.isfinite(matrix.data).all():
        raise InputError("The neighbour weights hold an infinite or missing value.")
    if matrix.diagonal().any():
        raise InputError(
            "A site cannot be its own neighbour. Clear the diagonal, as with W.setdiag(0)."
        )
    if abs(matrix - matrix.T).max() > 1e-10 * np.abs(matrix.data).max():
        raise InputError(
            "The neighbour weights are not symmetric (row-standardised and nearest-neighbour "
            "weights seldom are), so no joint law has these conditionals. Symmetrise them: "
            "(W + W.T) > 0 gives 0/1 weights, and (W + W.T) / 2 averages them."
        )
