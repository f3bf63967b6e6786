"""The template's mesh: of which kind, and with how many vertices."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.arrays import dot_rows
from ..geometry.remeshing import even_edge, remesh
from ..geometry.simplifying import simplify
from ..geometry.surface import Surface

VERTEX_COUNTS = (5000, 10_000, 20_000, 40_000)

_TOLERANCE = 0.0014  # the mean distance between a mesh and its scan, both ways, over the size
_THIN_SHARE = 0.15  # hip bones have up to 0.04, human skulls 0.4 and those of mice 0.8
_SAMPLES = 20_000
_POINTS = 2000


def is_thin_walled(surface: Surface) -> bool:
    """Whether much of the wall is thinner than the edges of the default mesh are long."""
    places, edge_mm = surface.random_places(_SAMPLES, np.random.default_rng(0)), even_edge(surface, VERTEX_COUNTS[0])
    points, normals = surface.positions_at(places), surface.normals_at(places)
    own, facing = points[:_POINTS], normals[:_POINTS]
    far = cKDTree(np.hstack([points, edge_mm * normals])).query(
        np.hstack([own - edge_mm / 2 * facing, -edge_mm * facing]), distance_upper_bound=edge_mm
    )[1]
    found = far < _SAMPLES
    depths = dot_rows(own[found] - points[far[found]], facing[found])
    return bool(((depths > 0) & (depths < edge_mm)).sum() > _THIN_SHARE * _POINTS)


def mesh_of(surface: Surface, vertices: int | None, *, intricate: bool) -> Surface:
    """An even mesh, or one that is `intricate` and has the fewest of `VERTEX_COUNTS` that hold the surface."""
    if not intricate:
        return remesh(surface, vertices or VERTEX_COUNTS[0])
    # More vertices than the scan has would only follow its noise.
    counts = [vertices] if vertices else [n for n in VERTEX_COUNTS if n <= max(len(surface.vertices), VERTEX_COUNTS[0])]
    mesh = simplify(surface, counts[-1])
    for count in counts[-2::-1]:
        if _misfit(coarser := simplify(mesh, count), surface) > _TOLERANCE:
            break
        mesh = coarser
    return mesh


def _misfit(mesh: Surface, surface: Surface) -> float:
    rng = np.random.default_rng(0)
    ways = (mesh, surface), (surface, mesh)
    distances = [to.closest(of.positions_at(of.random_places(_POINTS, rng)), 3).distances for of, to in ways]
    return float(np.mean(distances)) / surface.size
