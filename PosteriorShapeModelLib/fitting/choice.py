"""Choose: the best of several fits, its side, and the rivals that the evidence does not rule out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from ..errors import InputError
from ..gaussian.description import Description
from ..thresholds import Odds, OddsRule


class WrongSide(InputError):
    """The evidence contradicts the side that the user stated."""


class Candidate(Protocol):
    @property
    def score(self) -> float:
        """Differences are log odds."""

    @property
    def mirrored(self) -> bool: ...


_Fit = TypeVar("_Fit", bound=Candidate, covariant=True)


@dataclass(frozen=True, eq=False)
class Choice(Generic[_Fit]):
    """rivals: each with the log odds against it.

    side_log_odds: for the best one's side; None if the sides were not compared.
    """

    best: _Fit
    rivals: Sequence[tuple[_Fit, float]] = ()
    side_log_odds: float | None = None


def choose(
    fits: Sequence[_Fit], rule: OddsRule, model: Description, stated_mirror: bool | None, *, both_sides: bool
) -> Choice[_Fit]:
    """`both_sides` were tried, although one may have left no fit."""
    handicap = rule.to_mirror if stated_mirror is None else rule.to_refuse
    best = max(fits, key=lambda fit: fit.score - handicap * (fit.mirrored != bool(stated_mirror)))
    if stated_mirror not in (None, best.mirrored):
        side = (model.mirrored() if best.mirrored else model).side
        better = f"a {side} bone" if side else "the other side"
        raise WrongSide(f"the evidence fits {better}; check the stated side, and any landmarks' names.")
    others = [(fit, best.score - fit.score) for fit in fits if fit is not best]
    side_odds = min((odds for fit, odds in others if fit.mirrored != best.mirrored), default=Odds.beyond_doubt)
    # The user's word on the side stands until the evidence speaks against it.
    limits = {True: rule.of_a_rival, False: rule.of_a_rival if stated_mirror is None else -Odds.worth_a_note}
    rivals = [(fit, odds) for fit, odds in others if odds < limits[fit.mirrored == best.mirrored]]
    return Choice(best, rivals, side_odds if both_sides else None)
