"""Finding how a scan lies, with or without landmarks."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.arrays import Floats, norm_rows
from ..geometry.cleaning import holes_filled
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from .matching import Samples, extent, moved_onto, near_rim
from .registration import COARSE, deform
from .template import Template

# For each round of the search: the points of the scan, the steps, and the share of starts kept.
_ROUNDS = ((40, 3, 0.3), (100, 8, 1.0))
_FINALISTS = 3
_LANDMARK_SAY = 0.03  # enough to settle the pose of a symmetric object, too little to overrule the surface
_TURN = 0.06  # of the extent


def place(
    template: Template, scan: Surface, samples: Samples, landmarks: Mapping[str, Floats], *, posed: bool = False
) -> tuple[Floats, float]:
    """The template's vertices, posed and coarsely fitted to the scan, and the misfit over the extent.

    A `posed` scan already lies about where the template does.
    """
    shared = {name: position for name, position in landmarks.items() if name in template.landmarks}
    if posed:
        starts = [template.surface.vertices + shift for shift in (0, scan.centroid - template.surface.centroid)]
    else:
        starts = _from_landmarks(template, shared) + _search(template, scan, samples)

    def cost(vertices: Floats, misfit: float) -> float:
        misses = [np.linalg.norm(template.landmarks[name].interpolate(vertices) - shared[name]) for name in shared]
        return misfit + _LANDMARK_SAY * float(np.median(misses or 0))

    vertices, misfit = min(
        (deform(template, start, samples, COARSE, shared) for start in starts), key=lambda fit: cost(*fit)
    )
    return vertices, misfit / extent(scan)


def _from_landmarks(template: Template, shared: Mapping[str, Floats]) -> list[Floats]:
    if len(shared) < 3:
        return []
    own = np.vstack([template.surface.positions_at(template.landmarks[name]) for name in shared])
    if np.linalg.svd(own - own.mean(axis=0), compute_uv=False)[1] < 0.1 * template.surface.size:
        return []
    return [moved_onto(template.surface.vertices, own, np.array(list(shared.values())))]


def _search(template: Template, scan: Surface, samples: Samples) -> list[Floats]:
    """Iterate closest points from many turns of the principal axes, and keep the best distinct ends."""
    surface, probes = template.surface, template.probes[:800]
    on_rim = near_rim(surface, surface.vertices[probes], extent(surface) / np.sqrt(len(probes)))
    own = Samples(surface.vertices[probes], surface.normals[probes], on_rim, _TURN * extent(surface))
    # The size of a cut object says little of the whole's.
    cut = surface.boundary.any() or holes_filled(scan).boundary.any()
    scale = 1.0 if cut else surface.size / scan.size
    chosen = spread_subset(samples.points[:1500], _ROUNDS[-1][0])
    points, normals = scale * (samples.points[chosen] - scan.centroid), samples.normals[chosen]

    axes = _principal_axes(surface)
    turns = np.vstack([Rotation.create_group(group).as_matrix() for group in "OI"])
    rotations = axes @ turns @ _principal_axes(scan).T
    shifts = np.tile(surface.centroid, (len(rotations), 1))
    if cut:
        along, own_along = points @ (axes[:, 0] @ rotations).T, (own.points - surface.centroid) @ axes[:, 0]
        flush = [end(own_along) - end(along, axis=0) for end in (np.min, np.max)]
        shifts = np.vstack([shifts, *(shifts + np.outer(offset, axes[:, 0]) for offset in flush)])
        rotations = np.tile(rotations, (3, 1, 1))
    for count, steps, share in _ROUNDS:
        for _ in range(steps):
            rotations, shifts, costs = _step(own, points[:count], normals[:count], rotations, shifts)
        best = np.argsort(costs, kind="stable")[: int(share * len(costs))]
        rotations, shifts, costs = rotations[best], shifts[best], costs[best]

    starts: list[Floats] = []
    for rotation, shift in zip(*(a[costs <= 1.4 * costs[0]] for a in (rotations, shifts)), strict=True):
        start = (surface.vertices - shift) @ rotation / scale + scan.centroid
        if all(norm_rows(start - other).mean() > 0.08 * extent(scan) for other in starts):
            starts.append(start)
        if len(starts) == _FINALISTS:
            break
    return starts


def _step(
    own: Samples, points: Floats, normals: Floats, rotations: Floats, shifts: Floats
) -> tuple[Floats, Floats, Floats]:
    """One step for all starts at once: their new poses, and their costs before it."""
    moved, turned = points @ rotations.mT + shifts[:, None], normals @ rotations.mT
    found, valid = (a.reshape(len(shifts), -1) for a in own.partners(*(a.reshape(-1, 3) for a in (moved, turned))))
    partners, facing = own.points[found], own.normals[found]
    gaps = np.hypot(norm_rows(partners - moved), own.turn_mm * norm_rows(facing - turned))
    costs = np.where(valid, gaps, np.minimum(gaps, own.turn_mm)).mean(axis=1)
    weights = (valid + 1e-3)[..., None] / (valid + 1e-3).sum(axis=1)[:, None, None]
    centre, partner_centre = (weights * points).sum(axis=1), (weights * partners).sum(axis=1)
    moments = (weights * (partners - partner_centre[:, None])).mT @ points
    u, _, vt = np.linalg.svd(moments + own.turn_mm**2 * (weights * facing).mT @ normals)
    u[..., 2] *= np.linalg.det(u @ vt)[:, None]
    rotations = u @ vt
    return rotations, partner_centre - np.einsum("nij,nj->ni", rotations, centre), costs


def _principal_axes(surface: Surface) -> Floats:
    """Columns of a rotation, the longest axis first, with signs that move with the surface."""
    offsets = surface.vertices - surface.centroid
    axes = np.linalg.eigh((offsets * surface.vertex_areas[:, None]).T @ offsets)[1][:, ::-1]
    axes = axes * np.where(surface.vertex_areas @ (offsets @ axes) ** 3 < 0, -1, 1)
    return axes * [1, 1, np.linalg.det(axes)]
