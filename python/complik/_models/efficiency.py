"""What a composite likelihood loses against the full one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from complik._common import Floats, InputError, Seed, check_count, generator, progress
from complik._inference.newton import is_definite
from complik._models.base import Simulable, Theta
from complik._objectives.user_sum import call


def efficiency(
    model: Simulable[Any],
    theta: Theta,
    full_loglik: Callable[[Any, Any], Any] | None = None,
    draws: int = 2000,
    seed: Seed = 0,
) -> float | pd.Series:
    """Return the full-likelihood estimator's asymptotic variance over the model's own.

    It is exact for `SymmetricNormal` and `DichotomizedNormal` with all pairs, and is otherwise
    simulated. It depends on the data's design, not on the responses.

    Parameters
    ----------
    model
        Any model that can simulate.
    theta : array_like or mapping
    full_loglik : callable, optional
        ``full_loglik(theta, y)``, for a result y of ``model.simulate``. Terms free of y may be left
        out. `AutoNormal`, `AutoLogistic` and `SymmetricNormal` know their own.
    draws : int
        The number of simulated data sets. The error is at most about 0.8 / √draws.
    seed : int or numpy.random.Generator

    Returns
    -------
    float or pandas.Series
        One number for a model with one parameter, and otherwise one for each.
    """
    if not isinstance(model, Simulable):
        raise InputError("efficiency needs a model that can simulate, not a fit.")
    space, phi = model._problem.space, model._working(theta)
    information = model._information(phi) if full_loglik is None else None
    if information is None:
        draws = check_count("draws", draws, 10 * space.size)
        information = _simulated(model, phi, full_loglik, draws, generator(seed))
    sensitivity, variability, fisher = information
    if not (is_definite(fisher) and is_definite(variability)):
        raise InputError("At this theta the likelihood does not identify every parameter.")
    lever = np.linalg.solve(sensitivity.T, space.basis.T).T
    full = np.diag(space.basis @ np.linalg.solve(fisher, space.basis.T))
    ratios = full / np.diag(lever @ variability @ lever.T)
    return (
        float(ratios[0]) if space.size == 1 else pd.Series(ratios, space.names, name="efficiency")
    )


def _simulated(
    model: Simulable[Any], phi: Floats, full_loglik: Any, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    space, size = model._problem.space, len(phi)
    if (copies := model._problem.dependence.copies) is not None and np.ptp(copies) > 0:
        raise InputError("To simulate the efficiency, repeat the rows in place of their weights.")

    def full(y: Any, at: Floats) -> float:
        if full_loglik is None:
            return model._log_joint(y, at)
        return float(call(full_loglik, space.natural(at), space.names, model._present(y)).sum())

    scores = []
    for _ in progress(range(draws), "Efficiency", draws):
        y = model._draw_response(phi, rng)
        exact = [(full(y, phi + h) - full(y, phi - h)) / 2e-5 for h in 1e-5 * np.eye(size)]
        scores.append([*model._objective_for(y).evaluate(phi).gradient, *exact])
    if not np.isfinite(scores).all():
        raise InputError("The full likelihood is not finite on both sides of this theta.")
    # H is the covariance of the two scores. Taking all three matrices from the same draws cancels
    # most of their noise, and centring removes any normalising constant.
    joint = np.cov(scores, rowvar=False)
    return joint[:size, size:], joint[:size, :size], joint[size:, size:]
