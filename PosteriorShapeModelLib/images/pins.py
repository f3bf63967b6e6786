"""Clicks, and boundary points found in an image, as linear observations of the surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..gaussian.linear import Observations, Update
from ..geometry.arrays import Floats, dot_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid, motion_along
from ..geometry.surface import Surface
from ..model.gathering import Gathered
from ..model.posterior import pose_scales
from ..model.prior import Prior
from ..model.tracks import PairedTrack

# The pose has been found by then. This prior keeps a shaft alone, which does not fix it, from sliding away.
_POSE_SD_RADIANS = 0.3
_LANDMARK_LEEWAY_SDS = 4.0
_POINT_LEEWAY_SDS = 1.5
_MOST_TIGHTENINGS = 5


@dataclass(frozen=True, eq=False)
class Pins:
    """Each place should reach its target along its direction, within a variance. All in the model's frame.

    `leeways` are the largest misses allowed, in mm: finite for clicks, which overrule the image and the model.
    """

    places: Places
    targets: Floats
    directions: Floats
    variances: Floats
    leeways: Floats

    @classmethod
    def join(cls, parts: Sequence[Pins]) -> Pins:
        parts = [cls(Places.at_vertices([]), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0), np.zeros(0)), *parts]
        arrays = zip(*((part.targets, part.directions, part.variances, part.leeways) for part in parts), strict=True)
        return cls(Places.join([part.places for part in parts]), *map(np.concatenate, arrays))

    def widened(self, factor: Floats | float) -> Pins:
        """With the standard deviations multiplied."""
        return replace(self, variances=self.variances * factor**2)


def pins_of(prior: Prior, clicks: Gathered, surface: Surface, pose: Rigid) -> Pins:
    """Boundary points hold the nearest place of `surface`, the fit so far in the model's frame."""
    parts = []
    for given in clicks.paired:
        track = PairedTrack(prior, given, prior.white_sd, 1.0)
        seen, owners = track.observations(pose, False, 0.0), np.repeat(np.arange(len(track.points)), 3)
        targets, leeways = pose.inverse(track.points[owners]), _LANDMARK_LEEWAY_SDS * np.sqrt(seen.variances)
        parts.append(Pins(track.places[owners], targets, seen.probes.directions, seen.variances, leeways))
    if points := clicks.sliding:
        targets = pose.inverse(points.points[points.chosen])
        places = surface.closest(targets).places
        variances = points.covariances[points.chosen, 0, 0] + prior.white_sd**2
        parts.append(Pins(places, targets, surface.normals_at(places), variances, _POINT_LEEWAY_SDS * variances**0.5))
    return Pins.join(parts)


def pinned(prior: Prior, pins: Pins) -> Update:
    """The prior given the pins, with a small change of pose. A pin that misses its leeway is tightened."""
    start, scales = prior.mean.positions_at(pins.places), pose_scales(prior)
    motions = motion_along(start - prior.mean.centroid, pins.directions) * scales
    probes = replace(prior.probes(pins.places, pins.directions), motions=motions)
    values, variances = dot_rows(pins.targets - start, pins.directions), pins.variances
    unmoved = replace(prior.probes(Places.at_vertices(np.zeros(6)), np.zeros((6, 3))), motions=np.diag(scales))
    held = Observations(unmoved, np.zeros(6), pose_sds(prior) ** 2)
    for _ in range(_MOST_TIGHTENINGS):
        update = Update(Observations.join([Observations(probes, values, variances), held]), prior.coefficient_sd)
        excess = np.abs(variances * update.weights[: len(values)]) / pins.leeways
        if excess.max(initial=0) <= 1:
            break
        variances = variances / np.where(excess > 1, np.minimum(1.2 * excess, 3), 1)
    return update


def pose_sds(prior: Prior) -> Floats:
    return _POSE_SD_RADIANS * np.repeat([prior.mean.size, 1.0], 3)


def motion_of(prior: Prior, update: Update) -> Rigid:
    motion = update.motion * pose_scales(prior)
    return Rigid.about(prior.mean.centroid, motion[3:], motion[:3])
