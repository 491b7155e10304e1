"""Where the responses lie: on a line, in a plane, in space or on the Earth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from complik._common import Array, Floats, InputError, check_choice
from complik._native import core
from complik._parts import across, total

EARTH_RADIUS = 6371.0
MOST_SITES = 10**8


class Points(NamedTuple):
    """Cartesian coordinates, a row for each point, sorted into units."""

    coordinates: Floats
    starts: Array

    def spatial_order(self, keys: Floats | None = None) -> Array:
        """Return the order that searches need. `keys` settle that of coincident points."""
        if len(self.coordinates) > MOST_SITES:
            raise InputError(
                f"There are {len(self.coordinates):,} sites; the most is {MOST_SITES:,}."
            )
        return core.order_in_space(self, np.zeros(len(self.coordinates)) if keys is None else keys)

    def reordered(self, order: Array) -> Points:
        """Return the points in an order that keeps each in its unit."""
        return Points(self.coordinates.take(order, axis=0), self.starts)

    def ranks(self) -> Array:
        """Return each point's position within its unit."""
        return np.arange(self.starts[-1]) - np.repeat(self.starts[:-1], np.diff(self.starts))

    def repeats(self) -> Array:
        """Mark the points that lie where the one before does, in the same unit."""
        same = np.append(
            False, np.logical_and.reduce([x[1:] == x[:-1] for x in self.coordinates.T])
        )
        same[self.starts[:-1][self.starts[:-1] < len(same)]] = False
        return same

    def sample(self, kept: Array) -> Points:
        """Return the points at these positions, which are in order."""
        return Points(self.coordinates[kept], np.searchsorted(kept, self.starts))

    def extent(self) -> Floats:
        """Return the length along each axis."""
        return np.array([np.ptp(axis) for axis in self.coordinates.T])


def cell_labels(cells: Floats) -> Array:
    """Number the distinct rows of whole numbers."""
    labels = np.zeros(len(cells), np.int64)
    for axis in cells.T:
        codes = pd.factorize(axis, sort=True)[0]
        labels = pd.factorize(labels * (codes.max() + 1) + codes, sort=True)[0]
    return labels


def sample_of(coordinates: Floats, size: int) -> Floats:
    """Return about this many of all parts' points, whatever their order and their parts."""
    if (stride := total("points", len(coordinates)) // size + 1) > 1:
        keys = pd.util.hash_pandas_object(pd.DataFrame(coordinates + 0.0), index=False).to_numpy()
        coordinates = coordinates[keys % stride == 0]
    return across("sample of points", coordinates, np.vstack)


class Geometry(NamedTuple):
    """How users' coordinates become Cartesian ones, and what distance joins them."""

    distance: str = "euclidean"
    #: How far rounding may have moved a coordinate.
    slack: float = 0.0

    @classmethod
    def of(cls, distance: str, given: Floats, epsilon: float) -> Geometry:
        """Check the distance's name. `epsilon` is that of the type that held the coordinates."""
        check_choice("distance", distance, ("euclidean", "great-circle", "chordal"))
        size = np.nanmax(np.abs(given), initial=0) if distance == "euclidean" else 3 * EARTH_RADIUS
        return cls(distance, across("slack", float(4 * epsilon * size), max))

    @property
    def sphere(self) -> float:
        """The radius along whose arcs distance is measured, or 0."""
        return EARTH_RADIUS if self.distance == "great-circle" else 0.0

    def embed(self, given: Floats) -> Floats:
        """Return Cartesian coordinates: in km, for longitudes and latitudes."""
        if self.distance == "euclidean":
            return given
        if given.shape[1] != 2 or (np.abs(given) > [360, 90]).any():
            raise InputError(
                f"distance={self.distance!r} needs two coordinates in degrees: the longitude, then "
                "a latitude between -90 and 90."
            )
        # Names for one place, such as 180 and -180, must coincide exactly.
        east = np.radians(np.where(np.abs(given[:, 1]) == 90, 0, given[:, 0] % 360))
        north = np.radians(given[:, 1])
        axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
        return EARTH_RADIUS * np.column_stack(axes)

    def chord(self, distance: float) -> float:
        """Return the straight line that spans a distance."""
        across = 2 * self.sphere
        return across * np.sin(min(distance / across, np.pi / 2)) if across else distance

    def between(self, first: Floats, second: Floats) -> Floats:
        """Return the distances between Cartesian points."""
        chords, across = np.linalg.norm(first - second, axis=-1), 2 * self.sphere
        return across * np.arcsin(np.minimum(chords / across, 1)) if across else chords


class Sites(NamedTuple):
    """Points in spatial order, with the rows of the user's data that they came from."""

    points: Points
    rows: Array
    given_rows: int
    geometry: Geometry = Geometry()

    @classmethod
    def in_line(cls, count: int) -> Sites:
        """Return this many evenly spaced sites."""
        rows = np.arange(count)
        return cls(Points(rows[:, None] * 1.0, np.array([0, count])), rows, count)

    def coincident(self) -> Array:
        """Return the rows of the first two sites of one unit at one place, if there are any."""
        coordinates, starts = self.points
        for at in np.flatnonzero(core.find_radii(self.points, 1) == 0)[:1]:
            rest = slice(at, starts[np.searchsorted(starts, at, side="right")])
            return np.sort(self.rows[rest][(coordinates[rest] == coordinates[at]).all(axis=1)])[:2]
        return self.rows[:0]
