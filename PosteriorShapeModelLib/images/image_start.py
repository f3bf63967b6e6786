"""The poses that a fit to an image starts from."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..evidence.landmarks import SET_ASIDE, Landmarks
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..findings import Finding
from ..fitting.starts import is_collinear
from ..geometry.rigid import Rigid
from ..geometry.volume import Volume
from ..thresholds import Odds
from .clicks import landmark_pairs
from .image_registration import Warp, WarpSpace
from .image_search import best_placings

_THINNEST_TRIANGLE = 0.05
_TILT_RADIANS = 0.45
_RIVAL_SCORE = 0.8


@dataclass(frozen=True, eq=False)
class WarpStart:
    """`evidence` lacks the landmarks that the others contradict, and `findings` say so."""

    warp: Warp
    evidence: tuple[Evidence, ...]
    findings: tuple[Finding, ...] = ()
    side_log_odds: float | None = None


def landmark_starts(space: WarpSpace, evidence: Sequence[Evidence], mirror: bool | None) -> list[WarpStart]:
    """The posterior's mean, for both sides if the landmarks leave that open; none if they cannot fix a pose."""
    ours = space.atlas.surface.positions_at(landmark_pairs(space.atlas, evidence).places)
    if len(ours) < 3 or is_collinear(ours, _THINNEST_TRIANGLE):
        return []
    landmarks = Landmarks.among(evidence)
    posteriors = [space.prior.condition(*landmarks, mirror=mirror)]
    odds = posteriors[0].fit.side_log_odds
    if odds is not None and odds < Odds.beyond_doubt:
        with suppress(InputError):  # the other side may not fit at all
            posteriors.append(space.prior.condition(*landmarks, mirror=not posteriors[0].mirrored))
    starts = []
    for posterior in posteriors:
        own = posterior.fit.residuals["landmarks"]
        good = [name for name, stray in zip(own.names, own.stray, strict=True) if not stray]
        kept = [item.only(good, max(item.sd or 0, own.sd_mm)) for item in landmarks]
        clicks = (*(item for item in kept if item.positions), *SurfacePoints.among(evidence))
        findings = tuple(filter(None, [SET_ASIDE.among(posterior.fit.findings)]))
        starts.append(WarpStart(space.mean_of(posterior), clicks, findings))
    return starts


def searched_starts(
    space: WarpSpace, image: Volume, evidence: Sequence[Evidence], mirror: bool | None
) -> list[WarpStart]:
    """For an image that lies roughly as the training images did, in space or along its own axes."""
    atlas = space.atlas
    u, _, vt = np.linalg.svd(image.index_to_lps[:3, :3] / image.spacing @ atlas.array("axes").T)
    upright = [np.eye(3)]
    if np.linalg.det(u @ vt) > 0 and np.trace(u @ vt) < 1 + 2 * np.cos(_TILT_RADIANS / 2):
        upright.append(u @ vt)
    tilts = [Rigid.about(np.zeros(3), _TILT_RADIANS * axis).rotation for axis in (*np.eye(3), *-np.eye(3))]
    pairs, placings = landmark_pairs(atlas, evidence), []
    ours, theirs = atlas.surface.positions_at(pairs.places), pairs.points
    for side in (False, True) if mirror is None else (mirror,):
        flip = Rigid.mirror().rotation if side else np.eye(3)
        if len(ours):
            turns = [turn @ flip for turn in upright]
            placings += [(1.0, Rigid(turn, theirs.mean(axis=0) - turn @ ours.mean(axis=0))) for turn in turns]
        else:
            found = best_placings(atlas, image, [turn @ flip for turn in upright + tilts])
            best = max(found, key=lambda placing: placing[0])
            placings += [found[0]] if best is found[0] else [found[0], best]
    best_score = max(score for score, _ in placings)
    kept = [pose for score, pose in placings if score >= min(best_score, _RIVAL_SCORE * best_score)]
    return [WarpStart(space.mean_at(pose), tuple(evidence)) for pose in kept]
