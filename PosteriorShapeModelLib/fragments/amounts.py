"""How much bone is to be removed and added, and how surely."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..fitting.leave_one_out import left_out_errors
from ..geometry.arrays import Floats, Mask
from ..geometry.places import Places
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior
from ..thresholds import SDS_95, Defects
from .comparison import distance_sd

_MOST_SITES = 200


@dataclass(frozen=True)
class Amount:
    """The bone on one side of the healthy surface.

    depth_mm: the farthest that the two surfaces part, at `deepest_point`, give or take `depth_interval_mm` (95 %).
    area_mm2: of the healthy surface, where the bone lies on this side; `sure_area_mm2`: by more than the interval.
    volume_interval_mm3: 95 %, each way.
    """

    depth_mm: float = 0.0
    depth_interval_mm: float = 0.0
    deepest_point: tuple[float, ...] | None = None
    area_mm2: float = 0.0
    sure_area_mm2: float = 0.0
    volume_mm3: float = 0.0
    volume_interval_mm3: float = 0.0

    @property
    def volume_range(self) -> dict[str, float]:
        """As summary.json has it."""
        value, interval = self.volume_mm3, self.volume_interval_mm3
        return {"value": value, "low": max(value - interval, 0.0), "high": value + interval}


def amount_of(
    posterior: Posterior, gaps_mm: Floats, volume_mm3: float, deepest: tuple[float, Floats], hidden: Mask
) -> Amount:
    """`gaps_mm` are positive at the mean's vertices that bound this volume. `deepest` is a depth and its point."""
    if not (where := gaps_mm > 0).any():
        return Amount()
    mean, sd_mm, (depth, point) = posterior.mean, distance_sd(posterior), deepest
    return Amount(
        depth_mm=depth,
        depth_interval_mm=float(SDS_95 * sd_mm[where][cKDTree(mean.vertices[where]).query(point)[1]]),
        deepest_point=tuple(point.tolist()),
        area_mm2=float(mean.vertex_areas[where].sum()),
        sure_area_mm2=float(mean.vertex_areas[gaps_mm > SDS_95 * sd_mm].sum()),
        volume_mm3=volume_mm3,
        volume_interval_mm3=SDS_95 * _volume_sd(posterior, where, hidden),
    )


def _volume_sd(posterior: Posterior, where: Mask, hidden: Mask) -> float:
    """The seat is known, so the volume varies as the free face moves: by the covariance, or the left-out errors.

    Over a `hidden` surface the face also errs as a whole, with the choice of what still is native.
    """
    mean = posterior.mean
    lifted = np.hstack([mean.vertices, np.sqrt(mean.vertex_areas[where].sum() / _MOST_SITES) * mean.normals])[where]
    sites = spread_subset(lifted, _MOST_SITES)
    areas = np.bincount(cKDTree(lifted[sites]).query(lifted)[1], mean.vertex_areas[where], len(sites))
    sites = np.flatnonzero(where)[sites]
    variance = float(areas @ posterior.covariance(Places.at_vertices(sites), mean.normals[sites]) @ areas)
    if (errors := left_out_errors(posterior, sites)) is not None:
        variance = max(variance, float(np.mean((areas @ errors) ** 2)))
    shared = Defects.shared_error * (mean.vertex_areas * posterior.normal_sd)[where & hidden].sum()
    return float(np.sqrt(max(variance, 0) + shared**2))
