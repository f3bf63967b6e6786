"""How far each vertex stands out from the surface around it."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..geometry.arrays import Floats, Mask
from ..geometry.connectivity import averaging
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Statistics

_CENTRES = 250
_PROBES = 1500
_BLENDED = 8
_SHADOW = 1.5  # of the reach
_VERTICES_FOR_A_ROUND = 2500  # of smoothing; it then spans about an eighth of the reach on any mesh


class Surroundings:
    """Around each of many centres, the affine motion that best explains displacements along the normals.

    People differ mostly in length, girth and bend, which are affine nearby. What is left varies
    several times less, so that a small lump or groove shows in it with far fewer people.
    """

    def __init__(self, surface: Surface) -> None:
        self.reach_mm = Statistics.reach * float(np.sqrt(surface.area))
        points = (surface.vertices - surface.centroid) / self.reach_mm
        self._points = points
        self._averaging, self._rounds = averaging(surface), round(len(points) / _VERTICES_FOR_A_ROUND)
        self._probes = spread_subset(points, min(_PROBES, len(points)))
        centres = points[self._probes[:_CENTRES]]
        self._nearness = np.exp(-np.minimum(cdist(centres, points[self._probes], "sqeuclidean"), 50))
        motions = np.column_stack([np.ones(len(points)), points])[:, :, None] * surface.normals[:, None]
        motions = motions.reshape(len(points), -1)
        self._motions = motions[self._probes]
        distances, nearest = cKDTree(centres).query(points, np.arange(min(_BLENDED, len(centres))) + 1)
        shares = (1.001 - distances / distances[:, -1:]) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        entries = (shares[:, :, None] * motions[:, None]).reshape(len(points), -1)
        columns = nearest[:, :, None] * motions.shape[1] + np.arange(motions.shape[1])
        self._blending = sparse.csr_matrix(
            (entries.ravel(), columns.ravel(), np.arange(len(points) + 1) * entries.shape[1]),
            shape=(len(points), len(centres) * motions.shape[1]),
        )

    def removed_from(self, displacements: Floats, trust: Floats | None = None) -> Floats:
        """k×N from k×N. `trust` (N) weighs each vertex's say in its neighbours' surroundings."""
        weights = self._nearness if trust is None else self._nearness * trust[self._probes]
        count = self._motions.shape[1]
        products = (self._motions[:, :, None] * self._motions[:, None]).reshape(len(self._probes), -1)
        systems = (weights @ products).reshape(-1, count, count)
        # A flat or round patch does not show every motion.
        systems += 1e-8 * weights.sum(axis=1)[:, None, None] * np.eye(count)
        pulls = self._motions[:, :, None] * displacements.T[self._probes, None]
        fitted = np.linalg.solve(systems, (weights @ pulls.reshape(len(pulls), -1)).reshape(len(weights), count, -1))
        left = displacements.T - self._blending @ fitted.reshape(-1, len(displacements))
        for _ in range(self._rounds):  # single vertices are rough
            left = self._averaging @ left
        return left.T

    def overshadowed(self, heights: Floats, marked: Mask) -> Mask:
        """The marked vertices near a marked one that stands out farther, and the other way."""
        own, result = np.flatnonzero(marked), np.zeros_like(marked)
        rivals = own[:: len(own) // _PROBES + 1]
        for part in np.array_split(own, len(own) // _PROBES + 1):
            near = cdist(self._points[part], self._points[rivals]) < _SHADOW
            result[part] = (near & (-heights[part, None] * heights[rivals] > heights[part, None] ** 2)).any(axis=1)
        return result
