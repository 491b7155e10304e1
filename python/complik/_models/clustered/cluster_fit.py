"""Predictions, residuals and plots of a regression on clusters."""

from typing import TYPE_CHECKING, Any

import numpy as np

from complik._common import Floats, InputError, check_choice
from complik._results.fit import Fit
from complik._results.plots import draw_residuals

if TYPE_CHECKING:
    from complik._models.regression import Regression


class ClusterFit(Fit["Regression[Any]"]):
    """A fitted regression on clusters."""

    model: Regression[Any]
    _by_row = ("predict", "residuals")

    def _new_predictor(self, new_data: Any) -> tuple[Floats, Any]:
        """Return the working predictor of new rows or the model's own, and what shapes results."""
        if isinstance(new_data, str):
            raise InputError(f"The first argument is new_data. Write predict(kind={new_data!r}).")
        data = self.model._data
        design, rows = (
            (data.design, data) if new_data is None else data.new_design_as_given(new_data)
        )
        return self.model._new_predictor(design, rows.shape[0], self._estimate.solution.phi), rows

    def predict(self, new_data: Any = None, kind: str = "marginal") -> Any:
        """Return each row's mean response, which for a binary one is the probability of a 1.

        Parameters
        ----------
        new_data : table or array, optional
            New covariates, in the form that the model was given them.
        kind : {"marginal", "linear"}
            The mean, or the linear predictor.

        Returns
        -------
        pandas.Series or numpy.ndarray
            An ordinal response's prediction is a DataFrame of each level's probability.
        """
        check_choice("kind", kind, ("marginal", "linear"))
        (predictor, rows), model = self._new_predictor(new_data), self.model
        if kind == "linear":
            return rows.wrap(model._shift + model._scale * predictor, kind)
        return model._prediction(predictor, self._estimate.solution.phi, rows)

    def _mean_and_variance(self) -> tuple[Floats, Floats]:
        phi = self._estimate.solution.phi
        return self.model._moments(self.model._predictor(phi), phi)

    def residuals(self, kind: str = "pearson") -> Any:
        """Return each response less its marginal mean.

        Parameters
        ----------
        kind : {"pearson", "response"}
            Divided by the standard deviation, or raw. Ordinal levels count as 0, 1, 2 and so on.

        Returns
        -------
        pandas.Series or numpy.ndarray
            NaN in the dropped rows.
        """
        check_choice("kind", kind, ("pearson", "response"))
        mean, variance = self._mean_and_variance()
        values = (self.model._y - mean) / (np.sqrt(variance) if kind == "pearson" else 1)
        return self.model._data.wrap(self.model._by_row(values), kind)

    def plot(self, kind: str = "residuals", ax: Any = None, **options: Any) -> Any:
        """Draw the Pearson residuals against the fitted means, or a parameter's profile.

        Parameters
        ----------
        kind : {"residuals", "profile"}
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            As `Fit.plot` takes them. The rest go to matplotlib.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"residuals": self._plot_residuals, **super()._plots()}

    def _plot_residuals(self, ax: Any, **style: Any) -> Any:
        mean, variance = self._mean_and_variance()
        return draw_residuals(ax, mean, (self.model._y - mean) / np.sqrt(variance), **style)
