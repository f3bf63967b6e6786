"""The healthy shape of a diseased region, predicted from the rest of the patient's bone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..deformity.deformity import Deformity
from ..deformity.examination import examine
from ..errors import InputError, blaming
from ..evidence.protocols import Evidence
from ..findings import Finding, FindingKind
from ..fitting.assessment import Misfit
from ..fitting.pipeline import conclude
from ..fitting.with_other_side import OWN_HALF
from ..fragments.amounts import Amount
from ..fragments.comparison import Heights, distance_sd
from ..fragments.completion import complete_surface
from ..fragments.difference import Difference
from ..fragments.earlier_evidence import without_evidence
from ..fragments.marks import Mark
from ..fragments.solids import Printing
from ..geometry.arrays import Floats, Mask
from ..geometry.surface import Surface
from ..model.shape_model import Posterior, ShapeModel
from ..progress import Progress, silent
from ..thresholds import Abnormality
from ..training.recalibration import calibrate_on_scores
from .abnormality import UnusualPlace
from .patient import Patient
from .regions import Region, is_on_model, mask_on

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
    sources: dict[str, Any] = {"source": source, "exclude_source": exclude_source}
    complete = partial(complete_surface, prior, sd=sd, mirror=mirror, in_place=True, progress=progress, **sources)
    examined = examine(prior, surface, evidence, complete, mirror=mirror, wedge=wedge, region=region, exclude=exclude)
    whole, evidence = examined.whole, tuple(examined.evidence)
    if whole.ambiguous:
        with blaming(source):
            raise InputError(
                "the surface fits the model in several ways, so no region can be judged; "
                "give landmarks, the side or more of the bone."
            )
    progress("Planning", 0, 1)
    patient = Patient(whole, evidence, sd, is_corrected=bool(examined.deformity and examined.deformity.deformed))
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


def _findings(mean: Surface, heights: Heights, region: Mask, patient: Patient) -> list[Finding]:
    unseen = region & ~heights.measured & ~patient.defects
    lacking = float(mean.vertex_areas[unseen].sum() / max(mean.vertex_areas[region].sum(), 1e-9))
    return [_REGION_NOT_COVERED(share=lacking)] if lacking >= 0.05 else []
