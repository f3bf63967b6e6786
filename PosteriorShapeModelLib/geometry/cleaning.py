"""From a mesh as scanners and segmentation tools leave it to a manifold that faces outwards."""

import numpy as np

from ..errors import InputError
from .arrays import Floats, Integers, Mask, dot_rows, first_equal, norm_rows
from .connectivity import groups, sides, sum_by, twin_sides, with_triangles
from .surface import Surface

SMALLEST_MAIN_PIECE = 0.15  # of the largest piece's area
_POINTS_OF_A_PIECE = 200
_CAP_SHARES = (0.001, 0.15)  # of the area


def clean(surface: Surface, *, smallest_piece: float = SMALLEST_MAIN_PIECE) -> Surface:
    """Join loose triangles, turn them outwards, and drop islands and cavities.

    An island is a piece with less than `smallest_piece` of the largest one's area.
    """
    surface = _welded(surface)
    if surface.area > 0:
        surface = _without_crowded_edges(surface)
    if surface.area <= 0:
        raise InputError("the surface has no triangles with any area.")
    return _main_pieces(_unpinched(_oriented(surface)), smallest_piece)


def _welded(surface: Surface) -> Surface:
    """Equal points become one; triangles that repeat a corner or another triangle go."""
    triangles = first_equal(surface.vertices)[surface.triangles]
    triangles = triangles[(triangles != triangles[:, [1, 2, 0]]).all(axis=1)]
    return with_triangles(surface, triangles[first_equal(np.sort(triangles, axis=1)) == np.arange(len(triangles))])


def _without_crowded_edges(surface: Surface) -> Surface:
    """Remove the triangles on edges that more than two share, which leaves small holes."""
    start, end, _ = sides(surface.triangles)
    count = len(surface.vertices)
    crowded = surface.edges[surface.edge_uses > 2] @ [count, 1]
    on_crowded = np.isin(np.minimum(start, end) * count + np.maximum(start, end), crowded)
    return with_triangles(surface, surface.triangles[~on_crowded.reshape(-1, 3).any(axis=1)])


def _oriented(surface: Surface) -> Surface:
    """Make neighbours agree, by finding the sheets among both faces of every triangle."""
    count, start = len(surface.triangles), surface.triangles.ravel()
    twins = twin_sides(surface.triangles)
    side = np.flatnonzero(twins > np.arange(len(twins)))
    disagree = start[side] == start[twins[side]]
    here, there = side // 3, twins[side] // 3
    sheets = groups(
        2 * count,
        np.concatenate([here, here + count]),
        np.concatenate([there + count * disagree, there + count * ~disagree]),
    )
    outward = dot_rows(surface.vertices[surface.triangles[:, 0]] - surface.centroid, surface.area_vectors)
    volumes = np.bincount(sheets, np.concatenate([outward, -outward]))
    turn = volumes[sheets[:count]] < volumes[sheets[count:]]
    triangles = np.where(turn[:, None], surface.triangles[:, ::-1], surface.triangles)
    # A one-sided piece has no consistent orientation: cut it where neighbours still disagree.
    torn = disagree != (turn[here] != turn[there])
    return with_triangles(surface, np.delete(triangles, np.append(here[torn], there[torn]), axis=0))


def _main_pieces(surface: Surface, smallest: float) -> Surface:
    piece_of = groups(len(surface.vertices), *sides(surface.triangles)[:2])
    areas = np.bincount(piece_of, surface.vertex_areas)
    kept = areas >= smallest * areas.max()
    main = kept & (areas >= SMALLEST_MAIN_PIECE * areas.max())
    kept[main] &= ~_are_inside(surface, piece_of, main & (areas < areas.max()), areas == areas.max())[main]
    kept &= ~_are_inside(surface, piece_of, kept & ~main, kept & main)
    return surface if kept.all() else surface.subset(kept[piece_of])


def _are_inside(surface: Surface, piece_of: Integers, asked: Mask, outer: Mask) -> Mask:
    """For each piece: whether it is among the `asked`, and a cavity of the `outer` ones."""
    if not asked.any():
        return asked
    chance = _POINTS_OF_A_PIECE / np.bincount(piece_of)[piece_of]
    some = np.flatnonzero(asked[piece_of] & (np.random.default_rng(0).random(len(piece_of)) < chance))
    points, hull = surface.vertices[some], surface.subset(outer[piece_of])
    inside = hull.signed_distances(points) < 0
    if surface.boundary.any():
        inside &= ~hull.boundary[hull.closest(points).places.nearest_vertices]
    return np.bincount(piece_of[some], inside - 0.8, len(asked)) > 0


def _unpinched(surface: Surface) -> Surface:
    """Give each fan of triangles that meet only in a point a vertex of its own."""
    twins = twin_sides(surface.triangles)
    side = np.flatnonzero(twins >= 0)
    fans = groups(len(twins), side, twins[side] - twins[side] % 3 + (twins[side] + 1) % 3)
    if fans.max() + 1 == len(surface.vertices):
        return surface
    vertices = np.empty((fans.max() + 1, 3))
    vertices[fans] = surface.vertices[surface.triangles.ravel()]
    return Surface(vertices, fans.reshape(-1, 3))


def holes_filled(surface: Surface, *, longest_rim: float = 0.25) -> Surface:
    """Close the small openings of a clean surface with fans; cut ends stay open.

    `longest_rim` is in units of the square root of the area.
    """
    if not surface.boundary.any():
        return surface
    on_rim, points = twin_sides(surface.triangles) < 0, surface.vertices
    start, end, _ = (corners[on_rim] for corners in sides(surface.triangles))
    hole_of = np.unique(groups(len(points), start, end)[start], return_inverse=True)[1]
    rims = np.bincount(hole_of, norm_rows(points[end] - points[start]))
    centres = sum_by(hole_of, points[start], len(rims)) / np.bincount(hole_of)[:, None]
    small = rims[hole_of] < longest_rim * np.sqrt(surface.area)
    triangles = np.vstack([surface.triangles, np.column_stack([end, start, len(points) + hole_of])[small]])
    return with_triangles(Surface(np.vstack([points, centres]), triangles), triangles)


def without_caps(surface: Surface, *, neighbours: Floats | None = None) -> Surface:
    """Open the flat ends where a scan's field of view cut the object, since they are no anatomy.

    A flat face is no cut if any of the points in `neighbours`, from the same scan, lie past it.
    """
    for _ in range(6):
        cap = _cap(surface, surface.vertices if neighbours is None else np.vstack([surface.vertices, neighbours]))
        if cap is None:
            break
        surface = clean(with_triangles(surface, surface.triangles[~cap]))
    return surface


def _cap(surface: Surface, scanned: Floats) -> Mask | None:
    """The triangles at a plane that nothing scanned passes, and that the walls meet steeply."""
    normals, areas = surface.triangle_normals, surface.triangle_areas
    twins = twin_sides(surface.triangles)
    side = np.flatnonzero(twins > np.arange(len(twins)))
    here, there = side // 3, twins[side] // 3
    level = dot_rows(normals[here], normals[there]) > np.cos(np.radians(2))
    patch_of = groups(len(areas), here[level], there[level])
    facing = sum_by(patch_of, surface.area_vectors, patch_of.max() + 1)
    flat_areas = norm_rows(facing)
    flat = (flat_areas > 0.998 * np.bincount(patch_of, areas)) & (flat_areas > _CAP_SHARES[0] * surface.area)
    for patch in np.flatnonzero(flat & (flat_areas < _CAP_SHARES[1] * surface.area)):
        axis, radius = facing[patch] / flat_areas[patch], np.sqrt(flat_areas[patch] / np.pi)
        heights = (surface.vertices @ axis)[surface.triangles]
        top = np.average(heights.mean(axis=1), weights=areas * (patch_of == patch))
        if (scanned @ axis).max() > top + 0.1 * radius:
            continue
        # What faces along the axis above a depth adds up to the cross-section at that depth.
        rim, section = (
            (surface.area_vectors @ axis)[heights.mean(axis=1) > top - share * radius].sum() for share in (0.2, 0.5)
        )
        if flat_areas[patch] > 0.3 * rim and 0.7 * rim < section < 1.3 * rim:
            return heights.max(axis=1) > top - 0.2 * radius
    return None
