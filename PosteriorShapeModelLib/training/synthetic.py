"""A population of femur-like bones, for the demo, the examples and the tests. None is a real bone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, norm_rows, unit_rows
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .synthetic_template import (
    HEAD,
    LENGTH_MM,
    NECK_BASE,
    TROCHLEA,
    meshed_on_grid,
    regions_of,
    template,
    template_landmarks,
)

_FEWEST_VERTICES = 300
_DETAIL = ((320.0, 0.6), (110.0, 0.45), (45.0, 0.25))  # wavelength and standard deviation, in mm
_WAVES_OF_A_LENGTH = 12


@dataclass(frozen=True, eq=False)
class Anatomy:
    """How one bone differs from the template. Angles and depths are added to the template's own."""

    length_mm: float
    girth: float
    neck_angle_degrees: float
    anteversion_degrees: float
    neck_length_mm: float
    head_size: float
    bow_mm: float
    condyle_width: float
    condyle_depth: float
    trochlear_depth_mm: float
    wave_vectors: Floats
    wave_phases: Floats
    wave_amplitudes: Floats

    @classmethod
    def random(cls, rng: np.random.Generator, height_cm: float, male: bool) -> Anatomy:
        def around(mean: float, sd: float) -> float:
            return mean + sd * float(np.clip(rng.standard_normal(), -3, 3))

        length_mm = around(2.62 * height_cm, 9)
        wavelengths, sds = np.repeat(_DETAIL, _WAVES_OF_A_LENGTH, axis=0).T
        directions = unit_rows(rng.standard_normal((len(sds), 3)))
        return cls(
            length_mm=length_mm,
            girth=around((length_mm / LENGTH_MM) ** 0.6 * (1.03 if male else 0.96), 0.035),
            neck_angle_degrees=around(0, 4.5),
            anteversion_degrees=around(0 if male else 2, 7),
            neck_length_mm=around(0, 2.5),
            head_size=around(1.01 if male else 0.99, 0.03),
            bow_mm=around(0, 2.5),
            condyle_width=around(1.01 if male else 0.98, 0.03),
            condyle_depth=around(1, 0.03),
            trochlear_depth_mm=around(0, 1),
            wave_vectors=directions * (2 * np.pi / wavelengths * rng.uniform(0.7, 1.3, len(sds)))[:, None],
            wave_phases=rng.uniform(0, 2 * np.pi, len(sds)),
            wave_amplitudes=rng.standard_normal((len(sds), 3)) * sds[:, None] * (2 / _WAVES_OF_A_LENGTH) ** 0.5,
        )

    def bend(self, points: Floats) -> Floats:
        """Where the template's points lie on this bone. Each step is a gentle warp of space, so none folds."""
        z = points[:, 2:]
        neck = unit_rows(HEAD - NECK_BASE)
        on_neck = _ramp((points - NECK_BASE) @ neck[:, None], 0, 35) * _ramp(z, 340, 375)
        on_head = _ramp(norm_rows(points - HEAD)[:, None], 45, 24)
        on_knee = _ramp(z, 110, 20)
        in_groove = np.exp(-(((points - TROCHLEA) / (11, 16, 20)) ** 2).sum(axis=1, keepdims=True))

        bent = points + np.cos(points @ self.wave_vectors.T + self.wave_phases) @ self.wave_amplitudes
        bent += in_groove * (0, self.trochlear_depth_mm, 0)
        bent += on_knee * points * (self.condyle_width - 1, self.condyle_depth - 1, 0)
        bent += on_head * (points - HEAD) * (self.head_size - 1) + on_neck * neck * self.neck_length_mm
        bent = _turned(bent, on_neck * unit_rows(np.cross(neck, (0, 0, 1))) * self.neck_angle_degrees)
        shaft = unit_rows(NECK_BASE)
        bent = _turned(bent, _ramp(z, 60, 340) * shaft * -self.anteversion_degrees)
        bent += np.sin(np.pi * (z / NECK_BASE[2]).clip(0, 1)) ** 2 * (0, -self.bow_mm, 0)
        # The ends keep their proportions, and the shaft makes up the length.
        return bent * self.girth + _ramp(z, 30, 350) * shaft * (self.length_mm - self.girth * LENGTH_MM)


def _ramp(values: Floats, start: float, end: float) -> Floats:
    """Smoothly from 0 at `start` to 1 at `end`."""
    part = ((values - start) / (end - start)).clip(0, 1)
    return part * part * (3 - 2 * part)


def _turned(points: Floats, degrees_about: Floats) -> Floats:
    return Rotation.from_rotvec(degrees_about, degrees=True).apply(points - NECK_BASE) + NECK_BASE


@dataclass(frozen=True, eq=False)
class SyntheticScan:
    """A bone as a scanner would give it. `pose` takes the bone's own frame to the scan's."""

    surface: Surface
    landmarks: Mapping[str, Floats]
    pose: Rigid


@dataclass(frozen=True, eq=False)
class SyntheticFemur:
    """A right bone in LPS. Bones of one vertex count are in correspondence and share their `regions`."""

    surface: Surface
    landmarks: Mapping[str, Floats]
    regions: Mapping[str, Integers]
    height_cm: float
    sex: str
    anatomy: Anatomy

    def as_scan(self, rng: np.random.Generator, *, edge_mm: float = 3.5, pose: Rigid | None = None) -> SyntheticScan:
        """With a meshing of its own (about 7,000 vertices by default), in a random pose unless one is given."""
        mesh = meshed_on_grid(edge_mm * rng.uniform(0.93, 1.07), rng.uniform(0, np.pi / 2))
        pose = pose or Rigid.random(rng)
        surface = mesh.with_vertices(self.anatomy.bend(mesh.vertices)).transformed(pose)
        on_scan = surface.closest(pose(np.array(list(self.landmarks.values())))).points
        return SyntheticScan(surface, dict(zip(self.landmarks, on_scan, strict=True)), pose)


def synthetic_femora(count: int, rng: np.random.Generator, *, vertices: int = 2500) -> list[SyntheticFemur]:
    """`count` bones. One seed gives the same people whatever the count and the number of vertices."""
    if vertices < _FEWEST_VERTICES:
        raise InputError(f"a synthetic femur needs at least {_FEWEST_VERTICES} vertices.")
    mesh, named = template(vertices), template_landmarks()
    places, regions = mesh.closest(list(named.values())).places, regions_of(mesh.vertices)
    bones = []
    for _ in range(count):
        male = bool(rng.integers(2))
        height_cm = round(rng.normal(177 if male else 164, 6.5), 1)
        anatomy = Anatomy.random(rng, height_cm, male)
        surface = mesh.with_vertices(anatomy.bend(mesh.vertices))
        landmarks = dict(zip(named, surface.positions_at(places), strict=True))
        bones.append(SyntheticFemur(surface, landmarks, regions, height_cm, "M" if male else "F", anatomy))
    return bones
