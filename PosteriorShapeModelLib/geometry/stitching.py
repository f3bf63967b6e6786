"""Putting a patch of one surface into another, which stays as it is everywhere else."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from .arrays import Floats, Integers, Mask, dot_rows, norm_rows
from .connectivity import averaging, joined, patches, sides, twin_sides
from .cutting import clipped
from .surface import Surface

_MARGINS = (1.5, 2.0, 2.7)  # edges, of the coarser mesh
_SEAM = 0.35  # of the margin
_COINCIDING = 0.3  # of the margin
_FARTHEST_PARTNER = 4.0  # margins, on average between two rims


def patched(surface: Surface, donor: Surface, changed: Mask, allowed: Mask) -> Surface:
    """With the donor's `changed` vertices and a margin around them, where the two surfaces must coincide.

    The margin stays among the donor's `allowed` vertices. A closed surface stays closed.
    """
    if not changed.any():
        return surface
    reach_mm = cKDTree(donor.vertices[changed]).query(surface.vertices, distance_upper_bound=12 * _edge_mm(donor))[0]
    near = np.isfinite(reach_mm)
    edge_mm, tried = max(_edge_mm(donor), _edge_mm(surface, near)), []
    # Where two changes nearly touch, one surface's cuts may merge and the other's not. A wider margin merges both.
    for edges in _MARGINS:
        tried.append(_with_margin(surface, donor, changed, allowed, near, edges * edge_mm))
        if not tried[-1][1]:
            break
    return min(tried, key=lambda result: result[1])[0]


def _with_margin(
    surface: Surface, donor: Surface, changed: Mask, allowed: Mask, near: Mask, margin_mm: float
) -> tuple[Surface, int]:
    """And the number of rims that found no partner."""
    away = _distances_from(donor, changed, margin_mm)
    levels = _carried(surface, donor, away, near, margin_mm) - (1 + _SEAM) * margin_mm
    kept, patch = clipped(surface, levels), clipped(donor, np.where(allowed, margin_mm - away, -margin_mm))
    both, was_open = joined([kept, patch]), cKDTree(surface.vertices[surface.boundary])
    rims = [(rim, was_open.query(both.vertices[rim])[0] == 0) for rim in _rims(both)]
    ours = [(rim, old) for rim, old in rims if rim[0] < len(kept.vertices) and not old.all()]
    theirs = [rim for rim, _ in rims if rim[0] >= len(kept.vertices)]
    return _sewn(both, ours, theirs, margin_mm)


def _edge_mm(surface: Surface, among: Mask | None = None) -> float:
    """A length that few edges exceed."""
    edges = surface.edges if among is None or not among.any() else surface.edges[among[surface.edges].any(axis=1)]
    return float(np.quantile(norm_rows(np.subtract(*surface.vertices[edges.T])), 0.8))


def _graph(surface: Surface) -> sparse.csr_matrix:
    lengths = norm_rows(np.subtract(*surface.vertices[surface.edges.T])) + 1e-9
    return sparse.csr_matrix((lengths, tuple(surface.edges.T)), shape=(len(surface.vertices),) * 2)


def _distances_from(surface: Surface, chosen: Mask, margin_mm: float) -> Floats:
    """Along the surface, smoothed, and zero on the small islands that a margin would leave."""
    away = dijkstra(_graph(surface), False, np.flatnonzero(chosen), min_only=True, limit=4 * margin_mm)
    labels = patches(surface, ~chosen)
    farthest = np.zeros(len(away))
    np.maximum.at(farthest, labels, away)
    smooth = averaging(surface)
    return smooth @ (smooth @ np.where(farthest[labels] > 3 * margin_mm, np.minimum(away, 4 * margin_mm), 0))


def _carried(surface: Surface, donor: Surface, values: Floats, near: Mask, margin_mm: float) -> Floats:
    """The donor's values where the surface lies on it, and elsewhere the nearest of those along the surface."""
    tried = np.flatnonzero(near)
    found = donor.closest(surface.vertices[tried], 2)
    lies_on = found.distances < _COINCIDING * margin_mm
    lies_on &= dot_rows(donor.normals_at(found.places), surface.normals[tried]) > 0.3
    carried = np.full(len(near) + 1, values.max())  # the last is for pieces that touch the donor nowhere
    if not lies_on.any():
        return carried[:-1]
    carried[tried[lies_on]] = found.places.interpolate(values)[lies_on]
    sources = dijkstra(_graph(surface), False, tried[lies_on], return_predecessors=True, min_only=True)[2]
    return carried[np.maximum(sources, -1)]


def _rims(surface: Surface) -> list[Integers]:
    """The vertices round each opening, in the sense in which its triangles pass them."""
    on_rim = twin_sides(surface.triangles) < 0
    following = dict(zip(*(corners[on_rim].tolist() for corners in sides(surface.triangles)[:2]), strict=True))
    rims = []
    while following:
        rim = [next(iter(following))]
        while (vertex := following.pop(rim[-1], rim[0])) != rim[0]:
            rim.append(vertex)
        rims.append(np.array(rim))
    return rims


def _sewn(
    both: Surface, ours: list[tuple[Integers, Mask]], theirs: list[Integers], margin_mm: float
) -> tuple[Surface, int]:
    """Rims that lie beside each other get a strip between them, and others a lid. The masks are of old openings."""
    points, added = both.vertices, [both.triangles]
    apart = np.array([[_apart_mm(points[rim], points[other]) for other in theirs] for rim, _ in ours])
    lone = {rim[0]: rim for rim in (*(rim for rim, old in ours if not old.any()), *theirs)}
    while apart.size and apart.min() < _FARTHEST_PARTNER * margin_mm:
        first, second = np.unravel_index(apart.argmin(), apart.shape)
        apart[first], apart[:, second] = np.inf, np.inf
        (rim, old), other = ours[first], theirs[second]
        strip = _strip(points, rim, other[::-1])
        added.append(strip[~np.isin(strip, rim[old]).any(axis=1)])
        lone.pop(rim[0], None), lone.pop(other[0])
    for number, rim in enumerate(lone.values(), len(points)):
        added.append(np.column_stack([np.roll(rim, -1), rim, np.full(len(rim), number)]))
    lids = [points[rim].mean(axis=0) for rim in lone.values()]
    return Surface(np.vstack([points, *lids]), np.vstack(added)), len(lone)


def _apart_mm(rim: Floats, other: Floats) -> float:
    """A tiny rim beside a long one is no partner of it, so the longer way counts too."""
    there, back = cKDTree(other).query(rim)[0], cKDTree(rim).query(other)[0]
    return float(min(there.mean(), back.mean()) + max(there.mean(), back.mean()) / 10)


def _strip(points: Floats, first: Integers, second: Integers) -> Integers:
    """Triangles between two rims that run the same way, with the least total length of the edges across."""
    lengths = cdist(points[first], points[second])
    starts = np.unravel_index(lengths.argmin(), lengths.shape)
    rows, columns = ((start + np.arange(count + 1)) % count for start, count in zip(starts, lengths.shape, strict=True))
    first, second, lengths = first[rows], second[columns], lengths[np.ix_(rows, columns)]
    lengths[0, -1] = lengths[-1, 0] = lengths.sum()  # one rim must not close before the other has begun
    totals = np.cumsum(lengths, axis=1)
    for row in range(1, len(rows)):
        totals[row] += np.minimum.accumulate(totals[row - 1] + lengths[row] - totals[row])
    row, column, triangles = len(rows) - 1, len(columns) - 1, []
    while row or column:
        if not column or (row and totals[row - 1, column] <= totals[row, column - 1]):
            triangles.append((first[row], first[row - 1], second[column]))
            row -= 1
        else:
            triangles.append((second[column - 1], second[column], first[row]))
            column -= 1
    return np.array(triangles)
