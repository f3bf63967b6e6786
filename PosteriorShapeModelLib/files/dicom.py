"""DICOM images through SimpleITK, with the grid that their slices' own positions give."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..geometry.arrays import Floats, norm_rows
from .names import FilePath, suffix_of, visible_in

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_MODALITY, _SERIES, _DESCRIPTION, _POSITION = "0008|0060", "0020|000e", "0008|103e", "0020|0032"
_ROWS_TAG = b"\x28\x00\x10\x00"
_MOST_UNEVEN = 0.1  # of the step between slices; positions are stored as rounded text
_CONVERT = "load it in 3D Slicer (with the extension {}) and save it as {}"


def is_dicom_file(path: FilePath) -> bool:
    """Scanners often write them without a suffix."""
    with suppress(OSError), open(path, "rb") as file:
        is_index = Path(path).name.upper().startswith("DICOMDIR")
        return suffix_of(path) in DICOM_SUFFIXES or (file.read(132)[128:] == b"DICM" and not is_index)
    return False


def is_dicom(path: FilePath) -> bool:
    """A file, or a folder that has some."""
    return any(map(is_dicom_file, visible_in(path))) if os.path.isdir(path) else is_dicom_file(path)


def is_slice(path: FilePath) -> bool:
    """Whether it is a DICOM file that is no whole volume."""
    if not is_dicom_file(path):
        return False
    with suppress(InputError):
        return _Header.read(Path(path)).size[2] == 1
    return True


def dicom_files(path: FilePath) -> list[Path]:
    """Those that reading `path` may take."""
    if os.path.isdir(path) or is_slice(path):
        return list(filter(is_dicom_file, visible_in(path if os.path.isdir(path) else Path(path).parent)))
    return [Path(path)]


@contextmanager
def without_warnings() -> Iterator[None]:
    import SimpleITK as sitk

    usual = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(usual)


@dataclass(frozen=True, eq=False)
class _Header:
    path: Path
    tags: dict[str, str]
    size: tuple[int, ...]
    axes: Floats
    origin: Floats

    @classmethod
    def read(cls, path: Path) -> _Header:
        import SimpleITK as sitk

        reader = sitk.ImageFileReader()
        reader.SetImageIO("GDCMImageIO")
        reader.SetFileName(os.fspath(path))
        try:
            with without_warnings():
                reader.ReadImageInformation()
        except RuntimeError as error:
            raise InputError(
                "this is no DICOM image, or it is damaged. If it is a structure set (RTSTRUCT), "
                f"{_CONVERT.format('SlicerRT', '.seg.nrrd')}."
            ) from error
        wanted = (_MODALITY, _SERIES, _DESCRIPTION, _POSITION)
        tags = {tag: reader.GetMetaData(tag).strip(" \0") if reader.HasMetaDataKey(tag) else "" for tag in wanted}
        axes = np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing()
        return cls(path, tags, reader.GetSize(), axes, np.array(reader.GetOrigin()))


@dataclass(frozen=True, eq=False)
class DicomSeries:
    """The files in order, and the matrix from indices to LPS."""

    files: list[Path]
    shape: tuple[int, ...]
    index_to_lps: Floats

    @classmethod
    def at(cls, path: FilePath) -> DicomSeries:
        """The one series of a folder, the series that a slice belongs to, or a file that holds a whole volume."""
        headers = _of_one_series(Path(path))
        first, matrix = headers[0], np.eye(4)
        if first.tags[_MODALITY] == "SEG":  # its frames are those of all the segments, one after another
            raise InputError(f"this is a DICOM segmentation; {_CONVERT.format('QuantitativeReporting', '.seg.nrrd')}.")
        matrix[:3, :3], matrix[:3, 3] = first.axes, first.origin
        if len(headers) == 1 and first.size[2] > 1:
            return cls([first.path], first.size, matrix)
        if len(headers) == 1:
            raise InputError("this is a single DICOM slice; put the rest of its series into its folder.")
        headers.sort(key=lambda header: header.origin @ np.cross(*first.axes.T[:2]))
        matrix[:3, 2], matrix[:3, 3] = _step_between(headers), headers[0].origin
        return cls([header.path for header in headers], (*first.size[:2], len(headers)), matrix)

    def read(self) -> Any:
        """The SimpleITK image. Its own placement knows no gantry tilt."""
        import SimpleITK as sitk

        names = list(map(os.fspath, self.files))
        try:
            with without_warnings():
                return sitk.ReadImage(names if len(names) > 1 else names[0], imageIO="GDCMImageIO")
        except RuntimeError as error:
            raise InputError("the DICOM image is cut short or damaged, or is compressed in an unknown way.") from error


def _of_one_series(path: Path) -> list[_Header]:
    own, unread = None if path.is_dir() else _Header.read(path), []
    series: dict[str, list[_Header]] = {}
    for file in dicom_files(path):
        try:
            header = _Header.read(file)
            series.setdefault(header.tags[_SERIES], []).append(header)
        except InputError:
            unread.append(file)
    chosen = series[own.tags[_SERIES]] if own else _only_volume(series, unread)
    for file in unread:  # reports and structure sets name the series too, but have no rows of pixels
        if _ROWS_TAG in (content := file.read_bytes()) and chosen[0].tags[_SERIES].encode() in content:
            raise InputError(f"the slice {file.name} is cut short or damaged.")
    return chosen


def _only_volume(series: dict[str, list[_Header]], unread: list[Path]) -> list[_Header]:
    """Scout images of one or two slices do not count."""
    volumes = [each for each in series.values() if sum(header.size[2] for header in each) > 2] or list(series.values())
    if len(volumes) > 1:
        listed = [
            f"{each[0].path.name} ({each[0].tags[_DESCRIPTION] or 'unnamed'}, {len(each)} files)" for each in volumes
        ]
        raise InputError(f"it holds {len(volumes)} DICOM series; give a file of the one you want: {', '.join(listed)}.")
    if not volumes:
        with blaming(unread[0].name):
            _Header.read(unread[0])
    return volumes[0]


def _step_between(headers: list[_Header]) -> Floats:
    first, origins = headers[0], np.array([header.origin for header in headers])
    for header in headers:
        if not header.tags[_POSITION] or header.size[2] > 1:
            raise InputError(
                f"{header.path.name} is no slice with a position; load the series in 3D Slicer and save it."
            )
        if header.size != first.size or not np.allclose(header.axes[:, :2], first.axes[:, :2], rtol=1e-3, atol=1e-4):
            raise InputError(f"the slices {first.path.name} and {header.path.name} differ in size or direction.")
    step, gaps = (origins[-1] - origins[0]) / (len(origins) - 1), norm_rows(np.diff(origins, axis=0))
    off_grid = norm_rows(origins - origins[0] - np.outer(range(len(origins)), step))
    if off_grid.max() >= _MOST_UNEVEN * np.linalg.norm(step):
        odd = int(np.abs(gaps - np.median(gaps)).argmax())
        raise InputError(
            f"the slices are not evenly spaced: {headers[odd].path.name} and {headers[odd + 1].path.name} lie "
            f"{gaps[odd]:.3g} mm apart, and most {np.median(gaps):.3g} mm. Is a file missing, damaged or there twice? "
            "If not, resample the series in 3D Slicer."
        )
    return step
