"""From raw scans to shapes in correspondence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..errors import InputError
from ..geometry.connectivity import joined
from ..geometry.surface import Surface
from ..progress import Progress, silent
from . import resuming
from .corresponded import MOST_MISSED, Correspondence, LeftOut, ScanLandmarks, Scans, named
from .groupwise import optimised
from .landmark_transfer import carry_landmarks
from .matching import moved_onto
from .meshing import VERTEX_COUNTS
from .reference import FIRST_PASS_SCANS, unbiased_template
from .scan_fit import ScanFit, fit_scan, landmarks_of, sided
from .scans import Scan, by_typicality, check_same_unit, prepare, prepare_all, repeats
from .screening import bad_fits, common_part, unusual_shapes
from .template import Template, make_template
from .workers import Workers

FEWEST_VERTICES = 200
_MOST_VERTICES = 200_000
_FEWEST_FOR_GROUPWISE = 5
_UNSURE_SIDE_RATIO = 1.1
NOT_HELD = "The model does not hold its own scans, so it is not calibrated"
_MISSED_NOTE = (
    NOT_HELD + ": the fits and the scans lie far apart on {:.0%} of the surface. "
    "Build it with more than {:,} vertices, or from scans that have the same parts."
)


def find_correspondence(
    scans: Scans,
    *,
    landmarks: ScanLandmarks | None = None,
    reference: Surface | None = None,
    vertices: int | None = None,
    groupwise: bool = False,
    posed: bool = False,
    cache: resuming.Cache | None = None,
    sources: Mapping[str, str] | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Correspondence:
    """Fit one mesh to surfaces of any meshing, pose and side, on all cores (or on `workers`).

    Without `vertices`, the mesh has 5,000, or up to 40,000 if it needs them to hold a typical scan.
    A `reference` gives the result its side, pose and topology, and its very mesh if it has `vertices`
    vertices. `posed` says that the scans are all of one side and turned alike, with their cut ends open.
    `cache` lets a later call skip the scans fitted in this one. `sources` maps scans'
    names, and "" for the reference, to what error messages should call them.
    """
    check_vertex_count(vertices)
    on_pairing: list[str] = []
    absent: dict[str, str] = {}
    surfaces, picks = named(scans, landmarks, notes=on_pairing)
    cache, sources = {} if cache is None else cache, {"": "the reference", **(sources or {})}
    with TemporaryDirectory(prefix="psm-") as folder, Workers(workers) as pool:
        start = pool.one(prepare, "", sources[""], reference, None, Path(folder, "start.npz")) if reference else None
        checked = prepare_all(surfaces, picks, sources, Path(folder), pool, progress, posed=posed, absent=absent)
        check_same_unit({scan.source: np.exp(scan.proportions[0]) for scan in (*checked, start) if scan})
        left_out = {name: LeftOut(f"it is the same surface as {first}") for name, first in repeats(checked).items()}
        distinct = _enough(checked, left_out)

        template, has_sides = _template(distinct, start, vertices, cache, pool, progress)
        fits = _fit_all(template, has_sides, distinct, cache, pool, progress)
        for name, reason in bad_fits(template.surface, fits).items():
            fit = fits.pop(name)
            usual = template.surface.vertices
            placed = template.surface.with_vertices(moved_onto(usual, usual, fit.vertices, fit.covered + 1e-6))
            left_out[name] = LeftOut(reason, placed.transformed(sided(fit.mirrored)))
        kept = _enough(checked, left_out)
        template, fits, notes = _cropped(template, fits, pool)
        notes += _notes_on(kept, fits, template.surface, has_sides)

        pairwise = lengths = None
        if groupwise and len(kept) >= _FEWEST_FOR_GROUPWISE:
            pairwise = np.array([fit.vertices for fit in fits.values()])
            fits, lengths = optimised(template, kept, fits, pool, progress)

    missed = float(np.mean([fit.missed for fit in fits.values()]))
    notes += [_MISSED_NOTE.format(missed, len(template.surface.vertices))] * (missed > MOST_MISSED)
    shapes = {name: fit.vertices for name, fit in fits.items()}
    carried = carry_landmarks(
        template.surface, shapes, {scan.name: landmarks_of(scan, fits[scan.name].mirrored) for scan in kept}
    )
    found = Correspondence(
        names=tuple(fits),
        shapes=np.array(list(shapes.values())),
        template=template.surface,
        mirrored=tuple(name for name, fit in fits.items() if fit.mirrored),
        landmarks=carried.landmarks,
        landmark_distances=carried.distances,
        distances=np.array([fit.distances[:2] for fit in fits.values()]),
        left_out={name: LeftOut(reason) for name, reason in absent.items()} | left_out,
        notes=(*on_pairing, *notes, *carried.notes, *unusual_shapes(template.surface, shapes)),
        missed=missed,
        scan_points=np.array([fit.points for fit in fits.values()]),
        gaps=np.mean([fit.gaps for fit in fits.values()], axis=0) if template.intricate else None,
        posed_by_reference=reference is not None,
        pairwise=pairwise,
        description_lengths=lengths,
    )
    return found if reference else found.on_usual_side()


def check_vertex_count(vertices: int | None) -> None:
    if vertices is not None and not FEWEST_VERTICES <= vertices <= _MOST_VERTICES:
        raise InputError(f"the number of vertices must be from {FEWEST_VERTICES} to {_MOST_VERTICES:,}.")


def _enough(scans: Sequence[Scan], left_out: Mapping[str, LeftOut]) -> list[Scan]:
    """The scans that remain, if they can still stand for the set."""
    kept = [scan for scan in scans if scan.name not in left_out]
    unfit = sum(out.fit is not None for out in left_out.values())
    if len(kept) < max(2, unfit):
        first = next(scan for scan in scans if scan.name in left_out)
        raise InputError(
            f"{first.source}: {left_out[first.name].reason}, and only {len(kept)} of the {len(scans)} scans can be "
            "used; a model needs different scans of one kind of object."
        )
    return kept


def _template(
    scans: Sequence[Scan],
    start: Scan | None,
    vertices: int | None,
    cache: resuming.Cache,
    pool: Workers,
    progress: Progress,
) -> tuple[Template, bool]:
    key = resuming.template_key(vertices, start)
    if stored := resuming.stored_template(cache, key, scans):
        return stored
    ranked = by_typicality(scans)
    # The least typical scans are the likeliest to be removed, which would make a kept template useless.
    chosen = ranked[: max(FIRST_PASS_SCANS, 2 * len(ranked) // 3)]
    chosen = chosen[:: len(chosen) // FIRST_PASS_SCANS or 1][:FIRST_PASS_SCANS]
    meshes = (start.load(), joined([start.load(), *start.small_pieces()])) if start else ()
    own_mesh = next((mesh for mesh in meshes if len(mesh.vertices) == (vertices or VERTEX_COUNTS[0])), None)
    template, has_sides = unbiased_template(start or ranked[0], own_mesh, chosen, vertices, pool, progress)
    resuming.store_template(cache, key, template, has_sides, chosen)
    return template, has_sides


def _fit_all(
    template: Template, has_sides: bool, scans: Sequence[Scan], cache: resuming.Cache, pool: Workers, progress: Progress
) -> dict[str, ScanFit]:
    keys = {scan.name: resuming.fit_key(template, scan) for scan in scans}
    fits = {name: resuming.fit_from_arrays(stored) for name, key in keys.items() if (stored := cache.get(key))}
    new = [scan for scan in scans if scan.name not in fits]
    for done, fit in enumerate(pool.each(partial(fit_scan, template, scan, has_sides) for scan in new)):
        fits[new[done].name] = fit
        cache[keys[new[done].name]] = resuming.fit_to_arrays(fit)
        progress("Registering", done + 1, len(new))
    return {name: fits[name] for name in keys}


def _cropped(
    template: Template, fits: dict[str, ScanFit], pool: Workers
) -> tuple[Template, dict[str, ScanFit], list[str]]:
    kept = common_part(template.surface, fits)
    if len(kept) == len(template.surface.vertices):
        return template, fits, []
    fits = {name: fit.restricted_to(kept) for name, fit in fits.items()}
    note = "The scans end at different places, so the model covers the part that nearly all of them have."
    return pool.one(make_template, template.surface.subset(kept), None, template.intricate), fits, [note]


def _notes_on(scans: Sequence[Scan], fits: Mapping[str, ScanFit], template: Surface, has_sides: bool) -> list[str]:
    missing = {name: template.vertex_areas @ ~fit.covered / template.area for name, fit in fits.items()}
    lists = {
        "Flat ends were taken for cuts, not anatomy, in": [scan.name for scan in scans if scan.capped],
        "Missing surface was filled in from the template in": [
            f"{name} ({share:.0%})" for name, share in missing.items() if share > 0.02
        ],
        "Separate pieces that most scans lack were dropped from": [
            f"{name} ({fit.dropped:.0%})" for name, fit in fits.items() if fit.dropped > 0.02
        ],
        "Left and right fit almost equally well, so check the side of": [
            name for name, fit in fits.items() if has_sides and fit.side_ratio < _UNSURE_SIDE_RATIO
        ],
    }
    return [f"{opening} {', '.join(names)}." for opening, names in lists.items() if names]
