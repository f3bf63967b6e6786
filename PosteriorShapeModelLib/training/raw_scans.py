"""What a model keeps of its raw scans, so that it is judged against them and not only against its own meshes."""

from __future__ import annotations

import numpy as np

from ..geometry.arrays import Floats, Integers, norm_rows
from ..geometry.rigid import fit_rigid
from ..geometry.surface import Surface
from ..model.shape_model import Prior

_POINTS = 1000
_ANCHORS = 20


def kept_of_scans(model: Prior, shapes: Floats, points: Floats) -> dict[str, Floats]:
    """Arrays for the description, from n×K×3 `points` of the scans in the frames of the model's `shapes`."""
    assert model.scores is not None
    some = _anchors(model)
    trained = model.mean.vertices[some] + np.tensordot(model.scores, model.vertex_basis[some], (1, 2))
    moved = [fit_rigid(shape[some], to)(own[:_POINTS]) for shape, to, own in zip(shapes, trained, points, strict=True)]
    return {"scan_points": np.array(moved, dtype=np.float32), "scan_frame": model.mean.vertices[some]}


def scan_points(model: Prior) -> Floats | None:
    """n×K×3 points of the scans, beside the training shapes. None if there are none, or the model was cropped."""
    points, frame = (model.description.arrays.get(key) for key in ("scan_points", "scan_frame"))
    if points is None or frame is None or model.scores is None or len(points) != len(model.scores):
        return None
    now = model.mean.vertices[_anchors(model)]
    for mirror in (False, True):  # the model may have been moved or mirrored since
        motion = fit_rigid(frame, now, mirror=mirror)
        if norm_rows(motion(frame) - now).max() < 1e-4 * model.mean.size:
            return np.array([motion(own) for own in points])
    return None


def points_by(shape: Surface, vertices: Integers, points: Floats) -> Floats:
    """Those of a scan's points that these vertices of its shape stand for: none that lie past an open edge."""
    nearest = shape.closest(points, 3).places.nearest_vertices
    return points[np.isin(nearest, vertices) & ~shape.boundary[nearest]]


def _anchors(model: Prior) -> Integers:
    return np.arange(_ANCHORS) * len(model.mean.vertices) // _ANCHORS
