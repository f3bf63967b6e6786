"""What a user has marked on a patient: a closed curve on the surface, or a segment."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from ..errors import InputError, NothingThere
from ..geometry.arrays import Floats, Mask
from ..geometry.cleaning import clean
from ..geometry.cutting import closed
from ..geometry.enclosed import Undivided, enclosed_by, seen_through
from ..geometry.surface import Surface
from ..thresholds import Marks
from .samples import SampledSurface

Mark = Surface | ArrayLike
"""In the patient's frame: a segment's surface, an open patch, or a closed curve's n×3 points."""

_POINTS_OF_A_SEGMENT = 1000


def as_segment(mark: Surface) -> Surface:
    return clean(mark, smallest_piece=Marks.smallest_piece)


def touched_by(segment: Surface, points: Floats, within_mm: float) -> Mask:
    """The points that lie in a closed segment or close to it, or close to an open one."""
    low, high = segment.vertices.min(axis=0) - within_mm, segment.vertices.max(axis=0) + within_mm
    touched = ((points >= low) & (points <= high)).all(axis=1)
    distances = segment.signed_distances(points[touched])
    touched[touched] = (np.abs(distances) if segment.boundary.any() else distances) < within_mm
    return touched


def marked_on(scan: SampledSurface, mark: Mark, extent: float) -> tuple[Mask, Surface | None]:
    """The marked samples; and the segment, if it is a part of the scan's own solid, as cement in a bone's label is."""
    foreign = None
    if isinstance(mark, Surface):
        segment = as_segment(mark)
        marked = touched_by(segment, scan.points, Marks.touching * extent)
        foreign = segment if marked.any() and _lies_within(segment, scan.surface, Marks.touching * extent) else None
    else:
        try:
            marked = enclosed_by(scan.surface, mark)[cKDTree(scan.surface.vertices).query(scan.points)[1]]
        except Undivided:
            marked = seen_through(mark, scan.points)
    if not marked.any():
        raise NothingThere(
            "what is to be excluded covers none of the bone's surface; it must be in the frame of the patient."
        )
    if marked[scan.exposed].mean() > Marks.most:
        raise InputError("what is to be excluded covers nearly all of the bone; mark only what is not native bone.")
    return marked, foreign


def _lies_within(segment: Surface, bone: Surface, slack_mm: float) -> bool:
    if segment.boundary.any():
        return False
    points = segment.scattered_points(_POINTS_OF_A_SEGMENT)
    heights = closed(bone).signed_distances(points)
    return bool((heights > slack_mm).mean() < Marks.most_outside and (heights < -slack_mm).mean() > Marks.least_inside)
