"""A part of the surface whose correspondence is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..gaussian.current_shape import PATIENT
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, as_points, read_only
from ..geometry.places import Places
from ..geometry.thinning import spread_subset
from .point_term import NO_POINTS, PairedTerm
from .protocols import Anchors, Evidence, checked_sd

_MOST_VERTICES = 200


@dataclass(frozen=True, eq=False, init=False)
class CorrespondingPart(Evidence):
    """A part of the surface whose correspondence is known: the model's vertex numbers and their positions.

    sd: the precision of each coordinate; None estimates it.
    """

    kind = "part"

    vertices: Integers
    points: Floats
    sd: float | None
    source: str
    frame: str

    def __init__(
        self, vertices: ArrayLike, points: ArrayLike, sd: float | None = None, *, source: str = "", frame: str = PATIENT
    ) -> None:
        numbers, checked = np.array(vertices), as_points(points)
        numbers = np.flatnonzero(numbers) if numbers.dtype == bool else numbers
        if numbers.shape != (len(checked),) or (numbers.size and numbers.dtype.kind not in "iu"):
            raise InputError("a corresponding part needs one vertex number for each point.")
        self._fill(
            vertices=read_only(numbers.astype(np.int64)),
            points=checked,
            sd=checked_sd(sd),
            source=source,
            frame=frame,
        )

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> PairedTerm:
        for item in items:
            with blaming(item.source):
                item._check_within(len(model.mean.vertices))
        vertices = np.concatenate([item.vertices for item in items])
        sds = np.concatenate([np.full(len(item.points), item.sd or 0.0) for item in items])
        chosen = np.arange(len(vertices))
        if len(vertices) > _MOST_VERTICES:
            chosen = np.sort(spread_subset(model.mean.vertices[vertices], _MOST_VERTICES))
        # Correspondence is least sure along the surface, where the residual process was not measured.
        scatter = (sds == 0) * (model.noise_sd if model.residual else 0.0)
        given = Anchors(np.concatenate([item.points for item in items]), Places.at_vertices(vertices))
        return PairedTerm(items, model, given, chosen, sds[:, None, None] ** 2 * np.eye(3), scatter, 1.0 * (sds == 0))

    def _check_within(self, count: int) -> None:
        if not len(self.points):
            raise InputError(NO_POINTS)
        if self.vertices.min() < 0 or self.vertices.max() >= count:
            raise InputError(f"a corresponding part takes numbers of the model's {count} vertices.")

    def renumbered(self, window: Integers) -> Self:
        self._check_within(len(window))
        return replace(self, vertices=window[self.vertices])
