"""A patient's shape as far as it is known, computed only where it is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ..geometry.arrays import Floats, Integers
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .distribution import runs_of
from .linear import Update
from .population import Population

PATIENT = "patient"
"""The frame of evidence that names no other."""

UNPLACED = "unplaced"
"""Begins the name of a frame that tells nothing of where the patient is, such as an uncalibrated radiograph's."""

_MOST_KERNEL_VALUES_KEPT = 16_000_000


@dataclass(frozen=True, eq=False)
class CurrentShape:
    """The `model`'s mean moved by the `update`, in the model's frame.

    poses: by frame, the motion from the model's frame to that one. Results are given in the first.
    given: all vertices, for a shape that was found in another way than by an update.
    """

    model: Population
    poses: Mapping[str, Rigid]
    update: Update | None = None
    given: Floats | None = None

    @property
    def pose(self) -> Rigid:
        return next(iter(self.poses.values()))

    def vertices_at(self, numbers: Integers, dtype: DTypeLike = np.float64) -> Floats:
        model, update = self.model, self.update
        if update is None:
            return (model.mean.vertices if self.given is None else self.given)[numbers]
        observed = update.observations.probes.sites
        kernel = model.vertex_sites.kernel(observed, dtype, numbers) if update.has_residual else None
        return self._moved(numbers, model.vertex_basis[numbers].astype(np.float64) @ update.coefficients, kernel)

    def _moved(self, where: slice | Integers, by_modes: Floats, kernel: Floats | None) -> Floats:
        model, update = self.model, self.solved
        positions = model.mean.vertices[where] + by_modes
        if kernel is not None:
            positions += update.residual_displacement(kernel) + update.growth * model.vertex_sites.positions[where]
        return positions

    def positions_at(self, places: Places) -> Floats:
        return np.einsum("nk,nkd->nd", places.weights, self.vertices_at(places.corners.ravel()).reshape(-1, 3, 3))

    @cached_property
    def vertices(self) -> Floats:
        model, update = self.model, self.update
        if update is None:
            return self.vertices_at(np.arange(len(model.mean.vertices)))
        by_modes = model.displacement(update.coefficients)
        runs = runs_of(len(by_modes), self.numbers_per_vertex)
        return np.concatenate(
            [self._moved(run, by_modes[run], self.kernel_at(run) if update.has_residual else None) for run in runs]
        )

    @cached_property
    def surface(self) -> Surface:
        """In the first frame."""
        triangles = self.model.mean.triangles
        return Surface(self.pose(self.vertices), triangles[:, ::-1] if self.pose.mirrored else triangles)

    @property
    def solved(self) -> Update:
        assert self.update is not None
        return self.update

    @property
    def numbers_per_vertex(self) -> int:
        return self.model.rank + self.solved.has_residual * len(self.solved.weights)

    @cached_property
    def _kept_kernels(self) -> dict[tuple[int, int], Floats]:
        return {}

    def kernel_at(self, where: slice | Integers) -> Floats:
        """Between vertices and the observed sites. The mean and then the variance need the same runs."""
        key = (where.start, where.stop) if isinstance(where, slice) else None
        if key in self._kept_kernels:
            return self._kept_kernels[key]
        kernel = self.model.vertex_sites.kernel(self.solved.observations.probes.sites, self.model.basis.dtype, where)
        if key and len(self.model.mean.vertices) * kernel.shape[1] <= _MOST_KERNEL_VALUES_KEPT:
            self._kept_kernels[key] = kernel
        return kernel

    def has_free_pose(self, frame: str) -> bool:
        """Only the first can be fixed."""
        return list(self.poses).index(frame) >= len(self.poses) - len(self.solved.motion) // 6

    def pose_covariance(self, frame: str) -> Floats:
        """Of three shifts in mm and three turns in radians, about the mean's centroid and in the model's frame."""
        root = self.pose_root(frame)
        return root @ root.T

    def pose_root(self, frame: str) -> Floats:
        """6×k, with the same columns for every frame; zero for a fixed pose."""
        root, number = self.solved.motion_root, list(self.poses).index(frame) - len(self.poses)
        own = root[6 * number :][:6] if self.has_free_pose(frame) else np.zeros((6, root.shape[1]))
        return own * self.model.pose_scales[:, None]
