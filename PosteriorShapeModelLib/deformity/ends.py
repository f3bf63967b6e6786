"""A start for a bone that is too crooked to fit as a whole: each end finds its own place on the model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..evidence.surface_points import SurfacePoints
from ..fitting.problem import Problem
from ..fitting.solver import Solution
from ..fitting.surface_starts import from_surface
from ..fragments.bone_axes import BoneAxes
from ..geometry.arrays import Floats, Mask
from ..geometry.places import Places
from ..geometry.rigid import fit_rigid
from ..thresholds import Healing
from .straightening import Straightening

_END = 0.33  # of the length
_FEWEST_POINTS = 40


def from_the_ends(
    problem: Problem, axes: BoneAxes, points: Floats, normals: Floats, sides: Sequence[bool]
) -> Straightening | None:
    """None if they are not the two ends of one such bone."""
    centred, plain = points - points.mean(axis=0), problem.without_other_side()
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    shares = (along - along.min()) / np.ptp(along)

    def fits(end: Mask) -> list[Solution]:
        given = SurfacePoints(points[end], normals=normals[end])
        return from_surface(plain.given(given), sides) if end.sum() >= _FEWEST_POINTS else []

    def heading(fit: Solution) -> Floats:
        return fit.shape.pose.rotate(axes.along)

    pairs = [
        (one, other)
        for one, other in product(fits(shares < _END), fits(shares > 1 - _END))
        if one.mirrored == other.mirrored and heading(one) @ heading(other) > np.cos(np.radians(Healing.most_bend))
    ]
    if not pairs:
        return None
    near, far = max(pairs, key=lambda pair: pair[0].score + pair[1].score)
    if along @ (centred @ heading(near)) < 0:
        near, far, shares = far, near, 1 - shares

    found, order = [fit.shape.surface.closest(points, 1) for fit in (near, far)], np.argsort(shares)
    near_misses, far_misses = (np.sqrt(each.distances) for each in found)
    beyond = shares > shares[order[np.cumsum((near_misses - far_misses)[order]).argmin()]]
    places = Places.join([each.places for each in found])[np.arange(len(points)) + len(points) * beyond]
    ends, expected = (shares < _END) & ~beyond, problem.model.mean.positions_at(places)
    if min(ends.sum(), (far_end := (shares > 1 - _END) & beyond).sum()) < _FEWEST_POINTS:
        return None
    stays, moved = (fit_rigid(expected[end], points[end], mirror=near.mirrored) for end in (ends, far_end))
    state = Straightening(problem, axes, points, normals, near, beyond, moved @ stays.inverse)
    return state.refitted(places, np.flatnonzero(ends | far_end))
