"""Directional and fluctuating asymmetry, as in Klingenberg's Procrustes analysis of variance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Floats, Integers
from .cohort import Cohort
from .design import Design


@dataclass(frozen=True, eq=False)
class Asymmetry:
    """Lengths are root mean squares over the vertices, of the distance between the two sides.

    directional_mm: of the mean difference, less what chance adds to a mean of so many people.
    fluctuating_mm: of a person's difference from that mean; `fluctuating_sd` is it for each vertex, along the normal.
    people, total_by_person, fluctuating_by_person: each person's number, and their own lengths.
    squares: the sums of squares and degrees of freedom of "person", "side" and "person × side".
    """

    symmetric: bool
    directional_mm: float
    fluctuating_mm: float
    fluctuating_sd: Floats
    people: Integers
    total_by_person: Floats
    fluctuating_by_person: Floats
    squares: dict[str, tuple[float, int]]


def asymmetry_of(cohort: Cohort, design: Design, *, symmetric: bool) -> Asymmetry:
    """The design has two rows for each person, one after the other."""
    count, vertices = len(design.row_people) // 2, cohort.shapes.shape[1]
    first, second = (np.tensordot(design.averaging[side::2], cohort.shapes, 1) for side in (0, 1))
    differences, middles = second - first, (first + second) / 2
    usual = differences.mean(axis=0)
    own = differences - usual
    own_squares = (own**2).sum(axis=(1, 2))
    variance = own_squares.sum() / (count - 1)
    return Asymmetry(
        symmetric,
        directional_mm=float(np.sqrt(max((usual**2).sum() - variance / count, 0) / vertices)),
        fluctuating_mm=float(np.sqrt(variance / vertices)),
        fluctuating_sd=np.einsum("snd,nd->sn", own, cohort.mean.normals).std(axis=0, ddof=1),
        people=design.row_people[::2],
        total_by_person=np.sqrt((differences**2).sum(axis=(1, 2)) / vertices),
        fluctuating_by_person=np.sqrt(own_squares / vertices),
        squares={
            "person": (float(2 * ((middles - middles.mean(axis=0)) ** 2).sum()), count - 1),
            "side": (float(count * (usual**2).sum() / 2), 1),
            "person × side": (float(own_squares.sum() / 2), count - 1),
        },
    )
