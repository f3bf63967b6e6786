"""From one scan, or the user's reference, to a template that favours no scan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.cleaning import holes_filled
from ..geometry.places import Places
from ..geometry.remeshing import remesh
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..progress import Progress
from .landmark_transfer import carry_landmarks
from .scan_fit import ScanFit, fit_scan, landmarks_of
from .scans import Scan
from .screening import bad_fits
from .template import Template, make_template
from .workers import Workers

FIRST_PASS_SCANS = 10
_SIDED_RATIO = 1.15  # vertebrae, which have no sides, give up to 1.07; hippocampi about 1.35, femora 3


def unbiased_template(
    start: Scan, own_mesh: Surface | None, scans: Sequence[Scan], vertices: int, pool: Workers, progress: Progress
) -> tuple[Template, bool]:
    """The mean of `start` fitted to `scans`, in its pose, and whether the object has a left and a right.

    The mean is remeshed, unless the start's `own_mesh` is to be kept.
    """
    stage, steps = "Making the template", len(scans) + 1
    progress(stage, 0, steps)
    first = pool.one(_first_template, start, own_mesh, vertices)
    fits, has_sides = fit_and_tell_sides(first, scans, pool, lambda done: progress(stage, done, steps), start.digest)
    bad = bad_fits(first.surface, fits)
    good = [scan for scan in scans if scan.name not in bad]
    shapes = {scan.name: fits[scan.name].vertices for scan in good}
    picks = {scan.name: landmarks_of(scan, fits[scan.name].mirrored) for scan in good}
    template = pool.one(_mean_template, first.surface, shapes, picks, None if own_mesh else vertices) if good else first
    progress(stage, steps, steps)
    return template, has_sides


def fit_and_tell_sides(
    template: Template, scans: Sequence[Scan], pool: Workers, count: Callable[[int], None], own_digest: str = ""
) -> tuple[dict[str, ScanFit], bool]:
    """The fits, and whether the object has sides. If it has none, no scan is mirrored.

    The scan that the template is a copy of, `own_digest`, has no say.
    """
    fits: dict[str, ScanFit] = {}
    for scan, fit in zip(scans, pool.each(partial(fit_scan, template, scan, True) for scan in scans), strict=True):
        fits[scan.name] = fit
        count(len(fits))
    ratios = [fits[scan.name].side_ratio for scan in scans if scan.digest != own_digest]
    has_sides = bool(np.median(ratios or 1) > _SIDED_RATIO)
    again = [scan for scan in scans if fits[scan.name].mirrored and not has_sides]
    refitted = pool.each(partial(fit_scan, template, scan, False) for scan in again)
    return fits | dict(zip((scan.name for scan in again), refitted, strict=True)), has_sides


def _first_template(start: Scan, own_mesh: Surface | None, vertices: int) -> Template:
    surface = own_mesh or remesh(holes_filled(start.load()), vertices)
    return make_template(surface, _places(surface, start.landmarks))


def _mean_template(
    first: Surface, shapes: Mapping[str, Floats], picks: Mapping[str, Mapping[str, Floats]], vertices: int | None
) -> Template:
    mean = first.with_vertices(np.mean([fit_rigid(shape, first.vertices)(shape) for shape in shapes.values()], axis=0))
    landmarks = carry_landmarks(mean, shapes, picks).landmarks
    positions = {name: mean.positions_at(landmark.place) for name, landmark in landmarks.items()}
    surface = remesh(mean, vertices) if vertices else mean
    return make_template(surface, _places(surface, positions))


def _places(surface: Surface, positions: Mapping[str, Floats]) -> dict[str, Places]:
    return {name: surface.closest(position).places for name, position in positions.items()}
