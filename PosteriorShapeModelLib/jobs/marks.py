"""Reading what a user has marked on a patient."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..errors import InputError, blaming
from ..files.images import is_image
from ..files.names import FilePath, suffix_of
from ..files.points import POINT_SUFFIXES, read_points
from ..files.surfaces import read_surface
from ..geometry.arrays import Floats, norm_rows
from ..geometry.surface import Surface

_STEPS_BETWEEN_CONTROL_POINTS = 10
_MOST_CONTROL_POINTS = 100_000


def read_mark(path: FilePath, segment: str | None, option: str) -> Floats | Surface:
    """A closed curve's points, or the surface of a mesh or of the segment that `option` chooses."""
    if suffix_of(path) in POINT_SUFFIXES:
        with blaming(path):
            if segment is not None:
                raise InputError(f"this is a curve, and has no segments for {option} to choose from.")
            return _curve_through(read_points(path, most=_MOST_CONTROL_POINTS).points)
    return read_chosen_surface(path, segment, option)


def read_chosen_surface(path: FilePath, segment: str | None, option: str) -> Surface:
    """For a file whose segment is chosen by another `option` than --segment."""
    try:
        return read_surface(path, segment=segment)
    except InputError as error:
        raise InputError(str(error).replace("`segment` (--segment)", option)) from error


def read_exclusion(path: FilePath | None, segment: str | None, surface: FilePath) -> dict[str, Any]:
    """As arguments of a fit. A segment without a file of its own is of the `surface`'s file."""
    if path is None and segment is None:
        return {}
    source = os.fspath(path or surface)
    if path is None and not is_image(surface):
        raise InputError(f"{source}: this is no segmentation for --exclude-segment to choose from; give --exclude too.")
    return {"exclude": read_mark(source, segment, "--exclude-segment"), "exclude_source": source}


def _curve_through(points: Floats) -> Floats:
    """A file holds only the control points of the spline that Slicer draws."""
    from scipy.interpolate import CubicSpline  # slow to import

    points = points[norm_rows(points - np.roll(points, 1, axis=0)) > 0]
    if len(points) < 3:
        raise InputError("a closed curve needs at least three different points.")
    ring = np.vstack([points, points[:1]])
    along = np.append(0, np.cumsum(norm_rows(np.diff(ring, axis=0))))
    stops = np.linspace(0, along[-1], _STEPS_BETWEEN_CONTROL_POINTS * len(points), endpoint=False)
    return CubicSpline(along, ring, bc_type="periodic")(stops)
