"""Return levels and extremal coefficients of a fitted max-stable field."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from complik._common import Floats, InputError, check_choice, check_level
from complik._data.columns import as_column
from complik._inference.laws import critical_value
from complik._models.extremes.gev import GevMargins, from_gumbel
from complik._parameters.jets import Jet
from complik._results.fit import Fit
from complik._results.plots import axes_or_new
from complik._structure.pairs import check_pair_count

if TYPE_CHECKING:
    from complik._models.extremes.max_stable import MaxStableField


class ExtremeFit(Fit["MaxStableField"]):
    """A fitted `MaxStableField`."""

    model: MaxStableField

    @property
    def _gev(self) -> GevMargins:
        if self.model._gev is None:
            raise InputError("This needs fitted margins. Build the model with margins='gev'.")
        return self.model._gev

    @property
    def _values(self) -> Floats:
        return self._estimate.solution.phi[self._space.n_coefficients :]

    def _margins(self, new_data: Any) -> tuple[list[Jet], list[Floats], Any]:
        """Return the location, log scale and shape of some places, their designs, and labels."""
        sites, labels = self.model._observed.shape[1], self.model._labels
        places = self._gev.last_year(sites) if new_data is None else new_data
        designs, offsets, index = self._gev.new_designs(places)
        if new_data is None:
            index = pd.RangeIndex(sites) if labels is None else labels[1]
        parts = np.split(self._estimate.solution.theta, np.cumsum([x.shape[1] for x in designs]))
        values = [x @ b + more for x, b, more in zip(designs, parts, offsets, strict=False)]
        return Jet.variables(values), designs, index

    def predict(self, new_data: Any = None) -> pd.DataFrame:
        """Return the GEV law at some places.

        Parameters
        ----------
        new_data : table, optional
            The variables of the formulas. The default is the fitted sites, in the last year.

        Returns
        -------
        pandas.DataFrame
            ``loc``, ``scale`` and ``shape``. A positive shape is a heavy tail.
        """
        (loc, log_scale, shape), _, index = self._margins(new_data)
        columns = {"loc": loc.value, "scale": np.exp(log_scale.value), "shape": shape.value}
        return pd.DataFrame(columns, index)

    def return_level(
        self, period: float, new_data: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the value that a year's maximum passes with probability 1 / period.

        Parameters
        ----------
        period : float
            In years, above 1.
        new_data : table, optional
            As `predict` takes it.
        level : float
            The coverage of the intervals, which come from the delta method.

        Returns
        -------
        pandas.DataFrame
            ``estimate``, and if the fit has errors ``std_error``, ``lower`` and ``upper``.
        """
        check_level(level)
        years = as_column(period, "period").dense()
        if years.ndim or not 1 < years < np.inf:
            raise InputError(f"period must be a number of years above 1, not {period!r}.")
        (loc, log_scale, shape), designs, index = self._margins(new_data)
        rise = log_scale.exp() * from_gumbel(-np.log(-np.log1p(-1 / years)), shape)
        found = loc + rise
        table = pd.DataFrame({"estimate": found.value}, index)
        if self.cov_type is None:
            return table
        p = self._space.n_coefficients
        slopes = np.hstack([x * found.first[k][:, None] for k, x in enumerate(designs)])
        error = np.sqrt((slopes @ self._estimate.natural_covariance[:p, :p] * slopes).sum(axis=1))
        half = critical_value(level, self._estimate.variance.df) * error
        # A high quantile's error grows with its height, so the interval is formed on a log scale.
        height = np.abs(rise.value) + np.exp(log_scale.value)
        lower, upper = (found.value + height * np.expm1(side * half / height) for side in (-1, 1))
        return table.assign(std_error=error, lower=lower, upper=upper)

    def residuals(self, kind: str = "gumbel") -> Any:
        """Return the maxima on a common scale.

        Parameters
        ----------
        kind : {"gumbel", "frechet", "uniform"}
            The law that they should then have.

        Returns
        -------
        array_like
            Shaped and labelled as Y.
        """
        check_choice("kind", kind, ("gumbel", "frechet", "uniform"))
        model, gev = self.model, self.model._gev
        if gev is not None:
            x = gev.to_gumbel(model._y, self._estimate.solution.phi)
        elif model._margins == "empirical":
            x = -np.log(-np.log(model._uniforms()[model._observed]))
        else:
            x = np.log(model._y)
        return model._present({"gumbel": x, "frechet": np.exp(x)}.get(kind, np.exp(-np.exp(-x))))

    def extremal_coefficient(self, distance: Any) -> Any:
        """Return the number of independent sites, from 1 to 2, that a pair of sites is worth.

        Parameters
        ----------
        distance : array_like
            For Smith's model, whose dependence has a direction, lags along the last axis.

        Returns
        -------
        float or numpy.ndarray
        """
        process, lags = self.model._process, as_column(distance, "distance").dense()
        if process.name != "smith":
            dependence = process.at_distance(self._values, np.abs(lags))
        elif lags.shape[-1:] == (process.axes,):
            dependence = process.dependence(self._values, lags, 0 * lags)
        else:
            raise InputError(f"Smith's model needs lags with {process.axes} coordinates each.")
        return process.extremal_coefficient(self._values, dependence)[()]

    def madogram(self) -> pd.DataFrame:
        """Return each pair's extremal coefficient, from its F-madogram and from the fit.

        Returns
        -------
        pandas.DataFrame
            The sites' positions ``first`` and ``second``; ``distance``, ``empirical``, ``fitted``.
        """
        model, process = self.model, self.model._process
        used = np.sort(model._sites.rows)
        check_pair_count(len(used) * (len(used) - 1) // 2, 10**7)
        first, second = used[np.array(np.triu_indices(len(used), 1))]
        ends = model._coordinates[first], model._coordinates[second]
        fitted = process.extremal_coefficient(self._values, process.dependence(self._values, *ends))
        columns = {"first": first, "second": second, "distance": process.geometry.between(*ends)}
        return pd.DataFrame(columns).assign(empirical=model._madogram(first, second), fitted=fitted)

    def plot(self, kind: str = "madogram", ax: Any = None, **options: Any) -> Any:
        """Draw the extremal coefficient against the madogram, return levels, or a profile.

        Parameters
        ----------
        kind : {"madogram", "return-level", "profile"}
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            Return levels take ``site=``, a position, and ``level=``. The rest go to matplotlib.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        own = {"madogram": self._plot_madogram, "return-level": self._plot_return_level}
        return own | super()._plots()

    def _plot_madogram(self, ax: Any, **style: Any) -> Any:
        pairs, ax = self.madogram().sort_values("distance"), axes_or_new(ax)
        shown = pairs[:: len(pairs) // 5000 + 1]
        means = pairs.groupby(np.arange(len(pairs)) * 15 // len(pairs)).mean()
        ax.plot(shown.distance, shown.empirical, ".", color="0.75", markersize=2, label="pairs")
        marker = "." if self.model._process.name == "smith" else "-"
        ax.plot(
            shown.distance, shown.fitted, marker, **{"markersize": 2, "label": "fitted", **style}
        )
        ax.plot(means.distance, means.empirical, "o", color="black", label="means in bins")
        ax.set(xlabel="distance", ylabel="extremal coefficient", xlim=(0, None))
        ax.legend()
        return ax

    def _plot_return_level(self, ax: Any, site: int = 0, level: float = 0.95, **style: Any) -> Any:
        sites = self.model._observed.shape[1]
        check_choice("site", site, range(sites))
        place, periods = self._gev.last_year(sites).iloc[[site]], np.geomspace(1.02, 500, 40)
        table = pd.concat([self.return_level(period, place, level) for period in periods])
        ax = axes_or_new(ax)
        if "lower" in table:
            label = f"{100 * level:g}% interval"
            ax.fill_between(periods, table.lower, table.upper, alpha=0.2, linewidth=0, label=label)
        ax.plot(periods, table.estimate, **{"label": "fitted", **style})
        x = np.sort(np.asarray(self.residuals())[self.model._observed[:, site], site])
        loc, log_scale, shape = self._margins(place)[0]
        seen = loc.value + np.exp(log_scale.value) * from_gumbel(x, shape).value
        waits = (len(x) + 1) / np.arange(len(x), 0, -1)
        ax.plot(waits, seen, "o", color="black", markersize=4, label="observed, less any trend")
        ax.set(xscale="log", xlabel="return period", ylabel=f"return level at site {site}")
        ax.legend(loc="upper left")
        return ax
