"""How the two sides of one person differ: a Gaussian with modes and a residual process of its own."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..geometry.twisting import twist_of
from ..thresholds import Sides
from .population import Population
from .residual import RELATIVE_LENGTHS, ResidualProcess

RECORD = "side_difference"
_MODES_OF_FORM = 16


@dataclass(frozen=True)
class SideDifference:
    """Standard deviations, learnt from the training shapes or else the usual ones.

    of_population: the share of the population's modes.
    of_form: a further share of them without their size, in which two sides are far more alike than in their form.
    twist: in radians, from one end of the longest axis to the other.
    offset_mm: of the whole surface, along its normals.
    amplitudes_mm: for each length of the residual process, the root mean square over the vertices.
    people: how many it was learnt from.
    """

    of_population: float
    of_form: float
    twist: float
    offset_mm: float
    amplitudes_mm: list[float]
    white_sd_mm: float
    people: int = 0

    @classmethod
    def of(cls, prior: Population) -> SideDifference:
        record = prior.description.records.get(RECORD)
        return cls(**record) if record else cls.usual(prior)

    @classmethod
    def usual(cls, prior: Population) -> SideDifference:
        amplitudes = Sides.roughness * np.sqrt(prior.extent * _unit_process(prior).lengths_mm)
        offset, white = Sides.offset * prior.extent, Sides.white * prior.extent
        return cls(Sides.of_population, Sides.of_form, Sides.twist, offset, amplitudes.tolist(), white)

    @property
    def record(self) -> dict[str, Any]:
        return {RECORD: asdict(self)}

    def process(self, prior: Population) -> ResidualProcess:
        """Its `coefficient_sd` goes with the population's own basis."""
        unit = _unit_process(prior)
        return replace(
            unit,
            amplitudes_mm=unit.amplitudes_mm * self.amplitudes_mm,
            white_sd_mm=max(self.white_sd_mm, unit.white_sd_mm),
            coefficient_sd=self.of_population,
        )

    def modes(self, prior: Population) -> Floats:
        """3N×k, each one SD: those besides the population's."""
        mean = prior.mean
        columns = [self.twist * twist_of(mean).ravel(), self.offset_mm * mean.normals.ravel()]
        form = without_size(prior.basis, size_weights(mean) @ prior.basis, _MODES_OF_FORM)
        return np.column_stack([*columns, self.of_form * form])


def size_weights(mean: Surface) -> Floats:
    """3N: their product with a small move of the vertices is in proportion to the change of size."""
    return ((mean.vertices - mean.centroid) * mean.vertex_areas[:, None]).ravel()


def without_size(factor: Floats, growing: Floats, columns: int | None = None) -> Floats:
    """The first `columns` of an n×k factor of a covariance, given the size, which each column changes by `growing`."""
    return factor[:, :columns] - np.outer(factor @ growing, growing[:columns] / (growing @ growing or 1.0))


def _unit_process(prior: Population) -> ResidualProcess:
    """Sides differ most where people do, so each length keeps its profile over the surface."""
    if (own := prior.residual) is None:
        even = np.ones((len(prior.mean.vertices), len(RELATIVE_LENGTHS)))
        return ResidualProcess(RELATIVE_LENGTHS * prior.mean.size, even, 0.0, scale_centre=prior.mean.centroid)
    amplitudes = np.maximum(own.amplitudes_mm, 1e-9)
    return replace(own, amplitudes_mm=amplitudes / np.sqrt((amplitudes**2).mean(axis=0)), scale_sd=0.0)
