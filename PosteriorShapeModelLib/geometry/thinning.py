"""Even subsets of points."""

import numpy as np

from .arrays import Floats, Integers, dot_rows


def spread_subset(points: Floats, most: int, spacing: float = 0.0) -> Integers:
    """Indices of up to `most` points, each the farthest from those before it.

    Stops early once every point is within `spacing` of a chosen one. Any first part of the result
    is evenly spread too, and moving the points rigidly does not change the choice.
    """
    if not len(points):
        return np.zeros(0, dtype=np.int64)
    centred = points - points.mean(axis=0)
    squares, ones = dot_rows(centred, centred), np.ones(len(points))
    # One product of a row with the columns gives a point's squared distance from all.
    rows, columns = np.column_stack([-2 * centred, ones, squares]), np.array([*centred.T, squares, ones])
    gaps, least = np.full(len(points), np.inf), spacing**2 + 1e-12 * squares.max()
    chosen = [farthest := squares.argmax()]
    for _ in range(min(most, len(points)) - 1):
        farthest = np.minimum(gaps, rows[farthest].dot(columns), out=gaps).argmax()
        if gaps[farthest] <= least:
            break
        chosen.append(farthest)
    return np.array(chosen)
