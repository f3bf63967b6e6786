"""The region to predict, as vertices of the model, from the ways in which a user can mark it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..fragments.comparison import Heights
from ..fragments.marks import as_segment, touched_by
from ..gaussian.distribution import Gaussian
from ..geometry.arrays import Mask, dot_rows, norm_rows
from ..geometry.connectivity import patches
from ..geometry.enclosed import enclosed_by
from ..geometry.surface import Surface
from ..thresholds import Marks
from .abnormality import UnusualPlace

Region = str | Surface | ArrayLike
"""On the model: a stored name, a mask or vertex numbers. On the patient: a closed curve's n×3 points, or a surface."""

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
    segment, touching = as_segment(region), Marks.touching * prior.extent
    on_patient = mean.vertices + heights.mm[:, None] * mean.normals
    mask = touched_by(segment, mean.vertices, touching) | touched_by(segment, on_patient, touching)
    if not mask.any():
        raise InputError("the region does not touch the bone's surface; it must be in the frame of the patient.")
    return mask


def around(finding: UnusualPlace, mean: Surface) -> Mask:
    """The patch that holds a finding with a margin, and not the far side of a thin part."""
    near = norm_rows(mean.vertices - mean.vertices[finding.vertex]) < _MARGIN * finding.radius_mm
    near &= dot_rows(mean.normals, mean.normals[finding.vertex]) > -0.3
    labels = patches(mean, near)
    return np.asarray(labels == labels[finding.vertex])
