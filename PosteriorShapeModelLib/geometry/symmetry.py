"""Which place of a symmetric bone mirrors which."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..thresholds import Symmetry
from .arrays import Floats, dot_rows
from .connectivity import averaging
from .places import Places
from .rigid import Rigid, fit_rigid
from .surface import Surface
from .thinning import spread_subset

_TURN = 0.03  # of the extent: the distance that counts as much as normals one radian apart
_PROBES = 600
_STEPS = 25
_SMOOTHINGS = (64, 32, 16, 8, 4)


def mirror_places(surface: Surface) -> Places | None:
    """For each vertex, the place that its mirror image falls on. None if the surface is not symmetric."""
    extent = np.sqrt(surface.area)
    # With the normals, the two faces of a thin wall are not taken for each other.
    tree = cKDTree(np.hstack([surface.vertices, _TURN * extent * surface.normals]))

    def steps_onto(points: Floats, normals: Floats) -> Floats:
        found = tree.query(np.hstack([points, _TURN * extent * normals]))[1]
        return dot_rows(surface.vertices[found] - points, surface.normals[found])[:, None] * surface.normals[found]

    probes = spread_subset(surface.vertices, min(_PROBES, len(surface.vertices)))
    points, normals = surface.vertices[probes], surface.normals[probes]
    tries = []
    for axis in surface.principal_axes.T:
        mirror = Rigid(np.eye(3) - 2 * np.outer(axis, axis), 2 * (surface.centroid @ axis) * axis)
        for _ in range(_STEPS):
            steps = steps_onto(mirror(points), mirror.rotate(normals))
            mirror = fit_rigid(points, mirror(points) + steps, mirror=True)
        tries.append((float(surface.closest(mirror(points)).distances.mean()), mirror))
    mismatch, mirror = min(tries, key=lambda attempt: attempt[0])
    if mismatch > Symmetry.most_mismatch * extent:
        return None
    image, turned, average = mirror(surface.vertices), mirror.rotate(surface.normals), averaging(surface)
    for count in _SMOOTHINGS:
        steps = steps_onto(image, turned)
        for _ in range(count):
            steps = average @ steps
        image = image + steps
    return surface.closest(image).places
