"""Fits whose coefficients are log ratios."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from complik._common import Array, Floats, check_choice
from complik._results.fit import Fit
from complik._results.plots import axes_or_new, literal
from complik._results.summary import format_number


class RatioFit(Fit[Any]):
    """A fit that reports exp(coefficient) too."""

    _ratio: ClassVar[str] = "hazard ratio"
    _from_sums: ClassVar[tuple[str, ...]] = ("ratios",)
    _by_row = ("predict", "residuals")

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Return exp(coefficient): the hazard ratios, or the odds ratios of matched sets.

        Parameters
        ----------
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            ``ratio``, ``lower`` and ``upper``.
        """
        with np.errstate(over="ignore"):
            return np.exp(pd.concat([self.params.rename("ratio"), self.conf_int(level)], axis=1))

    def _linear_predictor(self, new_data: Any, kind: str) -> Any:
        check_choice("kind", kind, ("linear", "risk"))
        dataset, theta = self.model._data.dataset, self._estimate.solution.theta
        design, rows = (
            (dataset.design, dataset) if new_data is None else dataset.new_design(new_data)
        )
        # A design may begin with a constant column that has no coefficient.
        eta = design.predictor(
            np.append(np.zeros(len(design.names) - len(theta)), theta), rows.shape
        )
        return rows.wrap(eta if kind == "linear" else np.exp(eta), kind)

    @staticmethod
    def _deviances(martingale: Floats, event: Array) -> Floats:
        with np.errstate(divide="ignore"):
            squares = -2 * (martingale + np.log(np.where(event, 1 - martingale, 1)))
        return np.sign(martingale) * np.sqrt(np.maximum(squares, 0))

    def _cells(self, level: float) -> list[list[str]]:
        header, *rows = super()._cells(level)
        if self.cov_type is None:
            return [header, *rows]
        # The intervals are shown for the ratios, where readers look for them.
        ratios = self.ratios(level).to_numpy()
        shown = [
            [*row[:-2], *(format_number(x) * (row[0] != "Intercept") for x in own)]
            for row, own in zip(rows, ratios, strict=True)
        ]
        return [[*header[:-2], self._ratio, *(f"its {x}" for x in header[-2:])], *shown]

    def _plots(self) -> dict[str, Any]:
        return {"forest": self._plot_forest, **super()._plots()}

    def _plot_forest(self, ax: Any, level: float = 0.95, **style: Any) -> Any:
        table = self.ratios(level).drop("Intercept", errors="ignore")
        ax, places = axes_or_new(ax), -np.arange(len(table))
        reach = np.abs(table[["lower", "upper"]].to_numpy().T - table["ratio"].to_numpy())
        ax.errorbar(table["ratio"], places, xerr=reach, **{"fmt": "s", "capsize": 3, **style})
        ax.axvline(1, color="grey", linestyle="--")
        ax.set_yticks(places, map(literal, table.index))
        ax.set(xscale="log", xlabel=f"{self._ratio}, with {100 * level:g}% interval")
        ax.xaxis.set_major_formatter("{x:g}")
        low, high = ax.get_xlim()
        shown = "123456789" if high < 10 * low else "25" * (high < 1000 * low)
        ax.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in shown))
        ax.set_ylim(0.5 - len(table), 0.5)
        return ax
