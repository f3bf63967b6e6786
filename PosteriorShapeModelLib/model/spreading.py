"""A few vertices that stand for a region."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Integers
from ..geometry.thinning import spread_subset
from .shape_model import Posterior, ShapeModel

Region = str | ArrayLike | None
"""A region's name, a mask, vertex numbers, or None for the whole surface."""

_DRAWN_FOR_EACH_KEPT = 4


def spread_over(model: ShapeModel, region: Region, most: int) -> Integers:
    """Evenly by area. Chosen on the prior's mean, so that they stay the same as evidence comes in."""
    vertices = np.arange(len(model.mean.vertices)) if region is None else model.vertices_of(region)
    reference, own = model.mean, vertices
    if isinstance(model, Posterior):
        reference, own = model.prior.mean, vertices if model.window is None else model.window[vertices]
    areas = reference.vertex_areas[own]
    if not areas.any():
        raise InputError("the region has no surface.")
    count = min(_DRAWN_FOR_EACH_KEPT * most, int(np.count_nonzero(areas)))
    drawn = np.random.default_rng(0).choice(len(own), count, replace=False, p=areas / areas.sum())
    return vertices[drawn[spread_subset(reference.vertices[own[drawn]], most)]]
