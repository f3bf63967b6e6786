"""Pieces laid on one shape: each in a frame of its own, and tied to those that it is joined to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ..evidence.point_term import PointTerm
from ..evidence.protocols import Residuals
from ..evidence.surface_points import SurfacePoints
from ..evidence.ties import Ties
from ..fitting.problem import Problem
from ..fitting.solver import Solution, Start, solve
from ..fitting.surface_starts import credit_of
from ..fragments.malalignment import relative_covariance
from ..gaussian.current_shape import CurrentShape
from ..gaussian.tie import Tie
from ..geometry.arrays import Floats, Mask
from ..geometry.rigid import Rigid, motion_along
from ..geometry.surface import Surface
from .assembly import Body, Joint, bodies_of
from .pieces import Piece, frame_of

ROUGH_POINTS = 220  # on a whole bone
_FEWEST_POINTS = 0.12  # on one piece, as a share of those on a whole bone
_EVERY = 3  # of the samples, when they claim vertices


@dataclass(frozen=True, eq=False)
class Doubt:
    """Some pieces may belong elsewhere: by this `motion` in the model's frame, as one standard deviation.

    motion: three shifts at the `pivot`, and three turns.
    with_the_shape: the shape would go with them. Otherwise they would move on it.
    volume_mm3: the bone that would then be missing besides.
    """

    numbers: frozenset[int]
    pivot: Floats
    motion: Floats
    with_the_shape: bool = False
    volume_mm3: float = 0.0

    def about(self, point: Floats) -> Floats:
        return np.append(self.motion[:3] + np.cross(self.motion[3:], point - self.pivot), self.motion[3:])


@dataclass(frozen=True, eq=False)
class Layout:
    """base: the problem with what is known beside the pieces.

    poses: of the pieces that are placed, by number, from the model to where each was found.
    joints: among all pieces, placed or not.
    stops: further ties, which set the length and the twist of gaps. They hold for this fit alone.
    """

    base: Problem
    pieces: Sequence[Piece]
    joints: Sequence[Joint]
    poses: Mapping[int, Rigid]
    solution: Solution
    doubts: tuple[Doubt, ...] = ()
    stops: tuple[Tie, ...] = ()

    @cached_property
    def bodies(self) -> list[Body]:
        return bodies_of(len(self.pieces), self.joints)

    @property
    def placed(self) -> list[Body]:
        return [body for body in self.bodies if min(body) in self.poses]

    @property
    def score(self) -> float:
        return self.solution.score

    @property
    def mirrored(self) -> bool:
        return self.solution.mirrored

    def with_body_at(self, body: Body, pose: Rigid) -> Layout:
        """Not yet solved. `pose` takes the model to the body's frame."""
        return replace(self, poses={**self.poses, **{number: own.inverse @ pose for number, own in body.items()}})

    def solved(self, points: int = ROUGH_POINTS, *, afresh: bool = False) -> Layout:
        """`afresh` forgets where the points were matched, so that they can slide again."""
        numbers, before = sorted(self.poses), self.solution
        seams = [seam for joint in self.joints for seam in joint.seams if seam.fixed in self.poses]
        ties = Ties(tuple(seam.tie(self.poses[seam.fixed]) for seam in seams))
        problem = self.base.given(*self.base.evidence, *(self._points_of(n, points) for n in numbers), ties)
        problem = replace(problem, ties=problem.ties + self.stops)
        shape = CurrentShape(problem.model, {frame_of(n): self.poses[n] for n in numbers}, before.shape.update)
        solution = solve(problem, Start(shape, before={} if afresh else self._unmoved_matches()))
        poses = {number: solution.shape.poses[frame_of(number)] for number in numbers}
        return replace(self, poses=poses, solution=replace(solution, credit=credit_of(solution, 0)))

    def _unmoved_matches(self) -> dict[str, Residuals]:
        before = self.solution
        same = {frame_of(n) for n, pose in self.poses.items() if before.shape.poses.get(frame_of(n)) is pose}
        return {term.key: before.residuals[term.key] for term in before.terms if term.frame in same}

    def _points_of(self, number: int, on_a_whole_bone: int) -> SurfacePoints:
        piece = self.pieces[number]
        some = piece.even[: round(on_a_whole_bone * max(piece.area / self.base.prior.mean.area, _FEWEST_POINTS))]
        return SurfacePoints(some.points, normals=some.normals, source=piece.name, frame=frame_of(number))

    def errors_of(self, doubt: Doubt) -> Floats:
        """The errors in the observations that would move the pieces so."""
        solution, frames = self.solution, {frame_of(number) for number in doubt.numbers}
        directions = solution.shape.solved.observations.probes.directions
        errors = np.zeros(len(directions))
        for term, rows in zip(solution.terms, solution.rows, strict=True):
            if term.frame in frames and not doubt.with_the_shape:
                levers = cast(PointTerm, term).estimates - doubt.pivot
                errors[rows] = motion_along(levers, directions[rows]) @ doubt.motion
        tied = [
            ((tie.frame in frames) - (tie.after in frames)) * tie.axes @ doubt.about(tie.pivot)
            for tie in solution.problem.ties
        ]
        errors[solution.rows[-1].stop :] = np.concatenate([np.zeros(0), *tied])
        return errors

    def term_of(self, number: int) -> PointTerm:
        return next(cast(PointTerm, term) for term in self.solution.terms if term.frame == frame_of(number))

    @cached_property
    def shape(self) -> Surface:
        """In the model's frame."""
        return self.base.model.mean.with_vertices(self.solution.shape.vertices)

    def shape_on(self, number: int) -> Surface:
        return self.shape.transformed(self.poses[number])

    @cached_property
    def claimed(self) -> Mask:
        """The shape's vertices that the outside of some piece lies on."""
        claimed, tree = np.zeros(len(self.shape.vertices), dtype=bool), cKDTree(self.shape.vertices)
        for number, pose in self.poses.items():
            piece = self.pieces[number]
            claimed[tree.query(pose.inverse(piece.samples.points[piece.outside][::_EVERY]), eps=0.2)[1]] = True
        return claimed

    def middle_of(self, numbers: Iterable[int]) -> Floats:
        """In the model's frame."""
        numbers = list(numbers)
        middles = [self.poses[number].inverse(self.pieces[number].surface.centroid) for number in numbers]
        return np.average(middles, axis=0, weights=[self.pieces[number].surface.area for number in numbers])

    def transform(self, moving: int, fixed: int) -> Rigid:
        """From where a piece was found to where it belongs, if the other one stays."""
        return self.poses[fixed] @ self.poses[moving].inverse

    def covariance(self, moving: int, fixed: int, pivot: Floats) -> Floats:
        """Of one piece against another, not widened: three shifts at a place of the model, and three turns."""
        return relative_covariance(self.solution.conditional, frame_of(moving), frame_of(fixed), pivot)

    def motion_to(self, transform: Rigid, moving: int, fixed: int, pivot: Floats) -> Floats:
        """In the same terms: how the moving piece would have to move for its transform to be this one."""
        motion = self.poses[fixed].inverse @ transform @ self.poses[moving]
        return np.append(motion(pivot) - pivot, Rotation.from_matrix(motion.rotation).as_rotvec())
