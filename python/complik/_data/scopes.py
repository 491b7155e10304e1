"""The names that a formula's expressions use, and where they are found."""

import ast
import inspect
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS

from complik._data.elementwise import parse_expression
from complik._parts import TURN


def callers_variables() -> Mapping[str, Any]:
    """Return the variables of the user's code that called the library."""
    if (turn := TURN.get()) is not None:
        return turn.variables
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("complik."):
        frame = frame.f_back
    return {} if frame is None else ChainMap(dict(frame.f_locals), frame.f_globals)


def names_in(factors: Iterable[Factor]) -> dict[str, bool]:
    """Map each name that the factors use to whether it is used as a value, not called."""
    names: dict[str, bool] = {}
    for factor in factors:
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            names[factor.expr] = True
        elif factor.eval_method is Factor.EvalMethod.PYTHON:
            tree, spelled = parse_expression(factor.expr)
            nodes = list(ast.walk(tree))
            called = [x.func for x in nodes if isinstance(x, ast.Call)]
            owners = [x.value for x in nodes if isinstance(x, ast.Attribute)]
            local = {x.arg for x in nodes if isinstance(x, ast.arg)}
            local |= {
                x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
            }
            for node in (x for x in nodes if isinstance(x, ast.Name) and x.id not in local):
                name = spelled.get(node.id, node.id)
                is_value = node not in called and not (node in owners and name in TRANSFORMS)
                names[name] = names.get(name, False) or is_value
    return names


def column_read_whole(factor: Factor, columns: Collection[str]) -> str | None:
    """Return the variable that a factor takes as it is, as ``g`` and ``C(g, Sum)`` do."""
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return factor.expr
    tree, spelled = parse_expression(factor.expr)
    read = [
        x for x in ast.walk(tree) if isinstance(x, ast.Name) and spelled.get(x.id, x.id) in columns
    ]
    if (
        isinstance(tree, ast.Call)
        and ast.unparse(tree.func) == "C"
        and read
        and read == tree.args[:1]
    ):
        return spelled.get(read[0].id, read[0].id)
    return None
