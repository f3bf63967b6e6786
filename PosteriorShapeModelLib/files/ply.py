"""The PLY format. VTK's reader rounds to single precision and crashes on a damaged face."""

import re
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, Integers
from .mesh_checks import check_claim

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"},
    **{name: name for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64", "double")},
}


@dataclass(frozen=True)
class _Property:
    name: str
    value: np.dtype
    length: np.dtype | None  # of a list


def parse_ply(content: bytes) -> tuple[Floats, Integers, Integers]:
    """The vertices, each face's number of corners, and all the corners in a row."""
    end = re.search(rb"end_header[ \t]*\r?\n", content)
    form = end and re.search(rb"format\s+(ascii|binary_little|binary_big)", content[: end.start()])
    if not content.startswith(b"ply") or not end or not form:
        raise InputError("the file has no whole PLY header.")
    body = memoryview(content)[end.end() :]
    found: dict[str, dict[str, tuple[Integers, Floats]]] = {}
    try:
        for count in re.findall(rb"\n\s*element\s+vertex\s+(\d+)", content[: end.start()]):
            check_claim(int(count), "vertices", int(count) <= len(body))
        if form[1] == b"ascii":  # as doubles, text can be walked like binary data
            body = np.array(bytes(body).split(), dtype=np.float64).data.cast("B")
        for element in re.split(r"\n\s*element\s+", content[: end.start()].decode("latin-1"))[1:]:
            name, count = element.split()[:2]
            properties = [_property(line.split(), form[1]) for line in re.findall(r"\n\s*property\s+(.*)", element)]
            found[name], body = _element(body, int(count), properties, "vertices" if name == "vertex" else "faces")
        if form[1] == b"ascii" and len(body):
            raise ValueError("more numbers than the header counts")
        vertices = np.column_stack([found["vertex"][axis][1] for axis in "xyz"])
    except InputError:
        raise
    except (IndexError, KeyError, ValueError, TypeError, OverflowError) as error:
        raise InputError("the file is cut short or damaged: its numbers do not match its header.") from error
    faces = found.get("face", {})
    sizes, corners = faces.get("vertex_indices") or faces.get("vertex_index") or (np.zeros(0), np.zeros(0))
    return vertices, sizes.astype(np.int64), corners.astype(np.int64)


def _property(words: list[str], form: bytes) -> _Property:
    def stored(name: str) -> np.dtype:
        kind = np.dtype(_TYPES[name]).newbyteorder(">" if form == b"binary_big" else "<")
        return np.dtype(np.float64) if form == b"ascii" else kind

    return _Property(words[-1], stored(words[-2]), stored(words[1]) if words[0] == "list" else None)


def _element(
    body: memoryview, count: int, properties: list[_Property], what: str
) -> tuple[dict[str, tuple[Integers, Floats]], memoryview]:
    """Each property's lengths and values, and the rest of the body."""
    check_claim(count, what, 0 <= count * sum((each.length or each.value).itemsize for each in properties) <= len(body))
    if not count or not properties:
        return {each.name: (np.zeros(0), np.zeros(0)) for each in properties}, body
    first, stride = _record(body, properties)
    if count * stride <= len(body):  # usually every record is laid out as the first is
        fields: list[tuple] = []
        for each, values in zip(properties, first, strict=True):
            fields += [(f"{each.name} length", each.length)] * (each.length is not None)
            fields.append((each.name, each.value, (len(values),)))
        records = np.frombuffer(body, fields, count)
        lists = [each.name for each in properties if each.length is not None]
        if all((records[f"{name} length"] == records[name].shape[1]).all() for name in lists):
            columns = {each.name: records[each.name] for each in properties}
            return {name: (np.full(count, c.shape[1]), c.ravel()) for name, c in columns.items()}, body[
                count * stride :
            ]
    rows = []
    for _ in range(count):
        row, used = _record(body, properties)
        rows.append(row)
        body = body[used:]
    return {
        each.name: (np.array([len(values) for values in column]), np.concatenate(column))
        for each, column in zip(properties, zip(*rows, strict=True), strict=True)
    }, body


def _record(body: memoryview, properties: list[_Property]) -> tuple[list[Floats], int]:
    values, used = [], 0
    for each in properties:
        length = 1
        if each.length is not None:
            length, used = int(np.frombuffer(body, each.length, 1, used)[0]), used + each.length.itemsize
        if length < 0:
            raise ValueError("a list of negative length")
        values.append(np.frombuffer(body, each.value, length, used))
        used += values[-1].nbytes
    return values, used
