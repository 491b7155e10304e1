"""Origin-destination traffic from link counts, and link delays from multicast probes."""

import numbers
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from complik._common import Array, FitError, Floats, InputError, check_choice, check_count, listed
from complik._data.columns import as_column
from complik._data.responses import check_counts
from complik._data.tables import is_reordering
from complik._inference.dependence import Independent
from complik._inference.newton import is_definite
from complik._inference.problem import Problem
from complik._models.matrix import MatrixModel
from complik._models.networks.network_fit import NetworkFit
from complik._objectives.base import Objective
from complik._objectives.delay_sum import DelaySum
from complik._objectives.traffic_sum import LinkSums, TrafficSum, shared_flows
from complik._parameters.constraints import Constraints
from complik._parameters.domains import NOT_NEGATIVE, POSITIVE, PROBABILITY
from complik._parameters.space import NO_COEFFICIENTS, Parameter, ParameterSpace, Shares

_MOST_ROWS, _MOST_PARAMETERS, _MOST_STEPS = 1000, 6000, 30


class NetworkTomography(MatrixModel[NetworkFit]):
    """Y = AX for independent columns of X, from all pairs of rows of A. Use `from_arrays`."""

    _fit_type = NetworkFit
    _is_traffic: bool
    _power: float

    @classmethod
    def from_arrays(
        cls,
        Y: Any,
        routing: Any,
        model: str = "traffic",
        *,
        power: float = 1.0,
        max_delay: int | None = None,
        missing: str = "drop",
    ) -> Self:
        """Build the model from independent times or probes.

        Parameters
        ----------
        Y : array_like
            Times by links, or probes by receivers. A missing entry drops the pairs that touch it.
        routing : array_like, sparse matrix or DataFrame
            A row for each column of Y, with a 1 for each flow or link that it includes.
        model : {"traffic", "delay"}
            Normal flows of mean ``rate[j]`` and variance ``scale`` · rate^power; or whole-numbered
            delays, with ``delay[j,k]`` the probability of k on link j, from 1 up.
        power : float
            1 or more.
        max_delay : int, optional
            The longest delay on one link. The default is the least that could give the data.
        missing : {"drop", "raise"}
            Whether a missing value is dropped, or is an error.

        Returns
        -------
        NetworkTomography
        """
        check_choice("model", model, ("traffic", "delay"))
        if not isinstance(power, numbers.Real) or not 1 <= float(power) <= 10:
            raise InputError(f"power must be a number from 1 to 10, not {power!r}.")
        self = cls.__new__(cls)
        self._is_traffic, self._power = model == "traffic", float(power)
        self._read(Y, None, "auto", missing)
        self._read_routing(routing)
        objective, own = self._rates() if self._is_traffic else self._delays(max_delay)
        space = ParameterSpace(NO_COEFFICIENTS, own)
        dependence = Independent(
            self._clusters.weights, default="sandwich" if space.size > 200 else None
        )
        self._problem = Problem(objective, space, dependence, self._starts, self._simulated)
        return self

    def _read_routing(self, routing: Any) -> None:
        if isinstance(routing, pd.DataFrame) and self._labels is not None:
            names = self._labels[1]
            if is_reordering(routing.index, names):
                routing = routing.reindex(names)
            elif 0 < (known := names.isin(routing.index)).sum() < len(names):
                raise InputError(f"routing has no row for Y's column {names[~known][0]!r}.")
        matrix = routing if sparse.issparse(routing) else as_column(routing, "routing").dense()
        if matrix.ndim != 2 or matrix.shape[0] != self._observed.shape[1]:
            raise InputError(
                f"routing needs a row for each of Y's {self._observed.shape[1]} columns."
            )
        if matrix.shape[0] > _MOST_ROWS or matrix.shape[1] > _MOST_PARAMETERS:
            raise InputError(
                f"routing can have at most {_MOST_ROWS:,} rows and {_MOST_PARAMETERS:,} columns."
            )
        self._routing = sparse.csr_array(matrix, dtype=float)
        self._columns = (
            routing.columns if isinstance(routing, pd.DataFrame) else pd.RangeIndex(matrix.shape[1])
        )
        if not np.isin(self._routing.data, (0, 1)).all():
            raise InputError("routing must hold only 0 and 1.")
        self._products, sizes = shared_flows(self._routing), self._routing.sum(axis=1)
        (i, k), shared = np.triu_indices(len(sizes), 1), self._products.sum(axis=1)[len(sizes) :]
        if (sizes == 0).any():
            raise InputError(f"Row {int(sizes.argmin())} of routing is empty. Leave it out.")
        if (same := (shared == sizes[i]) & (shared == sizes[k])).any():
            raise InputError(
                f"Rows {i[same][0]} and {k[same][0]} of routing are the same. Keep one."
            )
        if self._gaps and len(unseen := np.flatnonzero(~self._observed.any(axis=0))):
            raise InputError(f"Column {unseen[0]} of Y has no value. Leave it out.")

    def _table(self, y: Floats) -> Floats:
        observed = self._observed
        if len(y) == observed.size:
            return np.ascontiguousarray(y, float).reshape(observed.shape)
        table = np.full(observed.shape, np.nan)
        table[observed] = y
        return table.take(self._clusters.rows, axis=0)

    def _rates(self) -> tuple[Objective, list[Parameter | Shares]]:
        links = LinkSums.of(self._table(self._y), np.ones(self.nobs))
        self._means, self._variances = links.moments()
        self._unit = float(self._means.sum() / self._routing.sum())
        if not self._unit > 0:
            raise InputError("The links' counts must be positive on average.")
        rates = [Parameter(f"rate[{j}]", NOT_NEGATIVE, self._unit) for j in self._columns]
        scale = Parameter("scale", POSITIVE, self._unit ** (2 - self._power))
        return self._traffic_sum(links), [*rates, scale]

    def _traffic_sum(self, links: LinkSums) -> TrafficSum:
        return TrafficSum(links, self._routing, self._products, self._power, self._unit)

    def _delays(self, most: int | None) -> tuple[Objective, list[Parameter | Shares]]:
        table, paths = self._table(self._y), self._routing.toarray()
        check_counts(table, "Y", None)
        least = np.fmax.reduce(table / paths.sum(axis=1), axis=None)
        self._check_steps(int(np.ceil(least)))  # Before any table of such delays is made.
        objective = DelaySum.of(table, paths, np.ones(self.nobs))
        alone, leads = paths @ (1 - paths).T, objective.leads()
        if ((leads > 0) & (alone == 0)).any():
            raise InputError("A receiver's delay is shorter than that of one on its own path.")
        needed = int(np.ceil(max(least, (leads / np.maximum(alone, 1)).max(), 1)))
        self._most = needed if most is None else check_count("max_delay", most, needed)
        self._check_steps(self._most)
        steps = range(1, self._most + 1)
        return objective, [
            Shares([Parameter(f"delay[{j},{k}]", PROBABILITY) for k in steps])
            for j in self._columns
        ]

    def _check_steps(self, most: int) -> None:
        if most > _MOST_STEPS or most * len(self._columns) > _MOST_PARAMETERS:
            raise InputError(f"Delays of up to {most} steps are too many. Use coarser steps.")

    def _objective_for(self, y: Floats) -> Objective:
        table, ones = self._table(y), np.ones(self.nobs)
        if self._is_traffic:
            return self._traffic_sum(LinkSums.of(table, ones))
        return DelaySum.of(table, self._routing.toarray(), ones)

    def _starts(self) -> list[Floats]:
        if self._is_traffic:
            return [self._moment_start]
        law = 0.5 ** np.arange(self._most + 1)
        return [np.tile(law[1:] / law.sum(), len(self._columns))]

    @cached_property
    def _moment_start(self) -> Floats:
        """Match the links' means by proportional steps, which keep every rate positive."""
        means, rates = self._means / self._unit, np.ones(len(self._columns))
        for _ in range(30):
            ratios = np.maximum(means, 1e-3) / (self._routing @ rates)
            rates *= ratios @ self._routing / np.maximum(self._routing.sum(axis=0), 1)
        spread = self._variances.sum() / self._unit**2
        return np.append(rates, spread / (self._routing @ rates**self._power).sum())

    def _check_estimable(self, fixed: Constraints) -> None:
        if self._is_traffic and len(idle := np.flatnonzero(self._variances == 0)):
            name = idle[0] if self._labels is None else self._labels[1][idle[0]]
            raise FitError(
                f"The count on link {listed([name])} never varies, so the likelihood has no "
                "maximum. Leave out that link, and the flows that cross it."
            )
        width = 1 if self._is_traffic else self._most
        free = [j for j in range(len(self._columns)) if j * width not in fixed.pinned()]
        gram = (self._products.T @ self._products).toarray()[np.ix_(free, free)]
        if is_definite(gram):
            return
        hidden = np.array(free)[np.abs(linalg.null_space(gram, 1e-11)).max(axis=1) > 1e-6]
        raise FitError(
            f"The routing matrix does not identify the {'flows' if self._is_traffic else 'links'} "
            f"{listed(self._columns[hidden], 30)}: no row, and no two rows, tell them apart. Merge "
            "or remove those columns, or fix some of their parameters."
        )

    def _laws(self, phi: Floats) -> Floats:
        above = phi.reshape(-1, self._most)
        return np.column_stack([np.maximum(1 - above.sum(axis=1), 0), above])

    def _draw_response(self, phi: Floats, rng: np.random.Generator) -> Floats:
        shape = len(self._observed), len(self._columns)
        if self._is_traffic:
            x: Array = self._unit * rng.normal(
                phi[:-1], np.sqrt(phi[-1] * phi[:-1] ** self._power), shape
            )
        else:
            x = (np.cumsum(self._laws(phi), axis=1)[:, :-1] < rng.random((*shape, 1))).sum(axis=2)
        return (x @ self._routing.T)[self._observed]

    def _facts(self) -> list[tuple[str, str]]:
        rows, columns = self._routing.shape
        kind = (
            f"traffic, with variance scale · rate^{self._power:g}" if self._is_traffic else "delay"
        )
        return [("Model", kind), ("Routing", f"{rows:,} × {columns:,}; all pairs of rows")]

    def _terms(self) -> dict[str, Any]:
        return {"components": self._is_traffic, "rows": self._y}
