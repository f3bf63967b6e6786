"""The entry point. Each command's module has `add_to`, and imports its work only when run."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from .. import __version__
from ..errors import InputError
from . import commands
from .options import Parser
from .progress import progress_shown


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="psm", description="Build shape models and complete shapes, with calibrated uncertainty.")
    parser.add_argument("--version", action="version", version=f"psm {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").add_to(subparsers)
    return parser


def _set_up_own_process() -> None:
    from ..correspondence.workers import ONE_BLAS_THREAD

    os.environ.update(ONE_BLAS_THREAD)  # before numpy loads: rounding then does not depend on the cores
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a stop clears away temporary files, as Ctrl+C does


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every name
    arguments = build_parser().parse_args(argv)
    if argv is None:
        _set_up_own_process()
    try:
        with progress_shown():
            return int(arguments.run(arguments) or 0)
    except InputError as error:
        print(f"psm: {error}", file=sys.stderr)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"psm: {cause}", file=sys.stderr)
    except KeyboardInterrupt:
        print("psm: cancelled", file=sys.stderr)
        return 130
    return 2
