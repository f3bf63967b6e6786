"""Vertices whose coordinates are NaN or infinite, as decimation leaves in some published meshes."""

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, Mask

_MOST_LOST = 0.01


def not_finite(rows: Floats) -> Mask:
    finite = np.isfinite(rows)
    return np.zeros(len(rows), dtype=bool) if finite.all() else np.asarray(~finite.all(axis=1))


def check_few_are_lost(lost: Mask, what: str, always_few: int = 2) -> None:
    if lost.sum() > max(_MOST_LOST * len(lost), min(always_few, len(lost) // 10)):
        raise InputError(f"{lost.sum():,} of the {len(lost):,} {what} have a coordinate that is NaN or infinite.")


def placed_between_neighbours(vertices: Floats, lost: Mask, triangles: Integers) -> Floats:
    """The lost vertices keep their numbers, which may be a correspondence, and their triangles span the gap."""
    vertices, lost = vertices.copy(), lost.copy()
    vertices[lost] = vertices[~lost][0]  # where those without a neighbour stay; their triangles have no area
    around = triangles[lost[triangles].any(axis=1)]
    own, other = around[:, [0, 0, 1, 1, 2, 2]].ravel(), around[:, [1, 2, 0, 2, 0, 1]].ravel()
    while (reaching := lost[own] & ~lost[other]).any():
        placed, which, counts = np.unique(own[reaching], return_inverse=True, return_counts=True)
        vertices[placed] = np.column_stack([np.bincount(which, axis) / counts for axis in vertices[other[reaching]].T])
        lost[placed] = False
    return vertices
