"""The population recombination rate."""

import numbers
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from complik._common import (
    Array,
    FitError,
    Floats,
    InputError,
    check_choice,
    check_positive,
    progress,
)
from complik._data.columns import as_column, describe_position, refuse_infinity
from complik._data.variants import read_vcf
from complik._inference.dependence import Spatial
from complik._inference.problem import Problem
from complik._inference.solver import maximize
from complik._models.base import Simulable
from complik._models.genetics.two_locus import MOST_HAPLOTYPES, log_curves
from complik._native import core
from complik._objectives.linkage_sum import LinkageSum
from complik._parameters.chart import Chart
from complik._parameters.domains import NOT_NEGATIVE
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace
from complik._results.fit import Fit
from complik._results.plots import axes_or_new
from complik._simulation.draws import key_from
from complik._structure.pairs import Lags, PairRule, select_pairs
from complik._structure.sites import Points, Sites

#: Long regions get fewer draws, about this many sites in all, and a t reference allows for that.
_SITES_DRAWN = 3_000_000


class RecombinationFit(Fit["Recombination"]):
    """A fitted `Recombination`."""

    @property
    def total_rho(self) -> float:
        """The rate between the first and the last site in use."""
        return float(self.params.iloc[0] * np.ptp(self.model._places))

    def rate_map(self, window: float | None = None, step: float | None = None) -> pd.DataFrame:
        """Return the rate in sliding windows, each from the pairs that lie within it.

        Parameters
        ----------
        window, step : float, optional
            In the units of the positions. The defaults hold about 100 sites, and move by half that.

        Returns
        -------
        pandas.DataFrame
            ``start``, ``end``, ``pairs`` and ``rho``, which is NaN where there is no estimate.
        """
        model, places, whole = self.model, self.model._places, self.model._sum
        window = float(np.ptp(places)) * min(100 / len(places), 0.5) if window is None else window
        window = check_positive("window", window)
        step = window / 2 if step is None else check_positive("step", step)
        if step <= 1e-6 * np.ptp(places):
            raise InputError(f"A step of {step:g} gives more than a million windows.")
        begins, rows = np.arange(places[0], max(places[-1] - window, places[0]) + step, step), []
        firsts, chart = places[whole.site], Chart.whole(self._space)
        for start in progress(begins, "Windows", len(begins)):
            at = np.arange(*np.searchsorted(firsts, [start, start + window]))
            at, rho = at[firsts[at] + whole.distance[at] * model._unit <= start + window], np.nan
            with suppress(FitError):
                rho = maximize(whole.among(at), chart, [np.ones(1)]).theta[0]
            rows.append((start, start + window, len(at), rho))
        return pd.DataFrame(rows, columns=["start", "end", "pairs", "rho"])

    def plot(self, kind: str = "map", ax: Any = None, **options: Any) -> Any:
        """Draw the rate ``"map"``, which takes ``window=`` and ``step=``, or a profile."""
        return super().plot(kind, ax, **options)

    def _plots(self) -> dict[str, Any]:
        return {"map": self._plot_map, **super()._plots()}

    def _plot_map(
        self, ax: Any, window: float | None = None, step: float | None = None, **style: Any
    ) -> Any:
        table, ax = self.rate_map(window, step), axes_or_new(ax)
        middles = ((table.start + table.end) / 2).to_numpy()
        edges = np.r_[table.start.iloc[0], (middles[1:] + middles[:-1]) / 2, table.end.iloc[-1]]
        ax.stairs(
            table.rho, edges, baseline=None, **{"label": "windows", "linewidth": 1.5, **style}
        )
        ax.axhline(self.params.iloc[0], color="black", linewidth=0.8, label="whole region")
        ax.set(xlabel="position", ylabel="rho per unit of position", ylim=(0, None))
        ax.legend()
        return ax


class Recombination(Simulable[RecombinationFit]):
    """``rho`` is 4 Nₑ r per unit of position (Hudson 2001). Use `from_arrays` or `from_vcf`."""

    _fit_type = RecombinationFit
    _theta: float
    _ploidy: int

    def __init__(self, *args: Any, **options: Any) -> None:
        raise InputError("Use Recombination.from_arrays or Recombination.from_vcf.")

    @classmethod
    def from_arrays(
        cls,
        haplotypes: Any,
        positions: Any,
        theta: float = 0.0,
        *,
        phased: bool = True,
        pairs: str | PairRule | None = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from a matrix with a column for each site.

        Parameters
        ----------
        haplotypes : array_like
            A row of 0 and 1 for each of up to 100 haplotypes. NaN or -1 is a missing call.
        positions : array_like
            In any unit, such as base pairs. A site that does not segregate is left out.
        theta : float
            4 Nₑ μ at one site. At 0, no site mutates twice.
        phased : bool
            If false, each row is a diploid individual, and counts an allele from 0 to 2.
        pairs : Lags, Within, Pairs or "all", optional
            The default is ``Lags(50)``.
        missing : {"drop", "raise"}
            Whether a missing call leaves its row out of that site's pairs, or is an error.

        Returns
        -------
        Recombination
        """
        check_choice("missing", missing, ("drop", "raise"))
        if not isinstance(theta, numbers.Real) or not 0 <= float(theta) <= 0.5:
            raise InputError(f"theta is the rate at one site, from 0 to 0.5, not {theta!r}.")
        self = cls.__new__(cls)
        self._theta, self._ploidy = float(theta), 1 if phased else 2
        self._read(haplotypes, as_column(positions, "positions").dense(), missing)
        self._set_up(Lags(50) if pairs is None else pairs)
        return self

    @classmethod
    def from_vcf(
        cls,
        path: Any,
        *,
        contig: str | None = None,
        region: tuple[float, float] | None = None,
        samples: Sequence[str] | None = None,
        **options: Any,
    ) -> Self:
        """Build the model from the sites with two alleles in a VCF or BCF file, through cyvcf2.

        Parameters
        ----------
        path : str or path
            If any heterozygous call is unphased, all are taken to be.
        contig : str, optional
            Needed if the file has several.
        region : (int, int), optional
            The first and last position to use.
        samples : list of str, optional
        **options
            ``theta``, ``pairs`` and ``missing``, as `from_arrays` takes them.

        Returns
        -------
        Recombination
            Its ``rho`` is per base pair.
        """
        calls, positions, phased = read_vcf(path, contig, region, samples)
        return cls.from_arrays(calls, positions, phased=phased, **options)

    def _read(self, given: Any, positions: Floats, missing: str) -> None:
        calls = as_column(given, "haplotypes").dense()
        refuse_infinity(positions, "positions")
        if calls.ndim != 2 or positions.shape != calls.shape[1:]:
            raise InputError(
                "haplotypes must be a matrix, with a column for each of the positions."
            )
        if not 4 <= (size := len(calls) * self._ploidy) <= MOST_HAPLOTYPES:
            raise InputError(
                f"There must be 4 to {MOST_HAPLOTYPES} haplotypes, not {size:,}. Take a sample."
            )
        calls[calls == -1] = np.nan
        if (wrong := ~np.isin(calls, range(self._ploidy + 1)) & ~np.isnan(calls)).any():
            where = describe_position(int(wrong.argmax()), calls.shape)
            raise InputError(
                f"A call is {calls[wrong][0]:g} in {where}. For genotypes, pass phased=False."
            )
        if missing == "raise" and np.isnan(calls + positions).any():
            raise InputError("There are missing calls or positions, and missing='raise'.")
        carried, called = np.nansum(calls, axis=0), self._ploidy * (~np.isnan(calls)).sum(axis=0)
        used = np.flatnonzero((carried > 0) & (carried < called) & ~np.isnan(positions))
        self._given, self._used = calls, used[np.argsort(positions[used], kind="stable")]
        self._places, self.nobs, self.n_dropped = (
            positions[self._used],
            len(used),
            int(np.isnan(positions).sum()),
        )
        if self.nobs < 2 or np.ptp(self._places) == 0:
            raise InputError("There must be segregating sites at two or more positions.")

    def _set_up(self, rule: Any) -> None:
        sites = Sites(
            Points(self._places[:, None], np.array([0, self.nobs])),
            self._used,
            self._given.shape[1],
        )
        self._rule, listed = rule, select_pairs(rule, sites) or Lags(self.nobs)._select(sites)
        self._pairs = listed.take(self._places[listed.first] < self._places[listed.second])
        if self._pairs.count == 0:
            raise InputError(f"pairs={rule!r} selects no pair of sites at different positions.")
        apart = self._places[self._pairs.second] - self._places[self._pairs.first]
        self._unit = float(apart.mean()) / 5
        self._apart, self._has_gaps = apart / self._unit, bool(np.isnan(self._given).any())
        self._sum, self._start = self._objective_for(self._given[:, self._used]), np.ones(1)
        dependence = Spatial(self._places[:, None])
        # Linkage fades as 1 / distance, too slowly for windows of any size.
        dependence.draws = dependence.df = min(max(_SITES_DRAWN // self.nobs, 30), 200)
        dependence.simulates_curvature = True
        space = ParameterSpace(NO_COEFFICIENTS, [Parameter("rho", NOT_NEGATIVE, 1 / self._unit)])
        self._problem = Problem(self._sum, space, dependence, self._starts, self._simulated)

    def _kinds(self, calls: Floats) -> Array:
        """Number each pair by its counts of haplotypes and double heterozygotes, 7 bits each."""
        marks = calls.T[:, None] == np.arange(self._ploidy + 1, dtype=np.uint8)[:, None]
        bits = np.zeros((*marks.shape[:2], 16), np.uint8)
        bits[..., : (len(calls) + 7) // 8] = np.packbits(marks, axis=2)
        if self._ploidy == 1:
            adds = 128 ** np.arange(4).reshape(2, 2)
        else:
            # Each allele of a genotype goes with the matching one of the other.
            alleles = np.array([[0, 0], [0, 1], [1, 1]])
            adds = (128 ** (2 * alleles[:, None] + alleles)).sum(axis=2)
            adds[1, 1] = 128**4
        return core.tally_site_pairs(bits.view(np.uint64), adds, *self._pairs[:2])

    def _objective_for(self, y: Floats) -> LinkageSum:
        which, keys = pd.factorize(self._kinds(y), size_hint=50_000)
        kinds = keys >> 7 * np.arange(5)[:, None] & 127
        # Missing calls can hide a site's minor allele from a pair.
        sides = np.array(
            [kinds[a] + kinds[b] + kinds[4] for a, b in ((0, 1), (2, 3), (0, 2), (1, 3))]
        )
        valid = sides.min(axis=0) > 0
        series = log_curves(kinds[:, valid], len(y) * self._ploidy, self._theta)
        first, _, weights = self._pairs
        whole = LinkageSum(series, self._theta, which, self._apart, first, weights, self.nobs)
        if valid.all():
            return whole
        return replace(whole, kind=(np.cumsum(valid) - 1)[which]).among(valid[which])

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Array:
        """Put one mutation on the genealogy at each site in use."""
        gaps = np.diff(self._places, prepend=self._places[0]) * phi[0] / self._unit
        drawn = core.draw_haplotypes(len(self._given) * self._ploidy, gaps, key_from(rng))
        if self._ploidy == 2:
            drawn = drawn[:, ::2] + drawn[:, 1::2]
        return drawn.T + 0 * self._given[:, self._used] if self._has_gaps else drawn.T

    def _present(self, y: Floats) -> Array:
        calls = self._given.copy()
        calls[:, self._used] = y
        return calls if np.isnan(calls).any() else calls.astype(int)

    def _advice(self, error: FitError) -> str:
        if error.params and error.params["rho"] == 0 and self._theta == 0:
            return " Two sites with all four haplotypes rule out rho = 0, unless theta is positive."
        return " The paired sites may be unlinked, or too few."

    def _criterion(self) -> str:
        return "two-locus composite likelihood"

    def _facts(self) -> list[tuple[str, str]]:
        rows = f"{len(self._given)} {'haplotypes' if self._ploidy == 1 else 'unphased individuals'}"
        return [
            ("Sample", f"{rows}, at {self.nobs:,} segregating sites"),
            ("Pairs", f"{len(self._sum.kind):,}; {self._rule}"),
            (
                "Units",
                f"rho is 4 Nₑ r per unit of position, and the sites span {np.ptp(self._places):,g}",
            ),
        ]

    def _terms(self) -> dict[str, Any]:
        return {"components": "two loci", "rows": self._places, "pairs": self._sum.kind}
