"""Derivatives of users' functions, by fourth-order central differences."""

from collections.abc import Callable, Mapping

import numpy as np

from complik._common import Floats
from complik._parameters.domains import Domain

type Function = Callable[[Floats], Floats]
#: A step changes the most sensitive term by about this much. That balances rounding against
#: truncation, at about 1e-10 in second derivatives.
CHANGE = 4e-3


def _inward(x: Floats, steps: Floats, domains: Mapping[int, Domain]) -> Floats:
    """Return the shift that takes a stencil clear of any closed end that it would cross."""
    shift = np.zeros(len(x))
    for i, domain in domains.items():
        low = domain.lower_closed and x[i] - 2 * steps[i] < domain.lower
        high = domain.upper_closed and x[i] + 2 * steps[i] > domain.upper
        shift[i] = 2.01 * steps[i] * (int(low) - int(high))
    return shift


def _largest(values: Floats) -> float:
    return float(np.maximum(values.max(), -values.min()))


def choose_steps(terms: Function, x: Floats, domains: Mapping[int, Domain]) -> Floats:
    """Find a step for each coordinate that suits the function there, whatever its units."""
    # Copied, since the function may return one buffer every time.
    steps, at_x = CHANGE * np.maximum(1e-6 * np.abs(x), 1), terms(x).copy()
    units = 1 / (1 + np.abs(at_x))
    for i, axis in enumerate(np.eye(len(x))):
        domain = domains.get(i, Domain())
        ends = domain.open_ends()
        longest = min(x[i] - ends.lower, ends.upper - x[i], domain.upper - domain.lower) / 8
        steps[i] = min(steps[i], longest) if longest > 0 else steps[i]
        for _ in range(12):
            centre = x + _inward(x, steps, domains) * axis
            middle = at_x if centre[i] == x[i] else terms(centre).copy()
            up, down = (terms(centre + sign * steps[i] * axis) - middle for sign in (1, -1))
            slope, bend = (_largest(each * units) for each in (up - down, up + down))
            change = float(np.maximum(slope / 2, np.sqrt(bend)))
            factor = (
                np.clip(CHANGE / max(change, 1e-300), 1e-3, 1e3) if np.isfinite(change) else 0.03
            )
            settled = 0.5 < factor < 2 or (factor > 1 and steps[i] >= longest > 0)
            if settled or (change == 0 and steps[i] > 1e6 * max(abs(x[i]), 1)):
                break
            steps[i] = min(steps[i] * factor, longest) if longest > 0 else steps[i] * factor
    return steps


def differentiate(
    function: Function, x: Floats, steps: Floats, domains: Mapping[int, Domain], second: bool
) -> list[Floats]:
    """Return the first derivatives along a new last axis, and if asked the second along two."""
    if _inward(x, steps, domains).any():
        # Beside a closed end, extrapolate from two points inside. That is only second order, so
        # the steps are shorter.
        steps = steps / 16
        if (shift := _inward(x, steps, domains)).any():
            near, far = (differentiate(function, x + k * shift, steps, {}, second) for k in (1, 2))
            return [2 * a - b for a, b in zip(near, far, strict=True)]
    centre = function(x) if second else 0.0

    def along(move: Floats) -> tuple[Floats, Floats]:
        up, down, far_up, far_down = (function(x + k * move) - centre for k in (1, -1, 2, -2))
        slope = (8 * (up - down) - far_up + far_down) / 12
        return slope, (16 * (up + down) - far_up - far_down) / 12 if second else slope

    moves = np.diag(steps)
    slopes, bends = zip(*map(along, moves), strict=True)
    first = np.stack(slopes, axis=-1) / steps
    if not second:
        return [first]
    both = np.empty((*first.shape, len(x)))
    for i in range(len(x)):
        both[..., i, i] = bends[i]
        for j in range(i):
            both[..., i, j] = both[..., j, i] = (
                along(moves[i] + moves[j])[1] - bends[i] - bends[j]
            ) / 2
    return [first, both / np.outer(steps, steps)]
