"""Radiographs that are shown as their mirror image, as a lateral view often is.

Such an image is the bone's shadow from the opposite direction, but for the perspective. A fit that takes it as it is
bends the bone to make up for that, by several millimetres.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from ..errors import InputError
from ..evidence.radiograph import Radiograph
from ..evidence.view import RayTerm
from ..gaussian.current_shape import UNPLACED
from ..thresholds import Radiographs
from .choice import Choice
from .fit import Fitted
from .problem import POINTS_THAT_HOLD_A_POSE, Problem
from .solver import Solution

_LEAD_AT_A_GLANCE = 3.0  # of a sighting's cost; a short part shows too little perspective to be worth a second fit

Chosen = Callable[[Problem, Fitted | None], Choice[Solution]]


def chosen_with_flips(problem: Problem, earlier: Fitted | None, chosen: Chosen) -> Choice[Solution]:
    """`chosen` takes each radiograph as it is. One that does not say whether it is `flipped` is tried both ways."""
    now, then = _views_of(problem), _views_of(earlier) if earlier else {}
    untold = [frame for frame, view in now.items() if view.flipped is None]
    if any(view.flipped not in (None, bool(then[frame].flipped)) for frame, view in now.items() if frame in then):
        earlier = None  # its bone lies on the wrong side of the detector
    problem = _with_flips(problem, {frame: True for frame in untold if frame in then and then[frame].flipped})
    choice = chosen(problem, earlier)
    is_a_drag = now.keys() == then.keys() and all(len(now[each].drawn) == len(then[each].drawn) for each in now)
    if is_a_drag or not untold or choice.best.problem.sliding_count < POINTS_THAT_HOLD_A_POSE:
        return choice
    suspects = tuple(frame for frame in untold if frame in problem.free_frames and _may_be_flipped(choice.best, frame))
    return _best_flipped(problem, choice, suspects, chosen) if suspects else choice


def _best_flipped(
    problem: Problem, choice: Choice[Solution], frames: tuple[str, ...], chosen: Chosen
) -> Choice[Solution]:
    """Each is tried alone, and all at once: while one view bends the bone, turning another gains little."""
    views, to_beat = _views_of(problem), _score(choice.best, problem) + Radiographs.odds_of_a_flip
    for turned in dict.fromkeys([*((frame,) for frame in frames), frames]):
        with suppress(InputError):
            tried = chosen(_with_flips(problem, {frame: not views[frame].flipped for frame in turned}), None)
            if (score := _score(tried.best, problem)) > to_beat:
                choice, to_beat = tried, score
    return choice


def _views_of(given: Problem | Fitted) -> dict[str, Radiograph]:
    """By frame, those that have one of their own. A projection says itself which way round its image is."""
    views = Radiograph.among(given.evidence)
    return {view.frame: view for view in views if view.projection is None and view.frame.startswith(UNPLACED)}


def _with_flips(problem: Problem, flips: Mapping[str, bool]) -> Problem:
    if not flips:
        return problem
    return problem.given(
        *(
            replace(item, flipped=flips[item.frame]) if isinstance(item, Radiograph) and item.frame in flips else item
            for item in problem.evidence
        )
    )


def _may_be_flipped(fit: Solution, frame: str) -> bool:
    """At a glance: whether a bone of the other side would cast this view's outline better."""
    from .outline_search import sightings  # landmarks alone need not wait for scipy

    terms = [term for term in fit.problem.terms if isinstance(term, RayTerm) and term.frame == frame]
    found = sightings(fit.problem.prior, terms, terms[0].views, (False, True))
    ours, theirs = (
        min((own.cost for own in found if own.pose.mirrored == side), default=math.inf)
        for side in (fit.mirrored, not fit.mirrored)
    )
    return theirs < ours - _LEAD_AT_A_GLANCE


def _score(fit: Solution, problem: Problem) -> float:
    """That of a snapped outline allows for the edges that were not found, and a drawn one's for its strays."""
    from .surface_starts import credit_of

    return fit.score if problem.awaits_edges else fit.shape.solved.log_evidence + credit_of(fit, 0)
