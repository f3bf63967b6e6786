"""From shapes in correspondence to a calibrated model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..gaussian.description import Landmark
from ..geometry.arrays import Floats
from ..geometry.rigid import align_shapes, fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior
from ..progress import Progress, silent
from .calibration import GAPS, calibrate_by_leaving_out
from .pca import leave_one_out_noise_sd, pca


def train_model(
    shapes: ArrayLike,
    triangles: ArrayLike,
    *,
    landmarks: Mapping[str, Landmark] | None = None,
    calibrate: bool = True,
    held_out: Floats | None = None,
    gaps: Floats | None = None,
    progress: Progress = silent,
) -> Prior:
    """Align n×N×3 shapes rigidly into the first one's pose, take their PCA and calibrate it.

    `held_out` holds the same shapes as they were before a groupwise optimisation, to calibrate on.
    `gaps` is the mean squared distance between the shapes and their raw scans, near each vertex.
    """
    stack = np.asarray(shapes, dtype=np.float64)
    if stack.ndim != 3 or stack.shape[2] != 3 or len(stack) < 2:
        raise InputError("a model needs at least two shapes, as an array of n×N×3 numbers.")
    if not np.isfinite(stack).all():
        raise InputError("a shape has a coordinate that is NaN or infinite.")
    _check_one_side(stack)
    areas = Surface(stack[0], triangles).vertex_areas
    model = pca(align_shapes(stack, weights=areas if areas.any() else None), triangles, np.float32)
    if not model.rank or np.sqrt(model.variances[0] / len(areas)) < 1e-6 * model.mean.size:
        raise InputError("the shapes are all the same, so there is no variation to model.")
    model = model.with_description(landmarks=dict(landmarks or {}), arrays={} if gaps is None else {GAPS: gaps})
    if calibrate:
        return calibrate_by_leaving_out(model, held_out, progress=progress)
    return replace(model, noise_sd=leave_one_out_noise_sd(model))


def _check_one_side(shapes: Floats) -> None:
    first = shapes[0, :: shapes.shape[1] // 500 + 1]
    for number, shape in enumerate(shapes[:, :: shapes.shape[1] // 500 + 1], 1):
        same, other = (np.linalg.norm(fit_rigid(shape, first, mirror=side)(shape) - first) for side in (False, True))
        if other < 0.8 * same:
            raise InputError(f"shapes 1 and {number} are of opposite sides; mirror one side first, or use build_model.")
