"""Choosing among fits: where to start, which side to take, and whom to blame when the evidence disagrees."""

from __future__ import annotations

from contextlib import suppress
from itertools import combinations
from operator import attrgetter

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Integers
from ..geometry.rigid import Rigid, fit_rigid
from .fit import Settings
from .gathering import Gathered, about
from .iteration import EXACT, ROUGH, Attempt
from .posterior import Posterior, pose_scales
from .prior import Prior

# Natural logarithms of odds between the two sides.
_ODDS_TO_MIRROR = 2.0
_ODDS_TO_REFUSE_A_SIDE = 10.0
ODDS_BEYOND_DOUBT = 15.0

POINTS_THAT_WOULD_TELL_THE_SIDE = 30
_COUNTS_TO_START_AFRESH_AT = (6, 10, 15, 22, 32, 45, 60)
_MOST_LANDMARKS_TRIED_SWAPPED = 10
_MISFIT_LEFT_BY_A_SWAP = 0.25
_PLAUSIBLE_MISFIT = 0.07  # of the size, in each coordinate
_LOOSE_TURN = 0.13  # radians
_LOOSE_SLACK = 0.025
_THINNEST_TRIANGLE = 0.01
_FARTHEST_WARM_START = 0.1


class WrongSide(InputError):
    """The evidence contradicts the side that the user stated."""


def best_attempt(
    prior: Prior, gathered: Gathered, settings: Settings, start: Posterior | None
) -> tuple[Attempt, float | None]:
    """The fit to report, and the odds for its side if both sides were tried."""
    warm = start and _continued(prior, gathered, settings, start)
    if not (start and warm):
        return _from_scratch(prior, gathered, settings)
    if settings.pose is None and not settings.fixed_pose and (warm.is_in_doubt or _is_due_a_fresh_start(warm, start)):
        # An early mistake must not live on just because each fit starts from the last.
        try:
            cold, odds = _from_scratch(prior, gathered, settings)
            if cold.log_evidence > warm.log_evidence:
                return cold, odds
        except WrongSide:
            raise
        except InputError:
            pass
    return warm, start.fit.side_log_odds


def _is_due_a_fresh_start(warm: Attempt, start: Posterior) -> bool:
    """Now and then, while more points may yet show that the first ones were matched from a wrong pose."""
    earlier = start.fit.residuals.get("points")
    before, now = len(earlier.points) if earlier else 0, len(warm.tracks[-1].given.points)
    if not any(before < count <= now for count in _COUNTS_TO_START_AFRESH_AT):
        return False
    by_landmarks = Attempt(warm.prior, warm.gathered, warm.settings, warm.pose)
    by_landmarks.first_misfit()
    return bool(_loose_turns(by_landmarks))


def _continued(prior: Prior, gathered: Gathered, settings: Settings, start: Posterior) -> Attempt | None:
    """The fit continued from an earlier posterior, if that is still about right.

    Paired points alone are solved afresh: it is as quick, and the answer then has no history.
    """
    if not gathered.sliding or not start.fit.residuals:
        return None
    if not gathered.paired and settings.pose is None and not settings.fixed_pose:
        return None
    odds = start.fit.side_log_odds
    may_still_tell = settings.mirror is None or len(gathered.sliding.chosen) <= POINTS_THAT_WOULD_TELL_THE_SIDE
    if odds is not None and odds < ODDS_BEYOND_DOUBT and may_still_tell:
        return None
    attempt = Attempt(prior, gathered, settings, start.pose)
    with suppress(InputError):
        distance = attempt.add_points(start)
        farthest = max(np.median(track.distances(start.pose)) for track in attempt.tracks)
        if farthest < _FARTHEST_WARM_START * prior.mean.size:
            attempt.settle(ROUGH, slack_mm=0.0 if "points" in start.fit.residuals else distance)
            attempt.check()
            return attempt
    return None


def _from_scratch(prior: Prior, gathered: Gathered, settings: Settings) -> tuple[Attempt, float | None]:
    """A stated side is compared with the other too, so that a slip there cannot pass for a result."""
    attempts = [Attempt(prior, gathered, settings, pose) for pose in _starting_poses(prior, gathered, settings)]
    compared, odds = len(attempts) == 2, ODDS_BEYOND_DOUBT
    if not gathered.sliding or _paired_count(gathered) >= 3:
        if compared:
            misfits = [attempt.first_misfit() for attempt in attempts]
            if min(misfits) < 6 * _paired_count(gathered) < max(misfits) - 4 * ODDS_BEYOND_DOUBT:
                attempts, odds = [attempts[int(np.argmin(misfits))]], float(np.ptp(misfits)) / 2
        for attempt in attempts:
            attempt.settle(ROUGH)
        if len(attempts) == 2 and abs(gap := attempts[1].log_evidence - attempts[0].log_evidence) > ODDS_BEYOND_DOUBT:
            attempts, odds = [attempts[gap > 0]], abs(gap)
    finished, errors = [], []
    for attempt in attempts:
        try:
            finished.append(_finished(attempt))
        except InputError as error:
            errors.append(error)
    if settings.robust and not any(_fits_cleanly(attempt) for attempt in finished):
        _refuse_a_swap(prior, gathered, settings)
    if not finished:
        raise errors[0]
    best = finished[0]
    if len(finished) == 2:
        gap = finished[1].log_evidence - finished[0].log_evidence
        needed = _ODDS_TO_MIRROR if settings.mirror is None else _ODDS_TO_REFUSE_A_SIDE
        best, odds = (finished[1], gap) if gap > needed else (finished[0], -gap)
    if settings.mirror not in (None, best.pose.mirrored):
        side = (prior.description.mirrored() if best.pose.mirrored else prior.description).side
        source = f"{gathered.paired[0].source}: " * bool(gathered.paired[0].source)
        better = f"a {side} bone" if side else "the other side"
        raise WrongSide(f"{source}the evidence fits {better}; check the stated side and the landmarks' names.")
    if not gathered.sliding and not any(track.widened for track in best.tracks):
        best.settle(EXACT)
    return best, odds if compared else None


def _finished(attempt: Attempt) -> Attempt:
    """With the unnamed points, and checked.

    Points match the wrong part if they start far off, so a pose that the landmarks leave loose is tried
    from several sides. If points and landmarks disagree, the landmarks may be at fault.
    """
    prior, gathered, settings, pose = attempt.prior, attempt.gathered, attempt.settings, attempt.pose
    rivals = [attempt]
    if gathered.sliding:
        by_landmarks = settings.pose is None and not settings.fixed_pose
        update, turns = attempt.update, _loose_turns(attempt) if by_landmarks else []
        attempt.settle(ROUGH, slack_mm=attempt.add_points())

        def try_from(start: Rigid, loosen: bool) -> None:
            rival = Attempt(prior, gathered, settings, start)
            rival.update = update
            if loosen:
                rival.loosen_landmarks()
            with suppress(InputError):
                rival.settle(ROUGH, slack_mm=max(rival.add_points(), loosen * _LOOSE_SLACK * prior.mean.size))
                rival.check()
                rivals.append(rival)

        for turn in turns:
            try_from(pose @ turn, loosen=False)
        if by_landmarks and max(rivals, key=attrgetter("log_evidence")).is_in_doubt:
            try_from(pose, loosen=True)
    best = max(rivals, key=attrgetter("log_evidence"))
    best.check()
    return best


def _loose_turns(attempt: Attempt) -> list[Rigid]:
    """Motions along the turn that the landmarks fix least, if they fix it poorly."""
    assert attempt.update is not None
    scales = pose_scales(attempt.prior)
    covariance = attempt.update.motion_covariance * np.outer(scales, scales)
    variances, axes = np.linalg.eigh(covariance[3:, 3:])
    if (sd := np.sqrt(variances[-1])) < _LOOSE_TURN:
        return []
    motion = covariance[:, 3:] @ axes[:, -1] / sd
    return [Rigid.about(attempt.prior.mean.centroid, k * motion[3:], k * motion[:3]) for k in (-2, -1, 1, 2)]


def _fits_cleanly(attempt: Attempt) -> bool:
    return not any(track.widened or track.stray.any() for track in attempt.tracks if track.given.names)


def _refuse_a_swap(prior: Prior, gathered: Gathered, settings: Settings) -> None:
    """Among few landmarks, two that have changed places can get the wrong ones set aside, or the other side taken."""
    given = gathered.paired[0] if gathered.paired else None
    if not (given and given.places and 4 <= len(given.names) <= _MOST_LANDMARKS_TRIED_SWAPPED):
        return
    ours, everyone = prior.mean.positions_at(given.places), np.arange(len(given.names))
    sides = (False, True) if settings.mirror is None else (settings.mirror,)

    def misfit(of_ours: Integers, of_theirs: Integers) -> float:
        model, points = ours[of_ours], given.points[of_theirs]
        model = model * np.linalg.norm(points.std(axis=0)) / np.linalg.norm(model.std(axis=0))
        return min(float(np.mean((fit_rigid(model, points, mirror=side)(model) - points) ** 2)) for side in sides)

    swaps = {
        (a, b): misfit(everyone, np.where(everyone == a, b, np.where(everyone == b, a, everyone)))
        for a, b in combinations(everyone, 2)
    }
    first, second = min(swaps, key=swaps.__getitem__)
    plausible = (_PLAUSIBLE_MISFIT * prior.mean.size) ** 2
    if swaps[first, second] < min(_MISFIT_LEFT_BY_A_SWAP * misfit(everyone, everyone), plausible):
        with about(given.source):
            raise InputError(f"the landmarks '{given.names[first]}' and '{given.names[second]}' seem to be swapped.")


def _paired_count(gathered: Gathered) -> int:
    return sum(len(given.chosen) for given in gathered.paired)


def _starting_poses(prior: Prior, gathered: Gathered, settings: Settings) -> list[Rigid]:
    """One pose, or one for each side: first the stated side, or else the model's own."""
    if settings.pose is not None:
        if settings.mirror not in (None, settings.pose.mirrored):
            raise InputError("the given pose and the given side contradict each other.")
        return [settings.pose]
    if settings.fixed_pose or not (gathered.paired or gathered.sliding):
        return [Rigid.mirror() if settings.mirror else Rigid()]
    if (count := _paired_count(gathered)) < 3:
        given = gathered.paired[0] if gathered.paired else gathered.sliding
        with about(given.source if given else ""):
            raise InputError(
                f"{count} landmark{'s' * (count != 1)} cannot fix the pose; give three or more, not on one line."
            )
    ours = np.concatenate(
        [prior.mean.positions_at(given.places[given.chosen]) for given in gathered.paired if given.places]
    )
    theirs = np.concatenate([given.points[given.chosen] for given in gathered.paired])
    if _is_collinear(ours) or _is_collinear(theirs):
        with about(gathered.paired[0].source):
            raise InputError("the landmarks are collinear, so they cannot fix the pose; add one away from their line.")
    first = bool(settings.mirror)
    sides = (first, not first) if settings.mirror is None or settings.robust else (first,)
    return [fit_rigid(ours, theirs, mirror=side) for side in sides]


def _is_collinear(points: Floats) -> bool:
    length, width, _ = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(width <= _THINNEST_TRIANGLE * length)
