"""How far a patient's surface lies from a fitted shape, vertex by vertex."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows
from ..geometry.connectivity import averaging
from ..geometry.surface import Surface
from ..model.shape_model import Posterior

_REACH = 0.06  # of the model's extent
_STEPS = 5
_LEAST_AGREEMENT = 0.25
_MISS = 0.002  # of the square root of the shape's area
_NEAR_MISS = 4
_BLEND = 0.02  # of the square root of the area


@dataclass(frozen=True, eq=False)
class Heights:
    """Along each vertex's normal, positive where the patient has more bone; 0 where not `measured`."""

    mm: Floats
    measured: Mask


def reach_of(prior: Population) -> float:
    """The farthest in mm that a patient's surface is looked for from a fitted shape."""
    return _REACH * prior.extent


def point_arrays(posterior: Posterior, heights: Heights, predicted: Mask) -> dict[str, Floats]:
    """What every result of a surface carries beside NormalSD."""
    return {"Distance": heights.mm, "ZScore": heights.mm / distance_sd(posterior), "Predicted": predicted}


def heights_over(shape: Surface, patient: Surface, reach_mm: float, only: Integers | None = None) -> Heights:
    """Follow each normal, either way, to where it meets the patient's surface facing the same way."""
    miss = _MISS * np.sqrt(shape.area)
    heights, tried = np.zeros((2, len(shape.vertices)))
    misses = np.full(len(heights), _NEAR_MISS * miss)
    low, high = patient.vertices.min(axis=0) - reach_mm, patient.vertices.max(axis=0) + reach_mm
    open_ = np.flatnonzero(((shape.vertices > low) & (shape.vertices < high)).all(axis=1))
    open_ = open_ if only is None else np.intersect1d(open_, only)
    for _ in range(_STEPS):
        normals = shape.normals[open_]
        found = patient.closest(shape.vertices[open_] + tried[open_, None] * normals, 3)
        offsets, facing = found.points - shape.vertices[open_], patient.normals_at(found.places)
        along, agreement = dot_rows(offsets, normals), dot_rows(facing, normals)
        sideways = norm_rows(offsets - along[:, None] * normals)
        # On a steep spur the steps may never arrive, and the nearest miss will do. Past an edge it will not.
        near = (sideways < miss) | ~patient.boundary[found.places.corners].any(axis=1)
        better = near & (sideways < misses[open_]) & (agreement > 0) & (np.abs(along) < reach_mm)
        heights[open_[better]], misses[open_[better]] = along[better], sideways[better]
        tried[open_] = dot_rows(offsets, facing) / np.maximum(agreement, _LEAST_AGREEMENT)
        open_ = open_[(sideways >= miss) & (agreement > 0) & (found.distances < reach_mm)]
    return Heights(heights, misses < _NEAR_MISS * miss)


def edge_mm(surface: Surface) -> float:
    return float(np.sqrt(2.3 * surface.area / len(surface.triangles)))


def carried_on(shape: Surface, heights: Floats, known: Mask) -> Floats:
    """The known heights, fading out over the other vertices as a stretched membrane would."""
    fading = (edge_mm(shape) / (_BLEND * np.sqrt(shape.area))) ** 2 / 4
    rows = (sparse.identity(len(known)) * (1 + fading) - averaging(shape)).tocsr()[~known]
    result = np.where(known, heights, 0)
    if rows.shape[0]:
        result[~known] = spsolve(rows[:, ~known].tocsc(), -rows @ result)
    return result


def distance_sd(posterior: Posterior) -> Floats:
    """At each vertex, the SD in mm of a height if the patient is as the model expects: the shape's and the scan's."""
    noise = posterior.fit.residuals.get("points")
    return np.hypot(posterior.normal_sd, noise.sd_mm if noise else 0.0)
