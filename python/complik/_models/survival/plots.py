"""Drawing survival curves and the checks of proportional hazards."""

from typing import Any

import numpy as np
import pandas as pd

from complik._common import Floats
from complik._results.plots import axes_or_new, literal

MOST_CURVES = 20
#: A Brownian bridge stays within this of 0 with probability 0.95.
_BRIDGE_LIMIT = 1.358


def _thinned(count: int, most: int = 4000) -> Any:
    """Pick evenly among more points than a figure can show."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def draw_survival(ax: Any, hazards: pd.DataFrame, reach: Floats) -> Any:
    """Draw each row's curve, with a band of this relative reach in the cumulative hazard."""
    ax, shown = axes_or_new(ax), _thinned(hazards.shape[1])
    times = hazards.columns[shown]
    origin = times[:1] if times.dtype.kind == "M" else pd.Index([min(0, times[0])])
    for label, hazard, own in zip(
        hazards.index, hazards.to_numpy()[:, shown], reach[:, shown], strict=True
    ):
        curves = [
            np.exp(-np.append(0, hazard * np.maximum(1 + side * own, 0))) for side in (0, 1, -1)
        ]
        (line,) = ax.step(origin.append(times), curves[0], where="post", label=literal(str(label)))
        ax.fill_between(
            origin.append(times),
            *curves[1:],
            step="post",
            alpha=0.2,
            color=line.get_color(),
            linewidth=0,
        )
    ax.set(xlabel="time", ylabel="survival", ylim=(0, 1.02))
    if len(hazards) <= MOST_CURVES:
        ax.legend(title="row or stratum")
    return ax


def draw_drift(ax: Any, local: pd.Series, estimate: float) -> Any:
    """Draw estimates of one coefficient at each event, with their running mean."""
    ax, local = axes_or_new(ax), local.sort_index(kind="stable")
    window = local.rolling(max(len(local) // 4, 2), center=True, min_periods=2)
    shown = _thinned(len(local))
    mean, half = window.mean().iloc[shown], (2 * window.std() / np.sqrt(window.count())).iloc[shown]
    ax.plot(local.iloc[shown], ".", color="grey", markersize=3, label="scaled Schoenfeld residuals")
    ax.plot(mean, label="running mean ± 2 errors")
    ax.fill_between(mean.index, mean - half, mean + half, alpha=0.25)
    ax.axhline(estimate, color="black", linestyle="--", linewidth=1, label="constant estimate")
    ax.set(xlabel="time", ylabel=literal(f"coefficient of {local.name}"))
    ax.legend()
    return ax


def draw_process(ax: Any, process: pd.DataFrame) -> Any:
    """Draw standardised score processes between a Brownian bridge's 95% limits."""
    ax = axes_or_new(ax)
    for name, values in process.iloc[_thinned(len(process))].items():
        ax.step(values.index, values, where="post", label=literal(name))
    ax.axhline(_BRIDGE_LIMIT, color="grey", linestyle="--", label="95% limits")
    ax.axhline(-_BRIDGE_LIMIT, color="grey", linestyle="--")
    ax.set(xlabel="time", ylabel="standardised score process")
    ax.legend()
    return ax
