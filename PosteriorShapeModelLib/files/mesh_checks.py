"""What VTK's readers do not check: they trust a file's counts, and may crash on one that is damaged."""

import re

import numpy as np

from ..errors import InputError
from ..geometry.surface import Surface
from .reading import MOST_DEFLATE_GAIN

MOST_VERTICES = 20_000_000

_LEGACY_SECTION = re.compile(
    rb"(POINTS|POLYGONS|TRIANGLE_STRIPS|LINES|VERTICES|CELLS) +(-?\d{1,30}) +(-?\d{1,30})?[^\n]*\n?"
)


def check_claim(count: int, what: str, fits: bool) -> None:
    if not fits:
        raise InputError(f"the file is cut short or damaged: it cannot hold the {count:,} {what} it claims.")
    if count > MOST_VERTICES * (1 if what == "vertices" else 10):
        raise InputError(f"the mesh has {count:,} {what}, and the limit is {MOST_VERTICES:,} vertices.")


def check_legacy_vtk(content: bytes) -> None:
    if not content.startswith(b"# vtk DataFile"):
        raise InputError("the file does not begin as a legacy VTK file does.")
    is_binary = bool(re.search(rb"\n\s*BINARY\s", content[:1000], re.IGNORECASE))
    for found in _LEGACY_SECTION.finditer(content):
        count, size, room = int(found[2]), int(found[3] or 0), len(content) - found.end()
        if found[1] == b"POINTS":
            check_claim(count, "vertices", 0 <= 6 * count <= room + 1)
            continue
        fits = min(count, size) >= 0 and (4 if is_binary else 2) * max(count, size) <= room + 1
        if fits and size and not content.startswith(b"OFFSETS", found.end()):
            fits = _lengths_add_up(content[found.end() :], count, size, is_binary)
        check_claim(count, "cells", fits)


def _lengths_add_up(section: bytes, count: int, size: int, is_binary: bool) -> bool:
    """Before format 5, each cell is its number of corners followed by the corners."""
    try:
        numbers = np.frombuffer(section, ">i4", size) if is_binary else np.array(section.split(None, size)[:size], int)
    except (ValueError, OverflowError):
        return False
    if len(numbers) == 4 * count and (numbers[::4] == 3).all():
        return True
    listed, position = numbers.tolist(), 0
    while position < len(listed) and listed[position] >= 0:
        position += listed[position] + 1
    return position == size


def check_vtp(content: bytes) -> None:
    if b"</VTKFile>" not in content[-1000:]:
        raise InputError("the file is cut short, or is not VTK XML.")
    for kind, number in re.findall(rb'NumberOf(\w+)="\s*(-?\d{1,30})', content):
        fits = 0 <= int(number) <= len(content) * MOST_DEFLATE_GAIN // 8
        check_claim(int(number), "vertices" if kind == b"Points" else "cells", fits)
    if any(int(offset) > len(content) for offset in re.findall(rb'offset="(\d{1,30})', content)):
        raise InputError("the file is damaged: an array is said to start beyond its end.")


def check_last_line(content: bytes, surface: Surface) -> None:
    """Text that was cut inside its last number still parses, but leaves the last face hanging."""
    if content[-1:] in b"0123456789/" and b"\0" not in content and surface.boundary[surface.triangles[-1]].any():
        raise InputError(
            "the file seems cut short: it ends within a line, at a hole in the surface "
            "(if it is whole, add a line break at its end)."
        )
