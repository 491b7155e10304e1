"""Pairwise models whose responses have a linear predictor."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from complik._common import Array, Floats, InputError
from complik._data.columns import Column
from complik._data.datasets import Arrays, Dataset
from complik._data.design import Design
from complik._models.pairwise import PairwiseModel
from complik._objectives.base import Objective
from complik._objectives.mapped import Mapped
from complik._parameters.jets import Jet
from complik._parameters.space import Coefficients
from complik._parts import across
from complik._results.fit import Fit
from complik._structure.units import Clusters, read_weights


class FromArrays:
    """For a model whose first two arguments are a formula and its data."""

    @classmethod
    def from_arrays(cls, y: Any, X: Any = None, *, offset: Any = None, **structure: Any) -> Self:
        """Build the model without a formula.

        Parameters
        ----------
        y : array_like
            The responses, as a vector.
        X : array_like, optional
            Used as it is, with its columns named ``x0``, ``x1`` and so on. The default is an
            intercept alone.
        offset : array_like, optional
        **structure
            As the class takes them, with arrays in place of columns' names.

        Returns
        -------
        The model.
        """
        build: Callable[..., Self] = cls
        return build(Arrays(y, X, offset), None, **structure)


class Regression[FitType: Fit[Any]](FromArrays, PairwiseModel[FitType]):
    """The working response is (y - shift) / scale, and its predictor design @ phi + offset."""

    _data: Dataset
    _design: Floats
    _offset: Floats
    _shift, _scale = 0.0, 1.0

    def _keep_rows(
        self,
        codes: Array,
        usable: Any,
        missing: str,
        weights: Any = None,
        weight_type: str = "auto",
    ) -> None:
        """Form the clusters from the rows that are `usable` and have no missing value."""
        data, by_row = self._data, None
        if weights is not None:
            by_row = read_weights(data.vector(weights, "weights"), data.index)
        complete = ~data.incomplete()
        if not complete.any():
            data.examine()  # It names the column.
        self._clusters = Clusters.of(codes, usable & complete, by_row, weight_type)
        self.nobs = len(self._clusters.rows)
        self.n_dropped = self._clusters.count_dropped(data.size, by_row)
        data.apply_missing_rule(missing, self.n_dropped)
        if across("more dropped", bool(self.nobs < complete.sum()), any):
            data.restrict(np.bincount(self._clusters.rows, minlength=data.size) > 0)

    def _sort_within_clusters(self, order: Array) -> None:
        self._clusters = self._clusters._replace(rows=self._clusters.rows[order])

    def _kept(self, column: Column) -> Floats:
        return np.broadcast_to(column.take(self._clusters.rows).dense(), self.nobs)

    def _read_design(self, rescale: bool) -> tuple[Coefficients, Floats]:
        """Copy the kept rows. Return the coefficients, with a least-squares start if rescaled."""
        data = self._data
        found, design = data.examine()
        start: Floats = np.zeros(len(design.columns))
        if rescale:
            self._shift, self._scale, start = design.least_squares(found)
        self._design = np.empty((self.nobs, len(start)))
        for j, column in enumerate(design.columns):
            self._design[:, j] = self._kept(column)
        self._y = self._kept(data.response.column).copy()
        self._offset = self._kept(data.design.offset or Column(np.array(0.0))) / self._scale
        return design.coefficients(data.design.names, self._shift, self._scale), start

    def _working_y(self, y: Floats) -> Floats:
        return (y - self._shift) / self._scale

    def _site_data(self, y: Floats) -> tuple[list[Floats], Floats | float]:
        """Return what the density reads at each site, and the constant that it leaves out."""
        return [self._working_y(y)], -np.log(self._scale)

    def _link_values(self, values: list[Jet]) -> Sequence[Jet]:
        """Map the parameters after the coefficients to those of the link."""
        return values

    def _objective_for(self, y: Floats) -> Objective:
        data, constants = self._site_data(y)
        pairs = self._pair_sum(data, self._design, self._offset, constants)
        return Mapped(pairs, self._design.shape[1], self._detached()._link_values)

    def _predictor(self, phi: Floats) -> Floats:
        """Return each response's working predictor."""
        return np.einsum("ij,j", self._design, phi[: self._design.shape[1]]) + self._offset

    def _new_predictor(self, design: Design, rows: int, phi: Floats) -> Floats:
        """Return the working predictor of covariates as users give them."""
        coefficients = self._problem.space.natural(phi)[: self._design.shape[1]]
        return self._working_y(design.predictor(coefficients, (rows,)))

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        """Return each response's marginal mean and variance, given its working predictor."""
        raise InputError(f"{self._title()} makes no predictions.")

    def _prediction(self, predictor: Floats, phi: Floats, rows: Any) -> Any:
        return rows.wrap(self._moments(predictor, phi)[0], "mean")

    def _row_keys(self) -> Floats:
        """Return numbers that tell rows apart, whatever their order."""
        values = np.column_stack([self._y, self._offset, self._design.round(6)])
        return values @ np.sqrt(np.arange(values.shape[1]) + np.pi)

    def _by_row(self, values: Floats) -> Floats:
        """Put values for the kept responses in the order of the given rows."""
        rows = np.full(self._data.size, np.nan)
        rows[self._clusters.rows] = values
        return rows

    def _present(self, y: Floats) -> Any:
        return self._data.wrap_response(self._by_row(y))

    def _facts(self) -> list[tuple[str, str]]:
        return [("Response", self._data.response.describe()), *super()._facts()]
