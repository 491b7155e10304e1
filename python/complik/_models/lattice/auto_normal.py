"""The auto-normal, or conditional autoregressive, model."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from complik._common import Floats
from complik._data.columns import Survey
from complik._data.datasets import FormulaDataset
from complik._data.design import Design, Standardized
from complik._models.lattice.auto_model import AutoModel
from complik._objectives.site_sum import SiteSum
from complik._parameters.domains import POSITIVE
from complik._parameters.space import Parameter
from complik._simulation.gaussian_field import GaussianField
from complik._structure.layouts import Grid


class AutoNormal(AutoModel):
    """Normal sites whose mean given the rest is μ + dependence · Σ w (y - μ), with μ = Xβ.

    The parameters are the coefficients, ``dependence`` and the conditional variance ``sigma2``
    (Besag 1974, 1975).

    Parameters
    ----------
    formula : str
        Such as ``"yield ~ nitrogen"``.
    data : pandas, polars or pyarrow table
    neighbors : Lattice, sparse matrix, or libpysal or networkx graph
        Weights must be symmetric.
    ids : str or array_like, optional
        Each row's label in a labelled graph. The default is the data's index.
    missing : {"drop", "raise"}
        Whether a missing value drops the terms that need it, or is an error.
    """

    _binary = False
    _kernel = "AutoNormal"

    def __init__(
        self, formula: str, data: Any, *, neighbors: Any, ids: Any = None, missing: str = "drop"
    ) -> None:
        self._build(FormulaDataset(formula, data, self._binary), neighbors, ids, missing)

    @classmethod
    def from_arrays(
        cls,
        y: Any,
        X: Any = None,
        *,
        neighbors: Any,
        offset: Any = None,
        ids: Any = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays, which are not copied.

        Parameters
        ----------
        y, X, offset
            As for `AutoLogistic.from_arrays`.
        neighbors, ids, missing
            As for `AutoNormal`.

        Returns
        -------
        AutoNormal
        """
        return cls._from_arrays(y, X, offset, neighbors, ids, missing)

    @classmethod
    def from_raster(
        cls,
        y: Any,
        covariates: Mapping[str, Any] | None = None,
        nodata: float | None = None,
        order: int = 1,
        *,
        boundary: str = "free",
        directional: bool = False,
        missing: str = "drop",
    ) -> Self:
        """Build the model from rasters, which are not copied. It has an intercept.

        Parameters
        ----------
        y, covariates, nodata, order, boundary, directional, missing
            As for `AutoLogistic.from_raster`.

        Returns
        -------
        AutoNormal
        """
        return cls._from_raster(y, covariates, nodata, (order, boundary, directional), missing)

    def _criterion(self) -> str:
        return "pseudo-likelihood"

    def _units(self, found: Survey, design: Standardized) -> tuple[float, float, Floats]:
        return design.least_squares(found)

    def _scale_parameters(self, scale: float) -> list[Parameter]:
        return [Parameter("sigma2", POSITIVE, scale**2)]

    def _field(self, phi: Floats) -> GaussianField:
        layout = self._sites.layout  # A tile's halo counts as part of its field.
        layout = replace(layout, before=(), after=()) if isinstance(layout, Grid) else layout
        return GaussianField(layout, phi[self._dependence], self._outside)

    def _notes(self, phi: Floats) -> list[str]:
        if self._field(phi).exists():
            return []
        return [
            "No joint law has these conditionals: the dependence is beyond the range in which the "
            "precision matrix is positive definite. The standard errors are doubtful, and "
            "simulate() will refuse. A trend that the covariates miss is a common cause."
        ]

    def _draw(self, mean: Floats, phi: Floats, rng: np.random.Generator) -> Floats:
        response = self._sites.response
        y = mean + math.sqrt(phi[-1]) * self._field(phi).draw(rng)
        return response.shift + response.scale * y

    def _moments(self, eta: Floats, phi: Floats) -> tuple[Floats, float]:
        response = self._sites.response
        return response.shift + response.scale * eta, response.scale**2 * phi[-1]

    def _energies(self, sites: SiteSum, phi: Floats, mu: Floats, eta: Floats) -> Floats:
        y = sites.response.dense().ravel()
        return -(y - mu) * (y - eta) / (2 * phi[-1])

    def _deviances(self, y: Floats, eta: Floats, phi: Floats) -> Floats:
        mean, variance = self._moments(eta, phi)
        return (y - mean) ** 2 / variance

    def _marginal_means(
        self, design: Design, shape: tuple[int, ...], phi: Floats, sweeps: int, seed: Any
    ) -> Floats:
        space = self._problem.space
        mean = design.predictor(space.natural(phi)[: space.n_coefficients], shape)
        hidden = self._data.response.column.hidden() if shape == self._data.shape else None
        return (mean if hidden is None else np.where(hidden, np.nan, mean)).ravel()
