"""Solve, from one start: linearise, condition and match again, until nothing moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import InputError, blaming
from ..evidence.protocols import Residuals, Term
from ..findings import Finding
from ..gaussian.conditional import Conditional
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Observations, Update, rare_chi_square
from ..gaussian.tie import Tie
from ..geometry.arrays import Floats
from ..geometry.places import Places
from ..geometry.rigid import Rigid, largest_shift_and_turn, motion_along
from ..thresholds import Precision, Refusal, Strays
from .problem import Problem, point_terms

_MOST_STEPS = 30
_STEPS_OF_FREE_MATCHING = 5
_STEPS_BEFORE_DAMPING = 10
_LARGEST_TURN = 0.5  # radians in one step

# Shares of the model's size.
_CLOSE_MATCH_PER_STEP = 0.002
_CLOSEST_MATCH_THAT_MOVES = 0.012
_FARTHEST_WARM_START = 0.1


@dataclass(frozen=True)
class Tolerance:
    """Of one step: the shape's move as a share of the size, and the relative change of any weight."""

    moved: float
    reweighed: float


ROUGH, EXACT = Tolerance(2e-4, 0.05), Tolerance(1e-6, 2.5e-4)


@dataclass(frozen=True, eq=False)
class Start:
    """terms: to go on from, in place of the problem's own of the same key.

    before: an earlier fit's matches and doubts, by key.
    """

    shape: CurrentShape
    terms: Sequence[Term] = ()
    before: Mapping[str, Residuals] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Solution:
    """rows: each term's, among the observations.

    credit: makes its log evidence comparable with that of solutions which left out other points.
    """

    problem: Problem
    terms: Sequence[Term]
    rows: Sequence[slice]
    shape: CurrentShape
    credit: float = 0.0

    @property
    def score(self) -> float:
        return self.shape.solved.log_evidence + self.credit

    @property
    def mirrored(self) -> bool:
        return self.shape.pose.mirrored

    @cached_property
    def conditional(self) -> Conditional:
        return Conditional(self.problem.prior, self.shape)

    @cached_property
    def residuals(self) -> dict[str, Residuals]:
        return {term.key: term.residuals(self.shape) for term in point_terms(self.terms)}

    @cached_property
    def slips(self) -> list[tuple[slice, Floats, Finding | None]]:
        """What the terms say may be wrong with their rows, and which rows those are."""
        pairs = zip(self.terms, self.rows, strict=True) if self.problem.settings.robust else ()
        return [(rows, *own) for term, rows in pairs if (own := term.possible_slips(self.shape.solved, rows))]

    @property
    def is_in_doubt(self) -> bool:
        return any(term.is_in_doubt for term in point_terms(self.terms))

    def checked(self) -> Solution:
        """Refuse an answer that the evidence does not determine, or that it does not fit."""
        if not np.isfinite(self.score):
            raise InputError("the fit is not finite; the model or the evidence holds numbers far out of range.")
        for term in point_terms(self.terms) if self.problem.settings.robust else ():
            if reason := term.misfit(self.shape.poses[term.frame]):
                with blaming(term.source):
                    raise InputError(reason + "".join(other.suspect for other in self.terms))
        for frame in self.problem.free_frames:
            shift, turn = largest_shift_and_turn(self.shape.pose_covariance(frame))
            own = self.problem.in_frame(frame)  # along its beam, one radiograph may leave even a small bone far off
            if turn > Refusal.turn_sd or (shift > self.problem.model.mean.size and not own.is_projected):
                with blaming(own.source):
                    raise InputError(
                        "the points cannot fix the pose: they lie too close to one line or leave the shape "
                        "free to slide; add a landmark away from them."
                    )
        return self


def solve(problem: Problem, start: Start, tolerance: Tolerance = ROUGH) -> Solution:
    """Iterate, then widen any noise that the evidence contradicts and iterate again."""
    terms, slack_mm = _begun(problem, start)
    shape, rows = _iterated(problem, terms, start.shape, tolerance, slack_mm)
    positional = point_terms(terms)
    freedom = sum(int(term.matched.sum()) * term.rows_each for term in positional) - len(shape.solved.motion)
    is_poor = shape.solved.chi_square > rare_chi_square(max(freedom, 1))
    troubled = [term for term in positional if term.noise.is_contradicted(term.matched, is_poor)]
    if problem.settings.robust and troubled:
        for term in troubled:
            term.noise.widen()
        shape, rows = _iterated(problem, terms, shape, ROUGH, 0.0)
    return Solution(problem, terms, rows, shape)


def _begun(problem: Problem, start: Start) -> tuple[list[Term], float]:
    going_on, slack_mm = {term.key: term for term in start.terms}, 0.0
    terms = [going_on.get(term.key, term).copy() for term in problem.terms]
    for term in point_terms(terms):
        judges = sum(len(other.points) for other in point_terms(terms) if other.slides and other.frame == term.frame)
        needed = 0 if judges >= Strays.points_to_judge_by else 4 if term.frame in problem.free_frames else 2
        spare = max(len(term.points) - needed, 0) if problem.settings.robust else None
        with blaming(term.source):
            slack_mm = max(slack_mm, term.begin(start.shape, start.before.get(term.key), spare))
        distance = np.median(term.distances(start.shape.poses[term.frame])) if start.before else 0.0
        if distance > _FARTHEST_WARM_START * problem.model.mean.size:
            raise InputError("the evidence has moved far from the earlier fit.")
    return terms, slack_mm


def _iterated(
    problem: Problem, terms: Sequence[Term], shape: CurrentShape, tolerance: Tolerance, slack_mm: float
) -> tuple[CurrentShape, list[slice]]:
    size = problem.model.mean.size
    for step in range(_MOST_STEPS):
        slack_mm = slack_mm if slack_mm > size * Precision.point / 2 else 0.0
        update, rows = conditioned(problem, terms, shape, slack_mm)
        poses, moved = folded(problem, terms, shape.poses, update)
        shape, reweighed = CurrentShape(problem.model, poses, update), 0.0
        # Along a shaft the matches would wander for ever, well within their uncertainty.
        close_mm = size * min(_CLOSE_MATCH_PER_STEP * (step - _STEPS_OF_FREE_MATCHING), _CLOSEST_MATCH_THAT_MOVES)
        for term, own_rows in zip(terms, rows, strict=True):
            reweighed = max(reweighed, term.reweigh(update, own_rows, 0.5 * (step >= _STEPS_BEFORE_DAMPING)))
            moved = max(moved, term.follow(shape, close_mm))
        if not slack_mm and moved <= tolerance.moved * size and reweighed <= tolerance.reweighed:
            break
        slack_mm /= 2
    return shape, rows


def conditioned(
    problem: Problem, terms: Sequence[Term], shape: CurrentShape, slack_mm: float = 0.0
) -> tuple[Update, list[slice]]:
    """One linear solution, with each term's rows."""
    model, free, parts, rows, first = problem.model, problem.free_frames, [], [], 0
    for term in terms:
        seen, levers = term.observe(shape, slack_mm)
        parts.append(with_pose_columns(problem, term.frame, seen, levers))
        rows.append(slice(first, first := first + len(levers)))
    ties = [*problem.ties, *(tie for term in terms if term.frame in free for tie in term.ties(shape, terms))]
    parts += [_tied(problem, tie, shape) for tie in ties]
    return Update(Observations.join(parts or [_blank_rows(problem, 0)]), model.coefficient_sd), rows


def with_pose_columns(problem: Problem, frame: str | None, seen: Observations, levers: Floats) -> Observations:
    """Only here do observations get them. `levers` are where their places now lie, in the model's frame."""
    model, free = problem.model, problem.free_frames
    motions = np.zeros((len(levers), 6 * len(free)))
    if frame in free:
        own = motion_along(levers - model.mean.centroid, seen.probes.directions) * model.pose_scales
        motions[:, 6 * free.index(frame) :][:, :6] = own
    return replace(seen, probes=replace(seen.probes, motions=motions))


def _blank_rows(problem: Problem, count: int) -> Observations:
    probes = problem.model.probes(Places.at_vertices(np.zeros(count)), np.zeros((count, 3)))
    motions = np.zeros((count, 6 * len(problem.free_frames)))
    return Observations(replace(probes, motions=motions), np.zeros(count), np.ones(count))


def _tied(problem: Problem, tie: Tie, shape: CurrentShape) -> Observations:
    signs = [int(frame == tie.frame) - int(frame == tie.after) for frame in problem.free_frames]
    motions = np.kron(signs, tie.response(problem.model.mean.centroid) * problem.model.pose_scales)
    probes = replace(_blank_rows(problem, len(motions)).probes, motions=motions)
    return Observations(probes, -tie.departure(shape), tie.sds**2)


def folded(
    problem: Problem, terms: Sequence[Term], poses: Mapping[str, Rigid], update: Update
) -> tuple[dict[str, Rigid], float]:
    """The poses with the update's small motions in them, and about how far that moves the shape.

    Each turns about its own points. About a far centre, a turn that is not small would carry the shape away from them.
    """
    mean, new, moved = problem.model.mean, dict(poses), 0.0
    for frame, motion in zip(
        problem.free_frames, update.motion.reshape(-1, 6) * problem.model.pose_scales, strict=True
    ):
        pivot = np.vstack([term.estimates for term in point_terms(terms) if term.frame == frame]).mean(axis=0)
        turn, shift = float(np.linalg.norm(motion[3:])), motion[:3] + np.cross(motion[3:], pivot - mean.centroid)
        new[frame] = poses[frame] @ Rigid.about(pivot, motion[3:] * _LARGEST_TURN / max(turn, _LARGEST_TURN), shift)
        moved = max(moved, float(np.linalg.norm(motion[:3]) + turn * mean.size) / 4)
    return new, moved
