"""Which rows a survival model uses, with their weights and independent units."""

from typing import Any

import numpy as np

from complik._common import Array, Floats
from complik._data.columns import Survey
from complik._data.survival import SurvivalData
from complik._data.tables import combined_labels
from complik._inference.dependence import Independent, Scattered
from complik._parts import TooFewRows, is_part, total
from complik._structure.units import UnitWeights, group_codes, read_weights


class Rows:
    """One mask over everything that the model is given."""

    def __init__(
        self, data: SurvivalData, found: Survey, weights: Any, weight_type: str, missing: str
    ) -> None:
        dataset, size = data.dataset, data.dataset.size
        self.weights: Floats | None = None
        if weights is not None:
            self.weights = read_weights(dataset.vector(weights, "weights"), dataset.index)
        self.strata = group_codes(combined_labels(data.strata)) if data.strata else None
        clusters = None if data.cluster is None else group_codes(data.cluster)
        lacking = np.zeros(size, bool) if found.complete == size else dataset.incomplete()
        for values in (data.times.start, data.times.stop, self.weights):
            lacking |= False if values is None else np.isnan(values)
        for codes in (self.strata, clusters):
            lacking |= False if codes is None else codes < 0
        self.dropped = int(np.count_nonzero(lacking))
        dataset.apply_missing_rule(missing, self.dropped)
        self.kept: Array = ~lacking if self.weights is None else ~lacking & (self.weights > 0)
        self.count = int(np.count_nonzero(self.kept))
        if self.count == 0:
            raise TooFewRows("No row is left: each has a missing value or a weight of 0.")
        #: The numbers of the rows kept, or None if that is all of them.
        self.numbers = None if self.count == size else np.flatnonzero(self.kept)
        self.units = None if clusters is None else self.renumbered(clusters)
        self._labels = data.cluster
        used = None if self.weights is None else self.weights[self.kept]
        self.row_weights = UnitWeights.of_units(used, self.count, weight_type)

    @property
    def weight_scale(self) -> float:
        """The mean of sampling weights, which must not pass for a number of observations."""
        return float(self.row_weights.values.mean()) if self.row_weights.kind == "sampling" else 1.0

    def renumbered(self, codes: Array) -> Array:
        """Number from 0 the groups that have a row kept."""
        if self.numbers is None:
            return codes
        present = np.bincount(codes[self.numbers]) > 0
        return (np.cumsum(present) - 1)[np.where(self.kept, codes, codes[self.numbers[0]])]

    def dependence(self, groups: UnitWeights | None = None) -> Independent:
        """Return the independent units: clusters if given, or else `groups`, or else rows."""
        robust = self.units is not None or self.row_weights.kind == "sampling"
        weights = groups or self.row_weights
        if self.units is not None and is_part():
            firsts = np.unique(self.units[self.kept], return_index=True)[1]
            return Scattered(self._labels[self.kept].iloc[firsts])
        if self.units is not None:
            weights = UnitWeights.of_units(None, int(self.units.max()) + 1, "auto")
        return Independent(weights, default="sandwich" if robust else "naive")

    def facts(
        self, events: Array, label: str = "Events", remark: str = ""
    ) -> list[tuple[str, str]]:
        """Return lines for the summary."""
        count = total("events", np.sum(self.row_weights.copies * events[self.kept]))
        facts = [(label, f"{count:,.0f}{remark}"), *self.row_weights.facts()]
        if self.strata is not None:
            facts.append(("Strata", f"{total('strata', self.renumbered(self.strata).max() + 1):,}"))
        return facts
