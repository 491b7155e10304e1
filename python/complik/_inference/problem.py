"""All that inference is told about a model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from complik._common import FitError, Floats
from complik._inference.dependence import Dependence
from complik._inference.solver import Solution, maximize
from complik._objectives.base import Objective
from complik._parameters.chart import Chart
from complik._parameters.space import ParameterSpace
from complik._simulation.draws import Sampler


@dataclass(frozen=True)
class Problem:
    """An objective to maximise, and the source of its randomness."""

    objective: Objective
    space: ParameterSpace
    dependence: Dependence
    #: Working values to start from. There are several if there can be several maxima.
    starts: Callable[[], list[Floats]]
    #: Makes the objective of new data, drawn at the given working values.
    simulate: Callable[[Floats, np.random.Generator], Objective] | None = None
    #: Whether the objective may be far from quadratic, even though it has one maximum.
    skewed: bool = False
    #: Whether the objective weights its equations by their estimated variance.
    learns_weights: bool = False
    #: Makes a sampler at the given working values, which is much faster for many draws.
    draw_many: Callable[[Floats], Sampler] | None = None
    #: Further starts, for when the others lead to no maximum.
    spare: Callable[[], list[Floats]] = list
    #: How many of the first parameters belong to the margins, for fits in two stages.
    marginal: int = 0
    #: The least weight of a term. J / H cannot truly be much below it.
    least_weight: float = 0.0
    #: The degrees of freedom behind a dispersion.
    residual_df: float = np.inf

    @property
    def inflation_unit(self) -> float:
        """The order of J / H. It grows with weights, but not with those that count copies."""
        return self.objective.term_weight / self.dependence.typical_copies

    def solve(
        self,
        chart: Chart,
        starts: list[Floats],
        optimizer: str | None = None,
        follows: bool = False,
    ) -> Solution:
        """Maximise from these starts, and if that fails from the spare ones too."""
        try:
            return maximize(self.objective, chart, starts, optimizer, follows)
        except FitError:
            if not (spare := self.spare()):
                raise
        return maximize(self.objective, chart, starts + spare, optimizer)

    def jointly[Result](self, task: Callable[[Problem], Result]) -> Result:
        """Run a task that reads the units, where they are. It must add up over parts itself."""
        return task(self)

    def whole(self, reason: str) -> Problem:
        """Return the problem with all its rows at hand, which are needed for this reason."""
        return self

    def changed(self, change: Callable[[Problem], Problem]) -> Problem:
        """Return the problem after a change that needs its units."""
        return change(self)

    def starts_from(self, phi: Floats) -> list[Floats]:
        """Return a good start, and the model's own too if a single one cannot be trusted."""
        own = self.starts()
        return [phi, *own] if len(own) > 1 else [phi]
