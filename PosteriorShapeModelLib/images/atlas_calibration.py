"""How far to trust a fit, learned by segmenting training images that the atlas has not seen yet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..progress import Progress, silent
from ..thresholds import SDS_50, SDS_95
from .atlas import Atlas
from .boundary_fit import boundary_pins, onto_boundary
from .image_fit import ImageFit
from .image_registration import LEVELS
from .likeness import likeness

_SD_FACTORS = 2.0 ** np.arange(-2, 6)
_QUANTILES = {0.5: SDS_50, 0.95: SDS_95}


@dataclass(frozen=True, eq=False)
class Subject:
    """`pose` takes the atlas to the subject's image, in which `outline` is the label's surface."""

    name: str
    pose: Rigid
    outline: Surface


def calibration_on(
    atlas: Atlas, unseen: Sequence[Subject], images: Mapping[str, Volume], progress: Progress
) -> dict[str, Any]:
    """The factor on the network's SDs at which intervals hold what they claim, and what the fits looked like."""
    scores, looks = [], {}
    for done, subject in enumerate(unseen):
        progress("Testing on unseen images", done, len(unseen))
        image_fit = ImageFit(atlas, images[subject.name])
        warp = image_fit.space.mean_at(subject.pose)
        registration = image_fit.registration(warp)
        for level in LEVELS:
            warp = registration.improve(warp, level, ())
        start, part = image_fit.placed(warp), registration.image
        fit = onto_boundary(start, start.target(part), (), None, silent)
        pins = boundary_pins(fit, fit.target(part), 1.0)
        truth, result = subject.outline, fit.surface.transformed(fit.pose)
        there = truth.closest(result.vertices).distances
        back = result.closest(truth.scattered_points(len(there)))
        widened = (replace(pins, variances=pins.variances * factor**2) for factor in _SD_FACTORS)
        sds = [fit.given(each, ()).conditional.normal_sd for each in widened]
        scores.append([[there / sd, back.distances / back.places.interpolate(sd)] for sd in sds])
        looks[subject.name] = {"error_mm": float(there.mean()), **likeness(fit, part)}
    progress("Testing on unseen images", len(unseen), len(unseen))
    worse_way = np.quantile(np.concatenate(scores, axis=2), list(_QUANTILES), axis=2).max(axis=2)
    ratios = worse_way.T / list(_QUANTILES.values())
    # Errors have heavier tails than a Gaussian, so no factor suits both intervals: this one lies between.
    too_narrow = np.log(ratios) @ (0.55, 0.45)
    return {"sd_factor": float(np.exp(np.interp(0, -too_narrow, np.log(_SD_FACTORS)))), "unseen": looks}
