"""Propose, from radiographs: the search's finalists in each frame, solved together on a part of the outlines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.outline_term import OutlineTerm
from ..evidence.view import RayTerm, are_square
from ..gaussian.current_shape import CurrentShape
from ..thresholds import Radiographs
from .outline_search import Sighting, sightings
from .problem import Problem
from .solver import Solution, Start, solve
from .surface_starts import credit_of

_MOST_FINALISTS = 4
_COST_OF_A_FINALIST = 20.0
_COMBINATIONS_KEPT = 40
_SHARE_JUDGED = 0.45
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
            solution = solve(problem, Start(CurrentShape(problem.model, poses, given=vertices))).checked()
            solutions.append(replace(solution, credit=credit_of(solution, 0)))
        except InputError as error:
            errors.append(error)
    if not solutions:
        with blaming(problem.source):
            raise (
                errors[0]
                if errors
                else InputError(
                    "too little is drawn to find the bone; draw more of its outline, or add three landmarks."
                )
            )
    return solutions


def _combinations(problem: Problem, sides: Sequence[bool]) -> list[tuple[float, list[Sighting]]]:
    """A sighting in each frame, all of one side, with their cost; the best first."""
    combinations: list[tuple[float, list[Sighting]]] = [(0.0, [])]
    views = []
    for frame in problem.frames:
        terms = [term for term in problem.terms if isinstance(term, RayTerm) and term.frame == frame]
        found, longer = sightings(problem.prior, terms, sides), []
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
