"""Linear constraints on the natural parameters: fixed values and null hypotheses."""

import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints

from complik._common import Floats, InputError, listed
from complik._parameters.space import ParameterSpace

Null: TypeAlias = Mapping[str, float] | str | Sequence[str]


class Constraints(NamedTuple):
    """The equations `matrix @ theta = values`."""

    matrix: Floats
    values: Floats

    @classmethod
    def fixing(cls, space: ParameterSpace, values: Mapping[int, float]) -> "Constraints":
        """Hold the parameters at these positions at these values."""
        return cls(np.eye(space.size)[list(values)], np.array(list(values.values()), dtype=float))

    @classmethod
    def read(
        cls, space: ParameterSpace, given: Null, what: str, held: Collection[int] = ()
    ) -> "Constraints":
        """Read a mapping of names to values, or equations such as ``"a = b, c = 0"``."""
        if isinstance(given, str):
            constraints = cls._parse(space, given)
        elif isinstance(given, list | tuple) and all(isinstance(text, str) for text in given):
            constraints = cls._parse(space, ", ".join(given))
        else:
            constraints = cls.fixing(space, space.read_some(given, what))  # type: ignore[arg-type]
        space.check(constraints.pinned(), what)
        return constraints.completed(space, held)

    def completed(self, space: ParameterSpace, held: Collection[int] = ()) -> "Constraints":
        """Add what a variance of 0 implies of its covariances, unless they are `held` already."""
        pinned = self.pinned()
        rows = (row for m in space.matrices for k, row in enumerate(m) if pinned.get(row[k]) == 0)
        implied = {int(i): 0.0 for row in rows for i in row if i not in {*pinned, *held}}
        return self.joined(self.fixing(space, implied)) if implied else self

    @classmethod
    def _parse(cls, space: ParameterSpace, text: str) -> "Constraints":
        if "=" not in text:
            raise InputError(f"{text!r} is not an equation. Write, say, '{text} = 0'.")
        # Names such as C(g)[T.2] would read as expressions, so each is swapped for a plain one.
        plain = {name: f"_{i}_" for i, name in enumerate(space.names)}
        names = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
        swapped = re.sub(rf"`?(?<![\w.])({names})(?![\w.])`?", lambda m: plain[m[1]], text)
        # formulaic reads neither an exponent, nor a sign that follows the equals sign.
        swapped = re.sub(
            r"(?<![\w.])(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}\b",
            lambda m: f"{Decimal(m[0]):f}",
            swapped,
        )
        swapped = re.sub(r"=\s*([-+][^,]*)", r"= (\1)", swapped)
        try:
            parsed = LinearConstraints.from_spec(swapped, list(plain.values()))
        except (FormulaicError, KeyError, ValueError, RuntimeError, ZeroDivisionError):
            raise InputError(
                f"Cannot read {text!r} as linear equations in {listed(space.names, 30)}."
            ) from None
        return cls(parsed.constraint_matrix.astype(float), parsed.constraint_values.astype(float))

    def pinned(self) -> dict[int, float]:
        """Return the value of each parameter that has an equation to itself, by position."""
        return {
            int(np.abs(row).argmax()): float(value / row.sum()) + 0.0
            for row, value in zip(self.matrix, self.values, strict=True)
            if np.count_nonzero(row) == 1
        }

    def joined(self, other: "Constraints") -> "Constraints":
        """Return both sets of equations, which must be independent."""
        matrix = np.vstack([self.matrix, other.matrix])
        if np.linalg.matrix_rank(matrix) < len(matrix):
            raise InputError(
                "The constraints repeat or contradict each other, or a parameter that is fixed."
            )
        return Constraints(matrix, np.concatenate([self.values, other.values]))

    def working(self, space: ParameterSpace) -> tuple[Floats, Floats]:
        """Return the same equations in the working parameters, with rows of unit length."""
        matrix = self.matrix @ space.basis
        lengths = np.linalg.norm(matrix, axis=1)
        return matrix / lengths[:, None], (self.values - self.matrix @ space.origin) / lengths
