"""Formulas: formulaic does the algebra, and this module the missing rows, levels and offsets."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from complik._common import Array, InputError, listed
from complik._data.columns import ONES, Column, as_column, refuse_infinity
from complik._data.elementwise import is_elementwise, is_stateful, parse_expression
from complik._data.scopes import NumPyWithLabels, callers_variables, names_in
from complik._data.tables import Table, as_series, read_vector
from complik._parts import TooFewRows, across, is_part, needs_all_rows


def _offset(values: Any) -> Any:
    return values


def _factors_of(terms: Iterable[Term]) -> list[Factor]:
    return [factor for term in terms for factor in term.factors]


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
        try:
            parsed = Formula(text, _context={"__formulaic_variables_available__": table.names})
        except (FormulaicError, SyntaxError) as error:
            raise InputError(f"Cannot read the formula {text!r}: {error}") from None
        sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        if not all(isinstance(side, SimpleFormula) for side in sides):
            raise InputError(f"The formula must have the form 'response ~ terms', not {text!r}.")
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
        self._spec: ModelSpec | None = None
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
        for factor in [self.response, *_factors_of(parsed.rhs)] if is_part() else ():
            scope, may_learn = {**TRANSFORMS, **self._context}, factor in self.factors
            is_code = factor.eval_method is Factor.EvalMethod.PYTHON
            if is_code and not is_elementwise(factor.expr, table.names, scope, may_learn):
                needs_all_rows(f"Each value of {factor.expr} may depend on other rows")

    @property
    def factors(self) -> list[Factor]:
        """The distinct variables and expressions on the right."""
        return [f for f in dict.fromkeys(_factors_of(self._terms)) if f.expr != "1"]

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
            held = self._context.get(name)
            if name in table.names and is_value:
                columns[name] = table.coded(name) if name in coded else table.column(name)
            elif hasattr(held, "shape") and held.shape == (len(table.index),):  # type: ignore[union-attr]
                columns[name] = read_vector(held, name, table, table.index)
            elif held is None and is_value and name not in TRANSFORMS:
                is_bare = name in (factor.expr for factor in factors)
                if is_bare or not hasattr(builtins, name):
                    table.column(name)
        for name, values in columns.items():
            if values.dtype.kind == "f":
                refuse_infinity(values.to_numpy(), name, table.index)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(table.index)), copy=False)

    def _cannot_evaluate(self, error: Exception, variables: pd.DataFrame) -> InputError:
        clashes = [name for name in variables if name in TRANSFORMS]
        hint = f" The column {listed(clashes)} has the name of a transform." if clashes else ""
        return InputError(f"Cannot evaluate the formula {self.text!r}: {error}{hint}")

    def _run(self, factor: Factor, variables: pd.DataFrame) -> Any:
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            return variables[factor.expr]
        state = {} if self._spec is None else deepcopy(self._spec.transform_state)
        return self._call(factor, variables, state)

    def _call(self, factor: Factor, variables: pd.DataFrame, state: dict[str, Any]) -> Any:
        names = {**TRANSFORMS, **self._context, **dict(variables.items())}
        try:
            with np.errstate(all="ignore"):
                values = stateful_eval(factor.expr, names, None, state, None)
        except InputError:
            raise
        except Exception as error:
            raise self._cannot_evaluate(error, variables) from error
        return getattr(values, "__wrapped__", values)

    def _is_stateful(self, factor: Factor) -> bool:
        return any(is_stateful({**TRANSFORMS, **self._context}.get(x)) for x in names_in([factor]))

    def _learn_jointly(self, learning: pd.DataFrame) -> None:
        """Take levels from a row of each that any part has, and transforms from whole columns."""
        stateful = [factor for factor in self.factors if self._is_stateful(factor)]
        if any(factor.expr.startswith("C(") for factor in stateful):
            needs_all_rows("A factor's levels depend on a transform of all the rows")
        columns = [name for name in names_in(stateful) if name in learning]

        def offer() -> tuple[pd.DataFrame, pd.DataFrame]:
            plain = {f.expr: self._run(f, learning) for f in self.factors if f not in stateful}
            table = pd.DataFrame(
                {k: np.asarray(x) for k, x in plain.items() if np.ndim(x) == 1}, learning.index
            ).dropna()
            shown = np.arange(len(table)) < 10
            for name, values in table.items():
                if name.startswith("C(") or pd.Series(plain[name]).dtype.kind == "O":
                    shown |= ~values.duplicated().to_numpy()
            return learning.loc[table.index[shown]], learning[columns] if columns else learning[:0]

        spec = across(("formula", self.text), offer, partial(self._spec_of, stateful))
        self._spec = deepcopy(spec)

    def _spec_of(self, stateful: list[Factor], offers: list[tuple[pd.DataFrame, ...]]) -> ModelSpec:
        shown, columns = (pd.concat(each, ignore_index=True) for each in zip(*offers, strict=True))
        state: dict[str, Any] = {}
        for factor in stateful:
            self._call(factor, columns, state)
        blank = ModelSpec(formula=SimpleFormula(self._terms), transform_state=state)
        return self._materialize(blank, shown).model_spec

    def evaluate(self, factor: Factor, table: Table) -> tuple[Any, Array]:
        """Return a factor's values, and where a variable that it uses is missing."""
        if factor.eval_method is Factor.EvalMethod.LOOKUP and factor.expr in table.names:
            values = table.column(factor.expr)
            return values, values.isna().to_numpy()
        variables = self._variables([factor], table)
        return self._run(factor, variables), variables.isna().any(axis=1).to_numpy()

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
        # Text is slow at every step, so it is coded once, unless an expression reads it.
        bare = [f.expr for f in self.factors if f.eval_method is Factor.EvalMethod.LOOKUP]
        computed = names_in(f for f in self.factors if f.expr not in bare)
        text = [x for x in bare if x not in computed and not is_part() and table.is_text(x)]
        variables = self._variables(_factors_of(self._terms), table, text)
        for name in (name for name in bare if name in variables):
            if name in text or variables[name].dtype == object:
                try:
                    coded = variables[name].astype("category")
                except TypeError as error:
                    raise self._cannot_evaluate(error, variables) from error
                _refuse_spoiled_numbers(coded.cat.categories, name)
                variables[name] = variables[name] if name in computed or is_part() else coded
        known = variables.notna().all(axis=1).to_numpy()
        if not (known & usable).any():
            raise TooFewRows("Every row has a missing value in a column that the model uses.")
        learning = variables if (known & usable).all() else variables[known & usable]
        self._held_labels = {
            name: x.dtype.name if x.dtype.kind == "O" else None for name, x in variables.items()
        }
        self._check_listed_levels(learning)
        if is_part():
            self._learn_jointly(learning)
            self._new_levels(learning, refuse=True)
        spec = deepcopy(self._spec) if is_part() else ModelSpec(formula=SimpleFormula(self._terms))
        matrix = self._materialize(spec, learning)
        self._spec = matrix.model_spec
        self.names = list(self._spec.column_names)
        self.term_columns = {str(term): at for term, at in self._spec.term_indices.items()}
        parts = [matrix.__wrapped__]
        if len(rest := variables[known & ~usable]):
            rest = rest[~self._new_levels(rest, refuse=False)]
            parts += (
                [self._materialize(deepcopy(self._spec), rest).__wrapped__] if len(rest) else []
            )
        return self._columns(parts, len(variables))

    def encode(self, table: Table) -> list[Column]:
        """Return the design's columns for new data."""
        if self._spec is None:
            return [
                ONES if term == "1" else as_column(table.column(name), name)
                for term, name in zip(self._terms, self.names, strict=True)
            ]
        variables = self._variables(_factors_of(self._terms), table)
        known = variables.dropna()
        # formulaic would judge each column's kind afresh, and take a factor's codes for numbers.
        for name, held_labels in self._held_labels.items():
            if held_labels:
                known = known.assign(**{name: known[name].astype(held_labels)})
            elif known[name].dtype.kind == "O":
                raise InputError(f"{name!r} held numbers in the fitted data, and must here too.")
        self._new_levels(known, refuse=True)
        return self._columns(
            [self._materialize(deepcopy(self._spec), known).__wrapped__], len(variables)
        )

    def _plain_columns(self, table: Table) -> list[Column] | None:
        """Return the terms as they lie in the table, if they are all plain numeric columns."""
        columns = []
        for term in self._terms:
            factor, *others = term.factors
            if term == "1":
                columns.append(ONES)
            elif others or factor.expr not in table.names or table.is_text(factor.expr):
                return None
            elif (values := table.column(factor.expr)).dtype.kind in "biuf":
                columns.append(as_column(values, factor.expr))
            else:
                return None
        return columns

    def _materialize(self, spec: ModelSpec, variables: pd.DataFrame) -> Any:
        if dates := [name for name in variables if variables[name].dtype.kind in "mM"]:
            used = {factor.expr for factor in _factors_of(self._terms)}
            if bare := used.intersection(dates):
                raise InputError(f"The covariate {listed(bare)} holds dates. Make it a number.")
        categories = variables.select_dtypes("category").items()
        levels = {name: _used_levels(values) for name, values in categories}
        try:
            with np.errstate(all="ignore"):
                context = {"np": NumPyWithLabels(), **self._context}
                return spec.get_model_matrix(variables.assign(**levels), context=context)
        except (FormulaicError, TypeError, ValueError) as error:
            raise self._cannot_evaluate(error, variables) from error

    def _check_listed_levels(self, variables: pd.DataFrame) -> None:
        """Refuse a level that C(x, levels=...) leaves out, which formulaic would miscode."""
        for factor in (factor for factor in self.factors if factor.expr.startswith("C(")):
            for keyword in getattr(parse_expression(factor.expr)[0], "keywords", ()):
                if keyword.arg == "levels":
                    levels = self._call(Factor(ast.unparse(keyword.value)), variables, {})
                    values = as_series(self._run(factor, variables), factor.expr).dropna()
                    if levels is not None and len(rest := values[~values.isin(list(levels))]):
                        raise InputError(
                            f"{factor.expr} leaves out the level {listed(rest.unique())}."
                        )

    def _new_levels(self, variables: pd.DataFrame, refuse: bool) -> Array:
        """Find rows with a level that the fit has not seen, which formulaic would miscode."""
        assert self._spec is not None
        new = np.zeros(len(variables), bool)
        for factor in set(_factors_of(self._terms)):
            levels = self._spec.encoder_state.get(factor.expr, (None, {}))[1].get("categories")
            if levels is not None:
                values = as_series(self._run(factor, variables), factor.expr)
                unseen = (values.notna() & ~values.isin(levels)).to_numpy()
                if refuse and unseen.any():
                    raise InputError(
                        f"{factor.expr!r} has the level {listed(values[unseen].unique())}, "
                        "which the fitted data do not have."
                    )
                new |= unseen
        return new

    def _columns(self, parts: list[pd.DataFrame], rows: int) -> list[Column]:
        whole = pd.concat(parts) if len(parts) > 1 else parts[0]
        if len(parts) > 1 or len(whole) < rows:
            whole = whole.astype(float).reindex(pd.RangeIndex(rows))
        return [
            ONES
            if name == "Intercept" and "1" in self.term_columns
            else as_column(whole.iloc[:, j], name)
            for j, name in enumerate(self.names)
        ]


def _used_levels(values: pd.Series) -> pd.Series:
    """Pandas sorts all the codes to find the unused levels, even if there are none."""
    used = np.bincount(values.cat.codes.to_numpy(int) + 1, minlength=len(values.cat.categories) + 1)
    return values if used[1:].all() else values.cat.remove_unused_categories()


def _plain_name(term: Term) -> str:
    return "Intercept" if term == "1" else term.factors[0].expr


def _refuse_spoiled_numbers(values: pd.Index, name: str) -> None:
    """One "n/a" makes a column of numbers text, and so a factor with a level for each number."""
    levels = pd.Series(values)
    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if len(levels) > 20 and len(words) < len(levels) / 10:
        among = f", among them {listed(words)}" if len(words) else ""
        raise InputError(
            f"{name!r} holds numbers as text{among}. Convert it, or write C({name}) for a factor."
        )
