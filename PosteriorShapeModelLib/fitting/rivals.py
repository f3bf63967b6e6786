"""Choosing among proposed poses, and keeping those that the points cannot rule out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.arrays import norm_rows
from ..geometry.places import Places
from ..geometry.thinning import spread_subset
from ..model.evidence import CorrespondingPart, Evidence, SurfacePoints
from ..model.gathering import gather
from ..model.posterior import Posterior
from ..model.prior import Prior
from ..model.shape_model import ShapeModel
from .pose_search import MOST_POINTS, Anchors, Proposal, extent_of, propose_poses

WIDENED = "widened"
"""The record of a prior whose last residual term belongs to one patient."""

_MOST_FINALISTS = 10
_COST_OF_A_FINALIST = 18.0
_STARTING_PAIRS = 20
_JUDGED_POINTS = 130
_MOST_ANCHORS = 30

# Shares of the model's extent.
_STARTING_SD = 0.006
_SPREAD_OF_STRAYS = 0.1

# Natural logarithms of odds. The evidence of a surface overstates them, so the margins are wide.
_ODDS_TO_MIRROR = 4.0
_ODDS_BEYOND_DOUBT = 14.0

_COST_OF_A_SYMMETRIC_MEAN = 45.0


@dataclass(frozen=True, eq=False)
class Contest:
    """The best fit, and the `rivals` that the evidence does not rule out, with the log odds against each."""

    winner: Posterior
    rivals: tuple[Posterior, ...]
    odds: tuple[float, ...]
    side_log_odds: float | None
    stated_mirror: bool | None


def unwidened(prior: Prior) -> Prior:
    """The model as it was before one patient's intervals were widened."""
    records, residual = dict(prior.description.records), prior.residual
    if not (records.pop(WIDENED, False) and residual):
        return prior
    residual = replace(residual, lengths_mm=residual.lengths_mm[:-1], amplitudes_mm=residual.amplitudes_mm[:, :-1])
    return replace(prior, residual=residual if len(residual.lengths_mm) else None).with_description(records=records)


def without_evidence(
    model: ShapeModel, evidence: Sequence[Evidence], mirror: bool | None
) -> tuple[Prior, tuple[Evidence, ...], bool | None]:
    """The prior behind a model, all the evidence so far, and the side if it is settled."""
    if not model.mean.area:
        raise InputError("the model has no triangles, so there is no surface to fit.")
    if isinstance(model, Prior):
        return unwidened(model), tuple(evidence), mirror
    assert isinstance(model, Posterior)
    if model.window is not None:
        raise InputError("a cropped posterior cannot take a surface; crop the model before conditioning it.")
    return unwidened(model.prior), (*model.evidence, *evidence), model.settings.mirror if mirror is None else mirror


def find_pose(
    prior: Prior, points: SurfacePoints, evidence: Sequence[Evidence], mirror: bool | None, *, effort: float = 1.0
) -> Contest | None:
    """Search with evenly spread points, and condition from each good proposal. None if nothing fits."""
    paired = gather(prior, evidence).paired
    anchors = Anchors(
        np.concatenate([np.zeros((0, 3)), *(given.points[given.chosen[:_MOST_ANCHORS]] for given in paired)]),
        Places.join([given.places[given.chosen[:_MOST_ANCHORS]] for given in paired if given.places]),
    )
    sides = (False, True) if mirror is None and not _is_symmetric(prior) else (bool(mirror),)
    normals = points.normals
    proposals = propose_poses(prior, points.points, normals, sides, anchors, effort=effort)
    judged, fits, scores = int(_JUDGED_POINTS * np.clip(effort, 1, 3)), [], np.zeros(0)
    for proposal in _finalists(prior, proposals):
        beyond = proposal.beyond[:judged]
        within = np.flatnonzero(~beyond)
        few = SurfacePoints(points.points[within], points.sd, normals=None if normals is None else normals[within])
        with suppress(InputError):
            fits.append(_started(prior, proposal).with_evidence(*evidence, few))
            scores = np.append(scores, _score(fits[-1], int(beyond.sum())))
    if not fits:
        return None
    mirrored = np.array([fit.mirrored for fit in fits])
    best = int((scores - _ODDS_TO_MIRROR * mirrored).argmax())
    odds, other_side = scores[best] - scores, mirrored != mirrored[best]
    rivals = [index for index in np.flatnonzero(odds < _ODDS_BEYOND_DOUBT) if index != best]
    side_odds = float(odds[other_side].min()) if other_side.any() else None
    return Contest(fits[best], tuple(fits[index] for index in rivals), tuple(odds[rivals].tolist()), side_odds, mirror)


def _is_symmetric(prior: Prior) -> bool:
    """Whether the mean's mirror image is a likely shape too, as of a vertebra: then there is no side to find."""
    if prior.description.side:
        return False
    places = prior.mean.random_places(MOST_POINTS, np.random.default_rng(0))
    points, normals = prior.mean.positions_at(places), prior.mean.normals_at(places)
    cost = propose_poses(prior, points, normals, [True], Anchors(points[:0], places[:0]))[0].cost
    return cost < _COST_OF_A_SYMMETRIC_MEAN


def _finalists(prior: Prior, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Of many good ones, the best few and then those that put the shape farthest from these."""
    good = [proposal for proposal in proposals if proposal.cost < proposals[0].cost + _COST_OF_A_FINALIST]
    probes = prior.mean.vertices[:: len(prior.mean.vertices) // 20 + 1]
    images = np.array([proposal.pose(probes).ravel() for proposal in good])
    chosen = list(range(min(len(good), _MOST_FINALISTS // 2)))
    while len(chosen) < min(len(good), _MOST_FINALISTS):
        chosen.append(int(norm_rows(images[:, None] - images[chosen]).min(axis=1).argmax()))
    return [good[index] for index in chosen]


def _started(prior: Prior, proposal: Proposal) -> Posterior:
    """The shape that the search had in mind, from which points can be matched."""
    pairs = spread_subset(proposal.points, _STARTING_PAIRS)
    part = CorrespondingPart(proposal.vertices[pairs], proposal.points[pairs], _STARTING_SD * extent_of(prior))
    return prior.condition(part, pose=proposal.pose)


def _score(fit: Posterior, left_out: int) -> float:
    """The log evidence, with a point that was left out or matches nothing counted as a stray one."""
    stray_variance = (_SPREAD_OF_STRAYS * extent_of(fit.prior)) ** 2
    refund = np.log(np.maximum(fit.update.observations.variances / stray_variance, 1)).sum()
    return fit.fit.log_evidence + float(refund - left_out * np.log(2 * np.pi * stray_variance)) / 2
