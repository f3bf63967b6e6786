"""Which fits may enter a model, and which part of the template the scans share."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import orth

from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.cleaning import clean
from ..geometry.connectivity import patches
from ..geometry.surface import Surface
from .matching import extent, moved_onto
from .pieces import on_small_pieces
from .scan_fit import ScanFit

# Misfits and gaps are over the extent; ratios are to the median scan's.
_UNRELATED_MISFIT = 0.02
_LEAST_SUSPECT_MISFIT = 0.004
_MISFIT_RATIO = 3.0
_LEAST_SUSPECT_GAP = 0.04
_GAP_RATIO = 6.0
_LEAST_SHARE = 0.7
_UNUSUAL_RATIOS = (4.0, 2.5)  # overall and local; of 147 real femora, vertebrae and hippocampi, none reaches 2
_FEWEST_TO_COMPARE = 5


def bad_fits(template: Surface, fits: Mapping[str, ScanFit]) -> dict[str, str]:
    """For each scan that must stay out, the reason."""
    usual_misfit, usual_gap = np.median([(fit.misfit, fit.distances[2]) for fit in fits.values()], axis=0)
    most_misfit = max(_MISFIT_RATIO * usual_misfit, _LEAST_SUSPECT_MISFIT)
    if len(fits) < 3 or usual_misfit > _UNRELATED_MISFIT:
        most_misfit = _UNRELATED_MISFIT
    usual_part = template.vertex_areas * (np.mean([fit.covered for fit in fits.values()], axis=0) > 0.5)
    reasons = {}
    for name, fit in fits.items():
        unit, share = (
            extent(template.with_vertices(fit.vertices)),
            usual_part @ fit.covered / max(usual_part.sum(), 1e-9),
        )
        if fit.misfit > most_misfit:
            reasons[name] = f"its shape is unlike the others' (a coarse fit misses it by {fit.misfit * unit:.2g} mm)"
        elif share < _LEAST_SHARE:
            reasons[name] = f"it has only {share:.0%} of the surface that most scans have"
        elif fit.distances[2] > max(_GAP_RATIO * usual_gap, _LEAST_SUSPECT_GAP * unit):
            reasons[name] = f"part of it lies {fit.distances[2]:.2g} mm or more from the fitted surface"
    return reasons


def common_part(template: Surface, fits: Mapping[str, ScanFit]) -> Integers:
    """The vertices to keep, so that where the scans happen to end does not become a mode.

    A part goes if many scans lack it, and takes with it what more than a few lack around it.
    """
    lacking = 1 - np.mean([fit.covered for fit in fits.values()], axis=0)
    small = on_small_pieces(template)
    doubtful = (lacking > 0.1) & ~small
    patch_of = patches(template, doubtful)
    large = np.bincount(patch_of, template.vertex_areas * (lacking > 0.3)) > 0.03 * template.area
    at_rim = np.bincount(patch_of, template.boundary) > 0
    kept = ~(doubtful & (large | at_rim)[patch_of])
    if kept.all() or template.vertex_areas[kept].sum() < 0.2 * template.area:
        return np.arange(len(kept))
    # Cleaning drops the crumbs that the cut leaves; the positions tell which vertices remain.
    rest = clean(template.subset(kept & ~small))
    return np.union1d(template.closest(rest.vertices).places.nearest_vertices, np.flatnonzero(small))


def unusual_shapes(template: Surface, shapes: Mapping[str, Floats]) -> list[str]:
    """A note on each shape that the template fits but that stands far from the rest.

    A lump or a healed fracture is not for the build to remove, but it becomes a mode of its own.
    """
    if len(shapes) < _FEWEST_TO_COMPARE:
        return []
    some = slice(None, None, len(template.vertices) // 2500 + 1)
    points = template.vertices[some]
    aligned = np.array([moved_onto(shape[some], shape[some], points) for shape in shapes.values()])
    heights = dot_rows(aligned - np.median(aligned, axis=0), template.normals[some])
    # Bending and stretching as a whole would hide a local change, so that is looked at without them too.
    x = np.column_stack([np.ones(len(points)), (points - template.centroid) / template.size])
    cubics = np.column_stack([x[:, list(powers)].prod(axis=1) for powers in combinations_with_replacement(range(4), 3)])
    smooth = orth((cubics[:, :, None] * template.normals[some, None]).reshape(len(points), -1))
    overall, local = (_against_usual(part, template.size) for part in (heights, heights - heights @ smooth @ smooth.T))
    return [
        f"{name} is in the model but will be a mode of its own: it departs from the usual shape far more than "
        f"the other scans, by up to {np.abs(height).max():.2g} mm."
        for name, height, *ratios in zip(shapes, heights, overall, local, strict=True)
        if np.greater(ratios, _UNUSUAL_RATIOS).any()
    ]


def _against_usual(heights: Floats, size: float) -> Floats:
    """Each shape's nearly largest offset, in units of the spread at its place, over the median shape's."""
    spread = np.median(np.abs(heights), axis=0)
    scores = np.quantile(np.abs(heights) / (spread + np.median(spread) + 1e-3 * size), 0.997, axis=1)
    return scores / max(np.median(scores), 1.0)
