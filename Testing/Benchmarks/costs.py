"""What a call or a whole process costs, in processor time and memory. Needs Linux or macOS."""

import compileall
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from common import ROOT

# A child inherits its parent's peak of memory, so a small process stands between.
_BETWEEN = """
import json, resource, subprocess, sys, time
caps, words = json.loads(sys.argv[1]), sys.argv[2:]
for name, most in caps.items():
    resource.setrlimit(getattr(resource, name), (most, most))
start, code = time.perf_counter(), subprocess.call(words, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(json.dumps([used.ru_utime + used.ru_stime, time.perf_counter() - start, megabytes, code]))
"""
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "VTK_SMP_MAX_THREADS")


@dataclass(frozen=True)
class Cost:
    """`seconds` is the processor time of the process and its workers, and `megabytes` the peak of the largest."""

    seconds: float
    wall_seconds: float
    megabytes: float
    exit_code: int
    messages: str


@cache
def _environment():
    folders = [ROOT / "PosteriorShapeModelLib", ROOT / "PosteriorShapeModel"]
    for folder in folders:
        compileall.compile_dir(folder, quiet=2)  # as an installation does
    paths = os.pathsep.join(map(str, [ROOT, folders[1], ROOT / "Testing", ROOT / "Testing" / "Benchmarks"]))
    return {**os.environ, **dict.fromkeys(_ONE_THREAD, "1"), "PYTHONPATH": paths}


def python_cost(*words, folder=None, most_seconds=None, most_megabytes=None):
    caps = {"RLIMIT_CPU": most_seconds, "RLIMIT_DATA": most_megabytes and most_megabytes * 10**6}
    between = [sys.executable, "-S", "-c", _BETWEEN, json.dumps({name: most for name, most in caps.items() if most})]
    done = subprocess.run(
        [*between, sys.executable, *map(str, words)],
        cwd=folder,
        env=_environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    return Cost(*json.loads(done.stdout), done.stderr)


def command_cost(*words, **options):
    return python_cost("-m", "PosteriorShapeModelLib", *words, **options)


def seconds_of(work, repeats=1):
    """The median processor time of a call in this process, with that of the workers that it ends."""
    times = []
    for _ in range(repeats):
        start = time.process_time() + sum(os.times()[2:4])
        work()
        times.append(time.process_time() + sum(os.times()[2:4]) - start)
    return float(np.median(times))
