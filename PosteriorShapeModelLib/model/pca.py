"""Principal component analysis of aligned shapes."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import InputError
from ..geometry.arrays import Floats, Integers
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from .prior import Prior


def align_shapes(shapes: Floats, on: Floats | None = None, weights: Floats | None = None) -> Floats:
    """Generalised Procrustes alignment of n×N×3 shapes, without scaling, into the first one's pose.

    `on` (n×k×3) holds the points that decide the alignment; by default, all vertices.
    """
    on = shapes if on is None else on
    target = on[0]
    for _ in range(20):
        motions = [fit_rigid(points, target, weights) for points in on]
        mean = sum(motion(points) for motion, points in zip(motions, on, strict=True)) / len(on)
        settled = np.abs(mean - target).max() <= 1e-7 * np.ptp(target, axis=0).max()
        target = mean
        if settled:
            break
    aligned = np.empty(shapes.shape)
    for index, motion in enumerate(motions):
        aligned[index] = motion(shapes[index])
    return aligned


def pca(shapes: ArrayLike, triangles: ArrayLike, dtype: DTypeLike = np.float64) -> Prior:
    """The model of n×N×3 aligned shapes in correspondence, with divisor n, no noise and a basis of `dtype`."""
    stack = np.asarray(shapes, dtype=np.float64)
    if stack.ndim != 3 or stack.shape[2] != 3 or not len(stack):
        raise InputError(f"shapes must be an array of n×N×3 numbers, not of shape {stack.shape}.")
    mean = Surface(stack.mean(axis=0), triangles)
    count = len(stack)
    factor = np.empty((mean.vertices.size, count), dtype)
    for index, shape in enumerate(stack):
        factor[:, index] = (shape - mean.vertices).ravel() / np.sqrt(count)
    return Prior.from_factor(mean, factor, scores=np.sqrt(count) * np.eye(count))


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


def with_noise(model: Prior, noise_sd: float) -> Prior:
    """The maximum-likelihood basis beside white noise: each mode gives up the noise's share."""
    kept = model.variances > noise_sd**2
    shrink = np.sqrt(1 - noise_sd**2 / model.variances[kept])
    return replace(
        model,
        basis=model.basis[:, kept] * shrink.astype(model.basis.dtype),
        scores=None if model.scores is None else model.scores[:, kept] / shrink,
        noise_sd=noise_sd,
    )


def probabilistic_pca(shapes: ArrayLike, triangles: ArrayLike) -> Prior:
    """PCA with white noise ρ, found by leave-one-out."""
    model = pca(shapes, triangles)
    return with_noise(model, leave_one_out_noise_sd(model))
