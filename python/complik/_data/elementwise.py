"""Which expressions give each row a value that no other row affects.

On partitioned data, x - x.min() would differ from part to part. No trial on some rows could rule
that out, so an expression must be built from operations that are known to be safe.
"""

import ast
from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np
from formulaic.utils.code import sanitize_variable_names

_FUNCTIONS = {"I", "C", "Q", "abs", "round", "offset", "Surv", "strata", "cluster"}
_NUMPY = (np.where, np.clip, np.round, np.nan_to_num)
_METHODS = {"abs", "astype", "between", "clip", "fillna", "isin", "isna", "map", "notna", "round"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Name, ast.keyword)


def is_stateful(function: Any) -> bool:
    """Whether this is a transform that learns from the data, and then works row by row."""
    return hasattr(function, "__is_stateful_transform__") and function.__name__ != "lag"


def is_elementwise(
    text: str, columns: Collection[str], scope: Mapping[str, Any], may_learn: bool
) -> bool:
    """Whether an expression is safe. If it `may_learn`, stateful transforms are too."""
    aliases: dict[str, str] = {}
    tree = ast.parse(sanitize_variable_names(text, {}, aliases).strip(), mode="eval").body

    def reads_data(node: ast.AST) -> bool:
        names = (x.id for x in ast.walk(node) if isinstance(x, ast.Name))
        return any(aliases.get(name, name) in columns for name in names)

    def is_accessor(node: ast.AST) -> bool:
        return (
            isinstance(node, ast.Attribute) and node.attr in ("dt", "str") and is_safe(node.value)
        )

    def is_safe_function(node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute) and reads_data(node):
            return is_accessor(node.value) or (node.attr in _METHODS and is_safe(node.value))
        root, *path = ast.unparse(node).split(".")
        function = reduce(lambda held, name: getattr(held, name, None), path, scope.get(root))
        is_known = isinstance(function, np.ufunc) or any(function is each for each in _NUMPY)
        return (
            is_known or (not path and root in _FUNCTIONS) or (may_learn and is_stateful(function))
        )

    def is_safe(node: ast.AST) -> bool:
        if not reads_data(node):
            return True
        if isinstance(node, ast.Call):
            return is_safe_function(node.func) and all(map(is_safe, [*node.args, *node.keywords]))
        if isinstance(node, ast.Attribute | ast.Subscript):
            return is_accessor(node.value)
        return isinstance(node, _OPERATIONS) and all(map(is_safe, ast.iter_child_nodes(node)))

    return is_safe(tree)
