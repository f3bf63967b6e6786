"""Pairing of points that lie close together and face the same way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import Floats, Integers, Mask, dot_rows
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface

_MOST_COMPARED = 450  # for each dimension
_PAIRS_AT_ONCE = 100_000

_Search = Callable[[Floats], Integers]


@dataclass(frozen=True, eq=False)
class Samples:
    """Points of a surface with their normals; `on_rim` marks those at an open edge.

    In a pairing, normals that differ by one radian count as much as a distance of `turn_mm`.
    """

    points: Floats
    normals: Floats
    on_rim: Mask
    turn_mm: float

    @cached_property
    def _with_normals(self) -> _Search:
        return _search_among(np.hstack([self.points, self.turn_mm * self.normals]), slack=0.3)

    @cached_property
    def _by_position(self) -> _Search:
        return _search_among(self.points, slack=0.0)

    def partners(self, points: Floats, normals: Floats) -> tuple[Integers, Mask]:
        """Each point's partner, and whether it has one: a point past an open edge has none."""
        found = self._with_normals(np.hstack([points, self.turn_mm * normals]))
        if not self.on_rim.any():
            return found, np.ones(len(found), dtype=bool)
        return found, ~self.on_rim[self._by_position(points)]


def _search_among(samples: Floats, slack: float) -> _Search:
    """Finds the nearest sample, or one that is farther by the share `slack`. Few are quicker compared than searched."""
    if len(samples) > _MOST_COMPARED * samples.shape[1]:
        tree = cKDTree(samples, leafsize=32, balanced_tree=False)
        return lambda queries: tree.query(queries, eps=slack)[1]
    centre = samples.mean(axis=0)
    columns = np.vstack([(centre - samples).T, dot_rows(samples - centre, samples - centre) / 2], dtype=np.float32)

    def nearest(queries: Floats) -> Integers:
        rows = np.hstack([queries - centre, np.ones((len(queries), 1))], dtype=np.float32)
        parts = np.array_split(rows, len(rows) * len(samples) // _PAIRS_AT_ONCE + 1)
        return np.concatenate([(part @ columns).argmin(axis=1) for part in parts])

    return nearest


def extent(surface: Surface) -> float:
    """The unit of lengths along a surface. Unlike its size, it suits long and round objects alike."""
    return float(np.sqrt(surface.area))


def near_rim(surface: Surface, points: Floats, reach_mm: float) -> Mask:
    if not surface.boundary.any():
        return np.zeros(len(points), dtype=bool)
    ends = surface.vertices[surface.edges[surface.edge_uses == 1]]
    rim = np.vstack([ends[:, 0] + share * (ends[:, 1] - ends[:, 0]) for share in np.linspace(0, 1, 5)])
    return np.isfinite(cKDTree(rim).query(points, distance_upper_bound=reach_mm)[0])


def sample_evenly(surface: Surface, count: int, turn_mm: float) -> Samples:
    """Samples by area, whatever the meshing. Any first part of them covers the surface too."""
    places = surface.random_places(count, np.random.default_rng(0))
    points = surface.positions_at(places)
    on_rim = near_rim(surface, points, 1.5 * extent(surface) / np.sqrt(count))
    return Samples(points, surface.normals_at(places), on_rim, turn_mm)


def moved_onto(points: Floats, source: Floats, target: Floats, weights: Floats | None = None) -> Floats:
    """`points` under the rigid motion and scaling that take `source` closest to `target`."""
    motion = fit_rigid(source, target, weights)
    centre = np.average(target, axis=0, weights=weights)
    turned = motion(source) - centre
    along, length = (np.average(turned * b, axis=0, weights=weights).sum() for b in (target - centre, turned))
    return centre + (motion(points) - centre) * (along / length)
