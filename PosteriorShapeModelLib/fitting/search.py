"""Propose, solve and choose: by the starts that the evidence allows, or on from an earlier fit."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.current_shape import CurrentShape
from ..thresholds import Odds, Outlines
from .assessment import misfit_of
from .choice import Choice, choose
from .fit import Fitted
from .problem import POINTS_THAT_HOLD_A_POSE, Problem, point_terms
from .solver import EXACT, Solution, Start, solve
from .starts import from_anchors
from .view_findings import hides_the_side
from .with_other_side import chosen_with_other_side

POINTS_THAT_WOULD_TELL_THE_SIDE = 30
_CANDIDATES_OF_A_FRAME = 8


def search(problem: Problem, earlier: Fitted | None = None) -> Choice[Solution]:
    if earlier and (warm := _continued(problem, earlier)):
        return Choice(warm, (), earlier.fit.side_log_odds)
    return _finished(problem, rough_search(problem))


def rough_search(problem: Problem, effort: float = 1.0) -> Choice[Solution]:
    """Of a surface, only some points are fitted. `effort` is above 1 if only a part of them can be on the model."""
    if problem.model.is_narrowed:
        return chosen_with_other_side(problem, lambda plain: rough_search(plain, effort))
    settings, sides = problem.settings, _sides(problem)
    solutions = _solutions(problem, sides, effort)
    with blaming(problem.source):
        if not solutions:
            raise misfit_of(problem)
        rule = Odds.of_a_surface if problem.is_of_a_surface or problem.is_projected else Odds.of_points
        return choose(solutions, rule, problem.prior.description, settings.mirror, both_sides=len(sides) == 2)


def refitted(choice: Choice[Solution], problem: Problem) -> Choice[Solution]:
    """The best one goes on to other evidence of the same patient. Its rivals stay."""
    best = choice.best
    return replace(choice, best=solve(problem, Start(best.shape, before=best.residuals)).checked())


def _finished(problem: Problem, choice: Choice[Solution]) -> Choice[Solution]:
    if problem.other_side:
        problem = problem if choice.best.problem.model.is_narrowed else problem.without_other_side()
        choice = refitted(choice, problem)
    best = choice.best
    if best.problem.terms != problem.terms:
        return refitted(choice, problem)
    if problem.slides or any(term.noise.widened for term in point_terms(best.terms)):
        return choice
    return replace(choice, best=solve(problem, Start(best.shape, best.terms), EXACT))


def _is_searched(problem: Problem) -> bool:
    return problem.is_of_a_surface and not problem.settings.gives_pose


def _sides(problem: Problem) -> tuple[bool, ...]:
    """The stated side first, or else the model's. A stated one is compared too, so that a slip is no result."""
    settings, first = problem.settings, bool(problem.settings.mirror)
    if settings.gives_pose or not problem.frames:
        return (settings.pose.mirrored if settings.pose else first,)
    if _is_searched(problem) or problem.is_projected:
        from .surface_starts import is_symmetric

        if is_symmetric(problem.prior):
            return (first,)
    if hides_the_side(problem):
        if settings.mirror is None:
            raise InputError(
                "state the side: a left bone casts the same shadow as a right one that is seen from behind, and only "
                "two projections in one frame tell them apart."
            )
        return (first,)
    return (first, not first) if settings.mirror is None or settings.robust else (first,)


def _solutions(problem: Problem, sides: Sequence[bool], effort: float) -> list[Solution]:
    if problem.is_projected:
        from .outline_starts import from_outlines

        return from_outlines(problem, sides)
    if len(problem.frames) > 1:
        return _of_several_frames(problem, sides, effort)
    if _is_searched(problem):
        from .surface_starts import from_surface  # landmarks alone need not wait for scipy

        return from_surface(problem, sides, effort)
    if problem.settings.gives_pose or problem.sliding_count < POINTS_THAT_HOLD_A_POSE:
        return from_anchors(problem, sides)
    # If the anchors and the points disagree, one anchor may have slipped and turned the start. The points know better.
    try:
        solutions = from_anchors(problem, sides)
    except InputError:
        if not (solutions := _by_the_points(problem, sides)):
            raise
        return solutions
    is_in_doubt = max(solutions, key=lambda solution: solution.score).is_in_doubt
    return [*solutions, *(_by_the_points(problem, sides) if is_in_doubt else ())]


def _by_the_points(problem: Problem, sides: Sequence[bool]) -> list[Solution]:
    from .surface_starts import from_surface

    with suppress(InputError):
        if found := from_surface(problem, sides):
            return [refitted(Choice(max(found, key=lambda solution: solution.score)), problem).best]
    return []


def _of_several_frames(problem: Problem, sides: Sequence[bool], effort: float) -> list[Solution]:
    """Each frame's evidence finds its own poses, and then all share one shape. The first frame's rivals stay rivals."""
    solutions, errors = [], []
    for side in sides:
        try:
            alone = [_solutions(problem.in_frame(frame), [side], effort) for frame in problem.frames]
        except InputError as error:
            errors.append(error)
            continue
        first, *others = (sorted(own, key=lambda solution: -solution.score) for own in alone)
        for candidate in first[: _CANDIDATES_OF_A_FRAME * all(others)]:
            poses = [candidate.shape.pose, *(own[0].shape.pose for own in others)]
            start = CurrentShape(problem.model, dict(zip(problem.frames, poses, strict=True)), candidate.shape.update)
            try:
                solutions.append(solve(problem, Start(start)).checked())
            except InputError as error:
                errors.append(error)
    if errors and not solutions:
        raise errors[0]
    return solutions


def _loses_an_outline(solution: Solution, earlier: Fitted) -> bool:
    """The first strokes on a radiograph may have been placed wrongly, and then the later ones do not fit."""
    now, then = (
        np.concatenate([[False], *(own.stray for own in residuals.values() if own.is_of_rays)])
        for residuals in (solution.residuals, earlier.fit.residuals)
    )
    return bool(now.sum() > then.sum() and now.mean() > Outlines.worth_a_note)


def _continued(problem: Problem, earlier: Fitted) -> Solution | None:
    """The fit continued from an earlier one, if that is still about right.

    Anchors alone are solved afresh: it is as quick, and the answer then has no history.
    """
    count, fit, settings = problem.sliding_count, earlier.fit, problem.settings
    if not count or not fit.residuals or fit.ambiguous or problem.frames != tuple(earlier.poses):
        return None
    if problem.other_side and not (earlier.shape.model.is_narrowed and problem.other_side in earlier.evidence):
        return None
    if not (len(problem.anchors) or settings.gives_pose or count >= POINTS_THAT_HOLD_A_POSE):
        return None
    may_still_tell = settings.mirror is None or count <= POINTS_THAT_WOULD_TELL_THE_SIDE
    if fit.side_log_odds is not None and fit.side_log_odds < Odds.beyond_doubt and may_still_tell:
        return None
    with suppress(InputError):
        solution = solve(problem, Start(earlier.shape, before=fit.residuals)).checked()
        return None if _loses_an_outline(solution, earlier) else solution
    return None
