"""The numbers of the residual process that best explain, and best complete, unseen shapes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..gaussian.linear import inverse_of
from ..gaussian.residual import Sites
from ..geometry.arrays import Floats, Integers, dot_rows
from ..progress import Progress, silent

_MOST_STEPS = 25
_TYPICAL_AMPLITUDE_PER_LENGTH = 0.04
_LONG_TERMS = 3  # the scaling and the two longest lengths
_SPARSE_COUNTS = (12, 12, 16, 16, 24, 24)
_SCALES_TRIED = np.geomspace(0.55, 1.5, 9)


@dataclass(frozen=True, eq=False)
class Trial:
    """One unseen shape's offsets along its normals at m vertices.

    `modes` (m×rank) and `pose` (m×6) hold how the model that has not seen it would move there.
    """

    vertices: Integers
    normals: Floats
    offsets: Floats
    modes: Floats
    pose: Floats


def fit_residual(trials: list[Trial], sites: Sites, people: int, progress: Progress) -> tuple[Floats, float]:
    """The variances of the scaling, of each length and of the white noise; and the coefficients' SD."""
    terms = []
    for trial in trials:
        own = sites[trial.vertices]
        growth = dot_rows(own.positions, trial.normals)
        terms.append(np.array([np.outer(growth, growth), *kernels_of(own, trial.normals)]))
    # A weak prior keeps a variance from vanishing because a few shapes happened to agree.
    typical = (_TYPICAL_AMPLITUDE_PER_LENGTH * np.array([1, *sites.lengths, sites.lengths[-1] / 2])) ** 2
    belief = 4 / (people - 1) ** 2 * len(trials) / min(people - 1, len(trials))
    variances = most_likely_variances(trials, terms, typical, belief, progress)
    # Few shapes say little about how well shapes are completed, so the scale then stays near one.
    scale = _scale_for_completion(trials, terms, variances, sites) ** ((people - 2) / (people + 2))
    variances[:_LONG_TERMS] *= scale**2
    progress("Calibrating", _MOST_STEPS, _MOST_STEPS)
    return variances, scale


def kernels_of(sites: Sites, normals: Floats) -> list[Floats]:
    """The covariance along the normals: of each length alone, and of white noise."""
    singles = (Sites(sites.positions, sites.amplitudes[:, [j]], sites.lengths[[j]]) for j in range(len(sites.lengths)))
    return [*(one.own_kernel() * (normals @ normals.T) for one in singles), np.eye(len(normals))]


def most_likely_variances(
    trials: list[Trial], terms: list[Floats], typical: Floats, belief: float, progress: Progress = silent
) -> Floats:
    """Of each term, by average-information Newton steps on the logarithms. `typical` counts as `belief` trials."""
    explained = [trial.modes @ trial.modes.T + trial.pose @ trial.pose.T for trial in trials]
    variances = typical / 4
    for step in range(_MOST_STEPS):
        progress("Calibrating", step, _MOST_STEPS)
        gradient = belief * (typical / variances - 1)
        curvature = np.diag(belief * typical / variances + 1e-3)
        for trial, own_terms, own_explained in zip(trials, terms, explained, strict=True):
            flat = own_terms.reshape(len(variances), -1)
            inverse = inverse_of(own_explained + (variances @ flat).reshape(own_explained.shape))
            weights = inverse @ trial.offsets
            pulls = variances[:, None] * (own_terms @ weights)
            gradient += pulls @ weights - variances * (flat @ inverse.ravel())
            curvature += pulls @ inverse @ pulls.T
        change = np.clip(np.linalg.solve(curvature + np.diag(np.abs(gradient)) / 2, gradient), -1.5, 1.5)
        variances = variances * np.exp(change)
        shares = np.append(min(variances[0] / typical[0], 1), variances[1:] / (variances[1:] + variances[-2:].sum()))
        if np.abs(change * shares).max() < 0.03:
            break
    return variances


def _scale_for_completion(trials: list[Trial], terms: list[Floats], variances: Floats, sites: Sites) -> float:
    """The factor on the modes and the long lengths that makes errors of completion one SD on average.

    The likelihood of whole shapes is decided by the detail, and counts twice what the modes and the
    long lengths can both do. The tasks here, a few points or one end given, depend on little else.
    """
    from scipy.linalg import eigh

    rng, squares = np.random.default_rng(0), _SCALES_TRIED[:, None] ** 2
    axis = np.linalg.svd(sites.positions, full_matrices=False)[2][0]
    mean_squares = []
    for trial, own_terms in zip(trials, terms, strict=True):
        scaled = trial.modes @ trial.modes.T + np.tensordot(variances[:_LONG_TERMS], own_terms[:_LONG_TERMS], 1)
        fixed = trial.pose @ trial.pose.T + np.tensordot(variances[_LONG_TERMS:], own_terms[_LONG_TERMS:], 1)
        count, along = len(trial.offsets), np.argsort(sites.positions[trial.vertices] @ axis)
        tasks = [rng.permutation(count)[: min(given, count // 2)] for given in _SPARSE_COUNTS]
        for given in [*tasks, along[: count // 3], along[::-1][: count // 3]]:
            hidden = np.delete(np.arange(count), given)
            # In the axes that make both parts diagonal, every scale's solution is a division.
            ratios, axes = eigh(scaled[given][:, given], fixed[given][:, given], check_finite=False)
            rows = squares[..., None] * (axes.T @ scaled[given][:, hidden]) + axes.T @ fixed[given][:, hidden]
            precisions = 1 / (squares * ratios + 1)[:, None]
            errors = trial.offsets[hidden] - (trial.offsets[given] @ axes * precisions @ rows)[:, 0]
            before = squares * np.diag(scaled)[hidden] + np.diag(fixed)[hidden]
            mean_squares.append(np.mean(errors**2 / (before - (precisions @ rows**2)[:, 0]), axis=1))
    return float(np.exp(np.interp(0, -np.log(np.mean(mean_squares, axis=0)), np.log(_SCALES_TRIED))))
