"""Would the bone be more like a healthy one if its far part had moved at some level?

With the matches held, the offsets from the expected shape are linear in that motion. So every level, every size of
callus and every choice of bend, twist, shortening and shift has its likelihood in closed form, and all are weighed.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, logsumexp, softmax

from ..fragments.malalignment import BEND, SHIFT, SHORTENING, TWIST, Malalignment
from ..geometry.arrays import Floats, dot_rows
from ..thresholds import Healing, Odds
from .offsets import Offsets

PARTS = {"bend": BEND, "twist": TWIST, "shortening": SHORTENING, "shift": SHIFT}

_CHOICES = np.array(list(product((False, True), repeat=len(PARTS))))
_UNDONE = np.column_stack([np.ones((len(_CHOICES), 2)), _CHOICES[:, [2, 0, 0, 1]]])  # of each choice's six amounts
_LUMPS = (0.55, 0.4, 0.05)  # the shares of a callus's variance: all round, in lumps, and at each point


@dataclass(frozen=True, eq=False)
class Hinge:
    """level, level_range, callus: as shares of the length; the last is how far the bone is disturbed to either side.

    measured: the motion with all amounts free.
    likeliest: its amounts, each weighed by the chance that it is not natural.
    log_odds: for each of `PARTS` being more than healthy bones have; those `found` are beyond doubt.
    """

    level: float
    level_range: tuple[float, float]
    callus: float
    measured: Malalignment
    likeliest: Floats
    log_odds: dict[str, float]
    found: tuple[str, ...]
    saw_both_ends: bool

    @classmethod
    def of(cls, offsets: Offsets) -> Hinge:
        natural = _natural_sds(offsets)
        evidence, means, covariances = _weighed(*_information(offsets), natural, offsets.extent)
        if not offsets.healthy.may_be_long:
            sds = np.sqrt(covariances[..., 2, 2])
            evidence = evidence + _CHOICES[:, 2] * (np.log(2) + log_ndtr(means[..., 2] / sds))
        log_odds = {
            name: float(logsumexp(evidence[..., there]) - logsumexp(evidence[..., ~there]))
            for name, there in zip(PARTS, _CHOICES.T, strict=True)
        }
        found = tuple(name for name, odds in log_odds.items() if odds > offsets.healthy.odds)
        # Two directions cross at one level. Without them only a callus tells, and any lump may pass for one.
        of_levels = softmax(logsumexp(evidence, axis=(1, 2)) / (1 if "bend" in found else Odds.tempering))
        low, best, high = np.searchsorted(np.cumsum(of_levels), (0.025, 0.5, 0.975))
        level_range = float(offsets.levels[low] - Healing.blur), float(offsets.levels[high] + Healing.blur)
        callus = softmax(evidence[best]).sum(axis=1) @ [reach for reach, _ in Healing.calluses]
        likeliest = _averaged(evidence, means * _UNDONE, best)

        free = _CHOICES[:, :3].all(axis=1)
        within, means = softmax(evidence[..., free], axis=(1, 2)), means[:, :, free]
        amounts = _averaged(evidence[..., free], means, best)
        spreads = covariances[:, :, free] + (means - amounts)[..., None] * (means - amounts)[..., None, :]
        covariance = np.einsum("l,lcp,lcpjk->jk", of_levels, within, spreads) + np.diag(natural[best] ** 2)
        measured = Malalignment(offsets.axes, offsets.pivots[best], amounts, covariance)
        level = float(offsets.levels[best])
        return cls(level, level_range, float(callus), measured, likeliest, log_odds, found, offsets.shows_both_ends)


def _averaged(evidence: Floats, means: Floats, level: int) -> Floats:
    """Over all hinges; but the shift is that at the `level`, since under a bend it changes from one to the next."""
    amounts = np.einsum("lcp,lcpk->k", softmax(evidence), means)
    amounts[SHIFT] = np.einsum("cp,cpk->k", softmax(evidence[level]), means[level])[SHIFT]
    return amounts


def _information(offsets: Offsets) -> tuple[Floats, Floats]:
    """For levels × calluses: GᵀK⁻¹G, with G the six responses and then the offsets; and log |K| but for a constant."""
    count, told = len(offsets.mm), np.ones(6)
    told[TWIST] = told[SHORTENING] = offsets.shows_both_ends
    precision = cho_solve(cho_factor(offsets.covariance), np.eye(count))
    distances = cdist(offsets.positions, offsets.positions, "sqeuclidean") / (Healing.lump * offsets.extent) ** 2
    lumps = _LUMPS[0] + _LUMPS[1] * np.exp(-distances.clip(max=40)) + _LUMPS[2] * np.eye(count)
    determinants = np.zeros((len(offsets.levels), len(Healing.calluses)))
    products = np.zeros((*determinants.shape, 7, 7))
    for row, (level, pivot) in enumerate(zip(offsets.levels, offsets.pivots, strict=True)):
        beyond = offsets.shares - level
        columns = np.column_stack([offsets.response(pivot) * told * (beyond > 0)[:, None], offsets.mm])
        weighted = precision @ columns
        for column, (reach, height) in enumerate(Healing.calluses):
            near = np.flatnonzero(np.abs(beyond) < reach)
            heights = height * offsets.extent * np.cos(np.pi / 2 * beyond[near] / reach) ** 2
            callus = lumps[np.ix_(near, near)] * np.outer(heights, heights)
            system = np.eye(len(near)) + callus @ precision[np.ix_(near, near)]
            taken = weighted[near].T @ np.linalg.solve(system, callus @ weighted[near])
            products[row, column], determinants[row, column] = (
                columns.T @ weighted - taken,
                np.linalg.slogdet(system)[1],
            )
    return products, determinants


def _natural_sds(offsets: Offsets) -> Floats:
    """levels × 6: the amounts that a bone has without any deformity."""
    sds, healthy = np.empty((len(offsets.levels), 6)), offsets.healthy
    outwards = (offsets.levels[:, None] - 0.5) / (0.5 - Healing.end)
    sds[:, BEND], sds[:, TWIST] = healthy.bend * Healing.near_a_joint ** (outwards**4), healthy.twist
    sds[:, SHIFT], sds[:, SHORTENING] = Healing.slight_shift * offsets.extent, healthy.shortening * offsets.extent
    return sds


def _weighed(products: Floats, determinants: Floats, natural: Floats, extent: float) -> tuple[Floats, Floats, Floats]:
    """Log evidence, mean and covariance of the amounts, for levels × calluses × choices of parts."""
    sds = np.zeros((len(_CHOICES), 6))
    usual = (Healing.bend, Healing.twist, Healing.shortening * extent, Healing.shift * extent)
    for part, there, sd in zip(PARTS.values(), _CHOICES.T, usual, strict=True):
        sds[there, part] = sd
    sds = np.hypot(sds, natural[:, None, None])
    scales, own = sds[..., None] * sds[..., None, :], products[:, :, None]
    system = np.eye(6) + own[..., :6, :6] * scales
    covariances = np.linalg.inv(system) * scales
    means = (covariances @ own[..., :6, 6:7])[..., 0]
    chi_square = own[..., 6, 6] - dot_rows(means, own[..., :6, 6])
    return -(chi_square + np.linalg.slogdet(system)[1] + determinants[..., None]) / 2, means, covariances
