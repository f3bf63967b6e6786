"""Writing that leaves either the earlier file or the whole new one."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .locking import locked
from .names import FilePath, suffix_of

PARTIAL = ".partial-"


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path with the same suffix, which takes the place of `path` if the block succeeds.

    The folder is made if need be. An `OSError`, such as a full disk, names `path`.
    """
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path}: this is a folder, and a file name is needed.")
    stem = f"{PARTIAL}{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}"
    try:
        with locked(target.with_name(f"{stem}.lock")) as held:
            # Under the lock the name is always the same, so a rerun clears what a killed run left.
            temporary = target.with_name(f"{stem}{'' if held else secrets.token_hex(6)}-new{suffix_of(path)}")
            try:
                temporary.unlink(missing_ok=True)
                yield temporary
                with open(temporary, "rb+") as written:
                    os.fsync(written.fileno())
                if target.exists():
                    shutil.copymode(target, temporary)
                os.replace(temporary, target)
            finally:
                temporary.unlink(missing_ok=True)
    except OSError as error:
        if error.errno and (error.filename is None or stem in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise


def write_bytes(path: FilePath, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: FilePath, text: str) -> None:
    """UTF-8, with the line ends as given on every system."""
    write_bytes(path, text.encode(errors="replace"))


def check_outputs(outputs: Iterable[FilePath], inputs: Iterable[FilePath | None]) -> None:
    """Refuse an output that is one of the inputs, under whatever name or link."""
    taken = {_identity(path) for path in inputs if path is not None and os.path.exists(path)}
    for path in outputs:
        if os.path.exists(path) and _identity(path) in taken:
            raise InputError(f"{path}: this is an input and would be overwritten; choose another output.")


def _identity(path: FilePath) -> tuple[int, int | str]:
    status = os.stat(path)
    # Some network drives give every file the number zero.
    return status.st_dev, status.st_ino or os.path.normcase(os.path.realpath(path))
