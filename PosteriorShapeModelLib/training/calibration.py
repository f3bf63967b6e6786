"""Learning the residual process from what the training shapes fail to predict of each other."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..gaussian.residual import RELATIVE_LENGTHS, ResidualProcess, Sites
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.connectivity import averaging
from ..geometry.rigid import fit_rigid, motion_basis, unknown_pose
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Prior
from ..progress import Progress, silent
from .calibration_fit import Trial, fit_residual
from .pca import leave_one_out_noise_sd

PROFILE_POWERS = np.array([0.0, 0.0, 0.5, 1.0, 1.0])
"""How much each length's amplitude follows the places where shapes are hard to predict."""

GAPS = "scan_gaps"
"""In a model's arrays: the mean squared distance between the training shapes and their scans, near each vertex."""

_MOST_TRIALS = 32
_FEWEST_TRIALS = 12
_SPREAD_SITES = 170
_CLOSE_SITES = 70


def calibrate(model: Prior, unseen: Floats | None = None, *, progress: Progress = silent) -> Prior:
    """The model with a residual process, and with ρ.

    `unseen` (n×N×3, any poses) are shapes in correspondence that took no part in the model. Without
    them each training shape is left out in turn, which needs the model's scores.
    """
    if not isinstance(model, Prior):
        raise InputError("a posterior cannot be calibrated; calibrate its model and condition again.")
    if unseen is None:
        return calibrate_by_leaving_out(model, progress=progress)
    shapes = _aligned_to(unseen, model.mean.vertices[None].repeat(len(unseen), axis=0), model.mean)
    offsets = (shapes - model.mean.vertices).reshape(len(shapes), -1)
    misses = offsets - (offsets @ model.basis / model.variances) @ model.basis.T
    explained = np.hstack([model.basis, motion_basis(model.mean.vertices - model.mean.centroid)])
    left = offsets.T - explained @ np.linalg.lstsq(explained, offsets.T, rcond=None)[0]
    if (known := np.linalg.norm(left, axis=0) < 0.01 * np.linalg.norm(offsets, axis=1)).any():
        raise InputError(f"shape {known.argmax() + 1} is one that the model reproduces, so it is not unseen.")
    rng = np.random.default_rng(0)
    trials = []
    for index in _chosen(len(shapes)):
        vertices, normals = trial_sites(model.mean, shapes[index], rng)
        modes = model.probes(vertices, normals).loadings.astype(np.float64)
        trials.append(trial_of(model.mean, vertices, normals, offsets[index].reshape(-1, 3)[vertices], modes))
    how = f"on {len(shapes)} shape{'s' * (len(shapes) != 1)} from outside the model"
    calibrated = _with_residual(model, trials, misses.reshape(shapes.shape), len(shapes) + 1, how, progress)
    return replace(calibrated, noise_sd=float(np.sqrt(np.mean(misses**2))))


def calibrate_by_leaving_out(model: Prior, held_out: Floats | None = None, *, progress: Progress = silent) -> Prior:
    """`held_out` replaces each training shape when it is the one left out.

    After a groupwise optimisation every shape has been made to look like the others, so the
    honest stand-in for a new patient is the shape as it was before.
    """
    if model.scores is None or len(model.scores) < 2:
        raise InputError("the model does not hold its training shapes; calibrate it on a few scans instead.")
    shapes, mean = model.training_shapes, model.mean
    tested = shapes if held_out is None else _aligned_to(held_out, shapes, mean)
    groups = related_groups(shapes, mean)
    rng = np.random.default_rng(0)
    trials = []
    for index in _chosen(len(shapes)):
        vertices, normals = trial_sites(mean, tested[index], rng)
        others = shapes[:, vertices][groups != groups[index]]
        centre = others.mean(axis=0)
        modes = dot_rows(others - centre, normals).T / np.sqrt(len(others))
        trials.append(trial_of(mean, vertices, normals, tested[index, vertices] - centre, modes))
    people = len(np.unique(groups))
    how = f"by leaving out each of {len(shapes)} training shapes"
    how += f", in {people} groups of related ones" * (people < len(shapes))
    calibrated = _with_residual(model, trials, _misses(model, tested, groups), people, how, progress)
    return replace(calibrated, noise_sd=leave_one_out_noise_sd(model, groups))


def _aligned_to(shapes: Floats, targets: Floats, mean: Surface) -> Floats:
    if np.shape(shapes)[1:] != mean.vertices.shape:
        raise InputError(f"the shapes must have the model's {len(mean.vertices)} vertices, in correspondence.")
    return np.stack([fit_rigid(shape, target)(shape) for shape, target in zip(shapes, targets, strict=True)])


def _chosen(count: int) -> Integers:
    """Few shapes are each tried several times, at other vertices."""
    trials = max(_FEWEST_TRIALS, min(count, _MOST_TRIALS))
    return np.arange(trials) * count // trials


def _misses(model: Prior, tested: Floats, groups: Integers) -> Floats:
    """For some of the tested shapes, what the other groups' span leaves of them."""
    assert model.scores is not None
    scale = np.sqrt(model.variances)
    training, misses = model.scores * scale, []
    for index in np.unique(np.arange(64) * len(tested) // 64):
        others = training[groups != groups[index]]
        offset = model.coefficients(tested[index]) * scale - others[0]
        span = (others[1:] - others[0]).T
        reached = others[0] + span @ np.linalg.lstsq(span, offset, rcond=None)[0]
        misses.append(tested[index] - model.instance(reached / scale).vertices)
    return np.array(misses)


def trial_sites(mean: Surface, shape: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Vertices all over, for the long lengths, and close to some of those, for the short ones."""
    on_surface = np.flatnonzero(mean.vertex_areas > 0)
    pool = rng.choice(on_surface, min(len(on_surface), 3 * _SPREAD_SITES), replace=False)
    spread = pool[spread_subset(mean.vertices[pool], _SPREAD_SITES)]
    anchors = mean.vertices[rng.choice(spread, _CLOSE_SITES)]
    near = mean.closest(anchors + rng.normal(0, RELATIVE_LENGTHS[-1] * mean.size / 2, anchors.shape), 1)
    vertices = np.union1d(spread, near.places.nearest_vertices)
    return vertices, mean.with_vertices(shape).normals[vertices]


def trial_of(mean: Surface, vertices: Integers, normals: Floats, offsets: Floats, modes: Floats) -> Trial:
    pose = unknown_pose(mean.vertices[vertices] - mean.centroid, normals, mean.size)
    return Trial(vertices, normals, dot_rows(offsets, normals), modes, pose)


def _with_residual(
    model: Prior, trials: list[Trial], misses: Floats, people: int, how: str, progress: Progress
) -> Prior:
    mean = model.mean
    profiles = _profile(mean, misses, people)[:, None] ** PROFILE_POWERS
    sites = Sites(mean.vertices - mean.centroid, profiles, RELATIVE_LENGTHS * mean.size)
    variances, coefficient_sd = fit_residual(trials, sites, people, progress)
    white_sd = float(np.sqrt(variances[-1] + _chord_variance(mean)))
    scale_sd, *amplitudes = np.sqrt(variances[:-1])
    at_vertices, gaps = profiles * amplitudes, model.description.arrays.get(GAPS)
    if gaps is not None and len(gaps) == len(at_vertices):  # a patient's surface departs from the mesh as the scans do
        at_vertices[:, -1] = np.sqrt(at_vertices[:, -1] ** 2 + _smoothed(mean, gaps))
    residual = ResidualProcess(sites.lengths, at_vertices, white_sd, coefficient_sd, float(scale_sd), mean.centroid)
    return replace(model, residual=residual, description=replace(model.description, calibration=how))


def _profile(mean: Surface, misses: Floats, people: int) -> Floats:
    """How hard each vertex is to predict, relative to the whole; with few shapes, nearly even."""
    squared = _smoothed(mean, np.mean(dot_rows(misses, mean.normals) ** 2, axis=0))
    relative = squared / max(np.average(squared, weights=mean.vertex_areas), 1e-300)
    trust = (people - 1) / (people + 5)
    return np.sqrt(trust * np.where(mean.vertex_areas > 0, relative, 1) + 1 - trust)


def _smoothed(mean: Surface, values: Floats) -> Floats:
    """Over about the shortest length."""
    edge, neighbours = np.sqrt(2.3 * mean.area / len(mean.triangles)), averaging(mean)
    for _ in range(int(np.clip((RELATIVE_LENGTHS[-1] * mean.size / edge) ** 2, 1, 200))):
        values = (values + neighbours @ values) / 2
    return values


def _chord_variance(mean: Surface) -> float:
    """Flat triangles miss the curved surface between the vertices, where patients' points fall too."""
    first, second = mean.edges.T
    bulges = dot_rows(mean.normals[first] - mean.normals[second], mean.vertices[first] - mean.vertices[second]) / 8
    return float(np.mean(bulges**2) / 2)
