"""From one scan, or the user's reference, to a template that favours no scan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.cleaning import holes_filled
from ..geometry.connectivity import joined
from ..geometry.places import Places
from ..geometry.rigid import fit_rigid
from ..geometry.simplifying import simplify
from ..geometry.surface import Surface
from ..progress import Progress
from .landmark_transfer import carry_landmarks
from .matching import extent
from .meshing import is_thin_walled, mesh_of
from .pieces import common_pieces, pieces_of
from .scan_fit import ScanFit, fit_from, landmarks_of, placements_on, side_ratio, sided
from .scans import Scan
from .screening import bad_fits
from .template import Template, make_template
from .workers import Workers

FIRST_PASS_SCANS = 10
_MOST_MISSED_BY_AN_EVEN_MESH = 0.02
_FEWEST_VERTICES_OF_A_PIECE = 30
_SIDED_RATIO = 1.15  # vertebrae, which have no sides, give up to 1.07; hippocampi about 1.35, femora 3


def unbiased_template(
    start: Scan,
    own_mesh: Surface | None,
    scans: Sequence[Scan],
    vertices: int | None,
    pool: Workers,
    progress: Progress,
) -> tuple[Template, bool]:
    """The mean of `start` fitted to `scans`, in its pose, and whether the object has a left and a right.

    The mean is remeshed and given the small pieces that most scans have, unless the start's `own_mesh` is to be kept.
    """
    stage, steps = "Making the template", len(scans) + 1
    progress(stage, 0, steps)

    def first_pass(intricate: bool) -> tuple[Template, dict[str, ScanFit], bool]:
        first = pool.one(_first_template, start, own_mesh, vertices, intricate)
        return first, *fit_and_tell_sides(first, scans, pool, lambda done: progress(stage, done, steps), start.digest)

    first, fits, has_sides = first_pass(False)
    if not first.intricate and _usually_missed(fits) > _MOST_MISSED_BY_AN_EVEN_MESH:
        first, fits, has_sides = min((first, fits, has_sides), first_pass(True), key=lambda it: _usually_missed(it[1]))
    bad = bad_fits(first.surface, fits)
    good = [scan for scan in scans if scan.name not in bad]
    count = None if own_mesh else vertices or len(first.surface.vertices)
    template = pool.one(_mean_template, first, good, fits, count) if good else first
    progress(stage, steps, steps)
    return template, has_sides


def fit_and_tell_sides(
    template: Template, scans: Sequence[Scan], pool: Workers, count: Callable[[int], None], own_digest: str = ""
) -> tuple[dict[str, ScanFit], bool]:
    """The fits, and whether the object has sides. If it has none, no scan is mirrored.

    The scan that the template is a copy of, `own_digest`, has no say.
    """
    placed = list(pool.each(partial(placements_on, template, scan, True) for scan in scans))
    ratios = [side_ratio(both) for scan, both in zip(scans, placed, strict=True) if scan.digest != own_digest]
    has_sides = bool(np.median(ratios or 1) > _SIDED_RATIO)
    calls = (partial(fit_from, template, scan, both[: 1 + has_sides]) for scan, both in zip(scans, placed, strict=True))
    fits: dict[str, ScanFit] = {}
    for scan, fit in zip(scans, pool.each(calls), strict=True):
        fits[scan.name] = fit
        count(len(fits))
    return fits, has_sides


def _usually_missed(fits: Mapping[str, ScanFit]) -> float:
    return float(np.median([fit.missed for fit in fits.values()]))


def _first_template(start: Scan, own_mesh: Surface | None, vertices: int | None, intricate: bool) -> Template:
    whole = holes_filled(start.load())
    intricate = intricate or is_thin_walled(whole)
    surface = own_mesh or mesh_of(whole, vertices, intricate=intricate)
    return make_template(surface, _places(surface, start.landmarks), intricate)


def _mean_template(
    first: Template, scans: Sequence[Scan], fits: Mapping[str, ScanFit], vertices: int | None
) -> Template:
    """Without `vertices` it keeps the first one's mesh."""
    shapes = {scan.name: fits[scan.name].vertices for scan in scans}
    picks = {scan.name: landmarks_of(scan, fits[scan.name].mirrored) for scan in scans}
    aligned = [fit_rigid(shape, first.surface.vertices)(shape) for shape in shapes.values()]
    surface = mean = first.surface.with_vertices(np.mean(aligned, axis=0))
    landmarks = carry_landmarks(mean, shapes, picks).landmarks
    positions = {name: mean.positions_at(landmark.place) for name, landmark in landmarks.items()}
    if vertices:
        pieces = {scan.name: _further_pieces(scan, fits[scan.name].mirrored) for scan in scans}
        surface = _meshed_with(mean, common_pieces(mean, shapes, pieces), vertices, first.intricate)
    return make_template(surface, _places(surface, positions), first.intricate)


def _further_pieces(scan: Scan, mirrored: bool) -> list[Surface]:
    """All but the largest: a piece may be large in one scan and small in the one that was started from."""
    large = pieces_of(scan.load())[1:] if scan.topology[0] > 1 else []
    return [piece.transformed(sided(mirrored)) for piece in (*large, *scan.small_pieces())]


def _meshed_with(mean: Surface, pieces: Sequence[Surface], vertices: int, intricate: bool) -> Surface:
    """They share the vertices by extent, since a small piece needs nearly as many as a large one to show its form."""
    extents = np.array([extent(part) for part in (mean, *pieces)])
    shares = extents[1:] / max(extents.sum(), 2 * extents[1:].sum())
    counts = np.maximum(np.round(vertices * shares), _FEWEST_VERTICES_OF_A_PIECE).astype(int)
    meshes = [simplify(holes_filled(piece), count) for piece, count in zip(pieces, counts, strict=True)]
    rest = max(vertices - sum(len(mesh.vertices) for mesh in meshes), vertices // 2)
    return joined([mesh_of(mean, rest, intricate=intricate), *meshes])


def _places(surface: Surface, positions: Mapping[str, Floats]) -> dict[str, Places]:
    return {name: surface.closest(position).places for name, position in positions.items()}
