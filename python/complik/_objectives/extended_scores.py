"""The equations of quadratic inference functions, on their native loop."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation
from complik._objectives.moments import MomentSum
from complik._objectives.quasi_sum import QuasiRows


class Basis(IntEnum):
    """A known matrix over each cluster's rows."""

    IDENTITY = 0
    ONES = 1
    #: Ones beside the diagonal.
    BESIDE = 2
    CORNERS = 3
    GIVEN = 4


class ExtendedScores(NamedTuple):
    """For each cluster and each basis M, the vector Xᵀ diag(slope) M residual."""

    rows: QuasiRows
    #: The design, by rows.
    x: Floats
    starts: Array
    bases: Array
    #: For `Basis.GIVEN`: a matrix over the occasions, and each row's occasion.
    matrix: Floats = np.zeros((0, 0))
    occasions: Array = np.zeros(0, np.int64)

    def objective(self) -> MomentSum:
        """Return minus half the inference function."""
        copies = np.ones(len(self.starts) - 1)
        return _GuardedSum(self.exact, copies, False, scores=self)

    def _differenced(self, phi: Floats) -> Floats:
        """Return the rows' slopes and residuals, and two derivatives of each in the predictor."""
        rows, step = self.rows, 3e-5 * np.abs(self.x[:, :1]).mean()
        moved = (rows._replace(offset=rows.offset._replace(shift=k * step)) for k in (0, -1, 1))
        found = np.empty((3, 2, rows.size))
        here, up, down = (
            each.standardized(phi, out) for each, out in zip(moved, found, strict=True)
        )
        # In place, since fresh arrays of this size would cost more than the arithmetic.
        up -= here
        down -= here
        down += up
        up -= down / 2
        found[1:] *= np.array([1 / step, 1 / step**2])[:, None, None]
        return found.reshape(6, -1)

    def _moments(self, rows: Floats) -> tuple[Floats, Floats]:
        found = core.extended_scores(self, rows).T
        values = np.ascontiguousarray(found[-1])
        # In a balanced design an equation can vanish, and its rounding error must not count.
        sizes = np.abs(values).max(axis=1, initial=0)
        values[sizes < 1e-9 * sizes.max(initial=0)] = 0
        return values, found[:-1]

    def exact(self, phi: Floats) -> tuple[Floats, Floats]:
        """Return the equations and their derivatives, as `MomentSum` takes them."""
        return self._moments(self._differenced(phi))

    def _expected(self, phi: Floats) -> tuple[Floats, Floats]:
        rows = np.zeros((6, len(self.x)))
        rows[:2] = self.rows.standardized(phi)
        rows[3] = -rows[0]
        return self._moments(rows)


@dataclass(frozen=True, kw_only=True)
class _GuardedSum(MomentSum):
    """Along nearly redundant equations, noise in the exact derivative passes for information."""

    scores: ExtendedScores

    def evaluate(self, phi: Floats) -> Evaluation:
        """Difference the rows once, for the equations' first and second derivatives."""
        with np.errstate(all="ignore"):
            scores, rows = self.scores, self.scores._differenced(phi)
        return MomentSum(
            lambda _: scores._moments(rows),
            self.copies,
            False,
            lambda _, tilt, weights: core.bend_extended_scores(scores, rows, tilt, weights),
        ).evaluate(phi)

    def _lever(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        both = super()._lever(phi), MomentSum(self.scores._expected, self.copies, False)._lever(phi)
        sums = [lever @ np.einsum("pmn,n->mp", slopes, self.copies) for lever, _, slopes in both]
        if not np.isfinite(sums).all():
            return both[1]
        exact, steady = (np.linalg.pinv(each).diagonal() for each in sums)
        return both[int((25 * exact < steady).any())]
