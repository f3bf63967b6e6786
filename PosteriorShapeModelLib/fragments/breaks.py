"""Fracture faces that pass for bone, because they run close to where the bone's surface was."""

from __future__ import annotations

import numpy as np

from ..gaussian.conditional import Conditional
from ..geometry.arrays import Mask, dot_rows, unit_rows
from ..thresholds import OnBone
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


def sunken(scan: SampledSurface, posterior: Conditional) -> Mask:
    """The samples that lie deeper inside the shape than its uncertainty allows."""
    found = posterior.mean.closest(scan.points, 2)
    heights = dot_rows(scan.points - found.points, posterior.mean.normals_at(found.places))
    return heights < -OnBone.sunken_sds * found.places.interpolate(posterior.normal_sd)


def joined_to(scan: SampledSurface, seeds: Mask, among: Mask) -> Mask:
    """The seeds, and the samples that a path through `among` leads to from them."""
    patches = scan.patches(seeds | among)
    return np.isin(patches, patches[seeds])
