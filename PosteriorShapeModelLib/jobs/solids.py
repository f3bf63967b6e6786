"""The solids to add and to remove, as files and as segments of the scene."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from ..files.surfaces import write_surface
from ..fragments.difference import Difference
from ..fragments.solids import Printing
from ..geometry.surface import Surface
from .outcome import LazySurfaces
from .output_folder import Writer

SOLID_FILES = ("missing.stl", "excess.stl")
SEGMENT_NAMES = ("To add", "To remove")

Solids = Callable[[], tuple[Surface | None, Surface | None]]
"""What to add and what to remove, made on the first call."""


def solids_of(difference: Difference, printing: Printing | None) -> Solids:
    return cache(partial(difference.solids, printing))


def solid_segments(solids: Solids) -> LazySurfaces:
    return LazySurfaces({SEGMENT_NAMES[0]: lambda: solids()[0], SEGMENT_NAMES[1]: lambda: solids()[1]})


def solid_writers(solids: Solids) -> dict[str, Writer]:
    """Where there is no solid, the file holds no triangle."""

    def write(number: int, path: Path) -> None:
        write_surface(path, solids()[number] or Surface([], []))

    return {name: partial(write, number) for number, name in enumerate(SOLID_FILES)}
