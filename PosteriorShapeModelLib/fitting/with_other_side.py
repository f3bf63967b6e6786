"""Choose, with the other side: the population finds the pose, and the other side must then explain more than it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..errors import InputError, blaming
from ..evidence.surface_points import SlidingTerm
from ..findings import Finding, FindingKind
from ..geometry.thinning import spread_subset
from ..thresholds import Odds, Sides
from .choice import Choice, WrongSide, choose
from .problem import Problem
from .solver import Solution, Start, solve

OTHER_SIDE_UNLIKE = FindingKind(
    "other-side-unlike",
    "warning",
    "The other side is no more like this bone than a stranger's would be, so it was not used. "
    "Check that it is of the same patient.",
)
_OTHER_SIDE_PARTIAL = FindingKind(
    "other-side-partial", "info", "The other side shows {share:.0%} of the bone; the model stands in for the rest."
)
OWN_HALF = FindingKind("own-half", "info", "The bone is symmetric, so its other half was used for what is missing.")
_NEARLY_WHOLE = 0.95
_JUDGED_POINTS = 130  # many more would take the two scans' own faults for a difference of the sides


def chosen_with_other_side(problem: Problem, chosen: Callable[[Problem], Choice[Solution]]) -> Choice[Solution]:
    """`chosen` searches without it. If it is of no help, the result's problem is the population's."""
    plain = _on_the_opposite_side(problem, chosen)
    fits = []
    for fit in (plain.best, *(rival for rival, _ in plain.rivals)):
        with suppress(InputError):
            fits.append(narrowed_fit(fit, problem))
    if not (
        any(is_of_the_same_person(fit, plain.best) for fit in fits) or (fits and _passes_thinned(plain.best, problem))
    ):
        return plain
    rule = Odds.of_a_surface if problem.is_of_a_surface else Odds.of_points
    best = max(fits, key=lambda fit: fit.score + rule.to_refuse * (fit.mirrored == plain.best.mirrored))
    choice = choose(fits, rule, problem.prior.description, best.mirrored, both_sides=False)
    return replace(choice, side_log_odds=plain.side_log_odds)


def is_of_the_same_person(narrowed: Solution, plain: Solution) -> bool:
    return narrowed.score > plain.score - Sides.odds_of_the_same_person


def _passes_thinned(plain: Solution, problem: Problem) -> bool:
    """The search of a surface judges on a few of its points, and a fit from any other start must do so too."""
    terms = [
        term.only(spread_subset(term.points, _JUDGED_POINTS))
        if isinstance(term, SlidingTerm) and term.is_dense and len(term.points) > 3 * _JUDGED_POINTS
        else term
        for term in plain.problem.terms
    ]
    if tuple(terms) != plain.problem.terms:
        with suppress(InputError):
            thinned = solve(plain.problem.with_terms(terms), Start(plain.shape))
            return is_of_the_same_person(narrowed_fit(thinned, problem), thinned)
    return False


def narrowed_fit(fit: Solution, problem: Problem) -> Solution:
    """The same points on the `problem`'s model, so that the scores compare."""
    narrowed = problem.with_terms(fit.problem.terms).on(problem.model)
    return replace(solve(narrowed, Start(fit.shape, before=fit.residuals)).checked(), credit=fit.credit)


def _on_the_opposite_side(problem: Problem, chosen: Callable[[Problem], Choice[Solution]]) -> Choice[Solution]:
    other, plain, settings = problem.other_side, problem.without_other_side(), problem.settings
    assert other is not None
    if other.mirrored is None:
        return chosen(plain)
    stated = settings.pose.mirrored if settings.pose else settings.mirror
    try:
        if stated == other.mirrored:
            raise WrongSide
        choice = chosen(replace(plain, settings=replace(settings, mirror=not other.mirrored)))
    except WrongSide:
        if stated == (not other.mirrored):
            raise
    else:
        is_doubted = (choice.side_log_odds or 0) < -Odds.worth_a_note
        best = replace(choice.best, problem=replace(choice.best.problem, settings=settings))
        return Choice(best, choice.rivals, choice.side_log_odds if is_doubted else Odds.beyond_doubt)
    about = problem.prior.description
    side = (about.mirrored() if other.mirrored else about).side
    with blaming(other.source):
        raise WrongSide(
            f"the other side is {f'a {side} bone' if side else 'of the same side'} like the patient's; "
            "give the opposite bone as it was scanned, without mirroring it."
        )


def other_side_findings(problem: Problem) -> Iterator[Finding]:
    if (other := problem.other_side) is None:
        return
    share = float(problem.prior.mean.vertex_areas[other.seen].sum() / problem.prior.mean.area)
    if not problem.model.is_narrowed:
        yield OTHER_SIDE_UNLIKE()
    elif other.is_own_half:
        yield OWN_HALF()
    elif share < _NEARLY_WHOLE:
        yield _OTHER_SIDE_PARTIAL(share=share)
