"""Pairs of receivers' delays, each the sum of a shared part and a part of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from complik._common import Array, Floats
from complik._objectives.base import Evaluation, Objective
from complik._parameters.jets import Jet
from complik._structure.units import joint_codes, row_of_each


def _total(laws: Floats) -> Jet:
    """Return the law of a sum of delays, as a jet in their parameters, with a 0 at its end."""
    most = laws.shape[1] - 1
    size = len(laws) * most + 2
    value, first, second = np.eye(size)[0], np.zeros((0, size)), np.zeros((0, 0, size))
    for law in laws:
        shifts = np.array([np.eye(size, k=k) for k in range(most + 1)])
        blur, changes, old = np.tensordot(law, shifts, 1), shifts[1:] - shifts[0], len(first)
        second = np.pad(second @ blur, ((0, most), (0, most), (0, 0)))
        second[old:, :old] = first @ changes
        second[:old, old:] = second[old:, :old].swapaxes(0, 1)
        value, first = value @ blur, np.vstack([first @ blur, value @ changes])
    return Jet(value, first, second)


class Cells(NamedTuple):
    """Two receivers' distinct pairs of delays."""

    #: The shared links, and those of each receiver alone.
    links: list[tuple[int, ...]]
    #: For each of those three sums, its value by cell and by shared delay, or -1 if it has none.
    values: list[Array]
    #: The probes that reached both, and their cells.
    probes: Array
    which: Array


@dataclass(frozen=True)
class DelaySum(Objective):
    """The parameters are each link's probabilities of a delay from 1 up to `most`."""

    delays: Floats
    routing: Array
    most: int
    factors: Floats

    @cached_property
    def _cells(self) -> list[Cells]:
        found = []
        for (y1, a), (y2, b) in combinations(zip(self.delays.T, self.routing > 0, strict=True), 2):
            if len(probes := np.flatnonzero(~np.isnan(y1 + y2))) == 0:
                continue
            seen = np.array([y1[probes], y2[probes]], int)
            which = joint_codes(*seen)
            links = [tuple(np.flatnonzero(part).tolist()) for part in (a & b, a & ~b, b & ~a)]
            cells, shared = (
                seen[:, row_of_each(which), None],
                np.arange(len(links[0]) * self.most + 1),
            )
            sums = zip([0 * cells[0] + shared, *(cells - shared)], links, strict=True)
            values = [np.where((x >= 0) & (x <= len(own) * self.most), x, -1) for x, own in sums]
            found.append(Cells(links, values, probes, which))
        return found

    def _tables(
        self, phi: Floats, second: bool
    ) -> Iterator[tuple[Cells, Array, Floats, Floats, Floats]]:
        """Yield each pair's parameters, its cells' probabilities and scores, and its Σ f'' / f."""
        above = phi.reshape(-1, self.most)
        laws = np.column_stack([1 - above.sum(axis=1), above])
        totals: dict[tuple[int, ...], Jet] = {}
        for cells in self._cells:
            for own in set(cells.links) - totals.keys():
                totals[own] = _total(laws[list(own)])
            jets = [totals[own] for own in cells.links]
            values = [jet.value[at] for jet, at in zip(jets, cells.values, strict=True)]
            slopes = [jet.first[:, at] for jet, at in zip(jets, cells.values, strict=True)]
            others = [values[(f + 1) % 3] * values[(f + 2) % 3] for f in range(3)]
            chances = (values[0] * others[0]).sum(axis=1)
            scores = (
                np.vstack(
                    [np.einsum("mck,ck->mc", *pair) for pair in zip(slopes, others, strict=True)]
                )
                / chances
            )
            scaled = (np.bincount(cells.which, self.factors[cells.probes]) / chances)[:, None]

            def block(f: int, g: int) -> Floats:
                if f != g:
                    return np.tensordot(
                        slopes[f] * (scaled * values[3 - f - g]), slopes[g], ((1, 2), (1, 2))
                    )
                size = len(jets[f].value)
                return jets[f].second @ np.bincount(
                    cells.values[f].ravel() % size, (scaled * others[f]).ravel(), size
                )

            bends = (
                np.block([[block(f, g) for g in range(3)] for f in range(3)]) if second else scores
            )
            at = (
                np.array(sum(cells.links, ()), int)[:, None] * self.most + np.arange(self.most)
            ).ravel()
            yield cells, at, chances, scores, bends

    def evaluate(self, phi: Floats) -> Evaluation:
        """Return the sum and its derivatives."""
        value, gradient, hessian = 0.0, np.zeros(len(phi)), np.zeros((len(phi),) * 2)
        with np.errstate(all="ignore"):
            for cells, at, chances, scores, bends in self._tables(phi, True):
                counts = np.bincount(cells.which, self.factors[cells.probes])
                value += float(counts @ np.log(chances))
                gradient[at] += scores @ counts
                hessian[np.ix_(at, at)] += bends - (scores * counts) @ scores.T
        return Evaluation(value, gradient, hessian)

    def unit_scores(self, phi: Floats) -> Floats:
        """Return each probe's gradient."""
        found = np.zeros((len(phi), len(self.delays)))
        for cells, at, _, scores, _ in self._tables(phi, False):
            found[np.ix_(at, cells.probes)] += scores[:, cells.which]
        return (found * self.factors).T

    def reweighted(self, factors: Floats) -> "DelaySum":
        """Return the sum with each probe's terms multiplied by its factor."""
        return replace(self, factors=self.factors * factors)
