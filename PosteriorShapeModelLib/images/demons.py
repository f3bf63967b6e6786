"""Deformation fields between signed distance images, by diffeomorphic demons."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.sampling import centres_of, values_at
from ..geometry.volume import Volume

_STEPS = 12
_FIELD_SD_NODES = 1.0
_LONGEST_STEP_NODES = 0.5


def registered(grid: Volume, start: Floats, pairs: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Where the grid's nodes go (n×3), refining where `start` takes them.

    Each pair is a distance image of the reference and the same of the subject as `start` sees it, both
    at the nodes. The pairs are registered in turn, each from the field that the one before left.
    """
    import SimpleITK as sitk

    def image_of(values: Floats) -> sitk.Image:
        # Arrays go in with their axes reversed, so the field's components come out reversed too.
        return sitk.GetImageFromArray((values.reshape(grid.shape) / grid.spacing[0]).astype(np.float32))

    demons = sitk.DiffeomorphicDemonsRegistrationFilter()
    demons.SetNumberOfIterations(_STEPS)
    demons.SetMaximumRMSError(0.0)
    demons.SetStandardDeviations(_FIELD_SD_NODES)
    demons.SetMaximumUpdateStepLength(_LONGEST_STEP_NODES)
    demons.SetNumberOfWorkUnits(1)
    field = sitk.Image(grid.shape[::-1], sitk.sitkVectorFloat64)
    for fixed, moving in pairs:
        field = demons.Execute(image_of(fixed), image_of(moving), field)
    nodes = centres_of(grid)
    moved = nodes + sitk.GetArrayFromImage(field).reshape(-1, 3)[:, ::-1] * grid.spacing[0]
    return moved + values_at(grid.with_voxels((start - nodes).reshape(*grid.shape, 3)), moved)
