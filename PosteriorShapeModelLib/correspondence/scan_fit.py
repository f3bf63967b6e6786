"""The whole fit of the template to one scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .matching import extent
from .posing import place
from .registration import FINE, deform, project, samples_of
from .scans import Scan
from .template import Template


@dataclass(frozen=True, eq=False)
class ScanFit:
    """`vertices` lie on the scan, or on its mirror image in x if `mirrored`; those not `covered` are filled in.

    `misfit` is what a coarse fit leaves, over the extent, and `side_ratio` how many times more it
    leaves of the other side. `distances` in mm are the mean from the fit to the scan, the mean from
    the scan to the fit, and the 99th percentile of the two.
    """

    vertices: Floats
    covered: Mask
    mirrored: bool
    misfit: float
    side_ratio: float
    distances: Floats


def sided(mirrored: bool) -> Rigid:
    return Rigid.mirror() if mirrored else Rigid()


def landmarks_of(scan: Scan, mirrored: bool) -> Mapping[str, Floats]:
    return {name: sided(mirrored)(position) for name, position in scan.landmarks.items()}


def fit_scan(template: Template, scan: Scan, may_mirror: bool) -> ScanFit:
    """Landmarks guide only the coarse fit, so their scatter in the result is a fair measure."""
    original, tries = scan.load(), []
    for mirrored in (False, True)[: 1 + (may_mirror and not scan.posed)]:
        surface = original.transformed(sided(mirrored))
        samples = samples_of(surface)
        placed = place(template, surface, samples, landmarks_of(scan, mirrored), posed=scan.posed)
        tries.append((*placed, mirrored, surface, samples))
    tries.sort(key=lambda attempt: attempt[1])
    start, misfit, mirrored, surface, samples = tries[0]
    smooth = template.surface.with_vertices(deform(template, start, samples, FINE)[0])
    vertices, covered = project(smooth, surface)
    distances = _distances(smooth.with_vertices(vertices), covered, surface)
    return ScanFit(vertices, covered, mirrored, misfit, tries[-1][1] / misfit, distances)


def slide(shape: Surface, fit: ScanFit, scan: Scan, basis: Floats, coefficients: Floats) -> ScanFit:
    """The fit with its vertices moved along the scan; `shape` has the fit's vertices."""
    surface = scan.load().transformed(sided(fit.mirrored))
    moves = basis @ coefficients
    moves -= shape.normals * dot_rows(moves, shape.normals)[:, None]
    vertices = project(shape.with_vertices(shape.vertices + moves), surface, rounds=())[0]
    return replace(fit, vertices=vertices, distances=_distances(shape.with_vertices(vertices), fit.covered, surface))


def _distances(shape: Surface, covered: Mask, scan: Surface) -> Floats:
    """Between points drawn by area, so that the flat triangles between the vertices count too."""
    rng = np.random.default_rng(1)
    if not covered[shape.triangles].all(axis=1).any():
        return np.full(3, extent(scan))
    there = scan.closest(shape.positions_at(shape.random_places(2000, rng, covered)), 3).distances
    found = shape.closest(scan.positions_at(scan.random_places(2000, rng)), 3)
    within = ~shape.boundary[found.places.nearest_vertices]
    back = found.distances[within] if within.any() else found.distances
    return np.array([there.mean(), back.mean(), np.quantile(np.concatenate([there, back]), 0.99)])
