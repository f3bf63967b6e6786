"""Whether the structure is there at all. Its surroundings alone can hold a fit in place around a hole."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial import cKDTree

from ..geometry.arrays import Integers, Mask
from ..geometry.connectivity import patches
from ..geometry.sampling import contains, values_at
from ..geometry.volume import Volume
from ..thresholds import Presence
from .boundary_fit import Placed
from .similarity import intensity_scale

_NEIGHBOURS = 40
_FEWEST_SAMPLES = 200


def absent_part(fit: Placed, image: Volume) -> Mask:
    """The vertices under which the image is far darker than the atlas, over a large patch."""
    atlas, surface = fit.atlas, fit.atlas.surface
    points, expected = atlas.deformation_at(fit.positions, fit.pose)(atlas.band), atlas.band_values
    heights, seen, values = (
        values_at(atlas.grid, atlas.band) / atlas.margin_mm,
        contains(image, points),
        values_at(image, points),
    )
    inside, around = seen & (heights < Presence.inside), seen & (heights > Presence.around)
    if min(inside.sum(), around.sum()) < _FEWEST_SAMPLES:
        return np.zeros(len(surface.vertices), dtype=bool)
    # A hole would shift the scale of intensities, so the surroundings set it if they have contrast enough.
    unit = intensity_scale(expected)[1]
    gauge = around if intensity_scale(expected[around])[1] > Presence.contrast_around * unit else seen
    (theirs, their_unit), (ours, our_unit) = intensity_scale(values[gauge]), intensity_scale(expected[gauge])
    darkening = (expected - ours - (values - theirs) * our_unit / their_unit)[inside]
    # Bright bone may be much darker in one patient than in another, but it stays brighter than what is around it.
    allowed = np.maximum(
        Presence.darker * unit, Presence.contrast_lost * (expected[inside] - np.median(expected[around]))
    )
    near = cKDTree(atlas.band[inside]).query(surface.vertices, _NEIGHBOURS)[1]
    scores = np.median((darkening / allowed)[near], axis=1) * contains(image, fit.pose(fit.surface.vertices))
    labels = patches(surface, scores > 0.5)
    return (np.bincount(labels, surface.vertex_areas * (scores > 1)) > Presence.smallest * surface.area)[labels]


def as_dark_as(hole: Mask, image: Volume, voxels: Integers) -> Mask:
    """Those of the n×3 `voxels` that are nearer in brightness to the `hole` among them than to the rest."""
    if hole.all() or not hole.any():
        return hole
    values = median_filter(image.voxels, 3)[tuple(voxels.T)]
    return values < (np.median(values[hole]) + np.median(values[~hole])) / 2
