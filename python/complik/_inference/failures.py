"""Why the solver found no estimate, in a form that models can add advice to."""

from collections.abc import Sequence
from enum import Enum
from itertools import compress

import numpy as np

from complik._common import FitError, Floats, listed
from complik._parameters.space import ParameterSpace

MOST_STEPS = 200
#: A working coefficient this large decides the responses by itself.
_FAR = 10
_SEPARATION = (
    " The usual cause is separation: some covariate value or neighbourhood predicts the response "
    "perfectly."
)


class Cause(Enum):
    """Each value is a message, with a place for the parameters at fault."""

    UNDEFINED = "The objective is not finite at the start, {params}."
    UNDEFINED_EQUATIONS = "The equations are not finite at the start, {params}."
    INFINITE = "The estimate of {names} runs to infinity, so there is no finite maximum."
    AT_END = "The estimate of {names} runs to an end of its range {domain}."
    UNSETTLED = f"The estimate of {{names}} has not settled after {MOST_STEPS} steps."
    NO_ROOT = "No step in {names} brings the equations nearer to 0. They may have no root."
    ROUGH = (
        "No step in {names} improves the objective, yet this is no maximum. The model may fit the "
        "data exactly, or the objective may not be smooth here."
    )
    UNIDENTIFIED = (
        "The data do not identify {names}: these columns are collinear, or the objective does not "
        "depend on them. Remove a term, or fix a parameter with fixed=."
    )

    def error(self, space: ParameterSpace, phi: Floats, names: Sequence[str] = ()) -> FitError:
        """Return the error for a search that ended at `phi`."""
        params, coefficients = space.named(phi), space.names[: space.n_coefficients]
        domain = space.domains[space.index(names[0])] if names else None
        if self is Cause.INFINITE and len(names) == 1 and domain and np.isfinite(domain[:2]).all():
            return Cause.AT_END.error(space, phi, names)
        message = self.value.format(names=listed(names), params=params, domain=domain)
        if self is Cause.INFINITE and not set(names).isdisjoint(coefficients):
            message += _SEPARATION
        far = np.abs(phi[: space.n_coefficients]) > _FAR
        if names and (huge := [x for x in compress(coefficients, far) if x not in names]):
            message += f" The estimate of {listed(huge)} is also huge, as it is under separation."
        error = FitError(message, params)
        error._cause, error._names = self, tuple(names)
        return error
