"""Flows at each time, and links' laws of delay."""

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from complik._common import Floats, InputError
from complik._data.columns import as_column, refuse_infinity
from complik._data.tables import is_reordering
from complik._results.fit import Fit
from complik._results.plots import axes_or_new, draw_matrix
from complik._structure.units import joint_codes, stable_order

if TYPE_CHECKING:
    from complik._models.networks.tomography import NetworkTomography


class NetworkFit(Fit["NetworkTomography"]):
    """A fitted `NetworkTomography`."""

    model: NetworkTomography

    @property
    def delays(self) -> pd.DataFrame:
        """Each link's probability of each delay."""
        if self.model._is_traffic:
            raise InputError("This needs model='delay'.")
        return pd.DataFrame(self.model._laws(self._estimate.solution.phi), self.model._columns)

    def predict(self, new_data: Any = None) -> pd.DataFrame:
        """Return the flows at each time: their means given its counts, kept from being negative.

        Parameters
        ----------
        new_data : array_like, optional
            Other counts on the same links. The default is the fitted ones.

        Returns
        -------
        pandas.DataFrame
            Times by flows. They add up to the counts, if flows that are not negative can.
        """
        model, theta = self.model, self._estimate.solution.theta
        if not model._is_traffic:
            raise InputError("Only model='traffic' predicts flows. See delays.")
        given = model._present(model._y) if new_data is None else new_data
        if (
            isinstance(given, pd.DataFrame)
            and model._labels is not None
            and is_reordering(given.columns, model._labels[1])
        ):
            given = given[model._labels[1]]
        counts, routing = as_column(given, "new_data").dense(), model._routing.toarray()
        refuse_infinity(counts, "new_data")
        if counts.ndim != 2 or counts.shape[1] != len(routing):
            raise InputError(f"new_data needs a column for each of the {len(routing)} links.")
        flows = _conditional_means(counts, routing, theta[:-1], theta[:-1] ** model._power)
        if flows.min(initial=0) < 0:
            spoiled = (flows < 0).any(axis=1) & ~(counts < 0).any(axis=1)
            flows[spoiled] = _fit_proportionally(
                np.maximum(flows[spoiled], 1e-3 * theta[:-1]), counts[spoiled], routing
            )
        index = given.index if isinstance(given, pd.DataFrame) else None
        return pd.DataFrame(flows, index, model._columns, copy=False)

    def plot(self, kind: str = "estimates", ax: Any = None, **options: Any) -> Any:
        """Draw the ``"estimates"`` of the rates or of the delays' laws, or a profile."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"estimates": self._plot_estimates, **super()._plots()}

    def _plot_estimates(self, ax: Any, **style: Any) -> Any:
        if not self.model._is_traffic:
            ax = draw_matrix(ax, self.delays, "probability", False, **{"vmin": 0, **style})
            ax.set(xlabel="delay", ylabel="link")
            return ax
        ax, table = axes_or_new(ax), self.to_frame()[:-1]
        if "lower" in table:
            ax.vlines(range(len(table)), table.lower, table.upper, color="0.6")
        ax.plot(table.estimate.to_numpy(), "o", **{"markersize": 4, **style})
        ax.set(xlabel="flow", ylabel="rate")
        ax.locator_params("x", integer=True)
        return ax


def _conditional_means(counts: Floats, routing: Floats, means: Floats, variances: Floats) -> Floats:
    """Times that lack the same links share one inverse."""
    spread, gaps = routing * variances, np.isnan(counts)
    covariance, pulls = spread @ routing.T, np.where(gaps, 0, counts - routing @ means)
    which = reduce(joint_codes, filter(np.any, gaps.T), np.zeros(len(counts), int))
    for times in np.split(stable_order(which), np.cumsum(np.bincount(which)))[:-1]:
        seen = ~gaps[times[0]]
        inverse = np.linalg.pinv(
            covariance * np.outer(seen, seen), 1e-15 * len(seen), hermitian=True
        )
        pulls[times] = pulls.take(times, axis=0) @ inverse
    return means + pulls @ spread


def _fit_proportionally(flows: Floats, counts: Floats, routing: Floats) -> Floats:
    """Rescale the flows on each link in turn, until they add up to its count."""
    for _ in range(300 if len(flows) else 0):
        for row, count in zip(routing, counts.T, strict=True):
            on = np.flatnonzero(row)
            flows[:, on] *= np.nan_to_num(
                count / np.maximum(flows[:, on] @ row[on], 1e-300), nan=1
            )[:, None]
        if np.nanmax(np.abs(flows @ routing.T - counts)) < 1e-7 * np.nanmax(counts):
            break
    return flows
