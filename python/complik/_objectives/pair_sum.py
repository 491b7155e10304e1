"""Pairwise likelihoods, on the native pair loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._native import core
from complik._objectives.base import Evaluation, Objective, sum_by
from complik._objectives.link import Link
from complik._objectives.margins import Margins
from complik._structure.pairs import Groups, PairList

_TOTALS, _UNIT_SCORES, _UNIT_HESSIANS, _TOTALS_AND_SITES = range(4)
#: A pilot sums about this many pairs, and needs several times as many to save anything.
_PILOT_PAIRS = 40_000


class Responses(IntEnum):
    """What the scores of many draws can rely on."""

    NORMAL = 0
    BINARY = 1
    COUNTS = 2


class Density(NamedTuple):
    """A native pair density."""

    #: Its key in `core.densities`.
    name: str
    responses: Responses | None = None
    #: The relative error of its value, if quadrature finds that.
    noise: float = Objective.noise


class Part(NamedTuple):
    """Pairs that share a link, or with `pairs` None the single sites."""

    pairs: Groups | PairList | None
    #: By site. A pair has the mean of its sites' weights.
    weights: Floats
    link: Link
    #: The positions of the link's parameters among those after the coefficients.
    chosen: Array


@dataclass(frozen=True)
class PairSum(Objective):
    """A weighted sum over pairs and single sites. The parameters are coefficients, then links'."""

    density: Density
    parts: Sequence[Part]
    #: By site: its data; a row of the design and an offset for each predictor; its unit.
    data: Floats
    design: Floats
    offset: Floats
    units: Array
    #: By site: the total weight of the terms that hold its density, and that density's constant.
    counts: Floats
    constants: Floats | float
    #: By site: its unit's weight.
    factors: Floats
    term_weight: float
    stride: int = 1
    marginal: Margins | None = None

    def with_margins(
        self, name: str, data: Sequence[Floats], designs: Sequence[Floats], offsets: Sequence[Any]
    ) -> PairSum:
        """Return the sum over responses with this margin, whose predictors each have a design."""
        offset = np.zeros((len(self.units), len(designs)))
        for i, each in enumerate(offsets):
            offset[:, i] = each
        starts = np.cumsum([0, *(design.shape[1] for design in designs)])
        marginal = Margins(name, np.column_stack(data), starts)
        design = np.ascontiguousarray(np.hstack(designs))[:, None]
        return replace(self, design=design, offset=offset, marginal=marginal)

    @property
    def noise(self) -> float:  # type: ignore[override]
        """The relative error of the value."""
        return self.density.noise

    def _calls(self, phi: Floats) -> Iterator[tuple[Array, tuple[Any, ...]]]:
        """Yield each part's parameters, and the arguments with which the kernels begin."""
        p, kernel = self.design.shape[2], core.densities[self.density.name]
        for part in self.parts:
            at = np.concatenate([np.arange(p), p + part.chosen])
            yield at, (kernel, self, part, phi[at], part.link.table(phi[at[p:]]))

    def _sum(self, phi: Floats, wanted: int) -> tuple[Evaluation, Floats]:
        sites, per_site, p = self.design.shape
        value = float(np.sum(self.counts * self.constants)) if self.stride == 1 else 0.0
        gradient, hessian = np.zeros(len(phi)), np.zeros((len(phi), len(phi)))
        by_site = np.zeros((sites * (wanted != _TOTALS), per_site, 1 + len(phi) - p))
        for at, arguments in self._calls(phi):
            totals, keys, records = core.sum_pairs(*arguments, wanted, self.stride)
            value += totals[0]
            gradient[at] += totals[1]
            hessian[at[:, None], at] += totals[2]
            if len(keys):
                found = sum_by(keys, records.reshape(len(keys), -1), sites)
                by_site[..., np.append(0, at[p:] + 1 - p)] += found.reshape(sites, per_site, -1)
        return Evaluation(value, gradient, hessian), by_site

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        return self._sum(phi, _TOTALS)[0]

    def evaluate_with_sites(self, phi: Floats) -> tuple[Evaluation, Floats]:
        """Also return the slope in each site's predictors, then its derivatives in the links."""
        return self._sum(phi, _TOTALS_AND_SITES)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each unit's gradient."""
        scores = np.zeros((self.units[-1] + 1, len(phi)))
        for at, arguments in self._calls(phi):
            _, units, records = core.sum_pairs(*arguments, _UNIT_SCORES, 1)
            scores[:, at] += sum_by(units, records.reshape(-1, len(at)), len(scores))
        return scores

    def block_hessians(self, phi: Floats, labels: Array) -> Floats:
        """Return the Hessian of each block of units."""
        if len(labels) == len(self.units):  # Each site is a unit, so pairs join units.
            return super().block_hessians(phi, labels)
        hessians = np.zeros((labels.max() + 1, len(phi), len(phi)))
        for at, arguments in self._calls(phi):
            _, units, records = core.sum_pairs(*arguments, _UNIT_HESSIANS, 1)
            flat = sum_by(labels[units], records.reshape(-1, len(at) ** 2), len(hessians))
            hessians[:, at[:, None], at] += flat.reshape(-1, len(at), len(at))
        return hessians

    def draw_scores(self, phi: Floats, draws: Floats) -> Floats:
        """Return the gradient for each drawn response. Normal ones are given as residuals."""
        assert self.density.responses is not None
        scores = np.zeros((draws.shape[0] * draws.shape[2], len(phi)))
        for at, arguments in self._calls(phi):
            scores[:, at] += core.sum_draw_scores(*arguments, draws, self.density.responses)
        return scores

    def reweighted(self, factors: Floats) -> PairSum:
        """Return the sum with each unit's terms multiplied by its factor."""
        by_site = factors[self.units]
        parts = [part._replace(weights=part.weights * by_site) for part in self.parts]
        return replace(
            self, parts=parts, counts=self.counts * by_site, factors=self.factors * by_site
        )

    def margins(self, matched: bool) -> PairSum:
        """Return the likelihood under independence."""
        weights = self.counts if matched else self.factors
        part = self.parts[0]._replace(pairs=None, weights=weights)
        return replace(self, parts=[part], counts=weights)

    def pilot(self) -> PairSum | None:
        """Return the sum over a sample of the pairs, unless margins must keep in step with them."""
        stride = (
            min(0 if part.pairs is None else part.pairs.count for part in self.parts)
            // _PILOT_PAIRS
        )
        return replace(self, stride=stride | 1) if stride > 4 else None
