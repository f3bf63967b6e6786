"""A z-buffer in numpy: pictures of surfaces, points and arrows with no display, GPU or OpenGL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats, Integers, norm_rows, unit_rows
from ..geometry.raster import covered_pixels
from ..geometry.surface import Surface
from .views import View

Colour = str | ArrayLike
"""Six hexadecimal digits such as "#2e8b57", or RGB from 0 to 1 for each vertex, point or arrow."""

BONE = "#e6dcc6"
GIVEN = "#2f9e5b"
PREDICTED = "#d9483b"
ACCENT = "#2563a8"
TO_ADD, TO_REMOVE = "#4a8fdc", PREDICTED  # of every solid, and as in the map of distances
NOT_SEEN = (0.42, 0.45, 0.48)

_OVERSAMPLING = 2
_MARGIN = 0.04
_LIGHT = unit_rows(np.array([-0.4, 0.5, 0.8]))
_GLINT = unit_rows(_LIGHT + (0, 0, 1))


@dataclass(frozen=True, eq=False)
class Layer:
    """A surface to draw. One with an `opacity` below 1 tints what lies behind it."""

    surface: Surface
    colour: Colour = BONE
    opacity: float = 1.0


def balls(centres: ArrayLike, radius: float, colour: Colour = GIVEN) -> Layer:
    """A ball at each point; a radius of about 0.02 × the surface's size suits landmarks."""
    points = np.reshape(centres, (-1, 3)).astype(float)
    angles = np.linspace(0, np.pi, 7)
    profile = np.column_stack([np.sin(angles), -np.cos(angles)]) * radius
    return _lathed(points, np.tile((0.0, 0, 1), (len(points), 1)), np.tile(profile, (len(points), 1, 1)), colour)


def arrows(starts: ArrayLike, vectors: ArrayLike, radius: float, colour: Colour = ACCENT) -> Layer:
    """An arrow from each start along its vector, with a shaft of the given radius."""
    steps = np.reshape(vectors, (-1, 3)).astype(float)
    lengths = norm_rows(steps)
    head = np.minimum(6 * radius, 0.6 * lengths)
    radii = np.outer(head / 6, (0, 1, 1, 2.6, 2.6, 0))
    heights = np.outer(lengths, (0, 0, 1, 1, 1, 1)) - np.outer(head, (0, 0, 1, 1, 0.99, 0))
    return _lathed(np.reshape(starts, (-1, 3)), unit_rows(steps), np.stack([radii, heights], axis=-1), colour)


def _lathed(origins: Floats, axes: Floats, profiles: Floats, colour: Colour, sides: int = 10) -> Layer:
    """One solid of revolution at each origin; `profiles` is n × rings × (radius, height)."""
    count, rings = profiles.shape[:2]
    across = unit_rows(np.cross(axes, np.eye(3)[np.abs(axes).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    circles = np.cos(angles) * across[:, None] + np.sin(angles) * np.cross(axes, across)[:, None]
    centres = origins[:, None] + profiles[..., 1:] * axes[:, None]
    vertices = centres[:, :, None] + profiles[..., :1, None] * circles[:, None]
    here = np.arange(count * rings * sides).reshape(count, rings, sides)
    beside = np.roll(here, -1, axis=2)
    quads = np.stack([here[:, :-1], beside[:, :-1], beside[:, 1:], here[:, 1:]], axis=-1)
    surface = Surface(vertices.reshape(-1, 3), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    return Layer(surface, np.repeat(_rgb(colour, count), rings * sides, axis=0))


def _rgb(colour: Colour, count: int) -> Floats:
    if isinstance(colour, str):  # not through matplotlib, since the panel renders in a Slicer that has none
        colour = np.frombuffer(bytes.fromhex(colour.removeprefix("#")), np.uint8) / 255
    return np.broadcast_to(np.asarray(colour, dtype=np.float32)[..., :3], (count, 3))


def window_around(points: Floats, view: View) -> Floats:
    """(left, bottom) and (right, top), in the view's millimetres, of a window with a margin."""
    projected = points @ view.axes[:2].T
    low, high = projected.min(axis=0), projected.max(axis=0)
    margin = _MARGIN * max((high - low).max(), 1e-9)
    return np.array([low - margin, high + margin])


def render(layers: Sequence[Layer], view: View, window: Floats, pixels_per_mm: float) -> Floats:
    """Rows × columns × RGB from 0 to 1 on white, showing the `window` (see `window_around`)."""
    columns, rows = np.maximum(np.round((window[1] - window[0]) * pixels_per_mm), 1).astype(int)
    shape = rows * _OVERSAMPLING, columns * _OVERSAMPLING
    scale = np.array(shape) / (window[1] - window[0])[::-1]
    # Channels and corners come first in every array, so that each operation runs along memory.
    image = np.ones((3, shape[0] * shape[1]), dtype=np.float32)
    nearest = np.full(image.shape[1], -np.inf)
    for layer in sorted(layers, key=lambda layer: -layer.opacity):
        x, y, depth = view.axes @ layer.surface.vertices.T
        on_screen = np.column_stack([window[1, 1] - y, x - window[0, 0]]) * scale - 0.5
        reached = nearest if layer.opacity >= 1 else nearest.copy()
        seen, corners, weights = _in_front(on_screen, depth, layer.surface.triangles, shape, reached)
        looks = np.vstack([view.axes @ layer.surface.normals.T, _rgb(layer.colour, len(depth)).T], dtype=np.float32)
        blended = np.einsum("kn,dkn->dn", weights, looks.take(corners, axis=1))
        for channel, lit in zip(image, _lit(blended[3:], blended[:3]), strict=True):
            channel[seen] = layer.opacity * lit + (1 - layer.opacity) * channel[seen]
    fine = image.reshape(3, *shape)
    total = sum(fine[:, row::_OVERSAMPLING, column::_OVERSAMPLING] for row, column in np.ndindex(2 * (_OVERSAMPLING,)))
    return np.clip(total / _OVERSAMPLING**2, 0, 1).transpose(1, 2, 0)


def _in_front(
    on_screen: Floats, depth: Floats, triangles: Integers, shape: tuple[int, int], reached: Floats
) -> tuple[Integers, Integers, Floats]:
    """The n pixels where the triangles come nearer than `reached`, which is updated, with 3×n vertices and weights."""
    corners = np.ascontiguousarray(triangles.T)
    depth_at_corners, front = depth.take(corners), np.full(len(reached), -1, dtype=np.int32)
    front_weights = np.empty((3, len(reached)), dtype=np.float32)
    for triangle, pixel, weights in covered_pixels(on_screen.take(triangles, axis=0), shape):
        depths = np.einsum("kn,kn->n", weights.T, depth_at_corners.take(triangle, axis=1))
        np.maximum.at(reached, pixel, depths)
        won = np.flatnonzero(depths == reached.take(pixel))
        front[pixel := pixel.take(won)] = triangle.take(won)
        for kept, own in zip(front_weights, weights.T, strict=True):
            kept[pixel] = own.take(won)
    seen = np.flatnonzero(front >= 0)
    return seen, corners.take(front.take(seen), axis=1), front_weights.take(seen, axis=1)


def _lit(colours: Floats, normals: Floats) -> Floats:
    """Of 3×n colours and normals of any length. Both sides are lit, so that open and inside-out surfaces show too."""
    lengths = np.copysign(np.maximum(norm_rows(normals.T), 1e-20), normals[2])
    to_light, to_glint, to_viewer = np.array([_LIGHT, _GLINT, (0, 0, 1)], dtype=np.float32) @ normals / lengths
    diffuse = 0.36 + 0.44 * to_light.clip(0) + 0.24 * to_viewer
    return colours * diffuse + 0.1 * to_glint.clip(0.1) ** 30
