"""The user's landmarks and boundary points on an image, which overrule the image and the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.landmarks import Landmarks
from ..evidence.noise import BindingNoise
from ..evidence.point_term import Pins
from ..evidence.protocols import Anchors, Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.problem import Problem, Settings, Tie, point_terms
from ..gaussian.current_shape import PATIENT
from ..gaussian.population import Population
from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from .atlas import Atlas

MOST_CLICKS = 200
_LANDMARK_SD_VOXELS = 1.0
_POINT_SD_VOXELS = 0.25
_LANDMARK_LEEWAY_SDS = 4.0
_POINT_LEEWAY_SDS = 1.5
_FARTHEST_CLICK = 2.0  # of the atlas's margin
# The pose has been found by then. This prior keeps a shaft alone, which does not fix it, from sliding away.
_POSE_SD_RADIANS = 0.3


def checked_clicks(atlas: Atlas, image: Volume, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """With a precision that suits the image's voxels, where none is stated."""
    for item in evidence:
        if getattr(item, "kind", None) not in (Landmarks.kind, SurfacePoints.kind):
            raise InputError(f"an image is corrected by Landmarks or SurfacePoints, not by {type(item).__name__}.")
        if item.frame != PATIENT:
            raise InputError(f"clicks lie in the image's frame, not in {item.frame!r}.")
    voxel = float(np.cbrt(image.spacing.prod()))
    landmarks = [item.paired_with(atlas.prior) for item in Landmarks.among(evidence)]
    landmarks = [replace(item, sd=item.sd or _LANDMARK_SD_VOXELS * voxel) for item in landmarks]
    points = [
        SurfacePoints(item.points, item.sd or _POINT_SD_VOXELS * voxel, weights=item.weights, source=item.source)
        for item in SurfacePoints.among(evidence)
    ]
    clicks: list[Landmarks | SurfacePoints] = [*landmarks, *points]
    clicks = [item for item in clicks if len(item.points)]
    for item in clicks:
        if not contains(image, item.points).any():
            turned = contains(image, item.points * (-1, -1, 1)).all()
            cause = "LPS and RAS seem to be mixed up" if turned else "check that they belong to it"
            with blaming(item.source):
                raise InputError(f"the points lie outside the image; {cause}.")
    if (count := sum(len(item.points) for item in clicks)) > MOST_CLICKS:
        raise InputError(f"{count} clicks are more than the limit of {MOST_CLICKS}; psm complete fits whole surfaces.")
    return tuple(clicks)


def check_reach(atlas: Atlas, evidence: Sequence[Evidence], fit: Surface) -> None:
    """A boundary point far from the fit is a slip of the hand, and would draw a spike out of the surface."""
    for item in SurfacePoints.among(evidence):
        gaps = fit.closest(item.points).distances
        if gaps.max() > _FARTHEST_CLICK * atlas.margin_mm:
            with blaming(item.source):
                raise InputError(
                    f"point {gaps.argmax() + 1} lies {gaps.max():.0f} mm from the fit, too far to correct it; "
                    "remove the point or, if the fit is in the wrong place, give three landmarks."
                )


def landmark_pairs(atlas: Atlas, evidence: Sequence[Evidence]) -> Anchors:
    return Problem.of(atlas.prior, Landmarks.among(evidence), Settings()).anchors


def click_problem(prior: Population, clicks: Sequence[Evidence], pose: Rigid, centre: Surface | None = None) -> Problem:
    """For a fit that stays near the pose."""
    problem = Problem.of(prior, clicks, Settings(pose, robust=False), centre)
    for term in point_terms(problem.terms):
        term.noise = BindingNoise(problem.model, term.noise, _POINT_LEEWAY_SDS if term.slides else _LANDMARK_LEEWAY_SDS)
    return replace(problem, ties=(Tie(PATIENT, pose, problem.model.mean.centroid, pose_sds(prior)),))


def pins_of(prior: Population, clicks: Sequence[Evidence], surface: Surface, pose: Rigid) -> Pins:
    """Boundary points hold the nearest place of `surface`, the fit so far in the model's frame."""
    problem = click_problem(prior, clicks, pose)
    for term in problem.terms:
        term.begin(replace(problem.mean_at(pose), given=surface.vertices), None, None)
    return Pins.join([term.pins(pose) for term in point_terms(problem.terms)])


def pose_sds(prior: Population) -> Floats:
    return _POSE_SD_RADIANS * np.repeat([prior.mean.size, 1.0], 3)
