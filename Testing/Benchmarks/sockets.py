"""Worn hip sockets of hip-vsd, simulated, with nothing marked and the person left out.

python Testing/Benchmarks/sockets.py [worn] [healthy] [--tuning]

The settings were chosen on the first five people, which --tuning runs. The figures are of the others.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from common import DATA, bones, kept
from scipy.spatial import cKDTree

import PosteriorShapeModelLib as psm
from support.fragments import UP, Slab

TUNED_ON = 10  # hips
DEPTHS_MM = (8, 12, 18, 25)
VOXEL_MM = 1.0
DIRECTIONS = {"upwards": (0.0, 0.0, 1.0), "inwards": (-1.0, 0.0, 0.0)}


def sphere_through(points):
    solved = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(axis=1))[0]
    return solved[:3], np.sqrt(solved[3] + solved[:3] @ solved[:3])


def on_a_sphere(points, within_mm):
    for _ in range(3):
        centre, radius = sphere_through(points)
        points = points[np.abs(np.linalg.norm(points - centre, axis=1) - radius) < within_mm]
    return points, centre, radius


@dataclass(frozen=True, eq=False)
class Hip:
    """As a right one, whose inward direction is −x, since the files are in RAS."""

    index: int

    @cached_property
    def scan(self):
        return bones("hip-vsd").scan(self.index)

    @cached_property
    def lunate(self):
        """The points of the socket that the same person's femoral head bears on."""
        data = bones("hip-vsd")
        path = DATA / "femur-vsd" / "meshes" / f"{data.names[self.index]}.ply"
        if path.exists():
            femur = psm.read_surface(path).transformed(data._side(self.index))
            top = femur.vertices[femur.vertices[:, 2] > femur.vertices[:, 2].max() - 70]
            _, centre, radius = on_a_sphere(top[self.scan.closest(top).distances < 5], 1.5)
        else:  # the other hip's socket shows where to look
            centre, radius = sphere_through(data.shapes[self.index][Hip(self.index ^ 1).lunate_vertices])
            radius -= 2
        offsets = centre - self.scan.vertices
        distances = np.linalg.norm(offsets, axis=1)
        facing = (distances < radius + 5) & ((offsets * self.scan.normals).sum(axis=1) > 0.95 * distances)
        return on_a_sphere(self.scan.vertices[facing], 1.0)[0]

    @cached_property
    def lunate_vertices(self):
        return cKDTree(self.lunate).query(bones("hip-vsd").shapes[self.index])[0] < 1.5

    def worn(self, direction, depth_mm):
        """The bone less the path of a ball of the socket's size, through a label map; and the volume lost."""

        def wear():
            grid, (centre, radius) = Slab(self.scan, UP, 0, 1).label_map((VOXEL_MM,) * 3), sphere_through(self.lunate)
            inside, along = np.argwhere(grid.voxels), np.array(DIRECTIONS[direction])
            offsets = grid.to_lps(inside) - centre
            lost = np.linalg.norm(offsets - np.outer((offsets @ along).clip(0, depth_mm), along), axis=1) < radius
            voxels = grid.voxels.copy()
            voxels[tuple(inside[lost].T)] = 0
            return psm.surface_of(grid.with_voxels(voxels)), float(lost.sum() * VOXEL_MM**3)

        return kept(f"worn-sockets/{self.index}-{direction}-{depth_mm}", wear)


@cache
def model_without(person):
    return bones("hip-vsd").model_without(2 * person)
