"""Worker processes with one BLAS thread each, so that a result does not depend on the number of cores.

`multiprocessing` would run the user's script again in each worker, and cannot set a worker's environment.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import LifoQueue
from typing import Any, Self, TypeVar

_MOST_WORKERS = 8
ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_Result = TypeVar("_Result")


class Workers:
    """Runs picklable calls. Leaving the `with` block ends the processes at once, finished or not."""

    def __init__(self, count: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        paths = [str(Path(__file__).resolve().parents[2]), *filter(None, sys.path)]
        environment = {**os.environ, **ONE_BLAS_THREAD, "PYTHONPATH": os.pathsep.join(paths)}
        self._processes = [
            subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            for _ in range(count or min(cores, _MOST_WORKERS))
        ]
        self._idle: LifoQueue[Any] = LifoQueue()  # single calls then stay with a worker that has done its imports
        for process in self._processes:
            self._idle.put(process)
        self._threads = ThreadPoolExecutor(len(self._processes))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.kill()
        self._threads.shutdown()
        for process in self._processes:
            with suppress(OSError), process:  # closes the pipes, which may hold half a message
                pass

    def each(self, calls: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """The results in order. Only a few calls are taken ahead, so their arguments need not all fit in memory."""
        waiting: deque[Future[_Result]] = deque()
        for call in calls:
            waiting.append(self._threads.submit(self._run, call))
            if len(waiting) > 2 * len(self._processes):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def one(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        return self._run(partial(function, *arguments))

    def _run(self, call: Callable[[], _Result]) -> _Result:
        process = self._idle.get()
        try:
            pickle.dump(call, process.stdin, protocol=5)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as cause:
            raise ChildProcessError("a worker process stopped, perhaps for lack of memory.") from cause
        finally:
            self._idle.put(process)
        if error:
            raise error
        return result


def serve() -> None:
    """A worker's life: answer calls until the parent closes the pipe or ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            call = pickle.load(sys.stdin.buffer)
            answer: tuple[object, Exception | None]
            try:
                answer = call(), None
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = None, error
            pickle.dump(answer, answers, protocol=5)
            answers.flush()
