"""The one femur-like bone from which every synthetic bone is bent: a blend of ellipsoids on a shaft.

It is a right bone in LPS (+x medial, +y posterior, +z proximal), with the knee's centre at the origin.
"""

from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..geometry.arrays import Floats, Integers, dot_rows, norm_rows
from ..geometry.connectivity import averaging
from ..geometry.remeshing import remesh
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..geometry.volume import Volume, stepped_surface_of

LENGTH_MM = 450.0
HEAD = np.array([0.0, -8.0, 404.0])
HEAD_RADIUS_MM = 23.5
NECK_BASE = np.array([-39.0, 2.0, 372.0])
TROCHLEA = np.array([0.0, -26.0, 5.0])

_LANDMARK_GUESSES = {
    "fovea": (21, -12, 412),
    "lesser trochanter": (-14, 23, 341),
    "greater trochanter": (-48, 14, 410),
    "medial condyle": (24, 40, 1),
    "lateral condyle": (-23, 38, 1),
    "intercondylar notch": (0, 3, -13),
}
# At each height: the shaft's centre in x and y, and its half widths in x and y.
_SHAFT = PchipInterpolator(
    [0, 25, 55, 100, 170, 250, 310, 345, 385],
    [
        (0, -2, 33, 19),
        (-1, -2, 29, 17),
        (-4, -4, 21, 15.5),
        (-10, -7, 16, 14.5),
        (-19, -9, 14, 14.5),
        (-29, -7, 13.5, 14.5),
        (-36, -2, 15, 15),
        (-39, 1, 18, 16.5),
        (-43, 3, 19, 17),
    ],
)
# Centre, half axes, and the width of the fillet that joins the part to those before it.
_PARTS: list[tuple[tuple[float, ...], tuple[float, ...], float]] = [
    ((24, 8, 0), (15, 30, 23), 9),  # medial condyle
    ((-23, 6, 1), (15, 30, 22), 9),  # lateral condyle
    ((0, -12, 5), (20, 14, 21), 9),  # floor of the trochlea
    ((-17, -16, 7), (11, 16, 23), 9),  # lateral ridge of the trochlea
    ((15, -14, 5), (11, 15, 21), 9),  # medial ridge
    ((34, 7, 11), (8, 11, 12), 7),  # medial epicondyle
    ((-33, 7, 8), (7, 11, 11), 7),  # lateral epicondyle
    ((-52, 4, 379), (13, 17, 22), 12),  # greater trochanter
    ((-48, 12, 394), (9, 10, 13), 7),  # its tip
    ((-22, 16, 341), (8, 8, 11), 14),  # lesser trochanter
    (tuple(HEAD), (HEAD_RADIUS_MM,) * 3, 5),
]
_NOTCH = (0, 24, -7), (9, 24, 24)
_BOUNDS = np.array([[-74.0, -40, -30], [50, 45, 435]])


def _ellipsoid(points: Floats, centre: tuple[float, ...], half_axes: tuple[float, ...]) -> Floats:
    scaled = (points - centre) / half_axes
    radius = norm_rows(scaled) + 1e-9
    return radius * (radius - 1) / (norm_rows(scaled / half_axes) + 1e-12)


def _blend(first: Floats, second: Floats, fillet: float) -> Floats:
    return np.minimum(first, second) - np.maximum(fillet - np.abs(first - second), 0) ** 2 / (4 * fillet)


def _height_above(points: Floats) -> Floats:
    """About the signed distance from the bone's surface."""
    x, y, z = points.T
    level = z.clip(8, 375)
    centre_x, centre_y, wide, deep = _SHAFT(level).T
    section = np.sqrt(((x - centre_x) / wide) ** 2 + ((y - centre_y) / deep) ** 2 + ((z - level) / 18) ** 2)
    linea_aspera = 2.5 * np.exp(-(((x - centre_x) / 6) ** 2) - ((z - 210) / 100) ** 4) * (y > centre_y)
    neck = HEAD - NECK_BASE
    along = ((points - NECK_BASE) @ neck / (neck @ neck)).clip(0, 1)
    from_neck = norm_rows((points - NECK_BASE - along[:, None] * neck) * (1, 1.15, 1))
    height = _blend((section - 1) * deep - linea_aspera, from_neck - 15 - 8 * (along - 0.6) ** 2, 10)
    for centre, half_axes, fillet in _PARTS:
        height = _blend(height, _ellipsoid(points, centre, half_axes), fillet)
    return -_blend(-height, _ellipsoid(points, *_NOTCH), 9)


def _onto_surface(points: Floats, steps: int) -> Floats:
    for _ in range(steps):
        height = _height_above(points)
        slope = np.column_stack([_height_above(points + 0.01 * axis) - height for axis in np.eye(3)]) / 0.01
        points = points - slope * (height / dot_rows(slope, slope))[:, None]
    return points


def meshed_on_grid(spacing_mm: float, turn_radians: float = 0.0) -> Surface:
    """The template, meshed on a grid that is turned about the long axis."""
    low, high = _BOUNDS
    turn = Rigid.about(np.zeros(3), np.array([0, 0, turn_radians]))
    half_width = float(np.hypot(low[0], high[1]))
    scale = np.diag([spacing_mm] * 3 + [1.0])
    scale[:3, 3] = -half_width, -half_width, low[2]
    across, along = (int(length / spacing_mm) + 2 for length in (2 * half_width, high[2] - low[2]))
    inside = np.zeros((across, across, along), dtype=bool)
    grid = Volume(inside, turn.matrix @ scale)
    points = grid.to_lps(np.indices(grid.shape).reshape(3, -1).T)
    from_shaft = np.hypot(*(points[:, :2] - _SHAFT(points[:, 2].clip(0, 385))[:, :2]).T)
    near = np.where((points[:, 2] > 60) & (points[:, 2] < 320), from_shaft < 26, from_shaft < 70)
    near &= ((points > low) & (points < high)).all(axis=1)
    inside.ravel()[near] = _height_above(points[near]) < 0
    mesh = stepped_surface_of(grid.with_voxels(inside))
    average, vertices = averaging(mesh), mesh.vertices
    for _ in range(2):
        vertices = _onto_surface(average @ (average @ vertices), 1)
    return mesh.with_vertices(_onto_surface(vertices, 1))


@cache
def template(vertex_count: int) -> Surface:
    mesh = remesh(meshed_on_grid(min(3.5, 3.5 * (6000 / vertex_count) ** 0.5)), vertex_count)
    return mesh.with_vertices(_onto_surface(mesh.vertices, 1))


@cache
def template_landmarks() -> dict[str, Floats]:
    points = _onto_surface(np.array(list(_LANDMARK_GUESSES.values()), dtype=float), 6)
    return dict(zip(_LANDMARK_GUESSES, points, strict=True))


def regions_of(points: Floats) -> dict[str, Integers]:
    """Which of the template's points lie in each named region."""
    height = points[:, 2] - points[:, 2].min()
    masks = {
        "head": norm_rows(points - HEAD) < HEAD_RADIUS_MM + 1.5,
        "trochlea": norm_rows(points - TROCHLEA) < 22,
        "distal": height < LENGTH_MM / 3,
        "proximal": height > LENGTH_MM * 2 / 3,
    }
    return {name: np.flatnonzero(mask) for name, mask in masks.items()}
