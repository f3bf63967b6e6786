"""Intervals that allow for what conditioning from one pose cannot know."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..gaussian.linear import Update
from ..gaussian.residual import ResidualProcess
from ..geometry.arrays import Floats, norm_rows
from ..model.posterior import Posterior
from .leave_one_out import shortfall, strain_of
from .pose_search import extent_of
from .rivals import WIDENED, Contest

_TEMPERING = 4.0  # divides log odds
_RIVAL_IN_SDS = 1.5
_FAR_RIVAL = 0.4  # of the model's size, in the root mean square over the vertices
_CLEAR_OF_POINTS = 0.03  # of the model's extent

_STRAIN_WORTH_A_NOTE = 1.7
_STRAIN_OF_ANOTHER_OBJECT = 3.0

_POSE_NOTE = (
    "The pose is not certain: what was given fits the model in several ways. The likeliest is shown, "
    "with intervals widened to take in the others. Add landmarks or a larger piece."
)
_SIDE_NOTE = "The evidence cannot tell left from right, so the intervals allow for both. State the side if it is known."
_STRAIN_NOTE = (
    "The given shape is unlike those that the model was built from, so the intervals were widened. "
    "Check that it is of this bone."
)


def owned_up(posterior: Posterior, contest: Contest) -> tuple[Posterior, bool] | None:
    """The posterior widened for a hard task, an odd shape and rival poses, and whether pose or side is in doubt.

    None if the model had to bend so far that this is another object.
    """
    strain = strain_of(posterior)
    strained = strain > _STRAIN_WORTH_A_NOTE
    mean, sd = posterior.mean, posterior.normal_sd
    given = np.concatenate([own.points[own.used & ~own.stray] for own in posterior.fit.residuals.values()])
    clearance = cKDTree(given).query(mean.vertices)[0]
    away = clearance / (_CLEAR_OF_POINTS * extent_of(posterior.prior))
    factor = shortfall(posterior, away > 1) * (np.sqrt(strain) if strained else 1)
    wanted = sd * (1 + (factor - 1) * np.clip(2 * away - 2, 0, 1))
    notes = []
    for rival, odds in zip(contest.rivals, contest.odds, strict=True):
        apart = rival.mean.closest(mean.vertices, 1).distances
        moves = norm_rows(rival.mean.vertices - mean.vertices)
        if rival.mirrored != posterior.mirrored:
            notes.append(_SIDE_NOTE)
        if np.sqrt(np.mean(moves**2)) > _FAR_RIVAL * mean.size:
            # A bone turned end for end lies close to itself, but says nothing of what is where.
            apart = np.maximum(apart, np.minimum(moves, clearance / 2) * np.clip(away - 1, 0, 1))
            notes.insert(0, _POSE_NOTE)
        wanted = np.maximum(wanted, apart / _RIVAL_IN_SDS * np.exp(-max(odds, 0) / (2 * _TEMPERING)))
    if strain > _STRAIN_OF_ANOTHER_OBJECT or (strained and _POSE_NOTE in notes):
        return None
    if (wanted > sd).any():
        posterior = widened(posterior, np.sqrt(np.maximum(wanted**2 - sd**2, 0)))
    said = (*dict.fromkeys(notes), *[_STRAIN_NOTE] * strained, *posterior.fit.notes)
    fit = replace(posterior.fit, notes=said, side_log_odds=contest.side_log_odds)
    return replace(posterior, fit=fit, settings=replace(posterior.settings, mirror=contest.stated_mirror)), bool(notes)


def widened(posterior: Posterior, extra_sd: Floats) -> Posterior:
    """The same mean, with a further SD at each vertex that no evidence touches.

    It is one more term of the residual process, so the result samples and saves like any other.
    """
    prior, seen, extra_sd = posterior.prior, posterior.update.observations, extra_sd.copy()
    for own in posterior.fit.residuals.values():
        extra_sd[own.places.corners[own.used]] = 0
    residual = prior.residual or ResidualProcess(np.zeros(0), np.zeros((len(extra_sd), 0)), prior.noise_sd)
    lengths = np.append(residual.lengths_mm, prior.mean.size)
    residual = replace(residual, lengths_mm=lengths, amplitudes_mm=np.column_stack([residual.amplitudes_mm, extra_sd]))
    sites = replace(
        seen.probes.sites, amplitudes=np.pad(seen.probes.sites.amplitudes, ((0, 0), (0, 1))), lengths=lengths
    )
    update = Update(replace(seen, probes=replace(seen.probes, sites=sites)), prior.coefficient_sd)
    wider = replace(prior, residual=residual).with_description(records={**prior.description.records, WIDENED: True})
    return replace(posterior, prior=wider, update=update)
