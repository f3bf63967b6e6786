"""The folder that a job fills: checked before the work, written all or nothing, and never of two cases."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files.atomic import PARTIAL, check_outputs
from ..files.digests import digest_of_file, digest_of_input
from ..files.installed import model_file
from ..files.locking import locked
from ..files.names import FilePath
from .receipt import RECEIPT, Receipt, case_key

Writer = Callable[[Path], None]

USUAL_FILES = ("mean.vtp", "posterior.h5", "summary.json", "report.html", "scene.mrb", "predicted-landmarks.mrk.json")
_OF_SOME_JOBS = (
    "repaired.stl",
    "missing.stl",
    "excess.stl",
    "planned.stl",
    "label.nrrd",
    "reduced.stl",
    "wedge.stl",
    "corrected.stl",
    "correction.tfm",
)


@dataclass(frozen=True)
class OutputFolder:
    """`names` are to be written, `offered` are all that the job can write, and `key` tells the case from others."""

    path: Path
    names: tuple[str, ...]
    offered: tuple[str, ...]
    inputs: tuple[FilePath, ...]
    key: str

    @classmethod
    def checked(
        cls,
        path: FilePath,
        offered: Sequence[str],
        only: Sequence[str] | None,
        inputs: Iterable[FilePath | None],
        settings: object = None,
        *,
        key: str | None = None,
    ) -> OutputFolder:
        """For the `offered` files, or `only` some of them. Nothing is created yet.

        The content of the `inputs` and the `settings` make the case, unless its `key` is known already.
        """
        folder = Path(path)
        check_folder(folder, offered, only)
        names = tuple(name for name in offered if not only or name in only)
        if blocked := [folder / name for name in names if (folder / name).is_dir()]:
            raise InputError(f"{blocked[0]}: this is a folder, and an output has this name.")
        given = tuple(model_file(path) for path in inputs if path is not None)
        check_outputs([folder / name for name in names], given)
        output = cls(folder, names, tuple(offered), given, key or case_key(map(digest_of_input, given), settings))
        output._refuse_other_results(Receipt.of(folder), names)
        return output

    def write(self, writers: Mapping[str, Writer]) -> None:
        """Files replace the earlier ones only once all are whole. A name without a writer is skipped."""
        names = [name for name in self.names if name in writers]
        with sole_writer(self.path):
            earlier = Receipt.of(self.path)
            self._refuse_other_results(earlier, names)  # another run may have written here meanwhile
            # Not from tempfile: on Windows, files made in its folders stay private to their owner when moved out.
            staging = self.path / f"{PARTIAL}{secrets.token_hex(6)}"
            try:
                staging.mkdir()
                for name in names:
                    self._write_one(writers[name], staging / name)
                kept = earlier if earlier.key == self.key else Receipt(self.key)
                files = {**kept.files, **{name: digest_of_file(staging / name) for name in names}}
                self._write_one(lambda _: replace(kept, files=files).write(staging), staging / RECEIPT)
                self._move_in(staging, names, same_case=kept is earlier)
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def remember(self, row: Mapping[str, Any]) -> None:
        """Keep a batch's row with the results, if these are still this case's."""
        with sole_writer(self.path):
            if (receipt := Receipt.of(self.path)).key == self.key:
                replace(receipt, row=row).write(self.path)

    def _refuse_other_results(self, earlier: Receipt, replaced: Sequence[str]) -> None:
        known = dict.fromkeys([*self.offered, *earlier.files, *USUAL_FILES, *_OF_SOME_JOBS])
        others = [
            path
            for name in known
            if name not in replaced and not (earlier.key == self.key and name in earlier.files)
            if (path := self.path / name).is_file()
            if not any(os.path.exists(given) and path.samefile(given) for given in self.inputs)
        ]
        if others:
            more = f" (so {'is' if len(others) == 2 else 'are'} {len(others) - 1} more here)" * (len(others) > 1)
            raise InputError(
                f"{others[0]}: this is from another job, other input or other settings{more}, and would pass for "
                "a result of this run; move it away or choose another folder."
            )

    def _move_in(self, staging: Path, names: Sequence[str], *, same_case: bool) -> None:
        replaced = [path for name in names if (path := self.path / name).exists()]
        for path in replaced:
            os.replace(path, path)  # Windows refuses if it is open elsewhere; none has been replaced yet
        for path in () if same_case else replaced:
            path.unlink()  # so that not even a kill between the moves leaves files of two cases
        for name in (RECEIPT, *names):
            os.replace(staging / name, self.path / name)

    def _write_one(self, writer: Writer, staged: Path) -> None:
        try:
            writer(staged)
        except OSError as error:
            cause = error.strerror or str(error)
            raise OSError(error.errno or errno.EIO, cause, str(self.path / staged.name)) from error


def check_folder(folder: Path, offered: Sequence[str], only: Sequence[str] | None) -> None:
    if unknown := [name for name in only or () if name not in offered]:
        raise InputError(f"there is no output '{unknown[0]}'; the outputs are: {', '.join(offered)}.")
    existing = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: this is a file, and a folder is needed for the output.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing}: this folder cannot be written to.")


@contextmanager
def sole_writer(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Makes the folder, keeps other runs out, and clears what killed ones left. A new folder that stays empty goes."""
    created = not folder.exists()
    try:
        with locked(folder / f"{PARTIAL}lock", wait=wait) as held:
            for stale in filter(Path.is_dir, folder.glob(f"{PARTIAL}*")) if held else ():
                shutil.rmtree(stale, ignore_errors=True)
            yield
    finally:
        if created:
            with suppress(OSError):
                folder.rmdir()
