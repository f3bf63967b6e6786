"""The closest-point search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Integers, counting_from, dot_rows, norm_rows
from .places import Places

_QUERIES_AT_ONCE = 1024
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

        self._vertices, self._triangles = vertices, triangles
        # Coordinates come first in every array, so that each operation runs along memory.
        self._corners = np.ascontiguousarray(vertices.T).take(triangles.T, axis=1)
        samples, self._owners = _samples_on(self._corners)
        self._tree = cKDTree(samples, leafsize=32, balanced_tree=False)

    @cached_property
    def _fans(self) -> tuple[Integers, Integers, Integers]:
        """The triangles around each vertex, one vertex after another, with each one's start and count."""
        counts = np.bincount(self._triangles.ravel())
        owners = np.sort(self._triangles.ravel() * len(self._triangles) + np.arange(self._triangles.size) // 3)
        return owners % len(self._triangles), np.cumsum(counts) - counts, counts

    def closest(self, points: Floats, candidates: int) -> Closest:
        candidates = min(candidates, len(self._owners))
        triangles = np.empty(len(points), dtype=np.int64)
        weights = np.empty((len(points), 3))
        for start in range(0, len(points), _QUERIES_AT_ONCE):
            batch = slice(start, start + _QUERIES_AT_ONCE)
            near = self._owners.take(self._tree.query(points[batch], k=candidates)[1].reshape(-1, candidates).T)
            triangles[batch], weights[batch], squared = self._best_of(points[batch], near)
            if candidates > 2:
                self._walk(points[batch], triangles[batch], weights[batch], squared)
        places = Places(self._triangles.take(triangles, axis=0), weights)
        found = places.interpolate(self._vertices)
        return Closest(places, found, triangles, norm_rows(points - found))

    def _best_of(self, points: Floats, near: Integers) -> tuple[Integers, Floats, Floats]:
        """Of the k×n triangles `near` the points: the closest, the weights in it and the squared distance."""
        a, ab, ac = self._corners.take(near, axis=2).swapaxes(0, 1)
        ab -= a
        ac -= a
        offset = np.subtract(points.T[:, None], a, out=a)
        pairs = (ab, ab), (ab, ac), (ac, ac), (ab, offset), (ac, offset), (offset, offset)
        *products, from_corner = (np.einsum("dkn,dkn->kn", first, second) for first, second in pairs)
        v, w, squared = _options(*products)
        squared += from_corner
        best = squared.reshape(-1, len(points)).argmin(axis=0) * len(points) + np.arange(len(points))
        v, w = v.take(best), w.take(best)
        return near.take(best, mode="wrap"), np.column_stack([1 - v - w, v, w]), squared.take(best)

    def _walk(self, points: Floats, triangles: Integers, weights: Floats, squared: Floats) -> None:
        """Improve, in place, the answers that lie on an edge."""
        fans, starts, counts = self._fans
        walking = np.arange(len(points))
        for _ in range(_MOST_STEPS):
            walking = walking[weights.T.take(walking, axis=1).min(axis=0) < 1e-12]
            if not len(walking):
                return
            vertices = self._triangles[triangles[walking], weights[walking].argmax(axis=1)]
            slots = np.arange(min(counts[vertices].max(), _MOST_TRIANGLES_AT_A_VERTEX))[:, None]
            around = fans.take(starts[vertices] + np.minimum(slots, counts[vertices] - 1))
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


def _options(bb: Floats, bc: Floats, cc: Floats, pb: Floats, pc: Floats) -> tuple[Floats, Floats, Floats]:
    """The foot in the plane and the closest point of each edge, from the products of the edges b, c and the offset p.

    Returns the weights of the second and third corner, and the squared distance less that from the first corner.
    """
    v, w = np.zeros((2, 4, *bb.shape))
    v[0], w[0] = _solve_plane(bb, bc, cc, pb, pc)
    projections, squares = np.array([pb, pc, pc - pb + bb - bc]), np.array([bb, cc, bb - 2 * bc + cc])
    along = (projections / np.maximum(squares, 1e-200)).clip(0, 1)
    v[1], w[2:], v[3] = along[0], along[1:], 1 - along[2]
    excess = np.empty_like(v)
    inside = (v[0] >= 0) & (w[0] >= 0) & (v[0] + w[0] <= 1)
    excess[0] = np.where(inside, v[0] * (v[0] * bb + 2 * (w[0] * bc - pb)) + w[0] * (w[0] * cc - 2 * pc), np.inf)
    np.multiply(along, along * squares - 2 * projections, out=excess[1:])
    excess[3] += bb - 2 * pb
    return v, w, excess


def _samples_on(corners: Floats) -> tuple[Floats, Integers]:
    """Each triangle's centroid, and rows of points across the long ones, with their triangles. `corners` is 3×3×M."""
    sides = (corners[:, (side + 1) % 3] - corners[:, side] for side in range(3))
    lengths = np.sqrt([np.einsum("dm,dm->m", side, side) for side in sides]).T
    longest = lengths.max(axis=1)
    spacing = max(1.25 * float(np.median(longest)), 1e-12)
    samples, owners = [corners.mean(axis=1).T], [np.arange(len(lengths))]

    def steps_along(length: Floats) -> Integers:
        return np.clip(np.ceil(length / spacing), 1, _MOST_SAMPLES_ALONG_AN_EDGE).astype(np.int64)

    all_long = np.flatnonzero((longest > spacing) | (lengths.min(axis=1) < 0.25 * longest))
    for first in range(0, len(all_long), _TRIANGLES_AT_ONCE):
        long = all_long[first : first + _TRIANGLES_AT_ONCE]
        base = lengths[long].argmin(axis=1)
        start, end, apex = (corners[:, (base + step) % 3, long].T for step in range(3))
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
    return owner, (counting_from(0 * counts, counts) + 0.5) / counts[owner]
