"""The region to predict, as vertices of the model, from the ways in which a user can mark it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..fragments.comparison import Heights
from ..gaussian.distribution import Gaussian
from ..geometry.arrays import Mask, dot_rows, norm_rows
from ..geometry.cleaning import clean
from ..geometry.connectivity import patches
from ..geometry.enclosed import enclosed_by
from ..geometry.surface import Surface
from .abnormality import UnusualPlace

Region = str | Surface | ArrayLike
"""On the model: a stored name, a mask or vertex numbers. On the patient: a closed curve's n×3 points, or a surface."""

_TOUCHING = 0.004  # of the model's extent
_MARGIN = 1.4  # times a finding's radius: the best pattern is often narrower than the lesion


def is_on_model(region: Region) -> bool:
    return isinstance(region, str) or (not isinstance(region, Surface) and np.ndim(region) < 2)


def mask_on(model: Gaussian, region: str | ArrayLike) -> Mask:
    mask = np.zeros(len(model.mean.vertices), dtype=bool)
    mask[model.vertices_of(region)] = True
    return mask


def carried_over(region: Region, posterior: Gaussian, heights: Heights) -> Mask:
    """The vertices of the fitted shape in the region. `heights` are the patient's over that shape."""
    mean = posterior.mean
    if not isinstance(region, Surface):
        return mask_on(posterior, region) if is_on_model(region) else enclosed_by(mean, region)
    # A segment may be painted around the bone's surface, or hold only the bone that is too much or lacking.
    prior: Any = getattr(posterior, "prior", posterior)
    segment, touching = clean(region, smallest_piece=0.02), _TOUCHING * prior.extent
    low, high = segment.vertices.min(axis=0) - touching, segment.vertices.max(axis=0) + touching
    mask = np.zeros(len(mean.vertices), dtype=bool)
    for points in (mean.vertices, mean.vertices + heights.mm[:, None] * mean.normals):
        near = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
        distances = segment.signed_distances(points[near])
        mask[near[(np.abs(distances) if segment.boundary.any() else distances) < touching]] = True
    if not mask.any():
        raise InputError("the region does not touch the bone's surface; it must be in the frame of the patient.")
    return mask


def around(finding: UnusualPlace, mean: Surface) -> Mask:
    """The patch that holds a finding with a margin, and not the far side of a thin part."""
    near = norm_rows(mean.vertices - mean.vertices[finding.vertex]) < _MARGIN * finding.radius_mm
    near &= dot_rows(mean.normals, mean.normals[finding.vertex]) > -0.3
    labels = patches(mean, near)
    return np.asarray(labels == labels[finding.vertex])
