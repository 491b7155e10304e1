"""The baseline hazard, with the parts of its variance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.risk_sum import RiskSum


class Baseline(NamedTuple):
    """Each event time's summaries, by stratum and then forward in time."""

    times: Floats
    strata: Array
    #: Where each stratum's times begin, and where the last ends.
    starts: Array
    #: Summed up to each time, at the stratum's mean covariates: the hazard, its variance given β,
    #: and its derivative in the working coefficients, negated.
    cumulative: Floats
    #: The events' mean covariates at each time, in the risk-set loop's own order.
    event_means: Floats

    @classmethod
    def of(cls, risks: RiskSum, phi: Floats, stop: Floats, weight_scale: float) -> Baseline:
        """Summarise a fit. `stop` holds the rows' times."""
        order, p, table = risks.order, risks.width, core.summarize_times(risks, phi)
        strata, starts = order.stratum_of_times(), order.stratum_starts
        forward = (starts[:-1] + starts[1:] - 1)[strata] - np.arange(len(strata))
        inverse = np.exp(-table[:, :1])
        steps = table[:, 1 : 3 + p] * inverse
        steps[:, 1:2] *= inverse * weight_scale
        cumulative = pd.DataFrame(steps[forward]).groupby(strata).cumsum().to_numpy()
        times = stop[order.rows[order.event_starts]][forward]
        return cls(times, strata, starts, cumulative, table[:, 3 + p :])

    def reached(self, strata: Array, times: Floats, timefix: bool) -> Array:
        """Return, for each stratum and time, the last event time up to it, or -1 if none."""
        if timefix and len(times):
            finite, span = np.nan_to_num(times, posinf=0, neginf=0), float(np.ptp(self.times))
            times = np.add(times, core.tie_tolerance(finite, span))
        wanted, position = np.unique(strata, return_inverse=True)
        found = np.full((len(wanted), len(times)), -1)
        for row, stratum in zip(found, wanted.tolist(), strict=True):
            if stratum >= 0:
                first, end = self.starts[stratum : stratum + 2]
                count = np.searchsorted(self.times[first:end], times, side="right")
                row[:] = np.where(count > 0, first + count - 1, -1)
        return found[position]

    def hazard(self, at: Array, log_risk: Floats) -> Floats:
        """Return the cumulative hazard of rows with these log risks, at the times `at`."""
        with np.errstate(over="ignore"):
            hazard = np.exp(log_risk[:, None] + np.log(self.cumulative[:, 0])[at])
        return np.where((at < 0) & ~np.isnan(hazard), 0, hazard)

    def relative_error(self, at: Array, z: Floats, covariance: Floats) -> Floats:
        """Return the cumulative hazard's relative standard error, for working covariates z."""
        total = self.cumulative[:, :1]
        means = self.cumulative[:, 2:] / total
        variance = (self.cumulative[:, 1] / total[:, 0] ** 2)[at]
        block = max(
            2**20 // max(at.shape[1] * z.shape[1], 1), 1
        )  # Rows at a time, to bound memory.
        for first in range(0, len(z), block):
            rows = slice(first, first + block)
            gaps = (z[rows, None] - means[at[rows]]).reshape(at[rows].size, z.shape[1])
            variance[rows] += np.einsum("ij,ij->i", gaps @ covariance, gaps).reshape(at[rows].shape)
        return np.sqrt(variance)
