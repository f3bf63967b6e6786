"""Parts of a segmented surface that are not the object's own outside: inner walls and flat cuts."""

import numpy as np

from .arrays import Floats, Integers, unit_rows
from .surface import Surface

_RAYS = 12
_WIDEST_RAY = np.radians(65)
_MOST_CELLS_ALONG = 400
_WALL_SAMPLES_IN_A_CELL = 10
_MOST_WALL_SAMPLES = 600_000

_PLANES_TRIED = 300
_SMALLEST_FLAT = 0.008  # of the points
_FLAT_SHARE = 0.75


def tangents(normals: Floats) -> tuple[Floats, Floats]:
    """Two unit vectors that make a right-handed frame with each normal."""
    first = unit_rows(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return first, np.cross(normals, first)


def evenly_round(count: int) -> Floats:
    """Unit vectors that are spread evenly, as a sunflower's seeds are."""
    heights, turns = 1 - (2 * np.arange(count) + 1) / count, 2.4 * np.arange(count)
    return np.column_stack([np.sqrt(1 - heights**2) * np.cos(turns), np.sqrt(1 - heights**2) * np.sin(turns), heights])


def openness(surface: Surface, points: Floats, normals: Floats, cell_mm: float) -> Floats:
    """For points on the surface, the share of rays around the normal that meet no other part of it."""
    low, span = surface.vertices.min(axis=0), np.ptp(surface.vertices, axis=0)
    cell_mm = max(cell_mm, span.max() / _MOST_CELLS_ALONG)
    shape = (span / cell_mm).astype(np.int64) + 1
    count = min(int(_WALL_SAMPLES_IN_A_CELL * surface.area / cell_mm**2), _MOST_WALL_SAMPLES)
    on_walls = surface.scattered_points(count)
    walls = np.zeros(shape, dtype=bool)
    walls[tuple(((on_walls - low) / cell_mm).astype(np.int64).clip(0, shape - 1).T)] = True

    numbers = np.arange(_RAYS)
    tilts, turns = _WIDEST_RAY * np.sqrt((numbers + 0.5) / _RAYS), 2.4 * numbers  # a sunflower's seeds
    local = np.column_stack([np.sin(tilts) * np.cos(turns), np.sin(tilts) * np.sin(turns), np.cos(tilts)])
    steps = (local @ np.stack([*tangents(normals), normals], axis=1)).reshape(-1, 3).T.astype(np.float32)
    # Rays start clear of the cells of their own wall, which would also hide a gap of that width.
    at = np.repeat((points - low) / cell_mm + 1.5 * normals, _RAYS, axis=0).T.astype(np.float32)
    flying, escaped = np.arange(steps.shape[1]), np.zeros(steps.shape[1], dtype=bool)
    while len(flying):
        at += steps
        outside = ((at < 0) | (at >= shape[:, None])).any(axis=0)
        escaped[flying[outside]] = True
        going = ~outside & ~walls.take(np.ravel_multi_index(at.astype(np.int32), shape, mode="clip"))
        at, steps, flying = at.compress(going, axis=1), steps.compress(going, axis=1), flying[going]
    return escaped.reshape(-1, _RAYS).mean(axis=1)


def flat_faces(points: Floats, normals: Floats, tolerance_mm: float) -> Integers:
    """For points spread by area, in random order: the number of the flat face that each is on, or −1.

    On a curved surface, a layer four times as thick holds twice the area or more. On a flat one it holds no more.
    """
    faces = np.full(len(points), -1)
    fewest = max(_SMALLEST_FLAT * len(points), 10)
    centred = points - points.mean(axis=0) if len(points) else points
    lifted, facing = np.array([*centred.T, np.ones(len(points))]), np.array(normals.T, order="C")
    for seed in range(min(_PLANES_TRIED, len(points))):
        if faces[seed] >= 0:
            continue
        centre, axis = centred[seed], normals[seed]
        alike = np.flatnonzero(axis @ facing > 0.9)
        own = lifted.take(alike, axis=1)
        for slack in (3, 2, 1):
            level = own.compress(np.abs(axis @ own[:3] - axis @ centre) < slack * tolerance_mm, axis=1)
            if (count := level.shape[1]) < fewest:
                break
            moments = level @ level.T / count
            centre = moments[3, :3]
            axis = np.linalg.eigh(moments[:3, :3] - centre[:, None] * centre)[1][:, 0]
        else:
            layer = alike[np.abs(axis @ own[:3] - axis @ centre) < 4 * tolerance_mm]
            if count > _FLAT_SHARE * len(layer):
                faces[layer], facing[:, layer] = faces.max() + 1, 0
    return faces
