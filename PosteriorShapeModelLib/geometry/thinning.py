"""Even subsets of points."""

import numpy as np

from .arrays import Floats, Integers


def spread_subset(points: Floats, most: int, spacing: float = 0.0) -> Integers:
    """Indices of up to `most` points, each the farthest from those before it.

    Stops early once every point is within `spacing` of a chosen one. Any first part of the result
    is evenly spread too, and moving the points rigidly does not change the choice.
    """
    if not len(points):
        return np.zeros(0, dtype=np.int64)
    centred = np.ascontiguousarray((points - points.mean(axis=0)).T)
    squares = (centred**2).sum(axis=0)
    gaps = np.full(len(points), np.inf)
    rounding = 1e-12 * squares.max()
    chosen = [int(squares.argmax())]
    while len(chosen) < min(most, len(points)):
        last = chosen[-1]
        np.minimum(gaps, squares + squares[last] - 2 * centred[:, last] @ centred, out=gaps)
        farthest = int(gaps.argmax())
        if gaps[farthest] <= spacing**2 + rounding:
            break
        chosen.append(farthest)
    return np.array(chosen)
