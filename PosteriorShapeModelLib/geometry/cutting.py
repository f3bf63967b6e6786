"""Cutting a surface along a level, closing its openings, and making its triangles smaller."""

import numpy as np

from .arrays import Floats
from .connectivity import groups, sides, sum_by, twin_sides, with_triangles
from .surface import Surface


def clipped(surface: Surface, levels: Floats) -> Surface:
    """The part where `levels`, one for each vertex and linear in between, are positive."""
    count, above = len(levels), (levels > 0)[surface.triangles]
    crossed = above.any(axis=1) & ~above.all(axis=1)
    tip_kept = above[crossed].sum(axis=1) == 1
    first = (above[crossed] == tip_kept[:, None]).argmax(axis=1)
    tip, left, right = np.take_along_axis(surface.triangles[crossed], (first[:, None] + np.arange(3)) % 3, 1).T
    ends = np.sort(np.column_stack([tip, left, tip, right]).reshape(-1, 2), axis=1)
    keys, numbers = np.unique(ends @ [count, 1], return_inverse=True)
    a, b = np.divmod(keys, count)
    share = (levels[a] / (levels[a] - levels[b])).clip(1e-4, 1 - 1e-4)[:, None]
    vertices = np.vstack([surface.vertices, (1 - share) * surface.vertices[a] + share * surface.vertices[b]])
    on_left, on_right = count + numbers.reshape(-1, 2).T
    triangles = np.vstack(
        [
            surface.triangles[above.all(axis=1)],
            np.column_stack([tip, on_left, on_right])[tip_kept],
            np.column_stack([on_left, left, right])[~tip_kept],
            np.column_stack([on_left, right, on_right])[~tip_kept],
        ]
    )
    return with_triangles(Surface(vertices, triangles), triangles)


def closed(surface: Surface) -> Surface:
    """Each opening closed by a fan from its centre.

    A fan may overlap itself, but the overlaps cancel: the volume behind a plane opening of any outline is exact.
    """
    if (surface.edge_uses == 2).all():
        return surface
    on_rim = twin_sides(surface.triangles) < 0
    points, (start, end) = surface.vertices, (corners[on_rim] for corners in sides(surface.triangles)[:2])
    opening = np.unique(groups(len(points), start, end)[start], return_inverse=True)[1]
    centres = sum_by(opening, points[start], opening.max() + 1) / np.bincount(opening)[:, None]
    fans = np.column_stack([end, start, len(points) + opening])
    return Surface(np.vstack([points, centres]), np.vstack([surface.triangles, fans]))


def plugged(surface: Surface, rounds: int = 40) -> Surface:
    """As `closed`, with each rim drawn smooth first, since a fan from a ragged rim is pleated."""
    on_rim = twin_sides(surface.triangles) < 0
    points, (start, end) = surface.vertices.copy(), (corners[on_rim] for corners in sides(surface.triangles)[:2])
    rim, ends = np.unique(np.concatenate([start, end]), return_inverse=True)
    others = np.concatenate([end, start])
    for _ in range(rounds if len(rim) else 0):
        points[rim] = (points[rim] + sum_by(ends, points[others], len(rim))) / (1 + np.bincount(ends)[:, None])
    return closed(surface.with_vertices(points))


def subdivided(surface: Surface) -> Surface:
    """Each triangle as four. The vertices keep their numbers, and the middles of `edges` follow, on the curve."""
    count, (a, b) = len(surface.vertices), surface.edges.T
    points, normals = surface.vertices, surface.normals
    bulges = ((normals[a] - normals[b]) * (points[a] - points[b])).sum(axis=1, keepdims=True) / 16
    middles = (points[a] + points[b]) / 2 + bulges * (normals[a] + normals[b])
    start, end, _ = sides(surface.triangles)
    keys = np.minimum(start, end) * count + np.maximum(start, end)
    inner = count + np.searchsorted(a * count + b, keys).reshape(-1, 3)
    outer = np.stack([surface.triangles, inner, inner[:, [2, 0, 1]]], axis=-1).reshape(-1, 3)
    return Surface(np.vstack([points, middles]), np.vstack([outer, inner]))
