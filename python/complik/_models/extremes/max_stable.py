"""Max-stable fields of yearly maxima."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Array, Floats, InputError, check_choice, listed
from complik._data.columns import describe_position
from complik._data.coordinates import read_coordinates
from complik._data.tables import Table, is_reordering
from complik._inference.dependence import Dependence
from complik._inference.solver import best_start, rough_maximum
from complik._models.extremes.extreme_fit import ExtremeFit
from complik._models.extremes.gev import GevMargins
from complik._models.extremes.processes import Process
from complik._models.matrix import MatrixModel
from complik._objectives.base import Objective
from complik._objectives.mapped import Mapped
from complik._objectives.ranks import Ranking, RankMargins
from complik._parameters.jets import Jet
from complik._parameters.space import NO_COEFFICIENTS, ParameterSpace
from complik._simulation.max_stable import check_size, draw_max_stable
from complik._structure.pairs import Multiscale, PairRule, select_pairs
from complik._structure.sites import Geometry, Points, Sites

_MARGINS = {"frechet": "unit Fréchet", "empirical": "ranks within each site", "gev": "GEV"}


class MaxStableField(MatrixModel[ExtremeFit]):
    """Independent years of maxima at the same sites. Build it with `from_arrays`."""

    _fit_type = ExtremeFit
    _margins: str
    _coordinates: Floats
    _process: Process
    _gumbel_start: Floats
    _gev: GevMargins | None = None

    @classmethod
    def from_arrays(
        cls,
        Y: Any,
        *,
        coords: Any,
        model: str = "brown-resnick",
        margins: str = "frechet",
        pairs: str | PairRule = "all",
        loc: str | None = None,
        scale: str | None = None,
        shape: str | None = None,
        site_data: Any = None,
        year_data: Any = None,
        distance: str = "euclidean",
        component: str = "marginal",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
    ) -> Self:
        """Build the model from a matrix of years by sites.

        Parameters
        ----------
        Y : array_like
            A missing entry drops only the pairs that touch it.
        coords : array_like or table
            One to three coordinates for each site, or the names of columns of `site_data`.
        model : {"brown-resnick", "smith", "schlather", "extremal-t"}
        margins : {"frechet", "empirical", "gev"}
            Y is unit Fréchet already; is made so by its ranks, which the default errors allow for;
            or has GEV margins that are fitted together with the dependence.
        pairs : "all", Within, Nearest or Pairs
            Which sites are paired.
        loc, scale, shape : str, optional
            Formulas such as ``"~ x + y + year"`` for the GEV location, the log of its scale, and
            its shape. Each is a constant by default. An array's coordinates are named x, y and z.
        site_data, year_data : table, optional
            Further variables for the formulas, with a row for each site or for each year.
        distance : {"euclidean", "great-circle", "chordal"}
            The last two take longitude and latitude in degrees, and are in km.
        component : {"marginal", "conditional"}
            log f(r, s), or log f(r | s) + log f(s | r).
        weights : array_like, optional
            One for each year.
        weight_type : {"auto", "frequency", "sampling"}
            Whether a weight counts copies of a year. ``"auto"`` says so if all are whole numbers.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        MaxStableField
        """
        check_choice("margins", margins, _MARGINS)
        formulas = {"loc": loc, "scale": scale, "shape": shape}
        if margins != "gev" and any(x is not None for x in (loc, scale, shape, year_data)):
            raise InputError("loc, scale, shape and year_data are for margins='gev'.")
        self = cls.__new__(cls)
        self._margins = margins
        self._read(Y, weights, weight_type, missing)
        years, sites = (pd.RangeIndex(n) for n in self._observed.shape)
        years, sites = self._labels or (years, sites)
        by_site = _rows_for(site_data, sites, "site_data")
        if isinstance(coords, pd.DataFrame) and is_reordering(coords.index, sites):
            coords = coords.reindex(sites)
        table = None if site_data is None else Table(by_site)
        given = read_coordinates(coords, table, pd.RangeIndex(len(sites)))
        lacking = np.isnan(given.values).any(axis=1) | np.zeros_like(self._observed)
        if margins == "gev":
            by_site = by_site.assign(
                **{
                    n: x
                    for n, x in zip(given.names, given.values.T, strict=True)
                    if n not in by_site
                }
            )
            cells = _crossed(_rows_for(year_data, years, "year_data"), by_site)
            y = np.where(self._observed & ~lacking, self._response.column.dense(), np.nan)
            self._gev = GevMargins(
                {k: "1" if f is None else f for k, f in formulas.items()}, cells, y.ravel()
            )
            lacking = self._gev.incomplete().reshape(y.shape)
        if (lacking & self._observed).any():
            self._read(Y, weights, weight_type, missing, lacking)
        geometry = Geometry.of(distance, given.values, given.epsilon)
        self._coordinates = geometry.embed(given.values)
        self._process = Process(model, geometry, self._coordinates.shape[1])
        self._process.check()
        self._set_up(pairs, component)
        return self

    def _set_up(self, pairs: Any, component: str) -> None:
        cells, width = np.flatnonzero(self._observed), self._observed.shape[1]
        self._columns, self._density = cells % width, self._process.density
        if self._margins == "frechet" and (wrong := self._y <= 0).any():
            where = describe_position(int(cells[wrong][0]), self._observed.shape, None)
            raise InputError(
                f"Unit Fréchet values are positive, but Y is {self._y[wrong][0]:g} in {where}. "
                "For raw maxima, use margins='gev' or 'empirical'."
            )
        self._sites = self._arrange()
        near = select_pairs(Multiscale(), self._sites)
        assert near is not None
        self._near = self._sites.rows[np.array(near[:2])[:, :: near.count // 2000 + 1]]
        apart = self._process.geometry.between(*self._coordinates[self._near])
        self._process = self._process._replace(unit=float(np.median(apart)))
        self._link = self._process.link(self._coordinates[self._columns])
        coefficients, self._gumbel_start = NO_COEFFICIENTS, np.zeros(0)
        if self._gev is not None:
            coefficients, self._gumbel_start = self._gev.keep(cells)
        self._coefficients = coefficients
        # In simulations on ranks, the error of the smoothness's reciprocal is the steadiest.
        power = -1.0 if self._margins == "empirical" else 0.0
        space = ParameterSpace(coefficients, self._process.parameters(power))
        self._compose(space, self._select(pairs, self._sites), component)

    def _arrange(self) -> Sites:
        """Put the sites that have data in spatial order."""
        used = np.flatnonzero(self._observed.any(axis=0))
        points = Points(self._coordinates[used], np.array([0, len(used)]))
        order, geometry = points.spatial_order(), self._process.geometry
        sites = Sites(points.reordered(order), used[order], self._observed.shape[1], geometry)
        if len(same := sites.coincident()):
            names = same if self._labels is None else self._labels[1][same]
            raise InputError(f"The sites {listed(names)} are at the same place. Keep one of them.")
        return sites

    def _dependence(self, space: ParameterSpace) -> Dependence:
        found = super()._dependence(space)
        if self._margins != "frechet" and found.default == "sandwich" and found.size < 200:
            # The scores of estimated margins have such heavy tails that the sandwich is too small.
            found.default = "jackknife"
        return found

    def _objective_for(self, y: Floats) -> Objective:
        inner: Objective
        if self._gev is not None:
            inner = self._gev.pairs_of(self._pair_sum([]), y)
        elif self._margins == "empirical":
            weights = self._clusters.weights
            one = float(weights.values.mean()) if weights.kind == "sampling" else 1.0
            ranking = Ranking.of(y, self._columns)
            inner = RankMargins(self._pair_sum([]), ranking, 1.0 * weights.values, one)
        else:
            inner = self._pair_sum([], None, np.log(y), -np.log(y))
        return Mapped(inner, len(self._gumbel_start), self._process.link_values)

    def _uniforms(self) -> Floats:
        """Return years × sites ranks, scaled to lie between 0 and 1."""
        values = np.full(self._observed.shape, np.nan)
        values[self._observed] = self._y
        ranks = pd.DataFrame(values).rank().to_numpy()
        return ranks / (self._observed.sum(axis=0) + 1)

    def _madogram(self, first: Array, second: Array) -> Floats:
        """Return extremal coefficients from the F-madogram (Cooley, Naveau and Poncet 2006)."""
        uniforms = self._uniforms().T.copy()
        found = np.empty(len(first))
        for begin in range(0, len(first), 4096):
            at = slice(begin, begin + 4096)
            gaps = np.abs(uniforms[first[at]] - uniforms[second[at]])
            with np.errstate(invalid="ignore"):
                found[at] = np.nansum(gaps, axis=1) / (~np.isnan(gaps)).sum(axis=1)
        return (1 + found) / (1 - found)

    def _starts(self) -> list[Floats]:
        return [self._madogram_start]

    @cached_property
    def _madogram_start(self) -> Floats:
        process, ends = self._process, self._coordinates[self._near]
        seen, apart = self._madogram(*self._near), process.geometry.between(*ends)
        # Bins make the search cheap, and Smith's model is Brown and Resnick's with a power of 2.
        order = np.argsort(apart)[~np.isnan(seen[np.argsort(apart)])]
        bins = np.array_split(order, min(12, max(len(order), 1))) if len(order) else []
        lags, seen = (np.array([x[at].mean() for at in bins]) for x in (apart, seen))
        is_smith = process.name == "smith"
        like = process._replace(name="brown-resnick") if is_smith else process
        lengths = np.geomspace(0.03, 100, 30)[:, None]
        powers = [2.0] if is_smith else [0.5, 0.9] if process.geometry.sphere else [0.5, 0.9, 1.4]
        fits = []
        for power in powers:
            values = like.isotropic(1.0, power)
            curves = like.extremal_coefficient(values, like.at_distance(values, lags / lengths))
            losses = ((curves - seen) ** 2).sum(axis=1)
            fits.append((losses.min(), lengths[losses.argmin(), 0], power))
        _, length, power = min(fits)
        margins = self._independent_margins()
        if not is_smith:
            return np.append(margins, process.isotropic(length, power))
        starts = [np.append(margins, process.isotropic(length * f, power)) for f in (0.7, 0.3, 1.5)]
        return best_start(self._problem.objective, self._problem.space, starts)

    def _independent_margins(self) -> Floats:
        if self._gev is None:
            return self._gumbel_start
        sites, size = self._pair_sum([]).margins(False), self._link.size
        margins = self._gev.pairs_of(sites, self._y)
        objective = Mapped(margins, len(self._gumbel_start), lambda _: [Jet.constant(1.0)] * size)
        found = rough_maximum(objective, ParameterSpace(self._coefficients), self._gumbel_start)
        return self._gumbel_start if found is None else found

    def _spare_starts(self) -> list[Floats]:
        """Gumbel margins, and wider ones, whose support holds the data at any fixed shape."""
        if self._gev is None:
            return []
        rest = self._madogram_start[len(self._gumbel_start) :]
        return [np.append(self._gumbel_start + k * self._gev.wider, rest) for k in (0, 1, 2.5)]

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        used, values = np.sort(self._sites.rows), phi[len(self._gumbel_start) :]
        check_size(len(used))
        places = self._coordinates[used]
        matrix = self._process.dependence(values, places[:, None], places)
        drawn = draw_max_stable(matrix, self._process.df(values), len(self._observed), rng)
        frechet = drawn[self._observed[:, used]]
        if self._gev is None:
            return frechet
        loc, log_scale, shape = self._gev.natural(phi)
        return loc + np.exp(log_scale) * special.boxcox(frechet, shape)

    def _facts(self) -> list[tuple[str, str]]:
        gaps = f"; {self._gaps:,} entries missing" if self._gaps else ""
        return [
            ("Process", self._process.describe()),
            ("Margins", _MARGINS[self._margins]),
            ("Years, sites", f"{self.nobs:,}, {len(self._sites.rows):,}{gaps}"),
            ("Distance", self._process.geometry.distance),
            *self._pair_facts(),
            *self._clusters.weights.facts(),
        ]

    def _notes(self, phi: Floats) -> list[str]:
        if self._margins != "frechet" or self.nobs < 10:
            return []
        low, high = np.quantile(self._y, [0.1, 0.9])
        if 0.2 < low < 0.9 and high > 6 * low:
            return []
        return [
            f"Y does not look unit Fréchet: 80% of it lies from {low:.3g} to {high:.3g}, and not "
            "from 0.43 to 9.5. For raw maxima, use margins='gev' or 'empirical'."
        ]

    def _terms(self) -> dict[str, Any]:
        terms = super()._terms()
        return terms | {"components": (*terms["components"], self._margins == "empirical")}


def _rows_for(data: Any, labels: pd.Index, name: str) -> pd.DataFrame:
    """Return a table's columns, in the order of Y's labels if it has the same ones."""
    if data is None:
        return pd.DataFrame(index=pd.RangeIndex(len(labels)))
    if isinstance(data, pd.DataFrame) and is_reordering(data.index, labels):
        data = data.reindex(labels)
    table = Table(data)
    if len(table.index) != len(labels):
        raise InputError(f"{name} has {len(table.index):,} rows, and needs {len(labels):,}.")
    return pd.DataFrame({column: table.column(column) for column in table.names})


def _crossed(years: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each site in each year."""
    if len(both := years.columns.intersection(sites.columns)):
        raise InputError(f"{listed(both)} names a variable of both the years and the sites.")
    return years.merge(sites, how="cross")
