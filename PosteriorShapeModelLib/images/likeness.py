"""Whether a fit to an image can be trusted, and what the user should be told of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..evidence.protocols import Residuals
from ..findings import Finding, FindingKind
from ..fitting.assessment import NOT_CALIBRATED
from ..geometry.deformation import Deformation
from ..geometry.volume import Volume
from ..thresholds import Likeness, Presence
from .atlas import Atlas
from .boundary_fit import Placed, seen_boundary
from .similarity import correlation

_LEAST_USUAL_DOUBT_VOXELS = 0.25
_WHOLE = 0.97

_COMPARED = "(its agreement is {agreement:.2f} where {usual:.2f} is usual{unclear})"
FIT_FAILED = FindingKind(
    "fit-failed",
    "failure",
    f"The fit failed: the image there does not look like the atlas {_COMPARED}. Check that it is of the "
    "same structure and modality, and give three landmarks or more.",
)
_UNUSUAL_IMAGE = FindingKind(
    "unusual-image",
    "warning",
    f"The image is unlike those that the atlas learned from {_COMPARED}. Check the outline, because "
    "the uncertainty may be too narrow.",
)
_NOT_THERE = replace(
    FIT_FAILED,
    wording="The fit failed: the structure does not seem to be there. Under {share:.0%} of its surface the image is "
    "far darker than the atlas. Check that it is of the same structure and modality.",
)
_PART_ABSENT = FindingKind(
    "part-absent",
    "warning",
    "Under {share:.0%} of the surface the image is far darker than the atlas, as if that part were missing. "
    "It is not labelled; the surface shows where it would lie, and its uncertainty does not hold there.",
)
_OTHER_METHOD = replace(
    NOT_CALIBRATED, wording="The uncertainty is calibrated only for the default method, and is too narrow for this one."
)
_PARTLY_SHOWN = FindingKind(
    "partly-shown", "info", "The image shows {share:.0%} of the surface; the rest is predicted."
)
_FOLDS = FindingKind(
    "folds", "warning", "The deformation folds inside the structure; look for a click that is out of place."
)
_CLICKS_MISSED = FindingKind(
    "clicks-missed", "warning", "The surface could not reach these boundary points: {numbers}."
)


def likeness(fit: Placed, image: Volume) -> dict[str, float]:
    """How like the training images the image is around the fit."""
    seen = seen_boundary(fit.atlas, fit.target(image), fit.surface)
    return {"agreement": correlation(*fit.band_values(image)), "doubt_mm": float(np.sqrt(np.median(seen.variances)))}


def distrust(atlas: Atlas, record: dict[str, Any]) -> Finding | None:
    """Why the uncertainty cannot be taken at its word, if it cannot."""
    if record["absent"] > Presence.failed * record["visible"]:
        return _NOT_THERE(share=record["absent"])
    unseen = atlas.record["unseen"].values()
    agreement, doubt = (float(np.median([each[key] for each in unseen])) for key in ("agreement", "doubt_mm"))
    doubt = max(doubt, _LEAST_USUAL_DOUBT_VOXELS * max(atlas.voxel_mm, record["voxel_mm"]))
    score = record["agreement"] / max(agreement, 0.01) * min(doubt / record["doubt_mm"], 1)
    score *= record["moved_mm"] < Likeness.farthest_move * atlas.margin_mm
    if record["absent"] and score >= Likeness.failed:
        return _PART_ABSENT(share=record["absent"])
    if score >= Likeness.usual:
        return None if record["method"] == "learned" else _OTHER_METHOD()
    unclear = ", and its boundary is unclear" * (record["doubt_mm"] > 1.2 * doubt)
    kind = FIT_FAILED if score < Likeness.failed else _UNUSUAL_IMAGE
    return kind(agreement=record["agreement"], usual=agreement, unclear=unclear)


def image_findings(
    atlas: Atlas, visible: float, deformation: Deformation, clicks: Iterable[Residuals]
) -> Iterator[Finding]:
    if visible < _WHOLE:
        yield _PARTLY_SHOWN(share=visible)
    if (deformation.volume_ratios.voxels[atlas.grid.voxels < 0] <= 0).any():
        yield _FOLDS()
    for own in clicks:
        reach = Likeness.missed_click_sds * np.hypot(own.sd_mm, atlas.voxel_mm / 2)
        if not own.names and len(missed := np.flatnonzero(own.distances_mm > reach)):
            yield _CLICKS_MISSED(numbers=(missed + 1).tolist())
