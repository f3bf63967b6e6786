"""Which points of a square grid lie in which triangles: the core of pictures and of label maps."""

from collections.abc import Iterator

import numpy as np

from .arrays import Floats, Integers

_PIXELS_AT_ONCE = 2_000_000
# Grid points are moved by this, so that none lies exactly on an edge and is counted twice or never.
_NUDGE = np.array([np.pi, np.e]) * 1e-7


def covered_pixels(corners: Floats, shape: tuple[int, int]) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Batches of (triangle, flat pixel number, barycentric weights) for M×3×2 corners in pixel units."""
    corners = corners - _NUDGE
    a, b, c = corners.transpose(1, 0, 2)
    low = np.clip(np.ceil(np.minimum(np.minimum(a, b), c)), 0, shape).astype(np.int64)
    high = np.clip(np.ceil(np.maximum(np.maximum(a, b), c)), 0, shape).astype(np.int64)
    (bx, by), (cx, cy) = (b - a).T, (c - a).T
    doubled_area = bx * cy - by * cx
    heights, widths = (high - low).T
    counts = np.where(doubled_area != 0, heights * widths, 0)
    drawn = np.flatnonzero(counts)
    batch_numbers = np.cumsum(counts[drawn]) // _PIXELS_AT_ONCE
    for batch in np.split(drawn, np.flatnonzero(np.diff(batch_numbers)) + 1):
        sizes = counts[batch]
        owner = np.repeat(batch, sizes)
        row, column = np.divmod(np.arange(len(owner)) - np.repeat(sizes.cumsum() - sizes, sizes), widths[owner])
        row += low[owner, 0]
        column += low[owner, 1]
        x, y, area = row - a[owner, 0], column - a[owner, 1], doubled_area[owner]
        v, w = (x * cy[owner] - y * cx[owner]) / area, (y * bx[owner] - x * by[owner]) / area
        inside = np.flatnonzero((v >= 0) & (w >= 0) & (v + w <= 1))
        v, w = v[inside], w[inside]
        yield owner[inside], row[inside] * shape[1] + column[inside], np.column_stack([1 - v - w, v, w])
