"""Parametric margins, which put each response on the scale of a pair density."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from complik._common import Array, Floats
from complik._data.columns import Column
from complik._native import core


class Margins(NamedTuple):
    """A native margin, as the pair loop takes it."""

    #: Its key in `core.margins`.
    name: str
    #: By site.
    data: Floats
    #: Where each predictor's coefficients begin, and where the last end.
    starts: Array

    @property
    def kernel(self) -> Any:
        """The native function."""
        return core.margins[self.name]


def margin_jets(name: str, columns: Sequence[Floats]) -> Floats:
    """From data and predictors, return rows of a margin's variable and of its derivatives."""
    return core.margin_jets(core.margins[name], [Column(x) for x in columns], len(columns[0]))
