"""A common variance among groups that each have a mean of their own."""

from typing import Any, Self

import numpy as np

from complik._common import FitError, Floats, InputError, check_choice
from complik._data.columns import RESPONSE_POWER, as_column, check_magnitude, refuse_infinity
from complik._data.datasets import NewRows
from complik._data.formulas import ModelFormula
from complik._data.tables import Table, aligned_rows, as_series, combined_labels
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._models.base import Simulable
from complik._objectives.statistic_sum import StatisticSum
from complik._parameters.constraints import Constraints
from complik._parameters.domains import POSITIVE
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._structure.units import Clusters, group_codes


class OneWayFit(Fit["OneWayLayout"]):
    """A fitted `OneWayLayout`."""

    def predict(self, new_data: Any = None) -> Any:
        """Return each row's group mean. There is none for new data."""
        if new_data is not None:
            raise InputError("OneWayLayout predicts only its own rows.")
        return self.model._present(self.model._means(self.model._y))

    def residuals(self, kind: str = "response") -> Any:
        """Return each response less its group's mean."""
        check_choice("kind", kind, ("response",))
        return self.model._present(self.model._y - self.model._means(self.model._y))


class OneWayLayout(Simulable[OneWayFit]):
    """Normal responses with variance ``sigma2``, whose groups' means are nuisance parameters.

    Parameters
    ----------
    formula : str
        ``"y ~ group"``. Several factors on the right make a group of each combination.
    data : pandas, polars or pyarrow table
    likelihood : {"marginal", "integrated", "full"}
        That of the contrasts within groups; with the means integrated out under a flat prior; or
        with them maximised out, which is inconsistent when groups stay small.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _fit_type = OneWayFit

    def __init__(
        self, formula: str, data: Any, *, likelihood: str = "marginal", missing: str = "drop"
    ) -> None:
        check_choice("likelihood", likelihood, ("marginal", "integrated", "full"))
        check_choice("missing", missing, ("drop", "raise"))
        table, self._likelihood = Table(data), likelihood
        parsed, self._index = ModelFormula(formula, table), table.index
        self._name, labels = parsed.response.expr, [parsed.vector(f, table) for f in parsed.factors]
        if not labels or parsed.specials["offset"]:
            raise InputError(f"The formula must have the form 'y ~ group', not {formula!r}.")
        y = as_column(parsed.vector(parsed.response, table), self._name).dense()
        refuse_infinity(y, self._name, table.index)
        check_magnitude(self._name, np.nanmax(np.abs(y), initial=0), RESPONSE_POWER)
        self._clusters = Clusters.of(
            group_codes(combined_labels(labels)), ~np.isnan(y), None, "auto"
        )
        self._y, self.nobs = y[self._clusters.rows], len(self._clusters.rows)
        self.n_dropped = len(y) - self.nobs
        if self.n_dropped and missing == "raise":
            raise InputError("The response or the groups have missing values, and missing='raise'.")
        self._scale = float(np.mean((self._y - self._means(self._y)) ** 2))
        space = ParameterSpace(NO_COEFFICIENTS, [Parameter("sigma2", POSITIVE, self._scale or 1.0)])
        self._start, dependence = np.ones(1), Independent(self._clusters.weights, default="naive")
        self._problem = Problem(
            self._objective_for(self._y), space, dependence, self._starts, self._simulated
        )

    @classmethod
    def from_arrays(cls, y: Any, groups: Any, **options: Any) -> Self:
        """Build the model from a vector of responses and one of labels, with the same options."""
        responses, labels = as_series(y, "y"), as_series(groups, "groups")
        if len(labels) != len(responses):
            raise InputError(f"'groups' has {len(labels):,} values, for {len(responses):,} rows.")
        return cls(
            "y ~ group", {"y": responses, "group": aligned_rows(labels, responses).array}, **options
        )

    def _means(self, y: Floats) -> Floats:
        sizes = self._clusters.sizes
        return np.repeat(np.add.reduceat(y, self._clusters.starts[:-1]) / sizes, sizes)

    def _objective_for(self, y: Floats) -> StatisticSum:
        sizes, scale = self._clusters.sizes, self._scale or 1.0
        squares = np.add.reduceat((y - self._means(y)) ** 2, self._clusters.starts[:-1]) / scale
        counts = sizes - (self._likelihood != "full")
        constants = counts * np.log(2 * np.pi * scale) + np.log(sizes) * (
            self._likelihood == "integrated"
        )
        return StatisticSum(
            np.column_stack([counts, squares, constants]), _coefficients, np.ones(len(sizes))
        )

    def _check_estimable(self, fixed: Constraints) -> None:
        if self._scale <= (1e-14 * np.abs(self._y).max()) ** 2 and not fixed.pinned():
            raise FitError("No group's responses differ, so the estimate of 'sigma2' is 0.")

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        return self._means(self._y) + rng.normal(
            0, (phi[0] * (self._scale or 1.0)) ** 0.5, self.nobs
        )

    def _present(self, y: Floats) -> Any:
        values = np.full(len(self._index), np.nan)
        values[self._clusters.rows] = y
        return NewRows(values.shape, self._index).wrap(values, self._name)

    def _criterion(self) -> str:
        return f"{self._likelihood} likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        return [("Response", self._name), ("Groups", self._clusters.describe())]

    def _notes(self, phi: Floats) -> list[str]:
        share = 1 - len(self._clusters.sizes) / self.nobs
        return [f"The full likelihood estimates {share:.3g} times the variance."] * (
            self._likelihood == "full"
        )

    def _terms(self) -> dict[str, Any]:
        return {"components": self._likelihood, "rows": self._y, "pairs": self._clusters.starts}


def _coefficients(variance: float) -> Floats:
    """Return what multiplies the count, the sum of squares and the constant, with derivatives."""
    v = np.float64(variance)
    return -0.5 * np.array([[np.log(v), 1 / v, 1], [1 / v, -1 / v**2, 0], [-1 / v**2, 2 / v**3, 0]])
