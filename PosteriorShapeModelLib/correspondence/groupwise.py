"""Sliding the points of all shapes along their surfaces to shorten the model's description.

The cost is Thodberg's (2003) form of the minimum description length of Davies and others (2002).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize

from ..geometry.arrays import Floats, dot_rows
from ..geometry.rigid import Rigid, fit_rigid, motion_basis
from ..geometry.surface import Surface
from ..progress import Progress
from .matching import extent
from .scan_fit import ScanFit, slide
from .scans import Scan
from .template import Template
from .workers import Workers

_PROBES = 1500
_CUT = 3e-4  # the SD of a mode, per point and over the extent, below which it counts as noise
# Unrestrained, the length falls further, but real variation is slid away and landmarks drift.
_RESTRAINT = 0.3  # the cost of one SD of one smooth slide
_FREE_SLIDE = 1e-2  # the root mean square slide, over the extent, that costs one
_USUAL_MISS = 5e-3  # of a shape by the others' model; it only speeds the search
_STEPS = 25


def optimised(
    template: Template, scans: Sequence[Scan], fits: Mapping[str, ScanFit], pool: Workers, progress: Progress
) -> tuple[dict[str, ScanFit], tuple[float, float]]:
    """The fits after sliding, and the description length before and after."""
    stage, mean, probes = "Optimising together", template.surface, template.probes[:_PROBES]
    progress(stage, 0, len(scans))

    def poses(some: Mapping[str, ScanFit]) -> dict[str, Rigid]:
        return {name: fit_rigid(fit.vertices[probes], mean.vertices[probes]) for name, fit in some.items()}

    def aligned(some: Mapping[str, ScanFit]) -> Floats:
        return np.array([pose(some[name].vertices[probes]) for name, pose in poses(some).items()]) / extent(mean)

    def shape(name: str) -> Surface:
        return mean.with_vertices(fits[name].vertices)

    before, posed = aligned(fits), poses(fits)
    normals = np.array([pose.rotate(shape(name).normals[probes]) for name, pose in posed.items()])
    slides = pool.one(best_slides, before, normals, template.basis[probes])
    calls = (
        partial(slide, template, fits[scan.name], scan, extent(mean) * posed[scan.name].inverse.rotate(own))
        for scan, own in zip(scans, slides, strict=True)
    )
    slid: dict[str, ScanFit] = {}
    for name, fit in zip(fits, pool.each(calls), strict=True):
        slid[name] = fit
        progress(stage, len(slid), len(scans))
    return slid, (description_length(before), description_length(aligned(slid)))


def description_length(points: Floats) -> float:
    """Of n×P×3 aligned points, evenly spread and in units of the extent."""
    return _length_and_slope((points - points.mean(axis=0)).reshape(len(points), -1))[0]


def _length_and_slope(centred: Floats) -> tuple[float, Floats]:
    unit = centred.size / 3 * _CUT**2
    values, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64) / unit)
    above = np.maximum(values, 1)
    slopes = (vectors * (2 / unit / above)) @ vectors.T
    return float((np.log(above) + np.minimum(values, 1)).sum()), slopes.astype(centred.dtype) @ centred


def best_slides(points: Floats, normals: Floats, basis: Floats) -> Floats:
    """n×rank×3 coefficients of smooth slides, for n×P×3 aligned points in units of the extent.

    The slides add up to nothing, so the points cannot crowd into the parts that vary least.
    """
    count = len(points)
    mean = points.mean(axis=0)
    motions = np.linalg.qr(motion_basis(mean - mean.mean(axis=0)))[0].astype(np.float32)
    offsets, normals = (points - mean).astype(np.float32), normals.astype(np.float32)
    powers = (basis**2).mean(axis=0)[:, None]
    restraint = _RESTRAINT + powers / _FREE_SLIDE**2
    # In these units the cost curves about alike in every direction.
    steps = 1 / np.sqrt(powers / (count * _CUT**2 + _USUAL_MISS**2) + restraint)

    def slides_of(flat: Floats) -> Floats:
        slides = flat.reshape(count, -1, 3) * steps
        return (slides - slides.mean(axis=0)).astype(np.float32)

    def along_surface(vectors: Floats) -> Floats:
        return vectors - normals * dot_rows(vectors, normals)[..., None]

    def cost(flat: Floats) -> tuple[float, Floats]:
        slides = slides_of(flat)
        moves = np.tensordot(slides, basis, (1, 1)).mT
        rows = (offsets + along_surface(moves)).reshape(count, -1)
        rows -= rows.mean(axis=0)
        length, slope = _length_and_slope(rows - rows @ motions @ motions.T)
        gradient = np.tensordot(along_surface(slope.reshape(points.shape)), basis, (1, 0)).mT
        gradient = gradient + 2 * restraint * slides
        gradient = (gradient - gradient.mean(axis=0)) * steps
        return length + float((restraint * slides**2).sum()), gradient.ravel().astype(np.float64)

    start = np.zeros(count * basis.shape[1] * 3)
    return slides_of(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x)
