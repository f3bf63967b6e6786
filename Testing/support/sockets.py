"""Synthetic blocks with a socket, and a model of them."""

from functools import cache

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.fields import grid_around, inside_of, level_surface
from PosteriorShapeModelLib.geometry.remeshing import remesh

CENTRE, RADIUS_MM = np.array([12.0, 6.0, 34.0]), 22.0


def centres_of(grid):
    return grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))


def _template():
    grid = grid_around(np.vstack([np.diag([95.0, 70, 55]), -np.diag([95.0, 70, 55])]), 3.0, 3.0, 1e6)
    x, y, z = np.moveaxis(points := centres_of(grid), -1, 0)
    block = 40 * (1 - np.sqrt((x / 85) ** 2 + ((y - x**2 / 400) / (52 + x / 6)) ** 2 + ((z - x * y / 300) / 40) ** 2))
    hollow = np.linalg.norm(points - CENTRE, axis=-1) - RADIUS_MM
    return remesh(level_surface(grid, -2 * np.logaddexp(-block / 2, -hollow / 2)), 1200)


@cache
def socket_example():
    """A model of 14 blocks, which differ by smooth waves; and one more."""
    template, rng = _template(), np.random.default_rng(0)
    waves = np.sin(template.vertices @ rng.normal(0, 0.025, (15, 3, 30)) + rng.uniform(0, 7, (15, 1, 30)))
    shapes = template.vertices + waves @ rng.normal(0, 0.25, (15, 30, 3))
    return psm.train_model(shapes[1:], template.triangles), template.with_vertices(shapes[0])


def worn(block, travel_mm):
    """The block as a label map gives it, less the path of its ball; and the volume lost."""
    grid = grid_around(block.vertices, 1.6, 4.0, 1e7)
    inside, offsets, travel = inside_of(block, grid), centres_of(grid) - CENTRE, np.array(travel_mm, dtype=float)
    along = (offsets @ travel / (travel @ travel)).clip(0, 1)
    lost = inside & (np.linalg.norm(offsets - along[..., None] * travel, axis=-1) < RADIUS_MM)
    return psm.surface_of(grid.with_voxels(inside & ~lost)), lost.sum() * 1.6**3
