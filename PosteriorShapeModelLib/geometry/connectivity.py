"""Which parts of a triangle mesh touch which.

Side 3t + k of a mesh runs from corner k of triangle t to the next corner.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .arrays import Floats, Integers, Mask
from .surface import Surface


def sides(triangles: Integers) -> tuple[Integers, Integers, Integers]:
    """For each side: its start, its end and the corner across from it."""
    return triangles.ravel(), triangles[:, [1, 2, 0]].ravel(), triangles[:, [2, 0, 1]].ravel()


def twin_sides(triangles: Integers) -> Integers:
    """The other side on each side's edge, or −1 unless exactly two triangles share the edge."""
    start, end, _ = sides(triangles)
    keys = np.minimum(start, end) * (triangles.max() + 1) + np.maximum(start, end)
    order = np.argsort(keys)
    same = np.concatenate([[False], np.diff(keys[order]) == 0, [False]])
    first = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    twins = np.full(len(keys), -1)
    twins[order[first]], twins[order[first + 1]] = order[first + 1], order[first]
    return twins


def groups(count: int, first: Integers, second: Integers) -> Integers:
    """A label for each of `count` things, equal for those joined by a chain of the given pairs."""
    # Each group hooks onto its lowest neighbour. scipy would first sort the pairs, which takes longer than all this.
    root, first, second = np.arange(count), np.asarray(first, dtype=np.int64), np.asarray(second, dtype=np.int64)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(above := root.take(root), root):
            root = above
        first, second = root.take(first), root.take(second)
        first, second = first.compress(apart := first != second), second.compress(apart)
    return (np.cumsum(root == np.arange(count)) - 1).take(root)


def island_numbers(surface: Surface) -> Integers:
    """A label for each vertex, equal within each connected piece."""
    return groups(len(surface.vertices), *surface.edges.T)


def patches(surface: Surface, chosen: Mask) -> Integers:
    """A label for each vertex, equal within each connected patch of the chosen ones."""
    return groups(len(chosen), *surface.edges[chosen[surface.edges].all(axis=1)].T)


def adjacency(surface: Surface) -> sparse.csr_matrix:
    """N×N, one where two vertices share an edge."""
    rows, columns = np.concatenate([surface.edges, surface.edges[:, ::-1]]).T
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(len(surface.vertices),) * 2)


def averaging(surface: Surface) -> sparse.csr_matrix:
    """N×N: replaces a value at each vertex by its mean over the vertex and its neighbours."""
    ring = adjacency(surface) + sparse.identity(len(surface.vertices), format="csr")
    return sparse.diags(1 / np.diff(ring.indptr)) @ ring


def sum_by(labels: Integers, rows: Floats, count: int) -> Floats:
    """count×k: the sum of the rows that carry each label."""
    return np.column_stack([np.bincount(labels, column, count) for column in rows.T])


def with_triangles(surface: Surface, triangles: Integers) -> Surface:
    """Other triangles on the same vertices, without the vertices that they leave unused."""
    used = np.bincount(triangles.ravel(), minlength=len(surface.vertices)) > 0
    return Surface(surface.vertices[used], (np.cumsum(used) - 1)[triangles])


def joined(surfaces: Sequence[Surface]) -> Surface:
    """One surface with the vertices of all, in order."""
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    triangles = [surface.triangles + start for surface, start in zip(surfaces, starts[:-1], strict=True)]
    return Surface(np.vstack([surface.vertices for surface in surfaces]), np.vstack(triangles))


def topology(surface: Surface) -> tuple[int, int, int]:
    """The numbers of pieces, handles and openings of a manifold surface."""
    count = len(surface.vertices)
    pieces = int(island_numbers(surface).max()) + 1
    openings = len(np.unique(groups(count, *surface.edges[surface.edge_uses == 1].T)[surface.boundary]))
    euler = count - len(surface.edges) + len(surface.triangles)
    return pieces, (2 * pieces - openings - euler) // 2, openings
