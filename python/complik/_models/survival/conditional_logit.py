"""Logistic regression conditional on each group's number of cases."""

from typing import Any, Self

import numpy as np

from complik._common import InputError
from complik._data.datasets import ArrayDataset, Dataset, FormulaDataset
from complik._data.survival import SurvivalData, Times
from complik._data.tables import aligned_rows
from complik._models.survival.ratio_fit import RatioFit
from complik._models.survival.risk_model import RiskModel
from complik._structure.units import UnitWeights


class ConditionalLogitFit(RatioFit):
    """A fitted `ConditionalLogit`."""

    _ratio = "odds ratio"

    def predict(self, new_data: Any = None) -> Any:
        """Return Xβ plus any offset: the log odds, up to each group's own constant.

        Parameters
        ----------
        new_data : table or array, optional
            Covariates, in the form that the model was given them. The default is the fitted data.

        Returns
        -------
        array_like
        """
        return self._linear_predictor(new_data, "linear")


class ConditionalLogit(RiskModel[ConditionalLogitFit]):
    """Matched sets, each with its own intercept, which conditioning removes.

    Parameters
    ----------
    formula : str
        Such as ``"case ~ exposure"``. The response is 0/1, boolean, or has two levels.
    data : pandas, polars or pyarrow table
    groups : str or array_like
        Each row's matched set. A set may have any number of cases.
    weights : str or array_like, optional
        The same throughout a set.
    weight_type, cluster, firth, missing
        As for `Cox`. A cluster is made of whole sets.
    """

    _fit_type = ConditionalLogitFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        groups: Any,
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        firth: bool = False,
        missing: str = "drop",
    ) -> None:
        if isinstance(formula, str) and "strata(" in formula:
            raise InputError("ConditionalLogit takes its matched sets as groups=, not as strata().")
        dataset = FormulaDataset(formula, data, binary=True, force_intercept=True)
        self._match(dataset, groups, weights, weight_type, cluster, firth, missing)

    @classmethod
    def from_arrays(
        cls,
        y: Any,
        X: Any,
        *,
        groups: Any,
        offset: Any = None,
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        firth: bool = False,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays.

        Parameters
        ----------
        y : array_like
            1 for a case and 0 for a control.
        X : array_like
            With no constant column. Its columns are named ``x0``, ``x1``, ...
        offset : array_like, optional
            Added to Xβ.
        groups, weights, weight_type, cluster, firth, missing
            As for `ConditionalLogit`.

        Returns
        -------
        ConditionalLogit
        """
        model, dataset = cls.__new__(cls), ArrayDataset(y, X, True, offset)
        if len(dataset.shape) != 1:
            raise InputError(f"y must be a vector, not of shape {dataset.shape}.")
        dataset.put_intercept_first()
        groups, weights, cluster = (aligned_rows(each, y) for each in (groups, weights, cluster))
        model._match(dataset, groups, weights, weight_type, cluster, firth, missing)
        return model

    def _match(
        self,
        dataset: Dataset,
        groups: Any,
        weights: Any,
        weight_type: str,
        cluster: Any,
        firth: bool,
        missing: str,
    ) -> None:
        # Each set is a stratum whose cases are all tied at one time.
        clusters = None if cluster is None else dataset.vector(cluster, "cluster")
        times = Times(None, np.zeros(dataset.size), None)
        data = SurvivalData(dataset, times, [dataset.vector(groups, "groups")], clusters)
        self._build(data, "exact", firth, False, weights, weight_type, missing)

    def _stratum_weights(self) -> UnitWeights | None:
        rows = self._rows
        assert rows.strata is not None
        by_row = None if rows.weights is None else rows.weights[rows.kept]
        return UnitWeights.of(
            by_row, rows.renumbered(rows.strata)[rows.kept], rows.row_weights.kind or "auto"
        )

    def _criterion(self) -> str:
        return f"{'Firth-penalised ' * self._firth}conditional likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        facts = self._rows.facts(self._sum.cohort.event, "Cases")
        return [("Response", self._data.dataset.response.describe()), *facts]
