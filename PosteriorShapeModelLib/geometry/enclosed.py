"""The region that a closed curve marks out on a surface."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..errors import InputError
from .arrays import Floats, Integers, Mask, as_points, dot_rows, norm_rows
from .connectivity import patches
from .surface import Surface

_FARTHEST_CURVE = 0.25  # of the curve's own radius
_DEEPEST = 1.2  # likewise


class Undivided(InputError):
    """A curve has the same part of the surface on both its sides, as it does round a hole through a wall."""


def enclosed_by(surface: Surface, curve: ArrayLike) -> Mask:
    """The vertices on the smaller side of a closed line through the n×3 points.

    The line is followed along the surface, so it never catches the far side of a thin part.
    """
    corners = as_points(curve, "the curve's points")
    if len(corners) < 3:
        raise InputError("a closed curve needs at least three points.")
    lengths = norm_rows(np.subtract(*surface.vertices[surface.edges.T]))
    edge = float(np.median(lengths))
    radius = float(norm_rows(corners - corners.mean(axis=0)).mean())
    if (distance := np.median(surface.closest(corners).distances)) > max(_FARTHEST_CURVE * radius, edge):
        raise InputError(f"the curve lies {distance:.3g} mm from the surface; draw it on the surface.")
    line = surface.closest(_resampled(corners, edge / 2))
    fence = _joined(surface, lengths, line.places.nearest_vertices)
    labels = patches(surface, ~fence)
    beside = np.unique(surface.edges[fence[surface.edges].any(axis=1)])
    touched = np.unique(labels[beside[~fence[beside]]])
    if len(touched) < 2:
        raise Undivided("the curve does not divide the surface; draw it larger, and all round the region.")
    outside = touched[np.bincount(labels, surface.vertex_areas)[touched].argmax()]
    inside = np.isin(labels, touched) & (labels != outside)

    # The fence runs up to half an edge to either side of the line: each of its vertices goes with its own side.
    leftwards = np.cross(surface.normals_at(line.places), np.roll(line.points, -1, 0) - np.roll(line.points, 1, 0))
    nearest = cKDTree(line.points).query(surface.vertices[beside])[1]
    side = np.sign(dot_rows(surface.vertices[beside] - line.points[nearest], leftwards[nearest]))
    inside[beside[fence[beside] & (side * side[inside[beside]].sum() >= 0)]] = True
    return inside


def seen_through(curve: ArrayLike, points: Floats) -> Mask:
    """The points that lie inside a closed curve as seen square to it, and not much deeper than its radius."""
    corners = as_points(curve, "the curve's points")
    centre = corners.mean(axis=0)
    axes = np.linalg.svd(corners - centre, full_matrices=False)[2]
    ring, offsets = (corners - centre) @ axes.T, (points - centre) @ axes.T
    radius = norm_rows(ring).max()
    near = np.flatnonzero((np.abs(offsets[:, 2]) < _DEEPEST * radius) & (norm_rows(offsets[:, :2]) < radius))
    ring = _resampled(ring, radius / 20)
    rays = (ring[:, :2] - offsets[near, None, :2]) @ np.array([1, 1j])
    turns = np.angle(np.roll(rays, -1, axis=1) * rays.conj()).sum(axis=1)
    return np.isin(np.arange(len(points)), near[np.abs(turns) > np.pi])


def _resampled(corners: Floats, spacing: float) -> Floats:
    ring = np.vstack([corners, corners[:1]])
    along = np.append(0, np.cumsum(norm_rows(np.diff(ring, axis=0))))
    stops = np.linspace(0, along[-1], int(along[-1] / spacing) + 3, endpoint=False)
    return np.column_stack([np.interp(stops, along, coordinate) for coordinate in ring.T])


def _joined(surface: Surface, lengths: Floats, stops: Integers) -> Mask:
    """The vertices of a closed path along edges through the stops."""
    ends = np.vstack([surface.edges, surface.edges[:, ::-1]]).T
    graph = sparse.csr_matrix((np.tile(lengths, 2), tuple(ends)), shape=(len(surface.vertices),) * 2)
    on_path = np.zeros(len(surface.vertices), dtype=bool)
    on_path[stops] = True
    for start, end in zip(stops, np.roll(stops, -1), strict=True):
        if start == end or end in graph.indices[graph.indptr[start] : graph.indptr[start + 1]]:
            continue
        before = dijkstra(graph, indices=start, return_predecessors=True)[1]
        while (end := before[end]) >= 0:
            on_path[end] = True
    return on_path
