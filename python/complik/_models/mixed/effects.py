"""Random-effect terms, as lme4 writes them: ``(1 + x | g)``, ``(x || g)`` and ``(1 | a/b)``."""

import re
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError
from complik._data.datasets import Dataset, FormulaDataset
from complik._data.design import Design
from complik._data.formulas import ModelFormula
from complik._data.tables import Table
from complik._parameters.space import CovarianceMatrix
from complik._parts import across, total
from complik._structure.units import group_codes, joint_codes, row_of_each


def _split(text: str, mark: str) -> list[str]:
    """Split at a character, outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"`[^`]*`|'[^']*'|\"[^\"]*\"|.", text, re.S):
        depth += (token in "([{") - (token in ")]}")
        if token == mark and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


class Written(NamedTuple):
    """One term: its effects, the columns that make its levels, and whether they covary."""

    effects: str
    columns: list[str]
    correlated: bool


def separate(formula: str) -> tuple[str, list[Written], str | None]:
    """Return the fixed part, the random terms, and any failures that ``cbind`` names."""
    if not isinstance(formula, str) or len(sides := _split(formula, "~")) != 2:
        raise InputError(f"The formula must be text such as 'y ~ x + (1 | g)', not {formula!r}.")
    fixed, terms = [], []
    for part in _split(sides[1], "+"):
        term, *removed = _split(part, "-")
        effects, *rest = _split(term[1:-1], "|") if term[:1] + term[-1:] == "()" else [""]
        if not rest:
            fixed.append(part)
            continue
        fixed += [f"- {each}" for each in removed]
        outer: list[str] = []
        for level in _split(rest[-1], "/"):
            outer = outer + [name.strip("`") for name in _split(level, ":")]
            terms.append(Written(effects, outer, len(rest) == 1))
    if not terms:
        raise InputError(f"The formula {formula!r} has no random effect. Add one, such as (1 | g).")
    counts = re.fullmatch(r"cbind\((.*)\)", sides[0], re.S)
    response, *failures = _split(counts[1], ",") if counts else [sides[0]]
    if counts and len(failures) != 1:
        raise InputError("cbind takes the successes and the failures.")
    return f"{response} ~ {' + '.join(fixed) or '1'}", terms, failures[0] if counts else None


class Grouping(NamedTuple):
    """A term as the data give it, with every row."""

    name: str
    labels: list[pd.Series]
    #: Its response is the model's own.
    dataset: Dataset
    correlated: bool

    @classmethod
    def read(cls, written: Written, data: FormulaDataset) -> Grouping:
        """Find a term's columns in the model's table."""
        table, everything = data.table, np.ones(data.size, bool)
        parsed = ModelFormula(f"`_` ~ {written.effects}", table)
        labels = [table.column(name) for name in written.columns]
        dataset = FormulaDataset.of(parsed, table, data.response, everything)
        if not dataset.design.names:
            raise InputError(f"The term ({written.effects} | ...) has no effect.")
        return cls(":".join(written.columns), labels, dataset, written.correlated)

    def usable(self) -> Array:
        """Mark the rows that have all that the term needs."""
        return np.all([~self.dataset.incomplete(), *(x.notna() for x in self.labels)], axis=0)

    def codes(self, rows: Array) -> Array:
        """Number the levels that these rows have."""
        return reduce(joint_codes, (group_codes(labels.iloc[rows]) for labels in self.labels))


class Effects(NamedTuple):
    """Correlated effects at each level of a factor. Their working columns are Z @ basis."""

    grouping: Grouping
    #: Their positions among the term's columns.
    chosen: list[int]
    basis: Floats
    columns: Floats
    codes: Array
    levels: pd.Index

    @classmethod
    def of(cls, grouping: Grouping, rows: Array) -> list[Effects]:
        """Keep these rows. Uncorrelated effects each stand alone."""
        dataset, codes = grouping.dataset, grouping.codes(rows)
        if across("more dropped", len(rows) < dataset.size, any):
            dataset.restrict(np.bincount(rows, minlength=dataset.size) > 0)
        standard, count = dataset.examine()[1], len(dataset.design.names)
        labels = [each.iloc[rows[row_of_each(codes)]] for each in grouping.labels]
        levels = pd.Index(labels[0]) if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
        if grouping.correlated and count > 1:
            z = _matrix(Design((), standard.columns).take(rows), len(rows))
            return [cls(grouping, list(range(count)), standard.basis, z, codes, levels)]
        z = _matrix(dataset.design.take(rows), len(rows))
        sizes = np.sqrt(total(("squares", count), (z**2).sum(axis=0)) / total("rows", len(z)))
        sizes[sizes == 0] = 1
        return [
            cls(grouping, [j], np.eye(1) / s, z[:, [j]] / s, codes, levels)
            for j, s in enumerate(sizes)
        ]

    @property
    def names(self) -> list[str]:
        """The effects' names."""
        return [self.grouping.dataset.design.names[j] for j in self.chosen]

    @property
    def entries(self) -> list[tuple[int, int]]:
        """The places of the covariance matrix's parameters."""
        return [(i, j) for i in range(len(self.chosen)) for j in range(i, len(self.chosen))]

    def covariance(self, scale: float) -> CovarianceMatrix:
        """Return the parameters, for a response of this scale."""
        names, group = self.names, self.grouping.name
        own = [
            f"var({names[i]}|{group})" if i == j else f"cov({names[i]},{names[j]}|{group})"
            for i, j in self.entries
        ]
        return CovarianceMatrix(own, scale * self.basis)

    def new_rows(self, new_data: Any, size: int) -> tuple[Floats, Array | None]:
        """Return other rows' working columns, and their levels: -1 if new, or None if not given."""
        dataset, labels = self.grouping.dataset, self.grouping.labels
        if self.names == ["Intercept"]:
            z = np.ones((size, 1))
        elif new_data is not None and not isinstance(dataset, FormulaDataset):
            raise InputError("To predict new rows with random slopes, build the model by formula.")
        else:
            design = (
                dataset.design if new_data is None else dataset.new_design_as_given(new_data)[0]
            )
            z = _matrix(design, size)[:, self.chosen] @ self.basis
        if new_data is not None:
            table = Table(new_data) if isinstance(dataset, FormulaDataset) else None
            if table is None or any(each.name not in table.names for each in labels):
                return z, None
            labels = [table.column(each.name) for each in labels]
        wanted = labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
        return z, self.levels.get_indexer(wanted)


def _matrix(design: Design, size: int) -> Floats:
    return np.column_stack([np.broadcast_to(column.dense(), size) for column in design.columns])


class EffectSampler(NamedTuple):
    """Draws each row's sum of effects, from its columns times a root of their covariance."""

    loadings: list[Floats]
    codes: list[Array]

    @property
    def sites(self) -> int:
        """The length of one draw."""
        return len(self.codes[0])

    def draw(self, rng: np.random.Generator, groups: int, width: int) -> Floats:
        """Return groups × sites × width values."""
        values = np.zeros((groups, self.sites, width))
        for group in values:
            for loadings, codes in zip(self.loadings, self.codes, strict=True):
                for column in loadings.T:
                    group += column[:, None] * rng.standard_normal((codes.max() + 1, width))[codes]
        return values
