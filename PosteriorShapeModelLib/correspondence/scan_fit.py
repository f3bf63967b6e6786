"""The whole fit of the template to one scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Floats, Integers, Mask, dot_rows
from ..geometry.cleaning import SMALLEST_MAIN_PIECE
from ..geometry.connectivity import joined
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .elastic import settle
from .matching import extent
from .pieces import counterparts, laid_on, large_as_in, piece_numbers, pieces_of
from .posing import place
from .registration import FINE, PROJECTION_SMOOTHING, deform, project, samples_of
from .scans import Scan
from .template import Template

_POINTS_MEASURED = 2000
_HELD = 0.04  # of the size


@dataclass(frozen=True, eq=False)
class ScanFit:
    """`vertices` lie on the scan, or on its mirror image in x if `mirrored`; those not `covered` are filled in.

    `misfit` is what a coarse fit leaves, over the extent, and `side_ratio` how many times more it
    leaves of the other side. `distances` in mm are the mean from the fit to the scan, the mean from
    the scan to the fit, and the 99th percentile of the two. `missed` is the share of either surface
    that lies far from the other, whichever is larger. `points` are drawn by area from the scan, and
    `dropped` is the area of its islands over that of the rest. An intricate template does not end
    exactly on the scan, and `gaps` holds the squared distance between them near each vertex.
    """

    vertices: Floats
    covered: Mask
    mirrored: bool
    misfit: float
    side_ratio: float
    distances: Floats
    missed: float
    points: Floats
    dropped: float
    gaps: Floats

    def restricted_to(self, kept: Integers) -> ScanFit:
        gaps = self.gaps[kept] if self.gaps.size else self.gaps
        return replace(self, vertices=self.vertices[kept], covered=self.covered[kept], gaps=gaps)


def sided(mirrored: bool) -> Rigid:
    return Rigid.mirror() if mirrored else Rigid()


def landmarks_of(scan: Scan, mirrored: bool) -> Mapping[str, Floats]:
    return {name: sided(mirrored)(position) for name, position in scan.landmarks.items()}


@dataclass(frozen=True, eq=False)
class Placement:
    """The template coarsely fitted to a scan, or to its mirror image."""

    vertices: Floats
    misfit: float
    mirrored: bool


def side_ratio(placements: Sequence[Placement]) -> float:
    misfits = [placement.misfit for placement in placements]
    return max(misfits) / min(misfits)


def fit_scan(template: Template, scan: Scan, may_mirror: bool) -> ScanFit:
    return fit_from(template, scan, placements_on(template, scan, may_mirror))


def placements_on(template: Template, scan: Scan, may_mirror: bool) -> list[Placement]:
    """Landmarks guide only this coarse fit, so their scatter in the result is a fair measure."""
    original, placements = large_as_in(template.surface, scan.load(), scan.small_pieces()), []
    for mirrored in (False, True)[: 1 + (may_mirror and not scan.posed)]:
        surface = original.transformed(sided(mirrored))
        placed = place(template, surface, samples_of(surface), landmarks_of(scan, mirrored), posed=scan.posed)
        placements.append(Placement(*placed, mirrored))
    return placements


def fit_from(template: Template, scan: Scan, placements: Sequence[Placement]) -> ScanFit:
    """From the best of them."""
    best = min(placements, key=lambda placement: placement.misfit)
    main, *small = (part.transformed(sided(best.mirrored)) for part in (scan.load(), *scan.small_pieces()))
    samples = samples_of(large_as_in(template.surface, main, small))
    smooth = template.surface.with_vertices(deform(template, best.vertices, samples, FINE)[0])
    vertices, covered, surface = _onto_scan(smooth, main, small, template.intricate, PROJECTION_SMOOTHING)
    shape = smooth.with_vertices(vertices)
    return ScanFit(
        vertices,
        covered,
        best.mirrored,
        best.misfit,
        side_ratio(placements),
        *_measures(shape, covered, surface),
        dropped=(main.area + sum(piece.area for piece in small)) / surface.area - 1,
        gaps=_gaps(shape, covered, surface) if template.intricate else np.zeros(0),
    )


def slide(template: Template, fit: ScanFit, scan: Scan, coefficients: Floats) -> ScanFit:
    """The fit with its vertices moved along the scan, by the template's basis."""
    shape, moves = template.surface.with_vertices(fit.vertices), template.basis @ coefficients
    moves -= shape.normals * dot_rows(moves, shape.normals)[:, None]
    main, *small = (part.transformed(sided(fit.mirrored)) for part in (scan.load(), *scan.small_pieces()))
    vertices, _, surface = _onto_scan(shape.displaced(moves), main, small, template.intricate, ())
    distances, missed, _ = _measures(shape.with_vertices(vertices), fit.covered, surface)
    return replace(fit, vertices=vertices, distances=distances, missed=missed)


def _onto_scan(
    smooth: Surface, main: Surface, small: Sequence[Surface], intricate: bool, rounds: Sequence[int]
) -> tuple[Floats, Mask, Surface]:
    """The vertices on the scan, which of them it covers, and the scan without its islands."""
    piece_of, areas = piece_numbers(smooth)
    ours = [smooth.subset(piece_of == piece) for piece in range(len(areas))]
    theirs = [*small, *pieces_of(main)] if len(ours) > 1 else []
    pairs = counterparts(ours, theirs, smooth.size)
    kept = [small[number] for number in pairs.values() if number < len(small)]
    surface = joined([main, *kept]) if kept else main
    vertices, covered = map(np.array, settle(smooth, surface) if intricate else project(smooth, surface, rounds))
    # A small piece may lie farther from its usual place than it is wide, so it is fitted by itself.
    for piece in np.flatnonzero(areas < SMALLEST_MAIN_PIECE * areas.max()).tolist():
        own = piece_of == piece
        vertices[own], covered[own] = smooth.vertices[own], False
        if piece in pairs:
            vertices[own], covered[own] = settle(laid_on(ours[piece], theirs[pairs[piece]]), theirs[pairs[piece]])
    return vertices, covered, surface


def _gaps(shape: Surface, covered: Mask, scan: Surface) -> Floats:
    """In the direction where it is larger. Scans differ in their holes and thin plates, and one mesh has one set."""
    count = len(shape.vertices)
    there = scan.closest(shape.vertices, 2).distances * covered
    found = shape.closest(scan.positions_at(scan.random_places(count, np.random.default_rng(2))), 2)
    nearest = found.places.nearest_vertices
    back = np.bincount(nearest, found.distances**2, count) / np.maximum(np.bincount(nearest, minlength=count), 1)
    return np.maximum(there**2, back * ~shape.boundary).astype(np.float32)


def _measures(shape: Surface, covered: Mask, scan: Surface) -> tuple[Floats, float, Floats]:
    """Between points drawn by area, so that the flat triangles between the vertices count too."""
    rng = np.random.default_rng(1)
    if not covered[shape.triangles].all(axis=1).any():
        return np.full(3, extent(scan)), 1.0, scan.positions_at(scan.random_places(_POINTS_MEASURED, rng))
    there = scan.closest(shape.positions_at(shape.random_places(_POINTS_MEASURED, rng, covered)), 3).distances
    points = scan.positions_at(scan.random_places(_POINTS_MEASURED, rng))
    found = shape.closest(points, 3)
    within = ~shape.boundary[found.places.nearest_vertices]
    back = found.distances[within] if within.any() else found.distances
    distances = np.array([there.mean(), back.mean(), np.quantile(np.concatenate([there, back]), 0.99)])
    return distances, max(float(np.mean(way > _HELD * scan.size)) for way in (there, back)), points
