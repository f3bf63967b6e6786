"""Takes the voxel steps out of a mask's surface without moving it past any voxel's centre.

All that a mask tells is that the surface crosses certain edges of the grid. So each vertex slides
along its own edge until the surface bends least. Unlike blurring, this keeps thin parts, the volume
and the topology, and an edge along a thick slice is trusted less than one within a slice.
"""

import numpy as np
from scipy import sparse

from .arrays import Floats, Mask, dot_rows, unit_rows
from .surface import Surface

_FARTHEST_SLIDE = 0.47  # of an edge, from its middle; short of a half, so that no triangle vanishes
_PULL_TO_MIDDLE = 0.01
_NORMAL_AVERAGINGS = (8, 3)  # in each round; the first starts from steps
_STEPS_IN_A_ROUND = 40


def without_steps(stepped: Surface, edges: Floats, fixed: Mask) -> Surface:
    """`edges` (N×3) are the grid edges that have the vertices at their middles; `fixed` ones stay."""
    count = len(stepped.vertices)
    ends = stepped.triangles.ravel(), np.roll(stepped.triangles, 1, axis=1).ravel()
    neighbours = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(count, count))
    average = sparse.diags_array(1 / neighbours.sum(axis=1)) @ neighbours
    # The rim of a cap is a true corner, so its bend is not counted.
    counted = ~fixed & (neighbours @ fixed.astype(float) == 0)
    laplacian = (average - sparse.eye_array(count)).tocsr()
    rows = np.repeat(np.arange(count), np.diff(laplacian.indptr))
    voxel_size = np.sqrt(dot_rows(edges, edges).mean())
    reach = np.where(fixed, 0, _FARTHEST_SLIDE)

    surface, slides = stepped, np.zeros(count)
    for averagings in _NORMAL_AVERAGINGS:
        normals = surface.normals
        for _ in range(averagings):
            normals = normals + average @ normals
        normals = unit_rows(normals) * counted[:, None] / voxel_size
        bending = laplacian.copy()
        bending.data *= dot_rows(normals[rows], edges[laplacian.indices])
        bend = dot_rows(normals, laplacian @ stepped.vertices)
        usual = bend + bending @ slides
        for _ in range(_K):
            usual = average @ usual
        slides = _least_bend(bending, bend - _G * usual * counted, slides, reach)
        surface = stepped.with_vertices(stepped.vertices + slides[:, None] * edges)
    return surface


def _least_bend(bending: sparse.csr_array, bend: Floats, slides: Floats, reach: Floats) -> Floats:
    """Minimise |bend + bending·slides|² + pull·|slides|² within ±reach, by accelerated projected descent."""
    magnitudes = abs(bending)
    step = 1 / (magnitudes.T @ magnitudes.sum(axis=1) + _PULL_TO_MIDDLE)
    transposed, ahead = bending.T.tocsr(), slides
    for number in range(_STEPS_IN_A_ROUND):
        gradient = transposed @ (bend + bending @ ahead) + _PULL_TO_MIDDLE * ahead
        previous, slides = slides, np.clip(ahead - step * gradient, -reach, reach)
        ahead = slides + number / (number + 3) * (slides - previous)
    return slides


_K = 4
_G = 0
