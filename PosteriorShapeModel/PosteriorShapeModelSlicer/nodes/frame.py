"""Nodes, and RAS and LPS in the scene. The worker process imports this, so it needs no `slicer`."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def modifying(node: Node) -> Iterator[Node]:
    """The node's observers hear of the changes once, at the end."""
    before = node.StartModify()
    try:
        yield node
    finally:
        node.EndModify(before)
