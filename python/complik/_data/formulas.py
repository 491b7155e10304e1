"""Formulas: formulaic parses them, and this module evaluates their factors on the right rows."""

import builtins
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from complik._common import Array, InputError, listed
from complik._data.coding import Coding, Values, read_factor
from complik._data.columns import ONES, Column, as_column, refuse_infinity
from complik._data.elementwise import is_elementwise, is_stateful
from complik._data.scopes import callers_variables, column_read_whole, names_in
from complik._data.tables import NoColumn, Table, as_series, is_reordering, read_vector
from complik._parts import TooFewRows, across, is_part, needs_all_rows


def _offset(values: Any) -> Any:
    return values


def _factors_of(terms: Iterable[Term]) -> list[Factor]:
    return [factor for term in terms for factor in term.factors]


def _parse(text: str, names: Sequence[Any]) -> Any:
    try:
        parsed = Formula(text, _context={"__formulaic_variables_available__": [*map(str, names)]})
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {text!r}: {error}") from None
    if not all(isinstance(getattr(parsed, side, None), SimpleFormula) for side in ("lhs", "rhs")):
        raise InputError(f"The formula must have the form 'response ~ terms', not {text!r}.")
    if "1" in map(str, names):  # formulaic would merge that column with the intercept.
        others = [" 1" if str(name) == "1" else name for name in names]
        if " 1" in _factors_of(_parse(text.replace("`1`", "` 1`"), others).rhs):
            raise InputError("A covariate named 1 cannot be told from the intercept. Rename it.")
    return parsed


class ModelFormula:
    """A formula that has met its data, and can then encode new data in the same way.

    `functions` are the model's own, such as ``strata``. A term that calls one is set aside.
    """

    def __init__(
        self,
        text: str,
        table: Table,
        functions: Mapping[str, Any] | None = None,
        force_intercept: bool = False,
    ) -> None:
        if not isinstance(text, str):
            raise InputError(
                f"The formula must be text such as 'y ~ x', not {type(text).__name__}. "
                "For arrays, use from_arrays."
            )
        text = re.sub(r"""\bQ\((["'])(.*?)\1\)""", r"`\2`", text)
        parsed = _parse(text, table.names)
        if len(responses := _factors_of(parsed.lhs)) != 1:
            raise InputError(f"The formula {text!r} must have one response.")
        for factor in [*responses, *_factors_of(parsed.rhs)]:
            # formulaic reads t.dt.month as one name, as R would.
            if factor.expr not in table.names and factor.expr.partition(".")[0] in table.names:
                factor.eval_method = Factor.EvalMethod.PYTHON
        self.text, self.response = text, responses[0]
        self._context = {"offset": _offset, **(functions or {})}
        self.specials: dict[str, list[Factor]] = {name: [] for name in self._context}
        self._terms = [term for term in parsed.rhs if not self._set_aside(term)]
        if force_intercept and "1" not in self._terms:
            self._terms.insert(0, Term([Factor("1", eval_method="literal")]))
        if re.search(r"-\s*offset\(", text):
            raise InputError("A minus removes a term. To subtract an offset, write offset(-x).")
        self._coding: Coding | None = None
        #: What transforms such as `center` have learned.
        self._state: dict[str, Any] = {}
        self.names: list[str] = []
        #: The type that held each variable's labels in the fitted data, or None for numbers.
        self._held_labels: dict[str, str | None] = {}
        #: The positions of each term's columns.
        self.term_columns: dict[str, list[int]] = {}
        # The caller's variables never displace a column, or a transform such as C.
        callers = callers_variables()
        for name in names_in([self.response, *_factors_of(parsed.rhs)]):
            known = name in table.names or name in TRANSFORMS or name in self._context
            if not known and name in callers:
                self._context[name] = callers[name]
        #: The caller's tables that have the data's own labels.
        self._twins = {
            name
            for name, held in self._context.items()
            if isinstance(held, pd.DataFrame) and held.index.equals(table.index)
        }
        for factor in [self.response, *_factors_of(parsed.rhs)] if is_part() else ():
            scope, may_learn = {**TRANSFORMS, **self._context}, factor in self.factors
            is_code = factor.eval_method is Factor.EvalMethod.PYTHON
            if is_code and not is_elementwise(factor.expr, table.names, scope, may_learn):
                needs_all_rows(f"Each value of {factor.expr} may depend on other rows")

    @property
    def factors(self) -> list[Factor]:
        """The distinct variables and expressions on the right."""
        found = dict.fromkeys(_factors_of(self._terms))
        return [f for f in found if f.eval_method is not Factor.EvalMethod.LITERAL]

    def _set_aside(self, term: Term) -> bool:
        for factor in term.factors:
            called = factor.expr.partition("(")[0]
            if factor.eval_method is Factor.EvalMethod.PYTHON and called in self.specials:
                if len(term.factors) > 1:
                    hint = " For an effect in each stratum, write x:C(g) + strata(g)." * (
                        called == "strata"
                    )
                    raise InputError(
                        f"{factor.expr} cannot be part of the interaction {term}.{hint}"
                    )
                self.specials[called].append(factor)
                return True
        return False

    def __getstate__(self) -> dict[str, Any]:
        modules = {k: v.__name__ for k, v in self._context.items() if isinstance(v, ModuleType)}
        context = {k: v for k, v in self._context.items() if k not in modules}
        return {**self.__dict__, "_context": context, "_modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state["_context"].update({k: import_module(v) for k, v in state.pop("_modules").items()})
        self.__dict__.update(state)

    def _variables(
        self, factors: Sequence[Factor], table: Table, coded: Collection[str] = ()
    ) -> pd.DataFrame:
        columns = {}
        for name, is_value in names_in(factors).items():
            held, is_bare = self._context.get(name), name in (factor.expr for factor in factors)
            if name in table.names and is_value:
                columns[name] = table.coded(name) if name in coded else table.column(name)
            elif hasattr(held, "shape") and held.shape == (len(table.index),):  # type: ignore[union-attr]
                columns[name] = read_vector(held, name, table, table.index)
            elif name in self._twins and _are_other_rows(self._context[name].index, table.index):
                raise InputError(
                    f"The formula reads {name!r}, whose rows are not these. Use columns."
                )
            elif held is None and is_value:
                if is_bare or not (name in TRANSFORMS or hasattr(builtins, name)):
                    table.column(name)
            elif (
                is_bare
                and isinstance(held, pd.DataFrame)
                and is_reordering(held.index, table.index)
            ):
                raise InputError(f"{name!r} has the data's rows in another order. Join it to them.")
        for name, values in columns.items():
            if values.dtype.kind == "f":
                refuse_infinity(values.to_numpy(), name, table.index)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(table.index)), copy=False)

    @contextmanager
    def _explaining(self, variables: Iterable[str]) -> Iterator[None]:
        """Put the blame for a failure on the formula, whose expressions can be any code."""
        try:
            yield
        except InputError, MemoryError:
            raise
        except Exception as error:
            clashes = [name for name in variables if name in TRANSFORMS]
            hint = f" The column {listed(clashes)} has the name of a transform." if clashes else ""
            raise InputError(f"Cannot evaluate the formula {self.text!r}: {error}{hint}") from error

    def _call(self, factor: Factor, variables: pd.DataFrame, state: dict[str, Any]) -> Any:
        names = {**TRANSFORMS, **self._context, **dict(variables.items())}
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            return names[factor.expr]
        used = names_in([factor])
        for twin in (self._context[name] for name in self._twins.intersection(used)):
            if len(twin) == len(variables):  # In x / df.w, pandas would match positions to labels.
                variables = variables.set_axis(twin.index)
        # Held in a byte, as Stata's files have it, an age's square would wrap round.
        names |= {x: _widened(variables[x]) for x in used if x in variables}
        with self._explaining(variables), np.errstate(all="ignore"):
            result = stateful_eval(factor.expr, names, None, state, None)
        # Other results are taken by position, since x[partner] moves its rows on purpose.
        if isinstance(labels := getattr(result, "index", None), pd.MultiIndex):
            last = labels.get_level_values(-1)
            if last.name is None and is_reordering(last, variables.index):
                raise InputError(
                    f"{factor.expr} returns its rows group by group. Use groupby's transform, "
                    "or assign the values to a column."
                )
        return result

    def _learn_jointly(self, learning: pd.DataFrame) -> dict[str, Any]:
        """Return what the transforms learn from the whole columns of all parts."""
        scope = {**TRANSFORMS, **self._context}
        stateful = [
            f for f in self.factors if any(is_stateful(scope.get(x)) for x in names_in([f]))
        ]
        if not (columns := [name for name in names_in(stateful) if name in learning]):
            return {}
        merge = partial(self._state_of, stateful)
        return deepcopy(across(("formula", self.text), lambda: learning[columns], merge))

    def _state_of(self, stateful: list[Factor], parts: list[pd.DataFrame]) -> dict[str, Any]:
        state: dict[str, Any] = {}
        columns = pd.concat(parts, ignore_index=True)
        for factor in stateful:
            self._call(factor, columns, state)
        return state

    def evaluate(self, factor: Factor, table: Table) -> tuple[Any, Array]:
        """Return a factor's values, and where a variable that it uses is missing."""
        if factor.eval_method is Factor.EvalMethod.LOOKUP and factor.expr in table.names:
            values = table.column(factor.expr)
            return values, values.isna().to_numpy()
        variables = self._variables([factor], table)
        values = self._call(factor, variables, deepcopy(self._state))
        return getattr(values, "__wrapped__", values), variables.isna().any(axis=1).to_numpy()

    def vector(self, factor: Factor, table: Table) -> pd.Series:
        """Return a factor's values, missing wherever its variables are, as in ``I(y > 0)``."""
        values, missing = self.evaluate(factor, table)
        values = read_vector(as_series(values, factor.expr), factor.expr, None, table.index)
        if not missing.any():
            return values
        return (values.astype(float) if values.dtype == bool else values).mask(missing)

    def offset(self, table: Table) -> Column | None:
        """Return the sum of the offset terms."""
        parts = [as_column(self.vector(f, table), f.expr) for f in self.specials["offset"]]
        if len(parts) > 1:
            return Column(np.sum([part.dense() for part in parts], axis=0))
        return parts[0] if parts else None

    def learn(self, table: Table, usable: Array) -> list[Column]:
        """Return the design's columns, with levels and transforms set by the usable rows.

        Rows with a missing covariate, or a level that no usable row has, are NaN.
        """
        plain = self._plain_columns(table)
        if plain is not None:
            self.names = [_plain_name(term) for term in self._terms]
            self.term_columns = {name: [j] for j, name in enumerate(self.names)}
            return plain
        variables, coded, is_computed = self._covariates(table)
        for name in (f.expr for f in self.factors if f.expr in variables):
            if variables[name].dtype.kind in "mM":
                raise InputError(f"The covariate {name!r} holds dates. Make it a number.")
            if variables[name].dtype == object or name in coded:
                with self._explaining(variables):
                    _refuse_spoiled_numbers(variables[name], name)
        known = variables.notna().all(axis=1).to_numpy()
        if not (learning := known & usable).any():
            raise TooFewRows("Every row has a missing value in a column that the model uses.")
        self._held_labels = {
            name: x.dtype.name if x.dtype.kind == "O" else None for name, x in variables.items()
        }
        # An expression may depend on other rows, or give a value where its variables have none.
        is_split = is_computed and not learning.all()
        shown = variables[learning] if is_split else variables
        self._state = self._learn_jointly(shown) if is_part() else {}
        values = self._values(shown, self._state)
        with self._explaining(variables):
            coding = Coding(self._terms, values, learning[learning] if is_split else learning)
        self._coding, self.names, self.term_columns = coding, coding.names, coding.term_columns
        columns = coding.columns(values, refuse=False)
        if not is_split:
            return columns
        pieces = [(learning, columns)]
        if (rest := known & ~usable).any():
            values = self._values(variables[rest], deepcopy(self._state))
            pieces.append((rest, coding.columns(values, refuse=False)))
        return _joined(pieces, len(known))

    def encode(self, table: Table) -> list[Column]:
        """Return the design's columns for new data."""
        if self._coding is None:
            return [
                ONES if term == "1" else as_column(table.column(name), name)
                for term, name in zip(self._terms, self.names, strict=True)
            ]
        variables = self._covariates(table)[0]
        known = variables.notna().all(axis=1).to_numpy()
        shown = variables if known.all() else variables[known]
        # A factor's codes may come as plain numbers.
        for name, held_labels in self._held_labels.items():
            if name not in shown:
                raise NoColumn(name, table.names)
            if held_labels:
                shown = shown.assign(**{name: shown[name].astype(held_labels)})
            elif shown[name].dtype.kind == "O":
                raise InputError(f"{name!r} held numbers in the fitted data, and must here too.")
        columns = self._coding.columns(self._values(shown, deepcopy(self._state)), refuse=True)
        return columns if known.all() else _joined([(known, columns)], len(known))

    def _covariates(self, table: Table) -> tuple[pd.DataFrame, list[str], bool]:
        """Return the variables, those whose text is coded, and whether any factor is computed."""
        direct = {f: column_read_whole(f, table.names) for f in self.factors}
        computed = names_in(f for f, name in direct.items() if name is None)
        # Text is slow at every step, so it is coded once, unless an expression reads it.
        alone = [x for x in dict.fromkeys(direct.values()) if x is not None and x not in computed]
        text = [name for name in alone if table.is_text(name)]
        with self._explaining(()):
            return self._variables(self.factors, table, text), text, bool(computed)

    def _values(self, variables: pd.DataFrame, state: dict[str, Any]) -> Values:
        with self._explaining(variables):
            return {
                f.expr: read_factor(self._call(f, variables, state), f.expr, len(variables))
                for f in self.factors
            }

    def _plain_columns(self, table: Table) -> list[Column] | None:
        """Return the terms as they lie in the table, if they are all plain numeric columns."""
        columns = []
        for term in self._terms:
            factor, *others = term.factors
            if term == "1":
                columns.append(ONES)
            elif others or factor.expr not in table.names or table.has_labels(factor.expr):
                return None
            elif (values := table.column(factor.expr)).dtype.kind in "biuf":
                columns.append(as_column(values, factor.expr))
            else:
                return None
        return columns


def _are_other_rows(labels: pd.Index, index: pd.Index) -> bool:
    """Whether they differ, though their number would let one pass for the other."""
    return len(labels) == len(index) and not labels.equals(index)


def _widened(values: pd.Series) -> pd.Series:
    is_narrow = values.dtype.kind in "iu" and values.dtype != np.int64
    return values.astype(np.int64) if is_narrow and values.max() < 2**63 else values


def _joined(pieces: Sequence[tuple[Array, list[Column]]], size: int) -> list[Column]:
    """Put each piece's columns in its rows, with NaN in the others."""
    joined = []
    for parts in zip(*(columns for _, columns in pieces), strict=True):
        # A lone intercept has to show the missing rows itself.
        if len(pieces[0][1]) > 1 and all(part is ONES for part in parts):
            joined.append(ONES)
            continue
        whole = np.full(size, np.nan)
        for (rows, _), part in zip(pieces, parts, strict=True):
            whole[rows] = part.values
        joined.append(Column(whole))
    return joined


def _plain_name(term: Term) -> str:
    return "Intercept" if term == "1" else term.factors[0].expr


def _refuse_spoiled_numbers(values: pd.Series, name: str) -> None:
    """One "n/a" makes a column of numbers text, and so a factor with a level for each number."""
    levels = pd.Series(values.astype("category").cat.categories)
    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if len(levels) > 20 and len(words) < len(levels) / 10:
        among = f", among them {listed(words)}" if len(words) else ""
        raise InputError(
            f"{name!r} holds numbers as text{among}. Convert it, or write C({name}) for a factor."
        )
