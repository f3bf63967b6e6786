"""Where rays graze a surface from outside: the lines that a radiograph shows, hidden ones included."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from .arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from .places import Places
from .surface import Surface


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A short segment in each triangle where the smooth normal turns through a right angle to the ray.

    places, positions: of the segments' middles.
    normals: outwards, and square to the ray.
    ends, end_normals: n×2×3; the surface's own normals there.
    """

    places: Places
    positions: Floats
    normals: Floats
    ends: Floats
    end_normals: Floats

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
        values = facing[corners]
        shares = values[:, :1] / (values[:, :1] - values[:, 1:])
        ends, end_normals = (
            own[:, :1] + shares[..., None] * (own[:, 1:] - own[:, :1])
            for own in (surface.vertices[corners], surface.normals[corners])
        )
        places = Places(corners, np.column_stack([1 - shares.sum(axis=1) / 2, shares / 2]))
        positions = ends.mean(axis=1)
        rays = unit_rows(positions - source)
        normals = places.interpolate(surface.normals)
        normals = unit_rows(normals - dot_rows(normals, rays)[:, None] * rays)
        # Where the surface is hollow along the ray, the ray runs inside the bone and shows no edge.
        is_convex = dot_rows(np.cross(normals, ends[:, 1] - ends[:, 0]), rays) * values[:, 0] > 0
        return cls(places, positions, normals, ends, end_normals)[is_convex]

    def longer_than(self, length: float) -> Silhouette:
        """Without the short lines that every bump casts. A line's length is taken between its farthest ends."""
        from .connectivity import groups

        corners = self.places.corners
        labels = groups(corners.max(initial=0) + 1, corners[:, [0, 0]].ravel(), corners[:, 1:].ravel())[corners[:, 0]]
        labels = np.unique(labels, return_inverse=True)[1]
        low, high = (np.full((labels.max(initial=0) + 1, 3), start) for start in (np.inf, -np.inf))
        np.minimum.at(low, labels, self.positions)
        np.maximum.at(high, labels, self.positions)
        return self[norm_rows(high - low)[labels] > length]

    def __getitem__(self, chosen: Mask | Integers) -> Silhouette:
        return Silhouette(*(getattr(self, own.name)[chosen] for own in fields(self)))

    def __len__(self) -> int:
        return len(self.positions)
