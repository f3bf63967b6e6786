"""The patient's task, tried on each training shape with that shape left out of the modes.

The residual process is learnt once, for all tasks. Some, such as a whole bone from its head, are
harder than it knows. Leaving out shows by how much, at the cost of a few small linear solves.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..gaussian.conditional import Conditional
from ..gaussian.linear import Probes
from ..gaussian.population import Population
from ..gaussian.subject_groups import related_groups
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.connectivity import patches
from ..geometry.places import Places
from ..geometry.rigid import unknown_pose
from ..thresholds import Widening

_MOST_TRIALS = 64
_TARGETS = 800

_PEOPLE: WeakKeyDictionary[Population, Integers] = WeakKeyDictionary()


def kernel_with_pose(prior: Population, first: Probes, second: Probes) -> Floats:
    """The covariance that the residual process, any departures and an unknown pose give two sets of probes."""
    ours, theirs = (unknown_pose(each.sites.positions, each.directions, prior.mean.size) for each in (first, second))
    departing = [
        prior.coefficient_sd * each.loadings[:, prior.rank - prior.departure_count :] for each in (first, second)
    ]
    residual = first.own_kernel() if first is second else first.kernel(second)
    return residual + np.outer(first.growth, second.growth) + ours @ theirs.T + departing[0] @ departing[1].T


def unexplained(prior: Population, information: Floats) -> tuple[Floats, Integers] | None:
    """For training shapes, the part of their coefficients that the other people's modes do not take up.

    `information` (rank×rank) is what the observations tell of the coefficients. Each row comes with
    the number of its person. None if the model holds too few training shapes, or none that can stand
    for a patient: after truncation or a groupwise optimisation they are more alike than people are.
    """
    scores = prior.scores
    if scores is None or not prior.calibrated or prior.description.was_optimised_together:
        return None
    if prior not in _PEOPLE:
        _PEOPLE[prior] = related_groups(prior.training_shapes, prior.mean)
    people = _PEOPLE[prior]
    if not Widening.fewest_people <= people.max() + 1 <= prior.rank + 1:
        return None
    tried, rows = np.unique(np.arange(_MOST_TRIALS) * len(scores) // _MOST_TRIALS), []
    for index in tried:
        others = scores[people != people[index]]
        spread = prior.coefficient_sd**2 * np.cov(others.T, bias=True).reshape(information.shape)
        rows.append(np.linalg.solve(np.eye(prior.rank) + spread @ information, scores[index] - others.mean(axis=0)))
    return np.array(rows), people[tried]


def left_out_errors(posterior: Conditional, vertices: Integers) -> Floats | None:
    """A row for each vertex, a column for each training shape: its error along the normal, given the same places."""
    model, seen = posterior.shape.model, posterior.update.observations
    if model.is_narrowed or not len(vertices):  # the training shapes are no trial of the other side
        return None
    prior, rank = posterior.prior, posterior.prior.rank
    factor = cho_factor(kernel_with_pose(model, seen.probes, seen.probes) + np.diag(seen.variances))
    weighted = cho_solve(factor, seen.probes.loadings[:, :rank])
    if (left_out := unexplained(prior, seen.probes.loadings[:, :rank].T @ weighted)) is None:
        return None
    targets = model.probes(Places.at_vertices(vertices), posterior.mean.normals[vertices] @ posterior.pose.rotation)
    return (targets.loadings[:, :rank] - kernel_with_pose(model, targets, seen.probes) @ weighted) @ left_out[0].T


def shortfall(posterior: Conditional, unseen: Mask) -> Floats:
    """At each vertex, the left-out error over the stated SD: one factor, at least 1, for each patch of `unseen`."""
    vertices = np.flatnonzero(unseen)
    vertices = vertices[:: len(vertices) // _TARGETS + 1]
    if (errors := left_out_errors(posterior, vertices)) is None:
        return np.ones(len(unseen))
    squares = np.mean(errors**2, axis=1) / posterior.normal_sd[vertices] ** 2
    labels = patches(posterior.mean, unseen)
    sums, counts = (np.bincount(labels[vertices], values, len(labels)) for values in (squares, None))
    return np.sqrt(np.maximum(sums / np.maximum(counts, 1), 1))[labels]
