"""A shape's longest axis, and twists about it."""

from __future__ import annotations

import numpy as np

from .arrays import Floats
from .surface import Surface


def longest_axis(shape: Surface) -> Floats:
    return shape.principal_axes[:, -1]


def twist_of(shape: Surface, angles: Floats | None = None) -> Floats:
    """N×3: each vertex turns about the longest axis by its small angle; by default, one radian from end to end."""
    centred, axis = shape.vertices - shape.centroid, longest_axis(shape)
    along = centred @ axis
    return np.cross(axis, centred) * (along / np.ptp(along) if angles is None else angles)[:, None]
