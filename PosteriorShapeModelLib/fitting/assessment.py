"""Assess: what the user should be told of a fit, and when it is no fit at all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..findings import Finding, FindingKind
from ..gaussian.linear import Observations, Probes, Update
from ..geometry.arrays import norm_rows
from ..geometry.thinning import spread_subset
from ..thresholds import Bending, Odds, Widening
from .choice import Choice
from .problem import Problem
from .solver import Solution

NOT_CALIBRATED = FindingKind(
    "not-calibrated", "warning", "The model is not calibrated, so the uncertainty is probably too narrow."
)
UNUSUAL = FindingKind(
    "unusual-shape",
    "warning",
    "This shape is unlike those the model was built from, so the uncertainty may be too narrow.",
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

_COARSE_POINTS = 100
_FEWEST_FREEDOMS = 8


class Misfit(InputError):
    """A surface is not of this object."""


def misfit_of(problem: Problem) -> Misfit:
    checks = ["this is the model's bone alone, in millimetres"]
    checks += ["the side is right"] * (problem.settings.mirror is not None)
    checks += ["the other evidence is in its frame"] * (len(problem.evidence) > 1)
    subject = "surface does" if any(term.is_dense for term in problem.terms) else "points do"
    return Misfit(f"the {subject} not fit the model in any pose; check that {' and that '.join(checks)}.")


def assess(choice: Choice[Solution], bending: float) -> Iterator[Finding]:
    """`bending` is the best fit's `coarse_chi_square`."""
    best, problem = choice.best, choice.best.problem
    is_bent, has_far_rival = bending > Bending.worth_a_note, any(is_far(rival, best) for rival, _ in choice.rivals)
    if bending > Bending.of_another_object or (is_bent and has_far_rival):
        with blaming(problem.source):
            raise misfit_of(problem)
    if has_far_rival:
        yield POSE_UNCERTAIN()
    if is_bent:
        yield _BENT(chi_square=bending)
    if not problem.prior.calibrated:
        yield NOT_CALIBRATED()
    elif best.shape.solved.is_unusual and not is_bent:
        yield UNUSUAL()
    yield from side_findings(choice)
    if problem.terms and not problem.frames and problem.settings.pose is None:
        yield _NO_POSITION()
    for term in best.terms:
        yield from term.findings(best.residuals.get(term.key))


def side_findings(choice: Choice[Solution]) -> Iterator[Finding]:
    problem, mirrored, odds = choice.best.problem, choice.best.mirrored, choice.side_log_odds
    taken = (problem.prior.description.mirrored() if mirrored else problem.prior.description).side
    if any(rival.mirrored != mirrored for rival, _ in choice.rivals):
        yield _BOTH_SIDES(log_odds=odds)
    elif odds is not None and problem.settings.mirror is None and odds < Odds.worth_a_note:
        fallback = "the mirror image of the model" if mirrored else "the model's own side"
        yield SIDE_UNCERTAIN(taken=taken or fallback, log_odds=odds)
        return
    elif odds is not None and odds < -Odds.worth_a_note:
        yield SIDE_CONTRADICTED(log_odds=odds)
        return
    if mirrored:
        yield MIRRORED(side=taken) if taken else replace(MIRRORED, wording="The model was mirrored.")()


def is_far(rival: Solution, best: Solution) -> bool:
    """Whether it is another pose, and not a variant of the same one."""
    moves = norm_rows(rival.shape.surface.vertices - best.shape.surface.vertices)
    return bool(np.sqrt(np.mean(moves**2)) > Widening.far_rival * best.shape.surface.size)


def coarse_chi_square(solution: Solution) -> float:
    """How far the model had to bend to a surface: about 1 or less for a shape of its kind.

    Only a coarse subset of the points counts, so that roughness and small lesions do not.
    """
    model, seen = solution.problem.model, solution.shape.solved.observations
    noise = ((Bending.noise if model.residual else Bending.noise_without_residual) * model.extent) ** 2
    own, rows = seen.probes, np.flatnonzero(seen.probes.directions.any(axis=1) & (seen.variances < model.extent**2))
    rows = rows[spread_subset(own.sites.positions[rows], _COARSE_POINTS, Bending.spacing * model.extent)]
    probes = Probes(own.sites[rows], own.directions[rows], own.loadings[rows], own.motions[rows])
    variances = np.full(len(rows), max(noise, float(np.median(seen.variances[rows]))))
    update = Update(Observations(probes, seen.values[rows], variances), model.coefficient_sd)
    return update.chi_square / max(len(rows) - len(update.motion), _FEWEST_FREEDOMS)
