"""Cox's proportional hazards model."""

from typing import Any, Self

from complik._common import InputError
from complik._data.survival import Surv, SurvivalData
from complik._data.tables import aligned_rows
from complik._models.survival.cox_fit import CoxFit
from complik._models.survival.risk_model import RiskModel


class Cox(RiskModel[CoxFit]):
    """The hazard h₀(t) exp(Xβ), fitted by partial likelihood (Cox 1972).

    Parameters
    ----------
    formula : str
        ``"Surv(time, event) ~ x"``, or ``Surv(start, stop, event)`` for rows at risk on
        (start, stop]. The event is 0/1 or boolean. Terms may include ``strata(...)``,
        ``offset(...)`` and ``cluster(...)``.
    data : pandas, polars or pyarrow table
    ties : {"efron", "breslow", "exact"}
        ``"exact"`` is the discrete conditional likelihood.
    weights : str or array_like, optional
    weight_type : {"auto", "frequency", "sampling"}
        ``"auto"`` takes whole numbers as frequencies. Sampling weights bring robust errors.
    cluster : str or array_like, optional
        Labels of independent groups of rows. They bring robust errors.
    firth : bool
        Adds Firth's penalty, which keeps estimates finite under monotone likelihood.
    timefix : bool
        Whether times that are equal but for rounding are tied.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _fit_type = CoxFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        ties: str = "efron",
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        firth: bool = False,
        timefix: bool = True,
        missing: str = "drop",
    ) -> None:
        read = SurvivalData.from_formula(formula, data, cluster, weights, intercept=False)
        self._build(read, ties, firth, timefix, weights, weight_type, missing)
        self._check_ties()

    @classmethod
    def from_arrays(
        cls,
        time: Any,
        X: Any = None,
        *,
        event: Any = None,
        start: Any = None,
        strata: Any = None,
        offset: Any = None,
        ties: str = "efron",
        weights: Any = None,
        weight_type: str = "auto",
        cluster: Any = None,
        firth: bool = False,
        timefix: bool = True,
        missing: str = "drop",
    ) -> Self:
        """Build the model from arrays.

        Parameters
        ----------
        time : array_like
            When each row's event or censoring came.
        X : array_like, optional
            With no constant column. Its columns are named ``x0``, ``x1``, ...
        event : array_like, optional
            1 for an event and 0 for censoring. The default has no censoring.
        start, strata, offset : array_like, optional
            Entry times, stratum labels, and a known term of the predictor.
        ties, weights, weight_type, cluster, firth, timefix, missing
            As for `Cox`.

        Returns
        -------
        Cox
        """
        model = cls.__new__(cls)
        read = SurvivalData.from_arrays(Surv(start, time, event), X, strata, cluster, offset, False)
        model._build(read, ties, firth, timefix, aligned_rows(weights, time), weight_type, missing)
        model._check_ties()
        return model

    def _check_ties(self) -> None:
        if (
            self._sum.ties == "exact"
            and self._sum.weights is not None
            and (self._sum.weights != 1).any()
        ):
            raise InputError("Exact ties take no weights. Repeat the rows, or use ties='efron'.")

    def _criterion(self) -> str:
        return f"{'Firth-penalised ' * self._firth}partial likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        cohort = self._sum.cohort
        facts = self._rows.facts(cohort.event, remark=f"; {cohort.ties.capitalize()} ties")
        return [("Response", self._data.describe()), *facts]
