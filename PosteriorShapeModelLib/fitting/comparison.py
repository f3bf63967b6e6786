"""How far a patient's surface lies from a fitted shape, vertex by vertex."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, Mask, dot_rows, norm_rows
from ..geometry.surface import Surface
from ..model.posterior import Posterior

_STEPS = 4
_LEAST_AGREEMENT = 0.25
_MISS = 0.002  # of the square root of the shape's area


@dataclass(frozen=True, eq=False)
class Heights:
    """Along each vertex's normal, positive where the patient has more bone; 0 where not `measured`."""

    mm: Floats
    measured: Mask


def point_arrays(posterior: Posterior, heights: Heights, predicted: Mask) -> dict[str, Floats]:
    """What every result of a surface carries beside NormalSD."""
    return {"Distance": heights.mm, "ZScore": heights.mm / distance_sd(posterior), "Predicted": predicted}


def heights_over(shape: Surface, patient: Surface, reach_mm: float) -> Heights:
    """Follow each normal, either way, to where it meets the patient's surface facing the same way."""
    heights, measured = np.zeros(len(shape.vertices)), np.zeros(len(shape.vertices), dtype=bool)
    miss = _MISS * np.sqrt(shape.area)
    low, high = patient.vertices.min(axis=0) - reach_mm, patient.vertices.max(axis=0) + reach_mm
    open_ = np.flatnonzero(((shape.vertices > low) & (shape.vertices < high)).all(axis=1))
    for _ in range(_STEPS + 1):
        normals = shape.normals[open_]
        found = patient.closest(shape.vertices[open_] + heights[open_, None] * normals, 3)
        offsets, facing = found.points - shape.vertices[open_], patient.normals_at(found.places)
        along, agreement = dot_rows(offsets, normals), dot_rows(facing, normals)
        arrived = norm_rows(offsets - along[:, None] * normals) < miss
        measured[open_] = arrived & (agreement > 0) & (np.abs(along) < reach_mm)
        heights[open_] = dot_rows(offsets, facing) / np.maximum(agreement, _LEAST_AGREEMENT)
        heights[open_[arrived]] = along[arrived]
        open_ = open_[~arrived & (agreement > 0) & (found.distances < reach_mm)]
    return Heights(np.where(measured, heights, 0), measured)


def distance_sd(posterior: Posterior) -> Floats:
    """At each vertex, the SD in mm of a height if the patient is as the model expects: the shape's and the scan's."""
    noise = posterior.fit.residuals.get("points")
    return np.hypot(posterior.normal_sd, noise.sd_mm if noise else 0.0)
