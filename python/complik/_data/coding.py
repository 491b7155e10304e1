"""From the values of a formula's factors to the design's columns.

formulaic is shown no rows: it gives the names, the contrasts, and which levels a term leaves out.
It would fill eight bytes a row for each indicator, where one will do, and copy every number.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec, SimpleFormula
from formulaic.materializers.types.factor_values import FactorValuesMetadata
from formulaic.parser.types import Factor, Term
from formulaic.utils.cast import as_columns

from complik._common import Array, InputError, listed
from complik._data.columns import ONES, Column, as_column
from complik._data.tables import as_series, number_levels

MOST_CELLS = 10_000
_BLANK = ModelSpec(formula=[], output="pandas")
_UNLISTED = [object()]


class Labels(NamedTuple):
    """A factor that has levels."""

    values: pd.Categorical
    metadata: FactorValuesMetadata

    def known(self) -> list[Array]:
        """Mark the rows that have a value."""
        return [self.values.codes >= 0]

    def levels(self, name: str, rows: Array) -> list[Any]:
        """Return the levels that `C` was given, or else those that these rows have in any part."""
        codes = self.values.codes if rows.all() else self.values.codes[rows]
        own = pd.Categorical.from_codes(np.flatnonzero(np.bincount(codes)), dtype=self.values.dtype)
        # The encoder keeps the levels in its state unless it has a list, which may be empty.
        used, state = list(number_levels(own, name)[1]), {"categories": _UNLISTED}
        if self.metadata.encoder is not None:
            self.metadata.encoder(pd.Series(), True, [], state, _BLANK)
        levels = used if state["categories"] == _UNLISTED else state["categories"]
        if rest := set(used).difference(levels):
            raise InputError(f"{name} leaves out the level {listed(sorted(rest, key=str))}.")
        return levels

    def positions(self, levels: Sequence[Any]) -> Array:
        """Number the rows by other levels: -1 if missing, and -2 if not among them."""
        position = {level: k for k, level in enumerate(levels)}
        found = [position.get(level, -2) for level in self.values.categories]
        if found == list(range(len(found))):
            return self.values.codes
        return np.array([*found, -1], np.int32)[self.values.codes]


class Numbers(NamedTuple):
    """A numeric factor's columns. A lone one has the key None."""

    columns: dict[Hashable, Array]
    metadata: FactorValuesMetadata

    def known(self) -> list[Array]:
        """Mark the rows that have a value, in each column that can lack one."""
        return [x == x for x in self.columns.values() if x.dtype.kind == "f"]

    def without_rows(self) -> FactorValues[Any]:
        """Return what formulaic needs to know of it."""
        empty = dict.fromkeys(self.columns, np.zeros(0))
        return FactorValues(empty.get(None, empty), metadata=self.metadata)


Values = Mapping[str, Labels | Numbers]


def read_factor(given: Any, name: str, rows: int) -> Labels | Numbers:
    """Read what an expression returned."""
    metadata = getattr(given, "__formulaic_metadata__", FactorValuesMetadata())
    bare = getattr(given, "__wrapped__", given)
    if isinstance(bare, list | tuple):
        bare = given = np.array(bare)
    elif np.isscalar(bare):
        bare = given = np.full(rows, bare)
    is_text = np.ndim(bare) == 1 and getattr(bare, "dtype", np.dtype(float)).kind in "OUS"
    if is_text or metadata.kind is Factor.Kind.CATEGORICAL:
        labels = pd.Categorical(as_series(bare, name))
        found: Labels | Numbers = Labels(labels, metadata)
        shapes = {labels.shape}
    else:
        parts = as_columns(given)
        parts = dict(parts.items()) if isinstance(parts, dict) else {None: bare}
        columns = {key: _numbers(x, name) for key, x in parts.items() if str(key)[:2] != "__"}
        found, shapes = Numbers(columns, metadata), {x.shape for x in columns.values()}
    if shapes - {(rows,)}:
        raise InputError(f"{name} must have a value for each of the {rows:,} rows.")
    return found


def _numbers(given: Any, name: str) -> Array:
    bare = getattr(given, "__wrapped__", given)
    if isinstance(bare, np.ndarray | pd.Series) and bare.dtype == bool and not np.ma.isMA(bare):
        return np.asarray(bare)
    column = as_column(bare, name)
    return column.values if column.mask is None else column.dense()


class Coding:
    """Each column is a number times one choice from each factor of its term."""

    def __init__(self, terms: Sequence[Term], values: Values, rows: Array) -> None:
        """Take the levels from those of these `rows` in which every factor is known."""
        rows = reduce(np.logical_and, (x for own in values.values() for x in own.known()), rows)
        self.levels = {
            name: own.levels(name, rows) for name, own in values.items() if isinstance(own, Labels)
        }
        for term in terms:
            cells = math.prod(len(self.levels.get(factor.expr, [0])) for factor in term.factors)
            if cells > MOST_CELLS:
                raise InputError(f"{term} has {cells:,} levels. The most is {MOST_CELLS:,}.")
        spec = _structure(terms, values, self.levels)
        self.names = list(spec.column_names)
        #: The positions of each term's columns.
        self.term_columns = {str(term): spec.term_indices[term] for term in terms}
        choices = cache(partial(self._choices, values))
        self._recipes = [
            (part.scale, chosen)
            for term in spec.structure
            for part in term.scoped_terms
            for chosen in product(*(choices(x.factor.expr, x.reduced) for x in part.factors[::-1]))
        ]
        assert len(self._recipes) == len(self.names)

    def _choices(self, values: Values, name: str, reduced: bool) -> list[tuple[str, Any]]:
        """Return a factor's columns: a key of its numbers, one level, or a value for each level."""
        own = values[name]
        if isinstance(own, Numbers):
            left_out = [own.metadata.drop_field] if reduced else []
            return [(name, key) for key in own.columns if key not in left_out]
        if own.metadata.encoder is None:
            return [(name, k) for k in range(reduced, len(self.levels[name]))]
        levels = pd.Series(pd.Categorical(self.levels[name], self.levels[name]))
        contrasts = own.metadata.encoder(levels, reduced, [], {}, _BLANK).__wrapped__.to_numpy()
        return [
            (name, int(x.argmax()) if np.count_nonzero(x) == x.max() == 1 else x.astype(float))
            for x in contrasts.T
        ]

    def columns(self, values: Values, refuse: bool) -> list[Column]:
        """Return the columns. A new level is refused, or else taken as missing."""
        codes, gaps = {}, {}
        for name, own in values.items():
            if isinstance(own, Labels) != (name in self.levels):
                held = "labels" if name in self.levels else "numbers"
                raise InputError(f"{name!r} held {held} in the fitted data, and must here too.")
            if isinstance(own, Labels):
                codes[name] = own.positions(self.levels[name])
                if refuse and (new := codes[name] == -2).any():
                    raise InputError(
                        f"{name!r} has the level {listed(own.values[new].unique())}, "
                        "which the fitted data do not have."
                    )
                if (lacking := codes[name] < 0).any():
                    gaps[name] = np.where(lacking, np.float32("nan"), np.float32(0))

        def chosen(name: str, choice: Any) -> Array:
            if isinstance(own := values[name], Numbers):
                if choice not in own.columns:
                    raise InputError(f"{name} gives other columns here than for the fitted data.")
                return own.columns[choice]
            found = (
                codes[name] == choice
                if np.ndim(choice) == 0
                else choice.take(codes[name], mode="clip")
            )
            return found + gaps[name] if name in gaps else found

        # A factor of one level has no column of its own in which to show that it is missing.
        unshown = [1 + gap for name, gap in gaps.items() if len(self.levels[name]) == 1]
        return [
            _multiplied(
                scale, [chosen(*x) for x in choices] + unshown * (name == self.names[-1]), name
            )
            for (scale, choices), name in zip(self._recipes, self.names, strict=True)
        ]


def _structure(terms: Sequence[Term], values: Values, levels: Mapping[str, list[Any]]) -> ModelSpec:
    empty = {
        name: own.without_rows()
        if isinstance(own, Numbers)
        else FactorValues(pd.Series(pd.Categorical([], levels[name])), metadata=own.metadata)
        for name, own in values.items()
    }
    looked_up = [
        Term(Factor(x.expr, eval_method="lookup") if x.expr in values else x for x in term.factors)
        for term in terms
    ]
    blank = ModelSpec(formula=SimpleFormula(looked_up), na_action="ignore")
    return blank.get_model_matrix(pd.DataFrame(), context=empty).model_spec


def _multiplied(scale: float, parts: list[Array], name: str) -> Column:
    if not parts:
        return ONES
    if scale == 1 and (len(parts) == 1 or all(part.dtype == bool for part in parts)):
        return as_column(reduce(np.logical_and, parts), name)
    with np.errstate(all="ignore"):  # In doubles, since small integers would overflow.
        return Column(reduce(partial(np.multiply, dtype=float), parts + [scale] * (scale != 1)))
