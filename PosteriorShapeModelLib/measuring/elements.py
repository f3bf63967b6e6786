"""What a formula's parts stand for. Each holds its value on S shapes at once, and NaN where it has none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, Integers, norm_rows


def unit(vectors: Floats) -> Floats:
    lengths = norm_rows(vectors)[..., None]
    return vectors / np.where(lengths > 1e-9, lengths, np.nan)


@dataclass(frozen=True, eq=False)
class Point:
    at: Floats


@dataclass(frozen=True, eq=False)
class Directed:
    """A line through `at`, or a plane with this normal. Either serves where a direction is wanted."""

    at: Floats
    direction: Floats


class Line(Directed):
    pass


class Plane(Directed):
    pass


@dataclass(frozen=True, eq=False)
class Patch:
    """S×n×3 points of a region, with the area or length that each stands for (S×n, or 1×n for all shapes).

    A few points do for fitting a sphere or an axis. If these are such a few, `refine` gives the whole mesh.
    """

    points: Floats
    weights: Floats
    triangles: Integers | None = None
    refine: Callable[[], Patch] | None = None

    @property
    def whole(self) -> Patch:
        return self.refine() if self.refine else self

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum(axis=1, keepdims=True)

    @property
    def centroid(self) -> Floats:
        return (self.shares[:, None] @ self.points)[:, 0]


@dataclass(frozen=True, eq=False)
class Quantity:
    """`drawing` holds the two ends of a length, or the three points of an angle."""

    values: Floats
    unit: str
    drawing: tuple[Floats, ...] = ()


Element = Point | Directed | Patch | Quantity | float
