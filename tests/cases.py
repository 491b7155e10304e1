"""One entry for each model and structure that the contract suite runs."""

from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

import complik as cl


def with_simulated_y(data, model, theta, rng):
    return data.assign(y=model.simulate(theta, rng))


@dataclass(frozen=True)
class Case:
    name: str
    #: Makes a table with a covariate x and a placeholder response, given `large` and a generator.
    table: Callable
    build: Callable
    theta: list
    #: Gives the table a response drawn at theta.
    draw: Callable = with_simulated_y

    def redraw(self, data, model, rng):
        return self.draw(data, model, self.theta, rng)

    def data(self, large=False):
        """Large data span enough chunks for threads to share them."""
        rng = np.random.default_rng(0)
        table = self.table(large, rng)
        return self.redraw(table, self.build(table), rng)


def sites(large, rng):
    row, col = np.indices((260, 270) if large else (24, 25)).reshape(2, -1)
    return pd.DataFrame({"row": row, "col": col, "x": rng.normal(size=row.size), "y": 0})


def auto_logistic(form, **lattice):
    neighbors = cl.Lattice.at("row", "col", **lattice)
    return lambda data: cl.AutoLogistic("y ~ x", data, neighbors=neighbors, form=form)


def auto_normal(data):
    return cl.AutoNormal("y ~ x", data, neighbors=cl.Lattice.at("row", "col", directional=True))


def on_ring(data):
    return cl.AutoLogistic("y ~ x", data, neighbors=nx.cycle_graph(len(data)))


CASES = [
    Case("traditional", sites, auto_logistic("traditional"), [-1, 0.5, 0.5]),
    Case("centered", sites, auto_logistic("centered", boundary="torus"), [-0.4, 0.5, 0.5]),
    Case("symmetric", sites, auto_logistic("symmetric", order=2), [-0.2, 0.5, 0.3]),
    Case("ring", sites, on_ring, [-1, 0.5, 0.8]),
    Case("auto-normal", sites, auto_normal, [1, 0.5, 0.1, 0.25, 2]),
]
