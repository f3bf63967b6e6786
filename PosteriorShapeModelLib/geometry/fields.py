"""Solids as depths on a grid, positive inside. Solids are combined by the least or greatest of their depths."""

from __future__ import annotations

import numpy as np

from .arrays import Floats, Mask
from .connectivity import with_triangles
from .surface import Surface
from .volume import Volume, contour, rasterise, reaching_into

_CLEAR_OF_A_VOXEL = 0.02  # so that no two vertices merge when a file rounds them


def grid_around(points: Floats, voxel_mm: float, margin_mm: float, most_voxels: float) -> Volume:
    """Empty, along the points' principal axes, and coarser than asked if it would be too large."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    along = points @ axes
    low, span = along.min(axis=0) - margin_mm, np.ptp(along, axis=0) + 2 * margin_mm
    voxel_mm = max(voxel_mm, np.cbrt(span.prod() / most_voxels))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes * voxel_mm, axes @ low
    return Volume(np.zeros((span / voxel_mm).astype(int) + 2, dtype=bool), matrix)


def voxels_at(grid: Volume, points: Floats) -> Mask:
    indices, chosen = np.round(grid.to_index(points)).astype(int), np.zeros(grid.shape, dtype=bool)
    chosen[tuple(indices[((indices >= 0) & (indices < grid.shape)).all(axis=1)].T)] = True
    return chosen


def dilated(mask: Mask, steps: int = 1) -> Mask:
    """By a cube. Shifted slices take a twentieth of the time of scipy's morphology."""
    mask = mask.copy()
    for axis in list(range(3)) * steps:
        view = np.moveaxis(mask, axis, 0)
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return mask


def inside_of(surface: Surface, grid: Volume) -> Mask:
    return rasterise(surface, grid).voxels > 0


def part_in(surface: Surface, grid: Volume, zone: Mask) -> Surface:
    """The triangles that may reach into the zone's voxels. A search among them alone is quicker to set up."""
    indices = np.round(grid.to_index(surface.vertices)).astype(np.int32)
    near = reaching_into(indices, surface.triangles, grid.shape)
    corners = indices.take(surface.triangles[near].T, axis=0)
    low, is_large = corners.min(axis=0), np.ptp(corners, axis=0).max(axis=1) > 2
    near = near[is_large | dilated(zone, 2)[tuple(low.clip(0, np.subtract(grid.shape, 1)).T)]]
    return with_triangles(surface, surface.triangles[near])


def depths_on(grid: Volume, surface: Surface, inside: Mask, zone: Mask, reach_mm: float) -> Floats:
    """The surface's, up to `reach_mm` either way. Outside the `zone` only their sign is right."""
    steps = int(np.ceil(reach_mm / grid.spacing[0] - 0.25))
    band = np.argwhere(zone & dilated(inside, steps) & dilated(~inside, steps))
    depths = np.full(grid.shape, reach_mm, dtype=np.float32)
    if len(band) and len((near := part_in(surface, grid, dilated(zone, steps))).triangles):
        depths[tuple(band.T)] = np.minimum(near.closest(grid.to_lps(band), 2).distances, reach_mm)
    return np.negative(depths, out=depths, where=~inside)


def fullness(depths: Floats, voxel_mm: float) -> Floats:
    """The share of each voxel that lies inside."""
    return np.clip(0.5 + depths / np.float32(voxel_mm), 0, 1)


def level_surface(grid: Volume, depths: Floats) -> Surface:
    """Closed and outward, around the positive depths."""
    steps = depths / np.float32(grid.spacing[0])
    steps = np.where(steps > 0, np.maximum(steps, _CLEAR_OF_A_VOXEL), np.minimum(steps, -_CLEAR_OF_A_VOXEL))
    return contour(grid.with_voxels(np.clip(steps + 1.5, 0, 3)), 1.5)
