"""From evidence to a posterior: where to start, which side to take, and what to tell the user."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid
from .evidence import Evidence
from .fit import Fit, Residuals, Settings
from .gathering import Gathered, about, gather
from .iteration import EXACT, ROUGH, Attempt
from .posterior import Posterior
from .prior import Prior
from .tracks import Track
from .variables import variables_of

# Natural logarithms of odds between the two sides.
_ODDS_TO_MIRROR = 2.0
_ODDS_WITHOUT_A_NOTE = 4.0
_ODDS_BEYOND_DOUBT = 15.0

_THINNEST_TRIANGLE = 0.01
_FARTHEST_WARM_START = 0.1
_STRAY_SD = 4.0


def condition(
    prior: Prior, evidence: Sequence[Evidence], settings: Settings, start: Posterior | None = None
) -> Posterior:
    gathered = gather(prior, evidence)
    attempt = _continued(prior, gathered, settings, start) if start else None
    odds = start.fit.side_log_odds if start else None
    if attempt is None:
        attempt, odds = _from_scratch(prior, gathered, settings)
    assert attempt.update is not None
    fit = Fit({}, (), attempt.log_evidence, odds)
    posterior = Posterior(prior, attempt.update, attempt.pose, tuple(evidence), settings, fit)
    residuals = {track.given.kind: _residuals(track, posterior) for track in attempt.tracks}
    return replace(posterior, fit=replace(fit, residuals=residuals, notes=tuple(_notes(attempt, residuals, odds))))


def _continued(prior: Prior, gathered: Gathered, settings: Settings, start: Posterior) -> Attempt | None:
    """The fit continued from an earlier posterior, if that is still about right.

    Paired points alone are solved afresh: it is as quick, and the answer then has no history.
    """
    odds = start.fit.side_log_odds
    if not gathered.sliding or not start.fit.residuals or (odds is not None and odds < _ODDS_BEYOND_DOUBT):
        return None
    if not gathered.paired and settings.pose is None and not settings.fixed_pose:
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
    attempts = [Attempt(prior, gathered, settings, pose) for pose in starting_poses(prior, gathered, settings)]
    compared, odds = len(attempts) == 2, _ODDS_BEYOND_DOUBT
    if not gathered.sliding or _paired_count(gathered) >= 3:
        if compared:
            misfits = [attempt.first_misfit() for attempt in attempts]
            if min(misfits) < 6 * _paired_count(gathered) < max(misfits) - 4 * _ODDS_BEYOND_DOUBT:
                attempts = [attempts[int(np.argmin(misfits))]]
        for attempt in attempts:
            attempt.settle(ROUGH)
        if len(attempts) == 2 and abs(gap := attempts[1].log_evidence - attempts[0].log_evidence) > _ODDS_BEYOND_DOUBT:
            attempts, odds = [attempts[gap > 0]], abs(gap)
    finished, errors = [], []
    for attempt in attempts:
        try:
            if gathered.sliding:
                attempt.settle(ROUGH, slack_mm=attempt.add_points())
            attempt.check()
            finished.append(attempt)
        except InputError as error:
            errors.append(error)
    if not finished:
        raise errors[0]
    best = finished[0]
    if len(finished) == 2:
        gap = finished[1].log_evidence - finished[0].log_evidence
        best, odds = (finished[1], gap) if gap > _ODDS_TO_MIRROR else (finished[0], -gap)
    if not gathered.sliding and not any(track.widened for track in best.tracks):
        best.settle(EXACT)
    return best, odds if compared else None


def _paired_count(gathered: Gathered) -> int:
    return sum(len(given.chosen) for given in gathered.paired)


def starting_poses(prior: Prior, gathered: Gathered, settings: Settings) -> list[Rigid]:
    """One pose, or the model's own side and then the other if the side is open."""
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
    sides = (False, True) if settings.mirror is None else (settings.mirror,)
    return [fit_rigid(ours, theirs, mirror=side) for side in sides]


def _is_collinear(points: Floats) -> bool:
    length, width, _ = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(width <= _THINNEST_TRIANGLE * length)


def _residuals(track: Track, posterior: Posterior) -> Residuals:
    given, count = track.given, len(track.given.points)
    corners, weights = np.zeros((count, 3), dtype=np.int64), np.zeros((count, 3))
    distances, surprise = np.zeros(count), np.zeros(count)
    used, stray = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
    if len(given.chosen) < count:
        places = given.places or posterior.mean.closest(given.points, candidates=2).places
        corners[:], weights[:] = places.corners, places.weights
        distances = np.linalg.norm(given.points - posterior.mean.positions_at(places), axis=1)
        # A point that was thinned out is judged by the misses of those that were fitted.
        typical = max(track.sd, 1.48 * float(np.median(track.distances(posterior.pose))))
        stray = distances > _STRAY_SD * np.hypot(typical, posterior.white_sd) * np.sqrt(track.rows_each)
    chosen = given.chosen
    corners[chosen], weights[chosen] = track.places.corners, track.places.weights
    distances[chosen], surprise[chosen] = track.distances(posterior.pose), track.surprise
    used[chosen], stray[chosen] = track.matched, track.stray
    return Residuals(
        given.kind,
        given.names,
        given.points,
        Places(corners, weights),
        distances,
        surprise,
        used,
        stray,
        track.sd,
        bool(track.free.any()),
    )


def _notes(attempt: Attempt, residuals: dict[str, Residuals], odds: float | None) -> list[str]:
    description, notes = attempt.prior.description, []
    if description.calibration is None:
        notes.append("The model is not calibrated, so the uncertainty is probably too narrow.")
    elif attempt.update and attempt.update.is_unusual:
        notes.append("This shape is unlike those the model was built from, so the uncertainty may be too narrow.")
    taken = (description.mirrored() if attempt.pose.mirrored else description).side
    if odds is not None and odds < _ODDS_WITHOUT_A_NOTE:
        fallback = "the mirror image of the model" if attempt.pose.mirrored else "the model's own side"
        notes.append(
            f"The evidence cannot tell left from right; {taken or fallback} was taken. "
            "State the side or add points if that may be wrong."
        )
    elif attempt.pose.mirrored:
        notes.append(f"The model was mirrored{f' to fit a {taken} bone' if taken else ''}.")
    for name in attempt.gathered.variables:
        if not variables_of(attempt.prior).find(name)[0].informative:
            notes.append(f"The training shapes showed no link to {name}, so it changes nothing.")
    for track in attempt.tracks:
        own, noun = residuals[track.given.kind], "landmarks" if track.given.names else "points"
        if own.names and own.stray.any():
            listed = ", ".join(name for name, stray in zip(own.names, own.stray, strict=True) if stray)
            notes.append(f"Set aside because the other evidence contradicts them: {listed}.")
        elif own.stray.any() and track.given.normals is None:  # with normals they are samples of a surface
            notes.append(f"{own.stray.sum()} of {len(own.stray)} points do not fit and were set aside.")
        if track.widened and own.sd_mm > 1.5 * track.given.stated_sd > 0:
            notes.append(
                f"The {noun} are less precise than {track.given.stated_sd:.2g} mm; {own.sd_mm:.2g} mm was used."
            )
    return notes
