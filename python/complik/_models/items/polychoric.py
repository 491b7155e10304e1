"""Ordinal items that are cut from correlated normals."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Array, Floats, InputError, check_choice, listed
from complik._data.columns import as_array
from complik._data.responses import read_levels
from complik._data.tables import Table, as_series, is_table, read_vector
from complik._inference.dependence import Independent
from complik._inference.problem import Problem
from complik._inference.solver import rough_maximum
from complik._models.base import Simulable
from complik._models.items.item_fit import ItemFit
from complik._objectives.composition import Composition
from complik._objectives.table_sum import Items, TableSum
from complik._parameters.domains import CORRELATION
from complik._parameters.factors import Factors, Unrestricted
from complik._parameters.space import Coefficients, Parameter, ParameterSpace
from complik._parts import needs_all_rows, total
from complik._results.summary import indefinite_note
from complik._structure.units import Clusters, UnitWeights, read_weights

_MOST_PARAMETERS = 6000


class Polychoric(Simulable[ItemFit]):
    """Each item is a standard normal, seen only between its cuts.

    Parameters
    ----------
    data : pandas, polars or pyarrow table
        A column for each item: numbers, truth values, or a categorical whose levels are in order.
        A missing answer drops only the pairs that touch it.
    factors : 1, list of lists, or mapping, optional
        One common factor; or each factor's items, by name or position, of which the first has a
        positive loading. Only those items are used. The default leaves the correlations free.
    items : list of str, optional
        The columns to use. The default is all but that of the weights.
    component, a, cluster_weights, weights, weight_type, missing
        As `SymmetricNormal.from_arrays` takes them, but `a` is a number.
    """

    _fit_type = ItemFit

    def __init__(
        self,
        data: Any,
        factors: Any = None,
        *,
        items: Sequence[Any] | None = None,
        component: str = "marginal",
        a: float = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        check_choice("missing", missing, ("drop", "raise"))
        check_choice("component", component, ("marginal", "conditional"))
        self._is_array = not is_table(data)
        table = Table(_as_frame(data) if self._is_array else data)
        names = [n for n in table.names if not (isinstance(weights, str) and n == weights)]
        self._read_factors(factors, names if items is None else list(items))
        by_row = (
            None
            if weights is None
            else read_weights(read_vector(weights, "weights", table, table.index))
        )
        self._index, read = (
            table.index,
            [read_levels(table.column(name), str(name)) for name in self._names],
        )
        codes = np.column_stack([column for column, _ in read])
        self._clusters = Clusters.of(
            np.arange(len(codes)), (codes >= 0).any(axis=1), by_row, weight_type
        )
        self.nobs, self.n_dropped = (
            len(self._clusters.rows),
            self._clusters.count_dropped(len(codes), by_row),
        )
        if missing == "raise" and (self.n_dropped or (codes < 0).any()):
            raise InputError("There are missing answers or weights, and missing='raise'.")
        self._number_levels(codes[self._clusters.rows], [levels for _, levels in read])
        self._composition = Composition(
            self._answered.sum(axis=1), None, component, cluster_weights, a
        )
        self._set_up()

    @classmethod
    def from_arrays(cls, Y: Any, factors: Any = None, **options: Any) -> Self:
        """Build the model from an n × q matrix, whose items are numbered from 0.

        Parameters
        ----------
        Y : array_like
        factors, **options
            As the class takes them.

        Returns
        -------
        Polychoric
        """
        if isinstance(Y, pd.DataFrame):
            return cls(Y.set_axis(range(Y.shape[1]), axis=1), factors, **options)
        return cls(Y, factors, **options)

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        return []

    def _read_factors(self, factors: Any, names: list[Any]) -> None:
        self._names, self._factors, self._factor_names = names, None, []
        if factors is not None:
            given = [names] if isinstance(factors, int) and factors == 1 else factors
            if not isinstance(given, Mapping | list | tuple) or len(given) == 0:
                raise InputError(
                    "factors must be 1, or give each factor's items: [[0, 1, 2], ...]."
                )
            named = dict(given if isinstance(given, Mapping) else enumerate(given))
            members = [_members(factor, own, names) for factor, own in named.items()]
            self._names = [name for name in names if any(name in own for own in members)]
            item = np.array([self._names.index(name) for own in members for name in own])
            factor = np.repeat(np.arange(len(members)), [len(own) for own in members])
            self._factors, self._factor_names = Factors(item, factor, len(self._names)), list(named)
        if len(self._names) < 2:
            raise InputError("There must be at least two items.")

    def _number_levels(self, codes: Array, levels: list[pd.Index]) -> None:
        """Keep the levels that the rows in use have."""
        self._answered, self._levels = codes >= 0, []
        answers, first, self._counts = np.empty(codes.shape, int), 0, []
        for j, name in enumerate(self._names):
            own = np.bincount(codes[:, j] + 1, self._clusters.weights.values, len(levels[j]) + 1)
            self._counts.append(counts := total(("answers", name, len(own)), own[1:]))
            used = counts > 0
            if used.sum() < 2:
                raise InputError(f"The item {name!r} has fewer than two levels. Leave it out.")
            answers[:, j], first = first + (np.cumsum(used) - 1)[codes[:, j]], first + used.sum()
            self._levels.append(levels[j][used])
        sizes = np.array([len(each) for each in self._levels])
        self._items = Items(np.where(self._answered, answers, first), sizes)

    def _space(self, factors: Factors | None) -> ParameterSpace:
        names, groups = self._names, self._factor_names
        cuts = [
            f"cut[{j},{k}]"
            for j, size in zip(names, self._items.sizes, strict=True)
            for k in range(size - 1)
        ]
        if (
            count := len(cuts) + (len(names) * (len(names) - 1) // 2 if factors is None else 0)
        ) > _MOST_PARAMETERS:
            raise InputError(
                f"That is {count:,} parameters, and the limit is {_MOST_PARAMETERS:,}."
            )
        if factors is None:
            own = [Parameter(f"rho[{i},{j}]", CORRELATION) for i, j in combinations(names, 2)]
        else:
            own = [
                Parameter(f"loading[{names[j]},{groups[f]}]")
                for j, f in zip(*factors[:2], strict=True)
            ]
            own += [
                Parameter(f"factor_corr[{f},{g}]", CORRELATION) for f, g in combinations(groups, 2)
            ]
        return ParameterSpace(Coefficients(cuts, np.eye(len(cuts))), own)

    def _set_up(self) -> None:
        space, self._extra = self._space(self._factors), self._items.answers[:0]
        self._padded: list[str] = []
        self._sum = self._objective_for(self._items.answers)
        if self._factors is None:
            self._pad_perfect_tables()
        weights = self._clusters.weights
        if len(self._extra):
            needs_all_rows("Tables with empty cells need half an answer added")
            self._sum = self._objective_for(self._items.answers)
            weights = UnitWeights(self._sum.factors, weights.kind or "frequency")
        dependence = Independent(weights)
        self._problem = Problem(
            self._sum,
            space,
            dependence,
            self._starts,
            self._simulated,
            marginal=space.n_coefficients,
        )

    def _pad_perfect_tables(self) -> None:
        """Add half an answer to each table whose correlation would otherwise be ±1."""
        items, tables = self._items, total(("tables", len(self._sum.tables)), self._sum.tables)
        starts, extra = np.append(0, np.cumsum(items.sizes)), []
        empty = np.add.reduceat(
            np.add.reduceat(1 * (tables[:-1, :-1] == 0), starts[:-1]), starts[:-1], axis=1
        )
        # A table without discordant pairs has its counts on one staircase.
        sparse = np.outer(items.sizes, items.sizes) - empty < items.sizes[:, None] + items.sizes
        for i, j in np.transpose(np.nonzero(np.triu(sparse, 1))):
            table = tables[starts[i] : starts[i + 1], starts[j] : starts[j + 1]]
            rows, columns = np.nonzero(table)
            agree = np.sign(rows[:, None] - rows) * np.sign(columns[:, None] - columns)
            if (agree > 0).any() == (agree < 0).any():
                continue
            # The cell is the likeliest of those that would break the order.
            a, b = np.split(np.dstack(list(np.indices(table.shape))), 2, axis=2)
            breaks = (np.sign(a - rows) * np.sign(b - columns) * np.sign(agree.sum()) < 0).any(
                axis=2
            )
            cell = np.unravel_index(
                (np.outer(table.sum(axis=1), table.sum(axis=0)) * breaks).argmax(), table.shape
            )
            extra.append(np.full(len(items.sizes), starts[-1]))
            extra[-1][[i, j]] = starts[[i, j]] + cell
            self._padded.append(f"{self._names[i]} and {self._names[j]}")
        self._extra = np.array(extra, int).reshape(-1, len(items.sizes))

    def _objective_for(self, y: Array) -> TableSum:
        composition, weights, count = self._composition, self._clusters.weights, len(self._extra)
        half = 0.5 * (weights.values.min() if weights.kind == "sampling" else 1)
        factors = np.append(weights.values, np.full(count, half))
        pairs = np.append(
            composition.pair_weights, np.full(count, np.median(composition.pair_weights))
        )
        margins = np.append(composition.margin_weights(False), np.zeros(count))
        items = self._items._replace(answers=np.vstack([y, self._extra]))
        return TableSum(
            items, self._factors or Unrestricted(), pairs * factors, margins * factors, factors
        )

    def _starts(self) -> list[Floats]:
        return [self._two_stage_start]

    @cached_property
    def _two_stage_start(self) -> Floats:
        """Take the cuts from the margins, and then each correlation from its own table."""
        items, tables = self._items, self._sum
        parts = [counts[counts > 0] for counts in self._counts]
        cuts = special.ndtri(np.concatenate([np.cumsum(part)[:-1] / part.sum() for part in parts]))
        rho = np.zeros(len(items.sizes) * (len(items.sizes) - 1) // 2)
        for _ in range(30):
            slope, bend, variance = tables.by_pair(cuts, rho)
            step = slope / (np.where(bend < 0, -bend, variance) + 1e-100)
            step = np.clip(step, -0.7 * (1 + rho), 0.7 * (1 - rho))
            rho = np.clip(rho + step, -0.999, 0.999)
            if np.abs(step).max() < (1e-3 if self._factors is None else 0.1):
                break
        if self._factors is None:
            return np.append(cuts, rho)
        start = np.append(cuts, self._factors.start(rho))
        firsts = np.unique(self._factors.factor, return_index=True)[1]
        if start[len(cuts) + firsts].min() < 0.25:  # The fit could carry it below 0.
            found = rough_maximum(self._problem.objective, self._problem.space, start)
            start = start if found is None else found
        return np.append(start[: len(cuts)], self._factors.turned(start[len(cuts) :]))

    def _unrestricted(self) -> Polychoric:
        """Return the model of the same answers with free correlations."""
        other = type(self).__new__(type(self))
        other.__dict__ = {k: v for k, v in self.__dict__.items() if k != "_two_stage_start"}
        other._factors = None
        other._set_up()
        return other

    def _together(self) -> Array:
        """Mark each two items that some row answers."""
        return (1.0 * self._answered.T) @ self._answered > 0

    def _unseen(self) -> dict[str, float]:
        """Return the free correlations of which the answers say nothing, each at 0."""
        seen = self._together()[np.triu_indices(len(self._names), 1)]
        return dict.fromkeys(np.array(self.param_names[-len(seen) :])[~seen].tolist(), 0.0)

    def _correlation(self, phi: Floats) -> Floats:
        upper = np.zeros((len(self._names),) * 2)
        upper[np.triu_indices(len(upper), 1)] = self._sum.correlations.at(
            phi[self._sum.cut_count :]
        )[0]
        return upper + upper.T + np.eye(len(upper))

    def _cuts(self, phi: Floats) -> list[Floats]:
        return np.split(phi[: self._sum.cut_count], np.cumsum(self._items.sizes - 1)[:-1])

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Array:
        spread, axes = np.linalg.eigh(self._correlation(phi))
        if spread[0] < -1e-9 or any((np.diff(cuts) < 0).any() for cuts in self._cuts(phi)):
            raise InputError(
                "To simulate, the cuts must increase and the correlations be definite."
            )
        latent = (
            rng.standard_normal(self._answered.shape) @ (axes * np.sqrt(np.maximum(spread, 0))).T
        )
        codes = np.column_stack(list(map(np.searchsorted, self._cuts(phi), latent.T, strict=True)))
        sizes = self._items.sizes
        return np.where(self._answered, codes + np.cumsum(sizes) - sizes, sizes.sum())

    def _codes(self, y: Array) -> Array:
        """Number each item's answers from 0, in the rows as given, with -1 for none."""
        sizes = self._items.sizes
        codes = np.full((len(self._index), len(sizes)), -1)
        codes[self._clusters.rows] = np.where(self._answered, y - (np.cumsum(sizes) - sizes), -1)
        return codes

    def _present(self, y: Array) -> Any:
        columns = {}
        for name, own, levels in zip(self._names, self._codes(y).T, self._levels, strict=True):
            values = pd.Categorical.from_codes(own, levels, ordered=True)
            columns[name] = np.asarray(values) if levels.dtype.kind in "biuf" else values
        table = pd.DataFrame(columns, self._index)
        return table.to_numpy() if self._is_array else table

    def _criterion(self) -> str:
        return "pairwise likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        gaps, sizes = total("gaps", int((~self._answered).sum())), self._items.sizes
        levels = f"{sizes.min()}" + (f" to {sizes.max()}" if sizes.max() > sizes.min() else "")
        return [
            (
                "Items",
                f"{len(sizes)}, with {levels} levels" + f"; {gaps:,} answers missing" * (gaps > 0),
            ),
            ("Factors", ", ".join(map(str, self._factor_names)) if self._factors else "none"),
            ("Pairs", self._composition.describe()),
            *self._clusters.weights.facts(),
        ]

    def _notes(self, phi: Floats) -> list[str]:
        notes = indefinite_note(self._correlation(phi))
        if self._padded:
            notes.append(
                f"Empty cells would give a correlation of ±1 to {listed(self._padded)}, so half an "
                "answer was added to one cell of each such table."
            )
        if self._factors is not None:
            loadings, between = self._factors.matrices(phi[self._sum.cut_count :])
            if len(over := np.flatnonzero((loadings @ between * loadings).sum(axis=1) > 1)):
                names = listed(self._names[j] for j in over)
                notes.append(f"The factors explain more than all the variance of {names}.")
        return notes

    def _terms(self) -> dict[str, Any]:
        composition = self._composition
        return {
            "components": (composition.component, composition.a, "items"),
            "rows": self._sum.items.answers,
            "weights": self._sum.pair_weights,
        }


def _as_frame(Y: Any) -> pd.DataFrame:
    matrix = as_array(Y, "Y")
    if matrix.ndim != 2:
        raise InputError(f"The items must form a table or a matrix, not the shape {matrix.shape}.")
    return pd.DataFrame({j: as_series(column, "Y") for j, column in enumerate(matrix.T)})


def _members(factor: Any, given: Any, names: list[Any]) -> list[Any]:
    """Read one factor's items, which are names or else positions."""
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) == 0:
        raise InputError(f"The factor {factor!r} needs a list of items, not {given!r}.")
    own = [x if x in names or x not in range(len(names)) else names[x] for x in given]
    if unknown := [x for x in own if x not in names]:
        raise InputError(f"There is no item {listed(unknown)}, only {listed(names, 20)}.")
    if len(set(own)) < len(own):
        raise InputError(f"The factor {factor!r} lists an item twice.")
    return own
