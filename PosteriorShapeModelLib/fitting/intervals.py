"""Widen: intervals that allow for what one linear solution cannot know."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Update
from ..gaussian.widening import Widened
from ..geometry.arrays import Floats, Mask, norm_rows
from ..thresholds import Odds, Unlikeness, Widening
from .assessment import is_far, thinned_update
from .choice import Choice
from .departures import twists_beyond
from .problem import point_terms
from .solver import Solution
from .view_findings import lone_source


def with_unseen_twist(solution: Solution) -> Solution:
    """The same fit, on a model whose shaft may also twist beyond the points. The other side would have shown that."""
    shape, model = solution.shape, solution.problem.model
    if model.is_narrowed or not model.departure_count:
        return solution
    seen = np.concatenate([term.places.corners[term.matched].ravel() for term in point_terms(solution.terms)])
    if not (twists := twists_beyond(model.mean.with_vertices(shape.vertices), shape.vertices[seen])):
        return solution
    prior, before = solution.problem.prior, shape.solved.observations
    modes = np.reshape(twists, (len(twists), -1)).T / model.coefficient_sd
    model = prior.around(None, np.hstack([model.basis[:, prior.rank :], modes]))
    probes = replace(before.probes, loadings=np.pad(before.probes.loadings, ((0, 0), (0, len(twists)))))
    twisting = CurrentShape(model, shape.poses, Update(replace(before, probes=probes), model.coefficient_sd))
    vars(twisting).update(vertices=shape.vertices, surface=shape.surface)
    terms = [term.on(model) for term in solution.terms]
    return replace(solution, problem=solution.problem.on(model), terms=terms, shape=twisting)


def widened(choice: Choice[Solution], inflation: float, unseen: Mask | None = None) -> Widened:
    """For a patient unlike the training shapes, slips that nothing shows, a hard task and rival fits.

    unseen: the vertices that the evidence does not show; by default, those away from a surface's points.
    """
    best = choice.best
    linear = Widened(inflation, _row_errors(best), source=lone_source(best.problem))
    if unseen is None and not (best.problem.is_of_a_surface or choice.rivals):
        return linear
    return replace(linear, extra_sd=_extra_sd(choice, linear, unseen))


def inflation_of(solution: Solution) -> float:
    """A Student's t process: the worse the given part follows the model, the worse the rest will.

    A surface's estimated noise is left out of this, since roughness tells of another scanner and other people.
    """
    model, update = solution.problem.model, solution.shape.solved
    if not (model.residual and solution.problem.settings.robust):
        return 1.0
    if dense := [term for term in point_terms(solution.terms) if term.is_dense]:
        noise = model.white_sd**2 + dense[0].noise.stated_sd ** 2
        update = thinned_update(solution, Unlikeness.spacing * model.extent, noise)
    freedom = max(int((update.observations.variances < model.mean.size**2).sum()) - len(update.motion), 0)
    ratio = (update.chi_square + Unlikeness.belief) / (freedom + Unlikeness.belief)
    if not dense and any(term.is_projected and term.slides for term in solution.terms):
        ratio = max(ratio, _bending_ratio(update))
    return float(np.clip(np.sqrt(ratio), 1, Unlikeness.most_inflation))


def _bending_ratio(update: Update) -> float:
    """Of the shape's share of the chi-square alone. Most of an outline's is noise, which would hide it."""
    variances = update.observations.variances
    of_noise = update.weights**2 @ variances
    noise_freedom = update.precision_blocks(0, len(variances), 1).ravel() @ variances
    bending = Unlikeness.between_outlines**2 * (update.chi_square - of_noise)
    freedom = max(len(variances) - noise_freedom - len(update.motion), 0)
    return float((bending + Unlikeness.belief) / (freedom + Unlikeness.belief))


def _row_errors(solution: Solution) -> Floats | None:
    count = len(solution.shape.solved.weights)
    blocks = [np.pad(errors, ((rows.start, count - rows.stop), (0, 0))) for rows, errors, _ in solution.slips]
    return np.hstack(blocks) if blocks else None


def _extra_sd(choice: Choice[Solution], linear: Widened, unseen: Mask | None) -> Floats | None:
    from .leave_one_out import shortfall  # landmarks alone need not wait for scipy

    best = choice.best
    plain, mean = best.conditional, best.shape.surface
    wanted, clearance = plain.normal_sd, _clearance(best)
    away = clearance / (Widening.clear_of_points * best.problem.model.extent)
    if unseen is not None:
        wanted = wanted * shortfall(plain, unseen)
    elif best.problem.is_of_a_surface:
        wanted = wanted * (1 + (shortfall(plain, away > 1) - 1) * np.clip(2 * away - 2, 0, 1))
    for rival, odds in choice.rivals:
        apart = rival.shape.surface.closest(mean.vertices, 1).distances
        if is_far(rival, best):
            # A bone turned end for end lies close to itself, but says nothing of what is where.
            moves = norm_rows(rival.shape.surface.vertices - mean.vertices)
            apart = np.maximum(apart, np.minimum(moves, clearance / 2) * np.clip(away - 1, 0, 1))
        wanted = np.maximum(wanted, apart / Widening.rival_sds * np.exp(-max(odds, 0) / (2 * Odds.tempering)))
    so_far = np.hypot(linear.inflation * np.sqrt(np.maximum(plain.normal_sd**2 - plain.white_sd**2, 0)), plain.white_sd)
    extra = np.sqrt(np.maximum(wanted**2 - so_far**2, 0)) * (wanted > plain.normal_sd)
    for term in point_terms(best.terms):
        extra[term.places.corners[term.matched]] = 0
    return extra if extra.any() else None


def _clearance(solution: Solution) -> Floats:
    """From each vertex to the nearest point that was fitted."""
    from scipy.spatial import cKDTree

    poses = solution.shape.poses
    given = [poses[term.frame].inverse(term.points[term.kept]) for term in point_terms(solution.terms)]
    return cKDTree(np.concatenate(given)).query(solution.shape.vertices)[0]
