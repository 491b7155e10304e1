"""Predicted random effects, and predictions with and without them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from complik._common import FitError, Floats, InputError, check_choice
from complik._models.clustered.cluster_fit import ClusterFit
from complik._parts import needs_all_rows
from complik._results.plots import axes_or_new, literal

if TYPE_CHECKING:
    from complik._models.mixed.glmm import PairwiseGLMM


class MixedFit(ClusterFit):
    """A fitted `PairwiseGLMM`."""

    model: PairwiseGLMM

    def _loading_matrix(self) -> Any:
        """Return the map from independent standard normals to each row's sum of effects."""
        model, blocks = self.model, []
        for effects, z in zip(
            model._effects, model._loadings(self._estimate.solution.phi), strict=True
        ):
            rows, width = z.shape
            at = effects.codes[:, None] * width + np.arange(width)
            entries = z.ravel(), at.ravel(), np.arange(0, z.size + 1, width)
            blocks.append(sparse.csr_array(entries, shape=(rows, len(effects.levels) * width)))
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def _modes(self) -> list[Floats]:
        """Each level's most probable working effects, given all the responses."""
        from scipy.sparse.linalg import cg

        model, phi = self.model, self._estimate.solution.phi
        z, fixed, family = self._loading_matrix(), model._predictor(phi), model._family_at(phi)
        y, size = model._working_y(model._y), 1 if model._trials is None else model._trials
        u, noise = np.zeros(z.shape[1]), family.noise if model._is_normal else 1.0
        for _ in range(300):
            slope, bend = family.slopes(y, size, fixed + z @ u)
            curvature = z.T @ (z * (bend / noise)[:, None]) + sparse.eye_array(len(u))
            scaling = sparse.diags_array(1 / curvature.diagonal())
            step = cg(curvature, z.T @ slope / noise - u, rtol=1e-9, M=scaling)[0]
            # No level moves its predictors by more than 1 at a time, so that none overshoots.
            reach = np.abs(z @ step).max()
            u += step / (1 if model._is_normal else max(reach, 1))
            if reach < 1e-7:
                break
        else:
            raise FitError("The random effects have not settled.")
        roots = model._roots(phi)
        parts = np.split(u, np.cumsum([len(e.levels) * len(e.chosen) for e in model._effects])[:-1])
        return [
            part.reshape(-1, len(root)) @ root.T for part, root in zip(parts, roots, strict=True)
        ]

    def random_effects(self) -> dict[str, pd.DataFrame]:
        """Return the predicted effects: their most probable values, given the responses.

        Returns
        -------
        dict of pandas.DataFrame
            For each factor, a row for each level and a column for each effect.
        """
        found: dict[str, list[pd.DataFrame]] = {}
        for effects, modes in zip(self.model._effects, self._modes, strict=True):
            table = pd.DataFrame(
                self.model._scale * modes @ effects.basis.T, effects.levels, effects.names
            )
            found.setdefault(effects.grouping.name, []).append(table)
        return {name: pd.concat(tables, axis=1) for name, tables in found.items()}

    def predict(self, new_data: Any = None, kind: str | None = None) -> Any:
        """Return each row's mean response, which for a binomial one is the chance of a success.

        Parameters
        ----------
        new_data : table or array, optional
        kind : {"conditional", "marginal", "linear"}, optional
            At the predicted effects, with those of new levels averaged out; with all effects
            averaged out; or Xβ alone. The default is the first if the rows name their groups.

        Returns
        -------
        pandas.Series or numpy.ndarray
        """
        check_choice("kind", kind, ("conditional", "marginal", "linear", None))
        if kind == "linear":
            return super().predict(new_data, kind)
        (mean, rows), model, phi = (
            self._new_predictor(new_data),
            self.model,
            self._estimate.solution.phi,
        )
        variance = np.zeros(len(mean))
        for k, (effects, root) in enumerate(zip(model._effects, model._roots(phi), strict=True)):
            z, codes = effects.new_rows(new_data, len(mean))
            if codes is None and kind == "conditional":
                raise InputError(f"kind='conditional' needs the column {effects.grouping.name!r}.")
            if new_data is not None and codes is not None and kind != "marginal":
                needs_all_rows("Predictions for the groups of new rows need every group's effects")
            known = np.zeros(len(z), bool) if codes is None or kind == "marginal" else codes >= 0
            if known.any():
                mean = mean + np.where(known, (z * self._modes[k][codes]).sum(axis=1), 0)
            variance += np.where(known, 0, ((z @ root) ** 2).sum(axis=1))
        level = model._family_at(phi).moments(mean, variance)[0]
        return rows.wrap(model._shift + model._scale * level, kind or "mean")

    def plot(self, kind: str = "residuals", ax: Any = None, **options: Any) -> Any:
        """Draw the marginal residuals, the predicted effects, or a parameter's profile.

        Parameters
        ----------
        kind : {"residuals", "effects", "profile"}
            The effects are drawn against normal quantiles.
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
        return {"effects": self._plot_effects, **super()._plots()}

    def _plot_effects(self, ax: Any, **style: Any) -> Any:
        from scipy.special import ndtri

        ax = axes_or_new(ax)
        for group, table in self.random_effects().items():
            quantiles = ndtri((np.arange(len(table)) + 0.5) / len(table))
            for name, values in table.items():
                ax.plot(
                    quantiles,
                    np.sort(values) / (values.std() or 1),
                    ".",
                    label=literal(f"{name} | {group}"),
                    **style,
                )
        ax.axline((0, 0), slope=1, color="black", linewidth=0.8)
        ax.set(xlabel="normal quantile", ylabel="predicted effect, over its standard deviation")
        ax.legend()
        return ax
