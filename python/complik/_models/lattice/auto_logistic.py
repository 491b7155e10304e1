"""The auto-logistic model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, logit

from complik._common import Floats, check_choice, generator
from complik._data.columns import Column, Survey
from complik._data.datasets import FormulaDataset
from complik._data.design import Design, Standardized
from complik._inference.solver import rough_maximum
from complik._models.lattice.auto_model import AutoModel
from complik._objectives.site_sum import SiteSum
from complik._simulation.binary_field import BinaryField

_KERNELS = {
    "traditional": "TraditionalAutoLogistic",
    "centered": "CenteredAutoLogistic",
    "symmetric": "SymmetricAutoLogistic",
}


class AutoLogistic(AutoModel):
    """Binary sites with logit P(y = 1 | neighbours) = Xβ + dependence · Σ w z (Besag 1974).

    The parameters are the coefficients and ``dependence``, the log odds ratio of two neighbours.

    Parameters
    ----------
    formula : str
        Such as ``"present ~ elevation + offset(effort)"``. The response is 0/1, boolean, or has
        two levels, of which the second counts as 1.
    data : pandas, polars or pyarrow table
    neighbors : Lattice, sparse matrix, or libpysal or networkx graph
        Weights must be symmetric.
    form : {"traditional", "centered", "symmetric"}
        A neighbour's z is y, y - expit(Xβ), or y - ½.
    ids : str or array_like, optional
        Each row's label in a labelled graph. The default is the data's index.
    missing : {"drop", "raise"}
        Whether a missing value drops the terms that need it, or is an error.
    """

    _binary = True

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        neighbors: Any,
        form: str = "traditional",
        ids: Any = None,
        missing: str = "drop",
    ) -> None:
        self._configure(form)
        self._build(FormulaDataset(formula, data, self._binary), neighbors, ids, missing)

    @classmethod
    def from_arrays(
        cls,
        y: Any,
        X: Any = None,
        *,
        neighbors: Any,
        form: str = "traditional",
        offset: Any = None,
        ids: Any = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays, which are not copied.

        Parameters
        ----------
        y : array_like
            One value for each site, flat or in the lattice's shape.
        X : array_like, optional
            Used as it is, with its columns named ``x0``, ``x1``, ... The default is an intercept.
        offset : array_like, optional
            Added to Xβ.
        neighbors, form, ids, missing
            As for `AutoLogistic`.

        Returns
        -------
        AutoLogistic
        """
        return cls._from_arrays(y, X, offset, neighbors, ids, missing, form=form)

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
        form: str = "traditional",
        missing: str = "drop",
    ) -> Self:
        """Build the model from rasters, which are not copied. It has an intercept.

        Parameters
        ----------
        y : numpy.ndarray, masked array or xarray.DataArray
            Two or three axes. Masked and nodata cells are outside the study area; NaN is a
            missing response inside it.
        covariates : mapping of str to array_like, optional
            Rasters of the same shape.
        nodata : float, optional
            The code for cells outside the study area. It may be NaN.
        order, boundary, directional
            As for `Lattice`.
        form, missing
            As for `AutoLogistic`.

        Returns
        -------
        AutoLogistic
        """
        lattice = (order, boundary, directional)
        return cls._from_raster(y, covariates, nodata, lattice, missing, form=form)

    def _configure(self, form: str = "traditional") -> None:
        check_choice("form", form, _KERNELS)
        self._form, self._kernel = form, _KERNELS[form]

    def _kind(self) -> str:
        return f"{super()._kind()} ({self._form})"

    def _criterion(self) -> str:
        return "pseudo-likelihood"

    def _units(self, found: Survey, design: Standardized) -> tuple[float, float, Floats]:
        p = len(design.mean)
        level = logit(np.clip(found.mean[p], 1e-4, 1 - 1e-4)) - found.mean[p + 1 :].sum()
        # The coefficients that come nearest to a constant, whether or not there is an intercept.
        self._constant = design.regress(design.mean) if design.unit is None else design.unit
        if self._form == "centered":
            trend = design.regress(found.covariance[:p, p] @ design.basis)
            self._trend = trend / (np.sqrt(trend @ design.second_moments @ trend) or 1)
        return 0.0, 1.0, level * self._constant

    def _starts(self) -> list[Floats]:
        return self._centered_starts if self._form == "centered" else [self._start]

    @cached_property
    def _centered_starts(self) -> list[Floats]:
        """Find one maximum, and look for others if the dependence there is strong.

        A site's field is about Xβ - strength · expit(Xβ). As the strength nears 4 that stops
        rising with Xβ, which may then lie low, high, in the middle, or stretch steeply across.
        """
        objective, degrees = self._problem.objective, self._sites.layout.degrees
        first = rough_maximum(objective.pilot() or objective, self._problem.space, self._start)
        if first is not None and first[self._dependence] @ degrees < 2.4:
            return [first]
        dependence = (
            np.full(len(degrees), 6 / degrees.sum()) if first is None else first[self._dependence]
        )
        guesses = [(-2, 0), (0, 0), (2, 0)]
        if len(self._trend) > 1:
            # Large patches can give the data's own trend the wrong sign, so both are tried.
            guesses += [(0, 1), (0, 5), (-1, 3), (1, 3), (-1, -3), (1, -3)]
        others = [level * self._constant + slope * self._trend for level, slope in guesses]
        return [
            self._start if first is None else first,
            *(np.append(beta, dependence) for beta in others),
        ]

    def _sampler(self, mean: Floats, phi: Floats, rng: np.random.Generator) -> BinaryField:
        # A site's field is its predictor when all its neighbours are 0.
        zeros = Column(np.array(0.0), self._outside)
        alone = replace(self._sites, response=zeros, covariates=[], offset=Column(mean))
        field = alone.predictors(phi[self._dependence])
        field[np.isnan(field)] = -np.inf
        return BinaryField(alone.layout, phi[self._dependence], field, rng)

    def _draw(self, mean: Floats, phi: Floats, rng: np.random.Generator) -> Floats:
        return self._sampler(mean, phi, rng).draw().reshape(mean.shape)

    def _moments(self, eta: Floats, phi: Floats) -> tuple[Floats, Floats]:
        chance = expit(eta)
        return chance, np.maximum(chance * expit(-eta), np.finfo(float).tiny)

    def _energies(self, sites: SiteSum, phi: Floats, mu: Floats, eta: Floats) -> Floats:
        field = self._sites_for(np.array(0.0)).predictors(phi)
        return sites.response.dense().ravel() * (field + eta) / 2

    def _deviances(self, y: Floats, eta: Floats, phi: Floats) -> Floats:
        return -2 * log_expit((2 * y - 1) * eta)

    def _marginal_means(
        self, design: Design, shape: tuple[int, ...], phi: Floats, sweeps: int, seed: Any
    ) -> Floats:
        known = self._working_mean(design, phi)
        mean = self._completed(known)
        chances = self._sampler(mean, phi, generator(seed)).means(sweeps)
        return self._placement.to_rows(np.where(np.isnan(known + mean).ravel(), np.nan, chances))
