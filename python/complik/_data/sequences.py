"""A sequence of labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Floats, InputError, check_choice
from complik._data.columns import refuse_infinity
from complik._data.tables import as_series


class Labels(NamedTuple):
    """Each value's position among the levels, or NaN; and the sequence's own index, if any."""

    codes: Floats
    levels: pd.Index
    labels: pd.Index | None

    def present(self, codes: Floats) -> Any:
        """Return other codes as the sequence was given."""
        values = pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), self.levels)
        plain = np.asarray(values) if self.levels.dtype.kind in "biuf" else values
        return plain if self.labels is None else pd.Series(plain, self.labels)


def in_order(y: Any) -> Any:
    """Sort a Series that is labelled by dates. Anything else is taken as it comes."""
    is_dated = isinstance(y, pd.Series) and isinstance(y.index, pd.DatetimeIndex | pd.PeriodIndex)
    return y.sort_index(kind="stable") if is_dated else y


def read_labels(y: Any, missing: str, most: int, keep_unused: bool = False) -> Labels:
    """Number a sequence's levels. A string is a sequence of its characters."""
    check_choice("missing", missing, ("drop", "raise"))
    y = in_order(y)
    values = as_series(list(y) if isinstance(y, str) else y, "y")
    if values.dtype.kind == "f":
        refuse_infinity(values.to_numpy(), "y")
    if missing == "raise" and values.hasnans:
        raise InputError("y has missing values, and missing='raise'.")
    codes, levels = pd.factorize(values, sort=True)
    if keep_unused and isinstance(values.dtype, pd.CategoricalDtype):
        codes, levels = values.cat.codes.to_numpy(), values.cat.categories
    if not 2 <= len(levels) <= most:
        raise InputError(f"y must have from 2 to {most} distinct values, not {len(levels):,}.")
    levels = np.asarray(levels)
    is_whole = (
        levels.dtype.kind == "f" and ((levels == levels.round()) & (np.abs(levels) < 2**53)).all()
    )
    index = y.index if isinstance(y, pd.Series) else None
    return Labels(
        np.where(codes < 0, np.nan, codes),
        pd.Index(levels.astype(int) if is_whole else levels),
        index,
    )
