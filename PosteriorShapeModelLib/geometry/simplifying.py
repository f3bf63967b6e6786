"""Fewer vertices for a surface whose thin walls and small holes an even mesh would wear away.

Edges collapse by the quadric error of Garland and Heckbert, "Surface simplification using quadric
error metrics" (1997). Each vertex remembers the planes that it stands for, so a rim stays where it
was. No collapse changes the topology.
"""

import numpy as np

from .arrays import Floats, dot_rows
from .connectivity import adjacency, sides, sum_by, twin_sides
from .remeshing import apart, collapsed, collapsible, flipped, split_to, without_turning
from .surface import Surface

_EVENNESS = 0.02  # the cost of a distance along the surface; across it, one
_SHARE_TRIED = 0.3  # of the edges, in a round
_MOST_ROUNDS = 150


def simplify(surface: Surface, vertex_count: int) -> Surface:
    """The surface must be a manifold. The count is exact, unless it is too small to carry the handles."""
    mesh = split_to(surface.with_vertices(surface.vertices - surface.centroid), vertex_count)
    quadrics, rng = _quadrics(mesh), np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        if len(mesh.vertices) <= vertex_count:
            break
        mesh, quadrics = _collapse(mesh, quadrics, len(mesh.vertices) - vertex_count, rng)
    for _ in range(4):
        mesh = flipped(mesh, flattest=0.9)
    return mesh.with_vertices(mesh.vertices + surface.centroid)


def _quadrics(mesh: Surface) -> Floats:
    """N×10: the cost of a position x is xᵀAx − 2bᵀx + c, with A's upper triangle, then b, then c."""
    count, (start, end, _) = len(mesh.vertices), sides(mesh.triangles)
    rim = np.flatnonzero(twin_sides(mesh.triangles) < 0) if mesh.boundary.any() else start[:0]
    # A plane that stands on each open edge holds that edge in place.
    walls = np.cross(mesh.vertices[end[rim]] - mesh.vertices[start[rim]], mesh.triangle_normals[rim // 3])
    faces, walls = _outer(mesh.triangle_normals) * mesh.triangle_areas[:, None] / 3, _outer(walls)
    forms = sum(sum_by(corners, faces, count) for corners in mesh.triangles.T)
    forms = forms + sum_by(start[rim], walls, count) + sum_by(end[rim], walls, count)
    forms[:, [0, 3, 5]] += _EVENNESS * (mesh.vertex_areas[:, None] + 1e-6 * mesh.area / count)
    pulls = _times(forms, mesh.vertices)
    return np.column_stack([forms, pulls, dot_rows(pulls, mesh.vertices)])


def _outer(vectors: Floats) -> Floats:
    return vectors[:, [0, 0, 0, 1, 1, 2]] * vectors[:, [0, 1, 2, 1, 2, 2]]


def _times(forms: Floats, vectors: Floats) -> Floats:
    (a, b, c, d, e, f), (x, y, z) = forms.T, vectors.T
    return np.column_stack([a * x + b * y + c * z, b * x + d * y + e * z, c * x + e * y + f * z])


def _cheapest(quadrics: Floats) -> tuple[Floats, Floats]:
    """The best position for each quadric, and its cost. By cofactors, which is ten times faster than `solve`."""
    a, b, c, d, e, f = quadrics[:, :6].T
    cofactors = np.array([d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b])
    determinants = a * cofactors[0] + b * cofactors[1] + c * cofactors[2]
    positions = _times(cofactors.T, quadrics[:, 6:9]) / determinants[:, None]
    return positions, quadrics[:, 9] - dot_rows(positions, quadrics[:, 6:9])


def _collapse(mesh: Surface, quadrics: Floats, most: int, rng: np.random.Generator) -> tuple[Surface, Floats]:
    """One round of cheap collapses that do not touch each other."""
    count, edges = len(mesh.vertices), mesh.edges
    parts = np.array_split(edges, len(edges) // 20_000 + 1)
    costs = np.concatenate([_cheapest(quadrics[part[:, 0]] + quadrics[part[:, 1]])[1] for part in parts])
    tried = int(_SHARE_TRIED * len(edges))
    # In random order, so that neither a slope of the costs nor a refused edge holds up its neighbours.
    ends = edges[rng.permutation(collapsible(mesh, np.argpartition(costs, tried)[:tried]))]
    ring, chosen = adjacency(mesh), []
    for _ in range(3):
        chosen.append(ends[apart(ends, count, edges)])
        near = ring @ np.bincount(chosen[-1].ravel(), minlength=count) > 0
        ends = ends[~near[ends].any(axis=1)]
    ends = np.vstack(chosen)
    merged = quadrics[ends[:, 0]] + quadrics[ends[:, 1]]
    positions, costs = _cheapest(merged)
    accepted = without_turning(mesh, ends, positions)
    accepted = accepted[np.argsort(costs[accepted], kind="stable")[:most]]
    quadrics[ends[accepted, 0]] = merged[accepted]
    return collapsed(mesh, ends[accepted], positions[accepted]), np.delete(quadrics, ends[accepted, 1], axis=0)
