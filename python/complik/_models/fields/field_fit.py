"""Predictions, residuals and plots of a fitted field."""

import numbers
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from complik._common import (
    Array,
    Floats,
    InputError,
    Seed,
    check_choice,
    check_count,
    generator,
    listed,
)
from complik._data.columns import ONES, as_column
from complik._data.coordinates import read_coordinates
from complik._data.datasets import NewRows
from complik._data.design import Design
from complik._data.tables import Table, aligned_rows, is_table, read_vector
from complik._models.fields.kriging import Kriging
from complik._models.fields.plots import draw_field, draw_variogram
from complik._models.fields.variogram import variogram
from complik._results.fit import Fit
from complik._structure.sites import Points

if TYPE_CHECKING:
    from complik._models.fields.base import Field

_MOST_NEIGHBORS = 500


class FieldFit(Fit["Field"]):
    """A fitted `GaussianField`, `ThresholdField` or `SpatialGLMM`."""

    model: Field
    _from_sums = ("practical_range", "anisotropy")

    @property
    def practical_range(self) -> float:
        """The distance at which the correlation function falls to 0.05."""
        return self.model._practical_range(self._estimate.solution.phi)

    @property
    def anisotropy(self) -> pd.DataFrame:
        """The longest and shortest ranges, their ratio, and the longest one's direction.

        The ``angle`` is in degrees, from the first coordinate's axis towards the second's. In three
        dimensions the ``dip`` rises from their plane. The errors come from the delta method.
        """
        model, phi = self.model, self._estimate.solution.phi
        if not model._shape.anisotropic:
            raise InputError("This field is isotropic. Build the model with anisotropy=True.")

        def ellipse(at: Floats) -> pd.Series:
            return pd.Series(model._shape.ellipse(model._split(at[model._design.shape[1] :])[2]))

        table = ellipse(phi).to_frame("estimate")
        if self.cov_type is not None:
            steps = [ellipse(phi + e) - ellipse(phi - e) for e in 1e-6 * np.eye(len(phi))]
            moves = pd.DataFrame(steps)
            slopes = moves.assign(angle=(moves.angle + 90) % 180 - 90).to_numpy() / 2e-6
            table["std_error"] = np.sqrt(
                (slopes * (self._estimate.covariance @ slopes)).sum(axis=0)
            )
        return table

    @cached_property
    def _kriging(self) -> Kriging:
        model, phi = self.model, self._estimate.solution.phi
        observed = model._working_y(model._y), model._trials
        given = model._sites.points, model._family_at(phi), observed, model._predictor(phi)
        correlation, sill, _ = model._latent(phi)
        return Kriging.given(correlation, sill, *given)

    def _targets(
        self, new_data: Any, coords: Any, replicates: Any
    ) -> tuple[Design, Any, Floats, Array]:
        """Return the places' design, what shapes their results, their coordinates and units."""
        model, data, given = self.model, self.model._data, self.model._given
        labels, table = model._replicates, None
        rows: Any
        if isinstance(new_data, str):
            raise InputError("The first argument is new_data, a table of new places.")
        if new_data is None and coords is None:
            design, rows, places = data.design, data, given.values
        else:
            if coords is None and not given.in_table:
                raise InputError(
                    "The model's coords were an array, so pass the new ones as coords=."
                )
            if isinstance(coords, numbers.Real):
                raise InputError("coords must have a row for each place.")
            if is_table(coords) and set((named := Table(coords)).names) >= set(given.names):
                coords = pd.DataFrame({name: named.column(name) for name in given.names}).set_axis(
                    named.index
                )
            design, rows = self._new_design(new_data, coords)
            table = Table(new_data) if is_table(new_data) else None
            index = pd.RangeIndex(rows.shape[0]) if rows.index is None else rows.index
            places = read_coordinates(
                given.names if coords is None else coords, table, index
            ).values
            if places.shape[1] != given.values.shape[1]:
                raise InputError(
                    f"coords needs {given.values.shape[1]} columns, as the model's has."
                )
            if labels is not None:
                if (which := model._replicates_name if replicates is None else replicates) is None:
                    raise InputError("Say which replicate each new place is in, with replicates=.")
                labels = read_vector(which, "replicates", table, index)
        units = np.zeros(len(places), int)
        if labels is not None:
            units = self._units_of(labels)
            if rows is not data and len(new := labels[labels.notna() & (units < 0)].unique()):
                raise InputError(f"The fitted data have no replicate {listed(new)}.")
        return design, rows, places, units

    def _units_of(self, labels: pd.Series) -> Array:
        """Number replicates as the fit does, with -1 for one that it lacks."""
        if (given := self.model._replicates) is None:
            raise InputError("This model has no replicates.")
        rows, starts, _ = self.model._clusters
        return pd.Index(given.iloc[rows[starts[:-1]]]).get_indexer(labels)

    def _new_design(self, new_data: Any, coords: Any) -> tuple[Design, NewRows]:
        data = self.model._data
        if new_data is not None:
            return data.new_design_as_given(new_data)
        if not data.design.is_constant:
            raise InputError("The model has covariates, so new places need new_data too.")
        index = coords.index if isinstance(coords, pd.DataFrame | pd.Series) else None
        return Design(data.design.names, [ONES] * len(data.design.names)), NewRows(
            (len(coords),), index
        )

    def _latent(
        self, new_data: Any, coords: Any, replicates: Any, neighbors: int
    ) -> tuple[Floats, Floats, Any]:
        """Return the working predictor's mean and variance, and what shapes results."""
        if check_count("neighbors", neighbors) > _MOST_NEIGHBORS:
            raise InputError(f"neighbors can be at most {_MOST_NEIGHBORS}.")
        model, estimate = self.model, self._estimate
        design, rows, places, units = self._targets(new_data, coords, replicates)
        places = model._sites.geometry.embed(places)
        predictor = model._new_predictor(design, len(places), estimate.solution.phi)
        kept = np.flatnonzero(~np.isnan(predictor + places.sum(axis=1)) & (units >= 0))
        kept = kept[np.argsort(units[kept], kind="stable")]
        mean, variance = np.full((2, len(places)), np.nan)
        if len(kept) == 0:
            return mean, variance, rows
        starts = np.searchsorted(units[kept], np.arange(len(model._clusters.starts)))
        count = min(neighbors, int(model._clusters.sizes.max()))
        field, left, seen = self._kriging.at(Points(places[kept], starts), count, model._design)
        if self.cov_type is not None and (p := len(design.columns)):
            # What the neighbours' residuals do not cancel of an error in the coefficients.
            given = np.column_stack(
                [np.broadcast_to(c.take(kept).dense(), len(kept)) for c in design.columns]
            )
            lever = given @ self._space.basis[:p, :p] / model._scale - seen
            left = left + ((lever @ estimate.covariance[:p, :p]) * lever).sum(axis=1)
        mean[kept], variance[kept] = predictor[kept] + field, left
        return mean, variance, rows

    def krige(
        self,
        new_data: Any = None,
        *,
        coords: Any = None,
        replicates: Any = None,
        neighbors: int = 50,
    ) -> pd.DataFrame:
        """Predict at new places from the nearest observations, with variances.

        The variances include the error in the coefficients, but not that in the covariance.

        Parameters
        ----------
        new_data : table or array, optional
            The places' covariates and coordinates, or after `from_arrays` a new X. The default is
            the model's own rows, those without a response too.
        coords, replicates : optional
            As the model takes them, if `new_data` does not hold them under the same names.
        neighbors : int
            How many observations each prediction uses, up to 500.

        Returns
        -------
        pandas.DataFrame
            ``mean`` and ``variance`` of a new response, or of one binomial trial; ``latent_mean``
            and ``latent_variance`` of Xβ plus the field, without the nugget.
        """
        model, family = self.model, self.model._family_at(self._estimate.solution.phi)
        mean, variance, rows = self._latent(new_data, coords, replicates, neighbors)
        level, spread = family.moments(mean, variance)
        columns = {
            "mean": model._shift + model._scale * level,
            "variance": model._scale**2 * family.response_variance(level, spread, 1),
            "latent_mean": model._shift + model._scale * mean,
            "latent_variance": model._scale**2 * variance,
        }
        return pd.DataFrame(columns, rows.index)

    def predict(
        self,
        new_data: Any = None,
        kind: str = "conditional",
        *,
        coords: Any = None,
        replicates: Any = None,
        neighbors: int = 50,
    ) -> Any:
        """Return the mean response, which for a binomial one is the chance of a success.

        Parameters
        ----------
        new_data : table or array, optional
            As `krige` takes it.
        kind : {"conditional", "marginal"}
            Given the nearby observations, or from the covariates alone.
        coords, replicates, neighbors
            As `krige` takes them.

        Returns
        -------
        pandas.Series or numpy.ndarray
        """
        check_choice("kind", kind, ("conditional", "marginal"))
        model, phi, data = self.model, self._estimate.solution.phi, self.model._data
        variance: Any
        if kind == "conditional":
            mean, variance, rows = self._latent(new_data, coords, replicates, neighbors)
        else:
            design, rows = (
                (data.design, data)
                if new_data is None and coords is None
                else self._new_design(new_data, coords)
            )
            mean, variance = model._new_predictor(design, rows.shape[0], phi), model._latent(phi)[1]
        level = model._family_at(phi).moments(mean, variance)[0]
        return rows.wrap(model._shift + model._scale * level, kind)

    def exceedance(
        self,
        threshold: Any,
        new_data: Any = None,
        *,
        coords: Any = None,
        replicates: Any = None,
        neighbors: int = 50,
    ) -> Any:
        """Return the probability that each place is above a threshold.

        Parameters
        ----------
        threshold : float or array_like
            For a `GaussianField`, a value of a new response. Otherwise a value of the local mean:
            a rate, or a probability such as a prevalence.
        new_data : table or array, optional
        coords, replicates, neighbors
            As `krige` takes them.

        Returns
        -------
        pandas.Series or numpy.ndarray
        """
        model, family = self.model, self.model._family_at(self._estimate.solution.phi)
        mean, variance, rows = self._latent(new_data, coords, replicates, neighbors)
        threshold = aligned_rows(threshold, rows.wrap(mean, ""))
        level = as_column(threshold, "threshold").dense()
        with np.errstate(all="ignore"):
            limit = family.link(model._working_y(level))
            if level.shape not in ((), mean.shape) or np.isnan(limit).any():
                raise InputError("threshold must be one possible mean, or one for each place.")
            spread = np.sqrt(variance + model._is_normal * family.noise)
            return rows.wrap(ndtr((mean - limit) / np.maximum(spread, 1e-300)), "exceedance")

    def residuals(self, kind: str = "pearson") -> Any:
        """Return each observation's residual.

        Parameters
        ----------
        kind : {"pearson", "response", "loo"}
            From the covariates' mean, standardised or raw; or standardised and from the prediction
            that the other observations give, which checks the covariance too.

        Returns
        -------
        pandas.Series or numpy.ndarray
            NaN in the dropped rows.
        """
        check_choice("kind", kind, ("pearson", "response", "loo"))
        model, phi = self.model, self._estimate.solution.phi
        field: Any = 0.0
        variance: Any = model._latent(phi)[1]
        if kind == "loo":
            field, variance, _ = self._kriging.among(self._kriging.points, self._kriging.others(50))
        mean, family = model._predictor(phi) + field, model._family_at(phi)
        found = model._residuals(family, mean, variance, kind != "response")
        return model._data.wrap(model._by_row(found), kind)

    def variogram(
        self,
        bins: int = 15,
        max_distance: float | None = None,
        angle: float | None = None,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """Return the empirical variogram of the residuals, beside the fitted one.

        The residuals are raw for a `GaussianField`, and otherwise Pearson's. Large data are thinned
        at random to about 200,000 pairs.

        Parameters
        ----------
        bins : int
        max_distance : float, optional
            The default is twice the practical range, but at most half the extent.
        angle : float, optional
            Keeps the pairs within 22.5° of this direction, measured as `anisotropy` does.
        seed : int or numpy.random.Generator

        Returns
        -------
        pandas.DataFrame
            ``distance``, ``pairs``, ``empirical`` and ``fitted``; and ``lower`` and ``upper``,
            between which 95% of the values simulated from the fit lie.
        """
        settings = check_count("bins", bins), max_distance, angle, generator(seed)
        return variogram(self.model, self._estimate.solution.phi, *settings)

    def plot(self, kind: str = "variogram", ax: Any = None, **options: Any) -> Any:
        """Draw the variogram, a map, or a parameter's profile.

        Parameters
        ----------
        kind : {"variogram", "map", "uncertainty", "exceedance", "residuals", "profile"}
            The maps show the kriged mean, the latent standard deviation, the probability above
            ``threshold=``, and the leave-one-out residuals.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            Those of `variogram`; or for a map those of `krige`, and ``replicate=`` to pick one.
            Without new places, a model that has no covariates is mapped on a grid. The rest go to
            matplotlib.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        maps = {
            k: partial(draw_field, self, k)
            for k in ("map", "uncertainty", "exceedance", "residuals")
        }
        return {"variogram": partial(draw_variogram, self), **maps, **super()._plots()}
