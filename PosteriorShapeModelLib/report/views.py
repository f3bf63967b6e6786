"""Directions from which to look at a shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats, unit_rows
from ..geometry.surface import Surface


@dataclass(frozen=True, eq=False)
class View:
    """A parallel projection. The rows of `axes` point right, up, and towards the viewer."""

    axes: Floats

    @classmethod
    def facing(cls, direction: ArrayLike, up: ArrayLike = (0, 0, 1)) -> View:
        """Looks at the side of a shape whose normals point along `direction`."""
        towards = unit_rows(np.asarray(direction, dtype=float))
        right = np.cross(np.asarray(up, dtype=float), towards)
        if np.linalg.norm(right) < 1e-6:
            right = np.cross(np.eye(3)[np.abs(towards).argmin()], towards)
        right = unit_rows(right)
        return cls(np.array([right, np.cross(towards, right), towards]))

    def turned(self, degrees: float) -> View:
        """The view after walking round the upward axis."""
        right, up, towards = self.axes
        return View.facing(np.cos(np.radians(degrees)) * towards + np.sin(np.radians(degrees)) * right, up)


def standard_views(surface: Surface, count: int = 4) -> list[View]:
    """`count` views round the longest principal axis, starting with the broadest side.

    The end that is more superior in LPS is up, and the side that is more anterior comes first.
    """
    offsets = surface.vertices - surface.centroid
    weights = surface.vertex_areas if surface.area > 0 else np.ones(len(offsets))
    thinnest, _, longest = np.linalg.eigh((offsets.T * weights) @ offsets)[1].T
    first = View.facing(np.copysign(1, -thinnest[1]) * thinnest, np.copysign(1, longest[2]) * longest)
    return [first.turned(360 * step / count) for step in range(count)]
