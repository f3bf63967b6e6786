"""Bodies are laid on the shape one after another: along a seam if the shape agrees, and else by their outside."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..errors import InputError
from ..evidence.surface_points import SurfacePoints
from ..fitting.assessment import is_far
from ..fitting.choice import Choice, WrongSide
from ..fitting.pose_search import MOST_POINTS
from ..fitting.problem import POINTS_THAT_HOLD_A_POSE, Problem
from ..fitting.search import rough_search
from ..fitting.solver import Solution
from ..geometry.arrays import Floats, Mask, norm_rows
from ..geometry.rigid import Rigid, largest_shift_and_turn
from ..thresholds import Odds, Placing, Widening
from .alone import poses_in_the_gaps
from .assembly import Assembler, Body, Joint, bodies_of, body_with
from .layout import Doubt, Layout
from .pieces import Piece, Samples, spread
from .seams import Seam

_MOST_ANCHORS = 3
_MOST_STARTS = 4
_SEAMS_OF_A_PAIR = 2
_SEAMS_OF_A_PIECE = 4  # that are tried in all


def anchored(base: Problem, pieces: Sequence[Piece], joints: Sequence[Joint]) -> tuple[Body, Choice[Solution]]:
    """The largest body that finds its own place on the model, or else the largest that fits at all."""
    found, errors = [], list[InputError]()
    for body in _by_area(bodies_of(len(pieces), joints), pieces)[:_MOST_ANCHORS]:
        some, source = spread(_outside_of(body, pieces), MOST_POINTS), ", ".join(pieces[n].name for n in body)
        try:
            points = SurfacePoints(some.points, normals=some.normals, source=source)
            found.append((body, choice := rough_search(base.given(*base.evidence, points))))
        except InputError as error:
            if isinstance(error, WrongSide) and not (found or errors):
                raise
            errors.append(error)
            continue
        if not other_poses(choice):
            return found[-1]
    if not found:
        raise errors[0]
    return found[0]


def other_poses(choice: Choice[Solution]) -> list[Solution]:
    """The rivals that are another pose or the other side, each once."""
    distinct = [choice.best]
    for rival, _ in sorted(choice.rivals, key=lambda pair: pair[1]):
        if all(rival.mirrored != other.mirrored or is_far(rival, other) for other in distinct):
            distinct.append(rival)
    return distinct[1:]


def _by_area(bodies: Sequence[Body], pieces: Sequence[Piece]) -> list[Body]:
    return sorted(bodies, key=lambda body: -sum(pieces[number].area for number in body))


def _outside_of(body: Body, pieces: Sequence[Piece]) -> Samples:
    return Samples.join([pieces[n].samples[pieces[n].outside].moved(motion) for n, motion in body.items()])


class Placer:
    """One pass over the bodies, from one pose of the first. Those that it leaves out are too small or too plain."""

    def __init__(self, assembler: Assembler, layout: Layout) -> None:
        self._assembler, self._anchor = assembler, min(layout.poses)
        self._layout = self._rejudged(layout.solved(afresh=True), layout.poses)
        self._tried: list[Seam] = []
        self._adrift: dict[frozenset[int], Layout | None] = {}

    def finished(self) -> Layout:
        while self._joins_two() or self._places_one():
            pass
        return self._layout

    def _rejudged(self, layout: Layout, numbers: Body) -> Layout:
        """A shape that several pieces share tells their faces from their outside better than each one's own did."""
        for number in numbers:
            piece = layout.pieces[number].judged_by(layout.shape_on(number), layout.base.prior.extent)
            if piece.outside.sum() >= POINTS_THAT_HOLD_A_POSE:
                self._assembler.renew(number, piece)
        return replace(layout, pieces=tuple(self._assembler.pieces))

    def _places_one(self) -> bool:
        layout = self._layout
        for body in _by_area([body for body in layout.bodies if min(body) not in layout.poses], layout.pieces):
            if (free := self._by_its_outside(body)) and self._is_held(free, body):
                self._take(self._rejudged(free, body))
                return True
        return False

    def _take(self, layout: Layout) -> None:
        self._layout, self._adrift = layout, {}

    def _by_its_outside(self, body: Body) -> Layout | None:
        """The best of several starts, with the others as doubts."""
        if (key := frozenset(body)) not in self._adrift:
            self._adrift[key] = self._best_of(body, self._starts(body))
        return self._adrift[key]

    def _starts(self, body: Body) -> list[Rigid]:
        layout, samples = self._layout, _outside_of(body, self._layout.pieces)
        if len(samples) < Placing.fewest_samples:
            return []
        found = poses_in_the_gaps(layout.solution.shape, layout.claimed, samples)
        near = sorted(found, key=lambda pose: -self._nearness(layout.with_body_at(body, pose), body))
        return [*dict.fromkeys([*near[:1], *found])][:_MOST_STARTS] + [layout.poses[self._anchor]]

    def _best_of(self, body: Body, starts: Sequence[Rigid]) -> Layout | None:
        fits = []
        for pose in starts:
            with suppress(InputError):
                if self._fits(fit := self._layout.with_body_at(body, pose).solved(), body):
                    fits.append((fit.score + self._preference(fit, body), fit))
        if not fits:
            return None
        (lead, best), *rivals = sorted(fits, key=lambda pair: -pair[0])
        number, middle, doubts = min(body), best.middle_of(body), []
        for merit, rival in rivals:
            if (odds := lead - merit) < Odds.of_a_surface.of_a_rival:
                motion = best.motion_to(rival.transform(number, self._anchor), number, self._anchor, middle)
                share = np.exp(-odds / (2 * Odds.tempering)) / Widening.rival_sds
                doubts.append(Doubt(frozenset(body), middle, share * motion))
        farthest = sorted(doubts, key=lambda doubt: -_size(doubt.motion, best))[:1]
        return replace(best, doubts=(*best.doubts, *farthest))

    def _preference(self, fit: Layout, body: Body) -> float:
        """Log odds that the fit itself does not know of: for lying near where it was found, and not on other pieces."""
        return self._nearness(fit, body) - Placing.odds_of_a_doubled_point * float(self._doubled(fit, body).sum())

    def _doubled(self, fit: Layout, body: Body) -> Mask:
        """Which of a new body's points lie where another piece does."""
        corners = np.vstack([fit.term_of(number).places.corners for number in body])
        return self._layout.claimed[corners].all(axis=1) & (min(body) not in self._layout.poses)

    def _fits(self, fit: Layout, body: Body) -> bool:
        """Whether the body is of this bone, and lies on a free part of it."""
        terms = [fit.term_of(number) for number in body]
        distances = np.concatenate([term.distances(fit.poses[n]) for n, term in zip(body, terms, strict=True)])
        close = np.concatenate([term.kept for term in terms]) & (distances < Placing.close * fit.base.prior.extent)
        is_free = self._doubled(fit, body).mean() < Placing.most_doubled
        return bool(np.isfinite(fit.score) and close.mean() > Placing.least_fitting and is_free)

    def _nearness(self, fit: Layout, body: Body) -> float:
        """Pieces of one scan have seldom moved far. Those that were scanned apart lose nothing by this."""
        number = max(body, key=lambda number: fit.pieces[number].area)
        motion = fit.motion_to(Rigid(), number, self._anchor, fit.middle_of([number]))
        sds = np.repeat([Placing.usual_shift * fit.base.prior.extent, Placing.usual_turn], 3)
        return float(np.logaddexp(0, Placing.odds_of_lying_near - np.sum((motion / sds) ** 2) / 2))

    def _is_held(self, fit: Layout, body: Body) -> bool:
        """Against any one of the pieces that were placed before it. A small one fits in more ways than were tried."""
        is_small = sum(fit.pieces[number].area for number in body) < Placing.small * fit.base.prior.mean.area
        if is_small and self._nearness(fit, body) < 1:
            return False
        middle = fit.middle_of(body)
        doubts = [doubt.about(middle) for doubt in fit.doubts if min(body) in doubt.numbers]
        for other in self._layout.poses:
            covariance = fit.covariance(min(body), other, middle) + sum(np.outer(each, each) for each in doubts)
            shift, turn = largest_shift_and_turn(covariance)
            if shift < Placing.most_shift_sd * fit.base.prior.extent and turn < Placing.most_turn_sd:
                return True
        return False

    def _joins_two(self) -> bool:
        """Tries the seams that are left, the best first, until the shape agrees with one."""
        for seam in sorted(self._seams(), key=lambda seam: -_merit(seam)):
            if len(self._tried) < _SEAMS_OF_A_PIECE * len(self._layout.pieces) and not self._was_tried(seam):
                self._tried.append(seam)
                with suppress(InputError):
                    if joined := self._along(seam):
                        self._take(joined)
                        return True
        return False

    def _seams(self) -> list[Seam]:
        layout, assembler, seams = self._layout, self._assembler, []
        for first, second in combinations(layout.bodies, 2):
            if placed := sum(min(body) in layout.poses for body in (first, second)):
                lying = layout.transform(min(second), min(first)) if placed == 2 else Rigid()
                for coarsely in (False, True):
                    seams += assembler.searched(first, second, coarsely=coarsely)[:_SEAMS_OF_A_PAIR]
                    seams += assembler.settled(first, second, [lying], coarsely=coarsely)
        return seams

    def _was_tried(self, seam: Seam) -> bool:
        piece = self._layout.pieces[seam.moving]
        points = piece.samples.points[:20]
        for other in self._tried:
            if set(other.pair) == set(seam.pair):
                motion = other.motion if other.pair == seam.pair else other.motion.inverse
                if norm_rows(motion(points) - seam.motion(points)).mean() < Placing.same_seam * piece.spacing:
                    return True
        return False

    def _along(self, seam: Seam) -> Layout | None:
        """The layout with this seam, unless the moving body fits the shape much better without it."""
        layout = self._layout
        first, second = (body_with(number, layout.bodies) for number in seam.pair)
        stays, moves = sorted(
            (first, second), key=lambda body: (self._anchor not in body, min(body) not in layout.poses)
        )
        joined = replace(layout, joints=self._assembler.joined(layout.joints, seam))
        union, number = body_with(seam.fixed, joined.bodies), min(stays)
        moved = {each: union[each] for each in moves}
        tied = joined.with_body_at(moved, union[number] @ layout.poses[number]).solved()
        if not self._fits(tied, moves):
            return None
        free = layout if min(moves) in layout.poses else self._by_its_outside(moves)
        if free:
            # Each is judged at its own best pose, however loosely it is held there.
            pivot = tied.poses[seam.fixed].inverse(seam.pivot)
            heights = [
                fit.score + self._preference(fit, moves) - _log_volume(fit.covariance(*seam.pair[::-1], pivot))
                for fit in (tied, free)
            ]
            lead = heights[0] + _log_volume(seam.covariance) - heights[1]
            if lead + Placing.odds_of_a_seam * np.log(_merit(seam) / Placing.chance_score) < 0:
                return None
        kept = [doubt for doubt in layout.doubts if not doubt.numbers & set(moves)]
        doubts = [replace(d, numbers=d.numbers | set(moves)) if d.numbers & set(stays) else d for d in kept]
        return self._rejudged(replace(tied, doubts=tuple(doubts)), {} if min(moves) in layout.poses else moves)


def _merit(seam: Seam) -> float:
    return seam.score * (Placing.of_a_coarse_score if seam.is_coarse else 1)


def _log_volume(covariance: Floats) -> float:
    return float(np.linalg.slogdet(2 * np.pi * covariance)[1] / 2)


def _size(motion: Floats, layout: Layout) -> float:
    limits = np.repeat([Placing.most_shift_sd * layout.base.prior.extent, Placing.most_turn_sd], 3)
    return float(np.linalg.norm(motion / limits))
