"""Surfaces from mesh files and segmentations, and to mesh files."""

from collections.abc import Mapping

from ..errors import InputError, NothingThere, blaming
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..geometry.volume import surface_of
from .atomic import write_bytes
from .images import IMAGE_SUFFIXES, is_image
from .mesh_checks import check_last_line
from .meshes import DECODERS, ENCODERS, in_lps
from .names import FilePath, suffix_of
from .other_formats import refuse_other_format
from .reading import checked_size, read_mesh_bytes
from .segmentations import SegmentChoice, read_mask

MESH_SUFFIXES = tuple(DECODERS)
SURFACE_SUFFIXES = (*MESH_SUFFIXES, *IMAGE_SUFFIXES)
_MOST_BYTES = 2e9


def read_surface(path: FilePath, *, segment: SegmentChoice = None, frame: str = "LPS") -> Surface:
    """A mesh with its vertices in the file's order, or the smooth surface of a segmentation; in LPS.

    `segment` chooses among a segmentation's structures (see `read_mask`). A mesh is one structure
    and ignores it, so that one choice serves a folder of both. `frame` is that of a mesh
    whose file does not say; Slicer takes such a mesh as LPS.
    """
    return read_surface_and_note(path, segment=segment, frame=frame)[0]


def read_surface_and_note(path: FilePath, *, segment: SegmentChoice = None, frame: str = "LPS") -> tuple[Surface, str]:
    """The note says what had to be mended, if anything."""
    suffix = suffix_of(path)
    with blaming(path):
        if suffix not in DECODERS and is_image(path):
            return surface_of(read_mask(path, segment=segment)), ""
        checked_size(path, _MOST_BYTES)
        if suffix not in DECODERS:
            refuse_other_format(path)
            raise InputError(f"a surface must be one of {', '.join(SURFACE_SUFFIXES)}.")
        decoded = DECODERS[suffix](content := read_mesh_bytes(path))
        surface = in_lps(decoded, frame)
        if not len(surface.triangles):
            kind = InputError if len(surface.vertices) else NothingThere
            raise kind(f"the file holds {len(surface.vertices):,} points but no triangles, so it is no surface.")
        check_last_line(content, surface)
        return surface, decoded.note and f"{path}: {decoded.note}."


def write_surface(path: FilePath, surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> None:
    """In the format of the suffix, marked as LPS. Only .vtp and .vtk hold `point_arrays`."""
    suffix = suffix_of(path)
    with blaming(path):
        if suffix not in ENCODERS:
            raise InputError(f"a surface is written as one of {', '.join(ENCODERS)}.")
        if point_arrays and suffix not in (".vtp", ".vtk"):
            raise InputError("only .vtp and .vtk files can hold point arrays.")
        for name, values in (point_arrays or {}).items():
            if len(values) != len(surface.vertices):
                raise InputError(f'"{name}" has {len(values)} values for {len(surface.vertices)} vertices.')
    encode = ENCODERS[suffix]
    write_bytes(path, encode(surface, point_arrays) if point_arrays else encode(surface))
