"""A very large mask as the fullness of blocks of voxels, which still places its surface within each block."""

import numpy as np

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
    counts = inside.view(np.uint8)
    for axis in np.argsort(-np.abs(inside.strides)):  # across the slowest axis first, which reads memory in order
        first, *others = (counts.swapaxes(0, axis)[start :: factors[axis]] for start in range(factors[axis]))
        counts = first.astype(np.min_scalar_type(factors.prod()))
        for layer in others:
            counts[: len(layer)] += layer
        counts = counts.swapaxes(0, axis)
    fullness = np.divide(counts, factors.prod(), dtype=np.float32)
    full, passed = fullness > HALF_FULL, (counts > 0) & (counts < factors.prod())
    near_surface = _beside(np.pad(full, 1)) & _beside(~np.pad(full, 1))
    is_kept = np.count_nonzero(passed & ~near_surface) <= _MOST_LOST * np.count_nonzero(passed)
    return (fullness, factors) if is_kept else None


def _beside(padded: Mask) -> Mask:
    """Within a border of one: whether a block or any of its 26 neighbours is true."""
    for _ in range(3):
        padded = (padded[:-2] | padded[1:-1] | padded[2:]).transpose(1, 2, 0)
    return padded
