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
_METHODS = {
    "abs",
    "between",
    "clip",
    "eq",
    "fillna",
    "isna",
    "ne",
    "notna",
    "pow",
    "round",
    "where",
}
#: These look values up in their further arguments, which must therefore hold no data.
_LOOKUPS, _LOOKUP_METHODS = (np.isin, np.digitize), {"astype", "isin", "map", "replace"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Name, ast.keyword)


def parse_expression(text: str) -> tuple[ast.expr, dict[str, str]]:
    """Return the syntax tree, and the names in backticks that its identifiers stand for."""
    aliases: dict[str, str] = {}
    return ast.parse(sanitize_variable_names(text, {}, aliases).strip(), mode="eval").body, aliases


def is_stateful(function: Any) -> bool:
    """Whether this is a transform that learns from the data, and then works row by row."""
    return hasattr(function, "__is_stateful_transform__") and function.__name__ != "lag"


def is_elementwise(
    text: str, columns: Collection[str], scope: Mapping[str, Any], may_learn: bool
) -> bool:
    """Whether an expression is safe. If it `may_learn`, stateful transforms are too."""
    tree, aliases = parse_expression(text)

    def reads_data(node: ast.AST) -> bool:
        names = (x.id for x in ast.walk(node) if isinstance(x, ast.Name))
        return any(aliases.get(name, name) in columns for name in names)

    def is_accessor(node: ast.AST) -> bool:
        return (
            isinstance(node, ast.Attribute) and node.attr in ("dt", "str") and is_safe(node.value)
        )

    def is_safe_call(call: ast.Call) -> bool:
        node, given = call.func, [*call.args, *call.keywords]
        if not all(map(is_safe, given)):
            return False
        if isinstance(node, ast.Attribute) and reads_data(node):
            is_lookup = node.attr in _LOOKUP_METHODS or is_accessor(node.value)
            if is_lookup and any(map(reads_data, given)):
                return False
            is_known = node.attr in _METHODS | _LOOKUP_METHODS and is_safe(node.value)
            return is_known or (is_accessor(node.value) and node.attr != "cat")
        root, *path = ast.unparse(node).split(".")
        function = reduce(lambda held, name: getattr(held, name, None), path, scope.get(root))
        if any(function is each for each in _LOOKUPS):
            return not any(map(reads_data, given[1:]))
        if isinstance(function, np.ufunc):
            return function.signature is None
        is_known = any(function is each for each in _NUMPY) or (not path and root in _FUNCTIONS)
        return is_known or (may_learn and is_stateful(function))

    def is_safe(node: ast.AST) -> bool:
        if not reads_data(node):
            return True
        if isinstance(node, ast.Call):
            return is_safe_call(node)
        if isinstance(node, ast.Attribute | ast.Subscript):
            return is_accessor(node.value)
        if isinstance(getattr(node, "op", None), ast.MatMult):
            return False
        return isinstance(node, _OPERATIONS) and all(map(is_safe, ast.iter_child_nodes(node)))

    return is_safe(tree)
