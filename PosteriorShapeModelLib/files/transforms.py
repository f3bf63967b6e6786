"""A deformation or a rigid motion as an ITK transform file, which Slicer opens as a transform node."""

import errno
import os

import numpy as np

from ..geometry.deformation import Deformation
from ..geometry.rigid import Rigid
from ..geometry.sampling import centres_of, grid_around
from .atomic import replacing, write_text
from .images import to_itk
from .names import FilePath


def write_transform(path: FilePath, deformation: Deformation) -> None:
    """In HDF5. Under it, what lies in the atlas's frame moves onto the patient.

    ITK's files hold the map that resampling needs, from the patient to the atlas: the inverse of the pose,
    and then the inverse field.
    """
    import SimpleITK as sitk

    field = deformation.displacements
    grid = grid_around(centres_of(field) + field.voxels.reshape(-1, 3), field.spacing.min(), 0)
    nodes, back = centres_of(grid), deformation.pose.inverse
    inverse = grid.with_voxels((Deformation(field).inverse(nodes) - nodes).reshape(*grid.shape, 3).astype(np.float64))
    unposed = sitk.AffineTransform(back.rotation.ravel().tolist(), back.translation.tolist())
    whole = sitk.CompositeTransform([sitk.DisplacementFieldTransform(to_itk(inverse)), unposed])
    with replacing(path) as temporary:
        temporary.touch()  # Python names the cause if the folder cannot be written
        try:
            sitk.WriteTransform(whole, str(temporary))
        except RuntimeError as error:
            raise OSError(errno.EIO, "could not be written whole; the disk may be full", os.fspath(path)) from error


def write_motion(path: FilePath, motion: Rigid) -> None:
    """As text (.tfm). Under it, what the motion is meant for moves so; the file itself holds the inverse.

    ITK's own writer does not notice a full disk, and on Windows opens no folder whose name is not ASCII.
    """
    back = motion.inverse
    numbers = " ".join(map(repr, [*back.rotation.ravel().tolist(), *back.translation.tolist()]))
    header = "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
    write_text(path, f"{header}Parameters: {numbers}\nFixedParameters: 0 0 0\n")
