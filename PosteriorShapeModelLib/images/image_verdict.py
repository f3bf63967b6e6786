"""Whether a fit to an image can be trusted, and what the user should be told of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.arrays import dot_rows, norm_rows
from ..geometry.deformation import Deformation
from ..geometry.volume import Volume
from ..model.fit import Residuals
from ..model.gathering import Gathered
from ..model.posterior import Posterior
from .atlas import Atlas
from .boundary_fit import Placed, seen_boundary
from .similarity import correlation

# A score of one is a fit like those of the training images. Set on hippocampi that were turned, cut and spoiled.
_FAILED_SCORE = 0.5
_USUAL_SCORE = 0.72
_LEAST_USUAL_DOUBT_VOXELS = 0.25
_WHOLE = 0.97
_MISSED_SDS = 3.0


def click_residuals(clicks: Gathered, posterior: Posterior, first_row: int) -> dict[str, Residuals]:
    """The clicks' observations in the posterior begin at `first_row`."""
    found, mean, update = {}, posterior.mean, posterior.update
    for given in (*clicks.paired, *filter(None, [clicks.sliding])):
        places, rows = given.places or mean.closest(given.points).places, 3 if given.names else 1
        weights = update.weights[first_row : first_row + rows * len(given.chosen)].reshape(-1, rows)
        misses = np.linalg.solve(update.precision_blocks(first_row, *weights.shape), weights[..., None])[..., 0]
        first_row += weights.size
        surprise, used = np.zeros(len(places)), np.zeros(len(places), dtype=bool)
        surprise[given.chosen], used[given.chosen] = np.sqrt(np.abs(dot_rows(misses, weights))), True
        distances, stray = norm_rows(given.points - mean.positions_at(places)), np.zeros_like(used)
        found[given.kind] = Residuals(
            given.kind, given.names, given.points, places, distances, surprise, used, stray, given.stated_sd, False
        )
    return found


def likeness(fit: Placed, image: Volume) -> dict[str, float]:
    """How like the training images the image is around the fit."""
    seen = seen_boundary(fit.atlas, fit.target(image), fit.surface)
    return {"agreement": correlation(*fit.band_values(image)), "doubt_mm": float(np.sqrt(np.median(seen.variances)))}


@dataclass(frozen=True)
class Verdict:
    """`calibrated`: whether the uncertainty can be taken at its word."""

    failed: bool
    calibrated: bool
    notes: tuple[str, ...]


def verdict(atlas: Atlas, record: dict[str, Any], deformation: Deformation, residuals: dict[str, Residuals]) -> Verdict:
    unseen = atlas.record["unseen"].values()
    agreement, doubt = (float(np.median([each[key] for each in unseen])) for key in ("agreement", "doubt_mm"))
    doubt = max(doubt, _LEAST_USUAL_DOUBT_VOXELS * max(atlas.voxel_mm, record["voxel_mm"]))
    score = record["agreement"] / max(agreement, 0.01) * min(doubt / record["doubt_mm"], 1)
    compared = f"its agreement is {record['agreement']:.2f} where {agreement:.2f} is usual"
    compared += ", and its boundary is unclear" * (record["doubt_mm"] > 1.2 * doubt)
    notes = []
    if score < _FAILED_SCORE:
        notes.append(
            f"The fit failed: the image there does not look like the atlas ({compared}). Check that it is of the "
            "same structure and modality, and give three landmarks or more."
        )
    elif score < _USUAL_SCORE:
        notes.append(
            f"The image is unlike those that the atlas learned from ({compared}). Check the outline, because "
            "the uncertainty may be too narrow."
        )
    elif record["method"] != "learned":
        notes.append("The uncertainty is calibrated only for the default method, and is too narrow for this one.")
    if record["visible"] < _WHOLE:
        notes.append(f"The image shows {record['visible']:.0%} of the surface; the rest is predicted.")
    if deformation.pose.mirrored:
        side = atlas.prior.description.mirrored().side
        notes.append(f"The atlas was mirrored{f' to fit the {side} side' if side else ''}.")
    if record["side_is_open"]:
        notes.append("The other side fits almost as well; state the side if this one is wrong.")
    if (deformation.volume_ratios.voxels[atlas.grid.voxels < 0] <= 0).any():
        notes.append("The deformation folds inside the structure; look for a click that is out of place.")
    for own in residuals.values():
        reach = _MISSED_SDS * np.hypot(own.sd_mm, atlas.voxel_mm / 2)
        if not own.names and len(missed := np.flatnonzero(own.distances_mm > reach)):
            notes.append(f"The surface could not reach these boundary points: {', '.join(map(str, missed + 1))}.")
    return Verdict(score < _FAILED_SCORE, score >= _USUAL_SCORE and record["method"] == "learned", tuple(notes))
