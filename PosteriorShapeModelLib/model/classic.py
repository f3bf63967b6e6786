"""The published posterior of Albrecht, Lüthi, Gerig and Vetter (2013), to reproduce and to compare.

The training shapes are aligned again on the given points, the pose is then taken as exact, and
nothing stands for what the training shapes do not span.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..gaussian.linear import Observations, Update
from ..geometry.arrays import Floats, norm_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid
from .conditioning import condition, side_notes
from .evidence import Evidence, Landmarks
from .fit import Fit, Residuals, Settings
from .gathering import CLICK_SD_ALONG_SURFACE, gather
from .pca import align_shapes, pca, with_noise
from .posterior import Posterior
from .prior import Prior
from .tracks import Given

_MATCHING_STEPS = 20
_NOTE = "This is the classic posterior: it is not calibrated, and its uncertainty is usually too narrow."


def classic_posterior(prior: Prior, evidence: Sequence[Evidence], settings: Settings) -> Posterior:
    gathered = gather(prior, evidence)
    if gathered.variables or not (gathered.paired or gathered.sliding):
        raise InputError("the classic posterior takes landmarks and points, and no patient variables.")
    # The calibrated fit checks the evidence and tells the side; nothing else of it is used.
    checked = condition(prior, evidence, settings)
    pose = settings.pose or (Rigid.mirror() if checked.mirrored else Rigid())
    givens = list(gathered.paired)
    places = [given.places[given.chosen] for given in gathered.paired if given.places]
    size = prior.mean.size
    stated = any(isinstance(item, Landmarks) and (item.sd or item.covariances) for item in evidence)
    if givens and givens[0].kind == "landmarks" and not stated:
        clicked = (size * CLICK_SD_ALONG_SURFACE) ** 2 * np.eye(3)
        givens[0] = replace(givens[0], covariances=np.tile(clicked, (len(givens[0].points), 1, 1)))
    surface = prior.mean.transformed(pose)
    if sum(map(len, places)) >= 3 or not gathered.sliding:
        posterior = _solve(prior, givens, places, pose, settings.fixed_pose)
        surface = posterior.mean
    if gathered.sliding:
        for _ in range(_MATCHING_STEPS):
            matched = surface.closest(gathered.sliding.points[gathered.sliding.chosen]).places
            posterior = _solve(prior, [*givens, gathered.sliding], [*places, matched], pose, settings.fixed_pose)
            moved, surface = norm_rows(posterior.mean.vertices - surface.vertices).max(), posterior.mean
            if moved < 2e-4 * size:
                break
    notes = [_NOTE, *side_notes(prior.description, checked.pose, settings, checked.fit.side_log_odds)]
    for kind, own in checked.fit.residuals.items():
        if own.stray.any():
            which = ", ".join(np.array(own.names)[own.stray]) if own.names else f"{own.stray.sum()} of the {kind}"
            notes.append(f"Fitted although the other evidence contradicts them: {which}.")
    return replace(posterior, evidence=_frozen(posterior, evidence), fit=replace(posterior.fit, notes=tuple(notes)))


def realigned(prior: Prior, places: Places) -> Prior:
    """The probabilistic PCA of the training shapes aligned on `places`; without scores, the model as it is."""
    model = replace(prior, residual=None, variables=None)
    if prior.scores is not None:
        shapes = prior.training_shapes
        on = np.stack([places.interpolate(shape) for shape in shapes])
        model = with_noise(pca(align_shapes(shapes, on), prior.mean.triangles), prior.noise_sd)
    return replace(model, noise_sd=0.0, description=replace(prior.description, calibration=None))


def _solve(prior: Prior, givens: list[Given], places: list[Places], pose: Rigid, fixed_pose: bool) -> Posterior:
    everywhere = Places.join(places)
    points = np.concatenate([given.points[given.chosen] for given in givens])
    if fixed_pose:
        model = realigned(replace(prior, scores=None), everywhere)
    else:
        model = realigned(prior, everywhere)
        pose = fit_rigid(model.mean.positions_at(everywhere), points, mirror=pose.mirrored)
    offsets = pose.inverse(points) - model.mean.positions_at(everywhere)
    estimated = _best_fit_variance(model, everywhere, offsets)
    noises = [
        given.covariances[given.chosen] * (np.eye(3) if given.places is None else 1)
        + estimated * given.free[given.chosen, None, None] * np.eye(3)
        for given in givens
    ]
    variances, axes = np.linalg.eigh(pose.rotation.T @ np.concatenate(noises) @ pose.rotation)
    owners, directions = np.repeat(np.arange(len(points)), 3), axes.transpose(0, 2, 1).reshape(-1, 3)
    values = (offsets[owners] * directions).sum(axis=1)
    update = Update(Observations(model.probes(everywhere[owners], directions), values, variances.ravel()), 1.0)
    fit = Fit({}, (), update.log_evidence, classic=True)
    posterior = Posterior(model, update, pose, (), Settings(pose, fixed_pose=True, robust=False), fit)
    for given, own, noise in zip(givens, places, noises, strict=True):
        chosen, sd = given.points[given.chosen], float(np.sqrt(np.median(np.einsum("nii->n", noise)) / 3))
        distances, everyone = (
            norm_rows(chosen - posterior.mean.positions_at(own)),
            np.ones(len(own), dtype=bool),
        )
        fit.residuals[given.kind] = Residuals(
            given.kind,
            given.names,
            chosen,
            own,
            distances,
            distances / sd,
            everyone,
            ~everyone,
            sd,
            bool(given.free.any()),
        )
    return posterior


def _best_fit_variance(model: Prior, places: Places, offsets: Floats) -> float:
    """The mean squared residual of the model's best fit, with a floor since few points fit exactly."""
    rows = places.interpolate(model.vertex_basis).reshape(offsets.size, model.rank)
    misfit = offsets.ravel() - rows @ np.linalg.lstsq(rows, offsets.ravel(), rcond=None)[0]
    return max(float(np.mean(misfit**2)), (model.mean.size / 1000) ** 2)


def _frozen(posterior: Posterior, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """The evidence as it was used, each point tied to its place, so that conditioning again builds on it."""
    stated = {n: c for item in evidence if isinstance(item, Landmarks) for n, c in item.covariances.items()}
    items: list[Evidence] = []
    for kind, own in posterior.fit.residuals.items():
        names = own.names or tuple(f"{kind} {index + 1}" for index in range(len(own.points)))
        items.append(
            Landmarks(
                dict(zip(names, own.points, strict=True)),
                own.sd_mm,
                covariances={name: stated[name] for name in names if name in stated},
                places={name: own.places[index] for index, name in enumerate(names)},
            )
        )
    return tuple(items)
