"""A binary raster without covariates, collapsed to counts of neighbourhood patterns."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from complik._common import Floats
from complik._data.columns import Column
from complik._native import core
from complik._objectives.base import Evaluation, LocalObjective
from complik._objectives.site_sum import SiteSum
from complik._parts import total
from complik._structure.layouts import Graph, Grid, cell_count

_LEAST_CELLS = 20_000
_MOST_PATTERNS = 200


def _radices(grid: Grid) -> list[int]:
    """A pattern's digits: the response, then each direction's neighbouring 1s and 0s."""
    return [2, *(len(steps) + 1 for steps in grid.steps for _ in range(2))]


class PatternSum(LocalObjective):
    """Equal to a `SiteSum`, at a cost that no longer depends on the raster's size.

    Each pattern becomes one weighted site of a small graph. It is joined to two extra sites, which
    hold 1 and 0, by edges that count its neighbours. So the site loop itself does the mathematics.
    """

    spans_parts = True

    @staticmethod
    def suits(sites: SiteSum) -> bool:
        """Whether a binary sum collapses, and is large enough to gain by it."""
        return (
            isinstance(sites.layout, Grid)
            and (cell_count(sites.layout) >= _LEAST_CELLS or bool(sites.layout.before))
            and math.prod(_radices(sites.layout)) <= _MOST_PATTERNS
            and sites.offset is None
            and all(column.values.ndim == 0 for column in sites.covariates)
        )

    def __init__(self, sites: SiteSum) -> None:
        assert isinstance(sites.layout, Grid)
        self._sites = sites
        pairs = total("patterns", partial(core.tally_patterns, sites.layout, sites.response))
        counts = pairs.sum(axis=0)[:-1] / (sites.layout.degrees.sum() / 2)
        seen = np.flatnonzero(counts)
        y, *neighbors = np.unravel_index(seen, _radices(sites.layout), order="F")
        matrices = []
        for ones, zeros in zip(neighbors[::2], neighbors[1::2], strict=True):
            edges = np.zeros((len(seen) + 2, len(seen) + 2))
            edges[:-2, -2], edges[:-2, -1] = ones, zeros
            matrices.append(sparse.csr_array(edges + edges.T))
        response = Column(np.append(y, [1.0, 0.0]))
        self._patterns = replace(sites, layout=Graph.of(matrices), response=response)
        self._counted = self._patterns.reweighted(np.append(counts[seen], [0, 0]))
        pairs = pairs[np.ix_(seen, seen)]
        self._close_pairs = np.diag(counts[seen]) + pairs + pairs.T

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return self._counted.evaluate(phi)

    def count_terms(self, phi: Floats) -> int:
        """Return the number of sites that no missing value drops."""
        return round(self._counted._sums(phi, 0)[1])

    def local_variability(self, phi: Floats) -> Floats:
        """Return the sum of products of each score with its own and its neighbours'."""
        scores = self._patterns.unit_scores(phi)[:-2]
        return scores.T @ self._close_pairs @ scores

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each cell's gradient."""
        return self._sites.unit_scores(phi)

    def reweighted(self, factors: Floats) -> SiteSum:
        """Return the sum with each cell's term multiplied by its factor."""
        return self._sites.reweighted(factors)
