"""The Gaussian field, its thresholded version, and counts that are driven by it."""

from typing import Any

from complik._common import Array, Floats
from complik._models.families import Family, Normal, Probit, choose_family
from complik._models.fields.base import Field
from complik._objectives.link import Term
from complik._objectives.pair_sum import Density, Responses
from complik._parameters.domains import NOT_NEGATIVE, POSITIVE, Domain
from complik._parameters.space import Parameter
from complik._structure.pairs import PairRule


class GaussianField(Field):
    """Y = Xβ + Z + noise, where Z has covariance sill · ρ(h / range) and the noise is the nugget.

    Parameters
    ----------
    formula : str
    data : pandas, polars or pyarrow table
    coords : list of str, or array_like
        One to three coordinates; on the sphere, longitude and latitude in degrees.
    correlation : {"exponential", "matern", "gaussian", "spherical", "wendland"}
        The Matérn function adds the parameter ``smoothness``.
    pairs : Within, Nearest, Lags, Pairs or "all", optional
        The default pairs each site with its ten nearest, and does the same among every 4th site,
        every 16th and so on.
    nugget : bool
        Whether each observation has noise of its own.
    distance : {"euclidean", "great-circle", "chordal"}
        The last two are in km.
    anisotropy : bool
        Whether the range depends on direction. ``fit.anisotropy`` gives the ratio and angle.
    replicates : str or array_like, optional
        Labels independent copies of the field. Their sites may differ.
    component : {"marginal", "conditional", "difference"}
        log f(r, s), log f(r | s) + log f(s | r), or log f(r - s), which leaves out the intercept.
    missing : {"drop", "raise"}
        Whether a row with a missing value is dropped, or is an error.
    """

    _family = Normal()
    _variance_terms = (Term(1, 1), Term(2, 1))

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        coords: Any,
        correlation: str = "exponential",
        pairs: str | PairRule | None = None,
        nugget: bool = True,
        distance: str = "euclidean",
        anisotropy: bool = False,
        replicates: Any = None,
        component: str = "marginal",
        missing: str = "drop",
    ) -> None:
        self._has_nugget = nugget
        space = coords, correlation, pairs, distance, anisotropy, replicates
        self._build(formula, data, *space, component, missing)

    def _own_parameters(self, near: float) -> list[tuple[Parameter, float]]:
        sill = Parameter("sill", POSITIVE, self._scale**2)
        nugget = Parameter("nugget", NOT_NEGATIVE, self._scale**2)
        return [(sill, near), (nugget, 1 - near)] if self._has_nugget else [(sill, 1.0)]

    def _variances(self, sill: Any, nugget: Any) -> list[Any]:
        return [sill, sill + nugget]

    def _family_at(self, phi: Floats) -> Family:
        return Normal(self._latent(phi)[2])

    def _covariances(self, first: Floats, second: Floats, weights: Floats, bins: Array) -> Floats:
        return super()._covariances(first, second, (first**2 + second**2) / 2 + 1e-100, bins)


class ThresholdField(Field):
    """Y = 1{Xβ + Z > 0}, where Z has variance 1 and correlation (1 - nugget) ρ(h / range).

    Parameters
    ----------
    formula, data, coords, correlation, pairs, distance, anisotropy, replicates, missing
        As `GaussianField` takes them. The response is 0/1, bool, or has two levels.
    nugget : bool
        Whether a share of Z's variance is each observation's own.
    component : {"marginal", "conditional"}
        log f(r, s), or log f(r | s) + log f(s | r).
    """

    _family = Probit()
    _has_sill = False

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        coords: Any,
        correlation: str = "exponential",
        pairs: str | PairRule | None = None,
        nugget: bool = True,
        distance: str = "euclidean",
        anisotropy: bool = False,
        replicates: Any = None,
        component: str = "marginal",
        missing: str = "drop",
    ) -> None:
        self._has_nugget = nugget
        space = coords, correlation, pairs, distance, anisotropy, replicates
        self._build(formula, data, *space, component, missing)

    def _pair_density(self) -> Density:
        return Density("ProbitPair", Responses.BINARY)

    def _own_parameters(self, near: float) -> list[tuple[Parameter, float]]:
        nugget = Parameter("nugget", Domain(0.0, 1.0, lower_closed=True))
        return [(nugget, 1 - near)] if self._has_nugget else []

    def _variances(self, sill: Any, nugget: Any) -> list[Any]:
        return [1 - nugget]

    def _family_at(self, phi: Floats) -> Family:
        return Probit(self._latent(phi)[2])


class SpatialGLMM(Field):
    """Counts that are independent given Xβ + Z, where Z has covariance sill · ρ(h / range).

    Parameters
    ----------
    formula, data, coords, correlation, pairs, distance, anisotropy, replicates, missing
        As `GaussianField` takes them. An exposure goes in the formula, as ``offset(log(hours))``.
    family : {"poisson", "binomial"}
    link : {"log", "logit", "probit"}, optional
        The default is the log for counts, and the logit for binomial responses.
    trials : int, str or array_like, optional
        Each binomial response's number of trials. Without it the response is binary.
    component : {"marginal", "conditional"}
        log f(r, s), or log f(r | s) + log f(s | r).
    """

    _variance_terms = (Term(1, 0), Term(2, 0))
    _needs_distinct_sites = False
    _near_limits = (0.05, 5.0)

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        coords: Any,
        family: str = "poisson",
        link: str | None = None,
        trials: Any = None,
        correlation: str = "exponential",
        pairs: str | PairRule | None = None,
        distance: str = "euclidean",
        anisotropy: bool = False,
        replicates: Any = None,
        component: str = "marginal",
        missing: str = "drop",
    ) -> None:
        self._family = choose_family(family, link, ("poisson", "binomial"))
        space = coords, correlation, pairs, distance, anisotropy, replicates
        self._build(formula, data, *space, component, missing, trials)

    def _own_parameters(self, near: float) -> list[tuple[Parameter, float]]:
        return [(Parameter("sill", Domain(0.0, self._most_variance(64), upper_closed=True)), near)]

    def _variances(self, sill: Any, nugget: Any) -> list[Any]:
        return [sill]

    def _covariances(self, first: Floats, second: Floats, weights: Floats, bins: Array) -> Floats:
        return self._family.latent_covariance(super()._covariances(first, second, weights, bins))

    def _facts(self) -> list[tuple[str, str]]:
        response, *rest = super()._facts()
        return [response, ("Family", self._family.name), *rest]
