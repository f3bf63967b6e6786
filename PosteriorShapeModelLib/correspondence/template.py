"""The surface that is fitted to every scan, with the smooth deformations that it may take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from ..geometry.arrays import Floats, Integers
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from .matching import extent
from .pieces import on_small_pieces

_RANK = 260
_KNOTS = 700
_PROBES = 2500
# Each scale's length and SD, over the extent.
_SCALES = ((1.0, 0.05), (0.5, 0.025), (0.25, 0.0125), (0.12, 0.0085), (0.06, 0.006))
_STRETCH_SD = 0.05


@dataclass(frozen=True, eq=False)
class Template:
    """`basis` (N×rank, widest first) times three standard normal columns is a likely displacement.

    It is in units of the extent, and holds in any pose. `probes` are vertices, and any first part
    of them is evenly spread. An `intricate` one has thin walls or small holes, which a plain projection
    onto a scan would wear away.
    """

    surface: Surface
    basis: Floats
    probes: Integers
    intricate: bool
    landmarks: Mapping[str, Places] = field(default_factory=dict)


def make_template(surface: Surface, landmarks: Mapping[str, Places] | None = None, intricate: bool = False) -> Template:
    """The leading eigenfunctions of a Gaussian process with several scales, by Nyström's method."""
    points = (surface.vertices - surface.centroid) / extent(surface)
    large = np.flatnonzero(~on_small_pieces(surface))  # small pieces are carried along, and fitted by themselves
    probes = large[spread_subset(points[large], _PROBES)]
    knots = points[probes[:_KNOTS]]

    def covariance(some: Floats) -> Floats:
        squared = cdist(some, knots, "sqeuclidean")
        bumps = sum(sd**2 * np.exp(-np.minimum(squared / length**2, 50)) for length, sd in _SCALES)
        return bumps + _STRETCH_SD**2 * some @ knots.T

    values, vectors = eigh(covariance(knots), driver="evd")
    weights = vectors[:, ::-1][:, :_RANK] / np.sqrt(values[::-1][:_RANK])
    basis = np.vstack([covariance(part) @ weights for part in np.array_split(points, len(points) // 2000 + 1)])
    return Template(surface, basis.astype(np.float32), probes, intricate, dict(landmarks or {}))
