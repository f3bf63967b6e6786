"""The second Python process, in which slow calls run: a thread would starve behind Slicer's event loop.

Calls and answers are pickles in a private folder, so nobody has to drain a pipe. The process is kept for the next call.
"""

from __future__ import annotations

import atexit
import inspect
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import PosteriorShapeModelLib
from PosteriorShapeModelLib.cli.progress import progress_sent_to
from PosteriorShapeModelLib.correspondence.workers import ONE_BLAS_THREAD
from PosteriorShapeModelLib.errors import InputError

_PROGRESS = re.compile(r"^(.+): (\d+)/(\d+)\s*$", re.MULTILINE)
# Not an argument: on Windows, the launcher of Slicer 5.10 garbles all that are not ASCII.
_FOLDER = "PSM_WORKER_FOLDER"
_CALL, _ANSWER, _LOG = "call.pickle", "answer.pickle", "log.txt"


class Worker:
    """Take one with `hire`, and end with `release` or `kill`."""

    _idle: list[Worker] = []

    def __init__(self) -> None:
        self._temporary = TemporaryDirectory(prefix="psm-worker-", ignore_cleanup_errors=True)
        self._folder, self._log, self._logged = Path(self._temporary.name), "", 0
        roots = [Path(PosteriorShapeModelLib.__file__).parents[1], Path(__file__).parents[1]]
        environment = {
            **os.environ,
            **ONE_BLAS_THREAD,
            _FOLDER: str(self._folder),
            "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, roots), os.environ.get("PYTHONPATH")])),
            "PYTHONIOENCODING": "utf-8",
            "TMPDIR": str(self._folder),  # a cancelled call cannot remove its own copies of the scans
        }
        with open(self._folder / _LOG, "wb") as log:
            self.process = subprocess.Popen(
                [shutil.which("PythonSlicer") or sys.executable, "-P", "-c", f"import {__name__} as w; w.serve()"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @classmethod
    def hire(cls) -> Worker:
        if cls._idle and cls._idle[0].process.poll() is not None:
            cls.dismiss()
        return cls._idle.pop() if cls._idle else cls()

    @classmethod
    def dismiss(cls) -> None:
        """End the process that waits for a call, if there is one."""
        while cls._idle:
            cls._idle.pop().kill()

    def release(self) -> None:
        self.dismiss()
        self._idle.append(self)

    def ask(self, call: Callable[..., Any]) -> None:
        with open(self._folder / _CALL, "wb") as file:
            pickle.dump(os.getcwd(), file)
            pickle.dump(call, file, protocol=5)
        self._read_log()
        self._log = ""
        with suppress(OSError):  # `answer` tells of a process that has ended
            os.write(self.process.stdin.fileno(), b"\n")  # type: ignore[union-attr]

    @property
    def has_answered(self) -> bool:
        return (self._folder / _ANSWER).exists() or self.process.poll() is not None

    def answer(self) -> Any:
        """What the call returned; raises what it raised."""
        if not (path := self._folder / _ANSWER).exists():
            raise RuntimeError(f"the calculation stopped, perhaps for lack of memory.\n{self._read_log()[-2000:]}")
        try:
            with open(path, "rb") as file:
                value, error = pickle.load(file)
        finally:
            path.unlink()
        if error:
            raise error
        return value

    @property
    def progress(self) -> tuple[str, int, int] | None:
        reports = _PROGRESS.findall(self._read_log())
        return (reports[-1][0], int(reports[-1][1]), int(reports[-1][2])) if reports else None

    def _read_log(self) -> str:
        with open(self._folder / _LOG, "rb") as log:
            log.seek(self._logged)
            added = log.read()
        self._logged += len(added)
        self._log = (self._log + added.decode(errors="replace"))[-4000:]
        return self._log

    def kill(self) -> None:
        """With all that it has started. PythonSlicer is only a launcher, so ending that alone ends nothing."""
        if self.process.poll() is None:
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
                subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self._temporary.cleanup()


atexit.register(Worker.dismiss)


def serve() -> None:
    """The worker's life: a call for each line of its input, which ends when Slicer does."""
    folder = Path(os.environ[_FOLDER])
    while sys.stdin.buffer.readline():
        try:
            _put_answer(folder, _result_of(folder / _CALL), None)
        except InputError as error:
            _put_answer(folder, None, InputError(str(error)))
        except (OSError, MemoryError) as error:
            _put_answer(folder, None, error)
        except Exception as error:
            _put_answer(folder, None, RuntimeError(f"{error!r}\n{traceback.format_exc()}"))
    shutil.rmtree(folder, ignore_errors=True)


def _result_of(path: Path) -> Any:
    with open(path, "rb") as file:
        working_folder, call = pickle.load(file), pickle.load(file)
    path.unlink()
    with chdir(working_folder), progress_sent_to(_log_step):
        return call(progress=_log_step) if "progress" in inspect.signature(call).parameters else call()


def _log_step(stage: str, done: int, total: int) -> None:
    print(f"{stage}: {done}/{total}", file=sys.stderr, flush=True)


def _put_answer(folder: Path, value: Any, error: BaseException | None) -> None:
    with open(partial := folder / f"partial-{_ANSWER}", "wb") as file:
        pickle.dump((value, error), file, protocol=5)
    partial.replace(folder / _ANSWER)
