"""The whole pipeline. Every job goes through `search` or its parts, and ends in `conclude`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..findings import Finding
from ..geometry.arrays import Mask
from .assessment import NOT_CALIBRATED, POSE_UNCERTAIN, assess
from .choice import Choice
from .fit import Fit, Fitted
from .flipping import chosen_with_flips
from .intervals import inflation_of, widened, with_unseen_twist
from .problem import Problem
from .search import search
from .solver import Solution


def fitted_to(problem: Problem, earlier: Fitted | None = None, *, afresh: bool = False) -> Fitted:
    """`earlier` is a fit to about the same evidence: the start unless `afresh`, and its doubts remain."""
    if earlier is None:
        return conclude(chosen(problem))
    calibrated = earlier.fit.calibrated
    failures = [finding for finding in earlier.fit.findings if finding.severity == "failure"]
    doubts = [] if calibrated else failures or [NOT_CALIBRATED()]
    result = conclude(chosen(problem, None if afresh else earlier), doubts, calibrated=calibrated)
    # What an image did not show is known only to the fit that had the image.
    return replace(result, widened=earlier.widened) if earlier.centre else result


def chosen(problem: Problem, earlier: Fitted | None = None) -> Choice[Solution]:
    return chosen_with_flips(problem, earlier, _searched_or_snapped)


def _searched_or_snapped(problem: Problem, earlier: Fitted | None) -> Choice[Solution]:
    if not problem.awaits_edges:
        return search(problem, earlier)
    from .snapping import snapped  # landmarks alone need not wait for scipy

    return snapped(problem, earlier)


def conclude(
    choice: Choice[Solution], findings: Iterable[Finding] = (), *, unseen: Mask | None = None, calibrated: bool = True
) -> Fitted:
    """Widen and assess. `findings` are the job's own, and `unseen` is as `widened` takes it."""
    best, problem = choice.best, choice.best.problem
    inflation = inflation_of(best)
    own = list(assess(choice, inflation))
    said = {finding.code for finding in own}
    found = sorted([*own, *(f for f in findings if f.code not in said)], key=lambda f: f.severity != "failure")
    fit = Fit(
        best.residuals,
        tuple(found),
        best.shape.solved.log_evidence,
        choice.side_log_odds,
        ambiguous=bool(POSE_UNCERTAIN.among(found))
        or any(rival.mirrored != best.mirrored for rival, _ in choice.rivals),
        calibrated=calibrated,
    )
    choice = replace(choice, best=with_unseen_twist(best))
    wide = widened(choice, inflation, unseen)
    return Fitted(problem.prior, choice.best.shape, problem.evidence, problem.settings, fit, widened=wide)
