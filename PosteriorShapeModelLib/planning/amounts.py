"""How much bone is to be removed and added, and how surely."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..fragments.comparison import distance_sd, heights_over
from ..geometry.arrays import Floats, Mask, dot_rows, norm_rows
from ..geometry.connectivity import with_triangles
from ..geometry.cutting import subdivided
from ..geometry.places import Places
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior
from ..thresholds import SDS_95

_MOST_SITES = 300


@dataclass(frozen=True)
class Amount:
    """Bone on one side of the healthy surface, within the region.

    depth_mm: the greatest, at `deepest_point`, give or take `depth_interval_mm` (95 %).
    area_mm2: where the bone lies on this side at all; `sure_area_mm2`: by more than the interval.
    volume_interval_mm3: 95 %, of the volume between the surfaces over that area.
    """

    depth_mm: float = 0.0
    depth_interval_mm: float = 0.0
    deepest_point: tuple[float, ...] | None = None
    area_mm2: float = 0.0
    sure_area_mm2: float = 0.0
    volume_mm3: float = 0.0
    volume_interval_mm3: float = 0.0


def amount_of(posterior: Posterior, patient: Surface, heights_mm: Floats, where: Mask) -> Amount:
    """Of the patient's heights over the posterior mean at the vertices `where`, which all have one sign."""
    if not where.any():
        return Amount()
    mean, heights = posterior.mean, np.where(where, heights_mm, 0)
    deepest, areas = int(np.abs(heights).argmax()), mean.vertex_areas
    (depth, point), sd_mm = _peak(mean, patient, deepest, heights[deepest]), distance_sd(posterior)
    return Amount(
        depth_mm=depth,
        depth_interval_mm=float(SDS_95 * sd_mm[deepest]),
        deepest_point=tuple(point.tolist()),
        area_mm2=float(areas[where].sum()),
        sure_area_mm2=float(areas[np.abs(heights) > SDS_95 * sd_mm].sum()),
        volume_mm3=abs(swept_volume(mean, heights[:, None] * mean.normals)),
        volume_interval_mm3=SDS_95 * _volume_sd(posterior, where),
    )


def _peak(mean: Surface, patient: Surface, vertex: int, height: float) -> tuple[float, Floats]:
    """The greatest depth and its point among the triangles around a vertex, since a peak seldom lies on one."""
    around = mean.triangles[(mean.triangles == vertex).any(axis=1)]
    fine = subdivided(subdivided(with_triangles(mean, mean.triangles[np.isin(mean.triangles, around).any(axis=1)])))
    reach = norm_rows(mean.vertices[around] - mean.vertices[vertex]).max()
    near = norm_rows(fine.vertices - mean.vertices[vertex]) < 0.6 * reach
    depths = np.append(np.sign(height) * heights_over(fine, patient, 2 * abs(height) + reach).mm * near, abs(height))
    starts, normals = (
        np.vstack([own, whole[vertex]]) for own, whole in ((fine.vertices, mean.vertices), (fine.normals, mean.normals))
    )
    best = int(depths.argmax())
    return float(depths[best]), starts[best] + np.sign(height) * depths[best] * normals[best]


def swept_volume(surface: Surface, displacements: Floats) -> float:
    """Positive outwards. Simpson's rule is exact here, so curvature counts, and the surface may be open."""
    moves = displacements[surface.triangles].mean(axis=1)
    stages = (surface.displaced(share * displacements).area_vectors for share in (0, 0.5, 1))
    return float(np.dot([dot_rows(areas, moves).sum() for areas in stages], (1, 4, 1)) / 6)


def _volume_sd(posterior: Posterior, where: Mask) -> float:
    mean = posterior.mean
    sites = np.flatnonzero(where)[spread_subset(mean.vertices[where], _MOST_SITES)]
    owners = cKDTree(mean.vertices[sites]).query(mean.vertices[where])[1]
    areas = np.bincount(owners, mean.vertex_areas[where], len(sites))
    variance = float(areas @ posterior.covariance(Places.at_vertices(sites), mean.normals[sites]) @ areas)
    return float(np.sqrt(max(variance, 0)))
