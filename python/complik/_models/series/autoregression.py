"""Gaussian autoregressions, by conditional or pairwise likelihood."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from complik._common import FitError, Floats, InputError, check_choice, check_count, check_level
from complik._data.columns import ONES, Column
from complik._data.datasets import Arrays, Dataset, open_dataset
from complik._data.sequences import in_order
from complik._inference.dependence import Independent, Serial
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._objectives.base import Objective
from complik._objectives.link import Link
from complik._objectives.mapped import Mapped
from complik._objectives.pair_sum import Density, PairSum, Part, Responses
from complik._objectives.row_sum import RowSum
from complik._objectives.site_sum import SiteSum
from complik._parameters.domains import POSITIVE
from complik._parameters.jets import Jet
from complik._parameters.space import Coefficients, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._results.plots import axes_or_new
from complik._simulation.autoregression import Deviations, autocovariances, companion
from complik._structure.layouts import Grid
from complik._structure.pairs import MOST_LISTED, PairList, check_pair_count
from complik._structure.units import UnitWeights

_MOST_ORDER = 200


def _with_intercept(values: list[Jet]) -> list[Jet]:
    mean, *ar, variance = values
    return [mean * (1 - sum(ar)), *ar, variance]


class AutoregressionFit(Fit["Autoregression"]):
    """A fitted `Autoregression`."""

    def _one_step(self) -> Floats:
        y, (mean, *ar, _) = self.model._y, self._estimate.solution.theta
        return np.append(np.full(len(ar), np.nan), mean + np.convolve(y[:-1] - mean, ar, "valid"))

    def predict(self, new_data: Any = None) -> Any:
        """Return each value's prediction from those before it. For the future, see `forecast`."""
        if new_data is not None:
            raise InputError("An autoregression takes no new data. Use forecast(steps).")
        return self.model._data.wrap(self._one_step(), "prediction")

    def residuals(self, kind: str = "response") -> Any:
        """Return the one-step errors, raw or with ``kind="pearson"`` standardised."""
        check_choice("kind", kind, ("response", "pearson"))
        scale = self._estimate.solution.theta[-1] ** (0.5 * (kind == "pearson"))
        return self.model._data.wrap((self.model._y - self._one_step()) / scale, kind)

    def forecast(self, steps: int = 10, level: float = 0.95) -> pd.DataFrame:
        """Return the law of the next values, taking the parameters as known.

        Parameters
        ----------
        steps : int
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            ``mean``, ``std_error``, ``lower`` and ``upper``, by steps ahead.
        """
        check_level(level)
        theta, y = self._estimate.solution.theta, self.model._y
        p, move = len(theta) - 2, companion(theta[1:-1])
        y = np.append(np.full(p, theta[0]), y)  # In case no stretch is complete.
        end = np.flatnonzero(np.convolve(np.isnan(y), np.ones(p), "valid") == 0)[-1] + p
        state, spread, found = y[end - p : end][::-1] - theta[0], np.zeros((p, p)), []
        # Kalman's filter takes in whatever was seen after the last complete stretch.
        for value in np.append(y[end:] - theta[0], np.full(check_count("steps", steps), np.nan)):
            state, spread = move @ state, move @ spread @ move.T
            spread[0, 0] += theta[-1]
            found.append((theta[0] + state[0], spread[0, 0] ** 0.5))
            if not np.isnan(value):
                gain = spread[0] / spread[0, 0]
                state, spread = (
                    state + gain * (value - state[0]),
                    spread - np.outer(gain, spread[0]),
                )
        table = pd.DataFrame(
            found[-steps:], pd.RangeIndex(1, steps + 1, name="step"), ["mean", "std_error"]
        )
        half = special.ndtri((1 + level) / 2) * table.std_error
        return table.assign(lower=table["mean"] - half, upper=table["mean"] + half)

    def plot(self, kind: str = "forecast", ax: Any = None, **options: Any) -> Any:
        """Draw a forecast, which takes ``steps=`` and ``level=``, or a profile."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"forecast": self._plot_forecast, **super()._plots()}

    def _plot_forecast(self, ax: Any, steps: int = 20, level: float = 0.95, **style: Any) -> Any:
        table, y, ax = self.forecast(steps, level), self.model._y, axes_or_new(ax)
        past, ahead = np.arange(len(y))[-10 * steps :], len(y) - 1 + table.index
        ax.plot(past, y[past], color="black", linewidth=1)
        ax.plot(ahead, table["mean"], **{"label": "forecast", **style})
        ax.fill_between(
            ahead, table.lower, table.upper, alpha=0.2, label=f"{100 * level:g}% interval"
        )
        ax.set(xlabel="position", ylabel="value")
        ax.legend()
        return ax


class Autoregression(Simulable[AutoregressionFit]):
    """y[t] - mean = Σ ar[k] (y[t - k] - mean) + noise of variance sigma2. Use `from_arrays`."""

    _fit_type = AutoregressionFit

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError("Use Autoregression.from_arrays(y, order=...).")

    @classmethod
    def from_arrays(
        cls, y: Any, order: int = 1, likelihood: str = "conditional", missing: str = "drop"
    ) -> Self:
        """Build the model from evenly spaced values.

        Parameters
        ----------
        y : array_like
            A missing value drops only the terms that need it.
        order : int
            Up to 200.
        likelihood : {"conditional", "pairwise"}
            Of each value given the `order` before it; or of all pairs at most that far apart, which
            keeps more of a series with gaps, and needs it to be stationary.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        Autoregression
        """
        check_choice("likelihood", likelihood, ("conditional", "pairwise"))
        if check_count("order", order) > _MOST_ORDER:
            raise InputError(f"The order can be at most {_MOST_ORDER}.")
        self = cls.__new__(cls)
        self._set_up(
            open_dataset(Arrays(in_order(y), None, None), None, False),
            int(order),
            likelihood,
            missing,
        )
        return self

    def _set_up(self, data: Dataset, p: int, likelihood: str, missing: str) -> None:
        found = data.examine()[0]
        self._data, self._y, self._order = data, data.response.column.dense(), p
        self._is_pairwise, seen = likelihood == "pairwise", ~np.isnan(self._y)
        self.nobs, self.n_dropped = found.complete, data.size - found.complete
        data.apply_missing_rule(missing, self.n_dropped)
        self._shift, self._scale = float(found.mean[1]), float(found.covariance[1, 1]) ** 0.5
        if self._scale == 0:
            raise FitError("y is constant, so there is no estimate of its dependence.")
        self._complete = (
            np.convolve(~seen, np.ones(p + 1), "valid") == 0 if data.size > p else seen[:0]
        )
        if (self.nobs if self._is_pairwise else self._complete.sum()) < p + 2:
            raise InputError(f"y has too few runs of successive values for an order of {p}.")
        names = ["mean", *(f"ar[{k}]" for k in range(1, p + 1))]
        coefficients = Coefficients(
            names, np.diag([self._scale] + [1] * p), np.eye(p + 1)[0] * self._shift
        )
        space = ParameterSpace(coefficients, [Parameter("sigma2", POSITIVE, self._scale**2)])
        terms = UnitWeights.of_units(None, int(self._complete.sum()), "auto")
        dependence = (
            Serial(np.arange(data.size) * 1.0)
            if self._is_pairwise
            else Independent(terms, default="naive")
        )
        self._problem = Problem(
            self._objective_for(self._y), space, dependence, self._starts, self._simulated
        )

    def _objective_for(self, y: Floats) -> Objective:
        p, z, size = self._order, (y - self._shift) / self._scale, len(y)
        if not self._is_pairwise:
            lagged = [Column(z[p - k : size - k]) for k in range(p + 1)]
            used = 1.0 * self._complete
            terms = SiteSum(
                "AutoNormal",
                Grid((size - p,), False, ()),
                lagged[0],
                [ONES, *lagged[1:]],
                None,
                Column(used),
            )
            units = np.maximum(np.cumsum(self._complete) - 1, 0)
            return Mapped(
                RowSum(terms, units, -np.log(self._scale) * used, 1.0), 0, _with_intercept
            )
        check_pair_count(size * p, MOST_LISTED)
        seen, parts, counts, ones = ~np.isnan(z), [], np.zeros(size), np.ones(size)
        for k in range(1, p + 1):
            first = np.flatnonzero(seen[k:] & seen[:-k])
            parts.append(
                Part(PairList.of(first, first + k), ones, Link.shared(0, 1, 1), np.array([k, 0]))
            )
            counts[first] += 1
            counts[first + k] += 1
        sites = z[:, None], ones[:, None, None], 0 * ones, np.arange(size), counts
        pairs = PairSum(
            Density("NormalPair", Responses.NORMAL), parts, *sites, -np.log(self._scale), ones, 1.0
        )
        return Mapped(pairs, 1, autocovariances)

    def _starts(self) -> list[Floats]:
        """Return the least-squares estimate, or for pairs Yule and Walker's stationary one."""
        p, z = self._order, np.nan_to_num((self._y - self._shift) / self._scale)
        if self._is_pairwise:
            gamma = np.array([z[k:] @ z[: len(z) - k] for k in range(p + 1)]) / self.nobs
            ar = linalg.solve_toeplitz(gamma[:-1], gamma[1:])
            return [np.r_[0, ar, gamma[0] - ar @ gamma[1:]]]
        objective = self._problem.objective
        assert isinstance(objective, Mapped)
        _, gradient, hessian, _ = objective.inner.evaluate(np.eye(p + 2)[-1])
        found = np.linalg.lstsq(-hessian[:-1, :-1], gradient[:-1])[0]
        left = 1 + (2 * gradient[-1] - found @ gradient[:-1]) / self._complete.sum()
        return [np.r_[found[0] / (1 - found[1:].sum() or 1e-9), found[1:], max(left, 1e-12)]]

    def _spare_starts(self) -> list[Floats]:
        return [np.eye(self._order + 2)[-1]]

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        first = (self._y[: self._order] - self._shift) / self._scale - phi[0]
        drawn = phi[0] + Deviations(phi[1:-1], phi[-1], first, len(self._y)).draw(rng)
        return np.where(np.isnan(self._y), np.nan, self._shift + self._scale * drawn)

    def _present(self, y: Floats) -> Any:
        return self._data.wrap_response(y)

    def _criterion(self) -> str:
        return f"{'pairwise' if self._is_pairwise else 'conditional'} likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        return [("Order", str(self._order))]

    def _notes(self, phi: Floats) -> list[str]:
        root = np.abs(np.linalg.eigvals(companion(phi[1:-1]))).max()
        note = f"The largest root, {root:.4g}, is too near 1 or beyond it for these errors to hold."
        return [note] * bool(self.nobs * (1 - root) < 10)

    def _terms(self) -> dict[str, Any]:
        return {
            "components": self._is_pairwise,
            "rows": np.nan_to_num(self._y),
            "pairs": self._order,
        }
