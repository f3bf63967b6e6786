"""Pieces that are not joined may have moved. They are fitted where they lie, and the intervals allow for it."""

from __future__ import annotations

import numpy as np

from ..findings import Finding, FindingKind
from ..gaussian.linear import Update, rare_chi_square
from ..geometry.arrays import Floats, Integers, norm_rows
from ..geometry.rigid import motion_along
from ..thresholds import Slips, Strays
from .point_term import PointTerm

REDUCE = 'use psm reduce, or the task "Reduce a fracture".'
_ADVICE = "The intervals allow for that, around the largest piece."
_NOT_JOINED = FindingKind(
    "pieces-not-joined",
    "warning",
    f"The {{count}} pieces are not joined, so they may not lie as they did in the whole bone. {_ADVICE} "
    f"If they do lie right, say that they are in place. If not, {REDUCE}",
)
_DISPLACED = FindingKind(
    "pieces-displaced",
    "warning",
    f"The {{count}} pieces seem to have moved, by about {{degrees:.0f}}° and {{mm:.0f}} mm. {_ADVICE} "
    f"To put them back, {REDUCE}",
)


def piece_motions(term: PointTerm, pieces: Integers, update: Update, rows: slice) -> tuple[Floats, Finding] | None:
    """The errors of the term's rows if each piece but the largest of its structure had moved, given the fit."""
    from ..geometry.connectivity import island_numbers  # scipy, which only surfaces need

    mean, directions = term.model.mean, update.observations.probes.directions[rows]
    structures = island_numbers(mean)[term.places.corners[:, 0]]
    sds = np.repeat([Slips.piece_shift * mean.size, Slips.piece_turn], 3)
    counts, firm, motions = np.bincount(pieces[term.kept & (pieces >= 0)]), dict[int, Floats](), []
    for piece in np.argsort(-counts, kind="stable")[: np.sum(counts >= Strays.points_to_judge_by)]:
        own = pieces == piece
        structure, points = int(np.bincount(structures[own]).argmax()), term.estimates[own]
        if firm.setdefault(structure, points) is not points:
            # A piece turns about the break, which is where it comes nearest to the firm one.
            pivot = points[norm_rows(points - firm[structure].mean(axis=0)).argmin()]
            motions.append(motion_along(term.estimates - pivot, directions) * sds * own[:, None])
    if not motions:
        return None
    errors = np.hstack(motions)
    variances, axes = np.linalg.eigh(np.linalg.inv(np.eye(errors.shape[1]) + update.information_on(errors, rows)))
    pull = errors.T @ update.weights[rows]
    moved = axes @ (variances * (axes.T @ pull))
    shift, turn = norm_rows((moved.reshape(-1, 6) * sds).reshape(-1, 2, 3)).max(axis=0)
    finding = _NOT_JOINED(count=len(motions) + len(firm))
    if pull @ moved > rare_chi_square(len(moved)):
        finding = _DISPLACED(count=len(motions) + len(firm), degrees=float(np.degrees(turn)), mm=float(shift))
    return errors @ np.column_stack([axes * np.sqrt(variances), moved]), finding
