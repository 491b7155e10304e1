"""What the two exchangeable models share: an n × q matrix, and one correlation."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import as_array, survey
from complik._data.responses import not_binary, read_response
from complik._data.tables import aligned_rows, read_vector
from complik._models.pairwise import PairwiseModel
from complik._objectives.base import Objective
from complik._objectives.statistic_sum import StatisticSum
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._simulation.exchangeable import correlation_domain, draw_exchangeable
from complik._structure.pairs import PairRule
from complik._structure.units import Clusters, UnitWeights, read_weights


class MatrixModel(PairwiseModel):
    """Independent rows of standardised, equally correlated responses."""

    @staticmethod
    @abstractmethod
    def _coefficients(rho: float) -> Floats:
        """Return what multiplies each statistic, with its two derivatives."""

    @abstractmethod
    def _statistics(self, y: Floats) -> tuple[list[Floats], Floats]:
        """Return each row's statistics over all its pairs, and its sum of log f(s)."""

    @abstractmethod
    def _row_information(self, q: int, rho: float) -> tuple[float, float, float]:
        """Return H and J over all of one row's pairs, and that row's Fisher information."""

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError(f"Use {type(self).__name__}.from_arrays(Y), with an n x q matrix Y.")

    @classmethod
    def from_arrays(
        cls,
        Y: Any,
        *,
        pairs: str | PairRule = "all",
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> Self:
        """Build the model from a matrix whose rows are independent.

        Parameters
        ----------
        Y : array_like
            n × q. A missing entry drops only the pairs that touch it.
        pairs : "all", Lags or Pairs
            Which columns are paired. All pairs cost O(nq), through sufficient statistics.
        component : {"marginal", "conditional", "difference"}
            log f(r, s), log f(r | s) + log f(s | r), or for continuous responses log f(r - s).
        a : float or "optimal"
            Subtracts a q Σ log f(s). The margins here have no parameter, so only `loglik` moves.
        cluster_weights : {"auto", "none", "size"}
            Each pair has weight 1, or 1 / (q - 1) with a lone response adding its margin.
            ``"auto"`` is the second if the rows have different numbers of responses.
        weights : array_like, optional
            One for each row.
        weight_type : {"auto", "frequency", "sampling"}
            Whether a weight counts copies of a row. ``"auto"`` says so if all are whole numbers.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        The model.
        """
        model = cls.__new__(cls)
        model._read(Y, weights, weight_type, missing)
        listed = None
        if isinstance(pairs, PairRule):
            listed = pairs._select(model._observed.shape[1]).in_each_row(model._observed)
        elif not isinstance(pairs, str) or pairs != "all":
            raise InputError(f"pairs must be 'all', Lags(m) or Pairs(i, j), not {pairs!r}.")
        if cls._binary and component == "difference":
            raise InputError("component='difference' needs continuous responses.")
        rho = Parameter("rho", correlation_domain(model._clusters.sizes))
        model._compose(
            ParameterSpace(NO_COEFFICIENTS, [rho]), listed, component, cluster_weights, a
        )
        return model

    def _read(self, Y: Any, weights: Any, weight_type: str, missing: str) -> None:
        check_choice("missing", missing, ("drop", "raise"))
        self._labels = (Y.index, Y.columns) if isinstance(Y, pd.DataFrame) else None
        self._response = response = read_response(as_array(Y, "Y"), "Y", self._binary)
        shape = response.column.values.shape
        if len(shape) != 2 or shape[0] < 1 or shape[1] < 2:
            raise InputError(f"Y must be a matrix with at least two columns, not of shape {shape}.")
        found = survey([response.column], ["Y"], shape)
        if self._binary and found.nonbinary[0]:
            raise not_binary(response)
        values, by_row = response.column.dense(), None
        self._observed, self._gaps = ~np.isnan(values), values.size - found.complete
        sizes = self._observed.sum(axis=1) if self._gaps else np.full(shape[0], shape[1])
        usable = sizes > 0
        if weights is not None:
            weights = aligned_rows(weights, Y)
            by_row = read_weights(read_vector(weights, "weights", None, pd.RangeIndex(shape[0])))
            usable &= ~np.isnan(by_row)
        self.n_dropped = int((~usable).sum())
        if missing == "raise" and (self._gaps or self.n_dropped):
            raise InputError(
                f"{'Y' if self._gaps else 'weights'!r} has missing values, and missing='raise'."
            )
        rows = np.flatnonzero(usable if by_row is None else usable & (by_row > 0))
        if len(rows) == 0:
            raise InputError("No row is left: each has only missing values or a weight of 0.")
        self._observed[np.setdiff1d(np.arange(shape[0]), rows, assume_unique=True)] = False
        unit_weights = UnitWeights.of_units(
            None if by_row is None else by_row[rows], len(rows), weight_type
        )
        self._clusters = Clusters(rows, np.append(0, np.cumsum(sizes[rows])), unit_weights)
        self._y = values.ravel() if self._observed.all() else values[self._observed]
        self._design, self.nobs = np.empty((len(self._y), 0)), len(rows)

    def _row_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._clusters.starts[:-1])

    def _objective_for(self, y: Floats) -> Objective:
        composition = self._composition
        if composition.listed is not None:
            return super()._objective_for(y)
        statistics, margins = self._statistics(y)
        columns = [composition.pair_weights * statistic for statistic in statistics]
        columns.append(composition.margin_weights(by_site=False) * margins)
        return StatisticSum(np.array(columns).T, self._coefficients, self._clusters.weights.values)

    def _starts(self) -> list[Floats]:
        return [np.zeros(1)]

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        latent = draw_exchangeable(self._clusters.sizes, phi[0], rng)
        return 1.0 * (latent > 0) if self._binary else latent

    def _present(self, y: Floats) -> Any:
        values: Array = np.full(self._observed.shape, np.nan)
        values[self._observed] = y
        values = values.astype(int) if self._binary and self._observed.all() else values
        return values if self._labels is None else pd.DataFrame(values, *self._labels)

    def _information(self, phi: Floats) -> tuple[Floats, Floats, Floats] | None:
        if self._composition.listed is not None:
            return None
        if self._problem.space.domains[0].side_of(phi[0]):
            raise InputError("The full likelihood is singular at the lowest value of 'rho'.")
        sizes, position = np.unique(self._clusters.sizes, return_inverse=True)
        rows = [self._row_information(q, phi[0]) if q > 1 else (0, 0, 0) for q in sizes.tolist()]
        h, j, fisher = np.array(rows)[position].T
        copies = self._clusters.weights.copies
        weights = self._composition.pair_weights * self._clusters.weights.values
        totals = weights @ h, weights**2 / copies @ j, copies @ fisher
        return np.array([[totals[0]]]), np.array([[totals[1]]]), np.array([[totals[2]]])

    def _facts(self) -> list[tuple[str, str]]:
        gaps = f"; {self._gaps:,} entries missing" if self._gaps else ""
        return [("Response", self._response.describe() + gaps), *super()._facts()]
