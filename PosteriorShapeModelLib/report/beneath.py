"""The patient's bone as it is drawn under a solid to remove, which shares its surface and would speckle through it."""

import numpy as np

from ..geometry.surface import Surface

_DEPTH = 0.025  # of the solid's size


def sunk_beneath(bone: Surface, solid: Surface) -> Surface:
    """For display only: the bone gives way a little wherever it touches the solid."""
    depth, distances = _DEPTH * solid.size, np.full(len(bone.vertices), np.inf)
    low, high = solid.vertices.min(axis=0) - 2 * depth, solid.vertices.max(axis=0) + 2 * depth
    near = ((bone.vertices > low) & (bone.vertices < high)).all(axis=1)
    distances[near] = solid.closest(bone.vertices[near], 2).distances
    return bone.displaced(-np.clip(2 * depth - distances, 0, depth)[:, None] * bone.normals)
