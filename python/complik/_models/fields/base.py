"""What the three models on a latent Gaussian field share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, FitError, Floats, InputError, check_choice, listed
from complik._data.coordinates import read_coordinates
from complik._data.design import Design
from complik._data.tables import Table, named_columns
from complik._inference.dependence import Dependence, Independent, Spatial, effective_count
from complik._inference.solver import best_start
from complik._models.fields.covariance import FORMULAS, CorrelationModel
from complik._models.fields.field_fit import FieldFit
from complik._models.latent import LatentRegression, ResponseSampler
from complik._objectives.link import Term
from complik._parameters.constraints import Constraints
from complik._parameters.jets import Jet
from complik._parameters.space import Parameter, ParameterSpace
from complik._parts import NeedsAllRows, across, extremes, total, typical
from complik._simulation.correlation import Correlation
from complik._simulation.draws import Sampler
from complik._simulation.spatial_field import field_sampler
from complik._structure.pairs import (
    MOST_WALKED,
    Multiscale,
    PairRule,
    check_pair_count,
    select_pairs,
)
from complik._structure.sites import Geometry, Points, Sites, cell_labels, sample_of
from complik._structure.units import group_codes

#: With fewer replicates, their spread says too little, and the field's own law is used.
_FEWEST_REPLICATES = 6
#: Intervals were found to cover well with this many patches of one practical range across.
_FEWEST_PATCHES = 80


def _embedded(coords: Any, distance: str, table: Table) -> Floats:
    given = read_coordinates(coords, table, table.index)
    return Geometry.of(distance, given.values, given.epsilon).embed(given.values)


class Field(LatentRegression[FieldFit]):
    """After the coefficients come any sill, the range, any nugget, and the correlation's shape."""

    _fit_type = FieldFit
    _has_sill, _has_nugget = True, False
    #: The terms of the density's variances. The link's parameter 0 is the field's variance.
    _variance_terms: Sequence[Term] = ()

    @abstractmethod
    def _variances(self, sill: Any, nugget: Any) -> list[Any]:
        """Return the field's variance, and what else `_variance_terms` needs. Takes jets too."""

    @abstractmethod
    def _own_parameters(self, near: float) -> list[tuple[Parameter, float]]:
        """Return the sill and nugget with starts, given the covariance of very near sites."""

    @classmethod
    def _locator(cls, arguments: dict[str, Any]) -> Callable[[Table], Floats] | None:
        pairs, is_one = arguments.get("pairs"), arguments.get("replicates") is None
        if pairs is None or (is_one and not getattr(pairs, "_halo_depth", 0)):
            raise NeedsAllRows("Only pairs=Within(distance) or Nearest(k) split a field into tiles")
        distance = arguments.get("distance", "euclidean")
        return partial(_embedded, arguments["coords"], distance) if is_one else None

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        return [named_columns(arguments["replicates"], table)]

    def _reach(self) -> tuple[Floats, Floats, float]:
        """Return the corners of the sites' box, and a length that none of their pairs passes."""
        rule: Any = self._rule
        at = self._sites.points.coordinates
        return at.min(axis=0), at.max(axis=0), 1.001 * rule._radius(self._sites)

    def _build(
        self,
        formula: Any,
        data: Any,
        coords: Any,
        correlation: str,
        pairs: Any,
        distance: str,
        anisotropy: bool,
        replicates: Any,
        component: str,
        missing: str,
        trials: Any = None,
    ) -> None:
        check_choice("nugget", self._has_nugget, (True, False))
        usable, dataset = self._open(formula, data, trials), self._data
        self._given = given = read_coordinates(coords, dataset.table, dataset.row_labels)
        geometry = Geometry.of(distance, given.values, given.epsilon)
        embedded = geometry.embed(given.values)
        self._shape = CorrelationModel(correlation, geometry, embedded.shape[1], anisotropy)
        self._shape.check()
        self._replicates = None if replicates is None else dataset.vector(replicates, "replicates")
        self._replicates_name = replicates if isinstance(replicates, str) else None
        codes = np.zeros(dataset.size, int) if replicates is None else group_codes(self._replicates)
        self._keep_rows(codes, usable & ~np.isnan(embedded @ np.ones(embedded.shape[1])), missing)
        if isinstance(pairs, str) and pairs == "all":
            sizes = self._clusters.sizes
            check_pair_count(sizes @ (sizes - 1) // 2, MOST_WALKED)
        self._sites = self._arrange(embedded, geometry)
        self._rule = Multiscale(self._extents()) if pairs is None else pairs
        listed = select_pairs(self._rule, self._sites)
        coefficients, self._plain_fit = self._read_responses()
        self._take_sample(listed or select_pairs(Multiscale(), self._sites))
        self._link = self._shape.link(self._sites.points.coordinates, self._variance_terms)
        space = ParameterSpace(coefficients, [parameter for parameter, _ in self._parameters(1.0)])
        self._compose(space, listed, component, "none")

    def _arrange(self, embedded: Floats, geometry: Geometry) -> Sites:
        """Sort the rows in space, in a way that does not depend on their given order."""
        dataset, (rows, starts, _) = self._data, self._clusters
        columns = [dataset.response.column, *dataset.design.columns[1:2]]
        keys = sum(
            self._kept(column) * factor for column, factor in zip(columns, (1, np.e), strict=False)
        )
        points = Points(embedded.take(rows, axis=0), starts)
        order = points.spatial_order(np.asarray(keys))
        if points.reordered(order).repeats().any():
            # Sites at one place are now in the order of their values, on which no pair may depend.
            shuffle = np.random.default_rng(0).random(len(order))
            order = order[points.reordered(order).spatial_order(shuffle)]
        self._sort_within_clusters(order)
        sites = Sites(points.reordered(order), self._clusters.rows, dataset.size, geometry)
        if not self._has_nugget:
            self._refuse_coincident(sites)
        return sites

    def _refuse_coincident(self, sites: Sites) -> None:
        same = sites.coincident() if self._needs_distinct_sites else sites.rows[:0]
        if rows := across(
            "coincident", list(self._data.row_labels[same]), lambda x: max(x, key=len)
        ):
            raise InputError(
                f"Rows {listed(rows)} are at the same place, which needs a nugget above 0, and so "
                "nugget=True. If they are separate fields, say so with replicates=."
            )

    _needs_distinct_sites = True

    def _extents(self) -> Floats | None:
        """Return the axes' relative lengths, if they differ so much that the ranges may too."""
        lengths = self._sites.points.extent()
        lopsided = 0 < 4 * lengths.min() < lengths.max()
        return lengths / lengths[0] if self._shape.anisotropic and lopsided else None

    def _take_sample(self, listed: Any) -> None:
        """Keep some pairs with their distances, from which to find starting values."""
        first, second, _ = listed.take(slice(None, None, listed.count // 30_000 | 1))
        coordinates = self._sites.points.coordinates
        apart = self._sites.geometry.between(coordinates[first], coordinates[second])
        unit = typical("distance", np.median(apart[apart > 0]) if apart.any() else np.nan)
        if np.isnan(unit):
            raise InputError("Each pair's sites coincide, so no pair says anything of the range.")
        self._sample = first, second, apart
        self._shape = self._shape._replace(unit=float(unit))

    def _parameters(self, near: float) -> list[tuple[Parameter, float]]:
        own, (length, *shape) = self._own_parameters(near), self._shape.parameters()
        return [*own[: self._has_sill], length, *own[self._has_sill :], *shape]

    def _split(self, values: Any) -> tuple[Any, Any, Any]:
        """Return the sill, the nugget and the correlation's values, of those after Xβ's."""
        rest = list(values)
        sill = rest.pop(0) if self._has_sill else None
        return sill, rest.pop(1) if self._has_nugget else 0 * rest[0], rest

    def _link_values(self, values: list[Jet]) -> Sequence[Jet]:
        sill, nugget, rest = self._split(values)
        return [*self._variances(sill, nugget), *self._shape.link_values(rest)]

    def _latent(self, phi: Floats) -> tuple[Correlation, float, float]:
        """Return the field's correlation and variance, and the nugget, on the working scale."""
        sill, nugget, rest = self._split(phi[self._design.shape[1] :])
        return self._shape.at(np.array(rest)), float(self._variances(sill, nugget)[0]), nugget

    def _starts(self) -> list[Floats]:
        return [self._moment_start]

    def _covariances(self, first: Floats, second: Floats, weights: Floats, bins: Array) -> Floats:
        """Return each bin's latent covariance, from its pairs' scores and information."""
        return np.bincount(bins, first * second) / np.bincount(bins, weights)

    @cached_property
    def _moment_start(self) -> Floats:
        """Match the covariances of the sampled pairs, binned by distance."""
        (first, second, apart), shape = self._sample, self._shape
        scores, weights = self._site_scores(self._plain_fit, slice(None))
        edges = np.unique(np.quantile(apart, 1 - np.linspace(0, 1, 16)[1:-1] ** 2))
        bins = np.unique(np.searchsorted(edges, apart), return_inverse=True)[1]
        counts, information = np.bincount(bins), weights[first] * weights[second] + 1e-100
        found = self._covariances(scores[first], scores[second], information, bins)
        lags, rest = np.bincount(bins, apart) / counts / shape.unit, shape.parameters()
        unit_range = shape.at(np.array([start for _, start in rest]))
        ranges = np.geomspace(lags[lags > 0].min(), 10 * lags.max(), 40) / unit_range.reach(0.5)
        ranges = np.minimum(ranges, 0.9 * rest[0][0].domain.upper / shape.unit)
        curves = unit_range.of_units(lags / ranges[:, None])
        near = np.clip(curves @ (counts * found) / (curves**2 @ counts), *self._near_limits)
        best = int(((found - near[:, None] * curves) ** 2 @ counts).argmin())
        values = np.array([start for _, start in self._parameters(near[best])])
        values[int(self._has_sill)] = ranges[best]
        phi = np.append(self._plain_fit, values)
        coefficients = self._widened(self._plain_fit, self._family_at(phi), self._latent(phi)[1])
        phi[: len(coefficients)] = coefficients
        # The spherical function's kink at the range makes several maxima.
        starts = self._with_ranges(
            phi, [1, 0.5, 0.75, 1.4, 2] if shape.curve == "spherical" else [1]
        )
        if (extents := self._extents()) is not None:
            at = self.param_names.index("stretch[1]")
            phi[at : at + shape.axes - 1] = extents[1:]
            phi[len(coefficients) + self._has_sill] = (
                np.exp(np.log(self._sites.points.extent()).mean()) / shape.unit
            )
            starts += self._with_ranges(phi, [0.03, 0.15])
        return (
            starts[0]
            if len(starts) == 1
            else best_start(self._problem.objective, self._problem.space, starts)
        )

    def _with_ranges(self, phi: Floats, factors: list[float]) -> list[Floats]:
        is_range = np.arange(len(phi)) == len(self._plain_fit) + self._has_sill
        return [phi * np.where(is_range, factor, 1) for factor in factors]

    def _spare_starts(self) -> list[Floats]:
        values = np.array([start for _, start in self._parameters(0.9)])
        return self._with_ranges(np.append(self._moment_start[: -len(values)], values), [0.25, 1])

    def _level(self, phi: Floats) -> float:
        """Return the working mean that a fit to differences leaves out."""
        if self._composition.component != "difference":
            return 0.0
        return float(np.mean(self._working_y(self._y) - super()._predictor(phi)))

    def _predictor(self, phi: Floats) -> Floats:
        return super()._predictor(phi) + self._level(phi)

    def _new_predictor(self, design: Design, rows: int, phi: Floats) -> Floats:
        return super()._new_predictor(design, rows, phi) + self._level(phi)

    _near_limits = (0.05, 0.95)

    @cached_property
    def _copies(self) -> float:
        """The number of replicates of equal size that the data are worth."""
        return (
            1.0 if self._replicates is None else effective_count(self._clusters.sizes, pooled=True)
        )

    @property
    def _is_replicated(self) -> bool:
        return self._copies >= _FEWEST_REPLICATES - 1e-9

    def _dependence(self, space: ParameterSpace) -> Dependence:
        if self._is_replicated:
            return Independent(self._clusters.weights, count=self._copies)
        counted = self._rule._counted(self._sites) if isinstance(self._rule, PairRule) else None
        return Spatial(self._sites.points.coordinates, self._detached()._practical_range, counted)

    def _units(self) -> Array:
        return super()._units() if self._is_replicated else np.arange(self.nobs)

    def _sampler(self, phi: Floats, sites: Array | None = None) -> Sampler:
        """Return a sampler of all sites, or of some."""
        (correlation, variance, _), points = self._latent(phi), self._sites.points
        family, predictor, trials = self._family_at(phi), self._predictor(phi), self._trials
        if sites is not None:
            points, predictor = points.sample(sites), predictor[sites]
            trials = None if trials is None else trials[sites]
        nugget = family.noise if trials is None else 0.0
        effects = field_sampler(points, correlation, variance, nugget)
        return ResponseSampler(effects, replace(family, noise=0.0), predictor, trials)

    def _check_estimable(self, fixed: Constraints) -> None:
        if self._has_nugget and fixed.pinned().get(self.param_names.index("nugget")) == 0:
            self._refuse_coincident(self._sites)
        if self._composition.component != "difference":
            return
        levels = np.flatnonzero(np.equal(*extremes("design", self._design)))
        if free := [self.param_names[j] for j in levels if j not in fixed.pinned()]:
            raise FitError(
                f"Differences do not identify {listed(free)}. Remove it with '0 +', or fix it."
            )

    def _advice(self, error: FitError) -> str:
        first, second, apart = self._sample
        copies = (apart == 0) & (self._y[first] == self._y[second])
        if self._is_normal and copies.any():
            rows = np.sort(self._clusters.rows[[first[copies][0], second[copies][0]]])
            return (
                f" Rows {listed(self._data.row_labels[rows])} have the same place and value, so "
                "the objective grows without limit as the nugget falls. Drop repeated rows."
            )
        if not any(
            name.startswith(("range", "sill", "nugget", "stretch")) for name in error._names
        ):
            return ""
        return (
            " Either the paired sites show no spatial correlation, or it does not fade within "
            "their distances. Model any trend, choose other pairs, or fix the range or the nugget."
        )

    def _facts(self) -> list[tuple[str, str]]:
        shape = self._shape
        count = 1 if self._replicates is None else total("replicates", len(self._clusters.sizes))
        units = ", in km" * (shape.geometry.distance != "euclidean") + ", dates in days" * (
            self._given.has_dates
        )
        return [
            ("Response", self._data.response.describe()),
            ("Correlation", f"{FORMULAS[shape.curve]}; u = distance / range"),
            ("Distance", f"{shape.geometry.distance}{', anisotropic' * shape.anisotropic}{units}"),
            *([("Replicates", f"{count:,}")] if count > 1 else []),
            *self._pair_facts(),
        ]

    def _practical_range(self, phi: Floats) -> float:
        length = self._split(phi[self._design.shape[1] :])[2][0] * self._shape.unit
        return float(self._latent(phi)[0].reach(0.05) * length)

    def _notes(self, phi: Floats) -> list[str]:
        correlation, points = self._latent(phi)[0], self._sites.points
        reach = self._practical_range(phi)
        notes = [f"The practical range, where the correlation falls to 0.05, is {reach:.5g}."]
        sample = sample_of(points.coordinates, 20_000)
        scaled = correlation.in_ranges(
            Points(sample, points.starts), sample.min(axis=0)
        ).coordinates
        cells = (scaled - scaled.min(axis=0)) // correlation.reach(0.05)
        patches = round(self._copies) * (cell_labels(cells).max() + 1)
        if patches < _FEWEST_PATCHES and not self._is_replicated:
            notes.append(
                f"The field spans too few ranges for reliable intervals: the sites cover about "
                f"{patches} patches of that size, and {_FEWEST_PATCHES} are needed. The intervals "
                "may be too short, above all for the mean, the sill and the range."
            )
        if self._shape.geometry.sphere and correlation.shape == 0.5:
            notes.append("A smoothness above 0.5 needs distance='chordal'.")
        return notes
