"""A Dask DataFrame, regrouped so that no cluster or stratum straddles two parts."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from complik._common import Array, InputError
from complik._data.tables import Table
from complik._parts import NeedsAllRows, Turn

#: Columns that carry each row's place in the given frame, its label, and where it is going.
PLACE, _LABEL, _GOAL = "complik place", "complik label", "complik goal"
_ROW_BITS = 40
#: Smaller parts are joined, since a task would cost more than their work.
LEAST_ROWS = 250

#: Returns the factors whose levels must stay whole, each as its columns of labels.
Factors = Callable[[Table], list[list[pd.Series]]]


def _numbered(frame: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
    number = 0 if partition_info is None else partition_info["number"]
    return frame.assign(**{PLACE: (number << _ROW_BITS) + np.arange(len(frame))})


def _hashed(columns: Sequence[pd.Series]) -> Array:
    """A missing value turns one partition's integers into floats, so all numbers hash as floats."""
    plain = {k: x + 0.0 if x.dtype.kind in "biuf" else x for k, x in enumerate(columns)}
    return pd.util.hash_pandas_object(pd.DataFrame(plain), index=False).to_numpy()


def _in_order(name: Any, *frames: pd.DataFrame) -> pd.DataFrame:
    """Undo a shuffle's effect on the rows' order and labels."""
    frame = pd.concat(frames).sort_values(PLACE) if len(frames) > 1 else frames[0]
    if _LABEL not in frame:
        return frame
    return frame.sort_values(PLACE).set_index(_LABEL).rename_axis(name)


def _labelled_as(given: pd.DataFrame, values: pd.DataFrame, example: Any) -> Any:
    values = values.set_axis(given.index).set_axis(pd.DataFrame(example).columns, axis=1)
    return values if example.ndim == 2 else values.iloc[:, 0].rename(example.name)


def _with_places(values: Any, frame: pd.DataFrame) -> pd.DataFrame:
    columns = np.asarray(values, float).reshape(len(frame), -1).T
    return pd.DataFrame(
        {**{str(k): x for k, x in enumerate(columns)}, PLACE: frame[PLACE].to_numpy()}
    )


class DaskTable:
    """The columns that a model uses. `pieces` are pandas frames on the workers."""

    pieces: list[Any]

    def __init__(self, given: Any, columns: list[Any], variables: Mapping[str, Any]) -> None:
        frame = given[columns]
        # Partitions may each have categories of their own.
        unknown = [n for n in frame.select_dtypes("category").columns if not frame[n].cat.known]
        frame = (frame.categorize(unknown, index=False) if unknown else frame).optimize()
        # Dask may join partitions as it optimises, and a row's place must not depend on that.
        known = frame.divisions if frame.known_divisions else None
        self._frame = dd.from_delayed(
            frame.to_delayed(), dd.utils.make_meta(frame), known, verify_meta=False
        )
        self._numbered = self._frame.map_partitions(_numbered)
        self.variables = variables

    @cached_property
    def size(self) -> int:
        """The bytes that the columns take."""
        return int(self._frame.memory_usage_per_partition(deep=True).sum().compute())

    def gather(self) -> pd.DataFrame:
        """Return all the rows."""
        return self._frame.compute()

    def example(self) -> Table:
        """Return made-up rows with the same columns and types."""
        return Table(dd.utils.meta_nonempty(dd.utils.make_meta(self._frame)))

    def apply(self, function: Callable[[Table], Array], width: int, dtype: Any) -> Any:
        """Return a Dask frame of the columns that a function makes of each partition."""
        meta = pd.DataFrame(np.empty((0, width), dtype)).rename(columns=str)
        return self._frame.map_partitions(
            partial(_applied, function, self.variables, meta), meta=meta
        )

    def group_by(self, factors: Factors) -> None:
        """Make the pieces, each with whole levels of every factor."""
        with Turn({}, self.variables).taken():
            count = len(factors(self.example()))
        if count == 0:
            return self._keep(self._numbered)
        keys, parts = partial(_keys, factors), self._frame.npartitions
        outer = 0 if count == 1 else _outermost(self.apply(keys, count, np.uint64))
        self.send(lambda table: keys(table)[:, outer] % parts, parts)

    def send(self, goals: Callable[[Table], Array], count: int) -> None:
        """Make the pieces, given a function that says which of `count` each row goes to."""
        meta = dd.utils.make_meta(self._numbered)
        addressed = partial(_addressed, goals, self.variables)
        frame = self._numbered.map_partitions(addressed, meta=addressed(meta))
        self._keep(frame.set_index(_GOAL, divisions=list(range(count + 1))))

    def _keep(self, frame: Any) -> None:
        pieces = dask.persist(*frame.to_delayed())
        groups: list[list[Any]] = []
        held = LEAST_ROWS
        for piece, size in zip(pieces, dask.compute(*map(dask.delayed(len), pieces)), strict=True):
            if size and held >= LEAST_ROWS:
                groups.append([])
                held = 0
            if size:
                groups[-1].append(piece)
                held += size
        if not groups:
            raise InputError("The data have no rows.")
        self._join(groups)

    def _join(self, groups: list[list[Any]]) -> None:
        join = dask.delayed(partial(_in_order, self._frame.index.name))
        self.pieces = list(dask.persist(*(join(*group) for group in groups)))

    def absorb(self, lacking: Sequence[bool]) -> None:
        """Share the marked pieces out among the others."""
        marked = list(zip(self.pieces, lacking, strict=True))
        kept, spare = ([piece for piece, mark in marked if mark == side] for side in (False, True))
        self._join([[piece, *spare[k :: len(kept)]] for k, piece in enumerate(kept)])

    def assemble(self, results: Sequence[Any], example: Any) -> Any:
        """Return each piece's values for its rows, partitioned and labelled as the given frame."""
        placed = list(map(dask.delayed(_with_places), results, self.pieces, strict=True))
        meta = _with_places(example[:1], pd.DataFrame({PLACE: [0]}))[:0]
        bounds = [k << _ROW_BITS for k in range(self._frame.npartitions + 1)]
        back = dd.from_delayed(placed, meta).set_index(PLACE, divisions=bounds).to_delayed()
        label = dask.delayed(partial(_labelled_as, example=example[:0]))
        parts = list(map(label, self._frame.to_delayed(), back, strict=True))
        known = self._frame.divisions if self._frame.known_divisions else None
        return dd.from_delayed(parts, example[:0], known, verify_meta=False)


def _applied(
    function: Any, variables: Any, meta: pd.DataFrame, frame: pd.DataFrame
) -> pd.DataFrame:
    if len(frame) == 0:
        return meta
    with Turn({}, variables).taken():
        return pd.DataFrame(function(Table(frame)), columns=meta.columns)


def _addressed(goals: Any, variables: Any, frame: pd.DataFrame) -> pd.DataFrame:
    with Turn({}, variables).taken():
        found = goals(Table(frame)) if len(frame) else np.zeros(0)
    return frame.assign(**{_LABEL: frame.index, _GOAL: found.astype(np.int64)})


def _keys(factors: Factors, table: Table) -> Array:
    """Return a number for each row's level of each factor, or 0 if it lacks any label."""
    found = factors(table)
    labelled = np.all([x.notna() for columns in found for x in columns], axis=0)
    return np.column_stack([_hashed(columns) * labelled for columns in found])


def _outermost(keys: Any) -> int:
    """Return the factor in whose levels all the others are nested."""
    cells = keys.drop_duplicates().persist()
    counts = dask.compute(*(cells[name].nunique() for name in cells.columns))
    outer = int(np.argmin(counts))
    for name, count in zip(cells.columns, counts, strict=True):
        if len(cells[list({name, str(outer)})].drop_duplicates()) > count:
            raise NeedsAllRows("Crossed effects leave no independent clusters")
    return outer
