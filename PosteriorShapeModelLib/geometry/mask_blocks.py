"""A very large mask as the fullness of blocks of voxels, which still places its surface within each block."""

import numpy as np
from scipy.ndimage import maximum_filter

from .arrays import Floats, Integers, Mask

HALF_FULL = 0.499  # never a block's own value, which would leave triangles without area

# Crossed edges of the grid, each of which becomes a vertex. A femur in 0.7 mm voxels has 170,000.
_MOST_CROSSINGS = 600_000
_CROSSINGS_OF_BLOCKS = 350_000
_MOST_LOST = 0.02  # of the blocks that the surface passes


def in_blocks(inside: Mask, spacing: Floats) -> tuple[Floats, Integers] | None:
    """The fullness, and a block's voxels along each axis. None if the mask is small, or would lose thin parts."""
    crossings = np.array([np.count_nonzero(np.diff(inside, axis=axis)) for axis in range(3)])
    if crossings.sum() <= _MOST_CROSSINGS:
        return None
    factors = np.ones(3, dtype=np.int64)
    while crossings @ factors / factors.prod() > _CROSSINGS_OF_BLOCKS:
        factors[(spacing * factors).argmin()] += 1
    fullness = np.zeros_like(inside[tuple(slice(None, None, factor) for factor in factors)], dtype=np.float32)
    for corner in np.ndindex(*factors):
        part = inside[tuple(map(slice, corner, inside.shape, factors))]
        fullness[tuple(map(slice, part.shape))] += part
    fullness /= factors.prod()
    full, passed = fullness > HALF_FULL, (fullness > 0) & (fullness < 1)
    near_surface = maximum_filter(full, 3) & maximum_filter(~full, 3, mode="constant", cval=True)
    return (fullness, factors) if (passed & ~near_surface).sum() <= _MOST_LOST * passed.sum() else None
