"""Undo the likeliest motion, fit again and look again, until the motion stays what it was."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..evidence.corresponding_part import CorrespondingPart
from ..evidence.surface_points import SurfacePoints
from ..fitting.problem import Problem, Settings
from ..fitting.solver import Solution, Start, solve
from ..fragments.bone_axes import BoneAxes
from ..fragments.malalignment import amounts_of, motion_of
from ..gaussian.current_shape import PATIENT
from ..geometry.arrays import Floats, Integers, Mask, norm_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from .hinge import Hinge
from .offsets import Offsets, shares_along

_MOST_ROUNDS = 5
_FITTED_POINTS = 240
_STARTING_PAIRS = 40
_CLEAR_OF_CALLUS = 0.7  # of its reach

# Shares of the model's extent.
_STARTING_SD = 0.008
_SETTLED = 0.004


@dataclass(frozen=True, eq=False)
class Straightening:
    """A bone's `points` and `normals` as they were scanned, and a `fit` to them once those `beyond` are moved back.

    problem: its model is what the bone is judged against.
    points: any first part of them is evenly spread.
    motion: that of the points beyond, from where they belong to where they lie.
    """

    problem: Problem
    axes: BoneAxes
    points: Floats
    normals: Floats
    fit: Solution
    beyond: Mask
    motion: Rigid = Rigid()

    @property
    def moved_back(self) -> tuple[Floats, Floats]:
        back, beyond = self.motion.inverse, self.beyond[:, None]
        points, normals = back(self.points), back.rotate(self.normals)
        return np.where(beyond, points, self.points), np.where(beyond, normals, self.normals)

    def pointing_down(self) -> Straightening:
        """If the model does not know its ends, the one that is lower in the scan is taken for the distal one."""
        if self.axes.knows_ends or self.fit.shape.pose.rotate(self.axes.along)[2] <= 0:
            return self
        turned = replace(self, axes=replace(self.axes, basis=self.axes.basis * [[1], [-1], [-1]]))
        if not self.beyond.any():
            return turned
        shape = replace(self.fit.shape, poses={PATIENT: self.motion @ self.fit.shape.pose})
        return replace(turned, fit=replace(self.fit, shape=shape), beyond=~self.beyond, motion=self.motion.inverse)

    def offsets(self) -> Offsets:
        """Of the bone as it was scanned, linearised about the straightened one."""
        offsets, pose = Offsets.of(self.problem.model, self.fit, self.axes, *self.moved_back), self.fit.shape.pose
        if not (beyond := self.beyond[offsets.kept]).any():
            return offsets
        pivot = offsets.positions[np.argsort(np.where(beyond, offsets.shares, 1))[:10]].mean(axis=0)
        undone = amounts_of(pose.inverse @ self.motion @ pose, self.axes, pivot)
        return replace(offsets, mm=offsets.mm + beyond * (offsets.response(pivot) @ undone))

    def hinge(self) -> Hinge | None:
        """None if too little of the bone is there to tell."""
        offsets = self.offsets()
        return Hinge.of(offsets) if len(offsets.levels) else None

    def settled(self, hinge: Hinge) -> tuple[Straightening, Hinge]:
        state = self
        for number in range(_MOST_ROUNDS):
            places = state.fit.shape.surface.closest(state.moved_back[0], 1).places
            further = places.interpolate(shares_along(state.fit, self.axes)) - hinge.level
            pose = state.fit.shape.pose
            motion = pose @ motion_of(hinge.likeliest, self.axes, hinge.measured.pivot) @ pose.inverse
            undone = replace(state, beyond=further > 0, motion=motion)
            moves = norm_rows(undone.moved_back[0] - state.moved_back[0])
            if number and np.sqrt(np.mean(moves**2)) < _SETTLED * self.problem.model.extent:
                break
            state = undone.refitted(places, np.flatnonzero(np.abs(further) > _CLEAR_OF_CALLUS * hinge.callus))
            hinge = state.hinge() or hinge
        return state, hinge

    def refitted(self, places: Places, chosen: Integers) -> Straightening:
        """To the `chosen` points, from about these `places` of all."""
        problem, (points, normals), first = self.problem, self.moved_back, chosen[:_STARTING_PAIRS]
        pairs = CorrespondingPart(places.nearest_vertices[first], points[first], _STARTING_SD * problem.model.extent)
        paired = replace(problem, settings=Settings(robust=False)).given(pairs)
        start = solve(paired, Start(paired.mean_at(self.fit.shape.pose))).shape
        fitted, known = chosen[:_FITTED_POINTS], [item for item in problem.evidence if item.frame is None]
        surface = SurfacePoints(points[fitted], normals=normals[fitted])
        return replace(self, fit=solve(problem.given(*known, surface), Start(start)))
