"""Takes the voxel steps out of a mask's surface without moving it past any voxel's centre.

All that a mask tells is that the surface crosses certain edges of the grid. So each vertex slides
along its own edge until the surface bends least. Unlike blurring, this keeps thin parts, the volume
and the topology, and an edge along a thick slice is trusted less than one within a slice.
"""

import numpy as np
from scipy import sparse

from .arrays import Floats, Mask, dot_rows, norm_rows, unit_rows
from .connectivity import averaging
from .surface import Surface

_FARTHEST_SLIDE = 0.47  # of an edge, from its middle; short of a half, so that no triangle vanishes
_PULL_TO_MIDDLE = 0.01
_NORMAL_AVERAGINGS = (6, 2)  # in each round; the first starts from steps
_STEPS_IN_A_ROUND = 40
_CURVATURE_AVERAGINGS = 6
_DRIFT_AVERAGINGS = 30
_MOST_WIDENING = 8
_GRAZING = 0.2  # an edge that rises less than this part of a voxel cannot lift the surface


def without_steps(stepped: Surface, edges: Floats, fixed: Mask) -> Surface:
    """`edges` (N×3) are the grid edges that have the vertices at their middles; `fixed` ones stay."""
    count = len(stepped.vertices)
    average = sparse.csr_array(averaging(stepped))
    laplacian = (average - sparse.eye_array(count)).tocsr()
    rows = np.repeat(np.arange(count), np.diff(laplacian.indptr))
    # The rim of a cap is a true corner, so its bend is not counted.
    counted = ~fixed & (average @ fixed.astype(float) == 0)
    lengths = norm_rows(edges)
    voxel_size, fineness = np.sqrt(np.mean(lengths**2)), lengths.min() / lengths
    # Thick slices make terraces that are many vertices wide, and all of a terrace's middles err together.
    widening = min(1 / fineness.min(), _MOST_WIDENING)
    pull, steps = _PULL_TO_MIDDLE * fineness**4, round(_STEPS_IN_A_ROUND * widening)
    reach = np.where(fixed, 0, _FARTHEST_SLIDE)

    def spread(values: Floats, times: int) -> Floats:
        for _ in range(times):
            values = (values + 3 * (average @ values)) / 4
        return values

    surface, slides = stepped, np.zeros(count)
    for averagings in _NORMAL_AVERAGINGS:
        normals = unit_rows(spread(surface.normals, averagings)) * counted[:, None] / voxel_size
        bending = laplacian.copy()
        bending.data *= dot_rows(normals[rows], edges[laplacian.indices])
        bend = dot_rows(normals, laplacian @ stepped.vertices)
        curvature = spread(bend + bending @ slides, round(_CURVATURE_AVERAGINGS * widening)) * counted  # is no step
        slides = _least_bend(bending, bend - curvature, slides, reach, pull, steps)
        surface = stepped.with_vertices(stepped.vertices + slides[:, None] * edges)

    # The middles are right on average, so whatever a whole neighbourhood has lost is given back.
    rise = dot_rows(normals, edges)
    slide_per_rise = rise / (rise**2 + _GRAZING**2)
    trust = surface.vertex_areas * fineness**2
    lost = spread(
        np.column_stack([-slides, slide_per_rise]) * (rise * trust)[:, None], round(_DRIFT_AVERAGINGS * widening)
    )
    slides = np.clip(slides + slide_per_rise * lost[:, 0] / lost[:, 1].clip(1e-12), -reach, reach)
    return stepped.with_vertices(stepped.vertices + slides[:, None] * edges)


def _least_bend(
    bending: sparse.csr_array, bend: Floats, slides: Floats, reach: Floats, pull: Floats, steps: int
) -> Floats:
    """Minimise |bend + bending·slides|² + pull·|slides|² within ±reach, by accelerated projected descent."""
    magnitudes = abs(bending)
    step = 1 / (magnitudes.T @ magnitudes.sum(axis=1) + pull)
    transposed, ahead = bending.T.tocsr(), slides
    for number in range(steps):
        gradient = transposed @ (bend + bending @ ahead) + pull * ahead
        previous, slides = slides, np.clip(ahead - step * gradient, -reach, reach)
        ahead = slides + number / (number + 3) * (slides - previous)
    return slides
