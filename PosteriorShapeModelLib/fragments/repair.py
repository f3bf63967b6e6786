"""Surfaces to take away: the whole bone with the patient's own part in it, and the pieces to add and to remove."""

from __future__ import annotations

import numpy as np

from ..geometry.cutting import subdivided
from ..geometry.surface import Surface
from .comparison import edge_mm
from .completion import Completion
from .solids import Printing

_MOST_VERTICES = 30_000  # before the last subdivision


def repaired_surface(completion: Completion) -> Surface:
    """One surface that lies on the patient's where that is native, and passes smoothly into the prediction."""
    difference = completion.difference
    healthy, native = difference.healthy, difference.native
    if len(healthy.vertices) > _MOST_VERTICES or edge_mm(healthy) <= edge_mm(native):
        return healthy
    fine = subdivided(healthy)
    points = fine.vertices.copy()
    middles = len(healthy.vertices) + np.flatnonzero(difference.on_native[healthy.edges].all(axis=1))
    found = native.closest(points[middles], 1)
    is_near = found.distances < edge_mm(fine) / 2
    points[middles[is_near]] = found.points[is_near]
    return fine.with_vertices(points)


def missing_piece(
    completion: Completion, repaired: Surface | None = None, *, printing: Printing | None = None
) -> Surface | None:
    """What the patient lacks, as a closed surface that sits on the bone. None if nothing is missing.

    `repaired` is not needed: the completion has it.
    """
    return completion.difference.solids(printing)[0]
