"""Propose, from points of the surface alone: the pose search's finalists, each solved on a few of the points."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InputError, blaming
from ..evidence.corresponding_part import CorrespondingPart
from ..evidence.protocols import Anchors
from ..evidence.surface_points import SlidingTerm, SurfacePoints
from ..gaussian.population import Population
from ..geometry.arrays import norm_rows
from ..geometry.thinning import spread_subset
from ..thresholds import Strays
from .pose_search import MOST_POINTS, Proposal, propose_poses
from .problem import POINTS_THAT_HOLD_A_POSE, Problem, Settings
from .solver import Solution, Start, solve

_MOST_FINALISTS = 10
_COST_OF_A_FINALIST = 18.0
_COST_OF_A_SYMMETRIC_MEAN = 45.0
_STARTING_PAIRS = 20
_JUDGED_POINTS = 130
_MOST_ANCHORS = 30

# Shares of the model's extent.
CLOSEST_POINTS = 0.012
_STARTING_SD = 0.006

_SYMMETRIC: WeakKeyDictionary[Population, bool] = WeakKeyDictionary()


def from_surface(problem: Problem, sides: Sequence[bool], effort: float = 1.0) -> list[Solution]:
    """Checked solutions, or none. `effort` is above 1 where only a part of the points can be on the model."""
    model = problem.prior
    term = cast(SlidingTerm | None, next((t for t in problem.terms if t.key.startswith(SurfacePoints.kind)), None))
    if term is None:
        raise InputError("the evidence cannot fix the pose; give three landmarks or more, not on one line.")
    searched = np.arange(len(term.points)) if term.facing is None else np.flatnonzero(term.facing.any(axis=1))
    always = np.setdiff1d(np.arange(len(term.points)), searched)
    spacing = 0.0 if term.is_dense else CLOSEST_POINTS * model.extent
    searched = searched[spread_subset(term.points[searched], MOST_POINTS, spacing)]
    if len(searched) < POINTS_THAT_HOLD_A_POSE:
        with blaming(term.source):
            raise InputError(
                f"{len(searched)} separate points without names cannot fix the pose; "
                f"give at least {POINTS_THAT_HOLD_A_POSE}, in millimetres, or three landmarks."
            )
    anchors = Anchors(problem.anchors.points[:_MOST_ANCHORS], problem.anchors.places[:_MOST_ANCHORS])
    facing = None if term.facing is None else term.facing[searched]
    proposals = propose_poses(model, term.points[searched], facing, sides, anchors, effort=effort)
    judged, solutions = searched[: int(_JUDGED_POINTS * np.clip(effort, 1, 3))], []
    for proposal in finalists(model, proposals):
        beyond = proposal.beyond[: len(judged)]
        with suppress(InputError):
            few = term.only(np.concatenate([always, judged[~beyond]]))
            thinned = problem.with_terms(few if each is term else each for each in problem.terms)
            solution = solve(thinned, start_from(problem, proposal)).checked()
            solutions.append(replace(solution, credit=credit_of(solution, int(beyond.sum()))))
    return solutions


def is_symmetric(model: Population) -> bool:
    """Whether the mean's mirror image is a likely shape too, as of a vertebra: then there is no side to find."""
    if not model.description.side and model not in _SYMMETRIC:
        places = model.mean.random_places(MOST_POINTS, np.random.default_rng(0))
        points, normals = model.mean.positions_at(places), model.mean.normals_at(places)

        def cost(mirror: bool) -> float:
            return propose_poses(model, points, normals, [mirror], Anchors.join([]))[0].cost

        # The search takes some points of a thin wall for the other face's, so such a mean fits even itself poorly.
        mirrored, most = cost(True), _COST_OF_A_SYMMETRIC_MEAN
        _SYMMETRIC[model] = mirrored < most or (mirrored < 2 * most and mirrored < cost(False) + most / 2)
    return _SYMMETRIC.get(model, False)


def finalists(model: Population, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Of many good ones, the best few and then those that put the shape farthest from these."""
    good = [proposal for proposal in proposals if proposal.cost < proposals[0].cost + _COST_OF_A_FINALIST]
    probes = model.mean.vertices[:: len(model.mean.vertices) // 20 + 1]
    images = np.array([proposal.pose(probes).ravel() for proposal in good])
    chosen = list(range(min(len(good), _MOST_FINALISTS // 2)))
    while len(chosen) < min(len(good), _MOST_FINALISTS):
        chosen.append(int(norm_rows(images[:, None] - images[chosen]).min(axis=1).argmax()))
    return [good[index] for index in chosen]


def start_from(problem: Problem, proposal: Proposal) -> Start:
    """The shape that the search had in mind, from which points can be matched."""
    pairs, sd = spread_subset(proposal.points, _STARTING_PAIRS), _STARTING_SD * problem.model.extent
    part = CorrespondingPart(proposal.vertices[pairs], proposal.points[pairs], sd, frame=problem.frames[0])
    paired = replace(problem, settings=Settings()).given(part)
    return Start(solve(paired, Start(paired.mean_at(proposal.pose))).checked().shape)


def credit_of(solution: Solution, left_out: int) -> float:
    """Counts a point that was left out, or matches nothing, as a stray one."""
    stray_variance = (Strays.spread * solution.problem.model.extent) ** 2
    refund = np.log(np.maximum(solution.shape.solved.observations.variances / stray_variance, 1)).sum()
    return float(refund - left_out * np.log(2 * np.pi * stray_variance)) / 2
