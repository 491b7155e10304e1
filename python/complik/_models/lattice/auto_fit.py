"""Predictions, residuals and maps of a fitted auto-model."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from complik._common import Floats, InputError, Seed, check_choice, check_count
from complik._data.columns import as_array, as_column
from complik._parts import needs_all_rows
from complik._results.fit import Fit
from complik._results.plots import draw_map
from complik._structure.layouts import Graph

if TYPE_CHECKING:
    from complik._models.lattice.auto_model import AutoModel


class AutoFit(Fit["AutoModel"]):
    """A fitted `AutoLogistic` or `AutoNormal`."""

    model: AutoModel
    _by_row = ("predict", "residuals")

    def predict(
        self, new_data: Any = None, kind: str | None = None, sweeps: int = 1000, seed: Seed = 0
    ) -> Any:
        """Return each site's mean, which for a binary response is its probability of a 1.

        Parameters
        ----------
        new_data : table, array or mapping of rasters, optional
            New covariates for the same sites, in the form that the model was given them.
        kind : {"conditional", "marginal"}, optional
            Given the observed neighbours, or with them integrated out. The default is the first
            for the fitted data and the second for new data.
        sweeps : int
            The Gibbs sweeps behind an auto-logistic model's marginal probabilities.
        seed : int or numpy.random.Generator
            For those sweeps.

        Returns
        -------
        array_like
            Shaped and labelled as the response. It is NaN where a needed value is missing.
        """
        if isinstance(new_data, str):
            raise InputError(f"The first argument is new_data. Write predict(kind={new_data!r}).")
        if new_data is not None or kind == "marginal":
            needs_all_rows("These predictions span the whole raster")
        data = self.model._data
        design, rows = (data.design, data) if new_data is None else data.new_design(new_data)
        kind = kind or ("conditional" if new_data is None else "marginal")
        check_choice("kind", kind, ("conditional", "marginal"))
        same_sites = rows.shape == data.shape and getattr(rows, "are_fitted", True)
        if not same_sites and (kind == "conditional" or self.model._binary):
            raise InputError(f"new_data needs a row for each of the {data.size:,} fitted sites.")
        return rows.wrap(self._means(kind, design, rows.shape, sweeps, seed), kind)

    def _means(self, kind: str, design: Any, shape: Any, sweeps: int, seed: Seed) -> Floats:
        model, phi = self.model, self._estimate.solution.phi
        if kind == "marginal":
            return model._marginal_means(design, shape, phi, check_count("sweeps", sweeps), seed)
        return model._moments(model._predictors(design, phi), phi)[0]

    def residuals(self, kind: str = "pearson") -> Any:
        """Return each site's residual from its conditional mean.

        Parameters
        ----------
        kind : {"pearson", "response", "deviance"}
            Divided by the conditional standard deviation, raw, or the signed root of the deviance.

        Returns
        -------
        array_like
            Shaped and labelled as the response. It is NaN where the site has no term.
        """
        return self.model._data.wrap(self._residuals(kind), kind)

    def _residuals(self, kind: str) -> Floats:
        check_choice("kind", kind, ("pearson", "response", "deviance"))
        model, phi = self.model, self._estimate.solution.phi
        y = model._data.response.column.dense().ravel()
        eta = model._predictors(model._data.design, phi)
        mean, variance = model._moments(eta, phi)
        if kind == "deviance":
            return np.copysign(np.sqrt(model._deviances(y, eta, phi)), y - mean)
        return y - mean if kind == "response" else (y - mean) / np.sqrt(variance)

    def plot(self, kind: str = "conditional", ax: Any = None, **options: Any) -> Any:
        """Draw a map, or a parameter's profile.

        Parameters
        ----------
        kind : {"conditional", "marginal", "residuals", "observed", "profile"}
            The two kinds of prediction, the Pearson residuals, the response, or as `Fit.plot`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            ``coords=`` gives each row's (x, y), which a graph needs. ``layer=`` picks a slice of
            a 3-D lattice along its first axis. The rest go to matplotlib.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        kinds = ("conditional", "marginal", "residuals", "observed")
        return {**{kind: partial(self._map, kind) for kind in kinds}, **super()._plots()}

    def _map(self, kind: str, ax: Any, coords: Any = None, layer: int = 0, **style: Any) -> Any:
        data, placement = self.model._data, self.model._placement
        layout, points = placement.layout, None
        if "name" in style:
            raise InputError("name= is for plot('profile').")
        if coords is not None:
            points = as_column(as_array(coords, "coords"), "coords").dense().T
            if points.shape != (2, data.size):
                raise InputError(f"coords must have {data.size:,} rows and two columns.")
        elif isinstance(layout, Graph) and layout.positions is None:
            raise InputError("A graph has no geometry. Pass each row's (x, y) as coords=.")
        elif len(layout.shape) == 3 and check_count("layer", layer, 0) >= layout.shape[0]:
            raise InputError(f"layer must be below {layout.shape[0]}.")
        if kind == "residuals":
            values, label = self._residuals("pearson"), "Pearson residual"
        elif kind == "observed":
            values, label = data.response.column.dense().ravel(), data.response.name
        else:
            values = self._means(kind, data.design, data.shape, 1000, 0)
            label = (
                f"{kind} {'probability' if self.model._binary else 'mean'} of {data.response.name}"
            )
        if points is None:
            values = placement.to_cells(as_column(values, label)).dense()
            values = values[layer] if values.ndim == 3 else values
            if isinstance(layout, Graph) and layout.positions is not None:
                points = np.array([layout.positions[-1], -layout.positions[-2]], dtype=float)
        return draw_map(ax, values, points, label, kind == "residuals", **style)
