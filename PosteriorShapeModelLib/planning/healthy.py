"""The healthy shape of a diseased region, predicted from the rest of the patient's bone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..deformity.deformity import Deformity
from ..deformity.examination import examine
from ..errors import InputError, NothingThere, blaming
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..findings import Finding, FindingKind
from ..fitting.assessment import Misfit
from ..fitting.choice import Choice
from ..fitting.intervals import inflation_of
from ..fitting.pipeline import conclude
from ..fitting.search import refitted
from ..fitting.solver import Solution
from ..fitting.with_other_side import OWN_HALF
from ..fragments.amounts import Amount
from ..fragments.comparison import Heights, distance_sd, heights_over, reach_of
from ..fragments.completion import Completion, complete_surface, without_evidence
from ..fragments.difference import Difference
from ..fragments.gaps import Gaps
from ..fragments.marks import Mark
from ..fragments.own_half import with_own_half
from ..fragments.solids import Printing
from ..gaussian.conditional import Conditional
from ..geometry.arrays import Floats, Mask
from ..geometry.connectivity import adjacency, patches
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, ShapeModel
from ..progress import Progress, silent
from ..thresholds import Abnormality
from ..training.recalibration import calibrate_on_scores
from .abnormality import UnusualPlace, most_unusual, surroundings
from .regions import Region, around, carried_over, is_on_model, mask_on

_HEALTHY_POINTS = 600
_FEWEST_HEALTHY_POINTS = 30
_MOST_FINDINGS = 5
_LARGEST_FOUND_SHARE = 0.4
_ENCLOSED_DEFECT = 0.6  # the share of an uncovered patch that must have a floor

_REGION_NOT_COVERED = FindingKind(
    "region-not-covered",
    "warning",
    "The patient's surface does not cover {share:.0%} of the region; the answers are for the rest.",
)


@dataclass(frozen=True, eq=False)
class Plan:
    """The healthy shape, and how the patient differs from it. Arrays have an entry for each of its vertices.

    posterior: given the healthy part alone.
    region: what is to be made healthy; empty if a search found nothing.
    heights: the patient's surface over the healthy one, positive where the patient has more bone.
    finding: the most unusual place, in the region or, if `searched`, anywhere.
    patient: the patient's surface without cut faces, inner walls and islands.
    scanned: the patient's surface with them.
    damaged: the region holds a defect that the fit itself found, such as a hole or a worn socket.
    excluded: it holds something that was marked as not native bone.
    deformity: of a long bone. If that is deformed, all else is of the corrected bone.
    """

    posterior: Posterior
    region: Mask
    heights: Heights
    finding: UnusualPlace
    searched: bool
    patient: Surface
    to_remove: Amount
    to_add: Amount
    difference: Difference
    scanned: Surface
    damaged: bool = False
    excluded: bool = False
    deformity: Deformity | None = None

    @property
    def p_value(self) -> float:
        return self.finding.p_value

    @property
    def abnormal(self) -> bool:
        is_crooked = self.searched and self.deformity is not None and self.deformity.deformed
        return self.p_value < Abnormality.significance or is_crooked or self.damaged or self.excluded

    @property
    def predicted(self) -> Mask:
        return self.region | ~self.heights.measured

    @cached_property
    def distance_sd(self) -> Floats:
        """The SD in mm of a healthy bone's distance: the prediction's and the surface's own."""
        return distance_sd(self.posterior)

    def solids(self, printing: Printing | None = None) -> tuple[Surface | None, Surface | None]:
        """What to add and what to remove in the region, closed; None for one that is nowhere thick enough."""
        return self.difference.solids(printing)

    @cached_property
    def planned_surface(self) -> Surface:
        """The patient's own surface as it was given, but for the region, where it passes into the healthy shape."""
        hidden = self.difference.hidden if self.deformity and self.deformity.deformed else None
        return self.difference.restored(self.scanned, self.region if hidden is None else hidden)


def plan_surface(
    model: ShapeModel,
    surface: Surface,
    *evidence: Evidence,
    region: Region | None = None,
    sd: float | None = None,
    mirror: bool | None = None,
    wedge: str | None = None,
    exclude: Mark | None = None,
    source: str = "",
    region_source: str = "",
    exclude_source: str = "",
    progress: Progress = silent,
) -> Plan:
    """Predict the healthy shape of `region` from the rest of `surface`. With no region, search for one.

    wedge: "closing" or "opening", for a bone that turns out to be bent or short.
    The other arguments are those of `complete_surface`.
    """
    if isinstance(model, Posterior):  # its points may lie on the disease, and would pass for healthy
        if model.fit.classic:
            raise InputError(
                "a classic posterior cannot plan, as its intervals are too narrow; give its model instead."
            )
        model = replace(model, evidence=tuple(item for item in model.evidence if not item.lies_on_surface))
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    if region is not None and is_on_model(region):
        region = mask_on(prior, region)  # type: ignore[arg-type]
    if prior.residual is None:
        prior = calibrate_on_scores(prior, progress=progress)  # or every bone would be abnormal
    fitted = partial(complete_surface, prior, sd=sd, mirror=mirror, in_place=True, source=source, progress=progress)

    def complete(own: Surface, *known: Evidence) -> Completion:
        try:
            return fitted(own, *known, exclude=exclude, exclude_source=exclude_source)
        except NothingThere:
            if own is surface:
                raise
            return fitted(own, *known)  # the mark lay on the callus, which a corrected bone is without

    fixed = exclude if region is None else region
    examined = examine(prior, surface, evidence, complete, mirror=mirror, wedge=wedge, region=fixed)
    whole, evidence = examined.whole, tuple(examined.evidence)
    if whole.ambiguous:
        with blaming(source):
            raise InputError(
                "the surface fits the model in several ways, so no region can be judged; "
                "give landmarks, the side or more of the bone."
            )
    progress("Planning", 0, 1)
    patient = _Patient(whole, evidence, sd, is_corrected=bool(examined.deformity and examined.deformity.deformed))
    if region is None:
        choice, heights, marked, finding = patient.searched()
    else:
        with blaming(region_source or source):
            choice, heights, marked, finding = patient.judged(region)
    if is_new := choice.best is not whole.choice.best:
        choice, heights = patient.with_own_half(choice, heights, marked)
    try:
        findings = [
            *(own for own in whole.posterior.fit.findings if not OWN_HALF.among([own])),
            *_findings(choice.best.shape.surface, heights, marked, patient),
        ]
        posterior = examined.noted_on(Posterior.of(conclude(choice, findings)) if is_new else whole.posterior)
    except Misfit as error:
        with blaming(source):
            raise InputError(
                "the surface outside the region is unlike the model, so it cannot stand for healthy bone."
            ) from error
    difference = patient.difference(posterior, heights, marked, is_new)
    more, less = (difference.to_remove, difference.to_add) if marked.any() else (Amount(), Amount())
    # A normal may cross a deep defect slantwise, and the map must not say more than the amounts do.
    heights = replace(heights, mm=np.where(marked, heights.mm.clip(-less.depth_mm, more.depth_mm), heights.mm))
    progress("Planning", 1, 1)
    return Plan(
        posterior,
        marked,
        heights,
        finding,
        searched=region is None,
        patient=patient.outside,
        to_remove=more,
        to_add=less,
        difference=difference,
        scanned=whole.scan.surface,
        damaged=bool((patient.found & marked).any()),
        excluded=bool(whole.scan.marked.any()),
        deformity=examined.deformity,
    )


_Judgement = tuple[Choice[Solution], Heights, Mask, UnusualPlace]


class _Patient:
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
            if latest.p_value >= Abnormality.significance or share > _LARGEST_FOUND_SHARE:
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


def _findings(mean: Surface, heights: Heights, region: Mask, patient: _Patient) -> list[Finding]:
    unseen = region & ~heights.measured & ~patient.defects
    lacking = float(mean.vertex_areas[unseen].sum() / max(mean.vertex_areas[region].sum(), 1e-9))
    return [_REGION_NOT_COVERED(share=lacking)] if lacking >= 0.05 else []
