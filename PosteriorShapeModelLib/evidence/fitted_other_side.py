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
    likeness: ρ, the correlation of the two sides. Whole bones differ so much more than sides do that it is taken as 1.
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
    likeness: float = 1.0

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
        difference, rho = SideDifference.of(prior), self.likeness
        process = difference.process(prior)
        # Beside ρ times this side's departure from the mean, the patient's has the covariance ρ·D + (1 − ρ)²·V.
        squares = rho * process.amplitudes_mm**2
        squares[:, max(len(process.lengths_mm) - 2, 0)] += (rho * self.further_sd) ** 2
        share = float(np.hypot(np.sqrt(rho) * process.coefficient_sd, (1 - rho) * prior.coefficient_sd))
        if own := prior.residual:
            squares += ((1 - rho) * own.amplitudes_mm) ** 2
            process = replace(process, scale_sd=(1 - rho) * own.scale_sd)
        modes = np.hstack([rho**0.5 * difference.modes(prior), rho * self.modes]) / share
        centre = prior.mean.displaced(rho * (self.centre - prior.mean.vertices))
        return prior.around(centre, modes, replace(process, amplitudes_mm=np.sqrt(squares), coefficient_sd=share))


def fingerprint(prior: Population) -> str:
    return hashlib.sha256(prior.mean.vertices.tobytes()).hexdigest()
