"""The result of fitting any model."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from complik._common import (
    Floats,
    InputError,
    NotOffered,
    check_choice,
    check_level,
    listed,
    progress,
)
from complik._inference.estimate import Estimate
from complik._inference.hypotheses import Hypothesis, TestResult
from complik._inference.intervals import Calibrated, Wald, interval, is_held
from complik._inference.laws import chi_square_tail, critical_value
from complik._inference.profile import Profile
from complik._parameters.constraints import Constraints, Null
from complik._results.plots import draw_profile
from complik._results.summary import Summary, format_number, format_pvalue


@lru_cache(maxsize=64)
def _index_of(names: tuple[str, ...]) -> pd.Index:
    """Making an index of text costs as much as a small fit, and studies repeat the same names."""
    return pd.Index(names)


class Described(Protocol):
    """What a fit asks of its model."""

    nobs: int
    n_dropped: int

    def _criterion(self) -> str: ...
    def _title(self) -> str: ...
    def _facts(self) -> list[tuple[str, str]]: ...
    def _notes(self, phi: Floats) -> list[str]: ...
    def _terms(self) -> dict[str, Any]: ...


class Fit[ModelType: Described]:
    """Estimates with their standard errors, tests and intervals. Made by ``model.fit()``.

    Attributes
    ----------
    model
        The model that was fitted.
    nobs, n_dropped : int
        The observations used, and those that missing values removed.
    converged : bool
        Always true, since a fit that does not converge raises `FitError`.
    """

    converged = True
    #: On partitioned data: the results that are sums over parts or need no rows, and those that
    #: each part gives for its own rows. Any other gathers the rows.
    _from_sums: ClassVar[tuple[str, ...]] = ()
    _by_row: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: ModelType, estimate: Estimate, plain_intervals: bool) -> None:
        self.model, self._estimate, self._plain_intervals = model, estimate, plain_intervals
        self._space = estimate.problem.space
        self.nobs, self.n_dropped = model.nobs, model.n_dropped

    @property
    def loglik(self) -> float:
        """The objective at the estimate, with all its constants."""
        if math.isnan(self._estimate.solution.value):
            raise NotOffered("This fit solves estimating equations, which have no likelihood.")
        return self._estimate.solution.value

    def __repr__(self) -> str:
        return f"<Fit of {self.model._title()}, {self.nobs:,} observations>"

    @cached_property
    def _names(self) -> pd.Index:
        return _index_of(tuple(self._space.names)).copy()

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values.copy(), self._names, name=name, copy=False)

    def _matrix(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._names, self._names, copy=True)

    @property
    def params(self) -> pd.Series:
        """The estimates, by name."""
        return self._series(self._estimate.solution.theta, "estimate")

    @property
    def bse(self) -> pd.Series:
        """The standard errors, by name. A fixed parameter's is 0."""
        return self._series(self._estimate.errors, "std_error")

    def _z(self) -> Floats:
        errors = self._estimate.errors
        reaches_zero = [domain.holds(0) for domain in self._space.domains]
        return self._estimate.solution.theta / np.where(
            (errors > 0) & np.array(reaches_zero, bool), errors, np.nan
        )

    @property
    def pvalues(self) -> pd.Series:
        """P-values for each parameter being 0, one-sided on a bound. NaN if it cannot be."""
        z = self._z()
        pvalues = chi_square_tail(z**2, 1, self._estimate.variance.df)
        for i in np.flatnonzero(np.abs(z) > 0).tolist():
            if self._space.domains[i].side_of(0):
                pvalues[i] /= 2
            elif self._is_calibrated(i, 0):
                pvalues[i] = self._pvalue(i, 0)
        return self._series(pvalues, "pvalue")

    def _is_calibrated(self, i: int, value: float) -> bool:
        """Whether the default test of this value is that of the default interval."""
        domain = self._space.domains[i]
        is_free = self._estimate.errors[i] > 0 or is_held(self._estimate, i)
        return domain.lower < value < domain.upper and is_free and not self._plain_intervals

    #: Gives the statistic where the default test's p-value is 0, from which none can be found.
    _far_test = "wald"

    def _pvalue(self, i: int, value: float) -> float:
        return Calibrated(self._estimate, i).pvalue(value)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates, H⁻¹JH⁻¹."""
        return self._matrix(self._estimate.natural_covariance)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """H, minus the Hessian of the objective."""
        return self._matrix(self._space.natural_information(self._estimate.solution.sensitivity))

    @property
    def variability(self) -> pd.DataFrame:
        """J, the variance of the score."""
        return self._matrix(self._space.natural_information(self._estimate.variance.variability))

    @property
    def cov_type(self) -> str | None:
        """The variance estimator that was used, by the name that ``cov=`` takes."""
        variance = self._estimate.estimated_variance
        return None if variance is None else variance.name

    @property
    def at_boundary(self) -> list[str]:
        """The parameters whose estimates lie on an end of their range."""
        return [self._space.names[i] for i in self._estimate.solution.sides]

    @property
    def clic(self) -> float:
        """The composite likelihood information criterion, -2 loglik + 2 tr(H⁻¹J)."""
        return -2 * self.loglik + 2 * self._estimate.effective_parameters

    @property
    def clbic(self) -> float:
        """-2 loglik + log(n) tr(H⁻¹J), where n counts clusters, or the sites of a lattice."""
        penalty = math.log(self._estimate.problem.dependence.size)
        return -2 * self.loglik + penalty * self._estimate.effective_parameters

    def conf_int(
        self, level: float = 0.95, method: str = "auto", names: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Return confidence intervals.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.
        method : {"auto", "wald", "profile"}
            Wald intervals of bounded parameters are formed on a log or logit scale; after an
            explicit ``cov="sandwich"`` they are the plain estimate ± z · error wherever that fits
            the range. Profile intervals invert the adjusted ratio test. ``"auto"`` is ``"wald"``,
            but wider where independent units are few or their scores skewed, and it draws on the
            profile where the objective may be far from quadratic.
        names : str or list of str, optional
            The parameters wanted. The default is all.

        Returns
        -------
        pandas.DataFrame
            The columns ``lower`` and ``upper``.
        """
        check_level(level)
        check_choice("method", method, ("auto", "wald", "profile"))
        wanted = (
            self._space.names if names is None else [names] if isinstance(names, str) else names
        )
        limits = [
            self._interval(i, level, method)
            for i in progress(map(self._space.index, wanted), "Intervals", len(wanted))
        ]
        labels = tuple(wanted), ("lower", "upper")
        return pd.DataFrame(np.reshape(limits, (-1, 2)), *(_index_of(x).copy() for x in labels))

    def _interval(self, i: int, level: float, method: str) -> tuple[float, float]:
        return interval(self._estimate, i, level, method, self._plain_intervals)

    def test(self, null: Null, method: str = "auto", adjust: str = "auto") -> TestResult:
        """Test a hypothesis, with the other parameters free.

        Parameters
        ----------
        null : mapping or str
            Values by name, or linear equations such as ``"a = b, c = 0"``.
        method : {"auto", "wald", "score", "lr"}
            The Wald, score or likelihood ratio test. ``"auto"`` is Wald's, except that it rejects
            one parameter's value exactly when the default interval leaves that value out.
        adjust : str
            ``"auto"`` is calibrated, and ``"none"`` treats the objective as a true likelihood.
            The ratio test also takes ``"weighted-chi-square"``, ``"first-moment"``,
            ``"satterthwaite"``, ``"chandler-bate"`` and ``"pace-salvan-sartori"``.

        Returns
        -------
        TestResult
            With ``statistic``, ``df`` and ``pvalue``.
        """
        held = self._estimate.solution.chart.constraints.pinned()
        constraints = Constraints.read(self._space, null, "The null hypothesis", held)
        check_choice("method", method, ("auto", "wald", "score", "lr"))
        hypothesis = Hypothesis(self._estimate, constraints)
        if method == adjust == "auto" and len(constraints.values) == 1:
            for i, value in constraints.pinned().items():
                if not self._is_calibrated(i, value):
                    continue
                if (pvalue := self._pvalue(i, value)) > 0:
                    return TestResult._of_one(pvalue, self._estimate.variance.df)
                method = self._far_test
        return hypothesis.test("wald" if method == "auto" else method, adjust)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return the summary's table of estimates.

        Parameters
        ----------
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            ``estimate``, ``std_error``, ``statistic``, ``pvalue``, ``lower`` and ``upper``.
        """
        if self.cov_type is None:
            return self.params.to_frame()
        statistic = self._series(self._z(), "statistic")
        return pd.concat(
            [self.params, self.bse, statistic, self.pvalues, self.conf_int(level)], axis=1
        )

    def summary(self, level: float = 0.95) -> Summary:
        """Describe the fit.

        Parameters
        ----------
        level : float
            The coverage of the intervals.

        Returns
        -------
        Summary
            It prints as text, and shows as HTML in a notebook.
        """
        variance, solution = self._estimate.estimated_variance, self._estimate.solution
        dropped = f" ({self.n_dropped:,} dropped for missing values)" if self.n_dropped else ""
        facts = [*self.model._facts(), ("Observations", f"{self.nobs:,}{dropped}")]
        facts += self._objective_facts()
        if variance is not None:
            reference = "" if variance.df == math.inf else f"; t with {variance.df:.3g} df"
            facts.append(("Standard errors", variance.description + reference))
        notes = self.model._notes(solution.phi)
        if variance is not None and not self._plain_intervals:
            notes += self._calibration_notes(level)
        if self.at_boundary:
            notes.append(
                f"The estimate of {listed(self.at_boundary)} is on the edge of its range, "
                + (
                    "so its interval is a profile."
                    if self._space.repeats_on_bounds
                    else "where a profile interval is safer than the one shown."
                )
            )
        return Summary(self.model._title(), facts, self._cells(level), notes)

    def _calibration_notes(self, level: float) -> list[str]:
        """Say where the intervals and p-values do not follow from the errors."""
        rules = {name: Calibrated(self._estimate, i) for i, name in enumerate(self._space.names)}
        usual = critical_value(level, self._estimate.variance.df)
        sizable = np.abs(self._estimate.bias) > 0.1 * self._estimate.errors
        notes = {
            "The objective may be far from quadratic in {}, so intervals and p-values draw on the "
            "profile.": [x for x, rule in rules.items() if rule.holds_profile],
            "The data are worth few independent units, or their scores are skewed, so the interval "
            "of {} is wider than its error suggests. Default tests follow the interval.": [
                x for x, rule in rules.items() if rule.critical(level) > 1.05 * usual
            ],
            "The estimate of {} is biased, which its interval allows for.": list(
                self._names[sizable]
            ),
        }
        return [note.format(listed(names)) for note, names in notes.items() if names]

    def _objective_facts(self) -> list[tuple[str, str]]:
        if not self._estimate.solution.is_maximum:
            return [("Method", "two-stage: the margins, and then the dependence")]
        kind = self.model._criterion() or "likelihood"
        facts = [(f"Log {kind}", f"{self.loglik:,.3f}")]
        if self.cov_type is not None:
            facts.append(("CLIC, CLBIC", f"{self.clic:,.2f}, {self.clbic:,.2f}"))
        return facts

    def _cells(self, level: float) -> list[list[str]]:
        variance = self._estimate.estimated_variance
        header = ["", "estimate"]
        if variance is not None:
            limits = [f"{side} {100 * level:g}%" for side in ("lower", "upper")]
            header += ["std. error", "z" if variance.df == math.inf else "t", "p-value", *limits]
        cells, fixed = [header], self._estimate.solution.chart.constraints.pinned()
        for i, (name, value, *rest) in enumerate(self.to_frame(level).itertuples()):
            row = [name, format_number(value)]
            if rest and i in fixed:
                row += ["fixed", "", "", "", ""]
            elif rest:
                error, z, pvalue, *limits = rest
                test = ["", ""] if math.isnan(z) else [f"{z:.2f}", format_pvalue(pvalue)]
                row += [format_number(error), *test, *map(format_number, limits)]
            cells.append(row)
        return cells

    def predict(self, new_data: Any = None) -> Any:
        """Return predictions, in the models that have any."""
        raise InputError(f"{self.model._title()} makes no predictions.")

    def residuals(self, kind: str = "") -> Any:
        """Return residuals, in the models that have any."""
        raise InputError(f"{self.model._title()} has no residuals.")

    def plot(self, kind: str = "profile", ax: Any = None, **options: Any) -> Any:
        """Draw the fit.

        Parameters
        ----------
        kind : str
            ``"profile"`` draws one parameter's adjusted ratio statistic, and takes ``name=`` and
            ``level=``. Models add kinds of their own.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            As the kind takes them.

        Returns
        -------
        matplotlib.axes.Axes
        """
        plots = self._plots()
        check_choice("kind", kind, plots)
        return plots[kind](ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"profile": self._plot_profile}

    def _chosen(self, name: str | None, default: int) -> int:
        if self._space.size == 0:
            raise InputError("This model has no parameter to plot.")
        return default if name is None else self._space.index(name)

    def _plot_profile(
        self, ax: Any, name: str | None = None, level: float = 0.95, **style: Any
    ) -> Any:
        check_level(level)
        space, estimate = self._space, self._estimate
        i = self._chosen(name, min(space.n_coefficients, space.size - 1))
        if estimate.errors[i] == 0:
            raise InputError(f"{space.names[i]!r} is fixed, so it has no profile.")
        wider = 1 - (1 - level) / 10
        curve = Profile(estimate, i).curve(wider, 41, Wald(estimate, i).interval(wider))
        cutoff = critical_value(level, estimate.variance.df) ** 2
        return draw_profile(ax, space.names[i], *curve, cutoff, level, **style)
