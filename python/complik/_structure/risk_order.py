"""The order of rows that the risk-set loop needs. cpp/drivers/risk/risk_data.hpp describes it."""

from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats, InputError
from complik._native import core

_MOST_TIMES = 2**30


def rank_times(times: Floats, timefix: bool) -> Array:
    """Number the distinct times from 0. With `timefix`, times equal but for rounding are one."""
    if len(times) > _MOST_TIMES:
        raise InputError(f"There are {len(times):,} times, and the limit is {_MOST_TIMES:,}.")
    return core.rank_times(np.ascontiguousarray(times), timefix)


class RiskOrder(NamedTuple):
    """Rows by stratum and then from the latest time back. Rows never at risk are left out."""

    #: The original number of each row.
    rows: Array
    row_starts: Array
    event_starts: Array
    stratum_starts: Array
    leaves: Array
    leavers: Array
    leaver_starts: Array

    @classmethod
    def of(
        cls, kept: Array, event: Array, stop: Array, start: Array | None, strata: Array | None
    ) -> RiskOrder:
        """Order the rows that are `kept`. Times are given as ranks, and strata as codes from 0."""
        codes = None if strata is None else strata.astype(np.int32, copy=False)
        return cls(*core.order_rows(kept, event, stop, start, codes))

    @property
    def tie_sizes(self) -> Array:
        """The number of events at each time."""
        return self.row_starts[1:] - self.event_starts

    def events(self) -> tuple[Array, Array]:
        """Return the positions of the events among `rows`, and the number of each one's time."""
        sizes = self.tie_sizes
        times = np.repeat(np.arange(len(sizes)), sizes)
        return np.arange(len(times)) + (self.row_starts[1:] - np.cumsum(sizes))[times], times

    def stratum_of_times(self) -> Array:
        """Number each time's stratum, among those that have events."""
        return np.repeat(np.arange(len(self.stratum_starts) - 1), np.diff(self.stratum_starts))
