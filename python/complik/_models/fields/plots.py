"""Maps and variograms of a fitted field."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from complik._common import InputError
from complik._results.plots import axes_or_new, draw_map, literal

if TYPE_CHECKING:
    from complik._models.fields.field_fit import FieldFit


def draw_variogram(fit: FieldFit, ax: Any, **style: Any) -> Any:
    """Draw the empirical variogram over the fitted one and its band."""
    options = {k: style.pop(k) for k in ("bins", "max_distance", "angle", "seed") if k in style}
    table, ax = fit.variogram(**options), axes_or_new(ax)
    label = "95% of simulated values"
    ax.fill_between(table.distance, table.lower, table.upper, alpha=0.2, linewidth=0, label=label)
    ax.plot(table.distance, table.fitted, **{"label": "fitted", **style})
    ax.plot(table.distance, table.empirical, "o", color="black", markersize=4, label="empirical")
    kind = "" if fit.model._is_normal else " of Pearson residuals"
    ax.set(xlabel="distance", ylabel=f"semivariance{kind}", xlim=(0, None), ylim=(0, None))
    ax.legend(loc="lower right")
    return ax


def draw_field(
    fit: FieldFit,
    kind: str,
    ax: Any,
    new_data: Any = None,
    coords: Any = None,
    replicates: Any = None,
    neighbors: int = 50,
    threshold: Any = None,
    replicate: Any = None,
    **style: Any,
) -> Any:
    """Draw a value at each place: over the first two coordinates, or along the only one."""
    model, given, design = fit.model, fit.model._given, fit.model._data.design
    on_sites, cells = new_data is None and coords is None, None
    if kind == "residuals" and not on_sites:
        raise InputError("Residuals belong to the fitted sites, so they take no new places.")
    if kind == "exceedance" and threshold is None:
        raise InputError("plot('exceedance') needs threshold=.")
    plain = design.is_constant and np.ndim(threshold) == 0
    if on_sites and plain and kind != "residuals" and model._replicates is None:
        low, high = np.nanmin(given.values, axis=0), np.nanmax(given.values, axis=0)
        if len(low) == 2 and (high > low).all():
            cells = np.maximum(200 * (high - low) / (high - low).max(), 2).astype(int)
            axes = np.meshgrid(*map(np.linspace, low, high, cells, strict=True))
            coords = np.column_stack([axis.ravel() for axis in axes])
            style = {"origin": "lower", "extent": np.c_[low, high].ravel(), **style}
    where = {"coords": coords, "replicates": replicates, "neighbors": neighbors}
    name = model._data.response.name
    if kind == "residuals":
        values, label = fit.residuals("loo"), "leave-one-out residual"
    elif kind == "exceedance":
        values, label = (
            fit.exceedance(threshold, new_data, **where),
            f"P({name} > {threshold if np.ndim(threshold) == 0 else 'threshold'})",
        )
    elif kind == "map":
        values, label = fit.predict(new_data, **where), f"mean of {name}"
    else:
        values = fit.krige(new_data, **where).latent_variance ** 0.5
        label = "standard deviation of the latent predictor"
    _, _, places, units = fit._targets(new_data, coords, replicates)
    shown = units == _unit_of(fit, replicate, units)
    values, points = np.asarray(values)[shown], places[shown].T
    if len(points) == 1:
        ax, order = axes_or_new(ax), np.argsort(points[0])
        ax.plot(points[0, order], values[order], "." if kind == "residuals" else "-", **style)
        ax.set(xlabel=literal(given.names[0]), ylabel=literal(label))
        return ax
    if cells is None:
        ax = draw_map(ax, values, points[:2], label, kind == "residuals", **style)
    else:
        ax = draw_map(ax, values.reshape(cells[::-1]), None, label, False, **style)
    ax.set(xlabel=literal(given.names[0]), ylabel=literal(given.names[1]))
    return ax


def _unit_of(fit: FieldFit, replicate: Any, units: Any) -> int:
    if replicate is None:
        return int(units[units >= 0].min(initial=units.max()))
    unit = int(fit._units_of(pd.Series([replicate]))[0])
    if unit < 0:
        raise InputError(f"The fitted data have no replicate {replicate!r}.")
    return unit
