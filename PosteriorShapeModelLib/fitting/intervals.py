"""Widen: intervals that allow for what one linear solution cannot know."""

from __future__ import annotations

import numpy as np

from ..geometry.arrays import Floats, Mask, norm_rows
from ..thresholds import Bending, Odds, Widening
from .assessment import is_far
from .choice import Choice
from .problem import point_terms
from .solver import Solution


def extra_sd(choice: Choice[Solution], bending: float, unseen: Mask | None = None) -> Floats | None:
    """At each vertex, for a hard task, an odd shape and rival fits; None if there is none.

    unseen: the vertices that the evidence does not show; by default, those away from a surface's points.
    """
    best = choice.best
    if unseen is None and not best.problem.is_of_a_surface:
        return None
    from .leave_one_out import shortfall  # landmarks alone need not wait for scipy

    mean, sd = best.shape.surface, best.conditional.normal_sd
    if unseen is not None:
        wanted = sd * shortfall(best.conditional, unseen)
    else:
        clearance = _clearance(best)
        away = clearance / (Widening.clear_of_points * best.problem.model.extent)
        factor = shortfall(best.conditional, away > 1) * (np.sqrt(bending) if bending > Bending.worth_a_note else 1)
        wanted = sd * (1 + (factor - 1) * np.clip(2 * away - 2, 0, 1))
        for rival, odds in choice.rivals:
            apart = rival.shape.surface.closest(mean.vertices, 1).distances
            if is_far(rival, best):
                # A bone turned end for end lies close to itself, but says nothing of what is where.
                moves = norm_rows(rival.shape.surface.vertices - mean.vertices)
                apart = np.maximum(apart, np.minimum(moves, clearance / 2) * np.clip(away - 1, 0, 1))
            wanted = np.maximum(wanted, apart / Widening.rival_sds * np.exp(-max(odds, 0) / (2 * Odds.tempering)))
    extra = np.sqrt(np.maximum(wanted**2 - sd**2, 0))
    for term in point_terms(best.terms):
        extra[term.places.corners[term.matched]] = 0
    return extra if extra.any() else None


def _clearance(solution: Solution) -> Floats:
    """From each vertex to the nearest point that was fitted."""
    from scipy.spatial import cKDTree

    poses = solution.shape.poses
    given = [poses[term.frame].inverse(term.points[term.kept]) for term in point_terms(solution.terms)]
    return cKDTree(np.concatenate(given)).query(solution.shape.vertices)[0]
