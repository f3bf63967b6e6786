"""The separate pieces that one surface holds."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from ..errors import blaming
from ..geometry.cleaning import clean
from ..geometry.connectivity import island_numbers
from ..geometry.surface import Surface

SMALLEST_ISLAND = 0.005  # of the largest one's area; the rest are crumbs of segmenting


def islands_of(surface: Surface) -> list[Surface]:
    """The largest first. A closed marrow cavity is no island."""
    surface = clean(surface, smallest_piece=SMALLEST_ISLAND)
    labels = island_numbers(surface)
    return [surface.subset(labels == label) for label in np.argsort(-np.bincount(labels, surface.vertex_areas))]


def named_pieces(given: Sequence[tuple[str, Surface]], *, islands: bool = False) -> dict[str, Surface]:
    """Each under a name of its own. With `islands`, or if there is only one surface, each island is a piece."""
    named: dict[str, Surface] = {}
    for name, surface in given:
        with blaming(name):
            parts = islands_of(surface) if islands or len(given) == 1 else [surface]
        for number, part in enumerate(parts, 1):
            own = name if len(parts) == 1 else f"{name}, island {number}"
            free = (own if copy == 1 else f"{own} ({copy})" for copy in count(1))
            named[next(each for each in free if each not in named)] = part
    return named
