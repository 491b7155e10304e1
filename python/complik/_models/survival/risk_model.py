"""What models on the risk-set loop share."""

from typing import Any

import numpy as np
import pandas as pd

from complik._common import Array, FitError, Floats, check_choice, listed
from complik._data.design import Design
from complik._data.survival import SurvivalData, entry_after_exit, label_columns, survival_formula
from complik._data.tables import Table, named_columns
from complik._inference.failures import Cause
from complik._inference.problem import Problem
from complik._models.base import Model
from complik._models.survival.rows import Rows
from complik._objectives.base import Objective
from complik._objectives.firth import FirthPenalized
from complik._objectives.risk_sum import Cohort, RiskSum
from complik._parameters.constraints import Constraints
from complik._parameters.space import Coefficients, ParameterSpace
from complik._parts import NeedsAllRows, extremes, is_part, needs_all_rows, total
from complik._results.fit import Fit
from complik._structure.risk_order import rank_times
from complik._structure.units import UnitWeights


class RiskModel[FitType: Fit[Any]](Model[FitType]):
    """A conditional likelihood over risk sets. It has no intercept, which would cancel."""

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        if isinstance(arguments.get("cluster"), list | tuple):
            raise NeedsAllRows("Clusters that several columns name are numbered among all the rows")
        if "groups" in arguments:
            return [named_columns(arguments["groups"], table)]
        if not (
            strata := label_columns(survival_formula(arguments["formula"], table), "strata", table)
        ):
            raise NeedsAllRows("Without strata(), each risk set spans all the rows")
        return [strata]

    def _stratum_weights(self) -> UnitWeights | None:
        """Return a weight for each stratum if the strata, not the rows, are independent units."""
        return None

    def _build(
        self,
        data: SurvivalData,
        ties: str,
        firth: bool,
        timefix: bool,
        weights: Any,
        weight_type: str,
        missing: str,
    ) -> None:
        check_choice("ties", ties, ("efron", "breslow", "exact"))
        self._data, self._firth, self._timefix = data, bool(firth), bool(timefix)
        dataset = data.dataset
        # The design's first column is constant. It centres the others, and is then left out.
        found, design = dataset.examine()
        self._rows = rows = Rows(data, found, weights, weight_type, missing)
        self.nobs, self.n_dropped = rows.count, rows.dropped
        p = len(design.columns) - 1
        space = ParameterSpace(Coefficients(dataset.design.names[1:], design.basis[1:, 1:]))
        #: The covariates, and the offset, at which the working predictor is 0.
        self._centre, self._offset_centre = found.mean[1 : p + 1], float(found.mean[p + 2 :].sum())
        offset = (
            None
            if dataset.design.offset is None
            else dataset.design.offset.dense() - self._offset_centre
        )
        units, by_stratum = rows.units, self._stratum_weights()
        if units is None and by_stratum is not None and rows.strata is not None:
            units = rows.renumbered(rows.strata)
        event = dataset.response.column.values == 1
        cohort = Cohort(
            rows.kept,
            event,
            *self._ranks(),
            rows.strata,
            design.columns[1:],
            rows.weights,
            offset,
            units,
            ties,
        )
        self._sum = RiskSum(cohort)
        objective: Objective = self._sum
        if firth:
            needs_all_rows("Firth's penalty is no sum over parts")
            objective = FirthPenalized(
                objective, -2 * np.linalg.slogdet(space.basis)[1], rows.weight_scale
            )
        self._problem = Problem(
            objective, space, rows.dependence(by_stratum), self._starts, skewed=self._firth
        )

    def _ranks(self) -> tuple[Array, Array | None]:
        """Rank the stop and start times together."""
        (start, stop, _), rows = self._data.times, self._rows
        times = stop if start is None else np.concatenate([stop, start])
        if rows.numbers is not None:
            times = np.where(np.resize(rows.kept, len(times)), times, stop[rows.numbers[0]])
        if is_part():  # Which times are tied depends on the span of them all.
            ranks = rank_times(np.append(times, extremes("times", times)), self._timefix)[:-2]
        else:
            ranks = rank_times(times, self._timefix)
        if start is None:
            return ranks, None
        stop_ranks, start_ranks = ranks[: len(stop)], ranks[len(stop) :]
        if len(wrong := np.flatnonzero((start_ranks >= stop_ranks) & rows.kept)):
            raise entry_after_exit(wrong, self._data.dataset)
        return stop_ranks, start_ranks

    def _starts(self) -> list[Floats]:
        return [np.zeros(self._sum.width)]

    def _check_estimable(self, fixed: Constraints) -> None:
        if total("rows at risk", len(self._sum.order.rows)) == 0:
            names = listed(self.param_names) or "anything"
            raise FitError(f"There is no event, so there is no estimate of {names}.")

    def _advice(self, error: FitError) -> str:
        if error._cause is Cause.UNIDENTIFIED:
            return (
                " A covariate that is constant within every risk set cancels, as an intercept does."
            )
        advice = (
            "" if self._firth else " With monotone likelihood, firth=True gives finite estimates."
        )
        if error._cause is Cause.ROUGH:
            advice += " The linear predictor may span at most 1,300: look for an extreme value."
        return advice

    def _predictor(self, design: Design, shape: tuple[int, ...], theta: Floats) -> Floats:
        """Return the linear predictor, less its value at the centre."""
        pairs = zip(design.columns[1:], self._centre, strict=True)
        centred = Design(
            design.names[1:], [c.rescaled(shift, 1) for c, shift in pairs], design.offset
        )
        return centred.predictor(theta, shape) - self._offset_centre

    def _terms(self) -> dict[str, Any]:
        cohort, order = self._sum.cohort, self._sum.order
        rows = cohort.in_use()
        return {
            "components": ("risk sets", self._sum.ties, repr(self._firth and self.param_names)),
            "rows": np.concatenate([rows, cohort.event[rows], cohort.stop[rows]]),
            "pairs": np.concatenate(
                [order.rows, order.row_starts, order.stratum_starts, order.leaves]
            ),
            "weights": self._rows.row_weights.values,
        }
