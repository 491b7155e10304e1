"""Several fits of the same data, side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from complik._common import InputError
from complik._inference.hypotheses import Hypothesis, TestResult
from complik._parameters.constraints import Constraints
from complik._results.fit import Fit

_MUST_AGREE = {
    "partitions": " (fit both to the same Dask data, or both in memory)",
    "components": " (or tie rule, or penalty)",
    "rows": " (as when only one uses a covariate with missing values)",
    "data": "",
    "pairs": " (or groups, or strata)",
    "weights": "",
}


def compare(
    *fits: Fit[Any], names: Sequence[str] | None = None, adjust: str = "auto"
) -> pd.DataFrame:
    """Tabulate information criteria, and test each fit against the one before if they are nested.

    Parameters
    ----------
    *fits : Fit
        Two or more fits with the same rows, pairs, weights and components.
    names : list of str, optional
        Labels for the table's rows. The default numbers them.
    adjust : str
        The ratio test's adjustment, as in `Fit.test`.

    Returns
    -------
    pandas.DataFrame
        ``loglik``, ``effective_params`` (tr H⁻¹J), ``clic``, ``delta_clic`` and ``clbic``, where
        smaller criteria are better; then the test's ``statistic``, ``df`` and ``pvalue``, or NaN.
    """
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise InputError("compare takes two or more fits, as in compare(fit_a, fit_b).")
    if names is not None and len(names) != len(fits):
        raise InputError(f"There are {len(names)} names for {len(fits)} fits.")
    first = fits[0].model._terms()
    for number, fit in enumerate(fits[1:], start=1):
        terms = fit.model._terms()
        for what, cause in _MUST_AGREE.items():
            if not _same(first.get(what, ()), terms.get(what, ())):
                raise InputError(
                    f"Fits 0 and {number} differ in their {what}{cause}, so their objectives "
                    "cannot be compared."
                )
    clic = np.array([fit.clic for fit in fits])
    tests = [
        None,
        *(_test(a, b, adjust) or _test(b, a, adjust) for a, b in pairwise(fits)),
    ]
    columns = {
        "loglik": [fit.loglik for fit in fits],
        "effective_params": [fit._estimate.effective_parameters for fit in fits],
        "clic": clic,
        "delta_clic": clic - clic.min(),
        "clbic": [fit.clbic for fit in fits],
        **{c: [getattr(test, c, np.nan) for test in tests] for c in ("statistic", "df", "pvalue")},
    }
    return pd.DataFrame(columns, index=names)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):  # Columns, of which either may have extra ones.
        return all(
            pd.DataFrame(np.ravel(a[k])).equals(pd.DataFrame(np.ravel(b[k])))
            for k in a.keys() & b.keys()
        )
    return np.array_equal(a, b)


def _test(small: Fit[Any], large: Fit[Any], adjust: str) -> TestResult | None:
    """Test the small fit as a restriction of the large one, if it is one."""
    ours, theirs = large._estimate.problem.space, small._estimate.problem.space
    # A parameter carries over by name, or to all its indexed forms. Any other is 0.
    spread = np.zeros((ours.size, theirs.size))
    for i, name in enumerate(ours.names):
        if shared := [n for n in (name, name.partition("[")[0]) if n in theirs.names]:
            spread[i, theirs.index(shared[0])] = 1
    theta = spread @ small._estimate.solution.theta
    if not spread.any(axis=0).all() or not all(
        map(lambda d, x: d.holds(x), ours.domains, theta, strict=True)
    ):
        return None
    # The names only suggest nesting. An equal objective at the small fit confirms it.
    value = large._estimate.problem.objective.value(ours.working(theta))
    if not abs(value - small.loglik) <= 1e-9 * (1 + abs(value)):
        return None
    source = spread.T * (np.cumsum(spread, axis=0).T == 1)
    held = small._estimate.solution.chart.constraints.matrix @ source
    rows = np.vstack([np.eye(ours.size) - spread @ source, held])
    fixed = large._estimate.solution.chart.constraints
    if np.linalg.matrix_rank(np.vstack([rows, fixed.matrix])) > np.linalg.matrix_rank(rows):
        return None
    if not np.allclose(fixed.matrix @ theta, fixed.values):
        return None
    kept = fixed.matrix
    for row in rows:
        if np.linalg.matrix_rank(wider := np.vstack([kept, row])) == len(wider):
            kept = wider
    if len(null := kept[len(fixed.values) :]) == 0:
        return None
    return Hypothesis(large._estimate, Constraints(null, null @ theta)).test("lr", adjust)
