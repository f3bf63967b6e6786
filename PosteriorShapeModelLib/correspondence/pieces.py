"""Small separate pieces. One that most scans have is anatomy, and the others are islands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.cleaning import SMALLEST_MAIN_PIECE
from ..geometry.connectivity import island_numbers, joined
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from .matching import extent, moved_onto, sample_evenly

_MOST_PIECES = 60
_USUAL_AREA_RATIO, _WIDEST_AREA_RATIO = 1.5, 3.0
_STRAYING = 0.04  # of the whole's size; a piece may lie that far from its place, and its own extent more
_COVERED = 0.01  # of the whole's size
_TURN = 0.05  # of a piece's extent
_STEPS = 10


def piece_numbers(surface: Surface) -> tuple[Integers, Floats]:
    """Each vertex's piece, and each piece's area."""
    piece_of = island_numbers(surface)
    return piece_of, np.bincount(piece_of, surface.vertex_areas)


def on_small_pieces(surface: Surface) -> Mask:
    piece_of, areas = piece_numbers(surface)
    return (areas < SMALLEST_MAIN_PIECE * areas.max())[piece_of]


def main_and_small(surface: Surface) -> tuple[Surface, Surface]:
    small = on_small_pieces(surface)
    return (surface.subset(~small), surface.subset(small)) if small.any() else (surface, Surface([], []))


def pieces_of(surface: Surface) -> list[Surface]:
    """The largest first."""
    if not len(surface.triangles):
        return []
    piece_of, areas = piece_numbers(surface)
    return [surface.subset(piece_of == piece) for piece in np.argsort(-areas, kind="stable")[:_MOST_PIECES]]


def large_as_in(template: Surface, main: Surface, small: Sequence[Surface]) -> Surface:
    """A scan's large pieces, where one that is nearly small goes the way of the template's."""
    shares = (areas := piece_numbers(template)[1]) / areas.max()
    if len(shares) == 1:
        return main
    is_small = shares < SMALLEST_MAIN_PIECE
    least = max(SMALLEST_MAIN_PIECE, _USUAL_AREA_RATIO * shares[is_small].max(initial=0))
    least = min(least, shares[~is_small].min() / _USUAL_AREA_RATIO)
    pieces = [*pieces_of(main), *small]
    return joined([piece for piece in pieces if piece.area >= least * pieces[0].area])


def counterparts(ours: Sequence[Surface], theirs: Sequence[Surface], size_mm: float) -> dict[int, int]:
    """Pairs of pieces that are of like area and lie at about the same place, by their numbers."""
    if not (ours and theirs):
        return {}
    from scipy.optimize import linear_sum_assignment  # slow to import, in every worker

    own_areas, their_areas = (np.array([piece.area for piece in pieces]) for pieces in (ours, theirs))
    apart = cdist([piece.centroid for piece in ours], [piece.centroid for piece in theirs])
    apart /= np.sqrt(own_areas)[:, None] + _STRAYING * size_mm
    costs = np.hypot(apart, np.log(own_areas[:, None] / their_areas) / np.log(_WIDEST_AREA_RATIO))
    pairs = zip(*linear_sum_assignment(np.minimum(costs, 1)), strict=True)
    return {int(own): int(other) for own, other in pairs if costs[own, other] < 1}


def laid_on(piece: Surface, counterpart: Surface) -> Surface:
    """Moved and scaled onto it, and turned by iterating closest points."""
    offsets = (piece.vertices - piece.centroid) * counterpart.size / piece.size
    piece = piece.with_vertices(counterpart.centroid + offsets)
    samples = sample_evenly(counterpart, 2000, _TURN * extent(counterpart))
    for _ in range(_STEPS):
        partners = samples.points[samples.partners(piece.vertices, piece.normals)[0]]
        piece = piece.transformed(fit_rigid(piece.vertices, partners, piece.vertex_areas))
    return piece


def common_pieces(
    mean: Surface, shapes: Mapping[str, Floats], pieces: Mapping[str, Sequence[Surface]]
) -> list[Surface]:
    """The pieces that over half of the scans have and the `mean` lacks, at their usual places beside it.

    `pieces` holds some of each scan's, in the frame of its shape.
    """
    left = [_carried(mean, shapes[name], own) for name, own in pieces.items()]
    common = []
    for number, own in enumerate(left):
        while own:
            piece = own.pop(0)
            found = [(other, counterparts([piece], other, mean.size)) for other in left[number + 1 :]]
            if 2 * (1 + sum(bool(pair) for _, pair in found)) > len(left):
                alike = sorted([piece, *(other.pop(pair[0]) for other, pair in found if pair)], key=lambda s: s.area)
                usual, place = alike[len(alike) // 2], np.mean([each.centroid for each in alike], axis=0)
                common.append(usual.with_vertices(usual.vertices - usual.centroid + place))
    return common


def _carried(mean: Surface, shape: Floats, pieces: Sequence[Surface]) -> list[Surface]:
    """Those that the shape does not cover, moved as its nearest part must move to become the mean."""
    fitted, carried = mean.with_vertices(shape), []
    for piece in pieces:
        found = fitted.closest(piece.vertices[:: len(piece.vertices) // 50 + 1], 3)
        if np.median(found.distances) > _COVERED * fitted.size:
            moved, near = np.split(
                moved_onto(np.vstack([piece.vertices, found.points]), shape, mean.vertices), [len(piece.vertices)]
            )
            carried.append(piece.with_vertices(moved + (mean.positions_at(found.places) - near).mean(axis=0)))
    return carried
