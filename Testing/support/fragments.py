"""Whole bones made into fragments and diseased bones, as scanners and accidents leave them."""

from functools import cache

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.spatial import ConvexHull

from PosteriorShapeModelLib.geometry.cutting import clipped
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise, surface_of
from support.small_models import femur_example


def ball(radius_mm, count=2000):
    turns, z = np.arange(count) * np.pi * (3 - np.sqrt(5)), 1 - (2 * np.arange(count) + 1) / count
    points = np.column_stack([np.sqrt(1 - z**2) * np.cos(turns), np.sqrt(1 - z**2) * np.sin(turns), z])
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles])[:, None] < 0
    return Surface(radius_mm * points, np.where(inward, triangles[:, ::-1], triangles))


def long_axis(surface, towards):
    """The longest principal axis, pointing to the end that is nearer to the point `towards`."""
    offsets = surface.vertices - surface.centroid
    axis = np.linalg.eigh((offsets.T * surface.vertex_areas) @ offsets)[1][:, 2]
    return axis * np.sign(axis @ (towards - surface.centroid))


class Slab:
    """What lies between two shares of a surface's length along an axis."""

    def __init__(self, surface, axis, low, high):
        heights = surface.vertices @ axis
        self.surface, self.axis = surface, axis
        self.low = heights.min() + low * np.ptp(heights) if low > 0 else -np.inf
        self.high = heights.min() + high * np.ptp(heights) if high < 1 else np.inf

    def depth(self, points):
        """Positive inside the slab."""
        heights = points @ self.axis
        return np.minimum(heights - self.low, self.high - heights)

    def opened(self):
        return clipped(self.surface, self.depth(self.surface.vertices))

    def label_map(self, spacing=(1.0, 1.0, 3.0), margin=3.3):
        """With the slices across the axis, and the scan ending where the slab does. `margin` is in voxels."""
        across = np.linalg.svd(self.axis[None])[2][1:]
        axes = np.array([across[0], np.cross(self.axis, across[0]), self.axis])
        along = self.surface.vertices @ axes.T
        low, high = along.min(axis=0) - margin * np.array(spacing), along.max(axis=0) + margin * np.array(spacing)
        low[2], high[2] = max(low[2], self.low), min(high[2], self.high)
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = axes.T * spacing, (low + np.array(spacing) / 2) @ axes
        return rasterise(self.surface, Volume(np.zeros(np.round((high - low) / spacing).astype(int), bool), matrix))

    def broken(self, rng, *, voxel_mm=1.5, roughness_mm=4.0, cortex_mm=None):
        """Closed by rough fracture faces; hollow if the cortex has a thickness."""
        whole = Slab(self.surface, self.axis, 0, 1).label_map((voxel_mm,) * 3)
        inside = whole.voxels > 0
        if cortex_mm:
            inside &= distance_transform_edt(inside, voxel_mm) < cortex_mm
        ridges = gaussian_filter(rng.standard_normal(whole.shape[:2]), 1.2 * roughness_mm / voxel_mm)
        depths = self.depth(whole.to_lps(np.outer(np.arange(whole.shape[2]), (0, 0, 1))))
        return surface_of(whole.with_voxels(inside & (depths > roughness_mm * ridges[..., None] / ridges.std())))


def joined(*surfaces):
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    triangles = [surface.triangles + start for surface, start in zip(surfaces, starts, strict=False)]
    return Surface(np.vstack([surface.vertices for surface in surfaces]), np.vstack(triangles))


def with_bump(surface, centre, radius_mm, height_mm):
    """The surface pushed out, or in, by a raised cosine along the mean normal around `centre`."""
    distances = np.linalg.norm(surface.vertices - centre, axis=1)
    profile = np.cos(np.pi / 2 * np.minimum(distances / radius_mm, 1)) ** 2
    direction = (profile * surface.vertex_areas) @ surface.normals
    return surface.displaced(np.outer(height_mm * profile, direction / np.linalg.norm(direction)))


UP = np.array([0.0, 0.0, 1.0])


@cache
def unseen_femur(edge_mm=3.5):
    """The patient of `femur_example`, upright and with a meshing of its own."""
    return femur_example()[1].as_scan(np.random.default_rng(1), edge_mm=edge_mm, pose=Rigid()).surface


def trochlea_centre():
    patient = femur_example()[1]
    return patient.surface.closest(patient.surface.vertices[patient.regions["trochlea"]].mean(axis=0)).points[0]


def ring_on(surface, centre, radius_mm, count=12):
    """Points of the surface, all round a centre."""
    across = np.linalg.svd(surface.normals_at(surface.closest(centre).places))[2][1:]
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return surface.closest(centre + radius_mm * np.column_stack([np.cos(angles), np.sin(angles)]) @ across).points


def chipped(slab, near, depth_mm, rng, voxel_mm=1.0, roughness_mm=0.5):
    """The slab's label map without a chip: a rough face cuts `depth_mm` under the surface at a place.

    Also a test of which positions were on the chip, or lie just under it.
    """
    place = slab.surface.closest(near)
    around = np.linalg.norm(slab.surface.vertices - place.points, axis=1) < 10
    outwards = slab.surface.vertex_areas[around] @ slab.surface.normals[around]
    outwards /= np.linalg.norm(outwards)
    peak = (slab.surface.vertices[around] @ outwards).max()

    def depth(points):
        return np.where(
            np.linalg.norm(points - place.points, axis=1) < 22, points @ outwards - peak + depth_mm, -np.inf
        )

    grid = slab.label_map((voxel_mm,) * 3)
    inside = np.argwhere(grid.voxels)
    ridges = gaussian_filter(rng.standard_normal(grid.shape, np.float32), 2 / voxel_mm)
    lost = depth(grid.to_lps(inside)) > roughness_mm * ridges[tuple(inside.T)] / ridges.std()
    voxels = grid.voxels.copy()
    voxels[tuple(inside[lost].T)] = 0
    return surface_of(grid.with_voxels(voxels)), lambda points: depth(points) > -0.5
