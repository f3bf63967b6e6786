"""Principal component analysis of aligned shapes."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Integers
from ..model.shape_model import Prior

pca = Prior.of_shapes


def leave_one_out_noise_sd(model: Prior, groups: Integers | None = None) -> float:
    """ρ: the root mean square, per coordinate, of each training shape's distance from the others' span.

    Shapes with the same number in `groups` are left out together.
    """
    if model.scores is None or len(model.scores) < 2:
        raise InputError("leave-one-out needs the scores of at least two training shapes.")
    shapes = model.scores * np.sqrt(model.variances)
    groups = np.arange(len(shapes)) if groups is None else groups
    total = 0.0
    for group in np.unique(groups):
        others = shapes[groups != group]
        centre = others.mean(axis=0)
        span, offsets = (others[1:] - others[0]).T, (shapes[groups == group] - centre).T
        if span.size:
            gram = span.T @ span
            ridge = 1e-12 * np.trace(gram) * np.eye(len(gram)) + 1e-300 * np.eye(len(gram))
            offsets = offsets - span @ np.linalg.solve(gram + ridge, span.T @ offsets)
        total += (offsets**2).sum()
    return float(np.sqrt(total / len(shapes) / len(model.basis)))


def probabilistic_pca(shapes: ArrayLike, triangles: ArrayLike) -> Prior:
    """PCA with white noise ρ, found by leave-one-out."""
    model = pca(shapes, triangles)
    return model.with_white_noise(leave_one_out_noise_sd(model))
