"""Distances, angles and spheres, each with its 95 % interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows, norm_rows
from ..geometry.places import Places
from ..model.shape_model import ShapeModel
from ..model.spreading import spread_over

_DRAWS = 4000
_SPHERE_DRAWS = 1000
_SPHERE_VERTICES = 80
_FLATTEST_SPHERE = 4.0  # its radius over the region's


@dataclass(frozen=True)
class Measurement:
    """The value on the mean, and the range that holds 95 % of the shapes the model allows."""

    name: str
    value: float
    low: float
    high: float
    unit: str

    @classmethod
    def of(cls, name: str, values: Floats, unit: str) -> Measurement:
        """From the value on the mean, followed by those of random shapes."""
        low, high = np.quantile(values[1:], (0.025, 0.975))
        # A length or angle near its bound has all its draws on one side.
        return cls(name, float(values[0]), float(min(low, values[0])), float(max(high, values[0])), unit)


@dataclass(frozen=True, eq=False)
class Sphere:
    """`centre` is in LPS; the true one is within `centre_within_mm` of it with 95 % probability."""

    name: str
    centre: Floats
    centre_within_mm: float
    typical_miss_mm: float
    radius: Measurement
    coordinates: tuple[Measurement, ...]

    @property
    def measurements(self) -> list[Measurement]:
        miss = Measurement(f"{self.name} centre, likely error", self.typical_miss_mm, 0.0, self.centre_within_mm, "mm")
        return [self.radius, *self.coordinates, miss]


def measure_distance(model: ShapeModel, first: str, second: str) -> Measurement:
    points = _landmark_draws(model, [first, second], [(0, 1)])
    return Measurement.of(f"distance {first} – {second}", norm_rows(points[:, 1] - points[:, 0]), "mm")


def measure_angle(model: ShapeModel, *names: str) -> Measurement:
    """At the middle one of three landmarks; with four, from the line A→B to the line C→D."""
    if len(names) not in (3, 4):
        raise InputError(f"an angle needs three or four landmarks, not {len(names)}.")
    lines = [(1, 0), (1, 2)] if len(names) == 3 else [(0, 1), (2, 3)]
    points = _landmark_draws(model, names, lines)
    first, second = (points[:, end] - points[:, start] for start, end in lines)
    degrees = np.degrees(np.arctan2(norm_rows(np.cross(first, second)), dot_rows(first, second)))
    title = " – ".join(names) if len(names) == 3 else "{} → {} to {} → {}".format(*names)
    return Measurement.of(f"angle {title}", degrees, "°")


def measure_sphere(model: ShapeModel, region: str | ArrayLike) -> Sphere:
    """The sphere that fits a region best, such as the femoral head."""
    name = region if isinstance(region, str) else "sphere"
    vertices = spread_over(model, region, _SPHERE_VERTICES)
    middle = model.mean.vertices[vertices].mean(axis=0)
    points = _draws(model, Places.at_vertices(vertices), _SPHERE_DRAWS) - middle
    design = np.concatenate([2 * points, np.ones((*points.shape[:2], 1))], axis=2)
    turned = design.transpose(0, 2, 1)
    solved = (np.linalg.pinv(turned @ design, hermitian=True) @ (turned @ dot_rows(points, points)[..., None]))[..., 0]
    centres = solved[:, :3]
    radii = norm_rows(points - centres[:, None]).mean(axis=1)
    spreads = np.linalg.svd(points[0], compute_uv=False)
    if len(vertices) < 8 or spreads[-1] < 0.01 * spreads[0] or radii[0] > _FLATTEST_SPHERE * norm_rows(points[0]).max():
        raise InputError(f"the region '{name}' is too small or too flat to fit a sphere to.")
    coordinates = tuple(
        Measurement.of(f"{name} centre, {axis}", values, "mm")
        for axis, values in zip("LPS", (centres + middle).T, strict=True)
    )
    within, typical = np.quantile(norm_rows(centres[1:] - centres[0]), (0.95, 0.5)).tolist()
    return Sphere(
        name, centres[0] + middle, within, typical, Measurement.of(f"{name} radius", radii, "mm"), coordinates
    )


def measure(model: ShapeModel, request: Sequence[str]) -> list[Measurement]:
    """A request is "distance", "angle" or "sphere", followed by the names that it needs."""
    match list(request):
        case ["distance", first, second]:
            return [measure_distance(model, first, second)]
        case ["angle", *names]:
            return [measure_angle(model, *names)]
        case ["sphere", region]:
            return measure_sphere(model, region).measurements
    raise InputError(f"cannot measure '{' '.join(request)}': give a distance of two landmarks, an angle or a sphere.")


def _landmark_draws(model: ShapeModel, names: Sequence[str], lines: list[tuple[int, int]]) -> Floats:
    landmarks = [model.description.find_landmark(name) for name in names]
    if any(landmarks[start] is landmarks[end] for start, end in lines):
        raise InputError(f"a line needs two different landmarks, and {', '.join(names)} repeats one.")
    distinct = list(dict.fromkeys(landmarks))
    places = Places.join([landmark.place for landmark in distinct])
    draws = _draws(model, places, _DRAWS)
    # A patient's own landmark lies off the model's place as the training picks did.
    normals, slips = model.mean.normals_at(places), np.random.default_rng(1).standard_normal(draws[1:].shape)
    slips -= dot_rows(slips, normals)[..., None] * normals
    draws[1:] += slips * np.array([landmark.scatter_mm for landmark in distinct])[:, None]
    return draws[:, [distinct.index(landmark) for landmark in landmarks]]


def _draws(model: ShapeModel, places: Places, count: int) -> Floats:
    """(1 + count)×n×3: the places on the mean, and then on random shapes. Seeded, so results repeat."""
    variances, axes = np.linalg.eigh(model.covariance(places))
    root = (axes * np.sqrt(variances.clip(0) + model.white_sd**2)) @ axes.T
    normal = np.random.default_rng(0).standard_normal((count // 2, len(root)))
    offsets = np.vstack([np.zeros(len(root)), normal, -normal]) @ root
    return model.mean.positions_at(places) + offsets.reshape(len(offsets), -1, 3)
