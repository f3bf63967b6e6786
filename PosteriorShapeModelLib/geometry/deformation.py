"""A smooth map from an atlas to a patient."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .arrays import Floats, norm_rows
from .rigid import Rigid
from .sampling import centres_of, values_at
from .volume import Volume

_MOST_STEPS = 60
_RELAXATION = 0.7  # below one, so that the iteration also converges where space is stretched to twice its length
_TOLERANCE = 0.005  # of the grid's spacing


@dataclass(frozen=True, eq=False)
class Deformation:
    """x ↦ pose(x + displacements(x)), with the displacements (i×j×k×3, mm) interpolated linearly."""

    displacements: Volume
    pose: Rigid = field(default_factory=Rigid)

    def __call__(self, points: Floats) -> Floats:
        return self.pose(points + values_at(self.displacements, points))

    def inverse(self, points: Floats) -> Floats:
        """The n×3 points of the atlas that land on the given ones, by fixed-point iteration."""
        wanted = self.pose.inverse(points)
        found, moving = wanted - values_at(self.displacements, wanted), np.arange(len(wanted))
        for _ in range(_MOST_STEPS):
            misses = wanted[moving] - found[moving] - values_at(self.displacements, found[moving])
            found[moving] += _RELAXATION * misses
            moving = moving[norm_rows(misses) > _TOLERANCE * self.displacements.spacing.min()]
            if not len(moving):
                break
        return found

    @property
    def volume_ratios(self) -> Volume:
        """The Jacobian determinant at each node. It is negative where space folds."""
        grid = self.displacements
        moved = centres_of(grid).reshape(grid.voxels.shape) + grid.voxels
        jacobians = np.stack(np.gradient(moved, axis=(0, 1, 2)), axis=-1)
        return grid.with_voxels(np.linalg.det(jacobians) / np.linalg.det(grid.index_to_lps[:3, :3]))
