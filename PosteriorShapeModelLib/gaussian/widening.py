"""Uncertainty beyond that of one linear solution."""

from __future__ import annotations

from dataclasses import dataclass

from ..geometry.arrays import Floats


@dataclass(frozen=True, eq=False)
class Widened:
    """inflation: the factor on all of the solution's standard deviations.

    row_errors: m×k; further errors of the m observed numbers, each column one SD. The shape follows them.
    extra_sd: at each of the prior's vertices. It is smooth over the whole size, and no observation touches it.
    source: of the one radiograph's rays, along which the shape may lie so far off that its curvature counts.
    """

    inflation: float = 1.0
    row_errors: Floats | None = None
    extra_sd: Floats | None = None
    source: Floats | None = None
