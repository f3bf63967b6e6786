"""Scans that are said to be in correspondence already."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..errors import InputError, Problems, blaming
from ..geometry.arrays import Floats, Integers, dot_rows, norm_rows
from ..geometry.rigid import Rigid, fit_rigid
from ..geometry.surface import Surface
from ..progress import Progress, silent
from .corresponded import Correspondence, LeftOut, ScanLandmarks, Scans, named
from .landmark_transfer import carry_landmarks, check_on_surface
from .scan_fit import sided
from .scans import check_same_unit, check_size, digest_of
from .screening import unusual_shapes

_FARTHEST = 0.35  # the mean distance between a vertex and its counterpart, over the size
_LEAST_AGREEMENT = 0.75  # the mean cosine between their normals
_ADVICE = "so the scans are not in correspondence; let the build register them"


def check_correspondence(
    scans: Scans,
    *,
    landmarks: ScanLandmarks | None = None,
    sources: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Correspondence:
    """Take the scans as they are, if they share their triangles and each vertex marks the same place."""
    on_pairing: list[str] = []
    surfaces, picks = named(scans, landmarks, notes=on_pairing)
    called = {name: (sources or {}).get(name, name) for name in surfaces}
    firsts: list[tuple[Surface, str]] = []
    shapes: dict[str, Floats] = {}
    seen: dict[str, str] = {}
    sizes, left_out, problems = {}, {}, Problems()
    for done, name in enumerate(surfaces, 1):
        with problems.gathering():
            surface = surfaces[name]
            firsts = firsts or [(surface, called[name])]
            with blaming(called[name]):
                check_size(surface)
                _check_same_mesh(surface, *firsts[0])
            if name in picks:
                check_on_surface(picks[name], surface, called[name])
            sizes[called[name]] = surface.size
            if (twin := seen.setdefault(digest_of(surface.vertices), name)) == name:
                shapes[name] = surface.vertices
            else:
                left_out[name] = LeftOut(f"it is the same surface as {twin}")
        progress("Checking scans", done, len(surfaces))
    problems.refuse()
    check_same_unit(sizes)
    first = firsts[0][0]

    mirrored = tuple(name for name, shape in shapes.items() if _is_mirror_image(shape, first))
    shapes = {name: sided(name in mirrored)(shape) for name, shape in shapes.items()}
    template = first if first.volume >= 0 else Surface(first.vertices, first.triangles[:, ::-1])
    usual = template.with_vertices(np.median([_laid_on(shape, first) for shape in list(shapes.values())[:15]], axis=0))
    for name, shape in shapes.items():
        with problems.gathering(), blaming(called[name]):
            _check_same_places(shape, usual if len(shapes) > 2 else template)
    problems.refuse()
    positions = {
        name: {n: sided(name in mirrored)(p) for n, p in marks.positions.items()} for name, marks in picks.items()
    }
    carried = carry_landmarks(usual, shapes, positions)
    return Correspondence(
        names=tuple(shapes),
        shapes=np.array(list(shapes.values())),
        template=template,
        mirrored=mirrored,
        landmarks=carried.landmarks,
        landmark_distances=carried.distances,
        left_out=left_out,
        notes=(*on_pairing, *carried.notes, *unusual_shapes(usual, shapes)),
    ).on_usual_side()


def _check_same_mesh(surface: Surface, first: Surface, first_source: str) -> None:
    if len(surface.vertices) != len(first.vertices):
        raise InputError(
            f"it has {len(surface.vertices):,} vertices and {first_source} has {len(first.vertices):,}, {_ADVICE}."
        )
    if not np.array_equal(_in_order(surface.triangles), _in_order(first.triangles)):
        raise InputError(f"its triangles join other vertices than those of {first_source}, {_ADVICE}.")


def _in_order(triangles: Integers) -> Integers:
    corners = np.sort(triangles, axis=1)
    return corners[np.lexsort(corners.T)]


def _laid_on(shape: Floats, other: Surface) -> Floats:
    scaled = shape * np.sqrt(other.vertices.var(axis=0).sum() / shape.var(axis=0).sum())
    return fit_rigid(scaled, other.vertices)(scaled)


def _is_mirror_image(shape: Floats, other: Surface) -> bool:
    plain, mirrored = (norm_rows(_laid_on(s, other) - other.vertices).mean() for s in (shape, Rigid.mirror()(shape)))
    return bool(mirrored < 0.8 * plain)


def _check_same_places(shape: Floats, usual: Surface) -> None:
    laid = usual.with_vertices(_laid_on(shape, usual))
    distance = norm_rows(laid.vertices - usual.vertices).mean()
    turned = (
        usual.area > 0 and usual.vertex_areas @ dot_rows(laid.normals, usual.normals) < _LEAST_AGREEMENT * usual.area
    )
    if turned or distance > _FARTHEST * usual.size:
        raise InputError(
            f"its vertices lie {distance:.3g} mm from those of the same number in the other scans, "
            f"even after alignment, {_ADVICE}."
        )
