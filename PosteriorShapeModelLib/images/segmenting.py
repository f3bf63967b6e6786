"""Segmenting an image with an atlas, and resuming after clicks."""

from __future__ import annotations

import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.choice import Choice
from ..fitting.pipeline import conclude
from ..geometry.arrays import Mask, dot_rows, norm_rows
from ..geometry.deformation import Deformation
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..model.shape_model import Posterior
from ..progress import Progress, silent
from .atlas import Atlas
from .boundary_fit import IMAGE, Placed, boundary_pins, onto_boundary
from .clicks import check_reach, checked_clicks, landmark_pairs
from .image_fit import ImageFit, check_image, part_near
from .image_registration import FEWEST_VISIBLE, LEVELS, Warp
from .image_start import WarpStart, landmark_starts
from .likeness import FIT_FAILED, distrust, image_findings, likeness
from .presence import absent_part
from .segmentation import Segmentation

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
    options: dict[str, Any] = {"method": method, "mirror": mirror, "threshold": threshold}
    clicks, task = checked_clicks(atlas, image, evidence), _fingerprint(atlas, image, options)
    landmark_pairs(atlas, clicks)  # refuses unknown names before the work
    fit = ImageFit(atlas, image, method == "distance", threshold)
    if resume is None or not _can_resume(atlas, resume, task, clicks):
        (start, costs), surface = fit.from_scratch(clicks, mirror, progress), None
    else:
        before = resume.fit.record
        warp = Warp(Rigid.from_matrix(before["warp"]["pose"]), np.array(before["warp"]["coefficients"]))
        screened, *_ = landmark_starts(fit.space, clicks, resume.mirrored) or [WarpStart(warp, clicks)]
        start = replace(screened, warp=warp, side_log_odds=resume.fit.side_log_odds)
        costs, surface = before["costs"], resume.mean
        check_reach(atlas, clicks, surface)
        if method != "learned":
            start = fit.improved(start, len(LEVELS) - 1, progress)[0]
    record = {"method": method, "task": task, "resumed": surface is not None, "costs": costs}
    again = partial(segment, atlas, image, **options)
    return Segmentation(atlas, image, evidence, again, *_finished(fit, start, surface, record, progress))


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
    record = earlier.fit.record
    if record.get("task") != task or record["failed"] or len(earlier.mean.vertices) != atlas.vertex_count:
        return False
    pairs = landmark_pairs(atlas, clicks)
    misses = norm_rows(earlier.mean.positions_at(pairs.places) - pairs.points)
    return bool((misses < _FARTHEST_CORRECTION * atlas.margin_mm).all())


def _finished(
    fit: ImageFit, start: WarpStart, earlier: Surface | None, record: dict[str, Any], progress: Progress
) -> tuple[Posterior, Deformation, Mask]:
    atlas, clicks = fit.atlas, start.evidence
    placed, part = fit.placed(start.warp), part_near(atlas, fit.image, start.warp.pose)
    by_intensities = placed.pose(placed.surface.vertices)
    if (is_shown := contains(part, by_intensities)).mean() < FEWEST_VISIBLE:
        raise InputError("the image holds too little of the structure; check its voxel size and any landmarks.")
    if record["method"] == "learned":
        surface = earlier and atlas.surface_at(placed.pose.inverse(earlier.vertices))
        placed = onto_boundary(placed, placed.target(part), clicks, surface, progress)
    moves = dot_rows(placed.pose.inverse(by_intensities) - placed.surface.vertices, placed.surface.normals)
    record["moved_mm"] = float(np.abs(moves[is_shown]).mean())
    seen = boundary_pins(placed, placed.target(part), atlas.record["sd_factor"])
    # The image stays in the posterior as points, so that conditioning it again does not forget the image.
    of_image = SurfacePoints(placed.pose(seen.targets), 1.0, weights=1 / seen.variances, source="the image")
    solution, record = placed.given(seen, clicks), record | likeness(placed, part)
    if clicks:
        shape = placed.given(seen, clicks, with_grid=True).shape
        placed = Placed(atlas, shape.vertices, shape.pose)
    deformation, mean = atlas.deformation_at(placed.positions, placed.pose), solution.shape.surface
    shown, residuals = contains(part, mean.vertices), {k: own for k, own in solution.residuals.items() if k != IMAGE}
    record["visible"] = float(np.average(shown, weights=mean.vertex_areas))
    absent = absent_part(placed, part)
    record["absent"] = float(np.average(absent, weights=mean.vertex_areas))
    record["voxel_mm"] = float(np.cbrt(part.spacing.prod()))
    doubt = list(filter(None, [distrust(atlas, record)]))
    findings = [*doubt, *image_findings(atlas, record["visible"], deformation, residuals.values()), *start.findings]
    unseen = None if shown.all() else ~shown
    fitted = conclude(Choice(solution, (), start.side_log_odds), findings, unseen=unseen, calibrated=not doubt)
    record["failed"] = bool(FIT_FAILED.among(doubt))
    record["warp"] = {"pose": start.warp.pose.matrix.tolist(), "coefficients": start.warp.coefficients.tolist()}
    fitted = replace(fitted, evidence=(of_image, *clicks), fit=replace(fitted.fit, residuals=residuals, record=record))
    return Posterior.of(fitted), deformation, absent
