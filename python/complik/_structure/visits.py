"""The order and times of each cluster's rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, listed
from complik._data.columns import refuse_infinity
from complik._data.tables import number_levels
from complik._data.times import in_days
from complik._parts import across, typical
from complik._structure.sites import Geometry, Points, Sites
from complik._structure.units import Clusters, group_codes, stable_order

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86_400}
#: Over a unit of time that is many gaps long, a correlation would vanish.
LEAST_GAP = 0.05


def usual_gap(gaps: Floats) -> float:
    """Return about the median, or 1 if there is no gap."""
    return float(np.nan_to_num(typical("gap", np.median(gaps) if len(gaps) else np.nan), nan=1))


def least_gap(gaps: Floats) -> float:
    """Return the shortest, or infinity if there is no gap."""
    return across("least gap", float(gaps.min(initial=np.inf)), min)


class Visits(NamedTuple):
    """The kept rows' labels and times. Without times, each cluster's rows are 0, 1, 2 and so on."""

    groups: pd.Series
    times: pd.Series | None
    #: What dates and durations are counted in.
    unit: str = "days"

    @classmethod
    def arrange(
        cls, clusters: Clusters, groups: pd.Series, times: pd.Series | None
    ) -> tuple[Clusters, Visits]:
        """Sort each cluster by time."""
        if times is not None:
            codes = group_codes(times.iloc[clusters.rows])
            order = stable_order(clusters.unit * (codes.max() + 1) + codes)
            clusters = clusters._replace(rows=clusters.rows[order])
            times = times.iloc[clusters.rows]
        return clusters, cls(groups.iloc[clusters.rows[clusters.starts[:-1]]], times)

    def _ranks(self, clusters: Clusters) -> Array:
        """Count each cluster's kept rows."""
        return np.arange(len(clusters.rows)) - np.repeat(clusters.starts[:-1], clusters.sizes)

    def numbers(self, clusters: Clusters) -> Floats:
        """Return the times as numbers, with dates in days."""
        if self.times is None:
            return 1.0 * self._ranks(clusters)
        days = in_days(self.times, str(self.times.name or "time"))[0]
        refuse_infinity(days, "time")
        return days

    def in_fitting_unit(self, clusters: Clusters) -> Visits:
        """Count dates in the longest unit that is not far longer than the usual gap."""
        if self.times is None or in_days(self.times[:1], "time")[1] is None:
            return self
        usual = usual_gap(self.distinct_times(clusters)[1])
        fitting = (unit for unit, count in _PER_DAY.items() if usual * count >= LEAST_GAP)
        return self._replace(unit=next(fitting, "seconds"))

    def in_unit(self, days: Floats) -> Floats:
        """Convert days."""
        return days * _PER_DAY[self.unit]

    def _refuse_repeats(self, clusters: Clusters, values: Array) -> Array:
        """Return the steps from each row to the next of its cluster, none of which may be 0."""
        unit = clusters.unit
        inner = np.flatnonzero(unit[1:] == unit[:-1])
        steps = values[inner + 1] - values[inner]
        if self.times is not None and len(same := inner[steps == 0]):
            group, time = self.groups.iloc[unit[same[0]]], self.times.iloc[same[0]]
            raise InputError(f"The group {listed([group])} has the time {listed([time])} twice.")
        return steps

    def distinct_times(self, clusters: Clusters) -> tuple[Floats, Floats]:
        """Return the times, and the gaps between successive ones. Rounding spoils no whole gap."""
        times = self.numbers(clusters)
        rounding = self.in_unit(4 * np.spacing(np.abs(times)))
        times = self.in_unit(times - np.repeat(times[clusters.starts[:-1]], clusters.sizes))
        times = np.where(
            np.abs(times - times.round()) < 1e-9 * times + rounding, times.round(), times
        )
        return times, self._refuse_repeats(clusters, times)

    def occasions(self, clusters: Clusters, most: int) -> tuple[Array, pd.Index]:
        """Return each row's place among the sorted times of all clusters, and those times."""
        codes, levels = number_levels(
            self._ranks(clusters) if self.times is None else self.times, "time"
        )
        if len(levels) > most:
            raise InputError(
                f"There are {len(levels):,} distinct times, and an unstructured correlation takes "
                f"at most {most}. Number the visits, or use correlation='ar1'."
            )
        self._refuse_repeats(clusters, codes)
        return codes, levels

    def sites(self, clusters: Clusters, given_rows: int) -> Sites:
        """Return the rows as points on a line, for the rules that choose pairs."""
        is_label = (
            self.times is not None
            and not pd.api.types.is_numeric_dtype(self.times)
            and (self.times.dtype.kind not in "mM")
        )
        times = (1.0 * self._ranks(clusters) if is_label else self.numbers(clusters))[:, None]
        geometry = Geometry.of("euclidean", times, float(np.finfo(float).eps))
        return Sites(Points(times, clusters.starts), clusters.rows, given_rows, geometry)

    def describe(self) -> str:
        """Say what the times are."""
        if self.times is None:
            return "the order of each group's rows"
        return str(self.times.name or "time") + f", in {self.unit}" * (
            self.times.dtype.kind in "mM"
        )


def later_rows(clusters: Clusters) -> Iterator[Array]:
    """Yield every cluster's second row, then every third row, and so on."""
    rows, ends = clusters.starts[:-1] + 1, clusters.starts[1:]
    while (left := rows < ends).any():
        rows, ends = rows[left], ends[left]
        yield rows
        rows = rows + 1
