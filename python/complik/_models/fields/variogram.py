"""The empirical variogram of a fit's residuals, beside what the fit implies."""

import numbers
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_positive
from complik._native import core
from complik._objectives.base import sum_by
from complik._simulation.draws import GROUP
from complik._structure.pairs import NoPairs, Within, select_pairs

if TYPE_CHECKING:
    from complik._models.fields.base import Field

_MOST_PAIRS, _COUNTED, _GROUPS = 200_000, 4000, 6


def _close_pairs(model: Field, reach: float, rng: np.random.Generator) -> tuple[Array, ...]:
    """Return a random sample of the sites, and all their pairs within reach."""
    sites = model._sites
    # A sample of the sites this small is counted exactly.
    share = min(_COUNTED / model.nobs, 1)
    points = sites.points.sample(np.flatnonzero(rng.random(model.nobs) < share))
    squares = np.full(len(points.coordinates), sites.geometry.chord(reach) ** 2)
    share *= (_MOST_PAIRS / max(core.close_pairs(points, squares, 0)[0], 10)) ** 0.5
    kept = np.flatnonzero(rng.random(model.nobs) < share)
    try:
        pairs = select_pairs(Within(reach), sites._replace(points=sites.points.sample(kept)))
    except NoPairs:
        raise InputError(f"No two sites lie within max_distance={reach:g}.") from None
    assert pairs is not None
    return kept, pairs.first, pairs.second


def variogram(
    model: Field,
    phi: Floats,
    bins: int,
    reach: float | None,
    angle: float | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Bin the pairs by distance. Responses that are not normal are standardised first."""
    sites, family = model._sites, model._family_at(phi)
    correlation, sill, nugget = model._latent(phi)
    if reach is None:
        longest = max(2 * model._practical_range(phi), 3 * model._shape.unit)
        reach = min(longest, float(np.linalg.norm(sites.points.extent())) / 2)
    kept, first, second = _close_pairs(model, check_positive("max_distance", reach), rng)
    places = sites.points.coordinates[kept]
    if angle is not None:
        if places.shape[1] != 2 or not isinstance(angle, numbers.Real) or not np.isfinite(angle):
            raise InputError("angle= is in degrees, and needs two coordinates in flat space.")
        turns = np.degrees(np.arctan2(*(places[first] - places[second]).T[::-1])) - angle
        first, second = np.array([first, second])[:, np.abs((turns + 90) % 180 - 90) <= 22.5]
    apart = sites.geometry.between(places[first], places[second])
    labels = np.minimum(apart * (bins / reach), bins - 1).astype(int)
    counts = np.bincount(labels, minlength=bins)

    def binned(values: Floats) -> Floats:
        return (sum_by(labels, values, bins)[counts > 0].T / counts[counts > 0]).T

    def semivariance(residuals: Floats) -> Floats:
        return binned((residuals[first] - residuals[second]) ** 2) / 2

    predictor = model._predictor(phi)
    size = 1 if model._trials is None else model._trials[kept]
    mean, spread = family.moments(predictor[kept], sill)
    centre, unit = size * mean, np.sqrt(family.response_variance(mean, spread, size))
    if model._is_normal:
        centre, unit = 0 * centre, 0 * unit + 1 / model._scale
    draws = model._sampler(phi, kept).draw(rng, _GROUPS, GROUP)
    simulated = np.hstack(
        [semivariance((each - centre[:, None]) / unit[:, None]) for each in draws]
    )
    fitted = simulated.mean(axis=1)
    if model._is_normal:
        shared = correlation.of_lags(places[first] - places[second])
        fitted = model._scale**2 * (nugget + sill * (1 - binned(shared)))
    residuals = model._residuals(family, predictor, sill, not model._is_normal)[kept]
    lower, upper = np.quantile(simulated, [0.025, 0.975], axis=1)
    columns = binned(apart), counts[counts > 0], semivariance(residuals), fitted, lower, upper
    names = "distance", "pairs", "empirical", "fitted", "lower", "upper"
    return pd.DataFrame(dict(zip(names, columns, strict=True)))
