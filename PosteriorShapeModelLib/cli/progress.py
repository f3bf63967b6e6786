"""Progress on standard error: one updating bar in a terminal, and a line for each stage in a log."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from ..progress import Progress, silent

_BAR_CELLS = 24
_SHOWN_BY: list[Progress] = [silent]


def show_progress(stage: str, done: int, total: int) -> None:
    """The `Progress` of every command. Whoever runs the command says where it goes."""
    _SHOWN_BY[-1](stage, done, total)


@contextmanager
def progress_sent_to(progress: Progress) -> Iterator[None]:
    _SHOWN_BY.append(progress)
    try:
        yield
    finally:
        _SHOWN_BY.pop()


@contextmanager
def progress_shown() -> Iterator[None]:
    display = _Bar(sys.stderr) if sys.stderr.isatty() else _Log(sys.stderr)
    stdout, stderr = (cast(TextIO, _Erasing(stream, display)) for stream in (sys.stdout, sys.stderr))
    try:
        with progress_sent_to(display.show), redirect_stdout(stdout), redirect_stderr(stderr):
            yield
    finally:
        display.erase()


class _Log:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._stages = stream, set[str]()

    def show(self, stage: str, done: int, total: int) -> None:
        if stage not in self._stages:
            self._stages.add(stage)
            print(f"{stage} ({total})" if total > 1 else stage, file=self._stream, flush=True)

    def erase(self) -> None:
        """A log keeps its lines."""


class _Bar:
    """In plain ASCII and without escape codes, which every console shows."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._line = stream, ""

    def show(self, stage: str, done: int, total: int) -> None:
        filled = _BAR_CELLS * min(done, total) // max(total, 1)
        line = f"[{'#' * filled:.<{_BAR_CELLS}}] {stage}" + f" {done}/{total}" * (total > 1)
        self._draw(line[: shutil.get_terminal_size().columns - 1])  # a line that wraps cannot be drawn over

    def erase(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self._line:
            print(line.ljust(len(self._line)), end="\r", file=self._stream, flush=True)
            self._line = line


class _Erasing:
    """A stream that takes the bar away before it writes."""

    def __init__(self, stream: TextIO, display: _Bar | _Log) -> None:
        self._stream, self._display = stream, display

    def write(self, text: str) -> int:
        self._display.erase()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
