"""A `psm` command in a process of its own: threads would starve behind Slicer's event loop."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import PosteriorShapeModelLib
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.progress import Progress, silent

_PROGRESS = re.compile(r"^(.+): (\d+)/(\d+)\s*$", re.MULTILINE)
_REFUSAL = re.compile(r"^psm(?: [\w-]+: error)?: (.+)$", re.MULTILINE)
_POLL_SECONDS = 0.1
# The arguments travel in the environment: on Windows, the launcher of Slicer 5.10 garbles all that are not ASCII.
_PROGRAM = (
    "import json, os, runpy, sys; sys.argv[1:] = json.loads(os.environ['PSM_JOB_ARGUMENTS']); "
    f"runpy.run_module('{PosteriorShapeModelLib.__name__}', run_name='__main__')"
)


class Job:
    """Write the inputs into `folder`, then `start`. The panel polls; the console calls `wait`.

    The scene changes only in `then`, once the command has succeeded, so cancelling leaves it as it was.
    printed: what the command wrote to its standard output.
    result: what `then` returned.
    """

    def __init__(self, title: str) -> None:
        self.title, self.printed = title, ""
        self.result: Any = None
        self._temporary = TemporaryDirectory(prefix="psm-job-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, arguments: Sequence[object], then: Callable[[], Any], *, accepted: Sequence[int] = (0,)) -> Job:
        """`arguments` are those after `psm`. `then` reads the outputs, while `folder` still exists.

        accepted: the exit statuses with which the command has written its outputs.
        """
        roots = [Path(PosteriorShapeModelLib.__file__).parents[1], Path(__file__).parents[1]]
        paths = os.pathsep.join(filter(None, [*map(str, roots), os.environ.get("PYTHONPATH")]))
        python = shutil.which("PythonSlicer") or sys.executable
        environment = {
            **os.environ,
            "PSM_JOB_ARGUMENTS": json.dumps(list(map(str, arguments))),
            "PYTHONPATH": paths,
            "PYTHONIOENCODING": "utf-8",
            "TMPDIR": str(self.folder),  # a cancelled command cannot remove its own copies of the scans
        }
        self._then, self._accepted = then, accepted
        # Files in place of pipes: nobody has to drain them.
        with open(self.folder / "stdout.txt", "wb") as output, open(self.folder / "stderr.txt", "wb") as errors:
            self._process = subprocess.Popen(
                [python, "-c", _PROGRAM],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        return self

    @property
    def running(self) -> bool:
        """From `start` until `poll` has seen the end, or `cancel`."""
        return self._process is not None

    @property
    def progress(self) -> tuple[str, int, int]:
        """The stage, the steps done and the steps in the stage; no steps before the first report."""
        reports = _PROGRESS.findall(self._read("stderr.txt")) if self.running else []
        stage, done, total = reports[-1] if reports else (self.title, 0, 0)
        return stage, int(done), int(total)

    def poll(self) -> bool:
        """Whether the job is over. Runs `then` at the end, or raises the command's message."""
        if self._process is None or (status := self._process.poll()) is None:
            return self._process is None
        self._process = None
        try:
            self.printed, errors = self._read("stdout.txt"), self._read("stderr.txt")
            if status not in self._accepted and (refusals := _REFUSAL.findall(errors)):
                raise InputError(refusals[-1].replace(f"{self.folder}{os.sep}", ""))
            if status not in self._accepted:
                raise RuntimeError(f"{self.title} stopped with status {status}.\n{errors[-2000:]}")
            self.result = self._then()
        finally:
            self._temporary.cleanup()
        return True

    def wait(self, progress: Progress = silent) -> Any:
        try:
            while not self.poll():
                progress(*self.progress)
                time.sleep(_POLL_SECONDS)
        finally:
            self.cancel()
        return self.result

    def cancel(self) -> None:
        """End the process with its workers. PythonSlicer is only a launcher, so ending that alone ends nothing."""
        process, self._process = self._process, None
        if process is not None and process.poll() is None:
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
            else:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._temporary.cleanup()

    def _read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8", errors="replace")
