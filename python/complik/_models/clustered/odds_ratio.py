"""Binary responses with logistic margins, and a regression for their odds ratios."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Floats, InputError
from complik._data.datasets import FormulaDataset, open_dataset
from complik._data.special import log_bivariate_normal_cdf
from complik._data.tables import Table
from complik._models.clustered.base import Clustered
from complik._models.clustered.cluster_fit import ClusterFit
from complik._models.families import Logit
from complik._objectives.base import Objective
from complik._objectives.link import Feature, Link, Term
from complik._objectives.pair_sum import Density
from complik._parameters.space import Coefficients, ParameterSpace, join_coefficients
from complik._parts import TooFewRows
from complik._simulation.clusters import draw_correlated
from complik._structure.pairs import PairList, PairRule


class OddsRatioBinary(Clustered[ClusterFit]):
    """logit P(Y = 1) = Xβ, and each pair's log odds ratio has a formula of its own.

    Parameters
    ----------
    formula, data, groups, time, pairs, component, a, cluster_weights, weights, weight_type, missing
        As `MultivariateProbit` takes them.
    association : str
        The terms of the log odds ratio, such as ``"1"`` or ``"smoke + lag"``. They can use ``lag``,
        the time between the two rows; any column that is constant within groups; and any other
        column x as ``x_1`` and ``x_2``, its values in the earlier and in the later row.
    """

    _fit_type = ClusterFit
    _density = Density("OddsRatioPair")
    _binary = True

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        association: str = "1",
        time: Any = None,
        pairs: str | PairRule | None = None,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> None:
        if not isinstance(association, str):
            raise InputError(f"association must be terms such as '1 + lag', not {association!r}.")
        self._data, self._association = (
            open_dataset(formula, data, True),
            association.rpartition("~")[2],
        )
        columns = _columns_in(self._association, self._data.table)
        usable = np.all([column.notna() for column, _ in columns.values()], axis=0)
        self._group(groups, weights, weight_type, missing, time, usable)
        coefficients, _ = self._read_design(False)
        listed = self._choose_pairs(pairs, time is not None)
        if self._association.strip() == "1":
            own, self._link = Coefficients(["log_or[Intercept]"], np.eye(1)), Link.shared(0)
        else:
            listed = self._every_pair(listed)
            own = self._read_association(columns, listed)
        start = Logit().independent_fit(self._y, None, self._design, self._offset)
        self._start = np.append(start, np.zeros(len(own.names)))
        space = ParameterSpace(join_coefficients([coefficients, own]))
        self._compose(space, listed, component, cluster_weights, a)

    def _read_association(
        self, columns: dict[str, tuple[pd.Series, str]], listed: PairList
    ) -> Coefficients:
        if listed.count == 0:
            raise TooFewRows("There is no pair of observed responses to use.")
        table: dict[str, Any] = {"the pair": np.zeros(listed.count)}
        if re.search(r"\blag\b(?!\()", self._association) and "lag" not in columns:
            times = self._visits.numbers(self._clusters)
            table["lag"] = np.abs(times[listed.second] - times[listed.first])
        for name, (column, side) in columns.items():
            ends = (
                column.iloc[self._clusters.rows[end]].reset_index(drop=True) for end in listed[:2]
            )
            first, second = ends
            if not side and not first.equals(second):
                raise InputError(
                    f"{name!r} differs within a pair. In association=, use {name}_1 and {name}_2, "
                    f"as in I({name}_1 == {name}_2) or I(abs({name}_1 - {name}_2))."
                )
            table[name] = second if side == "_2" else first
        dataset = FormulaDataset(f"`the pair` ~ {self._association}", table, False)
        if (
            dataset.incomplete().any()
            or dataset.design.offset is not None
            or not dataset.design.names
        ):
            raise InputError("association= needs terms, all defined for every pair, and no offset.")
        design = dataset.examine()[1]
        stored = np.column_stack([np.broadcast_to(c.dense(), listed.count) for c in design.columns])
        self._link = Link(
            [Term(0, j, Feature.STORED, j) for j in range(stored.shape[1])], stored=stored
        )
        return design.coefficients([f"log_or[{name}]" for name in dataset.design.names])

    def _marginal_count(self, space: ParameterSpace) -> int:
        return int(self._design.shape[1])

    def _objective_for(self, y: Floats) -> Objective:
        return self._pair_sum([y], self._design, self._offset)

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        return Logit().inverse(predictor)[::2]

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        """Cut normals whose correlations give these odds ratios. Other joint laws have them too."""
        pairs, own = self._every_pair(None), phi[self._design.shape[1] :]
        if self._link.stored.size and self._rule != "all":
            raise InputError("To simulate with an association formula, use pairs='all'.")
        wanted = self._link.stored @ own if self._link.stored.size else own[0]
        limits = special.ndtri_exp(special.log_expit(self._predictor(phi)))
        # Each pair is turned so that its rarer values meet, since that cell keeps its digits.
        signs, tails = np.where(limits > 0, -1, 1), -np.abs(limits)
        turn, h, k = (
            signs[pairs.first] * signs[pairs.second],
            tails[pairs.first],
            tails[pairs.second],
        )
        p, q, ratio = special.ndtr(h), special.ndtr(k), np.exp(np.clip(turn * wanted, -60, 60))
        s = 1 + (p + q) * (ratio - 1)
        cell = 2 * ratio / (s + np.sqrt(np.maximum(s**2 - 4 * ratio * (ratio - 1) * p * q, 0)))
        goal, angle = (
            np.log(cell) + special.log_ndtr(h) + special.log_ndtr(k),
            np.zeros(pairs.count),
        )
        for step in np.pi / 2 ** np.arange(2, 18):
            angle += np.where(log_bivariate_normal_cdf(h, k, np.sin(angle)) < goal, step, -step)
        angle *= turn
        return 1.0 * (draw_correlated(self._clusters, np.sin(angle), rng) < limits)

    def _facts(self) -> list[tuple[str, str]]:
        response, *rest = super()._facts()
        return [
            response,
            (
                "Log odds ratio",
                f"~ {self._association.strip()}"
                + f"; lag by {self._visits.describe()}" * ("lag" in self._association),
            ),
            *rest,
        ]


def _columns_in(terms: str, table: Table | None) -> dict[str, tuple[pd.Series, str]]:
    """Map each name in the terms that stands for a column to that column, and to its suffix."""
    found = {}
    for quoted, plain in re.findall(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)(?![\w(])", terms):
        name = quoted or plain
        if table is not None and name in table.names:
            found[name] = table.column(name), ""
        elif table is not None and name[-2:] in ("_1", "_2") and name[:-2] in table.names:
            found[name] = table.column(name[:-2]), name[-2:]
    return found
