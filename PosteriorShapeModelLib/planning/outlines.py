"""What the report and the panel both draw of a plan."""

from __future__ import annotations

import numpy as np

from ..fragments.comparison import Heights
from ..geometry.arrays import Floats, Mask
from ..geometry.connectivity import with_triangles
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import ShapeModel

MODES_SHOWN = 5
_DEVIATIONS = (3, 9)
_MOST_SITES = 250
_BINS = 41


def split_at(surface: Surface, predicted: Mask) -> tuple[Surface, Surface]:
    """The given part and the predicted part, which share their border."""
    touched = predicted[surface.triangles].any(axis=1)
    return with_triangles(surface, surface.triangles[~touched]), with_triangles(surface, surface.triangles[touched])


def mode_outlines(posterior: ShapeModel, region: Mask) -> dict[int, Surface]:
    """By number of SDs: the region's surface that far along the first modes, both ways, as one mesh.

    The modes are those of the region's whole uncertainty across the surface, residual process
    included: the training modes alone are nearly fixed by the healthy part.
    """
    mean = posterior.mean
    triangles = mean.triangles[region[mean.triangles].any(axis=1)]
    shown = np.unique(triangles)
    sites = np.flatnonzero(region)[spread_subset(mean.vertices[region], _MOST_SITES)]
    everywhere, at_sites = ((Places.at_vertices(each), mean.normals[each]) for each in (shown, sites))
    variances, vectors = (
        part[..., ::-1][..., :MODES_SHOWN] for part in np.linalg.eigh(posterior.covariance(*at_sites))
    )
    modes = posterior.cross_covariance(*everywhere, *at_sites) @ vectors / np.sqrt(np.maximum(variances, 1e-12))
    patch = with_triangles(mean, triangles)
    moves = np.concatenate([modes.T, -modes.T])[..., None] * mean.normals[shown]
    copies = np.concatenate([patch.triangles + number * len(shown) for number in range(len(moves))])
    return {sds: Surface((patch.vertices + sds * moves).reshape(-1, 3), copies) for sds in _DEVIATIONS}


def histograms(mean: Surface, heights: Heights, region: Mask) -> tuple[Floats, Floats, Floats]:
    """Bin edges in mm, and the share of the given and of the predicted part's area in each bin."""
    parts = (heights.measured & ~region, heights.measured & region)
    limit = max(np.quantile(np.abs(heights.mm[parts[0]]), 0.995), np.abs(heights.mm[parts[1]]).max(initial=0.01))
    edges = np.linspace(-limit, limit, _BINS + 1)
    areas = (
        np.histogram(heights.mm[part].clip(-limit, limit), edges, weights=mean.vertex_areas[part]) for part in parts
    )
    given, predicted = (area / max(area.sum(), 1e-12) for area, _ in areas)
    return edges, given, predicted
