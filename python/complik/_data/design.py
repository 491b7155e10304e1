"""Covariates, and their standardisation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from complik._common import Array, Floats
from complik._data.columns import ONES, Column, Survey, refuse_infinity
from complik._parameters.space import Coefficients
from complik._parts import across, total


class Design(NamedTuple):
    """Named columns and an optional offset."""

    names: Sequence[str]
    columns: Sequence[Column]
    offset: Column | None = None

    @property
    def is_constant(self) -> bool:
        """Whether it has no covariate and no offset."""
        return list(self.names) in ([], ["Intercept"]) and self.offset is None

    def predictor(self, coefficients: Floats, shape: tuple[int, ...]) -> Floats:
        """Return Xβ plus the offset, with NaN where a covariate is missing."""
        total = np.zeros(shape) if self.offset is None else self.offset.dense()
        for column, coefficient in zip(self.columns, coefficients, strict=True):
            total += coefficient * column.dense()
        return total

    def take(self, rows: Array) -> Design:
        """Return these rows."""
        offset = None if self.offset is None else self.offset.take(rows)
        return Design(self.names, [column.take(rows) for column in self.columns], offset)

    def check(self, labels: Any) -> None:
        """Refuse infinite values."""
        for column, name in zip([*self.columns, self.offset], [*self.names, "offset"], strict=True):
            if column is not None and np.isinf(column.values).any():
                refuse_infinity(column.dense(), name, labels)


class Standardized(NamedTuple):
    """Well-conditioned columns Z = X @ basis, with their moments over the complete rows."""

    columns: list[Column]
    basis: Floats
    mean: Floats
    second_moments: Floats
    #: The working coefficients of the constant 1, or None if no column is constant.
    unit: Floats | None

    def coefficients(
        self, names: Sequence[str], shift: float = 0, scale: float = 1
    ) -> Coefficients:
        """Return the parameters of a predictor whose working value is (Xβ - shift) / scale."""
        origin = 0.0 if self.unit is None else shift * (self.basis @ self.unit)
        return Coefficients(names, scale * self.basis, origin)

    def regress(self, products: Floats) -> Floats:
        """Return least-squares coefficients, given a variable's mean products with the columns."""
        ridge = 1e-12 * np.eye(len(products))  # Collinear columns are for the solver to name.
        return np.linalg.solve(self.second_moments + ridge, products)

    def least_squares(self, found: Survey) -> tuple[float, float, Floats]:
        """Return a shift and scale for the response, and the working coefficients that fit it.

        The shift is 0 without an intercept to absorb it. The scale is the residuals' size.
        """
        p = len(self.mean)
        contrast = np.array([1.0, -1.0])[: len(found.mean) - p]  # The response less any offset.
        mean = float(found.mean[p:] @ contrast)
        shift = 0.0 if self.unit is None else mean
        products = found.covariance[:p, p:] @ contrast @ self.basis + self.mean * (mean - shift)
        total = float(contrast @ found.covariance[p:, p:] @ contrast) + (mean - shift) ** 2
        coefficients = self.regress(products)
        scale = max(total - coefficients @ products, 1e-12 * total, 0) ** 0.5 or 1.0
        return shift, scale, coefficients / scale


def standardize(
    columns: Sequence[Column],
    mean: Floats,
    covariance: Floats,
    response: Column | None,
    whole: bool,
) -> Standardized:
    """Centre and scale the columns. The kernels do it as they read, so nothing is copied.

    Columns that stay nearly collinear, as x and x² do near 1e6, are copied and made orthogonal.
    `whole` says that no row has a missing value.
    """
    spread = np.sqrt(covariance.diagonal())
    constant = spread <= 1e-13 * np.abs(mean)
    intercepts = np.flatnonzero(constant & (mean != 0))
    shift = np.where(constant, 0, mean) if len(intercepts) else np.zeros(len(mean))
    scale = np.where(constant, mean, np.hypot(spread, mean - shift))
    scale[scale == 0] = 1
    basis, unit = np.diag(1 / scale), None
    working = [
        c.rescaled(*pair) for c, *pair in zip(columns, shift.tolist(), scale.tolist(), strict=True)
    ]
    if len(intercepts):
        first = int(intercepts[0])
        basis[first] -= shift / scale / scale[first]
        unit = np.eye(len(mean))[first]
        working[first] = ONES if whole or columns[first] is ONES else working[first]
    mean = (mean - shift) / scale
    moments = covariance / np.outer(scale, scale) + np.outer(mean, mean)
    result = Standardized(working, basis, mean, moments, unit)
    # The factorisation fails if an eigenvalue is below 1e-6.
    if len(mean) > 1 and dpotrf(moments - 1e-6 * np.eye(len(mean)))[1]:
        return _orthogonalized(result, response)
    return result


def _triangle(blocks: list[Floats]) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


def _orthogonalized(design: Standardized, response: Column | None) -> Standardized:
    *dense, y = np.broadcast_arrays(*(c.dense() for c in [*design.columns, response or ONES]))
    matrix = np.stack([column.ravel() for column in dense])
    complete = matrix[:, ~np.isnan(matrix.sum(axis=0) + y.ravel())].T
    triangle = across("triangle", lambda: _triangle([complete]), _triangle)
    triangle = triangle / np.sqrt(total("complete rows", len(complete)))
    if len(triangle) < len(dense) or np.abs(triangle.diagonal()).min() < 1e-8:
        return design  # Truly collinear. The solver names the columns, unless `fixed` cures it.
    rotation = solve_triangular(triangle, np.eye(len(dense)))
    return Standardized(
        [Column(values.reshape(y.shape)) for values in rotation.T @ matrix],
        design.basis @ rotation,
        design.mean @ rotation,
        np.eye(len(dense)),
        None if design.unit is None else triangle @ design.unit,
    )
