"""Objectives made from units' moment conditions, of which there may be more than parameters.

Each is minus the maximum over λ of Σ ρ(λᵀg). With ρ(v) = log(1 + v) that is the log empirical
likelihood ratio, and with v - v² / 2 it is minus half the quadratic inference function.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective, sum_by


def independent_axes(products: Floats) -> Floats:
    """Return a root of a generalised inverse, with a column for each independent equation."""
    units = np.sqrt(products.diagonal())
    units[units == 0] = 1
    spread, axes = np.linalg.eigh(products / np.outer(units, units))
    kept = spread > 1e-11 * max(spread[-1], 1)
    return axes[:, kept] / np.sqrt(spread[kept]) / units[:, None]


@dataclass(frozen=True)
class MomentSum(Objective):
    """`moments` gives equations × units, and their derivatives by parameter, equation and unit."""

    moments: Callable[[Floats], tuple[Floats, Floats]]
    #: How many identical units each stands for.
    copies: Floats
    empirical: bool
    #: Gives the Hessian of Σ weight · λᵀg over units, from phi, λ and the weights, unless it is 0.
    bend: Callable[[Floats, Floats, Floats], Floats] | None = None
    noise: float = 1e-11

    def __post_init__(self) -> None:
        object.__setattr__(self, "can_vanish", self.empirical)

    def axes(self, values: Floats) -> Floats:
        """Return the map to uncorrelated equations of variance 1."""
        return independent_axes((values * self.copies) @ values.T)

    def _tilt(self, whitened: Floats) -> tuple[Floats, float]:
        """Return the best λ and the maximum, which is infinite if 0 is outside the convex hull."""
        tilt, total = np.einsum("mn,n", whitened, self.copies), float(self.copies.sum())
        if not self.empirical:
            return tilt, float(tilt @ tilt) / 2
        at, height, step = 0 * tilt, 0.0, tilt
        for _ in range(200):
            value, gradient, hessian, against = core.sum_tilted(
                whitened, self.copies, total, at + step
            )
            if against == 0 and value > 1e-9:
                break
            if value < height - 1e-12 * (1 + height):
                step = step / 3
                continue
            at, height, step = at + step, value, np.linalg.lstsq(-hessian, gradient)[0]
            if (gain := float(step @ gradient)) < 1e-9:
                return at + step, height + gain / 2
        return at, np.inf

    def probabilities(self, phi: Floats) -> Floats:
        """Return the empirical likelihood's weight on each unit."""
        values = self.moments(phi)[0]
        whitened = self.axes(values).T @ values
        return self.copies / self.copies.sum() / (1 + self._tilt(whitened)[0] @ whitened)

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the value and its derivatives."""
        with np.errstate(all="ignore"):
            values, slopes = self.moments(phi)
        undefined = Evaluation(-np.inf, phi * np.nan, np.outer(phi, phi) * np.nan)
        if not np.abs(values).max() < 1e150:
            return undefined._replace(value=np.nan)
        axes = self.axes(values)
        whitened = np.dot(axes.T, values)
        tilt, height = self._tilt(whitened)
        if height == np.inf:
            return undefined
        lean = np.dot(tilt, whitened)
        first = self.copies / (1 + lean) if self.empirical else self.copies * (1 - lean)
        second = first / (1 + lean) if self.empirical else self.copies
        along = np.einsum("m,pmn->pn", axes @ tilt, slopes)
        cross = np.einsum("pmn,n->pm", slopes, first) @ axes - (along * second) @ whitened.T
        inner = np.linalg.lstsq((whitened * second) @ whitened.T, cross.T)[0]
        hessian = (along * second) @ along.T - cross @ inner
        if self.bend is not None and len(phi):
            hessian -= self.bend(phi, axes @ tilt, first)
        return Evaluation(-height, -along @ first, hessian)

    def _lever(self, phi: Floats) -> tuple[Floats, Floats, Floats]:
        """Return Bᵀ C⁻¹, for the equations' derivative B and variance C, and the moments."""
        values, slopes = self.moments(phi)
        axes = self.axes(values)
        return np.einsum("pmn,n->pm", slopes, self.copies) @ axes @ axes.T, values, slopes

    def information(self, phi: Floats) -> Floats:
        """Return Bᵀ C⁻¹ B."""
        lever, _, slopes = self._lever(phi)
        return lever @ np.einsum("pmn,n->mp", slopes, self.copies)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's part of the best combination of the equations."""
        lever, values, _ = self._lever(phi)
        return -(lever @ values * self.copies).T

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return each block's part of that combination's derivative, made symmetric."""
        lever, _, slopes = self._lever(phi)
        own = np.einsum("qm,pmn->nqp", lever, slopes).reshape(len(labels), -1)
        blocks = sum_by(labels, own, weights=self.copies).reshape(-1, len(phi), len(phi))
        return -(blocks + blocks.swapaxes(1, 2)) / 2

    def reweighted(self, factors: Floats) -> MomentSum:
        """Return the objective with each unit's copies multiplied by its factor."""
        return replace(self, copies=self.copies * factors)

    def nearest_root(self, phi: Floats) -> Floats:
        """Return a start that brings the equations near to 0, by Gauss and Newton's method."""
        with np.errstate(all="ignore"):
            values, slopes = self.moments(phi)
            for _ in range(60):
                centred = values - (values @ self.copies / self.copies.sum())[:, None]
                axes = self.axes(centred)
                gap = values @ self.copies @ axes
                step = np.linalg.lstsq((slopes @ self.copies @ axes).T, -gap)[0]
                for _ in range(20):
                    trial = self.moments(phi + step)
                    if np.linalg.norm(trial[0] @ self.copies @ axes) <= np.linalg.norm(gap):
                        break
                    step /= 3
                else:
                    break
                phi, (values, slopes), gain = phi + step, trial, trial[0] @ self.copies @ axes - gap
                if gain @ gain < 1e-3:
                    break
        return phi
