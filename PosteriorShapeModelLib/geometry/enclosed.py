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
        raise InputError("the curve does not divide the surface; draw it larger, and all round the region.")
    outside = touched[np.bincount(labels, surface.vertex_areas)[touched].argmax()]
    inside = np.isin(labels, touched) & (labels != outside)

    # The fence runs up to half an edge to either side of the line: each of its vertices goes with its own side.
    leftwards = np.cross(surface.normals_at(line.places), np.roll(line.points, -1, 0) - np.roll(line.points, 1, 0))
    nearest = cKDTree(line.points).query(surface.vertices[beside])[1]
    side = np.sign(dot_rows(surface.vertices[beside] - line.points[nearest], leftwards[nearest]))
    inside[beside[fence[beside] & (side * side[inside[beside]].sum() >= 0)]] = True
    return inside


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
