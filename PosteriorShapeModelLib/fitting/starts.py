"""Propose, from anchors or from a pose that is given: which starts are worth solving."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.current_shape import CurrentShape
from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid, fit_rigid
from ..thresholds import Odds
from .problem import Problem, point_terms
from .solver import Solution, Start, conditioned, solve

_LOOSE_TURN = 0.13  # radians
_THINNEST_TRIANGLE = 0.01


def from_anchors(problem: Problem, sides: Sequence[bool]) -> list[Solution]:
    """Checked solutions, at least one. The anchors are solved first, and other points are matched to that."""
    starts = [Start(problem.mean_at(pose)) for pose in _poses(problem, sides)]
    firsts = []
    if not problem.slides or len(problem.anchors) >= 3:
        firsts = _of_anchors_alone(problem.with_terms(term for term in problem.terms if not term.slides), starts)
        starts = [Start(first.shape, first.terms) for first in firsts]
    solutions, errors = [], []
    for number, start in enumerate(starts):
        try:
            solutions += _with_sliding(problem, start) if problem.slides else [firsts[number].checked()]
        except InputError as error:
            errors.append(error)
    if problem.settings.robust and not any(map(_fits_cleanly, solutions)):
        for term in point_terms(problem.terms):
            with blaming(term.source):
                term.refuse_mistakes(sides if problem.settings.mirror is None else sides[:1])
    if not solutions:
        raise errors[0]
    return solutions


def _poses(problem: Problem, sides: Sequence[bool]) -> list[Rigid]:
    settings, anchors = problem.settings, problem.anchors
    if settings.pose is not None:
        if settings.mirror not in (None, settings.pose.mirrored):
            raise InputError("the given pose and the given side contradict each other.")
        return [settings.pose]
    if settings.fixed_pose or not problem.frames:
        return [Rigid.mirror() if settings.mirror else Rigid()]
    ours, count = problem.model.mean.positions_at(anchors.places), len(anchors)
    with blaming(problem.source):
        if count < 3:
            raise InputError(
                f"{count} landmark{'s' * (count != 1)} cannot fix the pose; give three or more, not on one line."
                + "".join(term.suspect for term in problem.terms)
            )
        if is_collinear(ours) or is_collinear(anchors.points):
            raise InputError("the landmarks are collinear, so they cannot fix the pose; add one away from their line.")
    return [fit_rigid(ours, anchors.points, mirror=side) for side in sides]


def is_collinear(points: Floats, thinnest: float = _THINNEST_TRIANGLE) -> bool:
    length, width, _ = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(width <= thinnest * length)


def _of_anchors_alone(problem: Problem, starts: Sequence[Start]) -> list[Solution]:
    """Without a side that is beyond doubt. One linear step often shows that, and saves its slow fit."""
    if len(starts) == 2:
        misfits = [conditioned(problem, problem.terms, start.shape)[0].chi_square for start in starts]
        if min(misfits) < 6 * len(problem.anchors) < max(misfits) - 4 * Odds.beyond_doubt:
            starts = [starts[int(np.argmin(misfits))]]
    solutions = [solve(problem, start) for start in starts]
    best = max(solution.score for solution in solutions)
    return [solution for solution in solutions if not best - solution.score > Odds.beyond_doubt]


def _with_sliding(problem: Problem, start: Start) -> list[Solution]:
    """Points match the wrong part if they start far off, so a pose that anchors leave loose is tried all round.

    Matches that are about as good as the best stay, to be its rivals.
    """
    solutions, shape = [solve(problem, start)], start.shape
    for turn in () if problem.settings.gives_pose else _loose_turns(shape):
        with suppress(InputError):
            solutions.append(
                solve(problem, Start(replace(shape, poses={problem.frames[0]: shape.pose @ turn}))).checked()
            )
    best = max(solutions, key=lambda solution: solution.score).checked()
    return [best, *(solution for solution in solutions if solution is not best)]


def _loose_turns(shape: CurrentShape) -> list[Rigid]:
    """Motions along the turn that is fixed least, if it is fixed poorly."""
    covariance = shape.pose_covariance(next(iter(shape.poses)))
    variances, axes = np.linalg.eigh(covariance[3:, 3:])
    if (sd := np.sqrt(variances[-1])) < _LOOSE_TURN:
        return []
    motion = covariance[:, 3:] @ axes[:, -1] / sd
    return [Rigid.about(shape.model.mean.centroid, k * motion[3:], k * motion[:3]) for k in (-2, -1, 1, 2)]


def _fits_cleanly(solution: Solution) -> bool:
    return not any(
        term.noise.widened or term.kept.sum() < len(term.given) for term in point_terms(solution.terms) if term.names
    )
