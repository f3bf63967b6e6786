"""A z-buffer in numpy: pictures of surfaces, points and arrows with no display, GPU or OpenGL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats, norm_rows, unit_rows
from ..geometry.raster import covered_pixels
from ..geometry.surface import Surface
from .views import View

Colour = str | ArrayLike
"""Six hexadecimal digits such as "#2e8b57", or RGB from 0 to 1 for each vertex, point or arrow."""

BONE = "#e6dcc6"
GIVEN = "#2f9e5b"
PREDICTED = "#d9483b"
ACCENT = "#2563a8"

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
    image = np.ones((shape[0] * shape[1], 3), dtype=np.float32)
    nearest = np.full(len(image), -np.inf)
    for layer in sorted(layers, key=lambda layer: -layer.opacity):
        x, y, depth = view.axes @ layer.surface.vertices.T
        on_screen = np.column_stack([window[1, 1] - y, x - window[0, 0]]) * scale - 0.5
        triangles = layer.surface.triangles
        front = np.full(len(image), -1)
        front_weights = np.empty((len(image), 3), dtype=np.float32)
        reached = nearest if layer.opacity >= 1 else nearest.copy()
        for triangle, pixel, weights in covered_pixels(on_screen[triangles], shape):
            depths = np.einsum("nk,nk->n", weights, depth[triangles[triangle]])
            np.maximum.at(reached, pixel, depths)
            won = depths == reached[pixel]
            front[pixel[won]], front_weights[pixel[won]] = triangle[won], weights[won]
        seen = np.flatnonzero(front >= 0)
        looks = np.column_stack([layer.surface.normals @ view.axes.T, _rgb(layer.colour, len(depth))])
        blended = np.einsum("nk,nkd->nd", front_weights[seen], looks.astype(np.float32)[triangles[front[seen]]])
        image[seen] += layer.opacity * (_lit(blended[:, 3:], unit_rows(blended[:, :3])) - image[seen])
    blocks = image.reshape(rows, _OVERSAMPLING, columns, _OVERSAMPLING, 3)
    return (blocks.sum(axis=1).sum(axis=2) / _OVERSAMPLING**2).clip(0, 1)


def _lit(colours: Floats, normals: Floats) -> Floats:
    """Both sides are lit, so that open and inside-out surfaces show too."""
    normals = normals * np.copysign(1, normals[:, 2:])
    diffuse = 0.36 + 0.44 * (normals @ _LIGHT).clip(0) + 0.24 * normals[:, 2]
    return colours * diffuse[:, None] + 0.1 * (normals @ _GLINT).clip(0)[:, None] ** 30
