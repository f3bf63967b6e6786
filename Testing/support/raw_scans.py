"""Small synthetic scans with known truth, and ways to spoil them."""

from functools import cache

import numpy as np

from PosteriorShapeModelLib.geometry.cutting import clipped, closed
from PosteriorShapeModelLib.geometry.sampling import grid_around
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import surface_of
from PosteriorShapeModelLib.training.synthetic import synthetic_femora


@cache
def femora():
    """Seven bones in true correspondence, and a scan of each in its own pose and meshing."""
    rng = np.random.default_rng(3)
    bones = synthetic_femora(7, rng, vertices=800)
    return bones, [bone.as_scan(rng, edge_mm=5.0) for bone in bones]


def distal_part(scan, length_mm, *, capped):
    heights = scan.pose.inverse(scan.surface.vertices)[:, 2]
    part = clipped(scan.surface, heights.min() + length_mm - heights)
    return closed(part) if capped else part


def torus(around=60, across=24, radius=30.0, tube=10.0):
    u, v = (grid.ravel() for grid in np.mgrid[:around, :across])
    ring = radius + tube * np.cos(2 * np.pi * v / across)
    turn = 2 * np.pi * u / around
    vertices = np.column_stack([ring * np.cos(turn), ring * np.sin(turn), tube * np.sin(2 * np.pi * v / across)])
    a, b, c, d = ((u + du) % around * across + (v + dv) % across for du, dv in ((0, 0), (1, 0), (1, 1), (0, 1)))
    return Surface(vertices, np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])]))


def perforated_shell(stretch=1.0, voxel_mm=0.25):
    """An egg of 20 mm with a wall of 0.5 mm, and twelve windows in its upper half."""
    grid = grid_around(np.array([[-6.0, -7, -11], [6, 7, 11]]) * max(stretch, 1), voxel_mm, 1.0)
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) / (1, 1, stretch)
    scaled = points / (5, 6.5, 10) * (1 + np.abs(points[..., 2:] + 10) / 60)
    radii = np.linalg.norm(scaled, axis=-1)
    depths = (radii - 1) / np.linalg.norm(np.gradient(radii, voxel_mm), axis=0).clip(1e-3)
    turns, heights = 2.4 * np.arange(12), np.linspace(0.1, 0.85, 12)
    windows = np.column_stack([np.sqrt(1 - heights**2) * [np.cos(turns), np.sin(turns)][k] for k in (0, 1)] + [heights])
    return surface_of(grid.with_voxels((np.abs(depths) < 0.25) & ((scaled @ windows.T).max(axis=-1) < 0.99 * radii)))


def as_soup(surface, rng):
    """Loose triangles in any order, a third of them flipped, with some repeated and some without area."""
    corners = rng.permutation(surface.vertices[surface.triangles])
    flipped = rng.random(len(corners)) < 1 / 3
    corners[flipped] = corners[flipped, ::-1]
    corners = np.vstack([corners, corners[:20], corners[20:40, [0, 0, 1]]])
    return Surface(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
