"""Small synthetic scans of a bent, handed body in two labels beside a neighbour, and an atlas of them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.sampling import centres_of, grid_around
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, surface_of
from PosteriorShapeModelLib.images.atlas_building import build_atlas

TRAINING = range(6)
_GRID = grid_around(np.array([[-17.0, -21, -15], [17, 21, 15]]), 1.0, 0)
_BALLS = np.array([(0, -9, 0, 6), (4.5, -9, 2, 3.8), (-1, -2, -1, 4.6), (-2, 4, 0, 4), (-1, 8, 3, 3.6), (1, 11, 5, 3)])
_TIPS = {"front": (0, (0, -1, 0)), "knob": (1, (1, 0, 0)), "belly": (2, (0, 0, -1)), "tail": (5, (0, 0.7, 0.7))}


@dataclass(frozen=True)
class Phantom:
    image: Volume
    label: Volume
    surface: Surface
    landmarks: dict


@cache
def phantom(number):
    rng = np.random.default_rng(number)
    pose = Rigid.about(np.zeros(3), rng.normal(0, 0.08, 3), rng.normal(0, 1, 3))
    balls = _BALLS * rng.normal(1, 0.04) + rng.normal(0, (0.6, 0.6, 0.6, 0.3), _BALLS.shape)
    points = pose.inverse(centres_of(_GRID))
    gaps = np.linalg.norm(points[:, None] - balls[:, :3], axis=2) - balls[:, 3]
    distances = -np.log(np.exp(-gaps).sum(axis=1))
    neighbour = (np.linalg.norm(points - (-9, 0, 3), axis=1) < 6) & (distances > 1.5)
    tissue = 100 * np.clip(0.5 - distances, 0, 1) + 160 * neighbour - 25 * (points[:, 2] < -8)
    voxels = ndimage.gaussian_filter(tissue.reshape(_GRID.shape), 0.6) + rng.normal(40, 8, _GRID.shape)
    values = (distances < 0) * np.where(points[:, 1] < balls[2, 1] - 2, 3, 7)
    label = _GRID.with_voxels(values.reshape(_GRID.shape).astype(np.uint8))
    surface = surface_of(label)
    tips = [pose(balls[ball, :3] + balls[ball, 3] * np.array(way)) for ball, way in _TIPS.values()]
    image = _GRID.with_voxels((voxels * rng.uniform(0.5, 20)).astype(np.float32))
    return Phantom(image, label, surface, dict(zip(_TIPS, surface.closest(tips).points, strict=True)))


@cache
def phantom_atlas():
    images, labels, landmarks = (
        {f"case{number}": getattr(phantom(number), part) for number in TRAINING}
        for part in ("image", "label", "landmarks")
    )
    return build_atlas(images, labels, landmarks=landmarks, side="right")
