"""A piece of bone as dense samples, each known to be its outside, a fracture face or neither."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..gaussian.current_shape import PATIENT
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.connectivity import groups, island_numbers
from ..geometry.faces import openness
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Faces

_SPACING = 0.0045  # of the model's extent: 1.1 mm on a femur
_LOOKOUTS = 2000
_LEAST_OPENNESS = 0.12
_CANDIDATES = 4000
_MOST_EVEN = 450

# In spacings.
RIM_WIDTH = 8.0
_DEEPEST = 6.0
_JOINED = 1.8


def frame_of(number: int) -> str:
    """The first piece stays, and the result lies on it."""
    return f"piece {number + 1}" if number else PATIENT


@dataclass(frozen=True, eq=False)
class Samples:
    """Points spread by area, in random order, with their outward normals."""

    points: Floats
    normals: Floats

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        return cls(np.concatenate([p.points for p in parts]), np.concatenate([p.normals for p in parts]))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Mask | Integers | slice) -> Samples:
        return Samples(self.points[chosen], self.normals[chosen])

    def moved(self, motion: Rigid) -> Samples:
        return Samples(motion(self.points), motion.rotate(self.normals))

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False, compact_nodes=False)

    def nearest(self, points: Floats, within: float = np.inf) -> tuple[Integers, Integers]:
        """The numbers of the points that have a sample within reach, and of those samples."""
        distances, found = self.tree.query(points, distance_upper_bound=within)
        near = np.flatnonzero(np.isfinite(distances))
        return near, found[near]

    def lifted(self, length: float) -> Floats:
        """In six dimensions, where two samples that face opposite ways lie 2 × `length` apart."""
        return np.hstack([self.points, length * self.normals])

    @cached_property
    def _lifted_trees(self) -> dict[float, cKDTree]:
        return {}

    def alike(self, others: Samples, length: float, within: float, count: int = 1) -> tuple[Integers, Integers]:
        """As `nearest`, but by the normals too; and with `count` samples for each of the others."""
        if length not in self._lifted_trees:
            self._lifted_trees[length] = cKDTree(self.lifted(length), balanced_tree=False)
        distances, found = self._lifted_trees[length].query(others.lifted(length), count, distance_upper_bound=within)
        near = np.flatnonzero(np.isfinite(distances.reshape(len(others), count)[:, -1]))
        return near, found[near]

    def facing(self, others: Samples, reach: float) -> tuple[Integers, Floats]:
        """The numbers of the others that look at one of these, which looks back; and how far it is to there."""
        near, found = self.alike(others.flipped, reach / 4, reach)
        offsets = self.points[found] - others.points[near]
        heights = dot_rows(offsets, unit_rows(others.normals[near] - self.normals[found]))
        sideways = np.sqrt(np.maximum(dot_rows(offsets, offsets) - heights**2, 0))
        kept = (sideways < np.maximum(heights, reach / 5)) & (
            dot_rows(others.normals[near], self.normals[found]) < -0.5
        )
        return near[kept], heights[kept]

    def smoothed(self, every: int, spacing: float) -> Samples:
        """Fewer, each the mean of those around it on its own wall."""
        if len(self) < 2 * every:
            return self[::every]
        around = self[self.alike(self[::every], spacing, np.inf, 2 * every)[1]]
        return Samples(around.points.mean(axis=1), unit_rows(around.normals.mean(axis=1)))

    def patches(self, spacing: float) -> Integers:
        """A label for each sample, equal for those that hang together."""
        return groups(len(self), *self.tree.query_pairs(_JOINED * spacing, output_type="ndarray").T)

    def in_large_patches(self, chosen: Mask, spacing: float) -> Mask:
        labels, large = self[chosen].patches(spacing), chosen.copy()
        large[chosen] = np.bincount(labels)[labels] >= Faces.fewest_samples
        return large

    @property
    def flipped(self) -> Samples:
        return Samples(self.points, -self.normals)


def spread(samples: Samples, most: int, spacing: float = 0.0) -> Samples:
    some = samples[:: len(samples) // _CANDIDATES + 1]
    return some[spread_subset(some.points, most, spacing)]


@dataclass(frozen=True, eq=False)
class Piece:
    """The masks have an entry for each of the `samples`, of which each stands for `spacing`² of area.

    exposed: not on an inner wall.
    outside: the bone's own outer surface; until a shape has been fitted, all that is exposed.
    face: a fracture face.
    outwards, depths: the normal of the fitted shape where it is nearest, and how far under it the sample lies.
    """

    name: str
    surface: Surface
    samples: Samples
    spacing: float
    exposed: Mask
    outside: Mask
    face: Mask
    outwards: Floats
    depths: Floats

    @classmethod
    def of(cls, name: str, surface: Surface, extent: float) -> Piece:
        """`surface` must be clean, and `extent` is the model's."""
        spacing, rng = _SPACING * extent, np.random.default_rng(0)
        count = max(round(surface.area / spacing**2), 1)
        shares = rng.permutation(np.arange(count) + 0.5) / count
        triangles = np.searchsorted(np.cumsum(surface.triangle_areas), shares * surface.area)
        weights, corners = rng.dirichlet(np.ones(3), count), surface.triangles[triangles]
        points, smooth = (np.einsum("nk,nkd->nd", weights, v[corners]) for v in (surface.vertices, surface.normals))
        # The corners of a small triangle even out voxel steps, but those of a large one would round its edges.
        is_small = surface.triangle_areas[triangles, None] < 2 * spacing**2
        samples = Samples(points, np.where(is_small, unit_rows(smooth), surface.triangle_normals[triangles]))
        lookouts = samples[:_LOOKOUTS]
        seen = openness(surface, lookouts.points, lookouts.normals, 1.5 * spacing) > _LEAST_OPENNESS
        exposed = seen[cKDTree(lookouts.lifted(3 * spacing)).query(samples.lifted(3 * spacing), eps=1)[1]]
        return cls(
            name, surface, samples, spacing, exposed, exposed, np.zeros_like(exposed), 0 * points, np.zeros(count)
        )

    def judged_by(self, shape: Surface, extent: float) -> Piece:
        """With its samples told apart by a whole bone that was fitted to it, if only roughly."""
        points, normals = self.samples.points, self.samples.normals
        nearest = cKDTree(shape.vertices).query(points, eps=0.2)[1]
        outwards = shape.normals[nearest]
        depths, agreement = dot_rows(shape.vertices[nearest] - points, outwards), dot_rows(normals, outwards)
        is_deep = depths > Faces.depth * extent
        outside = self.exposed & (agreement > Faces.agreement) & ~is_deep
        face = (np.abs(agreement) < Faces.agreement) | (is_deep & (agreement > 0))
        face &= self.exposed & (depths > -Faces.depth * extent)
        face = self.samples.in_large_patches(face, self.spacing)
        own = replace(self, face=face, outwards=outwards, depths=depths)
        return replace(own, outside=outside & (own.clearance > 1.5 * self.spacing))

    @cached_property
    def clearance(self) -> Floats:
        """From each sample to the nearest fracture face; infinite if that is far."""
        return self.samples[self.face].tree.query(self.samples.points, distance_upper_bound=RIM_WIDTH * self.spacing)[0]

    def depths_of(self, points: Floats) -> Floats:
        """How far inside this piece each point lies; 0 for one outside, or deeper than any cortex is thick."""
        near, found = self.samples.nearest(points, _DEEPEST * self.spacing)
        offsets, depths = self.samples.points[found] - points[near], np.zeros(len(points))
        along = dot_rows(offsets, self.samples.normals[found])
        depths[near] = along * (along > norm_rows(offsets) / 2)
        return depths

    def heights_of(self, points: Floats) -> Floats:
        """How far outside it each lies; 0 for one inside. Close by, the way along the surface to a sample is no gap."""
        distances, found = self.samples.tree.query(points, eps=0.1)
        along = dot_rows(points - self.samples.points[found], self.samples.normals[found])
        return np.where((distances < _JOINED * self.spacing) | (along < -distances / 2), along.clip(0), distances)

    @cached_property
    def even(self) -> Samples:
        """Of the outside. Any first part of them is evenly spread. A piece without one still needs a point."""
        return spread(self.samples[self.outside] if self.outside.any() else self.samples[:1], _MOST_EVEN)

    @property
    def has_islands(self) -> bool:
        areas = np.bincount(island_numbers(self.surface), self.surface.vertex_areas)
        return len(areas) > 1 and np.sort(areas)[-2] > Faces.island * areas.max()

    @property
    def area(self) -> float:
        """Of the bone's outside."""
        return float(self.outside.sum() * self.spacing**2)
