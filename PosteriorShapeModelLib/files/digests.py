"""Telling whether a file's content has changed."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from .dicom import dicom_files, is_dicom
from .names import FilePath, stem_of, suffix_of, visible_in

UNREADABLE = "unreadable"
_MOST_BYTES_DIGESTED = 300e6


def digest_of_file(path: FilePath) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return UNREADABLE  # of an input, its reader will say why


def digest_of_input(path: FilePath) -> str:
    """With the files that it stands for: a DICOM series, or the voxels beside a header."""
    files = [Path(path)]
    if is_dicom(path):
        files = [*filter(Path.is_file, files), *dicom_files(path)]
    elif suffix_of(path) in (".mhd", ".nhdr", ".seg.nhdr"):
        files += [
            file for file in visible_in(files[0].parent) if re.match(rf"{re.escape(stem_of(path))}\..*raw", file.name)
        ]
    return "".join(map(_digest_or_stamp, files))


def _digest_or_stamp(path: Path) -> str:
    """A huge file is known by its size and time: reading it would take seconds before it could even be refused."""
    with suppress(OSError):
        if (status := path.stat()).st_size > _MOST_BYTES_DIGESTED:
            return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"
    return digest_of_file(path)
