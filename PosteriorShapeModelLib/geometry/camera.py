"""A point source and a flat detector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, unit_rows
from .rigid import Rigid


@dataclass(frozen=True, eq=False)
class Camera:
    """`matrix` (3×4) takes a position to (u, v, 1) times its depth: its distance from the source along the beam."""

    matrix: Floats

    @classmethod
    def of(cls, projection: Floats) -> Camera:
        """From any positive multiple of the matrix."""
        return cls(projection / np.linalg.norm(projection[2, :3]))

    @classmethod
    def facing(cls, axes: Floats, distance_mm: float, pixel_mm: float, centre: Floats) -> Camera:
        """`axes` are the directions of u, v and the beam, which meets the detector at the origin and pixel `centre`."""
        focal = distance_mm / pixel_mm
        inner = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])
        return cls(inner @ np.column_stack([axes, [0, 0, distance_mm]]))

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.matrix[:, :3])

    @cached_property
    def source(self) -> Floats:
        return -self._inverse @ self.matrix[:, 3]

    @property
    def beam(self) -> Floats:
        return self.matrix[2, :3]

    @cached_property
    def focal_px(self) -> float:
        """The depth at which a pixel is one millimetre wide."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:, :3]))))

    def depths(self, points: Floats) -> Floats:
        return points @ self.beam + self.matrix[2, 3]

    def pixels(self, points: Floats) -> Floats:
        return (points @ self.matrix[:2, :3].T + self.matrix[:2, 3]) / self.depths(points)[..., None]

    def rays(self, pixels: Floats) -> Floats:
        """Unit directions from the source."""
        return unit_rows(pixels @ self._inverse[:, :2].T + self._inverse[:, 2])

    def planes(self, pixels: Floats, tangents: Floats) -> Floats:
        """The unit normals of the planes that show as lines through the pixels; zero for no tangent."""
        return unit_rows(np.cross(self.rays(pixels), tangents @ self._inverse[:, :2].T))

    def before(self, pose: Rigid) -> Camera:
        """For positions that have yet to be moved by the pose."""
        return Camera(self.matrix @ pose.matrix)


def meeting_point(sources: Sequence[Floats], rays: Sequence[Floats]) -> Floats:
    """The point nearest to all the lines."""
    across = np.array([np.eye(3) - np.outer(ray, ray) for ray in rays])
    return np.linalg.lstsq(across.sum(axis=0), np.einsum("nab,nb->a", across, np.array(sources)), rcond=None)[0]
