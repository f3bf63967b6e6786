"""A bone's offsets from the shape that is expected of it, and how they would answer to a break at some level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..fitting.leave_one_out import kernel_with_pose
from ..fitting.solver import Solution
from ..fragments.bone_axes import BoneAxes
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.rigid import motion_along
from ..thresholds import Healing, Healthy, OnBone

_LEVELS = 77
_FEWEST_POINTS_BEYOND = 15
_WAVES = np.arange(1, 7)
_SLICE = 0.03  # of the length


@dataclass(frozen=True, eq=False)
class Offsets:
    """Points of a bone that was matched to a shape, in the model's frame.

    kept: their numbers among those that were offered.
    mm: from the expected shape along its `normals`, with the `covariance` that healthy bones have.
    positions: their places on the fitted shape.
    shares: of the bone's length, from the end that its axis starts at.
    levels, pivots: the shares at which a motion can be told, and the middle of the shape there.
    """

    axes: BoneAxes
    extent: float
    healthy: Healthy
    kept: Integers
    mm: Floats
    covariance: Floats
    normals: Floats
    positions: Floats
    shares: Floats
    levels: Floats
    pivots: Floats

    @classmethod
    def of(cls, expected: Population, fit: Solution, axes: BoneAxes, points: Floats, normals: Floats) -> Offsets:
        """The `fit` gives only the matches, for `points` and `normals` in its frame."""
        shape, vertices = fit.shape.surface, fit.shape.vertices
        found = shape.closest(points, 2)
        agree = dot_rows(shape.normals_at(found.places), normals) > OnBone.least_agreement
        kept = np.flatnonzero(agree & ~shape.boundary[found.places.corners].any(axis=1))
        places, misses = found.places[kept], found.distances[kept]
        facing = (expected.narrowed_from or expected.mean).normals_at(places)  # as in a fit
        mm = dot_rows(fit.shape.pose.inverse(points[kept]) - expected.mean.positions_at(places), facing)

        probes = expected.probes(places, facing)
        modes = expected.coefficient_sd * probes.loadings[:, : expected.rank - expected.departure_count]
        noise = expected.white_sd**2 + max(fit.residuals["points"].sd_mm, Healing.least_noise * expected.extent) ** 2
        # What the fit could not follow is a lesion or a wrong match, and must not pass for a bend.
        noise = noise + (misses - Healing.usual_miss * expected.extent).clip(0) ** 2
        of_vertices = shares_along(fit, axes)
        shares, levels = places.interpolate(of_vertices), np.linspace(Healing.end, 1 - Healing.end, _LEVELS)
        # The shaft's matches may have slid along it, and would hold the length at what the fit made of it.
        shaft = np.interp(shares, levels[[0, -1]], (0, np.pi))[:, None]
        slides = Healing.sliding * expected.extent * (facing @ axes.along)[:, None] * np.sin(_WAVES * shaft) / _WAVES
        modes = np.hstack([modes, slides])
        covariance = kernel_with_pose(expected, probes, probes) + modes @ modes.T + np.diag(noise)

        beyond = shares - levels[:, None]
        sides = np.minimum(*((sign * beyond > Healing.least_beyond).sum(axis=1) for sign in (1, -1)))
        levels = levels[sides >= _FEWEST_POINTS_BEYOND]
        weights = shape.vertex_areas * np.exp(-(((of_vertices - levels[:, None]) / _SLICE) ** 2))
        pivots = weights @ vertices / weights.sum(axis=1, keepdims=True)
        positions = places.interpolate(vertices)
        healthy = Healing.between_sides if expected.is_narrowed else Healing.among_people
        return cls(axes, expected.extent, healthy, kept, mm, covariance, facing, positions, shares, levels, pivots)

    @property
    def shows_both_ends(self) -> bool:
        """A shaft alone slides and turns in itself, however sure its matches seem."""
        ends = self.shares < Healing.end / 2, self.shares > 1 - Healing.end / 2
        return all(end.sum() >= _FEWEST_POINTS_BEYOND / 2 for end in ends)

    def response(self, pivot: Floats) -> Floats:
        """n×6: of the offsets to each of the amounts, if all points moved."""
        first, second, along = self.axes.basis
        small = motion_along(self.positions - pivot, self.normals)
        turns = np.radians([np.cross(along, first), np.cross(along, second), np.cross(first, second)])
        return np.hstack([small[:, :3] @ np.transpose([first, second, -along]), small[:, 3:] @ turns.T])


def shares_along(fit: Solution, axes: BoneAxes) -> Floats:
    heights = fit.shape.vertices @ axes.along
    return (heights - heights.min()) / np.ptp(heights)
