"""Which fits may enter a model, and which part of the template the scans share."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..geometry.arrays import Integers
from ..geometry.cleaning import clean
from ..geometry.connectivity import patches
from ..geometry.surface import Surface
from .matching import extent
from .scan_fit import ScanFit

_WORST_MISFIT = 0.025  # of the extent: different objects, whatever the other scans leave
_LEAST_SUSPECT_MISFIT = 0.004
_MISFIT_RATIO = 3.0
_LEAST_SUSPECT_GAP = 0.025
_GAP_RATIO = 6.0
_LEAST_SHARE = 0.7


def bad_fits(template: Surface, fits: Mapping[str, ScanFit]) -> dict[str, str]:
    """For each scan that must stay out, the reason."""
    usual_misfit, usual_gap = np.quantile(
        [(fit.misfit, fit.distances[2]) for fit in fits.values()],
        0.5,
        axis=0,
        method="higher" if len(fits) < 3 else "lower",
    )
    usual_part = template.vertex_areas * (np.mean([fit.covered for fit in fits.values()], axis=0) > 0.5)
    reasons = {}
    for name, fit in fits.items():
        unit, share = (
            extent(template.with_vertices(fit.vertices)),
            usual_part @ fit.covered / max(usual_part.sum(), 1e-9),
        )
        if fit.misfit > np.clip(_MISFIT_RATIO * usual_misfit, _LEAST_SUSPECT_MISFIT, _WORST_MISFIT):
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
    doubtful = lacking > 0.1
    patch_of = patches(template, doubtful)
    large = np.bincount(patch_of, template.vertex_areas * (lacking > 0.3)) > 0.03 * template.area
    at_rim = np.bincount(patch_of, template.boundary) > 0
    kept = ~(doubtful & (large | at_rim)[patch_of])
    if kept.all() or template.vertex_areas[kept].sum() < 0.2 * template.area:
        return np.arange(len(kept))
    # Cleaning drops the crumbs that the cut leaves; the positions tell which vertices remain.
    rest = clean(template.subset(kept))
    return np.unique(template.closest(rest.vertices).places.nearest_vertices)
