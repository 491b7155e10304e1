"""The order of rows that the risk-set loop needs. cpp/drivers/risk/risk_data.hpp describes it."""

from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats, InputError

MOST_ROWS = 2**30
_NONE = np.zeros(0, np.int32)


def _sorted_with_order(keys: Array) -> tuple[Array, Array]:
    """Sort whole numbers that are not negative, stably. This overwrites `keys`.

    Sorting each key with its position in the low bits is several times faster than an argsort.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    return keys, order


def rank_times(times: Floats, timefix: bool) -> Array:
    """Number the distinct times from 0. With `timefix`, times equal but for rounding are one."""
    keys = times - times.min()  # The bits of doubles that are not negative sort as they do.
    keys = keys.view(np.int64)
    keys >>= len(times).bit_length()
    keys, order = _sorted_with_order(keys)
    ordered = times[order]
    gaps = np.diff(ordered)
    if len(wrong := np.flatnonzero(gaps < 0)):
        # The keys lost their last bits, so runs of equal keys need finishing.
        runs = np.flatnonzero(np.isin(keys, keys[wrong]))
        finish = runs[np.argsort(ordered[runs], kind="stable")]
        order[runs], ordered[runs] = order[finish], ordered[finish]
        gaps = np.diff(ordered)
    distinct = gaps > 0
    if timefix:
        span, largest = ordered[-1] - ordered[0], max(-ordered[0], ordered[-1])
        close = np.flatnonzero(distinct & (gaps <= tie_tolerance(largest, span)))
        distinct[close] = gaps[close] > tie_tolerance(ordered[close], span)
    ranks = np.empty(len(times), np.int32)
    ranks[order[0]] = 0
    ranks[order[1:]] = np.cumsum(distinct, dtype=np.int32)
    return ranks


def tie_tolerance(times: Floats | float, span: float) -> Floats:
    """Return the gap within which times are tied. The span keeps close timestamps apart."""
    return np.maximum(1e-8 * np.minimum(np.abs(times), span), 4e-15 * np.abs(times))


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
        cls,
        rows: Array | None,
        event: Array,
        stop: Array,
        start: Array | None,
        strata: Array | None,
    ) -> "RiskOrder":
        """Order some `rows`, or all. Times are given as ranks, and strata as codes from 0."""
        if len(event) > MOST_ROWS:
            raise InputError(f"There are {len(event):,} rows, and the limit is {MOST_ROWS:,}.")
        if rows is not None:
            event, stop = event[rows], stop[rows]
            start, strata = (None if each is None else each[rows] for each in (start, strata))
        # A slot numbers a stratum and a time together, in the order wanted.
        slots_each = int(stop.max(initial=0)) + 1
        last_slots = (
            slots_each - 1 + (0 if strata is None else slots_each * strata.astype(np.int64))
        )
        keys = np.subtract(last_slots, stop, dtype=np.int64)
        keys <<= 1
        keys |= event
        keys, order = _sorted_with_order(keys)
        begins, ends = _runs_of_events(keys)
        slots = keys[begins] >> 1
        stratum_starts = np.array([0, len(slots)] if len(slots) else [0])
        leaves = kept = None
        if strata is not None and len(slots):
            codes = slots // slots_each
            stratum_starts = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
        if strata is not None or start is not None:
            joins = np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))
            order = order[: len(joins)]
            # Rows that end before a stratum's first event would seem to join the next stratum.
            kept = (
                np.full(len(joins), True)
                if strata is None
                else strata[order] == (slots // slots_each)[joins]
            )
            if start is not None:
                leaves = _first_at_or_after(slots, np.subtract(last_slots, start, dtype=np.int64))[
                    order
                ]
                kept &= leaves > joins
        if kept is not None and not kept.all():
            lost = np.cumsum(np.bincount(joins[~kept], minlength=len(ends)))
            begins, ends, order = begins - lost, ends - lost, order[kept]
            leaves = None if leaves is None else leaves[kept]
        row_starts, order = np.append(0, ends), order[: ends[-1] if len(ends) else 0]
        arrays = order if rows is None else rows[order], row_starts, begins, stratum_starts
        leaving = _leaving(leaves, row_starts, stratum_starts)
        return cls(*(array.astype(np.int32, copy=False) for array in (*arrays, *leaving)))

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


def _runs_of_events(keys: Array) -> tuple[Array, Array]:
    """Return where each run of equal odd keys begins and ends."""
    is_event = (keys & 1).astype(bool)
    edges = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    return np.flatnonzero(is_event & edges[:-1]), np.flatnonzero(is_event & edges[1:]) + 1


def _first_at_or_after(slots: Array, wanted: Array) -> Array:
    wanted, order = _sorted_with_order(wanted)  # Searching in order is far kinder to the cache.
    found = np.empty(len(order), np.int32)
    found[order] = np.searchsorted(slots, wanted)
    return found


def _leaving(leaves: Array | None, row_starts: Array, stratum_starts: Array) -> tuple[Array, ...]:
    if leaves is None:
        return _NONE, _NONE, _NONE
    stratum_ends = np.repeat(stratum_starts[1:], np.diff(row_starts[stratum_starts]))
    early = np.flatnonzero(leaves < stratum_ends)
    if len(early) == 0:
        return _NONE, _NONE, _NONE
    times, order = _sorted_with_order(leaves[early].astype(np.int64))
    return (
        leaves,
        early[order],
        np.append(0, np.cumsum(np.bincount(times, minlength=len(row_starts) - 1))),
    )
