"""Assess: what the user should be told of a fit, and when it is no fit at all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..findings import Finding, FindingKind
from ..gaussian.conditional import Conditional
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Observations, Probes, Update
from ..geometry.arrays import norm_rows
from ..geometry.thinning import spread_subset
from ..thresholds import Bending, Odds, Refusal, Unlikeness, Widening
from .choice import Choice
from .problem import Problem
from .solver import Solution
from .view_findings import view_findings
from .with_other_side import other_side_findings

NOT_CALIBRATED = FindingKind(
    "not-calibrated", "warning", "The model is not calibrated, so the intervals are probably too narrow."
)
UNUSUAL = FindingKind(
    "unusual-shape",
    "warning",
    "This shape is unlike those the model was built from, so the intervals may be too narrow.",
)
_BENT = replace(
    UNUSUAL,
    wording="The given shape is unlike those that the model was built from, so the intervals were widened. "
    "Check that it is of this bone.",
)
POSE_UNCERTAIN = FindingKind(
    "pose-uncertain",
    "warning",
    "The pose is not certain: what was given fits the model in several ways. The likeliest is shown, "
    "with intervals widened to take in the others. Add landmarks or a larger piece.",
)
SIDE_UNCERTAIN = FindingKind(
    "side-uncertain",
    "warning",
    "The evidence cannot tell left from right; {taken} was taken. State the side or add points if that may be wrong.",
)
_BOTH_SIDES = replace(
    SIDE_UNCERTAIN,
    wording="The evidence cannot tell left from right, so the intervals allow for both. State the side if it is known.",
)
SIDE_CONTRADICTED = FindingKind(
    "side-contradicted", "warning", "The evidence fits the other side better than the stated one; check the side."
)
MIRRORED = FindingKind("mirrored", "info", "The model was mirrored to fit a {side} bone.")
_NO_POSITION = FindingKind(
    "no-position", "info", "No position is known of the patient, so the shape lies in the model's own frame."
)

_PLACES_LOOKED_AT = 100
_COARSE_POINTS = 130
_FEWEST_FREEDOMS = 8


class Misfit(InputError):
    """A surface is not of this object."""


def misfit_of(problem: Problem) -> Misfit:
    checks = ["this is the model's bone alone, in millimetres"]
    checks += ["the other evidence is in its frame"] * (sum(item.frame is not None for item in problem.evidence) > 1)
    subject = "surface does" if any(term.is_dense for term in problem.terms) else "points do"
    return Misfit(f"the {subject} not fit the model in any pose; check that {' and that '.join(checks)}.")


def assess(choice: Choice[Solution], inflation: float) -> Iterator[Finding]:
    best, problem = choice.best, choice.best.problem
    has_far_rival = any(is_far(rival, best) for rival, _ in choice.rivals)
    bending = _checked_bending(choice, has_far_rival) if problem.is_of_a_surface else 0.0
    is_bent = bending > Bending.worth_a_note or (bool(bending) and inflation > Unlikeness.worth_a_note)
    if has_far_rival:
        yield POSE_UNCERTAIN()
    if is_bent:
        yield _BENT(chi_square=bending, inflation=inflation)
    if not problem.prior.calibrated:
        yield NOT_CALIBRATED()
    elif best.shape.solved.is_unusual and not is_bent:
        yield UNUSUAL()
    yield from side_findings(choice)
    yield from other_side_findings(problem)
    yield from view_findings(problem)
    if problem.evidence and not problem.frames and problem.settings.pose is None:
        yield _NO_POSITION()
    for term in best.terms:
        yield from term.findings(best.residuals.get(term.key))
    yield from (finding for *_, finding in best.slips if finding)


def _checked_bending(choice: Choice[Solution], has_far_rival: bool) -> float:
    """How far the model had to bend to a surface, as a mean chi-square: about 1 or less for a shape of its kind."""
    best, coarse = choice.best, coarse_update(choice.best)
    bending = coarse.chi_square / max(len(coarse.weights) - len(coarse.motion), _FEWEST_FREEDOMS)
    close_rivals = (rival for rival, odds in choice.rivals if odds < Refusal.rival_odds)
    with blaming(best.problem.source):
        if bending > (Bending.worth_a_note if has_far_rival else Bending.of_another_object):
            raise misfit_of(best.problem)
        if _looseness(best, coarse) > Refusal.looseness or any(_lies_elsewhere(rival, best) for rival in close_rivals):
            raise InputError(
                "this part fits the model in poses so different that the rest could lie anywhere; "
                "give a larger piece, or a landmark or two away from it."
            )
    return bending


def side_findings(choice: Choice[Solution]) -> Iterator[Finding]:
    problem, mirrored, odds = choice.best.problem, choice.best.mirrored, choice.side_log_odds
    taken = (problem.prior.description.mirrored() if mirrored else problem.prior.description).side
    if odds is not None and problem.settings.mirror is not None and odds < -Odds.worth_a_note:
        yield SIDE_CONTRADICTED(log_odds=odds)
        return
    if any(rival.mirrored != mirrored for rival, _ in choice.rivals):
        yield _BOTH_SIDES(log_odds=odds)
    elif odds is not None and problem.settings.mirror is None and odds < Odds.worth_a_note:
        fallback = "the mirror image of the model" if mirrored else "the model's own side"
        yield SIDE_UNCERTAIN(taken=taken or fallback, log_odds=odds)
        return
    if mirrored:
        yield MIRRORED(side=taken) if taken else replace(MIRRORED, wording="The model was mirrored.")()


def is_far(rival: Solution, best: Solution) -> bool:
    """Whether it is another pose, and not a variant of the same one."""
    moves = norm_rows(rival.shape.surface.vertices - best.shape.surface.vertices)
    return bool(np.sqrt(np.mean(moves**2)) > Widening.far_rival * best.shape.surface.size)


def _lies_elsewhere(rival: Solution, best: Solution) -> bool:
    """A shaft turned end for end still lies close to itself, and an interval can hold both. This one does not."""
    mean = best.shape.surface
    some = mean.vertices[:: len(mean.vertices) // 200 + 1]
    return (
        is_far(rival, best)
        and rival.shape.surface.closest(some, 1).distances.mean() > Refusal.rival_distance * mean.size
    )


def coarse_update(solution: Solution) -> Update:
    """Without a surface's roughness and small lesions, and without the detail that only seems to match."""
    model, variances = solution.problem.model, solution.shape.solved.observations.variances
    noise = ((Bending.noise if model.residual else Bending.noise_without_residual) * model.extent) ** 2
    return thinned_update(solution, Bending.spacing * model.extent, max(noise, float(np.median(variances))))


def thinned_update(solution: Solution, spacing_mm: float, noise_variance: float) -> Update:
    """With the sliding points at least `spacing_mm` apart, and with another noise."""
    seen = solution.shape.solved.observations
    own, variances, kept = seen.probes, seen.variances.copy(), np.ones(len(seen.values), dtype=bool)
    for term, span in zip(solution.terms, solution.rows, strict=True):
        if term.slides:
            rows = np.arange(span.start, span.stop)[variances[span] < (10 * solution.problem.model.mean.size) ** 2]
            kept[span], variances[span] = False, noise_variance
            kept[rows[spread_subset(own.sites.positions[rows], _COARSE_POINTS, spacing_mm)]] = True
    probes = Probes(own.sites[np.flatnonzero(kept)], own.directions[kept], own.loadings[kept], own.motions[kept])
    return Update(Observations(probes, seen.values[kept], variances[kept]), solution.problem.model.coefficient_sd)


def _looseness(solution: Solution, coarse: Update) -> float:
    """The root mean square SD across the surface that the coarse shape leaves, as a share of the size."""
    mean = solution.shape.surface
    shape = CurrentShape(solution.problem.model, solution.shape.poses, coarse)
    vars(shape)["vertices"] = solution.shape.vertices  # where the pose's levers end
    places = mean.random_places(_PLACES_LOOKED_AT, np.random.default_rng(0))
    variances = Conditional(solution.problem.prior, shape).covariance(places, mean.normals_at(places)).diagonal()
    return float(np.sqrt(variances.mean()) / mean.size)
