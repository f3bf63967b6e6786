"""CT-like volumes rendered from femur surfaces. They are simulated: no scanner made them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.sampling import box_around, centres_of, cropped, grid_around
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise


@dataclass(frozen=True)
class SimulatedScan:
    image: Volume
    label: Volume
    socket: Volume
    surface: Surface
    landmarks: dict


def lying(points, rng):
    """The motion that lays a right femur as in a scanner, give or take ten degrees."""
    fovea, _, trochanter, medial, lateral, _ = points
    up = fovea + trochanter - medial - lateral
    back = np.cross(up, medial - lateral)
    axes = np.array([axis / np.linalg.norm(axis) for axis in (np.cross(back, up), back, up)])
    return Rigid.about(np.zeros(3), rng.normal(0, (0.05, 0.05, 0.2)), rng.normal(0, 50, 3)) @ Rigid(axes, -axes @ fovea)


def head_of(surface, fovea):
    """The centre and the radius of the sphere that fits the head."""
    points = surface.vertices[np.linalg.norm(surface.vertices - fovea, axis=1) < 32]
    *centre, rest = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1), rcond=None)[0]
    return np.array(centre), np.sqrt(rest + np.dot(centre, centre))


def simulated_scan(surface, landmarks, rng, voxel_mm=1.0):
    """`landmarks` are, in order: fovea, lesser and greater trochanter, medial and lateral condyle, notch.

    The cortex is 6 mm thick in the shaft and 0.7 mm at the head and the condyles. A socket, brighter
    than the head, lies 1.5 to 2.5 mm from it, and a tibia 3 mm below the condyles.
    """
    pose = lying(np.array(list(landmarks.values())), rng)
    surface, landmarks = surface.transformed(pose), {name: pose(point) for name, point in landmarks.items()}
    grid = grid_around(surface.vertices, voxel_mm, 22)
    # The tissues are drawn between the voxels of the result, so that its edges are not the label's steps.
    drawn = Volume(
        np.zeros(np.add(grid.shape, 1), np.float32), grid.index_to_lps @ Rigid(translation=-np.ones(3) / 2).matrix
    )

    def within(offsets_mm):
        grown = surface.displaced(np.reshape(offsets_mm, (-1, 1)) * surface.normals)
        return rasterise(grown, drawn).voxels > 0

    def texture(sd, voxels):
        coarse = rng.normal(0, sd, np.array(drawn.shape) // voxels + 1).astype(np.float32)
        for axis in range(3):
            coarse = coarse.repeat(voxels, axis)
        return coarse[tuple(map(slice, drawn.shape))]

    def ball(centre, radii, facing=(0, 0, 0)):
        box = box_around(drawn, centre[None], np.max(radii))
        offsets = centres_of(cropped(drawn, box)) - centre
        mask = np.zeros(drawn.shape, dtype=bool)
        inside = (np.linalg.norm(offsets / radii, axis=1) < 1) & (offsets @ facing >= 0)
        mask[box] = inside.reshape(mask[box].shape)
        return mask

    heights = surface.vertices[:, 2]
    shaft = np.interp((heights - heights.min()) / np.ptp(heights), (0.1, 0.35, 0.75, 0.93), (0, 1, 1, 0))
    bone, spongy = within(0), within(-0.7 - shaft * rng.uniform(4.5, 6))
    levels = (drawn.to_lps(np.outer(np.arange(drawn.shape[2]), (0, 0, 1)))[:, 2] - heights.min()) / np.ptp(heights)
    density = rng.uniform(0.7, 1.3)
    marrow = np.interp(levels, (0.1, 0.3, 0.75, 0.95), (200 * density, -40, -20, 300 * density)).astype(np.float32)
    cortex = np.interp(levels, (0.08, 0.3, 0.75, 0.95), (650, 1400, 1400, 750)).astype(np.float32)

    fovea, *_, medial, lateral, _ = landmarks.values()
    centre, radius = head_of(surface, fovea)
    gap = rng.uniform(1.5, 2.5)
    socket = ball(centre, np.full(3, radius + 14), (0.65, 0.25, 0.7)) & ~within(gap)
    plateau = np.append((medial + lateral)[:2] / 2 - (0, 20), heights.min() - 12)
    tibia = ball(plateau, np.array([42, 30, 20])) & ~within(3)

    tissue = np.where(texture(1, max(round(12 / voxel_mm), 1)) > 0.7, np.float32(-90), np.float32(45))
    trabeculae = texture(60, max(round(2 / voxel_mm), 1))
    tissue = np.where(socket | tibia, np.where(within(gap + 2.5), 900, 280 * density + trabeculae), tissue)
    tissue = np.where(bone, np.where(spongy, marrow + trabeculae, cortex * rng.uniform(0.85, 1.15)), tissue)
    voxels = ndimage.uniform_filter(tissue.astype(np.float32), 2)[1:, 1:, 1:]
    voxels = ndimage.gaussian_filter(voxels, rng.uniform(0.4, 0.8) / voxel_mm, truncate=2.5)
    voxels += rng.uniform(15, 40) * rng.standard_normal(voxels.shape, np.float32)
    image, socket = (
        grid.with_voxels(voxels.astype(np.int16)),
        grid.with_voxels(socket[1:, 1:, 1:] & socket[:-1, :-1, :-1]),
    )
    return SimulatedScan(image, rasterise(surface, grid), socket, surface, landmarks)
