"""Remeshing to a given number of vertices, by splitting, collapsing and flipping edges.

After Botsch and Kobbelt, "A remeshing approach to multiresolution modeling" (2004), with edits that
do not touch each other done at once. No edit changes the topology.
"""

from collections.abc import Callable

import numpy as np

from .arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from .connectivity import adjacency, sides, sum_by, twin_sides, with_triangles
from .surface import Surface

_PASSES = 6
_MOST_ROUNDS = 100


def remesh(surface: Surface, vertex_count: int) -> Surface:
    """Nearly equilateral triangles of one size, so that a mean over the vertices is a mean over the area.

    The surface must be a manifold (see `cleaning.clean`). The count is exact, unless it is too small
    to carry the surface's handles and thin parts.
    """
    mesh, edge_mm = surface, even_edge(surface, vertex_count)
    for done in range(_PASSES):
        mesh = _repeat(_collapse, _repeat(_split, mesh, 1.4 * edge_mm), 0.7 * edge_mm)
        edge_mm *= np.sqrt(len(mesh.vertices) / vertex_count)
        if done >= _PASSES - 2:
            mesh = _repeat(_split, _repeat(_collapse, mesh, np.inf, vertex_count), 0.0, vertex_count)
        for _ in range(3):
            mesh = _relax(flipped(flipped(mesh)))
        mesh = mesh.with_vertices(surface.closest(mesh.vertices).points)
    return flipped(mesh)


def split_to(surface: Surface, vertex_count: int) -> Surface:
    """The same surface with at least that many vertices, and no edge much longer than an even mesh of them has."""
    return _repeat(_split, _repeat(_split, surface, 1.4 * even_edge(surface, vertex_count)), 0.0, vertex_count)


def even_edge(surface: Surface, vertex_count: int) -> float:
    """The length in mm of the edges of an even mesh."""
    return float(np.sqrt(surface.area / (np.sqrt(0.75) * vertex_count)))


def _repeat(
    edit: Callable[[Surface, float, int], Surface], mesh: Surface, limit_mm: float, stop_at: int | None = None
) -> Surface:
    """Edit until hardly an edge is past the limit, or until there are `stop_at` vertices."""
    for _ in range(_MOST_ROUNDS):
        before = len(mesh.vertices)
        most = 3 * before if stop_at is None else (stop_at - before) * (1 if edit is _split else -1)
        if most <= 0:
            break
        mesh = edit(mesh, limit_mm, most)
        if abs(len(mesh.vertices) - before) <= (0.003 * before if stop_at is None else 0):
            break
    return mesh


def apart(touched: Integers, count: int, reach: Integers | None = None) -> Mask:
    """Of edits in order of urgency, each a row of what it touches, those with no earlier rival.

    With `reach`, pairs of neighbours, edits that touch neighbours are rivals too.
    """
    rank = np.arange(len(touched))
    earliest = np.full(count, len(touched))
    np.minimum.at(earliest, touched.ravel(), np.repeat(rank, touched.shape[1]))
    if reach is not None:
        np.minimum.at(earliest, reach.ravel(), earliest[reach[:, ::-1].ravel()])
    return (earliest[touched] == rank[:, None]).all(axis=1)


def _split(mesh: Surface, limit_mm: float, most: int) -> Surface:
    start, end, across = sides(mesh.triangles)
    twins, lengths = twin_sides(mesh.triangles), norm_rows(mesh.vertices[end] - mesh.vertices[start])
    long = np.flatnonzero((lengths > limit_mm) & (twins < np.arange(len(twins))))
    long = long[np.argsort(-lengths[long], kind="stable")][:most]
    pairs = np.column_stack([long, np.where(twins[long] < 0, long, twins[long])])
    long = long[apart(pairs // 3, len(mesh.triangles))]
    middles = len(mesh.vertices) + np.arange(len(long))
    inner = twins[long] >= 0
    cut, middles = np.concatenate([long, twins[long][inner]]), np.concatenate([middles, middles[inner]])
    triangles = mesh.triangles.copy()
    triangles[cut // 3] = np.column_stack([start[cut], middles, across[cut]])
    triangles = np.vstack([triangles, np.column_stack([middles, end[cut], across[cut]])])
    return Surface(np.vstack([mesh.vertices, (mesh.vertices[start[long]] + mesh.vertices[end[long]]) / 2]), triangles)


def _collapse(mesh: Surface, limit_mm: float, most: int) -> Surface:
    count = len(mesh.vertices)
    lengths = norm_rows(np.subtract(*mesh.vertices[mesh.edges.T]))
    short = collapsible(mesh, np.flatnonzero(lengths < limit_mm))
    # Shuffled a little, so that neither a regular grid nor a refused edge holds up its neighbours.
    urgency = lengths[short] * np.random.default_rng(count).uniform(1, 1.5, len(short))
    ends = mesh.edges[short[np.argsort(urgency, kind="stable")]][: 4 * most + 20]
    ends = ends[apart(ends, count, mesh.edges)]
    pull = 1 + 1e6 * mesh.boundary[ends][..., None]
    middles = (mesh.vertices[ends] * pull).sum(axis=1) / pull.sum(axis=1)
    accepted = without_turning(mesh, ends, middles)[:most]
    return collapsed(mesh, ends[accepted], middles[accepted])


def collapsible(mesh: Surface, edges: Integers) -> Integers:
    """Those of the numbered edges whose collapse keeps the topology."""
    edges = edges[(mesh.edge_uses[edges] == 1) | ~mesh.boundary[mesh.edges[edges]].all(axis=1)]
    # The ends may share no neighbour but those across the edge, or the surface would be pinched.
    ring = adjacency(mesh)
    shared = np.diff(ring[mesh.edges[edges, 0]].multiply(ring[mesh.edges[edges, 1]]).indptr)
    valences = np.diff(ring.indptr)[mesh.edges[edges]].sum(axis=1)
    return edges[(shared == mesh.edge_uses[edges]) & (valences > 2 + 2 * shared)]


def without_turning(mesh: Surface, ends: Integers, positions: Floats) -> Integers:
    """Which of the collapses, of each pair of `ends` into its position, turn no triangle over."""
    moved, edit_of = mesh.vertices.copy(), np.full(len(mesh.vertices), -1)
    moved[ends], edit_of[ends] = positions[:, None], np.arange(len(ends))[:, None]
    edits = edit_of[mesh.triangles]
    bent = (edits >= 0).sum(axis=1) == 1
    turned = dot_rows(Surface(moved, mesh.triangles[bent]).triangle_normals, mesh.triangle_normals[bent]) < 0.2
    return np.setdiff1d(np.arange(len(ends)), edits[bent][turned].max(axis=1))


def collapsed(mesh: Surface, ends: Integers, positions: Floats) -> Surface:
    """The first of each pair of `ends` moves to its position, and the second goes."""
    moved, renamed = mesh.vertices.copy(), np.arange(len(mesh.vertices))
    moved[ends[:, 0]], renamed[ends[:, 1]] = positions, ends[:, 0]
    triangles = renamed[mesh.triangles]
    triangles = triangles[(triangles != triangles[:, [1, 2, 0]]).all(axis=1)]
    return with_triangles(mesh.with_vertices(moved), triangles)


def flipped(mesh: Surface, flattest: float = -1.0) -> Surface:
    """One round towards the Delaunay triangulation, at edges whose triangles' normals agree to `flattest`."""
    start, end, across = sides(mesh.triangles)
    twins, points = twin_sides(mesh.triangles), mesh.vertices
    cosines = dot_rows(unit_rows(points[start] - points[across]), unit_rows(points[end] - points[across]))
    excess = -cosines - cosines[twins]
    chosen = np.flatnonzero((twins > np.arange(len(twins))) & (excess > 0.02))
    chosen = chosen[np.argsort(-excess[chosen], kind="stable")]
    quads = np.column_stack([start[chosen], end[chosen], across[chosen], across[twins[chosen]]])
    halves = quads[:, [0, 3, 2]], quads[:, [3, 1, 2]]
    first, second = (Surface(points, half).triangle_normals for half in halves)
    before = dot_rows(mesh.triangle_normals[chosen // 3], mesh.triangle_normals[twins[chosen] // 3])
    after = dot_rows(first, second)
    exists = np.isin(quads[:, 2] * len(points) + quads[:, 3], start * len(points) + end)
    exists |= np.isin(quads[:, 3] * len(points) + quads[:, 2], start * len(points) + end)
    good = np.flatnonzero(~exists & (after > np.minimum(before, 0.5)) & (np.minimum(before, after) >= flattest))
    good = good[apart(quads[good], len(points))]
    triangles = mesh.triangles.copy()
    triangles[chosen[good] // 3], triangles[twins[chosen[good]] // 3] = halves[0][good], halves[1][good]
    return Surface(points, triangles)


def _relax(mesh: Surface) -> Surface:
    """Slide each inner vertex towards the centre of its triangles."""
    weights = mesh.triangle_areas + 1e-300
    moments = np.column_stack([mesh.vertices[mesh.triangles].mean(axis=1), np.ones(len(weights))])
    sums = sum_by(mesh.triangles.ravel(), np.repeat(moments * weights[:, None], 3, axis=0), len(mesh.vertices))
    steps = sums[:, :3] / sums[:, 3:] - mesh.vertices
    steps -= mesh.normals * dot_rows(steps, mesh.normals)[:, None]
    return mesh.with_vertices(mesh.vertices + steps * ~mesh.boundary[:, None])
