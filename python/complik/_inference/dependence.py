"""How a model's units depend on each other, which decides how the score's variance is found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_count
from complik._data.columns import Column
from complik._objectives.base import LocalObjective, Objective, sum_by
from complik._objectives.moments import independent_axes
from complik._parts import across, extremes, needs_all_rows, total
from complik._structure.layouts import Graph, Layout
from complik._structure.sites import cell_labels, sample_of
from complik._structure.units import UnitWeights, row_of_each

_SHIFTS = 4
Tilings = Iterator[tuple[Floats, Floats, float]]


class Dependence(ABC):
    """What variance estimators need to know about the units of an objective."""

    #: The sample size in CLBIC.
    size: float
    #: The estimator that ``cov="auto"`` stands for.
    default: str
    #: What the sandwich is called for these units, or None if windows must stand in for it.
    sandwich: str | None = None
    #: How many identical independent units each unit stands for, or None if they are dependent.
    copies: Floats | None = None
    #: Their mean.
    typical_copies = 1.0
    #: An eigenvalue of H⁻¹J that the sandwich puts below this may be mostly noise.
    noise_floor: float = 0.0
    #: The degrees of freedom behind the fitted law, from which scores are simulated.
    df: float = np.inf
    #: How many data sets the default simulates.
    draws: int = 500
    #: Whether H varies so much between data sets that the default simulates it too.
    simulates_curvature = False
    #: Whether default intervals allow for the skewness and the fewness of the sandwich's units.
    widens_intervals = False
    #: How many independent units of equal weight the data are worth.
    effective_units: float

    def variability(self, objective: Objective, phi: Floats, plain: bool) -> Floats:
        """Return the sandwich's J. A `plain` one treats ranks as if they were known margins."""
        raise NotImplementedError

    def reach_noise(self, phi: Floats, covariance: Floats, coefficients: int) -> float:
        """Return the squared relative error of the volume over which scores are correlated.

        It does not depend on the first parameters, which are this many `coefficients`.
        """
        return 0.0

    @abstractmethod
    def blocks(self) -> tuple[Array, Floats, float]:
        """Return each unit's jackknife block, each block's copies, and their effective number."""

    def windows(self, objective: Objective, phi: Floats, size: float | None) -> Tilings:
        """Yield ways of cutting the units into windows: their scores and shares, and the size."""
        raise InputError("cov='window' is for spatial data. Use cov='sandwich' or 'jackknife'.")


def score_products(scores: Floats, copies: Floats | None) -> Floats:
    """Return Σ UUᵀ over units, each of whose rows of scores sums that many identical copies."""
    return (scores.T if copies is None else scores.T / copies) @ scores


def effective_count(amounts: Array, pooled: bool = False) -> float:
    """Return Kish's count of equal amounts that these, or if `pooled` all parts', are worth."""
    sums = np.array([amounts.sum(), np.square(amounts, dtype=float).sum()])
    amount, squares = total("amounts", sums) if pooled else sums
    return float(amount**2 / squares) if squares else 0.0


class Neighborly(Dependence):
    """Sites whose scores are correlated only with their neighbours'."""

    default = "sandwich"
    sandwich = "local sandwich"
    _JACKKNIFE_BLOCKS = 36

    def __init__(self, layout: Layout, response: Column, terms: int) -> None:
        self._layout, self._response, self.size = layout, response, terms
        self.noise_floor = min(4 / terms**0.5, 0.12)

    def variability(self, objective: Objective, phi: Floats, plain: bool) -> Floats:
        """Return the sum of products of each score with its own and its neighbours'."""
        assert isinstance(objective, LocalObjective)
        return objective.local_variability(phi)

    def _cut(self, size: int, shift: float) -> tuple[Array, Array]:
        """Number the blocks that hold data, and count their sites. Empty ones join block 0."""
        needs_all_rows("Blocks of a lattice cross its chunks")
        labels = self._layout.blocks(size, shift)
        if labels.max() > len(labels):
            labels = np.unique(labels, return_inverse=True)[1]
        sites = np.bincount(labels, ~np.isnan(self._response.dense().ravel()))
        return np.where(sites > 0, np.cumsum(sites > 0) - 1, 0)[labels], sites[sites > 0]

    def blocks(self) -> tuple[Array, Floats, float]:
        """Cut the sites into a few dozen compact blocks."""
        count = min(self._JACKKNIFE_BLOCKS, self.size**0.5 / 2)
        labels, sites = self._cut(self._layout.block_size(count, int(self.size)), 0)
        return labels, np.ones(len(sites)), effective_count(sites)

    def windows(self, objective: Objective, phi: Floats, size: float | None) -> Tilings:
        """Tile the sites several times over, each time displaced."""
        layout = self._layout
        if size is None:
            # Bias falls with a window's side and noise with their number: this balances the two.
            axes = 2 if isinstance(layout, Graph) else sum(n > 1 for n in layout.shape)
            size = layout.block_size(max(self.size ** (2 / (axes + 2)) / 2, 4), int(self.size))
        cells, scores = check_count("A window's size", size), objective.unit_scores(phi)
        for shift in range(_SHIFTS):
            labels, sites = self._cut(cells, shift / _SHIFTS)
            yield sum_by(labels, scores), sites / sites.sum(), cells


def _added_by_cell(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Add up the rows that lie in one cell, and return the cells with their sums."""
    cells, rows = map(np.vstack, zip(*parts, strict=True))
    labels = cell_labels(cells)
    return cells[row_of_each(labels)], sum_by(labels, rows)


class Spatial(Dependence):
    """Sites of one field, whose scores are correlated as far as the field is."""

    default = "simulated"
    #: The default window is at least this many times the distance over which dependence fades.
    _REACHES = 4

    def __init__(
        self,
        coordinates: Floats,
        reach: Callable[[Floats], float] | None = None,
        counted: Array | None = None,
    ) -> None:
        """`reach` gives that distance from the parameters. Sites not `counted` are in a halo."""
        self._coordinates, self._reach = coordinates, reach
        self._counted = np.broadcast_to(True, len(coordinates)) if counted is None else counted
        self.size = total("sites", len(coordinates))

    def reach_noise(self, phi: Floats, covariance: Floats, coefficients: int) -> float:
        """Use the delta method, with steps towards 0 that leave no parameter's range."""
        if self._reach is None:
            return 0.0
        here, steps, own = self._reach(phi), 0.01 * phi, slice(coefficients, None)
        falls = [np.log(here / self._reach(phi - step)) for step in np.diag(steps)[own]]
        slopes = self._coordinates.shape[1] * np.array(falls) / np.where(steps == 0, 1, steps)[own]
        return float(slopes @ covariance[own, own] @ slopes)

    def _side(self, least: float = 0.0) -> float:
        """Return a side that gives about 1.5 ∛n windows, however unevenly the sites lie."""
        sample = sample_of(self._coordinates[self._counted], 20_000)
        sample = sample - sample.min(axis=0)

        def giving(wanted: float) -> float:
            low, high = 0.0, max(float(sample.max()), 1e-300)
            for _ in range(16):
                side = (low + high) / 2
                enough = effective_count(np.bincount(cell_labels(sample // side))) >= wanted
                low, high = (side, high) if enough else (low, side)
            return low or high

        side = giving(max(1.5 * self.size ** (1 / 3), 4))
        return side if least <= side else max(side, min(least, giving(9)))

    def blocks(self) -> tuple[Array, Floats, float]:
        """Cut the sites into compact blocks."""
        needs_all_rows("The jackknife's blocks cross the tiles")
        labels = cell_labels((self._coordinates - self._coordinates.min(axis=0)) // self._side())
        return labels, np.ones(labels.max() + 1), effective_count(np.bincount(labels))

    def windows(self, objective: Objective, phi: Floats, size: float | None) -> Tilings:
        """Tile the sites several times over, each time displaced."""
        side = size or self._side(self._REACHES * self._reach(phi) if self._reach else 0.0)
        places = (self._coordinates - extremes("corner", self._coordinates)[0]) / side
        rows = np.column_stack([objective.unit_scores(phi), self._counted])
        for shift in range(_SHIFTS):
            own = _added_by_cell([(np.floor(places + shift / _SHIFTS), rows)])
            sums = across("windows", own, _added_by_cell)[1]
            yield sums[:, :-1], sums[:, -1] / sums[:, -1].sum(), side


class Serial(Spatial):
    """Terms in order of time, whose scores' correlation fades along the sequence."""

    sandwich = "prewhitened Bartlett kernel with an automatic bandwidth"

    def __init__(self, times: Floats) -> None:
        super().__init__(times[:, None])
        # The kernel needs a long series to be reliable, and simulation takes long on one.
        self.default = "simulated" if len(times) <= 20_000 else "sandwich"

    def variability(self, objective: Objective, phi: Floats, plain: bool) -> Floats:
        """Return the scores' long-run variance (Andrews and Monahan 1992)."""
        # Sums of neighbours show the slow part of the dependence, which each score's noise hides.
        scores = objective.run_scores(phi, max(round(self.size ** (1 / 3) / 2), 1))
        scores = scores - scores.mean(axis=0)
        whitened = scores @ independent_axes(scores.T @ scores)
        left, sizes, right = np.linalg.svd(whitened[:-1].T @ whitened[1:])
        carried = left * np.minimum(sizes, 0.97) @ right
        rest = whitened[1:] - whitened[:-1] @ carried
        still = np.clip((rest[1:] * rest[:-1]).sum(axis=0) / (rest**2).sum(axis=0), -0.97, 0.97)
        roughness = np.mean(4 * still**2 / (1 - still**2) ** 2)
        width = int(min(1.1447 * (roughness * len(rest)) ** (1 / 3), len(rest) / 4)) + 1
        running = np.cumsum(np.pad(rest, ((width, width - 1), (0, 0))), axis=0)
        back = np.linalg.solve(np.eye(len(carried)) - carried, whitened.T @ scores)
        sums = (running[width:] - running[:-width]) @ back
        return sums.T @ sums / width * len(scores) / max(len(rest) - width - len(carried), 1)


class Interlocked(Dependence):
    """Rows that crossed factors join, so that no part is independent of the rest."""

    default = "simulated"
    _REFUSAL = "Crossed effects leave no independent clusters. Use cov='auto'."

    def __init__(self, rows: int, fewest_levels: int) -> None:
        self.size, self.df = rows, max(fewest_levels - 1, 1)

    def blocks(self) -> tuple[Array, Floats, float]:
        """Refuse."""
        raise InputError(self._REFUSAL)

    def windows(self, objective: Objective, phi: Floats, size: float | None) -> Tilings:
        """Refuse."""
        raise InputError(self._REFUSAL)


class Independent(Dependence):
    """Units that are independent of each other: clusters, replicates or rows."""

    #: With fewer units than this, the sandwich is too small on average, and too noisy.
    FEW = 40
    #: With more than this, second-order terms are not worth a pass over the data.
    _MANY = 5000

    def __init__(
        self,
        weights: UnitWeights,
        informative: Array | None = None,
        default: str | None = None,
        count: float | None = None,
    ) -> None:
        """`informative` marks the units whose terms involve a parameter. The default is all.

        `count` is how many equal units they are worth, if that is not their number.
        """
        self.copies = self._copies = weights.copies
        self.size = total("units", float(self._copies.sum()))
        self._counts = weights.kind == "frequency"
        self.typical_copies = float(self._copies.mean()) if self._counts else 1.0
        values = weights.values if informative is None else weights.values[informative]
        amount, rows = total("weights", np.array([values.sum(), len(values)]))
        worth = effective_count(values, pooled=True) if weights.kind == "sampling" else amount
        self.effective_units = count or float(worth)
        few = "simulated" if rows == 1 and self.effective_units < 2 else "jackknife"
        self.default = default or ("sandwich" if self.effective_units >= self.FEW - 1e-9 else few)
        self.widens_intervals = default is None and self.effective_units <= self._MANY
        self.sandwich = f"sandwich over {self.size:,.0f} independent units"

    def variability(self, objective: Objective, phi: Floats, plain: bool) -> Floats:
        """Return the sum of the outer products of the units' scores."""
        if self.size < 2:
            raise InputError("The sandwich needs at least two independent units.")
        scores = objective.unit_scores(phi) if plain else objective.influence(phi)
        return self._products(scores)

    def _products(self, scores: Floats) -> Floats:
        return total("products", score_products(scores, self._copies if self._counts else None))

    def blocks(self) -> tuple[Array, Floats, float]:
        """Leave out one unit at a time."""
        return np.arange(len(self._copies)), self._copies, self.effective_units


def _count_distinct(labels: list[pd.Series]) -> int:
    return int(pd.concat(labels).nunique())


def _products_by_label(parts: list[tuple[pd.Series, Floats]]) -> Floats:
    labels, scores = zip(*parts, strict=True)
    return score_products(sum_by(pd.factorize(pd.concat(labels))[0], np.vstack(scores)), None)


class Scattered(Independent):
    """Labelled clusters, each of which may have rows in several parts."""

    def __init__(self, labels: pd.Series) -> None:
        count: Any = across("distinct clusters", labels, _count_distinct)
        super().__init__(UnitWeights.of_units(None, len(labels), "auto"), default="sandwich")
        self._labels, self.size = labels, count
        self.sandwich = f"sandwich over {count:,} independent units"

    def _products(self, scores: Floats) -> Floats:
        found: Any = across("scores by cluster", (self._labels, scores), _products_by_label)
        return found
