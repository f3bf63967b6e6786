"""Checksums of the arrays and attributes in a model file.

They are of values, not bytes, so they outlast a viewer that opens the file for writing, h5repack and JSON.
"""

import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import InputError
from .hdf5 import check_claimed_size, text_of

CHECKSUMS = "PosteriorShapeModelChecksums"
_NUMBERS_AT_ONCE = 1 << 20


def add_checksums(file: Any) -> None:
    names: list[str] = []
    file.visit(names.append)
    file[CHECKSUMS] = np.bytes_(json.dumps({name: _checksum(file[name]) for name in names}))


def check_checksums(file: Any) -> None:
    """If the file has any. What others have added to it is not judged."""
    if CHECKSUMS not in file:
        return
    check_claimed_size(file[CHECKSUMS])
    try:
        listed = dict(json.loads(text_of(file[CHECKSUMS][()])))
    except (TypeError, ValueError) as error:
        raise InputError("the file is damaged: its checksums cannot be read.") from error
    for name, checksum in listed.items():
        if name not in file or _checksum(file[name]) != checksum:
            raise InputError(f"the file is damaged or was edited: {name} does not match its checksum.")


def _checksum(node: Any) -> int:
    checksum = 0
    for part in _parts(node):
        values = np.asarray(part)
        if values.dtype.kind in "SUO":
            checksum = zlib.crc32(text_of(values).encode(), checksum)
        else:
            single = values.dtype.kind == "f" and values.dtype.itemsize == 4
            checksum = zlib.crc32(np.ascontiguousarray(values, "<f4" if single else "<f8").ravel().data, checksum)
    return checksum


def _parts(node: Any) -> Iterator[Any]:
    for name in sorted(node.attrs):
        yield from (name, node.attrs[name])
    if not hasattr(node, "dtype"):
        return
    check_claimed_size(node)
    yield node.shape
    if node.size <= _NUMBERS_AT_ONCE:
        yield node[()]
    else:
        rows = max(_NUMBERS_AT_ONCE * len(node) // node.size, 1)
        yield from (node[start : start + rows] for start in range(0, len(node), rows))
