"""A patient's surface, measured against fits that have not seen the region in question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.choice import Choice
from ..fitting.intervals import inflation_of
from ..fitting.search import refitted
from ..fitting.solver import Solution
from ..fragments.comparison import Heights, heights_over, reach_of
from ..fragments.completion import Completion
from ..fragments.difference import Difference
from ..fragments.gaps import Gaps
from ..fragments.own_half import with_own_half
from ..gaussian.conditional import Conditional
from ..geometry.arrays import Mask
from ..geometry.connectivity import adjacency, patches
from ..model.shape_model import Posterior
from ..thresholds import Abnormality, Healing
from .abnormality import UnusualPlace, most_unusual, surroundings
from .regions import Region, around, carried_over

_HEALTHY_POINTS = 600
_FEWEST_HEALTHY_POINTS = 30
_MOST_FINDINGS = 5
_LARGEST_FOUND_SHARE = 0.4
_ENCLOSED_DEFECT = 0.6  # the share of an uncovered patch that must have a floor

_Judgement = tuple[Choice[Solution], Heights, Mask, UnusualPlace]


class Patient:
    """Measures the patient's surface against fitted shapes, and fits its healthy part.

    defects: the vertices where the completion has predicted bone that is lost, or what is not native.
    found: those of them that nobody has marked.
    """

    def __init__(self, whole: Completion, evidence: Sequence[Evidence], sd: float | None, is_corrected: bool) -> None:
        scan, self._evidence, self._sd, self._whole = whole.scan, evidence, sd, whole
        hollows = scan.exposed & ~scan.grown((scan.flats >= 0) & ~whole.on_bone) & scan.in_pieces_with(whole.on_bone)
        hollows |= whole.lost
        self.outside = scan.part(whole.on_bone | hollows) if (hollows & ~whole.on_bone).any() else whole.given
        holes, ends = Gaps.of(scan, whole.posterior).lacking(whole.on_bone)
        labels = patches(whole.posterior.mean, whole.predicted)
        holes, ends = (whole.predicted & np.isin(labels, labels[own]) for own in (holes, ends))
        self._ends, holes = ends & ~whole.not_native & ~holes, holes & ~whole.not_native
        self._callus = holes & is_corrected
        self._significance = Healing.lesion_besides if is_corrected else Abnormality.significance
        self.defects = whole.not_native | (holes & ~self._callus)
        labels, under = patches(whole.posterior.mean, self.defects), whole.under(scan.marked) & self.defects
        self.found = self.defects & ~np.isin(labels, labels[under])

    def searched(self) -> _Judgement:
        choice, marked = replace(self._whole.choice, rivals=()), self.defects.copy()
        heights, areas = self.heights(choice.best.conditional, marked), choice.best.problem.prior.mean.vertex_areas
        finding = latest = _examined(choice.best, heights)
        if marked.any():
            latest = _examined(choice.best, replace(heights, measured=heights.measured & ~marked))
        for _ in range(_MOST_FINDINGS):
            share = areas[marked].sum() / areas[heights.measured].sum()
            if latest.p_value >= self._significance or share > _LARGEST_FOUND_SHARE:
                break
            marked |= around(latest, choice.best.problem.prior.mean)
            choice, heights = self.healthy_fit(choice, heights, marked)
            latest = _examined(choice.best, replace(heights, measured=heights.measured & ~marked))
        return choice, heights, marked, finding

    def judged(self, region: Region) -> _Judgement:
        """What was excluded joins the region. Defects elsewhere are not fitted, and stay as they are."""
        choice = replace(self._whole.choice, rivals=())
        heights = self.heights(choice.best.conditional, self.defects)
        # The first fit saw the disease, and so did the choice of healthy points that came from it.
        for _ in range(2):
            marked = carried_over(region, choice.best.conditional, heights)
            labels = patches(choice.best.problem.prior.mean, self.defects)
            marked |= self.defects & (np.isin(labels, labels[marked]) | ~self.found)
            choice, heights = self.healthy_fit(choice, heights, marked)
        if not (marked & (heights.measured | self.defects)).any():
            raise InputError("the patient's surface does not reach the region, so there is nothing to judge.")
        is_seen = (marked & heights.measured).sum() >= _FEWEST_HEALTHY_POINTS or not self.defects.any()
        return choice, heights, marked, _examined(choice.best, heights, marked if is_seen else None)

    def with_own_half(
        self, choice: Choice[Solution], heights: Heights, region: Mask
    ) -> tuple[Choice[Solution], Heights]:
        mirrored = with_own_half(choice, lambda: self._whole.given, region | self.defects)
        return mirrored, heights if mirrored is choice else self.heights(mirrored.best.conditional, region)

    def difference(self, posterior: Posterior, heights: Heights, region: Mask, is_new: bool) -> Difference:
        """If the completion has found all there is, this is the completion's own, and the amounts are the same."""
        own, unseen = self._whole.difference, ~heights.measured & ~self.defects & ~self._callus
        labels = patches(posterior.mean, unseen)
        beyond = unseen & np.isin(labels, labels[self._ends]) if self._ends.any() else None
        if self._callus.any():
            return replace(own, posterior=posterior, hidden=region | self._callus, asked=region, beyond=beyond)
        if not is_new and region.any():
            return own if beyond is None else replace(own, beyond=beyond)
        return replace(own, posterior=posterior, hidden=region | self.defects, asked=region, beyond=beyond)

    def heights(self, posterior: Conditional, region: Mask) -> Heights:
        """A face that lies inside the shape is the floor of a defect if bone surrounds it, and else the bone's end."""
        mean, reach = posterior.mean, reach_of(posterior.prior)
        everything = heights_over(mean, self.outside, 2 * reach)
        if self.outside is self._whole.given:
            return everything
        uncovered = ~heights_over(mean, self._whole.given, 2 * reach).measured
        labels = patches(mean, uncovered)
        floored = (np.bincount(labels, everything.measured) / np.bincount(labels))[labels] > _ENCLOSED_DEFECT
        measured = everything.measured & (~uncovered | floored | region)
        return Heights(everything.mm * measured, measured)

    def healthy_fit(self, choice: Choice[Solution], heights: Heights, region: Mask) -> tuple[Choice[Solution], Heights]:
        prior, mean = choice.best.problem.prior, choice.best.shape.surface
        clear = heights.measured & ~self.defects & (adjacency(mean) @ ~(heights.measured | region) == 0)
        chosen = surroundings(prior.mean, region, clear, _HEALTHY_POINTS, prior.extent)
        if len(chosen) < _FEWEST_HEALTHY_POINTS:
            raise InputError("the region leaves too little of the surface to predict it from; make it smaller.")
        points = mean.vertices[chosen] + heights.mm[chosen, None] * mean.normals[chosen]
        healthy = SurfacePoints(points, self._sd, normals=mean.normals[chosen])
        choice = refitted(choice, choice.best.problem.given(*self._evidence, healthy))
        return choice, self.heights(choice.best.conditional, region)


def _examined(fit: Solution, heights: Heights, region: Mask | None = None) -> UnusualPlace:
    prior = fit.problem.prior
    shape = prior.mean.with_vertices(fit.shape.vertices)
    return most_unusual(
        prior, shape, heights, fit.residuals["points"].sd_mm, region, 1.0 if region is None else inflation_of(fit)
    )
