"""Work that would block Slicer, written once as a generator of steps.

    def fitting(self) -> Steps[Node]:
        surface = yield from self.surface.reading()             # other steps
        fit = yield partial(complete_surface, model, surface)   # in the worker process: no nodes, all picklable
        yield                                                   # let Slicer draw
        return self._show(fit)                                  # change the scene last, so that Cancel changes nothing

`Job(title, steps)` runs them in the background, and `done(steps)` here and now. A function with a parameter `progress`
is given one.
"""

from __future__ import annotations

import io
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.progress import Progress, silent

from .worker import Worker

_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[Callable[..., Any] | None, Any, _Result]

_Answer: TypeAlias = tuple[Any, Exception | None]

POLL_SECONDS = 0.02
_NO_ANSWER: _Answer = None, None
_SCIPY = ("sparse", "linalg", "special", "spatial", "ndimage", "fft", "optimize", "interpolate")
_IMPORTED_AHEAD = ["numpy.testing", "numpy.f2py", *(f"scipy.{name}" for name in _SCIPY)]  # scipy loads the first two


class Job:
    """Takes the first step at once, which raises if the input is unusable. The panel polls; the console calls `wait`.

    result: what the steps returned.
    """

    def __init__(self, title: str, steps: Steps[Any]) -> None:
        self.title, self.running = title, True
        self.result: Any = None
        self._steps, self._answer = steps, _NO_ANSWER
        self._worker: Worker | None = None
        self.poll()

    @property
    def is_waiting(self) -> bool:
        """For the worker. Otherwise the next step is due."""
        return self._worker is not None

    @property
    def progress(self) -> tuple[str, int, int]:
        """The stage, the steps done and the steps in the stage; no steps before the first report."""
        return (self._worker and self._worker.progress) or (self.title, 0, 0)

    def poll(self) -> bool:
        """Take the next step if it is due. Returns whether the job is over, or raises its error."""
        if not self.running or self._steps.gi_running:  # type: ignore[attr-defined]
            return not self.running
        try:
            if self._worker is None:
                self._step()
            elif self._worker.has_answered:  # reading a large answer is enough for one turn
                self._answer = _outcome_of(self._worker.answer)
                self._worker.release()
                self._worker = None
            else:
                import_ahead()
        except StopIteration as end:
            self.running, self.result = False, end.value
        except BaseException:
            self.cancel()
            raise
        return not self.running

    def _step(self) -> None:
        answer, self._answer = self._answer, _NO_ANSWER
        if (call := _resumed(self._steps, answer)) is not None and self.running:
            self._worker = Worker.hire()
            self._worker.ask(call)

    def wait(self, progress: Progress = silent) -> Any:
        try:
            while not self.poll():
                progress(*self.progress)
                time.sleep(POLL_SECONDS * self.is_waiting)
        finally:
            self.cancel()
        return self.result

    def cancel(self) -> None:
        worker, self._worker, self.running = self._worker, None, False
        if worker is not None:
            worker.kill()
        if not self._steps.gi_running:  # type: ignore[attr-defined]
            self._steps.close()


def done(steps: Steps[_Result]) -> _Result:
    """What the steps return, with every call made in this process."""
    answer = _NO_ANSWER
    while True:
        try:
            call = _resumed(steps, answer)
        except StopIteration as end:
            return end.value
        answer = _outcome_of(call) if call else _NO_ANSWER


def _outcome_of(call: Callable[[], Any]) -> _Answer:
    try:
        return call(), None
    except Exception as error:
        return None, error


def _resumed(steps: Steps[Any], answer: _Answer) -> Callable[..., Any] | None:
    """A call's error is raised where the call was yielded."""
    value, error = answer
    return steps.throw(error) if error else steps.send(value)


def import_ahead() -> bool:
    """Answers need most of scipy, which takes half a second, so it comes in piece by piece. False once it is whole."""
    if name := next((name for name in _IMPORTED_AHEAD if name not in sys.modules), None):
        import_module(name)
    return name is not None


@contextmanager
def job_folder() -> Iterator[Path]:
    """For files that steps and their calls exchange. It goes when the steps end or are cancelled."""
    with TemporaryDirectory(prefix="psm-job-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def command(*arguments: object) -> Steps[str]:
    """Run `psm` with these arguments, and give what it printed. The worker has no scene, so leave out scene.mrb."""
    return (yield partial(_run_command, list(map(str, arguments))))


def _run_command(arguments: list[str]) -> str:
    from PosteriorShapeModelLib.cli.main import build_parser

    try:
        with redirect_stderr(io.StringIO()) as refusal:
            parsed = build_parser().parse_args(arguments)
    except SystemExit:
        raise InputError(refusal.getvalue().strip().rpartition("error: ")[2]) from None
    with redirect_stdout(io.StringIO()) as printed:
        status = parsed.run(parsed)
    if status:
        raise RuntimeError(f"psm {arguments[0]} ended with status {status}.\n{printed.getvalue()}")
    return printed.getvalue()
