"""Hollows that would hold a ball."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from .arrays import Mask, dot_rows, norm_rows
from .connectivity import patches
from .surface import Surface

_RADII = np.geomspace(0.05, 0.14, 6)  # of the extent
_VOTERS = 2500
_AGREEMENT = 0.3  # of the radius, between votes for one centre
_LEAST_SHARE_OF_A_SPHERE = 0.25
_FARTHEST_FLOOR = 1.45  # radii, which takes in a hip's fossa
_MOST_SOCKETS = 4


def sockets_of(surface: Surface, extent: float) -> list[Mask]:
    """The vertices of each. Places vote for the point a radius above them, and in a socket the votes agree."""
    places = surface.random_places(_VOTERS, np.random.default_rng(0))
    points, normals = surface.positions_at(places), surface.normals_at(places)
    radii = np.repeat(_RADII * extent, _VOTERS)
    votes = np.vstack([points + radius * normals for radius in _RADII * extent])
    counts = [
        cKDTree(own).query_ball_point(own, _AGREEMENT * radius, return_length=True)
        for own, radius in zip(np.split(votes, len(_RADII)), _RADII * extent, strict=True)
    ]
    shares = np.concatenate(counts) * surface.area / _VOTERS / (4 * np.pi * radii**2)
    sockets: list[Mask] = []
    while shares.max() > _LEAST_SHARE_OF_A_SPHERE and len(sockets) < _MOST_SOCKETS:
        centre, radius = votes[shares.argmax()], radii[shares.argmax()]
        distances = norm_rows(centre - surface.vertices)
        facing = dot_rows(centre - surface.vertices, surface.normals) > 0.3 * distances
        within = facing & (distances < _FARTHEST_FLOOR * radius)
        labels = patches(surface, within)
        sockets.append(labels == np.bincount(labels, surface.vertex_areas * within).argmax())
        shares[norm_rows(votes - centre) < radius + radii] = 0
    return sockets
