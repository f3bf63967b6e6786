"""What is known of poses before any point is seen."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid, motion_at
from .current_shape import CurrentShape


@dataclass(frozen=True, eq=False)
class Tie:
    """A prior on a frame's pose: it lies near `to`, or near the pose of the frame `after` followed by `to`.

    sds: of three shifts in mm at the `pivot`, a place in the model's frame, and of three turns in radians;
        or of the combinations of these six that are the rows of `axes`.
    """

    frame: str
    to: Rigid
    pivot: Floats
    sds: Floats
    after: str | None = None
    axes: Floats = field(default_factory=lambda: np.eye(6))

    def departure(self, shape: CurrentShape) -> Floats:
        motion = (self.to @ shape.poses[self.after] if self.after else self.to).inverse @ shape.poses[self.frame]
        return self.axes @ np.append(motion(self.pivot) - self.pivot, motion.rotation_vector)

    def response(self, centroid: Floats) -> Floats:
        """n×6: the departure's, to a small motion about the centroid."""
        return self.axes @ motion_at(self.pivot - centroid)
