"""Where rays graze a surface from outside: the lines that a radiograph shows, hidden ones included."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Floats, Mask, dot_rows, unit_rows
from .places import Places
from .surface import Surface


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A short segment in each triangle where the smooth normal turns through a right angle to the ray.

    places, positions: of the segments' middles.
    normals: outwards, and square to the ray.
    ends: n×2×3.
    """

    places: Places
    positions: Floats
    normals: Floats
    ends: Floats

    @classmethod
    def of(cls, surface: Surface, source: Floats) -> Silhouette:
        facing = dot_rows(surface.normals, surface.vertices) - surface.normals @ source
        away = (facing > 0).view(np.uint8)
        first, second, third = surface.triangles.T
        crossed = np.flatnonzero((away[first] + away[second] + away[third]) % 3)
        corners = surface.triangles[crossed]
        # Turn each triangle until its first corner is the one that is alone on its side.
        alone = (away[corners] != (away[corners].sum(axis=1) > 1)[:, None]).argmax(axis=1)
        corners = np.take_along_axis(corners, (alone[:, None] + np.arange(3)) % 3, axis=1)
        values, points = facing[corners], surface.vertices[corners]
        shares = values[:, :1] / (values[:, :1] - values[:, 1:])
        ends = points[:, :1] + shares[..., None] * (points[:, 1:] - points[:, :1])
        places = Places(corners, np.column_stack([1 - shares.sum(axis=1) / 2, shares / 2]))
        positions = ends.mean(axis=1)
        rays = unit_rows(positions - source)
        normals = places.interpolate(surface.normals)
        normals = unit_rows(normals - dot_rows(normals, rays)[:, None] * rays)
        # Where the surface is hollow along the ray, the ray runs inside the bone and shows no edge.
        is_convex = dot_rows(np.cross(normals, ends[:, 1] - ends[:, 0]), rays) * values[:, 0] > 0
        return cls(places, positions, normals, ends)[is_convex]

    def __getitem__(self, chosen: Mask) -> Silhouette:
        return Silhouette(self.places[chosen], self.positions[chosen], self.normals[chosen], self.ends[chosen])

    def __len__(self) -> int:
        return len(self.positions)
