"""Generalised linear mixed models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from complik._common import Array, Floats, InputError, check_choice
from complik._data.columns import as_column
from complik._data.datasets import ArrayDataset, Arrays, FormulaDataset
from complik._data.formulas import ModelFormula
from complik._data.tables import Table, named_columns
from complik._inference.dependence import Dependence, Independent, Interlocked, effective_count
from complik._models.families import Family, Normal, choose_family
from complik._models.latent import LatentRegression, ResponseSampler
from complik._models.mixed.effects import Effects, EffectSampler, Grouping, separate
from complik._models.mixed.mixed_fit import MixedFit
from complik._objectives.base import Objective
from complik._objectives.link import Feature, Link, Term
from complik._parameters.domains import NOT_NEGATIVE, POSITIVE
from complik._parameters.space import CovarianceMatrix, Parameter, ParameterSpace
from complik._parts import total
from complik._simulation.draws import Sampler
from complik._structure.pairs import Crossed, PairList, Pairs, select_pairs
from complik._structure.partners import Partners, too_many_pairs
from complik._structure.sites import Points, Sites


class PairwiseGLMM(LatentRegression[MixedFit]):
    """A mixed model, fitted from the pairs of rows that share a random effect.

    Parameters
    ----------
    formula : str
        As lme4 writes it: ``y ~ x + (1 + x | g)``, with ``(x || g)`` for uncorrelated effects,
        ``(1 | school/class)`` for nested ones, and several terms for crossed ones.
        ``cbind(successes, failures)`` gives a binomial response.
    data : pandas, polars or pyarrow table
    family : {"gaussian", "binomial", "poisson"}
    link : {"identity", "logit", "probit", "log"}, optional
        The default is the family's first.
    trials : int, str or array_like, optional
        Each binomial response's number of trials. Without it the response is binary.
    pairs : "all" or Pairs, optional
        The default is all, unless the groups have hundreds of rows and 5e7 pairs.
    component, a, cluster_weights, weights, weight_type, missing
        As `MultivariateProbit` takes them. A cluster is a level of the outermost factor. Crossed
        effects have none, so their pairs all have weight 1.
    groups, Z : optional
        For `from_arrays` only: the labels, which are named ``g``, or a mapping of names to several
        factors' labels; and the effects' columns, which are an intercept by default.
    """

    _fit_type = MixedFit

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str = "gaussian",
        link: str | None = None,
        trials: Any = None,
        pairs: str | Pairs | None = None,
        component: str = "marginal",
        a: float | str = 0.0,
        cluster_weights: str = "auto",
        weights: Any = None,
        weight_type: str = "auto",
        missing: str = "drop",
        groups: Any = None,
        Z: Any = None,
    ) -> None:
        self._family = choose_family(family, link, ("gaussian", "binomial", "poisson"))
        usable, groupings = self._read_terms(formula, data, trials, groups, Z)
        usable = np.all(
            [usable & ~self._data.incomplete(), *(g.usable() for g in groupings)], axis=0
        )
        self._keep_rows(self._outermost(groupings, usable), usable, missing, weights, weight_type)
        if self._crossed:
            self._sort_within_clusters(
                np.lexsort(
                    [*(g.codes(self._clusters.rows) for g in groupings), self._clusters.unit]
                )
            )
            if a != 0 or cluster_weights == "size":
                raise InputError(
                    "Crossed effects have no clusters, so they take no a= or size weights."
                )
        coefficients, plain = self._read_responses()
        self._effects = [part for g in groupings for part in Effects.of(g, self._clusters.rows)]
        if lone := [e.grouping.name for e in self._effects if total("levels", len(e.levels)) < 2]:
            raise InputError(f"{lone[0]!r} has only one level, so its effect has no variance.")
        self._link, space = self._make_link(), ParameterSpace(coefficients, self._parameters())
        self._start = self._moment_start(plain)
        by_size = "none" if self._crossed and cluster_weights == "auto" else cluster_weights
        self._compose(space, self._choose_pairs(pairs), component, by_size, a)

    @classmethod
    def _kept_whole(cls, arguments: dict[str, Any], table: Table) -> list[list[pd.Series]]:
        factors = dict.fromkeys(tuple(term.columns) for term in separate(arguments["formula"])[1])
        return [named_columns(columns, table) for columns in factors]

    def _read_terms(
        self, formula: Any, data: Any, trials: Any, groups: Any, Z: Any
    ) -> tuple[Any, list[Grouping]]:
        if isinstance(formula, Arrays):
            if groups is None:
                raise InputError("from_arrays needs groups=.")
            usable, named = (
                self._open(formula, data, trials),
                groups if isinstance(groups, Mapping) else {"g": groups},
            )
            effects = ArrayDataset(formula.y, Z, self._binary)
            labels = {
                name: self._data.vector(each, "groups").rename(name) for name, each in named.items()
            }
            return usable, [Grouping(name, [each], effects, True) for name, each in labels.items()]
        if groups is not None or Z is not None:
            raise InputError("With a formula, write the random effects in it, as in (1 + x | g).")
        fixed, written, failures = separate(formula)
        if failures is not None:
            table = Table(data)
            sums = ModelFormula(f"I(({fixed.partition('~')[0]}) + ({failures})) ~ 1", table)
            trials = as_column(sums.vector(sums.response, table), "cbind").dense()
            fixed = f"I({fixed.replace(' ~', ') ~', 1)}"
        usable = self._open(fixed, data, trials)
        assert isinstance(self._data, FormulaDataset)
        if failures is not None:
            self._data.response = self._data.response._replace(name=self._data.response.name[2:-1])
        terms = [(w.effects, w.columns) for w in written]
        if any(terms.count(term) > 1 for term in terms):
            raise InputError(f"The formula {formula!r} repeats a random term.")
        return usable, [Grouping.read(term, self._data) for term in written]

    def _outermost(self, groupings: list[Grouping], usable: Array) -> Array:
        """Number the sets of rows that no effect joins to any other, and see if effects cross."""
        rows, codes = np.flatnonzero(usable), np.full(len(usable), -1)
        self._crossed = False
        if len(rows):
            factors = _widest([grouping.codes(rows) for grouping in groupings])
            self._crossed = len(factors) > 1
            codes[rows] = _components(factors) if self._crossed else factors[0]
        return codes

    def _parameters(self) -> list[Parameter | CovarianceMatrix]:
        found: list[Parameter | CovarianceMatrix] = []
        for effects in self._effects:
            matrix = effects.covariance(self._scale)
            scale, most = (
                matrix.basis[0, 0] ** 2,
                self._most_variance(400 if len(self._effects) == 1 else 64),
            )
            domain = NOT_NEGATIVE._replace(upper=most * scale, upper_closed=most < np.inf)
            found.append(
                matrix if len(matrix.names) > 1 else Parameter(matrix.names[0], domain, scale)
            )
        return found + [Parameter("sigma2", POSITIVE, self._scale**2)] * self._is_normal

    def _make_link(self) -> Link:
        """Make a pair's covariance and variances from each entry of each covariance matrix."""
        attributes: list[Any] = []
        terms, parameter, units = [], 0, len(self._clusters.sizes)

        def column(values: Array) -> int:
            attributes.append(values)
            return len(attributes) - 1

        for effects in self._effects:
            z, is_constant = effects.columns.T, effects.names == ["Intercept"]
            is_outermost = len(effects.levels) == units and not self._crossed
            if is_constant and is_outermost:
                shared = [Term(0, parameter)]
            else:
                label, own = column(effects.codes), [column(values) for values in z]
                shared = [
                    Term(
                        0,
                        parameter + k,
                        Feature.SHARED,
                        own[i],
                        own[j] if i == j else column(2 * z[j]),
                        label,
                    )
                    for k, (i, j) in enumerate(effects.entries)
                ]
            for term, (i, j) in zip(shared, effects.entries, strict=True):
                features = [Feature.ONE] * 2 if is_constant else [Feature.FIRST, Feature.SECOND]
                at = 0 if is_constant else column(z[i] * z[j] * (2 - (i == j)))
                terms += [
                    term,
                    *(Term(1 + k, term.parameter, f, at) for k, f in enumerate(features)),
                ]
            parameter += len(shared)
        terms += [Term(1, parameter), Term(2, parameter)] * self._is_normal
        return Link(terms, np.column_stack([np.empty((self.nobs, 0)), *attributes]))

    def _moment_start(self, plain: Floats) -> Floats:
        """Estimate each variance from the products of scores within its levels."""
        rows = slice(self._clusters.starts[min(len(self._clusters.sizes), 2000)])
        (scores, weights), values = self._site_scores(plain, rows), []
        for effects in self._effects:
            for i, j in effects.entries:
                z = effects.columns[rows, i]
                products = [
                    (np.bincount(effects.codes[rows], x) ** 2).sum() - x @ x
                    for x in (scores * z, weights * z**2)
                ]
                ratio = np.clip(products[0] / max(products[1], 1e-100), 0.02, 100) / len(
                    effects.chosen
                )
                values.append(
                    float(ratio if self._is_normal else self._family.latent_covariance(ratio))
                    * (i == j)
                )
        variances = np.array(values) * min((0.9 if self._is_normal else 6) / sum(values), 1)
        coefficients = self._widened(plain, self._family, variances.sum())
        return np.concatenate([coefficients, variances, [1 - variances.sum()] * self._is_normal])

    def _choose_pairs(self, pairs: Any) -> PairList | Crossed | None:
        if not isinstance(pairs, Pairs):
            check_choice("pairs", pairs, ("all", None))
        factors, sizes = _widest([effects.codes for effects in self._effects]), self._clusters.sizes
        crossed = Crossed.of(factors) if self._crossed else None
        count = sizes @ (sizes - 1) // 2 if crossed is None else crossed.count
        if pairs is None and too_many_pairs(count, self.nobs):
            pairs = Partners(factors, self._row_keys())
        if pairs is None or pairs == "all":
            return crossed
        self._rule, line = pairs, Points(np.zeros((self.nobs, 1)), self._clusters.starts)
        return select_pairs(pairs, Sites(line, self._clusters.rows, self._data.size))

    def _dependence(self, space: ParameterSpace) -> Dependence:
        if not self._crossed or effective_count(1.0 * self._clusters.sizes) >= Independent.FEW:
            return super()._dependence(space)
        if self._clusters.weights.kind is not None:
            raise InputError("Crossed effects leave no independent clusters to weight.")
        return Interlocked(self.nobs, min(len(effects.levels) for effects in self._effects))

    def _units(self) -> Array:
        return (
            super()._units()
            if len(self._clusters.sizes) >= Independent.FEW or not self._crossed
            else np.arange(self.nobs)
        )

    def _objective_for(self, y: Floats) -> Objective:
        data, constants = self._site_data(y)
        return self._pair_sum(data, self._design, self._offset, constants)

    def _family_at(self, phi: Floats) -> Family:
        return Normal(phi[-1]) if self._is_normal else self._family

    def _roots(self, phi: Floats) -> list[Floats]:
        """Return a square root of each working covariance matrix."""
        roots, at = [], self._design.shape[1]
        for effects in self._effects:
            places = effects.covariance(1.0).places
            spread, axes = np.linalg.eigh(phi[at + places])
            roots.append(axes * np.sqrt(np.maximum(spread, 0)))
            at += places.max() + 1
        return roots

    def _loadings(self, phi: Floats) -> list[Floats]:
        return [e.columns @ root for e, root in zip(self._effects, self._roots(phi), strict=True)]

    def _sampler(self, phi: Floats) -> Sampler:
        effects = EffectSampler(self._loadings(phi), [effects.codes for effects in self._effects])
        return ResponseSampler(effects, self._family_at(phi), self._predictor(phi), self._trials)

    def _moments(self, predictor: Floats, phi: Floats) -> tuple[Floats, Floats]:
        variance = (np.hstack(self._loadings(phi)) ** 2).sum(axis=1)
        return self._response_moments(phi, predictor, variance)

    def _notes(self, phi: Floats) -> list[str]:
        if not self._crossed or (fewest := min(len(e.levels) for e in self._effects)) >= 20:
            return []
        return [
            f"A crossed factor has only {fewest} levels, which biases the other factors' variances "
            f"down by about its own over {fewest}. Consider making it a fixed effect."
        ]

    def _facts(self) -> list[tuple[str, str]]:
        response, clusters, *rest = super()._facts()
        levels = {e.grouping.name: total("levels", len(e.levels)) for e in self._effects}
        counts = ", ".join(f"{name} {count:,}" for name, count in levels.items())
        structure = ("Levels", counts + "; crossed" * self._crossed)
        return [
            response,
            ("Family", self._family.name),
            structure,
            *[clusters] * (not self._crossed),
            *rest,
        ]


def _widest(factors: list[Array]) -> list[Array]:
    """Leave out each factor that is nested in another."""

    def is_within(inner: Array, outer: Array) -> bool:
        parent = np.empty(inner.max() + 1, int)
        parent[inner] = outer
        return bool((parent[inner] == outer).all())

    kept: list[Array] = []
    for codes in sorted(factors, key=np.max):
        if not any(is_within(codes, outer) for outer in kept):
            kept.append(codes)
    return kept


def _components(factors: list[Array]) -> Array:
    """Number the connected sets of rows."""
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([0, *(codes.max() + 1 for codes in factors)])
    others = np.concatenate(
        [codes + start for codes, start in zip(factors[1:], starts[1:], strict=False)]
    )
    edges = np.ones(len(others), bool), (np.resize(factors[0], len(others)), others)
    graph = sparse.coo_array(edges, shape=(starts[-1], starts[-1]))
    return connected_components(graph, directed=False)[1][factors[0]].astype(int)
