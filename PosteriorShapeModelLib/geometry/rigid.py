"""Rigid motions, with or without a mirror."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats


@dataclass(frozen=True, eq=False)
class Rigid:
    """x ↦ rotation·x + translation. The rotation is orthogonal; a determinant of −1 mirrors."""

    rotation: Floats = field(default_factory=lambda: np.eye(3))
    translation: Floats = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def about(cls, centre: Floats, rotation_vector: Floats, shift: Floats | float = 0.0) -> Rigid:
        """Turn about `centre` by the vector's length in radians, then shift."""
        angle = float(np.linalg.norm(rotation_vector))
        x, y, z = rotation_vector
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        rotation = np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross
        return cls(rotation, centre - rotation @ centre + shift)

    @classmethod
    def mirror(cls) -> Rigid:
        """The reflection that exchanges left and right."""
        return cls(np.diag([-1.0, 1.0, 1.0]))

    @classmethod
    def random(cls, rng: np.random.Generator, reach_mm: float = 500.0) -> Rigid:
        """A uniformly random rotation, and a shift of up to `reach_mm` along each axis."""
        q, r = np.linalg.qr(rng.standard_normal((3, 3)))
        q = q * np.sign(np.diag(r))
        return cls(q * np.sign(np.linalg.det(q)), rng.uniform(-reach_mm, reach_mm, 3))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Rigid:
        matrix = np.asarray(matrix)
        return cls(np.array(matrix[:3, :3], dtype=float), np.array(matrix[:3, 3], dtype=float))

    @property
    def matrix(self) -> Floats:
        """The homogeneous 4×4 form."""
        return np.vstack([np.column_stack([self.rotation, self.translation]), [0, 0, 0, 1]])

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.rotation) < 0)

    @property
    def inverse(self) -> Rigid:
        return Rigid(self.rotation.T, -self.rotation.T @ self.translation)

    @property
    def rotation_vector(self) -> Floats:
        """Along the axis, and as long as the angle in radians. Not for a mirror or a half turn."""
        sines = (self.rotation - self.rotation.T)[[2, 0, 1], [1, 2, 0]] / 2
        return sines / np.sinc(np.arctan2(np.linalg.norm(sines), (np.trace(self.rotation) - 1) / 2) / np.pi)

    def part_way(self, fraction: float, centre: Floats) -> Rigid:
        """That share of the motion: the centre goes along a straight line, and all else turns evenly about it."""
        if fraction == 1:
            return self
        return Rigid.about(centre, fraction * self.rotation_vector, fraction * (self(centre) - centre))

    def __call__(self, points: Floats) -> Floats:
        return points @ self.rotation.T + self.translation

    def rotate(self, vectors: Floats) -> Floats:
        return vectors @ self.rotation.T

    def __matmul__(self, first: Rigid) -> Rigid:
        return Rigid(self.rotation @ first.rotation, self(first.translation))


def fit_rigid(source: Floats, target: Floats, weights: Floats | None = None, *, mirror: bool = False) -> Rigid:
    """The motion that takes paired points closest to their targets in least squares (Kabsch)."""
    weights = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = weights @ source, weights @ target
    u, _, vt = np.linalg.svd(((target - target_centre) * weights[:, None]).T @ (source - source_centre))
    if (np.linalg.det(u @ vt) < 0) != mirror:
        u[:, 2] *= -1
    rotation = u @ vt
    return Rigid(rotation, target_centre - rotation @ source_centre)


def align_shapes(shapes: Floats, on: Floats | None = None, weights: Floats | None = None) -> Floats:
    """Generalised Procrustes alignment of n×N×3 shapes, without scaling, into the first one's pose.

    `on` (n×k×3) holds the points that decide the alignment; by default, all vertices.
    """
    on = shapes if on is None else on
    target = on[0]
    for _ in range(20):
        motions = [fit_rigid(points, target, weights) for points in on]
        mean = sum(motion(points) for motion, points in zip(motions, on, strict=True)) / len(on)
        settled = np.abs(mean - target).max() <= 1e-7 * np.ptp(target, axis=0).max()
        target = mean
        if settled:
            break
    aligned = np.empty(shapes.shape)
    for index, motion in enumerate(motions):
        aligned[index] = motion(shapes[index])
    return aligned


def motion_along(offsets: Floats, directions: Floats) -> Floats:
    """How far points move along their directions under small shifts (3) and turns (3): n×6.

    `offsets` are the points relative to the centre of the turn.
    """
    (x, y, z), (u, v, w) = offsets.T, directions.T
    return np.array([u, v, w, y * w - z * v, z * u - x * w, x * v - y * u]).T


def unknown_pose(offsets: Floats, directions: Floats, size: float) -> Floats:
    """`motion_along` for shifts by a shape's size and turns by a radian: far more than shapes differ by."""
    return motion_along(offsets, directions) * np.repeat([size, 1.0], 3)


def motion_at(offset: Floats) -> Floats:
    """6×6: a small motion about a centre, as three shifts at an `offset` from it and three turns."""
    return np.vstack([motion_basis(offset[None]), np.eye(3, 6, 3)])


def largest_shift_and_turn(covariance: Floats) -> Floats:
    """The two SDs, each in its worst direction, from the 6×6 covariance of a small motion."""
    return np.sqrt([np.linalg.eigvalsh(covariance[part, part])[-1] for part in (slice(3), slice(3, 6))])


def motion_basis(offsets: Floats) -> Floats:
    """The six small rigid motions of n points as the columns of a 3n×6 matrix."""
    return motion_along(np.repeat(offsets, 3, axis=0), np.tile(np.eye(3), (len(offsets), 1)))
