"""Which points of a square grid lie in which triangles: the core of pictures and of label maps."""

from collections.abc import Iterator

import numpy as np

from .arrays import Floats, Integers, counting_from

_PIXELS_AT_ONCE = 100_000  # so that a batch stays in the processor's cache
# Grid points are moved by this, so that none lies exactly on an edge and is counted twice or never.
_NUDGE = np.array([np.pi, np.e]) * 1e-7


def covered_pixels(corners: Floats, shape: tuple[int, int]) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Batches of (triangle, flat pixel number, barycentric weights) for M×3×2 corners in pixel units."""
    corners = corners - _NUDGE
    (ax, bx, cx), (ay, by, cy) = by_axis = np.ascontiguousarray(corners.T)
    low, high = (
        np.ceil(ends).clip(0, np.reshape(shape, (2, 1))).astype(np.int64) for ends in (by_axis.min(1), by_axis.max(1))
    )
    bx, by, cx, cy = bx - ax, by - ay, cx - ax, cy - ay
    doubled_area = bx * cy - by * cx
    heights, widths = high - low
    counts = np.where(doubled_area != 0, heights * widths, 0)
    drawn = np.flatnonzero(counts)
    batch_numbers = np.cumsum(counts[drawn]) // _PIXELS_AT_ONCE
    for batch in np.split(drawn, np.flatnonzero(np.diff(batch_numbers)) + 1):
        # First the rows of each triangle's box, then the pixels of each row: repeating is faster than gathering.
        owner = batch.repeat(heights[batch])
        row, lengths, area = counting_from(low[0, batch], heights[batch]), widths[owner], doubled_area[owner]
        x, column = row - ax[owner], counting_from(low[1, owner], lengths)
        y = column - ay[owner].repeat(lengths)
        v = (x * cy[owner] / area).repeat(lengths) - y * (cx[owner] / area).repeat(lengths)
        w = y * (bx[owner] / area).repeat(lengths) - (x * by[owner] / area).repeat(lengths)
        inside = np.flatnonzero((v >= 0) & (w >= 0) & (v + w <= 1))
        v, w, pixel = v.take(inside), w.take(inside), column + (row * shape[1]).repeat(lengths)
        yield owner.repeat(lengths).take(inside), pixel.take(inside), np.array([1 - v - w, v, w]).T
