"""Matrices, the test of fit, and factor scores."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import linalg

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import Column, as_array
from complik._data.tables import Table, is_table
from complik._inference.hypotheses import Hypothesis, TestResult
from complik._inference.solver import maximize
from complik._native import core
from complik._parameters.constraints import Constraints
from complik._parameters.factors import Factors
from complik._results.fit import Fit
from complik._results.plots import draw_matrix

if TYPE_CHECKING:
    from complik._models.items.polychoric import Polychoric


class ItemFit(Fit["Polychoric"]):
    """A fitted `Polychoric`."""

    model: Polychoric
    _from_sums, _by_row = ("correlation", "is_definite", "loadings"), ("predict",)

    @property
    def correlation(self) -> pd.DataFrame:
        """The items' latent correlations: free, or as the factors imply them."""
        names = self.model._names
        return pd.DataFrame(self.model._correlation(self._estimate.solution.phi), names, names)

    @property
    def is_definite(self) -> bool:
        """Whether `correlation` is positive definite, which pairwise estimates need not be."""
        return bool(np.linalg.eigvalsh(self.correlation)[0] > 0)

    @property
    def _factors(self) -> Factors:
        if self.model._factors is None:
            raise InputError("This needs a factor model. Build it with factors=.")
        return self.model._factors

    @property
    def _matrices(self) -> tuple[Floats, Floats]:
        return self._factors.matrices(self._estimate.solution.phi[self._space.n_coefficients :])

    @property
    def loadings(self) -> pd.DataFrame:
        """Items by factors."""
        return pd.DataFrame(self._matrices[0], self.model._names, self.model._factor_names)

    def test_unrestricted(self) -> TestResult:
        """Test the factor model against free correlations, by the adjusted ratio test.

        Returns
        -------
        TestResult
        """
        self._estimate.require_maximum("A ratio test")
        factors, solution, cuts = self._factors, self._estimate.solution, self._space.n_coefficients
        free = self.model._unrestricted()
        large = free.fit(fixed=(unseen := free._unseen()))._estimate
        # Any half answers that the free fit needs must count in both.
        small = maximize(replace(free._sum, correlations=factors), solution.chart, [solution.phi])
        rho, jacobian = factors.at(small.phi[cuts:])
        tangent = linalg.block_diag(np.eye(cuts), jacobian.toarray()) @ solution.chart.basis
        tangent = np.hstack(
            [tangent, large.solution.chart.constraints.matrix.T] if unseen else [tangent]
        )
        if len(rows := linalg.null_space(tangent.T).T) == 0:
            raise InputError("The factor model restricts nothing, so there is nothing to test.")
        null = Constraints(rows, rows @ np.append(small.phi[:cuts], rho))
        return Hypothesis(large, null, small).test("lr", "auto")

    def residuals(self, kind: str = "correlation") -> pd.DataFrame:
        """Return the free correlations less those that the factors imply."""
        check_choice("kind", kind, ("correlation",))
        implied = self._matrices[0] @ self._matrices[1] @ self._matrices[0].T
        np.fill_diagonal(implied, 1)
        free = self.model._unrestricted()
        return (free.fit(fixed=free._unseen(), cov=None).correlation - implied).where(
            free._together()
        )

    def predict(self, new_data: Any = None) -> pd.DataFrame:
        """Return factor scores: each row's most probable factors, given its answers.

        Parameters
        ----------
        new_data : table or array, optional
            Answers to the same items. The default is the model's own rows.

        Returns
        -------
        pandas.DataFrame
            Rows by factors.
        """
        model, (loadings, between) = self.model, self._matrices
        if new_data is None:
            codes, index = list(model._codes(model._items.answers).T), model._index
        else:
            codes, index = self._read_answers(new_data)
        own = np.sqrt(np.maximum(1 - (loadings @ between * loadings).sum(axis=1), 1e-3))
        cuts = list(map(np.divide, model._cuts(self._estimate.solution.phi), own, strict=True))
        scores = core.factor_scores(
            list(map(Column, codes)),
            len(index),
            cuts,
            loadings / own[:, None],
            np.linalg.inv(between),
        )
        return pd.DataFrame(scores.T, index, model._factor_names, copy=False)

    def _read_answers(self, given: Any) -> tuple[list[Array], pd.Index]:
        """Number each item's answers as the fitted ones, with -1 for none."""
        model = self.model
        if not is_table(given):
            given = pd.DataFrame(as_array(given, "new_data"))
            given = (
                given.set_axis(model._names, axis=1)
                if given.shape[1] == len(model._names)
                else given
            )
        table, found = Table(given), []
        for name, levels in zip(model._names, model._levels, strict=True):
            answers = table.column(name)
            codes = levels.get_indexer(answers)
            if len(new := answers[(codes < 0) & answers.notna()]):
                raise InputError(
                    f"{name!r} has the level {new.iloc[0]}, which the fitted data lack."
                )
            found.append(codes)
        return found, table.index

    def plot(self, kind: str = "correlation", ax: Any = None, **options: Any) -> Any:
        """Draw the correlations, what the factors leave of them, or a parameter's profile.

        Parameters
        ----------
        kind : {"correlation", "residuals", "profile"}
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        **options
            As `Fit.plot` takes them. The rest go to matplotlib.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {
            "correlation": lambda ax, **style: draw_matrix(
                ax, self.correlation, "correlation", True, **style
            ),
            "residuals": lambda ax, **style: draw_matrix(
                ax, self.residuals(), "residual", True, **style
            ),
            **super()._plots(),
        }
