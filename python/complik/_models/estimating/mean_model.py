"""What the models that state only a mean and a variance share."""

from typing import Any

import numpy as np
import pandas as pd

from complik._common import FitError, Floats, InputError, check_choice, listed
from complik._data.columns import ONES, Column, describe_position
from complik._data.datasets import Dataset, open_dataset
from complik._data.design import Design
from complik._data.tables import Table, named_columns
from complik._models.base import Estimable
from complik._models.regression import FromArrays
from complik._objectives.mean_law import MeanLaw
from complik._objectives.quasi_sum import QuasiRows, least_squares
from complik._parameters.constraints import Constraints
from complik._parameters.space import ParameterSpace
from complik._parts import across, total, typical
from complik._results.fit import Fit
from complik._results.plots import draw_residuals
from complik._structure.units import Clusters, group_codes, read_weights, rows_left
from complik._structure.visits import Visits

_SAMPLE = 5000


class MeanFit(Fit[Any]):
    """A fitted mean and variance."""

    model: MeanModel[Any]
    _by_row = ("predict", "residuals")

    def predict(self, new_data: Any = None, kind: str = "mean") -> Any:
        """Return each row's mean.

        Parameters
        ----------
        new_data : table or array, optional
            New covariates, in the form that the model was given them.
        kind : {"mean", "linear"}
            The mean, or the linear predictor. Both include any offset.

        Returns
        -------
        pandas.Series or numpy.ndarray
        """
        check_choice("kind", kind, ("mean", "linear"))
        data = self.model._data
        design, rows = (
            (data.design, data) if new_data is None else data.new_design_as_given(new_data)
        )
        eta = design.predictor(self._estimate.solution.theta, rows.shape)
        return rows.wrap(eta if kind == "linear" else self.model._rows.law.mean(eta)[0], kind)

    def residuals(self, kind: str = "pearson") -> Any:
        """Return each response less its mean.

        Parameters
        ----------
        kind : {"pearson", "response"}
            Divided by √(V(μ) / weight), or raw.

        Returns
        -------
        pandas.Series or numpy.ndarray
            NaN in the dropped rows.
        """
        check_choice("kind", kind, ("pearson", "response"))
        rows, phi = self.model._rows, self._estimate.solution.phi
        values = np.full(self.model._data.size, np.nan)
        values[self.model._kept] = (
            rows.standardized(phi)[1]
            if kind == "pearson"
            else rows.response.dense() - self._means()
        )
        return self.model._data.wrap(values, kind)

    def _means(self) -> Floats:
        rows = self.model._rows
        return rows.law.mean(rows.predictor(self._estimate.solution.phi))[0]

    def plot(self, kind: str = "residuals", ax: Any = None, **options: Any) -> Any:
        """Draw the Pearson residuals against the means, or a profile as `Fit.plot` does."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"residuals": self._plot_residuals, **super()._plots()}

    def _plot_residuals(self, ax: Any, **style: Any) -> Any:
        residuals = self.model._rows.standardized(self._estimate.solution.phi)[1]
        return draw_residuals(ax, self._means(), residuals, **style)


class MeanModel[FitType: Fit[Any]](FromArrays, Estimable[FitType]):
    """link(μ) = Xβ, and var Y = dispersion · V(μ) / weight."""

    _data: Dataset
    _clusters: Clusters | None = None

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        groups = arguments.get("groups", arguments.get("cluster"))
        return [] if groups is None else [named_columns(groups, table)]

    def _read(
        self,
        formula: Any,
        data: Any,
        law: MeanLaw,
        weights: Any,
        missing: str,
        groups: Any,
        time: Any = None,
    ) -> ParameterSpace:
        """Keep the complete rows, in place if they are all and need no sorting."""
        self._data = dataset = open_dataset(formula, data, law.variance == "mu(1-mu)" and "share")
        found, design = dataset.examine()
        by_row = (
            None
            if weights is None
            else read_weights(dataset.vector(weights, "weights"), dataset.index)
        )
        usable = (
            np.broadcast_to(True, dataset.size)
            if found.complete == dataset.size
            else ~dataset.incomplete()
        )
        usable = usable if by_row is None else usable & (by_row > 0)
        self._kept: Any = slice(None)
        if groups is not None:
            labels, times = (
                dataset.vector(groups, "groups"),
                None if time is None else dataset.vector(time, "time"),
            )
            usable = usable if times is None else usable & times.notna().to_numpy()
            clusters = Clusters.of(group_codes(labels), usable, None, "auto")
            self._clusters, self._visits = Visits.arrange(clusters, labels, times)
            self._kept = self._clusters.rows
        elif (by_row is not None or found.complete < dataset.size) and not usable.all():
            self._kept = rows_left(usable)
        self.nobs = dataset.size if isinstance(self._kept, slice) else len(self._kept)
        self.n_dropped = (
            dataset.size - self.nobs - (0 if by_row is None else int((by_row == 0).sum()))
        )
        dataset.apply_missing_rule(missing, self.n_dropped)
        if across("more dropped", self.nobs < found.complete, any):
            kept = np.zeros(dataset.size, bool)
            kept[self._kept] = True
            dataset.restrict(kept)
            found, design = dataset.examine()
        p = len(design.columns)
        self._check_range(law, found.lowest[p], found.highest[p])
        given = (
            dataset.response.column,
            dataset.design.offset or Column(np.array(0.0)),
            ONES if by_row is None else Column(by_row),
        )
        y, offset, precisions = (column.take(self._kept) for column in given)
        self._rows = QuasiRows(
            self.nobs, [c.take(self._kept) for c in design.columns], y, offset, precisions, law
        )
        self._is_constant = found.lowest[p] == found.highest[p] and dataset.design.offset is None
        self._level = float(found.mean[p])
        scale = self._rescale(design.regress(design.mean))
        return ParameterSpace(design.coefficients(dataset.design.names, 0, scale))

    def _check_range(self, law: MeanLaw, lowest: float, highest: float) -> None:
        least = -np.inf if law.variance == "constant" or callable(law.variance) else 0
        most = 1 if law.variance == "mu(1-mu)" else np.inf
        y = self._data.response.column.dense() if lowest < least or highest > most else np.zeros(1)
        if (wrong := (y < least) | (y > most) | (law.spread(y) < 0)).any():
            where = describe_position(int(wrong.argmax()), y.shape, self._data.index)
            hint = " Give shares, with their totals as weights=." * (most == 1)
            raise InputError(
                f"{self._data.response.name!r} is {y[wrong][0]:g} in {where}, which this variance "
                f"function does not allow.{hint}"
            )

    def _shrunk(self, y: Floats) -> Floats:
        """Return predictors that suit the responses, with those that could be no mean drawn in."""
        law = self._rows.law
        guess = np.where(law.is_inside(y), y, 0.75 * y + 0.25 * self._level)
        return law.predictor(np.where(law.is_inside(guess), guess, self._level))

    def _rescale(self, constant: Floats) -> float:
        """Find a start and a rough dispersion from a sample, and bring the predictor near 1."""
        rows, law = self._rows, self._rows.law
        if not law.is_inside(np.array([self._level]))[0]:
            raise FitError(
                f"The mean response is {self._level:g}, which this link and variance cannot reach, "
                f"so the estimate of {listed(self._data.design.names[:1])} runs to infinity."
            )
        some: Any = slice(None, None, rows.size // max(_SAMPLE, 50 * len(constant)) | 1)
        y, offset, weights = np.broadcast_arrays(
            *(c.take(some).dense() for c in (rows.response, rows.offset, rows.weights))
        )
        sample = Design((), [c.take(some) for c in rows.design], Column(offset))
        eta = self._shrunk((y + self._level) / 2)
        flat = constant * (law.predictor(np.array([self._level]))[0] - offset.mean())
        start, scale = flat, float(np.sqrt(np.mean(eta**2))) or 1.0
        with np.errstate(all="ignore"):
            for _ in range(3):
                mean, slope = law.mean(eta)
                precisions = weights * slope**2 / law.spread(mean)
                target = eta - offset + (y - mean) / slope
                if not np.isfinite(target * precisions).all():
                    break
                found = least_squares(sample.columns, target, precisions)
                eta = sample.predictor(found, y.shape)
                if not law.is_inside(law.mean(eta)[0]).all():
                    break
                start = found
            mean = law.mean(sample.predictor(start, y.shape))[0]
            self._rough_dispersion = float(
                np.median(weights) * np.mean((y - mean) ** 2 / law.spread(mean))
            )
        if not 1e-200 < self._rough_dispersion < 1e200:
            self._rough_dispersion = 1.0
        scale = (
            1.0
            if law.link in ("log", "logit", "probit", "cloglog")
            else float(typical("scale", scale))
        )
        self._start, self._flat_start = start / scale, flat / scale
        design = [column._replace(scale=column.scale / scale) for column in rows.design]
        anchors = None if law.is_native else self._shrunk(rows.response.dense())
        self._rows = rows._replace(design=design, anchors=anchors)
        return scale

    def _check_estimable(self, fixed: Constraints) -> None:
        if self._is_constant:
            raise FitError(
                "The response is constant, so its dispersion and every error would be 0."
            )

    def _spare_starts(self) -> list[Floats]:
        return [self._flat_start]

    def _deviance(self, phi: Floats) -> float:
        """Return twice the integral of the quasi-score from each mean to its response."""
        rows, law = self._rows, self._rows.law
        y, value = rows.response.dense(), rows.value(phi)
        if rows.anchors is None:
            value = -np.inf if law.variance in ("mu^2", "mu^3") and (y == 0).any() else value
        else:
            edge = ~law.is_inside(y)
            values, first, back = np.unique(y[edge], return_index=True, return_inverse=True)
            ends = np.array(
                list(
                    map(law.from_edge, values, law.mean(rows.anchors[edge][first])[0], strict=True)
                )
            )
            value += (ends[back] * np.broadcast_to(rows.weights.dense(), len(y))[edge]).sum()
        return -2 * total("deviance", float(value))

    def _facts(self) -> list[tuple[str, str]]:
        facts = [("Response", self._data.response.describe()), ("Mean", self._rows.law.describe())]
        return facts + ([] if self._clusters is None else [("Clusters", self._clusters.describe())])

    def _terms(self) -> dict[str, Any]:
        rows = self._rows
        return {
            "components": (type(self).__name__, str(rows.law.variance)),
            "rows": np.sort(rows.response.dense()),
            "weights": np.sort(rows.weights.dense(), axis=None),
        }
