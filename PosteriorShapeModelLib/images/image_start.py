"""The user's clicks on an image, and the poses that a fit starts from."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..model.evidence import Evidence, Landmarks, SurfacePoints
from ..model.gathering import about, find_landmark
from .atlas import Atlas
from .image_registration import Warp, WarpSpace
from .image_search import best_placings

MOST_CLICKS = 200
_LANDMARK_SD_VOXELS = 1.0
_POINT_SD_VOXELS = 0.25
_ODDS_THAT_SETTLE_THE_SIDE = 15.0
_THINNEST_TRIANGLE = 0.05
_TILT_RADIANS = 0.45
_RIVAL_SCORE = 0.8
_FARTHEST_CLICK = 2.0  # of the atlas's margin


@dataclass(frozen=True, eq=False)
class Start:
    """`evidence` lacks the landmarks that the others contradict, and `notes` say so.

    `side_is_open` if the other side did almost as well.
    """

    warp: Warp
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...] = ()
    side_is_open: bool = False


def checked_clicks(atlas: Atlas, image: Volume, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """With a precision that suits the image's voxels, where none is stated."""
    voxel, checked = float(np.cbrt(image.spacing.prod())), list[Evidence]()
    for item in evidence:
        if not isinstance(item, Landmarks | SurfacePoints):
            raise InputError(f"an image is corrected by Landmarks or SurfacePoints, not by {type(item).__name__}.")
        points = _points_of([item])
        with about(item.source):
            if len(points) and not contains(image, points).any():
                turned = contains(image, points * (-1, -1, 1)).all()
                cause = "LPS and RAS seem to be mixed up" if turned else "check that they belong to it"
                raise InputError(f"the points lie outside the image; {cause}.")
            if isinstance(item, SurfacePoints):
                sd = item.sd or _POINT_SD_VOXELS * voxel
                checked.append(SurfacePoints(points, sd, weights=item.weights, source=item.source))
                continue
            for name in set(item.positions) - set(item.places):
                find_landmark(atlas.prior, name)
        checked.append(_changed(item, list(item.positions), item.sd or _LANDMARK_SD_VOXELS * voxel))
    if (count := len(_points_of(checked))) > MOST_CLICKS:
        raise InputError(f"{count} clicks are more than the limit of {MOST_CLICKS}; psm complete fits whole surfaces.")
    return tuple(item for item in checked if len(_points_of([item])))


def check_reach(atlas: Atlas, evidence: Sequence[Evidence], fit: Surface) -> None:
    """A boundary point far from the fit is a slip of the hand, and would draw a spike out of the surface."""
    for item in (item for item in evidence if isinstance(item, SurfacePoints)):
        gaps = fit.closest(item.points).distances
        if gaps.max() > _FARTHEST_CLICK * atlas.margin_mm:
            with about(item.source):
                raise InputError(
                    f"point {gaps.argmax() + 1} lies {gaps.max():.0f} mm from the fit, too far to correct it; "
                    "remove the point or, if the fit is in the wrong place, give three landmarks."
                )


def _points_of(evidence: Sequence[Evidence]) -> Floats:
    lists = [list(item.positions.values()) for item in evidence if isinstance(item, Landmarks)]
    lists += [list(item.points) for item in evidence if isinstance(item, SurfacePoints)]
    return np.reshape([point for points in lists for point in points], (-1, 3))


def _changed(item: Landmarks, names: Sequence[str], sd: float | None) -> Landmarks:
    def kept(named: dict) -> dict:
        return {name: value for name, value in named.items() if name in names}

    positions, covariances, places = (kept(dict(each)) for each in (item.positions, item.covariances, item.places))
    return Landmarks(positions, sd, covariances=covariances, places=places, source=item.source)


def landmark_pairs(atlas: Atlas, evidence: Sequence[Evidence]) -> tuple[Places, Floats]:
    """The given landmarks on the surface, and in the image."""
    given = [item for item in evidence if isinstance(item, Landmarks)]
    places = [
        item.places[name] if name in item.places else find_landmark(atlas.prior, name).place
        for item in given
        for name in item.positions
    ]
    return Places.join(places), _points_of(given)


def landmark_starts(space: WarpSpace, evidence: Sequence[Evidence], mirror: bool | None) -> list[Start]:
    """The posterior's mean, for both sides if the landmarks leave that open; none if they cannot fix a pose."""
    ours = space.atlas.surface.positions_at(landmark_pairs(space.atlas, evidence)[0])
    if len(ours) < 3:
        return []
    length, width, _ = np.linalg.svd(ours - ours.mean(axis=0), compute_uv=False)
    if width < _THINNEST_TRIANGLE * length:
        return []
    landmarks = [item for item in evidence if isinstance(item, Landmarks)]
    posteriors = [space.prior.condition(*landmarks, mirror=mirror)]
    odds = posteriors[0].fit.side_log_odds
    if odds is not None and odds < _ODDS_THAT_SETTLE_THE_SIDE:
        with suppress(InputError):  # the other side may not fit at all
            posteriors.append(space.prior.condition(*landmarks, mirror=not posteriors[0].mirrored))
    starts = []
    for posterior in posteriors:
        own = posterior.fit.residuals["landmarks"]
        good = [name for name, stray in zip(own.names, own.stray, strict=True) if not stray]
        kept = [_changed(item, good, max(item.sd or 0, own.sd_mm)) for item in landmarks]
        notes = [
            f"The landmark '{name}' was set aside: the others contradict it." for name in own.names if name not in good
        ]
        others = [item for item in evidence if not isinstance(item, Landmarks)]
        starts.append(Start(space.mean_of(posterior), (*(i for i in kept if i.positions), *others), tuple(notes)))
    return starts


def searched_starts(space: WarpSpace, image: Volume, evidence: Sequence[Evidence], mirror: bool | None) -> list[Start]:
    """For an image that lies roughly as the training images did, in space or along its own axes."""
    atlas = space.atlas
    u, _, vt = np.linalg.svd(image.index_to_lps[:3, :3] / image.spacing @ atlas.array("axes").T)
    upright = [np.eye(3)]
    if np.linalg.det(u @ vt) > 0 and np.trace(u @ vt) < 1 + 2 * np.cos(_TILT_RADIANS / 2):
        upright.append(u @ vt)
    tilts = [Rigid.about(np.zeros(3), _TILT_RADIANS * axis).rotation for axis in (*np.eye(3), *-np.eye(3))]
    places, theirs = landmark_pairs(atlas, evidence)
    ours, placings = atlas.surface.positions_at(places), []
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
    return [Start(space.mean_at(pose), tuple(evidence)) for pose in kept]
