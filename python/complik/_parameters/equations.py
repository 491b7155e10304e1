"""Linear equations in the parameters, written as text.

formulaic's reader takes neither signs nor exponents, and misreads "a = b = 0".
"""

import ast
import re
from collections.abc import Sequence

import numpy as np

from complik._common import Floats, InputError, listed


def read_equations(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Return the matrix and the right-hand side of equations that commas part."""
    if "=" not in text:
        raise InputError(f"{text!r} is not an equation. Write, say, '{text} = 0'.")
    # Names such as C(g)[T.2] would read as expressions, so each is swapped for a plain one.
    plain = {f"`{name}`": f"_{i}_" for i, name in enumerate(names)}
    plain |= {name: f"_{i}_" for i, name in enumerate(names) if not re.fullmatch(r"[\d.]+", name)}
    known = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
    swapped = re.sub(rf"(?<![\w.])({known})(?![\w.])", lambda m: plain.get(m[1], ""), text)
    axes: dict[str, Floats] = dict(
        zip((f"_{i}_" for i in range(len(names))), np.eye(len(names) + 1), strict=False)
    )
    rows: list[Floats] = []
    try:
        with np.errstate(all="raise"):
            code = f"[{re.sub('=+', '==', swapped)}]"
            for node in ast.parse(code, mode="eval").body.elts:  # type: ignore[attr-defined]
                if not all(isinstance(each, ast.Eq) for each in node.ops):
                    raise ValueError
                sides = [_form(side, axes) for side in (node.left, *node.comparators)]
                rows += [side - sides[-1] for side in sides[:-1]]
            # Any scale is the same equation, and none may overflow later.
            found = np.array(rows) / np.abs(np.array(rows)[:, :-1]).max(axis=1, keepdims=True)
    except SyntaxError, AttributeError, KeyError, ValueError, ArithmeticError:
        raise InputError(
            f"Cannot read {text!r} as linear equations in {listed(names, 30)}."
        ) from None
    return found[:, :-1], -found[:, -1]


def _form(node: ast.expr, axes: dict[str, Floats]) -> Floats:
    """Return an expression's multiple of each parameter, and then its constant."""
    match node:
        case ast.Name(name):
            return axes[name]
        case ast.Constant(int() | float() as number) if np.isfinite(float(number)):
            return np.append(np.zeros(len(axes)), float(number))
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return _form(operand, axes) * (1 if isinstance(sign, ast.UAdd) else -1)
        case ast.BinOp(left, operation, right):
            a, b = _form(left, axes), _form(right, axes)
            match operation:
                case ast.Add():
                    return a + b
                case ast.Sub():
                    return a - b
                case ast.Mult() if not (a[:-1].any() and b[:-1].any()):
                    return a * b[-1] if a[:-1].any() else b * a[-1]
                case ast.Div() if not b[:-1].any():
                    return a / b[-1]
    raise ValueError
