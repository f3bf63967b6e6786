"""Long bones that have healed crooked, made without the library's own account of such a motion."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from PosteriorShapeModelLib.geometry.surface import Surface


@dataclass(frozen=True)
class Malunion:
    """`point` is the middle of the break, and `moved` the 4×4 motion of the part that the axis points to."""

    surface: Surface
    point: np.ndarray
    moved: np.ndarray


def healed(
    bone, axis, share, *, bend=0.0, towards=None, twist=0.0, shortening=0.0, shift=0.0, callus=3.0, reach=30.0, rng=None
):
    """Broken at a `share` of the length along `axis`. Angles are in degrees, and lengths in mm.

    The part beyond is twisted, bent `towards` a direction, shortened and moved by the vector `shift`. The motion sets
    in over `reach`, and the callus, lopsided and lumpy, extends as far to either side.
    """
    rng, heights = rng or np.random.default_rng(0), bone.vertices @ axis
    beyond = heights - heights.min() - share * np.ptp(heights)
    point = np.average(bone.vertices, axis=0, weights=bone.vertex_areas * np.exp(-((beyond / 10) ** 2)))
    point = point + (heights.min() + share * np.ptp(heights) - point @ axis) * axis
    about = np.cross(axis, rng.standard_normal(3) if towards is None else towards)
    turns = np.radians(bend) * about / np.linalg.norm(about), np.radians(twist) * axis

    waves = np.cos(bone.vertices @ rng.normal(0, 0.1, (3, 8)) + rng.uniform(0, 7, 8)).sum(axis=1) / 2
    lopsided = bone.normals @ Rotation.random(random_state=rng).as_matrix()[0]
    thickness = callus * np.cos(np.pi / 2 * (beyond / (reach + shortening / 2)).clip(-1, 1)) ** 2
    vertices = bone.vertices + (thickness * (1 + 0.5 * lopsided + 0.25 * waves).clip(0))[:, None] * bone.normals

    ramp = (beyond / (reach + 1.5 * shortening) + 0.5).clip(0, 1)[:, None]
    ramp, move = ramp**2 * (3 - 2 * ramp), shift - shortening * axis
    vertices = (Rotation.from_rotvec(ramp * turns[0]) * Rotation.from_rotvec(ramp * turns[1])).apply(vertices - point)
    moved = np.eye(4)
    moved[:3, :3] = (Rotation.from_rotvec(turns[0]) * Rotation.from_rotvec(turns[1])).as_matrix()
    moved[:3, 3] = point + move - moved[:3, :3] @ point
    return Malunion(bone.with_vertices(vertices + point + ramp * move), point, moved)
