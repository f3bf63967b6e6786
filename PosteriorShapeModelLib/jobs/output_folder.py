"""The folder that a job fills: checked before the work, and written all or nothing."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files.atomic import check_outputs
from ..files.names import FilePath

Writer = Callable[[Path], None]

_OF_SOME_JOBS = ("repaired.stl", "missing.stl", "planned.stl", "label.nrrd")


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    names: tuple[str, ...]

    @classmethod
    def checked(
        cls, path: FilePath, offered: Sequence[str], only: Sequence[str] | None, inputs: Iterable[FilePath | None]
    ) -> OutputFolder:
        """For the `offered` files, or `only` some of them. Nothing is created yet."""
        folder = Path(path)
        if unknown := [name for name in only or () if name not in offered]:
            raise InputError(f"there is no output '{unknown[0]}'; the outputs are: {', '.join(offered)}.")
        existing = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
        if not existing.is_dir():
            raise InputError(f"{existing}: this is a file, and a folder is needed for the output.")
        if not os.access(existing, os.W_OK):
            raise InputError(f"{existing}: this folder cannot be written to.")
        names = tuple(name for name in offered if not only or name in only)
        if blocked := [folder / name for name in names if (folder / name).is_dir()]:
            raise InputError(f"{blocked[0]}: this is a folder, and an output has this name.")
        inputs = [path for path in inputs if path is not None]
        check_outputs([folder / name for name in names], inputs)
        for left in () if only else (folder / name for name in _OF_SOME_JOBS if name not in offered):
            if left.exists() and not any(os.path.exists(path) and left.samefile(path) for path in inputs):
                raise InputError(
                    f"{left}: this is from another job and would pass for a result of this one; move it away."
                )
        return cls(folder, names)

    def write(self, writers: Mapping[str, Writer]) -> None:
        """Files replace the earlier ones only once all are whole. A name without a writer is skipped."""
        created = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        names = [name for name in self.names if name in writers]
        # Not from tempfile: on Windows, files made in its folders stay private to their owner when they are moved out.
        staging = self.path / f".partial-{secrets.token_hex(6)}"
        try:
            staging.mkdir()
            for name in names:
                self._write_one(writers[name], staging / name)
            for earlier in filter(Path.exists, (self.path / name for name in names)):
                os.replace(earlier, earlier)  # Windows refuses if it is open elsewhere; none has been replaced yet
            for name in names:
                os.replace(staging / name, self.path / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if created and not any(self.path.iterdir()):
                self.path.rmdir()

    def _write_one(self, writer: Writer, staged: Path) -> None:
        try:
            writer(staged)
        except OSError as error:
            cause = error.strerror or str(error)
            raise OSError(error.errno or errno.EIO, cause, str(self.path / staged.name)) from error
