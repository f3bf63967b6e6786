"""The patient's other side, once it has been laid on the model. It adds no rows, but narrows the model."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..errors import InputError, blaming
from ..gaussian.population import Population
from ..gaussian.side_difference import SideDifference
from ..geometry.arrays import Floats, Integers, Mask
from ..geometry.surface import Surface
from .protocols import Evidence


@dataclass(frozen=True, eq=False)
class FittedOtherSide(Evidence):
    """All of it is in the model's frame, and on the model's side.

    model: the fingerprint of the model that it was fitted to.
    centre: the model's vertices on its surface where they were `seen`, and else as predicted.
    modes, further_sd: what the parts that were not seen can still do, as 3N×k and at each vertex.
    vertices, triangles: its own surface, with all its detail.
    mirrored: whether it is the model's mirror image; None if it has no side, or does not tell.
    is_own_half: the patient's own symmetric bone, mirrored.
    """

    kind = "fitted other side"
    lies_on_surface = False
    frame = None

    model: str
    centre: Floats
    seen: Mask
    modes: Floats
    further_sd: Floats
    vertices: Floats
    triangles: Integers
    mirrored: bool | None
    is_own_half: bool = False
    source: str = ""

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> None:
        return None

    def for_model(self, prior: Population) -> Self:
        if self.model != fingerprint(prior):
            with blaming(self.source):
                raise InputError("this other side was fitted to another model; give it again as OtherSide(surface).")
        return self

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.vertices, self.triangles)

    def narrowed(self, prior: Population) -> Population:
        """What is known of the patient's side from this one alone."""
        difference = SideDifference.of(prior)
        process = difference.process(prior)
        amplitudes = process.amplitudes_mm.copy()
        short = max(len(process.lengths_mm) - 2, 0)
        amplitudes[:, short] = np.hypot(amplitudes[:, short], self.further_sd)
        modes = np.hstack([difference.modes(prior), self.modes]) / process.coefficient_sd
        return prior.around(prior.mean.with_vertices(self.centre), modes, replace(process, amplitudes_mm=amplitudes))


def fingerprint(prior: Population) -> str:
    return hashlib.sha256(prior.mean.vertices.tobytes()).hexdigest()
