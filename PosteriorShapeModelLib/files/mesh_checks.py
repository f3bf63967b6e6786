"""What VTK's readers do not check: they trust a header's counts, and may crash on a file cut short."""

import re

from ..errors import InputError
from .reading import MOST_DEFLATE_GAIN

MOST_VERTICES = 20_000_000

_PLY_BYTES = {
    **dict.fromkeys([b"char", b"uchar", b"int8", b"uint8"], 1),
    **dict.fromkeys([b"short", b"ushort", b"int16", b"uint16"], 2),
    **dict.fromkeys([b"int", b"uint", b"int32", b"uint32", b"float", b"float32"], 4),
    **dict.fromkeys([b"double", b"float64"], 8),
}


def _check_claim(count: int, what: str, fits: bool) -> None:
    if not fits:
        raise InputError(f"the file is cut short or damaged: it cannot hold the {count:,} {what} it claims.")
    if count > MOST_VERTICES * (1 if what == "vertices" else 10):
        raise InputError(f"the mesh has {count:,} {what}, and the limit is {MOST_VERTICES:,} vertices.")


def check_ply(content: bytes) -> None:
    end = re.search(rb"end_header[ \t]*\r?\n", content)
    if not content.startswith(b"ply") or not end:
        raise InputError("the file has no whole PLY header.")
    header, body = content[: end.start()], content[end.end() :]
    is_text = re.search(rb"format\s+ascii", header)
    room = len(re.findall(rb"\S[^\n]*", body)) if is_text else len(body)
    for element in re.split(rb"\n\s*element\s+", header)[1:]:
        try:
            name, count = element.split()[0], int(element.split()[1])
            properties = [line.split() for line in re.findall(rb"\n\s*property\s+(.*)", element)]
            least_bytes = sum(
                _PLY_BYTES[words[1]] + 3 * _PLY_BYTES[words[2]] * words[3].startswith(b"vertex_ind")
                if words[0] == b"list"
                else _PLY_BYTES[words[0]]
                for words in properties
            )
        except (IndexError, KeyError, ValueError) as error:
            raise InputError("the PLY header is damaged or uses an unknown type.") from error
        room -= count * (1 if is_text else least_bytes)
        _check_claim(count, "vertices" if name == b"vertex" else "faces", count >= 0 and room >= 0)


def check_legacy_vtk(content: bytes) -> None:
    if not content.startswith(b"# vtk DataFile"):
        raise InputError("the file does not begin as a legacy VTK file does.")
    sections = rb"(POINTS|POLYGONS|TRIANGLE_STRIPS|LINES|VERTICES|CELLS) +(-?\d{1,30}) +(-?\d{1,30})?"
    for found in re.finditer(sections, content):
        is_points = found[1] == b"POINTS"
        counts = int(found[2]), int(found[3] or 0)
        numbers = 3 * counts[0] if is_points else max(counts)
        fits = min(counts) >= 0 and 2 * numbers <= len(content) - found.end() + 1
        _check_claim(counts[0], "vertices" if is_points else "cells", fits)


def check_vtp(content: bytes) -> None:
    if b"</VTKFile>" not in content[-1000:]:
        raise InputError("the file is cut short, or is not VTK XML.")
    for kind, number in re.findall(rb'NumberOf(\w+)="\s*(-?\d{1,30})', content):
        fits = 0 <= int(number) <= len(content) * MOST_DEFLATE_GAIN
        _check_claim(int(number), "vertices" if kind == b"Points" else "cells", fits)
