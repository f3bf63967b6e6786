"""A recipe's landmarks and regions, carried from the marked scan to the model, and its measurements."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.description import Landmark
from ..geometry.arrays import Floats, Mask, as_points, norm_rows
from ..geometry.enclosed import enclosed_by
from ..geometry.surface import Surface
from ..measuring.definitions import with_measurements
from ..model.shape_model import Prior
from .recipe import Recipe


def with_anatomy(model: Prior, marked: Surface, recipe: Recipe) -> Prior:
    """`marked` is the model's mesh on the marked scan."""
    landmarks = {}
    for name, numbers in recipe.landmarks.items():
        place = marked.closest(as_points(numbers[:3], f"the landmark '{name}'")).places
        landmarks[name] = Landmark(place, float((*numbers[3:], recipe.scatter_mm)[0]))
    model = model.with_description(landmarks=landmarks)
    for name, conditions in recipe.regions.items():
        with blaming(f"the region '{name}'"):
            masks = [_meeting(key, value, marked, model) for key, value in conditions.items()]
            model = model.with_region(name, np.all(masks, axis=0))
    return with_measurements(model, recipe.measurements)


def _meeting(condition: str, value: Any, marked: Surface, model: Prior) -> Mask:
    vertices = marked.vertices
    match condition, value:
        case "outline", list():
            # Followed on the mean, whose triangles are even.
            return enclosed_by(model.mean, model.mean.positions_at(marked.closest(as_points(value)).places))
        case "near", {"line": list(line), "mm": int(reach) | float(reach)}:
            return _distances_from(as_points(line), vertices) < reach
        case "between", [first, second]:
            start, end = as_points([first, second])
            return np.asarray(((vertices - start) @ (end - start) > 0) & ((vertices - end) @ (end - start) < 0))
        case "inside" | "outside", str(region):
            return np.isin(np.arange(len(vertices)), model.vertices_of(region), invert=condition == "outside")
    raise InputError(f"'{condition}' is unknown or of the wrong form; give outline, near, between, inside or outside.")


def _distances_from(line: Floats, points: Floats) -> Floats:
    """From a polyline, or from its only point."""
    steps, offsets = np.diff(line, axis=0, append=line[-1:]), points[:, None] - line
    shares = ((offsets * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=1), 1e-12)).clip(0, 1)
    return norm_rows(offsets - shares[..., None] * steps).min(axis=1)
