"""Whole bones made into fragments and diseased bones, as scanners and accidents leave them."""

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from PosteriorShapeModelLib.geometry.cutting import clipped
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise, surface_of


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

    def label_map(self, spacing=(1.0, 1.0, 3.0)):
        """With the slices across the axis, and the scan ending where the slab does."""
        across = np.linalg.svd(self.axis[None])[2][1:]
        axes = np.array([across[0], np.cross(self.axis, across[0]), self.axis])
        along = self.surface.vertices @ axes.T
        low, high = along.min(axis=0) - 3.3 * np.array(spacing), along.max(axis=0) + 3.3 * np.array(spacing)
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
