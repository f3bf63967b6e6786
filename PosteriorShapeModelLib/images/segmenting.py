"""Segmenting an image with an atlas, and resuming after clicks."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..fitting.leave_one_out import shortfall
from ..fitting.widening import widened
from ..geometry.arrays import norm_rows
from ..geometry.deformation import Deformation
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..model.evidence import Evidence, SurfacePoints
from ..model.gathering import gather
from ..model.posterior import Posterior
from ..progress import Progress, silent
from .atlas import Atlas
from .boundary_fit import boundary_pins, onto_boundary, placed_at
from .image_fit import ImageFit, check_image, part_near
from .image_registration import FEWEST_VISIBLE, LEVELS, Warp
from .image_start import Start, check_reach, checked_clicks, landmark_pairs, landmark_starts
from .image_verdict import click_residuals, likeness, verdict
from .pins import Pins, pins_of
from .segmentation import RECORD, Segmentation

METHODS = ("learned", "information", "distance")

_FARTHEST_CORRECTION = 1.5  # of the margin; a landmark farther from the fit starts it afresh


def segment(
    atlas: Atlas,
    image: Volume,
    *evidence: Evidence,
    method: str = METHODS[0],
    mirror: bool | None = None,
    threshold: float | None = None,
    resume: Posterior | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Fit the atlas, or a posterior of it, to the image and to any `Landmarks` and `SurfacePoints`.

    method: "information" fits by mutual information; "learned" goes on to the boundary that the training
        images taught; "distance" fits to the distance image of a threshold segmentation.
    mirror: whether the structure is of the other side; None lets the landmarks and the image decide.
    threshold: for "distance", in the image's units; None goes halfway from inside to outside.
    resume: an earlier segmentation's posterior. The fit goes on from it if it had not failed, and
        was of this atlas and image with these options; otherwise the fit starts afresh.
    """
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not '{method}'.")
    if threshold is not None and method != "distance":
        raise InputError("a threshold serves only the method 'distance'.")
    check_image(image)
    _check_scale(atlas, image)
    if isinstance(given := atlas.model, Posterior):
        mirror = given.settings.mirror if mirror is None else mirror
        atlas, evidence = Atlas(atlas.prior), (*given.evidence, *evidence)
    options = {"method": method, "mirror": mirror, "threshold": threshold}
    clicks, task = checked_clicks(atlas, image, evidence), _fingerprint(atlas, image, options)
    fit = ImageFit(atlas, image, method == "distance", threshold)
    if resume is None or not _can_resume(atlas, resume, task, clicks):
        (start, costs), surface = fit.from_scratch(clicks, mirror, progress), None
    else:
        before, arrays = resume.description.records[RECORD], resume.description.arrays
        warp = Warp(Rigid.from_matrix(arrays[f"{RECORD} pose"]), arrays[f"{RECORD} coefficients"])
        screened, *_ = landmark_starts(fit.space, clicks, resume.mirrored) or [Start(warp, clicks)]
        start = replace(screened, warp=warp, side_is_open=before["side_is_open"])
        costs, surface = before["costs"], resume.mean
        check_reach(atlas, clicks, surface)
        if method != "learned":
            start = fit.improved(start, len(LEVELS) - 1, progress)[0]
    record = {"method": method, "task": task, "resumed": surface is not None, "costs": costs}
    return Segmentation(atlas, image, evidence, options, *_finished(fit, start, surface, record, progress))


def _check_scale(atlas: Atlas, image: Volume) -> None:
    extent = image.spacing * image.shape
    if extent.min() < atlas.margin_mm or image.spacing.min() > atlas.margin_mm:
        raise InputError(
            f"the image measures {' × '.join(f'{mm:.3g}' for mm in extent)} mm, which does not suit a structure "
            f"{np.ptp(atlas.surface.vertices, axis=0).max():.3g} mm long; check its voxel size."
        )


def _fingerprint(atlas: Atlas, image: Volume, options: dict[str, Any]) -> int:
    """Of a sample of the voxels, which tells images apart without reading a whole CT again."""
    some = image.voxels[tuple(slice(None, None, count // 40 + 1) for count in image.shape)]
    arrays = atlas.surface.vertices, some.astype(np.float32), np.round(image.index_to_lps, 2) + 0.0
    return zlib.crc32(b"".join(each.tobytes() for each in arrays) + repr(options).encode())


def _can_resume(atlas: Atlas, earlier: Posterior, task: int, clicks: tuple[Evidence, ...]) -> bool:
    record = earlier.description.records.get(RECORD, {})
    if record.get("task") != task or record["failed"] or len(earlier.mean.vertices) != atlas.vertex_count:
        return False
    places, points = landmark_pairs(atlas, clicks)
    misses = norm_rows(earlier.mean.positions_at(places) - points)
    return bool((misses < _FARTHEST_CORRECTION * atlas.margin_mm).all())


def _finished(
    fit: ImageFit, start: Start, earlier: Surface | None, record: dict[str, Any], progress: Progress
) -> tuple[Posterior, Deformation]:
    atlas, clicks = fit.atlas, gather(fit.atlas.prior, start.evidence)
    placed, part = fit.placed(start.warp), part_near(atlas, fit.image, start.warp.pose)
    if contains(part, placed.pose(placed.surface.vertices)).mean() < FEWEST_VISIBLE:
        raise InputError("the image holds too little of the structure; check its voxel size and any landmarks.")
    if record["method"] == "learned":
        surface = earlier and atlas.surface_at(placed.pose.inverse(earlier.vertices))
        placed = onto_boundary(placed, placed.target(part), clicks, surface, progress)
    record |= {**likeness(placed, part), "side_is_open": start.side_is_open}
    seen = boundary_pins(placed, placed.target(part)).widened(atlas.record["sd_factor"])
    pins = Pins.join([seen, pins_of(atlas.prior, clicks, placed.surface, placed.pose)])
    posterior, points = placed.surface_given(pins), placed.pose(seen.targets)
    if start.evidence:
        placed = placed_at(atlas, placed.given(pins))
    deformation, residuals = (
        atlas.deformation_at(placed.positions, placed.pose),
        click_residuals(clicks, posterior, len(points)),
    )
    shown = contains(part, posterior.mean.vertices)
    record["visible"] = float(np.average(shown, weights=posterior.mean.vertex_areas))
    record["voxel_mm"] = float(np.cbrt(part.spacing.prod()))
    if not shown.all():
        # As for a fragment: predicting the rest may be harder than the residual process knows.
        posterior = replace(posterior, fit=replace(posterior.fit, residuals=residuals))
        posterior = widened(posterior, posterior.normal_sd * np.sqrt(shortfall(posterior, ~shown) ** 2 - 1))
    judged = verdict(atlas, record, deformation, residuals)

    # The image stays in the posterior as points, so that conditioning it again does not forget the image.
    of_image = SurfacePoints(points, 1.0, weights=1 / seen.variances, source="the image")
    own_fit = replace(posterior.fit, residuals=residuals, notes=(*judged.notes, *start.notes))
    about = posterior.description
    calibration = f"{about.calibration}, and on {len(atlas.record['unseen'])} unseen images"
    posterior = replace(posterior, evidence=(of_image, *start.evidence), fit=own_fit).with_description(
        calibration=calibration if judged.calibrated else None,
        records={**about.records, RECORD: {**record, "failed": judged.failed}},
        arrays={f"{RECORD} pose": start.warp.pose.matrix, f"{RECORD} coefficients": start.warp.coefficients},
    )
    return posterior, deformation
