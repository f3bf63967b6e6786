"""What lies between a healthy surface and a patient's bone, as solids that can be printed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ..errors import InputError
from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.connectivity import averaging, groups, island_numbers, with_triangles
from ..geometry.fields import depths_on, dilated, fullness, grid_around, inside_of, level_surface, part_in, voxels_at
from ..geometry.surface import Surface
from ..geometry.volume import Volume, bounding_box
from ..thresholds import Solids

_VOXELS_ACROSS = 190  # the geometric mean of the model's extent and the root of the face's area
_COARSEST_VOXEL_MM = 1.0  # unless the grid would be too large
_MOST_VOXELS = 6e6
_STEEPNESS = 6.0  # of the rim's field against the depths', so that it leaves the faces alone
_SEAT_POINTS = 6000
_SEATING_ROUNDS = 3


@dataclass(frozen=True)
class Printing:
    """clearance_mm: the gap between the solid to add and the bone.

    least_thickness_mm: a ball of this diameter fits everywhere in a solid. None is 1 mm, or less on a tiny bone.
    """

    clearance_mm: float = 0.0
    least_thickness_mm: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("clearance", self.clearance_mm), ("least thickness", self.least_thickness_mm or 0)):
            if not 0 <= value <= Solids.largest_option_mm:
                raise InputError(f"the {name} must be between 0 and {Solids.largest_option_mm:g} mm, not {value:g}.")

    def thickness_on(self, extent: float) -> float:
        usual = min(Solids.thickness_mm, Solids.thickness * extent)
        return usual if self.least_thickness_mm is None else self.least_thickness_mm


@dataclass(frozen=True, eq=False)
class Bone:
    """The patient's bone as a solid. Each surface is closed, and may be several that overlap.

    outline: with the marrow cavity plugged, or a solid would fill it.
    scanned: as it was scanned, if that is another surface. No solid enters either.
    foreign: a part of it that is to be taken out whole, such as cement.
    """

    outline: Surface
    scanned: Surface | None = None
    foreign: Surface | None = None

    @property
    def surfaces(self) -> list[Surface]:
        return [self.outline] if self.scanned is None else [self.outline, self.scanned]

    def cutter(self, overhang_mm: float) -> Surface | None:
        """The foreign part, standing proud wherever it reaches the surface, so that it leaves no skin behind."""
        if self.foreign is None:
            return None
        found, points = self.outline.closest(self.foreign.vertices, 2), self.foreign.vertices.copy()
        normals, flush_mm = self.outline.normals_at(found.places), Solids.flush * np.sqrt(self.outline.area)
        flush = dot_rows(points - found.points, normals) > -flush_mm
        flush &= dot_rows(normals, self.foreign.normals) > 0
        points[flush] = (found.points + overhang_mm * normals)[flush]
        return self.foreign.with_vertices(points)


def heights_above(points: Floats, surfaces: list[Surface], cutter: Surface | None) -> Floats:
    """Over what lies inside any of the surfaces and outside the cutter."""
    heights = np.min([surface.signed_distances(points) for surface in surfaces], axis=0)
    return heights if cutter is None else np.maximum(heights, -cutter.signed_distances(points))


@dataclass(frozen=True, eq=False)
class Between:
    """What lies inside `outer` and outside `inner`, which are depths on the grid, as far as it is in the `zone`."""

    grid: Volume
    outer: Floats
    inner: Floats
    zone: Mask

    @property
    def voxel_mm(self) -> float:
        return float(self.grid.spacing[0])

    @cached_property
    def volume_mm3(self) -> float:
        """All of it, however thin."""
        outer, inner = (fullness(depths[self.zone], self.voxel_mm) for depths in (self.outer, self.inner))
        return float(np.maximum(outer - inner, 0).sum(dtype=float) * self.voxel_mm**3)

    def is_bounded_at(self, points: Floats) -> Mask:
        """Which points of the two surfaces lie on it, and not just near it."""
        indices = np.round(self.grid.to_index(points)).astype(int)
        within = np.asarray(((indices >= 0) & (indices < self.grid.shape)).all(axis=1))
        at = tuple(indices[within].T)
        within[within] = self.zone[at] & (self.outer[at] - self.inner[at] > 0)
        return within

    def solid(self, clearance_mm: float, thickness_mm: float) -> Surface | None:
        """All that a ball of the thickness sweeps, as it rolls wherever the neighbourhood is as thick on average.

        The ball alone would follow every ripple of a thin wedge, and leave a ragged rim.
        """
        voxel, radius = self.voxel_mm, thickness_mm / 2
        depths = np.where(self.zone, np.minimum(self.outer, -self.inner - np.float32(clearance_mm)), -2 * voxel)
        if depths.max() <= radius:
            return None
        sheet_mm = thickness_mm + voxel  # a thinner sheet's core would fall between the voxels
        blur_mm = Solids.rim_smoothing * sheet_mm
        around = ndimage.gaussian_filter(fullness(depths, voxel), blur_mm / voxel, mode="constant", truncate=2.5)
        core = np.minimum(
            depths - radius, _STEEPNESS * blur_mm * (around - math.erf(sheet_mm / blur_mm / math.sqrt(8)))
        )
        if core.max() <= 0:
            return None
        centres, swept = level_surface(self.grid, core), np.where(core > 0, depths, np.float32(-2 * voxel))
        shell = np.nonzero(dilated(core > 0, int(radius / voxel) + 2) & (core <= 0) & (depths > -1.5 * voxel))
        distances = centres.closest(self.grid.to_lps(np.column_stack(shell)), 2).distances
        swept[shell] = np.minimum(depths[shell], radius + Solids.slack * voxel - distances)
        return level_surface(self.grid, swept)


@dataclass(frozen=True, eq=False)
class Site:
    """One place where the two differ, on a grid of its own. `face` is its part of the healthy shape's vertices."""

    face: Mask
    lacking: Between
    excess: Between
    bone: list[Surface]
    cutter: Surface | None

    def to_add(self, clearance_mm: float, thickness_mm: float) -> Surface | None:
        """Between its voxels the contour may cut a ridge of the bone, so it is backed off from those."""
        if (solid := self.lacking.solid(clearance_mm, thickness_mm)) is None:
            return None
        grid, smooth = self.lacking.grid, averaging(solid)
        near = ndimage.map_coordinates(self.lacking.inner, grid.to_index(solid.vertices).T, order=1)
        tried = near > -clearance_mm - self.lacking.voxel_mm / 2
        for _ in range(_SEATING_ROUNDS if self.bone else 0):
            triangles = solid.triangles[tried[solid.triangles].all(axis=1)]
            points = np.vstack([solid.vertices[tried], solid.vertices[triangles].mean(axis=1)])
            intrusions = (clearance_mm - heights_above(points, self.bone, self.cutter)).clip(0, grid.spacing[0] / 2)
            retreat = np.zeros(len(tried))
            retreat[tried] = intrusions[: tried.sum()]
            np.maximum.at(retreat, triangles, intrusions[tried.sum() :, None])
            solid = solid.displaced(-retreat[:, None] * (smooth @ solid.normals))
            tried = smooth @ (retreat > self.lacking.voxel_mm / 20) > 0
            if not tried.any():
                break
        return solid


def clusters(healthy: Surface, bone: Bone, face: Mask, extent: float) -> Iterator[tuple[Mask, Floats]]:
    """Parts of the face that touch each other or one seat, each with points of that seat."""
    surfaces = [bone.outline] if bone.foreign is None else [bone.outline, bone.foreign]
    seat = np.vstack([surface.scattered_points(_SEAT_POINTS) for surface in surfaces])
    seat = seat[healthy.closest(seat, 1).distances > Solids.flush * extent]
    link_mm = max(Solids.linked * extent, 2 * np.sqrt(bone.outline.area / _SEAT_POINTS))
    points, count = np.vstack([healthy.vertices[face], seat]), face.sum()
    _, first, cell_of = np.unique(np.floor(2 * points / link_mm), axis=0, return_index=True, return_inverse=True)
    pairs = cKDTree(points[first]).query_pairs(1.5 * link_mm, output_type="ndarray")
    labels = groups(len(first), *pairs.T)[cell_of.ravel()]
    for label in np.unique(labels[:count]):
        chosen = face.copy()
        chosen[face] = labels[:count] == label
        yield chosen, seat[labels[count:] == label]


def site_at(
    whole: Surface, bone: Bone, healthy: Surface, chosen: Mask, seat: Floats, extent: float, printing: Printing
) -> Site:
    """For one of the `clusters`. `whole` is the healthy shape, closed. The depths reach as far as `printing` needs."""
    face = with_triangles(healthy, healthy.triangles[chosen[healthy.triangles].any(axis=1)])
    voxel_mm = min(np.sqrt(max(np.sqrt(face.area), extent / 10) * extent) / _VOXELS_ACROSS, _COARSEST_VOXEL_MM)
    grid = grid_around(np.vstack([face.vertices, seat]), voxel_mm, Solids.linked * extent + 4 * voxel_mm, _MOST_VOXELS)
    voxel_mm = grid.spacing[0]
    reach_mm = printing.clearance_mm + printing.thickness_on(extent) / 2 + voxel_mm
    cutter = bone.cutter(2 * reach_mm)
    in_healthy, *in_surfaces = (inside_of(surface, grid) for surface in (whole, *bone.surfaces))
    in_bone, in_cutter = np.any(in_surfaces, axis=0), grid.voxels if cutter is None else inside_of(cutter, grid)
    at_face = dilated(voxels_at(grid, face.scattered_points(int(2 * face.area / voxel_mm**2) + 1)), 2)
    lacking = _zone(in_healthy & (in_cutter | ~in_bone), at_face)
    excess = _zone(in_surfaces[-1] & (in_cutter | ~in_healthy), at_face)
    zone = lacking | excess
    of_healthy = depths_on(grid, whole, in_healthy, zone, reach_mm)
    of_surfaces = [depths_on(grid, *each, zone, reach_mm) for each in zip(bone.surfaces, in_surfaces, strict=True)]
    uncut = np.float32(reach_mm) if cutter is None else -depths_on(grid, cutter, in_cutter, zone, reach_mm)

    def between(outer: Floats, inner: Floats, own: Mask) -> Between:
        box, shift = bounding_box(own), np.eye(4)
        shift[:3, 3] = [side.start for side in box]
        cropped = Volume(grid.voxels[box], grid.index_to_lps @ shift)
        return Between(cropped, outer[box], np.minimum(inner, uncut)[box], own[box])

    near = [part for surface in bone.surfaces if len((part := part_in(surface, grid, dilated(lacking, 2))).triangles)]
    return Site(
        chosen,
        between(of_healthy, np.max(of_surfaces, axis=0), lacking),
        between(of_surfaces[-1], of_healthy, excess),
        near,
        cutter,
    )


def _zone(differing: Mask, at_face: Mask) -> Mask:
    """The face, and each body of the voxels that reaches it. Slivers and cavities do not, and join nothing."""
    thick = differing & ~dilated(~differing)
    if not thick.any():
        return at_face
    box = bounding_box(thick)
    labels = ndimage.label(thick[box])[0]
    reached = np.bincount(labels[at_face[box]], minlength=labels.max() + 1) > 0
    thick[box] &= reached[labels]
    return at_face | dilated(thick, 4)


def without_crumbs(solid: Surface, smallest_mm3: float) -> Surface | None:
    """Without the pieces that are smaller than that, or tiny beside the largest."""
    labels = island_numbers(solid)
    first = solid.triangles[:, 0]
    volumes = np.abs(np.bincount(labels[first], dot_rows(solid.vertices[first] - solid.centroid, solid.area_vectors)))
    kept = volumes / 3 > max(smallest_mm3, Solids.crumb * volumes.max() / 3)
    return solid.subset(kept[labels]) if kept.any() else None
