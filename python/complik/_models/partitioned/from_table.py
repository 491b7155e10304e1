"""Building a model on a Dask DataFrame."""

import re
from collections.abc import Mapping, Sized
from functools import partial
from typing import Any

from formulaic.transforms import TRANSFORMS

from complik._data.scopes import callers_variables
from complik._data.tables import NoColumn
from complik._models.partitioned.model import Gatherer, Report, join_parts
from complik._partitions.rounds import Parts, values_of
from complik._partitions.tables import LEAST_ROWS, PLACE, DaskTable
from complik._partitions.tiles import SIDE, Reach, cut_into_tiles, with_halos
from complik._parts import NeedsAllRows, TooFewRows
from complik._structure.pairs import Seamed


def _texts(argument: Any) -> list[str]:
    if isinstance(argument, Mapping | list | tuple):
        values = argument.values() if isinstance(argument, Mapping) else argument
        return [text for value in values for text in _texts(value)]
    return [argument] if isinstance(argument, str) else []


def _variables_in(formula: str, columns: list[Any]) -> dict[str, Any]:
    """Return the caller's variables that a formula names, other than in quotes or as keywords."""
    bare = re.sub(r"""([`'"]).*?\1""", "", formula)
    words, callers = (
        set(re.findall(r"(?<![\w.])[^\W\d]\w*\b(?!\s*=[^=])", bare)),
        callers_variables(),
    )
    return {name: callers[name] for name in words - {*columns, *TRANSFORMS} if name in callers}


def _build(kind: Any, arguments: dict[str, Any], frame: Any) -> Any:
    return kind(data=frame.drop(columns=[PLACE, SIDE], errors="ignore"), **arguments)


def _build_tile(kind: Any, arguments: dict[str, Any], tile: Any) -> Any:
    frame, sides, longest = tile
    return _build(kind, arguments | {"pairs": Seamed(arguments["pairs"], sides, longest)}, frame)


def _reach(model: Any) -> Reach:
    return Reach(*model._reach())


def _assemble(table: DaskTable, parts: Parts, task: Any, example: Any) -> Any:
    return table.assemble(parts.then(task).lazily(), example)


def _gatherer(table: DaskTable, build: Any, answers: Any) -> Gatherer:
    return Gatherer(table, lambda: build(table.gather()), answers, table.variables)


def from_table(kind: Any, data: Any, arguments: dict[str, Any]) -> Any:
    """Build a model on each part. If the model does not split, gather the rows instead."""
    text = " ".join(_texts(arguments))
    uses_all = "formula" not in arguments or re.search(r"(?<![\w)\]])\.(?!\w)", text)
    columns = [name for name in data.columns if uses_all or str(name) in text]
    variables = _variables_in(
        f"{arguments.get('formula', '')} {arguments.get('association', '')}", columns
    )
    table = DaskTable(data, columns, variables)
    try:
        return _split(kind, table, arguments, data.npartitions)
    except NoColumn as error:
        # The parts hold only the columns that were asked for.
        raise NoColumn(error.args[0], list(data.columns)) from None
    except NeedsAllRows as reason:
        return _gatherer(table, partial(_build, kind, arguments), {})(str(reason))


def _split(kind: Any, table: DaskTable, arguments: dict[str, Any], count: int) -> Any:
    for name in ("groups", "cluster", "time", "weights", "coords", "replicates", "trials"):
        given: Any = arguments.get(name)
        names_columns = isinstance(given, str) or (
            isinstance(given, list | tuple) and _texts(given) == list(given)
        )
        if isinstance(given, Sized) and not names_columns:
            raise NeedsAllRows(f"{name}= holds values, where it could name columns")
    for name, value in table.variables.items():
        if isinstance(value, Sized) and len(value) > LEAST_ROWS:
            raise NeedsAllRows(f"{name} holds values, where it could be a column")
    places, build = kind._locator(arguments), partial(_build, kind, arguments)
    if places is None:
        table.group_by(partial(kind._kept_whole, arguments))
    else:
        cut_into_tiles(table, places, count)

    while True:
        parts = Parts.of(table.pieces, table.variables)
        outcomes, answers = parts.settle(partial(Report.of, build))
        lacking = [isinstance(outcome.error, TooFewRows) for outcome in outcomes]
        if all(lacking) or not any(lacking):
            break
        table.absorb(lacking)
    reports, parts = values_of(outcomes), parts.then(build, answers)
    if places is not None:
        tiles = with_halos(table, places, parts.each(_reach), arguments["pairs"]._halo_depth)
        parts = Parts.of(tiles, table.variables).then(
            partial(_build_tile, kind, arguments), answers
        )
    counts = sum(x.nobs for x in reports), sum(x.n_dropped for x in reports)
    gather = _gatherer(table, build, answers)
    return join_parts(parts.kept(), reports, counts, gather, partial(_assemble, table))
