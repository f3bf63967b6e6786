"""Learning how the two sides of one person differ, from the training people who have both."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..fragments.own_half import places_across
from ..gaussian.side_difference import SideDifference, size_weights, without_size
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, dot_rows
from ..geometry.rigid import fit_rigid
from ..geometry.twisting import twist_of
from ..model.shape_model import Prior
from ..thresholds import Sides
from .calibration import trial_of, trial_sites
from .calibration_fit import kernels_of, most_likely_variances
from .training_record import believed_pairs, scan_records

_MOST_TRIALS = 24


def with_side_difference(model: Prior, pairs: list[tuple[int, int]] | None = None) -> Prior:
    """`pairs` are rows of the scores; by default, those that the build's record shows.

    Without pairs, a symmetric bone's shapes are compared with their own mirror images. Too few teach nothing.
    """
    if model.residual is None or model.scores is None:
        return model
    shapes, rows = model.training_shapes, np.array(training_pairs(model) if pairs is None else pairs)
    if len(rows) >= Sides.fewest_people:
        partners = shapes[rows[:, 1]]
    elif len(shapes) >= Sides.fewest_people and (across := places_across(model)) is not None:
        rows, areas, images = np.arange(len(shapes))[:, None], model.mean.vertex_areas, map(across.interpolate, shapes)
        partners = np.array(
            [fit_rigid(*each, areas, mirror=True)(each[0]) for each in zip(images, shapes, strict=True)]
        )
    else:
        return model
    learnt = _learnt(model, shapes, shapes[rows[:, 0]] - partners, rows)
    return model.with_description(records={**model.description.records, **learnt.record})


def training_pairs(model: Prior) -> list[tuple[int, int]]:
    """By their names, or else two shapes of opposite sides that are as alike as one person's."""
    if pairs := believed_pairs(model):
        return pairs
    mirrored = np.array([bool(scan.get("mirrored")) for scan in scan_records(model)])
    if mirrored.all() or not mirrored.any():
        return []
    groups = related_groups(model.training_shapes, model.mean)
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return [(int(own[0]), int(own[1])) for own in members if len(own) == 2 and mirrored[own].sum() == 1]


def _learnt(model: Prior, shapes: Floats, differences: Floats, rows: Floats) -> SideDifference:
    """Each difference is explained by modes that its own person, the `rows` of the shapes, has no part in."""
    usual, rng, count = SideDifference.usual(model), np.random.default_rng(0), len(differences)
    unit = replace(usual, amplitudes_mm=[1.0] * len(usual.amplitudes_mm)).process(model).sites_on(model.mean.vertices)
    sizes = shapes.reshape(len(shapes), -1) @ size_weights(model.mean)
    twist, trials, terms = twist_of(model.mean), [], []
    for index in np.unique(np.arange(_MOST_TRIALS) * count // _MOST_TRIALS):
        vertices, normals = trial_sites(model.mean, shapes[rows[index, 0]], rng)
        others, their_sizes = (np.delete(each, rows[index], axis=0) for each in (shapes[:, vertices], sizes))
        modes = dot_rows(others - others.mean(axis=0), normals) / np.sqrt(len(others))
        responses = (
            modes,
            without_size(modes.T, their_sizes - their_sizes.mean()).T,
            *(dot_rows(field[None, vertices], normals) for field in (twist, model.mean.normals)),
        )
        trials.append(
            trial_of(model.mean, vertices, normals, differences[index, vertices], np.zeros((len(normals), 0)))
        )
        terms.append(np.array([*(own.T @ own for own in responses), *kernels_of(unit[vertices], normals)]))
    typical = [usual.of_population, usual.of_form, usual.twist, usual.offset_mm, *usual.amplitudes_mm]
    variances = most_likely_variances(trials, terms, np.square([*typical, usual.white_sd_mm]), Sides.belief_in_usual)
    of_population, of_form, twist_sd, offset_mm, *amplitudes, white_sd = np.sqrt(variances).tolist()
    return SideDifference(of_population, of_form, twist_sd, offset_mm, amplitudes, white_sd, count)
