"""Which of several candidates each of some correlated numbers takes, if any: by expectation propagation (Minka 2001).

A number with one clear candidate is held first. That narrows its neighbours, until their candidates are clear too.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, dot_rows

_STEPS = 7
_DAMPING = 0.7
_LEAST_PRECISION = 1e-8


@dataclass(frozen=True, eq=False)
class Assignment:
    """values, variances: independent observations that do to the Gaussian what the candidates do.

    chances: n×k, of each candidate.
    log_evidence: against none of the numbers having a candidate.
    """

    values: Floats
    variances: Floats
    chances: Floats
    log_evidence: float


def assigned(mean: Floats, covariance: Floats, candidates: Floats, odds: Floats, sd: float) -> Assignment:
    """Each number x has the likelihood 1 + Σ odds · N(x; candidate, sd²), over its row of the n×k arrays."""
    from scipy.linalg import lapack

    candidates = candidates - mean[:, None]
    precisions, pulls = np.full(len(mean), _LEAST_PRECISION), np.zeros(len(mean))
    for step in range(_STEPS + 1):
        lower = lapack.dpotrf(covariance + np.diag(1 / precisions), lower=True)[0]
        log_determinant = 2 * np.log(np.diag(lower)).sum() + np.log(precisions).sum()
        whitener, values = lapack.dtrtri(lower, lower=True)[0], pulls / precisions
        weights = whitener.T @ (whitener @ values)
        # Each number as all the others have it. Where its own row holds nothing, that is a small difference of two.
        spreads = 1 / dot_rows(whitener.T, whitener.T)
        means, variances = values - weights * spreads, np.maximum(spreads - 1 / precisions, 1e-4 * sd**2)

        gaps, totals = candidates - means[:, None], variances + sd**2
        chances = odds * np.exp(-(gaps**2) / (2 * totals[:, None])) / np.sqrt(2 * np.pi * totals[:, None])
        sums = 1 + chances.sum(axis=1)
        chances /= sums[:, None]
        if step == _STEPS:
            break
        gains = variances / totals
        shifts = gains * dot_rows(chances, gaps)
        tilted = variances * (1 - gains * chances.sum(axis=1)) + gains**2 * dot_rows(chances, gaps**2) - shifts**2
        wanted = np.maximum(1 / tilted - 1 / variances, _LEAST_PRECISION)
        # A number that is torn between candidates holds nothing yet.
        pulled = np.where(tilted < variances, wanted * (means + shifts) + shifts / variances, 0)
        precisions, pulls = precisions + _DAMPING * (wanted - precisions), pulls + _DAMPING * (pulled - pulls)
    of_each = np.log(sums) + (np.log1p(precisions * variances) + weights**2 * spreads) / 2
    log_evidence = of_each.sum() - (log_determinant + values @ weights) / 2
    return Assignment(mean + values, 1 / precisions, chances, float(log_evidence))
