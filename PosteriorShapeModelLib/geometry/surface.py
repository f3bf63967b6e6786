"""An immutable triangle surface."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .arrays import Floats, Integers, Mask, as_points, dot_rows, norm_rows, read_only, unit_rows
from .closest import Closest, Locator
from .places import Places
from .rigid import Rigid

_TRIANGLES_AT_ONCE = 8192  # their corners stay in the processor's cache


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Surface:
    """`vertices` (N×3, millimetres) and `triangles` (M×3, anticlockwise seen from outside).

    Vertices are never merged or reordered unasked, since their order may be a correspondence.
    """

    vertices: Floats
    triangles: Integers

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        points = as_points(vertices, "the vertices")
        cells = np.asarray(triangles, dtype=np.int64)
        if cells.size and (cells.ndim != 2 or cells.shape[1] != 3):
            raise InputError(f"triangles must be rows of three vertex numbers, not of shape {cells.shape}.")
        if cells.size and (cells.min() < 0 or cells.max() >= len(points)):
            raise InputError(f"a triangle uses a vertex that is not among the {len(points)} vertices.")
        object.__setattr__(self, "vertices", points)
        shared = cells if not cells.flags.writeable else read_only(cells.copy())
        object.__setattr__(self, "triangles", shared if cells.size else shared.reshape(0, 3))

    def __repr__(self) -> str:
        return f"Surface({len(self.vertices)} vertices, {len(self.triangles)} triangles)"

    def __reduce__(self) -> tuple[type, tuple[Floats, Integers]]:
        return Surface, (self.vertices, self.triangles)  # worker processes need none of the caches

    def with_vertices(self, vertices: ArrayLike) -> Surface:
        return Surface(np.reshape(vertices, self.vertices.shape), self.triangles)

    def displaced(self, displacements: Floats) -> Surface:
        """Without the constructor's checks and copies, for displacements that the library computed."""
        moved = object.__new__(Surface)
        vars(moved).update(vertices=read_only(self.vertices + displacements), triangles=self.triangles)
        return moved

    def transformed(self, motion: Rigid) -> Surface:
        """The moved surface; after a mirror the triangles still face outwards."""
        return Surface(motion(self.vertices), self.triangles[:, ::-1] if motion.mirrored else self.triangles)

    def subset(self, kept: Integers | Mask) -> Surface:
        """The given vertices, in the given order, and the triangles that lie wholly among them."""
        vertices = self.vertices[kept]
        renumbered = np.full(len(self.vertices), -1)
        renumbered[kept] = np.arange(len(vertices))
        triangles = renumbered[self.triangles]
        return Surface(vertices, triangles[(triangles >= 0).all(axis=1)])

    @cached_property
    def area_vectors(self) -> Floats:
        """M×3: each triangle's normal times its area."""
        doubled = np.empty((3, len(self.triangles)))
        for start in range(0, len(self.triangles), _TRIANGLES_AT_ONCE):
            batch = slice(start, start + _TRIANGLES_AT_ONCE)
            a, b, c = self.vertices.take(self.triangles[batch].T, axis=0)
            (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
            doubled[:, batch] = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        return read_only(np.multiply(doubled, 0.5, out=doubled).T)

    @cached_property
    def triangle_areas(self) -> Floats:
        return read_only(norm_rows(self.area_vectors))

    @cached_property
    def triangle_normals(self) -> Floats:
        return read_only(unit_rows(self.area_vectors))

    @cached_property
    def normals(self) -> Floats:
        """N×3 unit normals, weighted by area; zero at a vertex without a triangle."""
        return read_only(np.ascontiguousarray(unit_rows(self._sums_at_vertices(self.area_vectors.T).T)))

    @cached_property
    def vertex_areas(self) -> Floats:
        return read_only(self._sums_at_vertices(self.triangle_areas[None])[0] / 3)

    def _sums_at_vertices(self, per_triangle: Floats) -> Floats:
        """k×N from k×M."""
        sums = np.zeros((len(per_triangle), len(self.vertices)))
        for corners in map(np.ascontiguousarray, self.triangles.T):
            for row, values in zip(sums, per_triangle, strict=True):
                np.add.at(row, corners, values)
        return sums

    @cached_property
    def area(self) -> float:
        return float(self.triangle_areas.sum())

    @cached_property
    def volume(self) -> float:
        """The enclosed volume of a closed surface; negative if the triangles face inwards."""
        return float(dot_rows(self.vertices[self.triangles[:, 0]] - self.centroid, self.area_vectors).sum() / 3)

    @cached_property
    def centroid(self) -> Floats:
        """The centre of the area, so that it does not depend on the meshing."""
        return read_only(np.average(self.vertices, axis=0, weights=self._weights))

    @cached_property
    def size(self) -> float:
        """The root mean square distance from the centroid: the unit of every relative length."""
        offsets = self.vertices - self.centroid
        return float(np.sqrt(np.average(dot_rows(offsets, offsets), weights=self._weights)))

    @cached_property
    def principal_axes(self) -> Floats:
        """Of the area, as columns; the longest comes last."""
        offsets = self.vertices - self.centroid
        return read_only(np.linalg.eigh((offsets.T * self.vertex_areas) @ offsets)[1])

    @cached_property
    def diagonal(self) -> float:
        """Of the box along the axes that holds it."""
        return float(np.linalg.norm([np.ptp(column) for column in self.vertices.T]))

    @property
    def _weights(self) -> Floats | None:
        return self.vertex_areas if self.area > 0 else None

    @cached_property
    def _edges_and_uses(self) -> tuple[Integers, Integers]:
        start, end = self.triangles.ravel(), np.roll(self.triangles, 1, axis=1).ravel()
        keys, uses = np.unique(np.minimum(start, end) * len(self.vertices) + np.maximum(start, end), return_counts=True)
        return read_only(np.column_stack(np.divmod(keys, len(self.vertices)))), read_only(uses)

    @property
    def edges(self) -> Integers:
        """E×2, each edge once."""
        return self._edges_and_uses[0]

    @property
    def edge_uses(self) -> Integers:
        """How many triangles share each of `edges`: two everywhere on a closed manifold."""
        return self._edges_and_uses[1]

    @cached_property
    def boundary(self) -> Mask:
        """Which vertices lie on an open edge."""
        on_boundary = np.zeros(len(self.vertices), dtype=bool)
        on_boundary[self.edges[self.edge_uses == 1]] = True
        return read_only(on_boundary)

    @cached_property
    def _locator(self) -> Locator:
        if not len(self.triangles):
            raise InputError("the surface has no triangles.")
        return Locator(self.vertices, self.triangles)

    def closest(self, points: ArrayLike, candidates: int = 6) -> Closest:
        """The closest place on the surface for each of n×3 points.

        One or two `candidates` are faster and may miss by a small part of an edge: enough early in a fit.
        """
        return self._locator.closest(np.asarray(points, dtype=np.float64).reshape(-1, 3), candidates)

    def positions_at(self, places: Places) -> Floats:
        return places.interpolate(self.vertices)

    def normals_at(self, places: Places) -> Floats:
        return unit_rows(places.interpolate(self.normals))

    def signed_distances(self, points: ArrayLike) -> Floats:
        """Distance of each point from the surface, positive on the side its normals point to."""
        found = self.closest(points)
        offsets = np.reshape(points, (-1, 3)) - found.points
        # Over a triangle's inside its own normal decides; at an edge or corner, the neighbours share.
        inside = (found.places.weights > 1e-9).all(axis=1, keepdims=True)
        normals = np.where(inside, self.triangle_normals[found.triangles], self.normals_at(found.places))
        return np.copysign(found.distances, dot_rows(offsets, normals))

    def random_places(self, count: int, rng: np.random.Generator, within: Mask | None = None) -> Places:
        """Places drawn evenly by area, from the triangles whose vertices are all `within`."""
        areas = self.triangle_areas * (1 if within is None else within[self.triangles].all(axis=1))
        chosen = rng.choice(len(areas), count, p=areas / areas.sum())
        return Places(self.triangles[chosen], rng.dirichlet(np.ones(3), count))

    def scattered_points(self, count: int) -> Floats:
        """Evenly by area, and the same each time."""
        return self.positions_at(self.random_places(count, np.random.default_rng(0)))
