"""Cox's partial likelihood, on the native risk-set loop."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from complik._common import Array, Floats, InputError
from complik._data.columns import Column
from complik._native import core
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._parts import needs_all_rows
from complik._structure.risk_order import RiskOrder

#: Operations in one pass with exact ties: a few minutes' worth.
_MOST_EXACT_WORK = 1e11
_PILOT_STRIDE = 16
_MOST_REFITTED_BLOCKS = 100


@dataclass(frozen=True)
class Cohort:
    """Survival data in the order given. Times are ranks, and labels are codes from 0."""

    kept: Array
    event: Array
    stop: Array
    start: Array | None
    strata: Array | None
    columns: Sequence[Column]
    weights: Floats | None
    offset: Floats | None
    #: Each row's independent unit, or None if each row in use is one.
    units: Array | None
    ties: str

    def in_use(self) -> Array:
        """Return the numbers of the rows in use."""
        return np.flatnonzero(self.kept)

    def unit_of_rows(self) -> Array:
        """Return each row's unit. What it is for a row that is not in use means nothing."""
        if self.units is not None:
            return self.units
        units = np.zeros(len(self.event), int)
        units[self.in_use()] = np.arange(len(self.in_use()))
        return units

    def only(self, rows: Array) -> Cohort:
        """Return a copy of these rows."""
        names = ("kept", "event", "stop", "start", "strata", "weights", "offset")
        taken = {
            name: getattr(self, name)[rows] for name in names if getattr(self, name) is not None
        }
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, units=None, **taken)


class RiskSum(Objective):
    """The log partial likelihood. It holds one copy of the covariates, in risk-set order."""

    time_weights: Floats | None = None

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.width = cohort, len(cohort.columns)
        self.order = RiskOrder.of(
            cohort.kept, cohort.event, cohort.stop, cohort.start, cohort.strata
        )
        rows = self.order.rows
        positions = np.full(len(cohort.event), -1, np.int32)
        positions[rows] = np.arange(len(rows), dtype=np.int32)
        self.values, self.stratum_means = core.arrange_rows(cohort.columns, positions, self.order)
        self.weights, self.offset = (
            None if x is None else x[rows] for x in (cohort.weights, cohort.offset)
        )
        self.term_weight = (
            1.0 if self.weights is None or not len(rows) else float(self.weights.mean())
        )
        self.ties = cohort.ties
        if self.ties == "exact":
            self._prepare_exact_ties()

    def _prepare_exact_ties(self) -> None:
        order, sizes = self.order, self.order.tie_sizes
        if sizes.max(initial=1) == 1:
            self.ties = "breslow"  # With no tie, every rule is the same, and this one is quickest.
            return
        firsts = order.stratum_starts[:-1]
        # Where rows leave, each time may go through its risk set anew.
        at_risk = np.diff(order.row_starts).astype(float)
        if len(order.leavers):
            gone = np.cumsum(np.bincount(order.leaves, minlength=len(sizes) + 1))[:-1]
            at_risk = 1.0 * order.row_starts[1:] - gone
        work = np.add.reduceat(at_risk, firsts) @ np.maximum.reduceat(sizes, firsts)
        work *= self.width**2 / 2 + 10
        if work > _MOST_EXACT_WORK:
            raise InputError(
                f"Exact ties would take about {work:.0e} operations a pass, with up to "
                f"{sizes.max():,} tied events, and the limit is {_MOST_EXACT_WORK:.0e}. "
                "Use Cox with ties='efron'."
            )

    @property
    def design(self) -> Floats:
        """The working covariates, less their strata's means."""
        rows = len(self.order.rows)
        return self.values[: rows * self.width].reshape(rows, self.width)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        if self.ties == "exact":
            return Evaluation(*core.exact_likelihood(self, phi)[0][:3])
        return Evaluation(*core.partial_likelihood(self, phi)[:3])

    def value(self, phi: Floats) -> float:
        """Return the sum alone."""
        if self.ties == "exact":
            return self.evaluate(phi).value
        return core.partial_likelihood_value(self, phi)[0]

    def weighted_in_time(self, weights: Floats) -> RiskSum:
        """Return the sum with each time's term multiplied by a weight that is not negative."""
        other = copy(self)
        other.time_weights = weights
        return other

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's score residuals, which add up to the gradient."""
        cohort, order = self.cohort, self.order
        units = cohort.unit_of_rows()
        count = units[cohort.in_use()].max() + 1
        if self.ties != "exact":
            residuals = core.find_residuals(self, phi, True)
            return sum_by(units[order.rows], residuals, count, self.weights)[:, 1:]
        firsts = order.row_starts[order.stratum_starts]
        of_strata = units[order.rows[firsts[:-1]]]
        if (np.repeat(of_strata, np.diff(firsts)) != units[order.rows]).any():
            raise InputError(
                "With exact ties only whole strata have scores, so robust errors need clusters "
                "that are made of them, or of whole matched sets. Cox can use ties='efron'."
            )
        return sum_by(of_strata, core.exact_likelihood(self, phi)[1], count)

    def reweighted(self, factors: Floats) -> RiskSum:
        """Return the sum with each unit's rows weighted by its factor."""
        cohort = self.cohort
        rows, weights = cohort.in_use(), np.zeros(len(cohort.event))
        weights[rows] = factors[cohort.unit_of_rows()[rows]]
        sizes, own = (
            np.diff(self.order.row_starts[self.order.stratum_starts]),
            weights[self.order.rows],
        )
        if self.ties == "exact" and (np.repeat(own[np.cumsum(sizes) - sizes], sizes) != own).any():
            # The exact kernel weights whole strata only, so these rows are repeated instead.
            return RiskSum(cohort.only(np.repeat(rows, weights[rows].round().astype(int))))
        weights *= 1 if cohort.weights is None else cohort.weights
        return RiskSum(replace(cohort, kept=weights > 0, weights=weights))

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return what the Hessian loses without each block. Many blocks share it equally."""
        needs_all_rows("The jackknife of a partial likelihood shares curvature among all units")
        whole, count = self.evaluate(phi).hessian, labels.max() + 1
        if count > _MOST_REFITTED_BLOCKS:
            return np.broadcast_to(whole / count, (count, *whole.shape))
        rests = (self.reweighted(1.0 * (labels != block)) for block in range(count))
        return whole - np.array([rest.evaluate(phi).hessian for rest in rests])

    def pilot(self) -> RiskSum | None:
        """Return the sum over a regular sample of the rows, or of the strata if those are small."""
        return self._pilot

    @cached_property
    def _pilot(self) -> RiskSum | None:
        order = self.order
        events = order.tie_sizes.sum() if len(order.rows) >= 100_000 else 0
        if events < _PILOT_STRIDE * max(3000, 40 * self.width) or self.ties == "exact":
            return None
        stride = max(_PILOT_STRIDE, int(events) // max(100_000, 100 * self.width))
        rows, sizes = order.rows[::stride], np.diff(order.row_starts[order.stratum_starts])
        if sizes.max() < len(order.rows) / 200:
            rows = order.rows[np.repeat(np.arange(len(sizes)) % stride == 0, sizes)]
        return RiskSum(self.cohort.only(np.sort(rows)))
