"""Images and label maps, through SimpleITK."""

import errno
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..geometry.arrays import Floats
from ..geometry.volume import Volume
from .atomic import replacing
from .dicom import DICOM_SUFFIXES, DicomSeries, is_dicom
from .names import FilePath, suffix_of
from .nifti import NIFTI_SUFFIXES, NiftiHeader, is_square
from .other_formats import refuse_other_format
from .reading import MOST_DEFLATE_GAIN, checked_size

_WHOLE_IN_ONE_FILE = (".nrrd", ".seg.nrrd", ".nii", ".nii.gz", ".mha")
IMAGE_SUFFIXES = (*_WHOLE_IN_ONE_FILE, ".nhdr", ".seg.nhdr", ".mhd", *DICOM_SUFFIXES)
MOST_VOXELS = 2_000_000_000
_ITK_NEEDS_ASCII = os.name == "nt"  # there its C libraries open files by the system's code page


@contextmanager
def name_for_itk(path: FilePath, *, whole: bool = False) -> Iterator[str]:
    """The file's own name, or that of a passing copy. `whole`: it is known to need no file beside it."""
    name = os.fspath(path)
    if name.isascii() or not _ITK_NEEDS_ASCII or not (whole or suffix_of(path) in _WHOLE_IN_ONE_FILE):
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(name, os.path.join(folder, f"image{suffix_of(path)}"))


def read_volume(path: FilePath) -> Volume:
    """A three-dimensional NRRD, NIfTI or MetaImage file, or a DICOM series by its folder or any file; in LPS."""
    with blaming(path):
        return from_itk(read_itk(path))


def write_volume(path: FilePath, volume: Volume) -> None:
    import SimpleITK as sitk

    if suffix_of(path) not in _WHOLE_IN_ONE_FILE:
        raise InputError(f"{path}: a volume is written as .nrrd, .nii, .nii.gz or .mha.")
    if suffix_of(path) in NIFTI_SUFFIXES and not is_square(volume.index_to_lps[:3, :3]):
        raise InputError(f"{path}: the volume's axes are sheared, which would be lost; write it as .nrrd or .mha.")
    image = to_itk(volume)
    with replacing(path) as temporary:
        temporary.touch()  # Python names the cause if the folder cannot be written
        try:
            with name_for_itk(temporary) as name:
                sitk.WriteImage(image, name, useCompression=True)
                if name != str(temporary):
                    shutil.copyfile(name, temporary)
            # ITK's writers can return happily from a full disk.
            whole = sitk.Hash(read_itk(temporary)) == sitk.Hash(image)
        except (RuntimeError, InputError):
            whole = False
        if not whole:
            raise OSError(errno.EIO, "could not be written whole; the disk may be full", os.fspath(path))


def is_image(path: FilePath) -> bool:
    return (suffix_of(path) in IMAGE_SUFFIXES and not os.path.isdir(path)) or is_dicom(path)


def read_itk(path: FilePath) -> Any:
    """The SimpleITK image with its metadata, once the header's claims have been checked. Its axes may be sheared."""
    if is_dicom(path):
        series = DicomSeries.at(path)
        _check_claim(series.shape)
        return _with_grid(series.read(), series.index_to_lps)
    size, suffix = checked_size(path), suffix_of(path)
    if suffix not in IMAGE_SUFFIXES:
        refuse_other_format(path)
        raise InputError(f"an image must be one of {', '.join(IMAGE_SUFFIXES)}, or a folder of DICOM slices.")
    if suffix in NIFTI_SUFFIXES:
        header = NiftiHeader.read(path)
        claim, sform = _check_claim(header.shape, size), header.sform_that_itk_lacks
        if sform is not None:
            with tempfile.TemporaryDirectory() as folder:
                with open(name := os.path.join(folder, "image.nii"), "wb") as copy:
                    is_whole = header.is_whole(copy)
                if is_whole:
                    return _with_grid(_checked_image(name, None), sform)
        if sform is not None or not header.is_whole():
            raise InputError(f"{claim}, but the file is cut short or damaged.")
    with name_for_itk(path) as name:
        return _checked_image(name, size if suffix in _WHOLE_IN_ONE_FILE else None)


def _check_claim(shape: Sequence[int], file_bytes: int | None = None, components: int = 1) -> str:
    values, claim = math.prod(shape) * components, f"the header claims {' × '.join(map(str, shape))} voxels"
    if values > MOST_VOXELS:
        raise InputError(f"{claim}, and the limit is {MOST_VOXELS:,}.")
    if file_bytes is not None and values > file_bytes * MOST_DEFLATE_GAIN:
        raise InputError(f"{claim}, more than the file can hold; it is cut short or damaged.")
    return claim


def _checked_image(path: str, file_bytes: int | None) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise InputError(f"the image's header cannot be read ({_reason(error)}).") from error
    claim = _check_claim(reader.GetSize(), file_bytes, reader.GetNumberOfComponents())
    try:
        return reader.Execute()
    except RuntimeError as error:
        raise InputError(f"{claim}, but the file is cut short or damaged.") from error


def _with_grid(image: Any, index_to_lps: Floats) -> Any:
    """The same image, placed anew in its first three dimensions."""
    if (dimension := image.GetDimension()) >= 3:
        spacing, direction = np.linalg.norm(index_to_lps[:3, :3], axis=0), np.eye(dimension)
        direction[:3, :3] = index_to_lps[:3, :3] / spacing
        image.SetSpacing([*spacing, *image.GetSpacing()[3:]])
        image.SetDirection(direction.ravel().tolist())
        image.SetOrigin([*index_to_lps[:3, 3], *image.GetOrigin()[3:]])
    return image


def _reason(error: RuntimeError) -> str:
    return str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2].strip(" .")


def from_itk(image: Any, *, view: bool = False) -> Volume:
    """A SimpleITK image as a volume. A fourth dimension becomes the voxels' last axis.

    A `view` saves a copy of the voxels, and must not outlive the image.
    """
    import SimpleITK as sitk

    dimension = image.GetDimension()
    if dimension not in (3, 4) or (dimension == 4 and image.GetNumberOfComponentsPerPixel() > 1):
        raise InputError(f"the image has {dimension} dimensions, and three are needed.")
    matrix = np.eye(4)
    matrix[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    matrix[:3, 3] = image.GetOrigin()[:3]
    voxels = sitk.GetArrayViewFromImage(image) if view else sitk.GetArrayFromImage(image)
    voxels = voxels.T if voxels.ndim == dimension else voxels.transpose(2, 1, 0, 3)
    return Volume(voxels[..., 0] if voxels.shape[3:] == (1,) else voxels, matrix)


def to_itk(volume: Volume) -> Any:
    import SimpleITK as sitk

    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    return _with_grid(sitk.GetImageFromArray(voxels.swapaxes(0, 2), isVector=voxels.ndim == 4), volume.index_to_lps)
