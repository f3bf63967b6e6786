"""The patient's task, tried on each training shape with that shape left out of the modes.

The residual process is learnt once, for all tasks. Some, such as a whole bone from its head, are
harder than it knows. A rehearsal shows by how much, at the cost of a few small linear solves.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..gaussian.linear import Observations, Probes, Update
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.connectivity import patches
from ..geometry.places import Places
from ..geometry.rigid import motion_along
from ..geometry.thinning import spread_subset
from ..model.posterior import Posterior
from ..model.prior import Prior
from .pose_search import extent_of

_MOST_TRIALS = 64
_FEWEST_PEOPLE = 5
_TARGETS = 800

_COARSE_POINTS = 100
_FEWEST_FREEDOMS = 8
# Shares of the model's extent.
_COARSE_SPACING = 0.06
_COARSE_NOISE = 0.004
_COARSE_NOISE_WITHOUT_RESIDUAL = 0.01

_PEOPLE: WeakKeyDictionary[Prior, Integers] = WeakKeyDictionary()


def kernel_with_pose(prior: Prior, first: Probes, second: Probes) -> Floats:
    """The covariance that the residual process and an unknown pose give two sets of probes."""
    wide = np.repeat([prior.mean.size, 1.0], 3)
    ours, theirs = (motion_along(each.sites.positions, each.directions) * wide for each in (first, second))
    return first.kernel(second) + np.outer(first.growth, second.growth) + ours @ theirs.T


def unexplained(prior: Prior, information: Floats) -> tuple[Floats, Integers] | None:
    """For training shapes, the part of their coefficients that the other people's modes do not take up.

    `information` (rank×rank) is what the observations tell of the coefficients. Each row comes with
    the number of its person. None if the model holds too few training shapes, or none that can stand
    for a patient: after truncation or a groupwise optimisation they are more alike than people are.
    """
    scores = prior.scores
    if scores is None or not prior.calibrated or "held_out" in prior.description.arrays:
        return None
    if prior not in _PEOPLE:
        _PEOPLE[prior] = related_groups(prior.training_shapes, prior.mean)
    people = _PEOPLE[prior]
    if not _FEWEST_PEOPLE <= people.max() + 1 <= prior.rank + 1:
        return None
    tried, rows = np.unique(np.arange(_MOST_TRIALS) * len(scores) // _MOST_TRIALS), []
    for index in tried:
        others = scores[people != people[index]]
        spread = prior.coefficient_sd**2 * np.cov(others.T, bias=True).reshape(information.shape)
        rows.append(np.linalg.solve(np.eye(prior.rank) + spread @ information, scores[index] - others.mean(axis=0)))
    return np.array(rows), people[tried]


def shortfall(posterior: Posterior, unseen: Mask) -> Floats:
    """At each vertex, the rehearsed error over the stated SD: one factor, at least 1, for each patch of `unseen`."""
    prior, seen, vertices = posterior.prior, posterior.update.observations, np.flatnonzero(unseen)
    factor = cho_factor(kernel_with_pose(prior, seen.probes, seen.probes) + np.diag(seen.variances))
    weighted = cho_solve(factor, seen.probes.loadings)
    rehearsed = unexplained(prior, seen.probes.loadings.T @ weighted) if len(vertices) else None
    if rehearsed is None:
        return np.ones(len(unseen))
    vertices = vertices[:: len(vertices) // _TARGETS + 1]
    targets = prior.probes(Places.at_vertices(vertices), posterior.mean.normals[vertices] @ posterior.pose.rotation)
    errors = (targets.loadings - kernel_with_pose(prior, targets, seen.probes) @ weighted) @ rehearsed[0].T
    squares = np.mean(errors**2, axis=1) / posterior.normal_sd[vertices] ** 2
    labels = patches(posterior.mean, unseen)
    sums, counts = (np.bincount(labels[vertices], values, len(labels)) for values in (squares, None))
    return np.sqrt(np.maximum(sums / np.maximum(counts, 1), 1))[labels]


def strain_of(posterior: Posterior) -> float:
    """How far the model had to bend, as a mean chi-square: about 1 or less for a shape of its kind.

    Only a coarse subset of the points counts, so that roughness and small lesions do not.
    """
    prior, seen, extent = posterior.prior, posterior.update.observations, extent_of(posterior.prior)
    noise = ((_COARSE_NOISE if prior.residual else _COARSE_NOISE_WITHOUT_RESIDUAL) * extent) ** 2
    rows = np.flatnonzero(seen.probes.directions.any(axis=1) & (seen.variances < extent**2))
    rows = rows[spread_subset(seen.probes.sites.positions[rows], _COARSE_POINTS, _COARSE_SPACING * extent)]
    own = seen.probes
    probes = Probes(own.sites[rows], own.directions[rows], own.loadings[rows], own.motions[rows])
    variances = np.full(len(rows), max(noise, float(np.median(seen.variances[rows]))))
    update = Update(Observations(probes, seen.values[rows], variances), prior.coefficient_sd)
    return update.chi_square / max(len(rows) - 6, _FEWEST_FREEDOMS)
