"""Propose, from radiographs: the search's finalists in each frame, solved together on a part of the outlines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.outline_term import OutlineTerm
from ..evidence.view import Depth, RayTerm, View, are_square
from ..gaussian.current_shape import CurrentShape
from ..gaussian.tie import Tie
from ..geometry.rigid import Rigid
from ..thresholds import Radiographs, Snapping
from .outline_search import Sighting, sightings
from .problem import Problem, point_terms
from .solver import Solution, Start, solve
from .surface_starts import credit_of

_MOST_FINALISTS = 4
_COST_OF_A_FINALIST = 20.0
_COMBINATIONS_KEPT = 40
_SHARE_JUDGED = 0.45
_DEPTH_SD_BY_POINTS = 0.03  # of the extent
_MOST_COST_OF_AN_ANGLE = 12.0


def from_outlines(problem: Problem, sides: Sequence[bool]) -> list[Solution]:
    """Checked solutions, at least one."""
    combinations = _combinations(problem, sides)
    finalists = [own for cost, own in combinations if cost < combinations[0][0] + _COST_OF_A_FINALIST][:_MOST_FINALISTS]
    if len(finalists) > 1:
        problem = problem.with_terms(
            t.thinned(_SHARE_JUDGED) if isinstance(t, OutlineTerm) else t for t in problem.terms
        )
    solutions, errors = [], []
    for own in finalists:
        poses = dict(zip(problem.frames, (sighting.pose for sighting in own), strict=True))
        vertices = np.mean([sighting.vertices for sighting in own], axis=0)
        try:
            start = Start(CurrentShape(problem.model, poses, given=vertices))
            solution = solve(held_near(problem, poses) if problem.awaits_edges else problem, start).checked()
            solutions.append(replace(solution, credit=credit_of(solution, 0)))
        except InputError as error:
            errors.append(error)
    if not solutions:
        errors.append(
            InputError("too little is drawn to find the bone; draw more of its outline, or add three landmarks.")
        )
        with blaming(problem.source):
            raise errors[0]
    return solutions


def held_near(problem: Problem, poses: Mapping[str, Rigid]) -> Problem:
    """A few clicks in one view leave a long bone free to turn about itself, until its outline is found."""
    middle, sds = problem.model.mean.centroid, np.full(3, Snapping.loose_turn)
    ties = tuple(Tie(frame, poses[frame], middle, sds, axes=np.eye(3, 6, 3)) for frame in problem.free_frames)
    return replace(problem, ties=ties)


def _at_known_depths(problem: Problem, views: Sequence[View]) -> Sequence[View]:
    """Points in space tell how far from the source the bone is."""
    if not (points := [term.points for term in point_terms(problem.terms) if not term.is_projected]):
        return views
    middle, sd = np.median(np.vstack(points), axis=0), _DEPTH_SD_BY_POINTS * problem.model.extent
    depths = (max(float(view.camera.depths(middle)), Radiographs.nearest_source_mm) for view in views)
    return [replace(view, depth=Depth(mm, sd, None, True)) for view, mm in zip(views, depths, strict=True)]


def _combinations(problem: Problem, sides: Sequence[bool]) -> list[tuple[float, list[Sighting]]]:
    """A sighting in each frame, all of one side, with their cost; the best first."""
    combinations: list[tuple[float, list[Sighting]]] = [(0.0, [])]
    views = []
    for frame in problem.frames:
        terms = [term for term in problem.terms if isinstance(term, RayTerm) and term.frame == frame]
        found = sightings(problem.prior, terms, _at_known_depths(problem.in_frame(frame), terms[0].views), sides)
        longer = []
        views.append(terms[0].views[0])
        for cost, own in combinations:
            for new in (each for each in found if not own or each.pose.mirrored == own[0].pose.mirrored):
                beams = [view.camera.before(each.pose).beam for view, each in zip(views, [*own, new], strict=True)]
                off = [
                    np.arcsin(np.clip(beam @ beams[-1], -1, 1))
                    for view, beam in zip(views, beams, strict=True)
                    if are_square(view, views[-1])
                ]
                angles = sum(min((angle / Radiographs.angle_sd) ** 2, _MOST_COST_OF_AN_ANGLE) for angle in off)
                longer.append((cost + new.cost + angles, [*own, new]))
        combinations = sorted(longer, key=lambda each: each[0])[:_COMBINATIONS_KEPT]
    return combinations
