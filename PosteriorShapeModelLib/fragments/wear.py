"""A joint's socket that is worn or filled. Its floor is as smooth as bone, and a fit would follow it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ..gaussian.conditional import Conditional
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, norm_rows, unit_rows
from ..geometry.faces import evenly_round
from ..geometry.places import Places
from ..geometry.sockets import sockets_of
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Wear
from .comparison import heights_over, reach_of

_SITES = 120
_DIRECTIONS = 60

_SOCKETS: WeakKeyDictionary[Population, list[Mask]] = WeakKeyDictionary()


def sockets_on(prior: Population) -> list[Mask]:
    if prior not in _SOCKETS:
        found = sockets_of(prior.mean, prior.extent)
        _SOCKETS[prior] = [own for own in found if prior.mean.vertex_areas[own].sum() < Wear.largest * prior.extent**2]
    return _SOCKETS[prior]


def changed_part(posterior: Conditional, socket: Mask, patient: Surface) -> tuple[Mask, float]:
    """The socket's vertices on the side where the ball has left its place, or all of them if the socket is filled.

    `posterior` was fitted without the socket. With them come the log odds against a healthy socket.
    """
    mean = posterior.mean
    centre, radius = _ball_in(mean.vertices[socket])
    sites = np.flatnonzero(socket)[spread_subset(mean.vertices[socket], _SITES)]
    depths = _depths(mean, sites, patient, reach_of(posterior.prior)).clip(*np.array([-1, 1]) * Wear.deepest * radius)

    directions, offsets = evenly_round(_DIRECTIONS), mean.vertices[sites] - centre
    travel = np.maximum(directions @ unit_rows(offsets).T, 0) * Wear.typical * radius
    patterns = np.maximum(travel + radius - norm_rows(offsets), 0) / (Wear.typical * radius)
    patterns = np.vstack(
        [patterns * ((patterns**2).mean(axis=1, keepdims=True) > Wear.least_share), -np.ones(len(sites))]
    )
    covariance = posterior.covariance(Places.at_vertices(sites), mean.normals[sites])
    filters = np.linalg.solve(covariance + (Wear.noise * radius) ** 2 * np.eye(len(sites)), patterns.T).T
    least = Wear.least * radius
    log_odds = least * filters @ depths - least**2 / 2 * (filters * patterns).sum(axis=1)
    if (best := log_odds.argmax()) == len(directions):
        return socket, float(log_odds[best])
    return socket & (unit_rows(mean.vertices - centre) @ directions[best] > Wear.spared), float(log_odds[best])


def _depths(mean: Surface, sites: Integers, patient: Surface, reach_mm: float) -> Floats:
    """Of the patient's surface under the sites. Where the wall is worn through, the hole's width stands for it."""
    heights = heights_over(mean, patient, reach_mm, sites)
    return np.where(heights.measured[sites], -heights.mm[sites], 2 * patient.signed_distances(mean.vertices[sites]))


def _ball_in(points: Floats) -> tuple[Floats, float]:
    """The ball that bears on the nearer part of the points; a hip's fossa lies deeper."""
    weights = np.ones(len(points))
    for _ in range(4):
        rows = np.column_stack([2 * points, np.ones(len(points))]) * weights[:, None]
        centre = np.linalg.lstsq(rows, (points**2).sum(axis=1) * weights, rcond=None)[0][:3]
        distances = norm_rows(points - centre)
        radius = float(np.quantile(distances, Wear.bearing))
        weights = 1 / (1 + ((distances - radius) / (0.1 * radius)) ** 2)
    return centre, radius
