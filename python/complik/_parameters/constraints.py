"""Linear constraints on the natural parameters: fixed values and null hypotheses."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from complik._common import Floats, InputError
from complik._parameters.equations import read_equations
from complik._parameters.space import ParameterSpace

type Null = Mapping[str, float] | str | Sequence[str]


class Constraints(NamedTuple):
    """The equations `matrix @ theta = values`."""

    matrix: Floats
    values: Floats

    @classmethod
    def fixing(cls, space: ParameterSpace, values: Mapping[int, float]) -> Constraints:
        """Hold the parameters at these positions at these values."""
        return cls(np.eye(space.size)[list(values)], np.array(list(values.values()), dtype=float))

    @classmethod
    def read(
        cls, space: ParameterSpace, given: Null, what: str, held: Collection[int] = ()
    ) -> Constraints:
        """Read a mapping of names to values, or equations such as ``"a = b, c = 0"``."""
        if isinstance(given, str):
            constraints = cls(*read_equations(given, space.names))
        elif isinstance(given, list | tuple) and all(isinstance(text, str) for text in given):
            constraints = cls(*read_equations(", ".join(given), space.names))
        else:
            constraints = cls.fixing(space, space.read_some(given, what))  # type: ignore[arg-type]
        space.check(constraints.pinned(), what)
        return constraints.completed(space, held)

    def completed(self, space: ParameterSpace, held: Collection[int] = ()) -> Constraints:
        """Add what a variance of 0 implies of its covariances, unless they are `held` already."""
        pinned = self.pinned()
        rows = (row for m in space.matrices for k, row in enumerate(m) if pinned.get(row[k]) == 0)
        implied = {int(i): 0.0 for row in rows for i in row if i not in {*pinned, *held}}
        return self.joined(self.fixing(space, implied)) if implied else self

    def pinned(self) -> dict[int, float]:
        """Return the value of each parameter that has an equation to itself, by position."""
        return {
            int(np.abs(row).argmax()): float(value / row.sum()) + 0.0
            for row, value in zip(self.matrix, self.values, strict=True)
            if np.count_nonzero(row) == 1
        }

    def joined(self, other: Constraints) -> Constraints:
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
