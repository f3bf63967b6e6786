"""From evidence to a posterior: how each point fits, and what to tell the user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..gaussian.description import Description
from ..gaussian.variables import variables_of
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from .evidence import Evidence
from .fit import Fit, Residuals, Settings
from .gathering import gather
from .iteration import Attempt
from .posterior import Posterior
from .prior import Prior
from .search import best_attempt
from .tracks import Track

ODDS_WITHOUT_A_NOTE = 4.0
_STRAY_SD = 4.0


def condition(
    prior: Prior, evidence: Sequence[Evidence], settings: Settings, start: Posterior | None = None
) -> Posterior:
    attempt, odds = best_attempt(prior, gather(prior, evidence), settings, start)
    assert attempt.update is not None
    fit = Fit({}, (), attempt.log_evidence, odds)
    posterior = Posterior(prior, attempt.update, attempt.pose, tuple(evidence), settings, fit)
    residuals = {track.given.kind: _residuals(track, posterior) for track in attempt.tracks}
    return replace(posterior, fit=replace(fit, residuals=residuals, notes=tuple(_notes(attempt, residuals, odds))))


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
        misses = track.distances(posterior.pose)[~track.stray]
        typical = max(track.sd, 1.48 * float(np.median(misses)) if len(misses) else 0.0)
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
    notes += side_notes(description, attempt.pose, attempt.settings, odds)
    if attempt.gathered.variables and not attempt.tracks and attempt.settings.pose is None:
        notes.append("No position is known of the patient, so the shape lies in the model's own frame.")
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
            worst = f" Check {own.names[int(own.surprise.argmax())]} first." if own.names else ""
            notes.append(
                f"The {noun} are less precise than {track.given.stated_sd:.2g} mm; {own.sd_mm:.2g} mm was used.{worst}"
            )
    return notes


def side_notes(description: Description, pose: Rigid, settings: Settings, odds: float | None) -> list[str]:
    taken = (description.mirrored() if pose.mirrored else description).side
    if settings.mirror is None and odds is not None and odds < ODDS_WITHOUT_A_NOTE:
        fallback = "the mirror image of the model" if pose.mirrored else "the model's own side"
        return [
            f"The evidence cannot tell left from right; {taken or fallback} was taken. "
            "State the side or add points if that may be wrong."
        ]
    if odds is not None and odds < -ODDS_WITHOUT_A_NOTE:
        return ["The evidence fits the other side better than the stated one; check the side."]
    return [f"The model was mirrored{f' to fit a {taken} bone' if taken else ''}."] * pose.mirrored
