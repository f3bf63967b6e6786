"""RAS and LPS in the scene."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from PosteriorShapeModelLib.geometry.arrays import Floats

Node = Any
"""An MRML node. VTK's wrappers carry no types."""

FLIP = np.array([-1.0, -1.0, 1.0])
FLIP_MATRIX = np.diag([*FLIP, 1.0])


def flipped(points: ArrayLike) -> Floats:
    """Points or vectors from LPS to RAS, or back."""
    return np.asarray(points) * FLIP
