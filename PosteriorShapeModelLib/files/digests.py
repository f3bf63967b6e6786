"""Telling whether a file's content has changed."""

import hashlib
from contextlib import suppress

from .names import FilePath

UNREADABLE = "unreadable"


def digest_of_file(path: FilePath) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return UNREADABLE  # of an input, its reader will say why
