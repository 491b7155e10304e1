"""What the auto-models share: their data, their sites and their pseudo-likelihood."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, cast

import numpy as np

from complik._common import FitError, Floats, InputError, listed
from complik._data.columns import Column, Survey
from complik._data.datasets import ArrayDataset, Dataset
from complik._data.design import Design, Standardized
from complik._data.rasters import RasterDataset
from complik._inference.dependence import Neighborly
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._models.lattice.auto_fit import AutoFit
from complik._native import core
from complik._objectives.pattern_sum import PatternSum
from complik._objectives.site_sum import SiteSum
from complik._parameters.constraints import Constraints
from complik._parameters.space import Parameter, ParameterSpace
from complik._parts import TURN, total
from complik._structure.lattice import Lattice
from complik._structure.layouts import Grid, cell_count
from complik._structure.neighbors import place


class AutoModel(Simulable[AutoFit]):
    """A model given by each site's law conditional on its neighbours."""

    _fit_type = AutoFit
    _binary: ClassVar[bool]
    _kernel: str

    @abstractmethod
    def _units(self, found: Survey, design: Standardized) -> tuple[float, float, Floats]:
        """Return the response's shift and scale, and working coefficients to start from."""

    @abstractmethod
    def _draw(self, mean: Floats, phi: Floats, rng: np.random.Generator) -> Floats:
        """Draw every cell's response, given its working Xβ, which is NaN outside the area."""

    @abstractmethod
    def _moments(self, eta: Floats, phi: Floats) -> tuple[Floats, Floats | float]:
        """Return the conditional means and variances, given working predictors."""

    @abstractmethod
    def _energies(self, sites: SiteSum, phi: Floats, mu: Floats, eta: Floats) -> Floats:
        """Return each cell's share of the joint log-density, less its normalising constant."""

    @abstractmethod
    def _deviances(self, y: Floats, eta: Floats, phi: Floats) -> Floats:
        """Return each site's share of the deviance."""

    @abstractmethod
    def _marginal_means(
        self, design: Design, shape: tuple[int, ...], phi: Floats, sweeps: int, seed: Any
    ) -> Floats:
        """Return each row's mean with its neighbours integrated out."""

    def _scale_parameters(self, scale: float) -> list[Parameter]:
        return []

    def _build(self, data: Dataset, neighbors: Any, ids: Any = None, missing: str = "drop") -> None:
        self._data, self._placement = data, place(neighbors, data, ids)
        layout, to_cells = self._placement.layout, self._placement.to_cells
        found, design = data.examine()
        p = len(data.design.names)
        self._is_constant = found.lowest[p] == found.highest[p]
        self._has_intercept = design.unit is not None
        shift, scale, start = self._units(found, design)
        offset = data.design.offset
        self._sites = SiteSum(
            self._kernel,
            layout,
            to_cells(data.response.column.rescaled(shift, scale)),
            [to_cells(column) for column in design.columns],
            None if offset is None else to_cells(offset.rescaled(0, scale)),
        )
        numbers = [f"[{k}]" for k in range(layout.directions)] if layout.directions > 1 else [""]
        others = [Parameter(f"dependence{k}", scale=1 / self._placement.weight) for k in numbers]
        scales = self._scale_parameters(scale)
        space = ParameterSpace(
            design.coefficients(data.design.names, shift, scale), others + scales
        )
        self._dependence = slice(p, p + layout.directions)
        self._start = np.concatenate([start, np.zeros(layout.directions), np.ones(len(scales))])
        objective = self._objective_of(self._sites)
        self._count_sites(objective, whole=found.complete == cell_count(layout) == data.size)
        data.apply_missing_rule(missing, self.n_dropped)
        dependence = Neighborly(layout, self._sites.response, self.nobs)
        self._problem = Problem(objective, space, dependence, self._starts, self._simulated)

    def _objective_of(self, sites: SiteSum) -> SiteSum | PatternSum:
        return PatternSum(sites) if self._binary and PatternSum.suits(sites) else sites

    def _count_sites(self, objective: SiteSum | PatternSum, whole: bool) -> None:
        layout, unplaced = self._sites.layout, self._placement.unplaced
        whole = whole and not unplaced and TURN.get() is None
        if whole and isinstance(layout, Grid):
            sites, self._islands = cell_count(layout), int(cell_count(layout) == 1)
        else:
            census = total(
                "census", lambda: np.array(core.take_census(layout, self._sites.response))
            )
            sites, self._islands = census.tolist()
        if sites == self._islands:
            raise InputError("No two sites are neighbours, so there is no dependence to estimate.")
        self.nobs = sites if whole else objective.count_terms(self._start)
        self.n_dropped = sites - self.nobs + unplaced
        if self.nobs == 0:
            raise InputError("Every site has a missing value, or a neighbour with one.")

    @classmethod
    def _from_arrays(
        cls, y: Any, X: Any, offset: Any, neighbors: Any, ids: Any, missing: str, **own: Any
    ) -> Self:
        model = cls.__new__(cls)
        model._configure(**own)
        model._build(ArrayDataset(y, X, cls._binary, offset), neighbors, ids, missing)
        return model

    @classmethod
    def _from_raster(
        cls,
        y: Any,
        covariates: Mapping[str, Any] | None,
        nodata: float | None,
        lattice: tuple[int, str, bool],
        missing: str,
        **own: Any,
    ) -> Self:
        build = partial(cls._on_raster, nodata, missing, own)
        rasters = [y, *(covariates.values() if isinstance(covariates, Mapping) else ())]
        if any(hasattr(x.data if hasattr(x, "dims") else x, "dask") for x in rasters):
            from complik._models.partitioned.from_raster import from_raster

            return cast(Self, from_raster(build, y, covariates, lattice))
        return build(y, covariates, lattice)

    @classmethod
    def _on_raster(
        cls, nodata: float | None, missing: str, own: Any, y: Any, covariates: Any, lattice: Any
    ) -> Self:
        """`lattice` is a `Lattice`, or the options of one."""
        model, data = cls.__new__(cls), RasterDataset(y, covariates, nodata, cls._binary)
        model._configure(**own)
        neighbors = lattice if isinstance(lattice, Lattice) else Lattice(data.shape, *lattice)
        model._build(data, neighbors, missing=missing)
        return model

    def _configure(self) -> None:
        """Take the model's own arguments."""

    def _check_estimable(self, fixed: Constraints) -> None:
        space = self._problem.space
        if self._is_constant and self._has_intercept and len(fixed.values) < space.size:
            raise FitError(
                f"The response {self._data.response.name!r} is constant, so there is no finite "
                f"estimate of {listed(space.names)}.",
                space.named(self._start),
            )

    @cached_property
    def _outside(self) -> Any:
        return self._sites.response.hidden()

    def _working_mean(self, design: Design, phi: Floats) -> Floats:
        """Return Xβ in each cell, on the working scale."""
        space, response = self._problem.space, self._sites.response
        mean = design.predictor(space.natural(phi)[: space.n_coefficients], self._data.shape)
        return self._placement.to_cells(
            Column(mean).rescaled(response.shift, response.scale)
        ).dense()

    def _completed(self, mean: Floats) -> Floats:
        """Give the average Xβ to cells that lack a covariate, and NaN to those outside the area.

        Any value would do: every term that the objective keeps is then as the model says.
        """
        mean = mean.copy()
        if self._outside is not None:
            mean[self._outside] = np.nan
        if (unknown := np.isnan(mean)).any():
            lacking = unknown if self._outside is None else unknown & ~self._outside
            mean[lacking] = mean[~unknown].mean() if not unknown.all() else 0
        return mean

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        y = self._draw(self._completed(self._working_mean(self._data.design, phi)), phi, rng)
        if self.n_dropped or self._outside is not None:
            y = np.where(np.isnan(self._sites.response.dense()), np.nan, y)
        return y

    def _present(self, y: Floats) -> Any:
        return self._data.wrap_response(self._placement.to_rows(y))

    def _sites_for(self, y: Floats) -> SiteSum:
        response = self._sites.response._replace(values=y, mask=self._outside, nodata=None)
        return replace(self._sites, response=response)

    def _objective_for(self, y: Floats) -> SiteSum | PatternSum:
        return self._objective_of(self._sites_for(y))

    def _log_joint(self, y: Floats, phi: Floats) -> float:
        if self.n_dropped:
            raise InputError("With missing values, the full likelihood is not at hand.")
        sites, independent = self._sites_for(y), phi.copy()
        independent[self._dependence] = 0
        shares = self._energies(sites, phi, sites.predictors(independent), sites.predictors(phi))
        return float(np.nansum(shares))

    def _predictors(self, design: Design, phi: Floats) -> Floats:
        """Return each row's working predictor given its observed neighbours."""
        sites = self._sites
        if design is not self._data.design:
            sites = replace(sites, covariates=[], offset=Column(self._working_mean(design, phi)))
            phi = phi[self._dependence.start :]
        eta = sites.predictors(phi)
        if self._outside is not None:
            eta[self._outside.ravel()] = np.nan
        return self._placement.to_rows(eta)

    def _facts(self) -> list[tuple[str, str]]:
        islands = f"; {self._islands:,} island{'s' * (self._islands > 1)}" if self._islands else ""
        return [
            ("Response", self._data.response.describe()),
            ("Sites", self._placement.description + islands),
        ]

    def _terms(self) -> dict[str, Any]:
        kept = ~np.isnan(self._sites.predictors(self._start))
        y = self._sites.response.rescaled(0, 1).dense().ravel()
        y = y[kept & ~np.isnan(y)]
        return {"components": ("full conditionals", self._binary), "rows": y}
