"""Images and label maps, through SimpleITK."""

import errno
import gzip
import math
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..geometry.volume import Volume
from .atomic import replacing
from .names import FilePath, suffix_of
from .reading import MOST_DEFLATE_GAIN, checked_size

_WHOLE_IN_ONE_FILE = (".nrrd", ".seg.nrrd", ".nii", ".nii.gz", ".mha")
IMAGE_SUFFIXES = (*_WHOLE_IN_ONE_FILE, ".nhdr", ".seg.nhdr", ".mhd")
MOST_VOXELS = 2_000_000_000
_ITK_NEEDS_ASCII = os.name == "nt"  # there its C libraries open files by the system's code page


@contextmanager
def _name_for_itk(path: FilePath) -> Iterator[str]:
    """The file's own name, or that of a passing copy."""
    name = os.fspath(path)
    if name.isascii() or not _ITK_NEEDS_ASCII or suffix_of(path) not in _WHOLE_IN_ONE_FILE:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(name, os.path.join(folder, f"image{suffix_of(path)}"))


def read_volume(path: FilePath) -> Volume:
    """A three-dimensional NRRD, NIfTI or MetaImage file, in LPS."""
    with blaming(path):
        return from_itk(read_itk(path))


def write_volume(path: FilePath, volume: Volume) -> None:
    import SimpleITK as sitk

    if suffix_of(path) not in _WHOLE_IN_ONE_FILE:
        raise InputError(f"{path}: a volume is written as .nrrd, .nii, .nii.gz or .mha.")
    image = to_itk(volume)
    with replacing(path) as temporary:
        temporary.touch()  # Python names the cause if the folder cannot be written
        try:
            with _name_for_itk(temporary) as name:
                sitk.WriteImage(image, name, useCompression=True)
                if name != str(temporary):
                    shutil.copyfile(name, temporary)
            # ITK's writers can return happily from a full disk.
            whole = sitk.Hash(read_itk(temporary)) == sitk.Hash(image)
        except (RuntimeError, InputError):
            whole = False
        if not whole:
            raise OSError(errno.EIO, "could not be written whole; the disk may be full", os.fspath(path))


def read_itk(path: FilePath) -> Any:
    """The SimpleITK image with its metadata, once the header's claims have been checked."""
    size, suffix = checked_size(path), suffix_of(path)
    if suffix not in IMAGE_SUFFIXES:
        raise InputError(f"an image must be one of {', '.join(IMAGE_SUFFIXES)}.")
    with _name_for_itk(path) as name:
        return _checked_image(name, size, suffix)


def _checked_image(path: str, size: int, suffix: str) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise InputError(f"the image's header cannot be read ({_reason(error)}).") from error
    values = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    claim = f"the header claims {' × '.join(map(str, reader.GetSize()))} voxels"
    if values > MOST_VOXELS:
        raise InputError(f"{claim}, and the limit is {MOST_VOXELS:,}.")
    if suffix in _WHOLE_IN_ONE_FILE and values > size * MOST_DEFLATE_GAIN:
        raise InputError(f"{claim}, more than the file can hold; it is cut short or damaged.")
    if suffix.startswith(".nii"):  # ITK fills what a NIfTI file lacks with zeros
        start, bits = (int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix"))
        if (_unpacked_size(path) if suffix == ".nii.gz" else size) < start + values * bits // 8:
            raise InputError(f"{claim}, but the file is cut short or damaged.")
    try:
        return reader.Execute()
    except RuntimeError as error:
        raise InputError(f"{claim}, but the file is cut short or damaged.") from error


def _reason(error: RuntimeError) -> str:
    return str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2].strip(" .")


def _unpacked_size(path: FilePath) -> int:
    try:
        with gzip.open(path) as stream:
            return sum(len(block) for block in iter(lambda: stream.read(1 << 22), b""))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return 0


def from_itk(image: Any) -> Volume:
    """A SimpleITK image as a volume. A fourth dimension becomes the voxels' last axis."""
    import SimpleITK as sitk

    dimension = image.GetDimension()
    if dimension not in (3, 4) or (dimension == 4 and image.GetNumberOfComponentsPerPixel() > 1):
        raise InputError(f"the image has {dimension} dimensions, and three are needed.")
    matrix = np.eye(4)
    matrix[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    matrix[:3, 3] = image.GetOrigin()[:3]
    voxels = sitk.GetArrayFromImage(image)
    voxels = voxels.T if voxels.ndim == dimension else voxels.transpose(2, 1, 0, 3)
    return Volume(voxels[..., 0] if voxels.shape[3:] == (1,) else voxels, matrix)


def to_itk(volume: Volume) -> Any:
    import SimpleITK as sitk

    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    image = sitk.GetImageFromArray(voxels.swapaxes(0, 2), isVector=voxels.ndim == 4)
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((volume.index_to_lps[:3, :3] / volume.spacing).ravel().tolist())
    image.SetOrigin(volume.index_to_lps[:3, 3].tolist())
    return image
