"""Fracture faces that pass for bone, because they run close to where the bone's surface was."""

from __future__ import annotations

import numpy as np

from ..gaussian.conditional import Conditional
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Mask, dot_rows, unit_rows
from ..thresholds import OnBone
from .anatomy import Anatomy
from .samples import SampledSurface

_RINGS_AROUND_A_BREAK = 3
_SMALLEST_BREAK = 0.02  # of the samples
_ROUGHNESSES_FROM_THE_PLANE = 2.5
_LEAST_AGREEMENT = 0.3  # of the normals


def in_doubt(scan: SampledSurface, broken: Mask) -> Mask:
    """A margin around each break, and all that carries on from it in its plane, facing its way."""
    doubted, patches = scan.grown(broken, _RINGS_AROUND_A_BREAK), scan.patches(broken)
    for label in np.flatnonzero(np.bincount(patches) > _SMALLEST_BREAK * len(patches)):
        face = patches == label
        facing = unit_rows(scan.normals[face].mean(axis=0))
        heights = (scan.points - scan.points[face].mean(axis=0)) @ facing
        in_plane = np.abs(heights) < _ROUGHNESSES_FROM_THE_PLANE * heights[face].std() + scan.spacing
        doubted |= scan.grown(joined_to(scan, face, in_plane & (scan.normals @ facing > _LEAST_AGREEMENT)))
    return doubted


def depths_in_sds(anatomy: Anatomy, posterior: Conditional) -> Floats:
    """How far inside the shape, which the anatomy was judged by, each sample lies."""
    return -anatomy.heights / anatomy.places.interpolate(posterior.normal_sd)


def possible_chips(scan: SampledSurface, anatomy: Anatomy, model: Population) -> Mask:
    """Patches that are rough, and flat where the model is round. A fit would follow so shallow a break."""
    around = scan.neighbours

    def smoothed(values: Floats, times: int = 3) -> Floats:
        for _ in range(times):
            values = values[around].mean(axis=1)
        return values

    def curvature(points: Floats, normals: Floats) -> Floats:
        steps = points[around] - points[:, None]
        turns = dot_rows(normals[around] - normals[:, None], steps).mean(axis=1)
        return smoothed(turns) / np.maximum(smoothed(dot_rows(steps, steps).mean(axis=1)), 1e-12)

    expected = curvature(model.mean.positions_at(anatomy.places), model.mean.normals_at(anatomy.places))
    is_flat = (expected * model.extent > OnBone.round) & (curvature(scan.points, scan.normals) < OnBone.flat * expected)
    roughness = np.sqrt(smoothed((anatomy.heights - smoothed(anatomy.heights, 1)) ** 2))
    clear = ~scan.grown(~anatomy.on_bone, _RINGS_AROUND_A_BREAK)
    is_rough = clear & (
        roughness > OnBone.rough * max(np.median(roughness[anatomy.trusted]), OnBone.smooth * model.extent)
    )
    patches = scan.patches(is_flat & is_rough)
    cores = np.bincount(patches)[patches] * scan.spacing**2 > (OnBone.smallest_chip * model.extent) ** 2
    return scan.grown(scan.grown(cores & is_flat & is_rough, 2) & is_rough, 1)


def joined_to(scan: SampledSurface, seeds: Mask, among: Mask) -> Mask:
    """The seeds, and the samples that a path through `among` leads to from them."""
    patches = scan.patches(seeds | among)
    return np.isin(patches, patches[seeds])
