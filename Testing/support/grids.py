"""Voxel grids for tests and benchmarks."""

import numpy as np

from PosteriorShapeModelLib.geometry.volume import Volume


def grid_around(surface, spacing):
    """An empty grid along the axes that holds the surface with two voxels to spare."""
    spacing = np.array(spacing, dtype=float)
    matrix = np.diag([*spacing, 1.0])
    matrix[:3, 3] = surface.vertices.min(axis=0) - 2.3 * spacing
    return Volume(np.zeros((np.ptp(surface.vertices, axis=0) / spacing).astype(int) + 6, np.uint8), matrix)
