"""How far a result lies from the truth, both ways, and whether its intervals allowed for that."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, Integers
from ..geometry.surface import Surface


@dataclass(frozen=True, eq=False)
class Misses:
    """Each is 2×n: distances in mm, and the result's normal SDs at its end of them.

    `there` runs from the result's vertices to the true surface. That is blind to bone that the
    result lacks, so `back` runs from points of the true surface to the result.
    """

    there: Floats
    back: Floats

    @classmethod
    def of(
        cls,
        result: Surface,
        normal_sd: Floats,
        predicted: Integers,
        truth: Surface,
        points: Floats,
        candidates: int = 6,
    ) -> Misses:
        """`predicted` are vertices of the result, and `points` lie on the part of the truth that they stand for."""
        there, back = truth.closest(result.vertices[predicted], candidates), result.closest(points, candidates)
        return cls(
            np.array([there.distances, normal_sd[predicted]]),
            np.array([back.distances, back.places.interpolate(normal_sd)]),
        )

    @property
    def error_mm(self) -> float:
        return float(self.there[0].mean() + self.back[0].mean()) / 2


def coverage(cases: Collection[Misses], deviations: float) -> float:
    """The share of the distances within so many SDs, pooled over the cases, in the direction where it is lower."""
    ways = np.hstack([case.there for case in cases]), np.hstack([case.back for case in cases])
    return min(float(np.mean(distances <= deviations * sds)) for distances, sds in ways)
