"""From a few clicks on a radiograph to its outline: the model's own outline moves to the image's edges.

A round looks for edges across the shape's outline, and weighs them all together under what the other evidence leaves
open. It starts without the earlier rounds' choices, so a point that the user moves takes its stretch with it.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.edges import Candidates, Edges
from ..evidence.outline_term import OutlineTerm
from ..evidence.protocols import Term
from ..evidence.radiograph import Radiograph
from ..evidence.view import across
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Observations, Update, covariance_from
from ..gaussian.propagation import assigned
from ..geometry.arrays import Floats, dot_rows, norm_rows, unit_rows
from ..geometry.places import Places
from ..geometry.silhouette import Silhouette
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..thresholds import Odds, Outlines, Snapping
from .choice import Choice, choose
from .fit import Fitted
from .outline_starts import held_near
from .problem import Problem, point_terms
from .search import rough_search
from .solver import Solution, Start, conditioned, folded, solve, with_pose_columns

_ROUNDS = ((110, 0.07, 0.006), (170, 0.055, 0.003), (240, 0.035, 0.0016), (320, 0.035, 0.0016))
"""For each: the points of all views together, and as shares of the extent how far it looks and an edge's SD."""
_MOST_IN_A_VIEW = 160
_MOST_STARTS = 6
_ODDS_TO_GO_ON = 25.0
_LENGTH_OF_A_RADIAN = 0.05  # of the extent: bends get more points than straight stretches


@dataclass(frozen=True, eq=False)
class _Trace:
    """terms: the other evidence. edges: for each radiograph that snaps."""

    problem: Problem
    terms: Sequence[Term]
    shape: CurrentShape
    edges: Sequence[Edges] = ()
    score: float = 0.0

    @property
    def mirrored(self) -> bool:
        return self.shape.pose.mirrored


def snapped(problem: Problem, earlier: Fitted | None = None) -> Choice[Solution]:
    """The solutions' problems have the radiographs with their `edges`."""
    if earlier and (warm := _continued(problem, earlier)):
        return Choice(warm, (), earlier.fit.side_log_odds)
    rough = rough_search(problem)
    starts = [rough.best, *(rival for rival, _ in sorted(rough.rivals, key=lambda each: each[1]))]
    traces = [_Trace(start.problem.with_terms(problem.terms), start.terms, start.shape) for start in starts]
    for number, settings in enumerate(_ROUNDS):
        traces = [_round(trace, *settings) for trace in traces[: max(_MOST_STARTS >> number, 2)]]
        traces = _distinct(sorted(traces, key=lambda trace: -trace.score))
        traces = [trace for trace in traces if trace.score > traces[0].score - _ODDS_TO_GO_ON]
    solutions = [_solved(traces[0])]
    for trace in traces[1:]:
        with suppress(InputError):
            solutions.append(_solved(trace))
    with blaming(problem.source):
        about, both_sides = problem.prior.description, rough.side_log_odds is not None
        return choose(solutions, Odds.of_a_surface, about, problem.settings.mirror, both_sides=both_sides)


def _continued(problem: Problem, earlier: Fitted) -> Solution | None:
    """One round, from an earlier fit that had found the edges of the same images; None if that leaves a doubt."""
    now, then = (Radiograph.among(own.evidence) for own in (problem, earlier))
    if len(now) != len(then) or problem.frames != tuple(earlier.poses) or earlier.fit.ambiguous:
        return None
    if not all(new.shows_the_same(old) and (old.edges or not new.snap) for new, old in zip(now, then, strict=True)):
        return None
    if problem.other_side and not (earlier.shape.model.is_narrowed and problem.other_side in earlier.evidence):
        return None
    terms = [term.copy() for term in problem.terms]
    for term in point_terms(terms):
        term.begin(earlier.shape, earlier.fit.residuals.get(term.key), 0)
    with suppress(InputError):
        trace = _round(_Trace(problem, terms, earlier.shape), *_ROUNDS[-1], is_last=True)
        if all(edges.found.mean() >= Snapping.worth_a_note for edges in trace.edges):
            solution = _solved(trace, earlier)
            return None if any(own.stray.any() for own in solution.residuals.values() if own.names) else solution
    return None


def _distinct(traces: Sequence[_Trace]) -> list[_Trace]:
    kept: list[_Trace] = []
    for trace in traces:
        moves = (np.mean(norm_rows(trace.shape.surface.vertices - own.shape.surface.vertices)) for own in kept)
        if all(move > Snapping.same_fit * trace.problem.model.extent for move in moves):
            kept.append(trace)
    return kept


def _solved(trace: _Trace, earlier: Fitted | None = None) -> Solution:
    edges = iter(trace.edges)
    evidence = [
        replace(item, edges=next(edges)) if isinstance(item, Radiograph) and item.awaits_edges else item
        for item in trace.problem.evidence
    ]
    problem = replace(trace.problem, ties=()).given(*evidence)
    for term in problem.terms:
        if isinstance(term, OutlineTerm):
            term.is_near = True
    solution = solve(problem, Start(trace.shape, before=earlier.fit.residuals if earlier else {})).checked()
    return replace(solution, credit=trace.score - solution.score)


def _round(trace: _Trace, count: int, reach: float, sd: float, *, is_last: bool = False) -> _Trace:
    shape, terms = trace.shape, [term.copy() for term in trace.terms]
    problem = held_near(trace.problem, shape.poses)
    model, extent = problem.model, problem.model.extent
    for term in terms:
        if isinstance(term, OutlineTerm):
            term.begin(shape, None, None)  # what the user has drawn overrules the image, however far off the shape is
        else:
            term.follow(shape)
    others = conditioned(problem, terms, shape)[0]
    surface = model.mean.displaced(shape.vertices - model.mean.vertices)
    views = [item for item in Radiograph.among(problem.evidence) if item.awaits_edges]
    most = min(count // len(views), _MOST_IN_A_VIEW)
    lines = [_Line.of(problem, shape, surface, view, most, reach * extent) for view in views]

    seen, places = Observations.join([line.seen for line in lines]), Places.join([line.places for line in lines])
    probes, factors = seen.probes, others.factors(seen.probes)
    moves = CurrentShape(model, shape.poses, others).positions_at(places) - surface.positions_at(places)
    noise = model.white_sd**2 + (sd * extent) ** 2
    offsets = np.concatenate([line.candidates.offsets for line in lines])
    result = assigned(
        dot_rows(moves, probes.directions) + probes.motions @ others.motion,
        covariance_from(probes, factors, probes, factors),
        offsets,
        np.concatenate([line.candidates.weights for line in lines]) * Snapping.odds * extent,
        noise**0.5,
    )
    chances = np.split(result.chances, np.cumsum([len(line.places) for line in lines])[:-1])
    edges = [line.edges(own) for line, own in zip(lines, chances, strict=True)]
    farthest = np.abs(offsets[result.chances > Snapping.sure]).max(initial=0)
    if not (is_last and farthest < Outlines.reach * extent):  # else the solver reaches them from where the shape is
        held = Observations(probes, seen.values + result.values, np.maximum(result.variances, noise))
        update = Update(Observations.join([others.observations, held]), model.coefficient_sd)
        shape = CurrentShape(model, folded(problem, terms, shape.poses, update)[0], update)
    return _Trace(problem, terms, shape, edges, others.log_evidence + result.log_evidence)


@dataclass(frozen=True, eq=False)
class _Line:
    """Places along the shape's outline in one image. `seen` would hold them where they are."""

    places: Places
    pixels: Floats
    outwards: Floats
    candidates: Candidates
    seen: Observations

    @classmethod
    def of(
        cls, problem: Problem, shape: CurrentShape, surface: Surface, item: Radiograph, most: int, reach_mm: float
    ) -> _Line:
        assert item.image is not None
        model, camera = problem.model, item.camera.before(shape.poses[item.frame])
        whole = Silhouette.of(surface, camera.source).longer_than(Outlines.shortest_line * model.extent)
        whole = whole[item.image.holds(camera.pixels(whole.positions), margin=3 * item.image.step)]
        if not len(whole):
            with blaming(item.source):
                raise InputError("the clicks put the bone outside the image; check them, and the view's geometry.")
        line = _spread(whole, camera.source, most, model.extent)
        pixels, at_rest = camera.pixels(line.positions), model.mean.positions_at(line.places)
        outwards = camera.pixels(line.positions + line.normals) - pixels
        directions = unit_rows(across(line.normals, unit_rows(at_rest - camera.source)))  # see `RayTerm._sight_lines`
        seen = Observations(
            model.probes(line.places, directions), dot_rows(line.positions - at_rest, directions), np.ones(len(line))
        )
        candidates = Candidates.near(item.image, pixels, outwards, reach_mm, model.extent)
        return cls(
            line.places, pixels, outwards, candidates, with_pose_columns(problem, item.frame, seen, line.positions)
        )

    def edges(self, chances: Floats) -> Edges:
        best = np.arange(len(chances)), chances.argmax(axis=1)
        found = chances[best] > Snapping.sure
        points = self.pixels + (found * self.candidates.offsets[best])[:, None] * self.outwards
        return Edges(points, unit_rows(self.outwards[:, ::-1] * [1, -1]), found)


def _spread(lines: Silhouette, source: Floats, most: int, extent: float) -> Silhouette:
    """Evenly in the image. Of two lines that nearly coincide there, only the outer one shows."""
    rays = unit_rows(lines.positions - source)
    flat = rays * np.median(norm_rows(lines.positions - source))
    marks = np.hstack([flat, _LENGTH_OF_A_RADIAN * extent * lines.normals])
    chosen = spread_subset(marks, most, Outlines.least_spacing * extent / 2)
    normals, flat = lines.normals[chosen], flat - flat.mean(axis=0)
    heights = normals @ flat.T - dot_rows(normals, flat[chosen])[:, None]
    tangents = np.cross(normals, rays[chosen])
    beside = np.abs(tangents @ flat.T - dot_rows(tangents, flat[chosen])[:, None])
    is_over = (beside < Outlines.least_spacing * extent / 2) & (normals @ lines.normals.T > Snapping.parallel)
    outermost = np.where(is_over & (np.abs(heights) < Snapping.merged * extent), heights - beside / 2, -np.inf)
    return lines[np.unique(outermost.argmax(axis=1))]
