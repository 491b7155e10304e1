"""The names that a formula's expressions use, and where they are found."""

import ast
import inspect
from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS

from complik._data.elementwise import parse_expression
from complik._parts import TURN


class NumPyWithLabels:
    """NumPy, but `where` gives labels as a Series: formulaic would take an array for numbers."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def where(condition: Any, *choices: Any) -> Any:
        """Choose between values, row by row."""
        chosen = np.where(condition, *choices)
        if not choices or chosen.dtype.kind not in "OU":
            return chosen
        return pd.Series(
            chosen, condition.index if isinstance(condition, pd.Series) else None, object
        )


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
