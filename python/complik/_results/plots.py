"""Drawing, on matplotlib, which is imported only when a plot is asked for."""

from typing import Any

import numpy as np

from complik._common import Floats


def axes_or_new(ax: Any) -> Any:
    """Return the given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def draw_map(
    ax: Any, values: Floats, points: Floats | None, label: str, centred: bool, **style: Any
) -> Any:
    """Draw an image, or coloured points if their coordinates are given."""
    ax = axes_or_new(ax)
    if centred:
        limit = np.nanquantile(np.abs(values), 0.995)
        style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, **style}
    if points is None:
        shown = ax.imshow(np.atleast_2d(values), **style)
        ax.set(xlabel="column", ylabel="row")
        ax.locator_params(integer=True)
    else:
        size = float(np.clip(2e4 / len(values), 1, 80))
        shown = ax.scatter(*points, c=values, **{"s": size, "linewidths": 0, **style})
        ax.set_aspect("equal")
    ax.figure.colorbar(shown, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=literal(label))
    return ax


def draw_profile(
    ax: Any,
    name: str,
    values: Floats,
    statistics: Floats,
    cutoff: float,
    level: float,
    **style: Any,
) -> Any:
    """Draw a profile, with the line that cuts off its interval."""
    ax = axes_or_new(ax)
    ax.plot(values, statistics, **style)
    ax.axhline(cutoff, color="grey", linestyle="--", label=f"{100 * level:g}% interval")
    ax.set(xlabel=literal(name), ylabel="adjusted ratio statistic")
    ax.legend(loc="upper center")
    return ax


def draw_residuals(ax: Any, fitted: Floats, residuals: Floats, **style: Any) -> Any:
    """Draw residuals, and their means in bins, which show a trend even if responses are binary."""
    across = "fitted mean"
    if np.ptp(fitted) <= 1e-9 * np.abs(fitted).max():
        fitted, across = np.arange(len(fitted)) * 1.0, "position"
    ax, order = axes_or_new(ax), np.argsort(fitted)
    shown = order[:: len(order) // 5000 + 1]
    ax.plot(fitted[shown], residuals[shown], ".", **{"color": "0.7", "markersize": 3, **style})
    edges = np.unique(np.quantile(fitted, np.linspace(0, 1, min(len(fitted) // 15 + 2, 13))[1:-1]))
    bins = np.unique(np.searchsorted(edges, fitted), return_inverse=True)[1]
    means = (np.bincount(bins, values) / np.bincount(bins) for values in (fitted, residuals))
    ax.plot(*means, "o-", label="means in bins")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlabel=across, ylabel="Pearson residual")
    ax.legend()
    return ax


def draw_matrix(ax: Any, matrix: Any, label: str, centred: bool, **style: Any) -> Any:
    """Draw a DataFrame as an image, with its labels."""
    ax = draw_map(ax, matrix.to_numpy(), None, label, centred, **style)
    rows, columns = ([literal(str(name)) for name in axis] for axis in matrix.axes)
    ax.set_xticks(range(len(columns)), columns, rotation=90 * (sum(map(len, columns)) > 40))
    for (i, j), value in np.ndenumerate(matrix.to_numpy() if max(matrix.shape) <= 8 else []):
        box = {"color": "white", "alpha": 0.7, "pad": 1, "linewidth": 0}
        ax.text(j, i, f"{value:.2f}", ha="center", va="center", fontsize="small", bbox=box)
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlabel="", ylabel="")
    return ax
