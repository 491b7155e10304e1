"""Checks of proportional hazards."""

import numpy as np
import pandas as pd
from scipy import special

from complik._common import Floats, check_choice
from complik._inference.newton import is_definite
from complik._objectives.risk_sum import RiskSum
from complik._structure.risk_order import RiskOrder


def transformed_times(risks: RiskSum, stop: Floats, transform: str) -> Floats:
    """Return g(t) at each of the risk-set loop's times."""
    check_choice("transform", transform, ("km", "rank", "identity", "log"))
    cohort, rows = risks.cohort, risks.order.rows[risks.order.event_starts]
    if transform in ("identity", "log"):
        with np.errstate(all="ignore"):
            return stop[rows] if transform == "identity" else np.log(stop[rows])
    if transform == "rank":
        ranks = np.sort(cohort.stop[cohort.in_use()])
        own = cohort.stop[rows]
        return (ranks.searchsorted(own, "left") + ranks.searchsorted(own, "right")) / 2
    # One minus the Kaplan-Meier curve of all strata together, just before each time.
    pooled = RiskOrder.of(cohort.kept, cohort.event, cohort.stop, cohort.start, None)
    at_risk = pooled.row_starts[1:] - (pooled.leaver_starts[1:] if len(pooled.leavers) else 0)
    survival = np.append(1, np.cumprod((1 - pooled.tie_sizes / at_risk)[::-1]))
    times = cohort.stop[pooled.rows[pooled.event_starts]][::-1]
    return 1 - survival[np.searchsorted(times, cohort.stop[rows])]


def score_tests(
    risks: RiskSum,
    phi: Floats,
    g: Floats,
    free: Floats,
    terms: dict[str, Floats],
    weight_scale: float,
) -> pd.DataFrame:
    """Test adding x · g(t) to the model, for each term's working directions."""
    g = (g - g.min()) / (np.ptp(g) or 1)
    plain, once, twice = (risks.weighted_in_time(g**power).evaluate(phi) for power in range(3))
    # The fitted coefficients are nuisance parameters: take out what they explain.
    explained = once.hessian @ free @ np.linalg.solve(free.T @ plain.hessian @ free, free.T)
    score = once.gradient - explained @ plain.gradient
    information = explained @ once.hessian - twice.hessian
    rows = {}
    for name, directions in terms.items():
        own, block = score @ directions, directions.T @ information @ directions
        statistic = (
            own @ np.linalg.solve(block, own) / weight_scale if is_definite(block) else np.nan
        )
        rows[name] = statistic, len(own), special.chdtrc(len(own), statistic)
    return pd.DataFrame(list(rows.values()), list(rows), ["statistic", "df", "pvalue"])
