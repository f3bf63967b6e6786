"""Tiny synthetic scans of a lopsided body, enough to build an atlas in seconds."""

import numpy as np

from PosteriorShapeModelLib.geometry.sampling import centres_of, grid_around
from PosteriorShapeModelLib.geometry.volume import Volume

_LUMPS = np.array([(0, -7, 0, 6.5), (4, -6, 2, 4.5), (-1, 0, -1, 5), (0, 7, 3, 4)])  # centre and radius, in mm


def synthetic_scan(seed: int) -> tuple[Volume, Volume]:
    """The image and its label."""
    rng, grid = np.random.default_rng(seed), grid_around(np.array([[-16.0, -20, -15], [16, 20, 15]]), 1.25, 0)
    lumps = _LUMPS + rng.normal(0, (0.6, 0.6, 0.6, 0.3), _LUMPS.shape)
    gaps = np.linalg.norm(centres_of(grid)[:, None] - lumps[:, :3], axis=2) - lumps[:, 3]
    depth = np.log(np.exp(-gaps).sum(axis=1)).reshape(grid.shape)
    voxels = 50 * np.tanh(depth) + rng.normal(100, 5, grid.shape)
    return grid.with_voxels(voxels.astype(np.float32)), grid.with_voxels((depth > 0).astype(np.uint8))
