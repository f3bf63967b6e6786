"""Where on the surface a variable makes a difference, with the family-wise error controlled."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Floats, Mask
from ..geometry.surface import Surface
from ..progress import Progress, silent
from ..thresholds import Statistics
from .permutation import Hypothesis, p_values
from .surroundings import Surroundings
from .terms import LEVEL

_STANDING_OUT = 2.0  # in standard errors
_REWEIGHINGS = 5


@dataclass(frozen=True, eq=False)
class VertexTests:
    """For each vertex: the second shape's distance outside the first in mm, its standard error, F and corrected p.

    `detectable` is the difference at which p would reach `LEVEL`.
    """

    difference: Floats
    standard_error: Floats
    f: Floats
    p: Floats
    detectable: Floats


@dataclass(frozen=True, eq=False)
class DifferenceMap:
    """`overall` tests where the surface lies, and `local` how far it stands out from its surroundings.

    The p-values are corrected for all vertices of both together.
    """

    overall: VertexTests
    local: VertexTests
    reach_mm: float

    @property
    def p(self) -> Floats:
        return np.minimum(self.overall.p, self.local.p)

    @property
    def significant(self) -> Mask:
        return self.p <= LEVEL

    @property
    def significant_difference(self) -> Floats:
        """The overall difference where that is significant, else the local one where that is, else zero."""
        return np.select(
            [self.overall.p <= LEVEL, self.local.p <= LEVEL], [self.overall.difference, self.local.difference]
        )


def difference_map(
    mean: Surface,
    displacements: Floats,
    hypothesis: Hypothesis,
    contrast: Floats,
    shared_error: Floats | float,
    permutations: int,
    progress: Progress = silent,
) -> DifferenceMap:
    """`displacements` (rows×N) are along the normals; `contrast` is the second shape's values less the first's."""
    surroundings, freedom = Surroundings(mean), hypothesis.residual_freedom
    standing_out = surroundings.removed_from(displacements)
    weights = contrast @ hypothesis.slopes(np.eye(hypothesis.freedom))
    floor = np.maximum(
        np.full(len(mean.vertices), Statistics.least_sd**2 * mean.area), shared_error**2 / (weights @ weights)
    )
    null = hypothesis.largest_null(np.hstack([displacements, standing_out]), permutations, np.tile(floor, 2), progress)
    critical = float(np.sort(null)[-int(LEVEL * (permutations + 1))])

    def tests(responses: Floats) -> VertexTests:
        effects, squares = hypothesis.effects(responses), hypothesis.residual_squares(responses)
        f = hypothesis.f_ratio((effects**2).sum(axis=0), squares, floor)
        variances = weights @ weights * squares / freedom
        detectable = np.sqrt(critical * np.maximum(variances, weights @ weights * floor))
        return VertexTests(weights @ effects, np.sqrt(variances), f, p_values(f, null), detectable)

    overall, local = tests(displacements), tests(standing_out)
    if local.p.min() <= LEVEL:
        # A lump lifts its neighbours' surroundings, and would show with a trench around it. So what stands out loses
        # its say, a vertex must be significant both ways, and what remains of the trench is dropped. All that can
        # only lower F, so the error stays controlled.
        f, squares = local.f, hypothesis.residual_squares(standing_out)
        for _ in range(_REWEIGHINGS):
            effects = surroundings.removed_from(hypothesis.effects(displacements), (1 + f / _STANDING_OUT**2) ** -2)
            f = hypothesis.f_ratio((effects**2).sum(axis=0), squares, floor)
        f = np.minimum(f, local.f)
        f[surroundings.overshadowed(weights @ effects, p_values(f, null) <= LEVEL)] = 0
        local = replace(local, difference=weights @ effects, f=f, p=p_values(f, null))
    return DifferenceMap(overall, local, surroundings.reach_mm)
