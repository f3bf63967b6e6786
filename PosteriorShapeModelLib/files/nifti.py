"""What ITK does not take from a NIfTI file: axes that are not square, and the names of labels."""

from __future__ import annotations

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape
from typing import IO, cast

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from .frames import signs_to_lps
from .names import FilePath, suffix_of

NIFTI_SUFFIXES = (".nii", ".nii.gz")
_HEADER_BYTES, _NIFTI_2_HEADER_BYTES = 348, 540
_DIM, _BITPIX, _PIXDIM, _VOX_OFFSET, _UNITS, _FORM_CODES, _SROW = 40, 72, 76, 108, 123, 252, 280
_MOST_EXTENSION_BYTES = 1 << 24
_MILLIMETRES_IN_UNIT = {1: 1000.0, 3: 1e-3}
_OF_THE_PATIENT = (1, 2)  # the other codes of an sform map to a template, such as MNI's
_ROUNDING = 2e-5
_BLOCK = 1 << 22


@contextmanager
def _opened(path: FilePath) -> Iterator[IO[bytes]]:
    try:
        with (gzip.open if suffix_of(path) == ".nii.gz" else open)(path, "rb") as stream:
            yield cast(IO[bytes], stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("the file is cut short or damaged.") from error


@dataclass(frozen=True)
class NiftiHeader:
    """`content` is the header with its extensions, and `order` the byte order as `struct` writes it."""

    path: FilePath
    content: bytes
    order: str

    @classmethod
    def read(cls, path: FilePath) -> NiftiHeader:
        with _opened(path) as stream:
            content = stream.read(_HEADER_BYTES)
            orders = {int.from_bytes(content[:4], "little"): "<", int.from_bytes(content[:4], "big"): ">"}
            if _NIFTI_2_HEADER_BYTES in orders:
                raise InputError("this is NIfTI-2; save it as NIfTI-1, for instance with nibabel.")
            if len(content) < _HEADER_BYTES or _HEADER_BYTES not in orders:
                raise InputError("the image's header cannot be read; the file is cut short or is not NIfTI.")
            more = cls(path, content, orders[_HEADER_BYTES])._first_voxel - _HEADER_BYTES
            return cls(path, content + stream.read(min(more, _MOST_EXTENSION_BYTES)), orders[_HEADER_BYTES])

    def _field(self, form: str, offset: int) -> tuple:
        return struct.unpack_from(self.order + form, self.content, offset)

    @property
    def _first_voxel(self) -> int:
        (offset,) = self._field("f", _VOX_OFFSET)
        return int(offset) if _HEADER_BYTES < offset < math.inf else _HEADER_BYTES

    @property
    def shape(self) -> tuple[int, ...]:
        dimensions, *sizes = self._field("8h", _DIM)
        return tuple(max(size, 1) for size in sizes[: max(dimensions, 0)])

    @property
    def label_names(self) -> dict[int, str]:
        """From the label table that TotalSegmentator and Connectome Workbench keep in an extension."""
        text = self.content[_HEADER_BYTES:].decode(errors="replace")
        labels = re.findall(
            r'<Label\s[^<>]*?\bKey="(\d{1,9})"[^<>]*>\s*(?:<!\[CDATA\[([^\n]{0,200}?)\]\]>|([^<]*))', text
        )
        return {int(key): (literal or unescape(plain)).strip() for key, literal, plain in labels}

    @property
    def sform_that_itk_lacks(self) -> Floats | None:
        """From indices to LPS. ITK would fall back on the qform, which holds no shear, or refuse the file."""
        qform_code, sform_code = self._field("2h", _FORM_CODES)
        rows = np.reshape(self._field("12f", _SROW), (3, 4))
        if sform_code <= 0 or not np.isfinite(rows).all() or np.linalg.matrix_rank(rows[:, :3]) < 3:
            return None
        spacing = np.linalg.norm(rows[:, :3], axis=0)
        sheared = not is_square(rows[:, :3])
        if qform_code > 0:
            is_lost = sheared and sform_code in _OF_THE_PATIENT
        else:
            is_lost = sheared or not np.allclose(spacing, self._field("4f", _PIXDIM)[1:], rtol=_ROUNDING, atol=0)
        millimetres = _MILLIMETRES_IN_UNIT.get(self.content[_UNITS] & 7, 1.0)
        return np.vstack([rows * millimetres * signs_to_lps("RAS")[:, None], [0, 0, 0, 1]]) if is_lost else None

    def is_whole(self, copy: IO[bytes] | None = None) -> bool:
        """Whether all the voxels are there; ITK fills a lack with zeros. The `copy` gets them without any placement."""
        left = self._first_voxel + math.prod(self.shape) * self._field("h", _BITPIX)[0] // 8
        with _opened(self.path) as stream:
            if copy is None and suffix_of(self.path) == ".nii":
                return stream.seek(0, 2) >= left
            while left > 0 and (block := stream.read(_BLOCK)):
                left -= len(block)
                if copy:
                    copy.write(block)
        if copy:
            copy.seek(_FORM_CODES)
            copy.write(bytes(4))
        return left <= 0


def is_square(axes: Floats) -> bool:
    directions = axes / np.linalg.norm(axes, axis=0)
    return bool(np.allclose(directions.T @ directions, np.eye(3), rtol=0, atol=_ROUNDING))
