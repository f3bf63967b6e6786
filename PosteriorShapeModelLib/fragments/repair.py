"""Surfaces to take away: the whole bone with the patient's own part in it, and the piece that is missing."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.connectivity import averaging
from ..geometry.cutting import closed, subdivided
from ..geometry.surface import Surface
from ..geometry.volume import Volume, rasterise, surface_of
from .comparison import carried_on, edge_mm, heights_over
from .completion import Completion, reach_of

_MOST_VERTICES = 30_000  # before the last subdivision
_PROJECTIONS = 3

_VOXELS_ACROSS = 150  # the square root of the missing area
_MOST_VOXELS = 12e6
_SMALLEST_MISSING = 0.001  # of the area
_OPEN_FACE = 0.35


def repaired_surface(completion: Completion) -> Surface:
    """One surface that lies on the patient's where that is given, and passes smoothly into the prediction."""
    clear = ~completion.scan.grown(~completion.on_bone)  # segmenting rounds the edge of a break
    return laid_on(completion.posterior.mean, completion.scan.part(clear), reach_of(completion.posterior.prior))


def laid_on(shape: Surface, given: Surface, reach_mm: float, hidden: Mask | None = None) -> Surface:
    """`shape`, subdivided until it is as fine as `given` and laid on it, but for the `hidden` vertices."""
    hiding = np.zeros(len(shape.vertices)) if hidden is None else hidden.astype(float)
    while len(shape.vertices) <= _MOST_VERTICES and edge_mm(shape) > edge_mm(given):
        hiding = np.append(hiding, hiding[shape.edges].max(axis=1))
        shape = subdivided(shape)
    heights = heights_over(shape, given, reach_mm)
    own, smooth = heights.measured & (hiding == 0), averaging(shape)
    points = shape.vertices + carried_on(shape, heights.mm, own)[:, None] * shape.normals
    # Normals cross over a growth, and the triangles with them: ease those out along the patient's surface.
    for _ in range(_PROJECTIONS):
        folded = dot_rows(shape.with_vertices(points).triangle_normals, shape.triangle_normals) < 0.2
        eased = own & (smooth @ np.bincount(shape.triangles[folded].ravel(), minlength=len(own)) > 0)
        points[eased] = given.closest((smooth @ (smooth @ points))[eased]).points
    return shape.with_vertices(points)


def missing_piece(completion: Completion, repaired: Surface) -> Surface | None:
    """What `repaired` has and the patient has not, as a closed surface that sits on the cut or fracture faces.

    None if nothing is missing.
    """
    mean, scan = completion.posterior.mean, completion.scan
    area = float(mean.vertex_areas[completion.predicted].sum())
    if area < _SMALLEST_MISSING * mean.area:
        return None
    # Inner walls are left out, or the piece would fill the marrow cavity.
    faces = ~completion.on_bone & (scan.openness > _OPEN_FACE) & scan.in_pieces_with(completion.on_bone)
    grid = _grid_around(mean.vertices[completion.predicted], repaired, area)
    inside = rasterise(closed(repaired), grid).voxels > 0
    inside &= rasterise(closed(scan.part(completion.on_bone | faces)), grid).voxels == 0
    # Slivers between the two surfaces go, and so do cavities: a piece must reach the predicted surface.
    labels = ndimage.label(ndimage.binary_erosion(inside))[0]
    below = mean.vertices - 2.5 * grid.spacing[0] * mean.normals
    # At the rim of a cropped model the two surfaces are capped differently, and what lies between is no bone.
    lacking = completion.predicted.copy()
    lacking[mean.triangles[mean.boundary[mean.triangles].any(axis=1)]] = False
    reached = ndimage.map_coordinates(labels, grid.to_index(below).T, order=0)[lacking]
    areas = np.bincount(reached, mean.vertex_areas[lacking], labels.max() + 1)
    areas[0] = 0
    kept = (areas > max(_SMALLEST_MISSING * mean.area, 0.02 * areas.max()))[labels]
    if not kept.any():
        return None
    regrown = ndimage.binary_dilation(kept, np.ones((3, 3, 3)), iterations=3, mask=inside)
    # A voxel that touches only at a corner would become a loose speck.
    return surface_of(grid.with_voxels(ndimage.binary_propagation(kept, mask=regrown)))


def _grid_around(predicted: Floats, whole: Surface, area: float) -> Volume:
    """Along the principal axes, with room for a fracture face that dips into the given part."""
    axes = np.linalg.eigh(np.cov(whole.vertices.T))[1]
    along, everything, margin = predicted @ axes, whole.vertices @ axes, 0.2 * np.sqrt(area)
    low = np.maximum(along.min(axis=0) - margin, everything.min(axis=0))
    high = np.minimum(along.max(axis=0) + margin, everything.max(axis=0))
    voxel = max(np.sqrt(area) / _VOXELS_ACROSS, np.sqrt(whole.area) / 600, np.cbrt((high - low).prod() / _MOST_VOXELS))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes * voxel, axes @ (low - 2 * voxel)
    return Volume(np.zeros(((high - low) / voxel).astype(int) + 5, dtype=bool), matrix)
