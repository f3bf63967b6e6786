"""The closest-point search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Integers, dot_rows, norm_rows
from .places import Places

_QUERIES_AT_ONCE = 2048
_TRIANGLES_AT_ONCE = 8192
_MOST_STEPS = 4
_MOST_TRIANGLES_AT_A_VERTEX = 12
_MOST_SAMPLES_ALONG_AN_EDGE = 64


@dataclass(frozen=True, eq=False)
class Closest:
    """For each query: the closest place, its position, its triangle's number and the distance."""

    places: Places
    points: Floats
    triangles: Integers
    distances: Floats


class Locator:
    """Finds the triangles near a point with a k-d tree, then the exact closest point among them.

    Large triangles get several samples in the tree, and an answer on an edge walks on to the
    neighbouring triangles, so that uneven meshes are searched as well as even ones.
    """

    def __init__(self, vertices: Floats, triangles: Integers) -> None:
        from scipy.spatial import cKDTree  # half a second of import that landmarks alone never need

        self._triangles = triangles
        self._corners = vertices[triangles]
        samples, self._owners = _samples_on(self._corners)
        self._tree = cKDTree(samples, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _fans(self) -> tuple[Integers, Integers, Integers]:
        """The triangles around each vertex, one vertex after another, with each one's start and count."""
        counts = np.bincount(self._triangles.ravel())
        return np.argsort(self._triangles.ravel(), kind="stable") // 3, np.cumsum(counts) - counts, counts

    def closest(self, points: Floats, candidates: int) -> Closest:
        candidates = min(candidates, len(self._owners))
        triangles = np.empty(len(points), dtype=np.int64)
        weights = np.empty((len(points), 3))
        for start in range(0, len(points), _QUERIES_AT_ONCE):
            batch = slice(start, start + _QUERIES_AT_ONCE)
            near = self._owners[self._tree.query(points[batch], k=candidates)[1].reshape(-1, candidates)]
            triangles[batch], weights[batch], squared = self._best_of(points[batch], near)
            if candidates > 2:
                self._walk(points[batch], triangles[batch], weights[batch], squared)
        found = np.einsum("nk,nkd->nd", weights, self._corners[triangles])
        return Closest(Places(self._triangles[triangles], weights), found, triangles, norm_rows(points - found))

    def _best_of(self, points: Floats, near: Integers) -> tuple[Integers, Floats, Floats]:
        options, squared = _closest_on_triangles(points[:, None], self._corners[near])
        best = np.arange(len(near)), squared.argmin(axis=1)
        return near[best], options[best], squared[best]

    def _walk(self, points: Floats, triangles: Integers, weights: Floats, squared: Floats) -> None:
        """Improve, in place, the answers that lie on an edge."""
        fans, starts, counts = self._fans
        walking = np.arange(len(points))
        for _ in range(_MOST_STEPS):
            walking = walking[weights[walking].min(axis=1) < 1e-12]
            if not len(walking):
                return
            vertices = self._triangles[triangles[walking], weights[walking].argmax(axis=1)]
            slots = np.arange(min(counts[vertices].max(), _MOST_TRIANGLES_AT_A_VERTEX))
            around = fans[starts[vertices, None] + slots % counts[vertices, None]]
            found = self._best_of(points[walking], around)
            better = found[2] < squared[walking] * (1 - 1e-9)
            walking = walking[better]
            triangles[walking], weights[walking], squared[walking] = (part[better] for part in found)


def plane_weights(points: Floats, corners: Floats) -> Floats:
    """Barycentric weights of each point's foot in its triangle's plane; negative outside."""
    ab, ac = corners[..., 1, :] - corners[..., 0, :], corners[..., 2, :] - corners[..., 0, :]
    offset = points - corners[..., 0, :]
    v, w = _solve_plane(
        dot_rows(ab, ab), dot_rows(ab, ac), dot_rows(ac, ac), dot_rows(ab, offset), dot_rows(ac, offset)
    )
    return np.stack([1 - v - w, v, w], axis=-1)


def _solve_plane(bb: Floats, bc: Floats, cc: Floats, pb: Floats, pc: Floats) -> tuple[Floats, Floats]:
    determinant = bb * cc - bc * bc
    scale = 1 / np.where(determinant > 1e-12 * bb * cc, determinant, np.inf)
    return (cc * pb - bc * pc) * scale, (bb * pc - bc * pb) * scale


def _closest_on_triangles(points: Floats, corners: Floats) -> tuple[Floats, Floats]:
    """Weights and squared distance: the best of the foot in the plane and the three edges."""
    ab, ac = corners[..., 1, :] - corners[..., 0, :], corners[..., 2, :] - corners[..., 0, :]
    offset = points - corners[..., 0, :]
    bb, bc, cc = dot_rows(ab, ab), dot_rows(ab, ac), dot_rows(ac, ac)
    pb, pc = dot_rows(ab, offset), dot_rows(ac, offset)

    def excess(v: Floats | float, w: Floats | float) -> Floats:
        return v * (v * bb + 2 * (w * bc - pb)) + w * (w * cc - 2 * pc)

    def along(projection: Floats, squared_length: Floats) -> Floats:
        return np.clip(projection / np.where(squared_length > 0, squared_length, np.inf), 0, 1)

    v, w = _solve_plane(bb, bc, cc, pb, pc)
    least = np.where((v >= 0) & (w >= 0) & (v + w <= 1), excess(v, w), np.inf)
    on_far_edge = along(pc - pb + bb - bc, bb - 2 * bc + cc)
    edges: list[tuple[Floats | float, Floats | float]] = [
        (along(pb, bb), 0.0),
        (0.0, along(pc, cc)),
        (1 - on_far_edge, on_far_edge),
    ]
    for edge_v, edge_w in edges:
        value = excess(edge_v, edge_w)
        better = value < least
        v, w, least = np.where(better, edge_v, v), np.where(better, edge_w, w), np.minimum(value, least)
    return np.stack([1 - v - w, v, w], axis=-1), least + dot_rows(offset, offset)


def _samples_on(corners: Floats) -> tuple[Floats, Integers]:
    """Each triangle's centroid, and rows of points across the long ones, with their triangles."""
    lengths = np.column_stack([norm_rows(corners[:, (side + 1) % 3] - corners[:, side]) for side in range(3)])
    longest = lengths.max(axis=1)
    spacing = max(1.25 * float(np.median(longest)), 1e-12)
    samples, owners = [corners.mean(axis=1)], [np.arange(len(corners))]

    def steps_along(length: Floats) -> Integers:
        return np.clip(np.ceil(length / spacing), 1, _MOST_SAMPLES_ALONG_AN_EDGE).astype(np.int64)

    all_long = np.flatnonzero((longest > spacing) | (lengths.min(axis=1) < 0.25 * longest))
    for first in range(0, len(all_long), _TRIANGLES_AT_ONCE):
        long = all_long[first : first + _TRIANGLES_AT_ONCE]
        base = lengths[long].argmin(axis=1)
        start, end, apex = (corners[long, (base + step) % 3] for step in range(3))
        width = end - start
        rows = np.maximum(steps_along(longest[long]) + 1, 4)
        of_row, height = _spread(rows)
        of_sample, across = _spread(steps_along(1.5 * lengths[long, base][of_row] * (1 - height)))
        owner, height = of_row[of_sample], height[of_sample, None]
        samples.append((start[owner] + across[:, None] * width[owner]) * (1 - height) + height * apex[owner])
        owners.append(long[owner])
    return np.concatenate(samples), np.concatenate(owners)


def _spread(counts: Integers) -> tuple[Integers, Floats]:
    """For each count, that many fractions evenly inside (0, 1), with the count's index."""
    owner = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    return owner, (rank + 0.5) / counts[owner]
