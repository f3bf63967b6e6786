"""A patient's surface as even samples, so that nothing after depends on how it was meshed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import Floats, Integers, Mask, dot_rows, unit_rows
from ..geometry.cleaning import clean
from ..geometry.connectivity import groups, island_numbers, with_triangles
from ..geometry.cutting import closed, plugged
from ..geometry.faces import flat_faces, openness
from ..geometry.surface import Surface
from .solids import Bone

_SAMPLES = 5000
_MOST_SAMPLES = 30_000
_NEIGHBOURS = 9
_SMALLEST_PIECE = 0.02
_LEAST_OPENNESS = 0.12
_OPEN_FACE = 0.35
_FLATNESS = 0.12  # of the spacing


@dataclass(frozen=True, eq=False)
class SampledSurface:
    """`surface` is cleaned; the other arrays have an entry for each sample, in random order.

    normals: averaged over the neighbours, which takes voxel steps out of them.
    openness: how much of the sky the sample sees; next to none on an inner wall.
    flats: the number of the flat face that the sample is on, or −1.
    pieces: the number of its connected piece.
    marked: the user has said that it is not native bone.
    """

    surface: Surface
    points: Floats
    normals: Floats
    neighbours: Integers
    openness: Floats
    flats: Integers
    pieces: Integers
    marked: Mask

    @classmethod
    def of(cls, surface: Surface) -> SampledSurface:
        surface = clean(surface, smallest_piece=_SMALLEST_PIECE)
        scan = cls._sampled(surface, _SAMPLES)
        exposed = float(scan.exposed.mean())
        return scan if exposed > 0.7 else cls._sampled(surface, int(_SAMPLES / max(exposed, _SAMPLES / _MOST_SAMPLES)))

    @classmethod
    def _sampled(cls, surface: Surface, count: int) -> SampledSurface:
        rng = np.random.default_rng(0)
        # One sample from each equal share of the area leaves smaller gaps than chance would.
        shares = rng.permutation(np.arange(count) + 0.5) / count
        triangles = np.searchsorted(np.cumsum(surface.triangle_areas), shares * surface.area)
        corners, normals = surface.triangles[triangles], surface.triangle_normals[triangles]
        points = np.einsum("nk,nkd->nd", rng.dirichlet(np.ones(3), count), surface.vertices[corners])
        spacing = np.sqrt(surface.area / count)
        lifted = np.hstack([points, spacing * normals])
        neighbours = cKDTree(lifted).query(lifted, _NEIGHBOURS)[1]
        same_wall = dot_rows(normals[neighbours], normals[:, None]) > -0.2
        normals = unit_rows((normals[neighbours] * same_wall[..., None]).sum(axis=1))
        neighbours = np.where(same_wall, neighbours, neighbours[:, :1])
        seen = openness(surface, points, normals, spacing / 1.5)[neighbours].mean(axis=1)
        flats = np.full(count, -1)
        exposed = seen > _LEAST_OPENNESS
        flats[exposed] = flat_faces(points[exposed], normals[exposed], _FLATNESS * spacing)
        pieces = island_numbers(surface)[corners[:, 0]]
        return cls(surface, points, normals, neighbours, seen, flats, pieces, np.zeros(count, dtype=bool))

    @property
    def spacing(self) -> float:
        return float(np.sqrt(self.surface.area / len(self.points)))

    @property
    def exposed(self) -> Mask:
        return self.openness > _LEAST_OPENNESS

    def grown(self, chosen: Mask, rings: int = 1) -> Mask:
        """The chosen samples and their neighbours."""
        for _ in range(rings):
            chosen = np.asarray(chosen[self.neighbours].any(axis=1))
        return chosen

    def patches(self, chosen: Mask) -> Integers:
        """A label for each sample, equal within each connected patch of the chosen ones."""
        first, slot = np.nonzero(chosen[:, None] & chosen[self.neighbours])
        return groups(len(chosen), first, self.neighbours[first, slot])

    def in_pieces_with(self, chosen: Mask) -> Mask:
        """The samples of every piece that holds a chosen one."""
        return np.isin(self.pieces, self.pieces[chosen])

    def part(self, chosen: Mask) -> Surface:
        """The triangles that the chosen samples stand for."""
        if chosen.all():
            return self.surface
        return with_triangles(self.surface, self.surface.triangles[chosen[self._sample_of_triangle]])

    def bone(self, on_bone: Mask, lost: Mask | None = None, foreign: Surface | None = None) -> Bone:
        """The pieces with anatomy on them, as a solid. A hollow that is mostly hidden is marrow, unless `lost`."""
        own = self.in_pieces_with(on_bone)
        hollow = own & ~on_bone & (self.openness <= _OPEN_FACE) & (True if lost is None else ~lost)
        labels = self.patches(hollow)
        walls = hollow & (np.bincount(labels, ~self.exposed)[labels] > np.maximum(np.bincount(labels)[labels] / 3, 10))
        scanned = closed(self.part(own))
        return Bone(plugged(self.part(own & ~walls)), scanned, foreign) if walls.any() else Bone(scanned, None, foreign)

    @cached_property
    def _sample_of_triangle(self) -> Integers:
        surface, tree = self.surface, cKDTree(np.hstack([self.points, self.spacing * self.normals]))
        centres = surface.vertices[surface.triangles].mean(axis=1)
        return tree.query(np.hstack([centres, self.spacing * surface.triangle_normals]), eps=0.3)[1]
