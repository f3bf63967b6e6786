"""The published posterior of Albrecht, Lüthi, Gerig and Vetter (2013), to reproduce and to compare.

The training shapes are aligned again on the given points, the pose is then taken as exact, and
nothing stands for what the training shapes do not span.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..evidence.landmarks import Landmarks
from ..evidence.point_term import Pins, PointTerm, independent_axes
from ..evidence.protocols import Residuals
from ..findings import Finding, FindingKind
from ..gaussian.current_shape import PATIENT, CurrentShape
from ..gaussian.linear import Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, norm_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid, align_shapes, fit_rigid
from ..thresholds import Precision
from .assessment import NOT_CALIBRATED, side_findings
from .choice import Choice
from .fit import Fit, Fitted
from .problem import Problem, Settings, point_terms
from .solver import Solution

_MATCHING_STEPS = 20
_CLASSIC = replace(
    NOT_CALIBRATED,
    wording="This is the classic posterior: it is not calibrated, and its intervals are usually too narrow.",
)
_CONTRADICTED = FindingKind(
    "contradicted-points", "warning", "Fitted although the other evidence contradicts them: {which}."
)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """A term's points tied to places, with n×3×3 stated noise."""

    term: PointTerm
    places: Places
    noise: Floats


def classic_fit(choice: Choice[Solution]) -> Fitted:
    """The calibrated fit has checked the evidence and told the side; of a surface, it gives the pose too."""
    problem, best = choice.best.problem, choice.best
    terms, size = point_terms(problem.terms), problem.prior.mean.size
    if len(terms) < len(problem.terms) or problem.other_side or len(problem.frames) != 1:
        raise InputError(
            "the classic posterior takes landmarks and points in one frame, and no variables or other side."
        )
    if any(term.is_projected for term in terms):
        raise InputError("the classic posterior takes no radiographs.")
    pose = problem.settings.pose or (Rigid.mirror() if best.mirrored else Rigid())
    pose = best.shape.pose if problem.is_of_a_surface else pose
    stated = {name: own for item in Landmarks.among(problem.evidence) for name, own in item.covariances.items()}
    is_stated = stated or any(item.sd for item in Landmarks.among(problem.evidence))
    clicked = np.eye(3)[None] * (size * Precision.click_along_surface) ** 2
    paired = [
        _Pairs(term, term.places, term.stated_covariances if is_stated or not term.names else clicked)
        for term in terms
        if not term.slides
    ]
    surface, sliding = problem.prior.mean.transformed(pose), [term for term in terms if term.slides]
    if len(problem.anchors) >= 3 or not sliding:
        shape, residuals = _solved(problem, paired, pose)
        surface = shape.surface
    for _ in range(_MATCHING_STEPS * bool(sliding)):
        matched = [_Pairs(term, surface.closest(term.points).places, term.stated_covariances) for term in sliding]
        shape, residuals = _solved(problem, [*paired, *matched], pose)
        moved, surface = norm_rows(shape.surface.vertices - surface.vertices).max(), shape.surface
        if moved < 2e-4 * size:
            break
    findings = (_CLASSIC(), *side_findings(replace(choice, rivals=())), *_contradictions(best))
    fit = Fit({own.kind: own for own in residuals}, findings, shape.solved.log_evidence, classic=True)
    evidence = tuple(_frozen(own, stated) for own in residuals)
    return Fitted(shape.model, shape, evidence, Settings(shape.pose, fixed_pose=True, robust=False), fit)


def _contradictions(solution: Solution) -> Iterator[Finding]:
    for kind, own in solution.residuals.items():
        if (stray := own.stray & own.used).any():
            which = np.array(own.names)[stray].tolist() if own.names else f"{stray.sum()} of the {kind}"
            yield _CONTRADICTED(which=which)


def _realigned(prior: Population, places: Places) -> Population:
    """The probabilistic PCA of the training shapes aligned on `places`; without scores, the model as it is."""
    model = replace(prior, residual=None, variables=None)
    if prior.scores is not None:
        shapes = prior.training_shapes
        on = np.stack([places.interpolate(shape) for shape in shapes])
        model = prior.of_shapes(align_shapes(shapes, on), prior.mean.triangles).with_white_noise(prior.noise_sd)
    return replace(model, noise_sd=0.0, description=replace(prior.description, calibration=None))


def _solved(problem: Problem, pairs: Sequence[_Pairs], pose: Rigid) -> tuple[CurrentShape, list[Residuals]]:
    places, points = Places.join([own.places for own in pairs]), np.concatenate([own.term.points for own in pairs])
    if problem.settings.fixed_pose:
        model = _realigned(replace(problem.prior, scores=None), places)
    else:
        model = _realigned(problem.prior, places)
        pose = fit_rigid(model.mean.positions_at(places), points, mirror=pose.mirrored)
    targets = pose.inverse(points)
    estimated = _best_fit_variance(model, places, targets - model.mean.positions_at(places))
    noises = [own.noise + estimated * own.term.noise.free[:, None, None] * np.eye(3) for own in pairs]
    pins = Pins.along(places, targets, *independent_axes(pose.rotation.T @ np.concatenate(noises) @ pose.rotation))
    shape, residuals = CurrentShape(model, {PATIENT: pose}, Update(pins.observations(model), 1.0)), []
    for own, noise in zip(pairs, noises, strict=True):
        term, sd = own.term, float(np.sqrt(np.median(np.einsum("nii->n", noise)) / 3))
        distances, used = norm_rows(term.points - shape.surface.positions_at(own.places)), np.ones(len(noise), bool)
        names, is_estimated = (
            tuple(term.names[index] for index in term.chosen if term.names),
            bool(term.noise.free.any()),
        )
        residuals.append(
            Residuals(
                term.key, names, term.points, own.places, distances, distances / sd, used, ~used, sd, is_estimated
            )
        )
    return shape, residuals


def _best_fit_variance(model: Population, places: Places, offsets: Floats) -> float:
    """The mean squared residual of the model's best fit, with a floor since few points fit exactly."""
    rows = places.interpolate(model.vertex_basis).reshape(offsets.size, model.rank)
    misfit = offsets.ravel() - rows @ np.linalg.lstsq(rows, offsets.ravel(), rcond=None)[0]
    return max(float(np.mean(misfit**2)), (model.mean.size / 1000) ** 2)


def _frozen(own: Residuals, stated: dict[str, Floats]) -> Landmarks:
    """The evidence as it was used, each point tied to its place, so that conditioning again builds on it."""
    names = own.names or tuple(f"{own.kind} {index + 1}" for index in range(len(own.points)))
    return Landmarks(
        dict(zip(names, own.points, strict=True)),
        own.sd_mm,
        covariances={name: stated[name] for name in names if name in stated},
        places={name: own.places[index] for index, name in enumerate(names)},
    )
