"""Fit a patient's surface, ask whether the bone is bent, twisted or short, and if so fit it as it should be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from ..errors import InputError, NothingThere
from ..evidence.landmarks import Landmarks
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..findings import Finding, FindingKind
from ..fitting.problem import Problem, Settings
from ..fragments.bone_axes import BoneAxes
from ..fragments.completion import Completion
from ..fragments.marks import Mark
from ..fragments.samples import SampledSurface
from ..gaussian.current_shape import PATIENT
from ..geometry.arrays import Floats, Mask
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..geometry.twisting import longest_axis
from ..model.shape_model import Posterior, Prior
from ..thresholds import Healing
from .deformity import Deformity
from .ends import from_the_ends
from .hinge import Hinge
from .osteotomy import check_wedge
from .straightening import Straightening
from .summary import deformity_values, kinds_in_words

Complete = Callable[..., Completion]
"""Takes a surface, its evidence and what to `exclude`."""

_POINTS = 450
_RETRIES = 2

_DEFORMED = FindingKind(
    "deformed",
    "warning",
    "The bone is {kinds}. The healthy shape and its distances are those of the corrected bone, so the part that "
    "moves does not lie where it was scanned.",
)
_OTHER_SIDE_CROOKED = FindingKind(
    "other-side-crooked",
    "warning",
    "The sides differ by a bend, but this bone is as straight as the model's: the other side may be the crooked one. "
    "Plan that one before using it.",
)


@dataclass(frozen=True, eq=False)
class Examined:
    """whole, evidence: of the corrected bone, if it is deformed.

    deformity: None if the bone is not a long one, or too little of it is given.
    """

    whole: Completion
    evidence: Sequence[Evidence]
    deformity: Deformity | None = None
    findings: Sequence[Finding] = ()

    def noted_on(self, posterior: Posterior) -> Posterior:
        """A result of the same bone, with what was found."""
        if self.deformity is None:
            return posterior
        fit = posterior.fit
        record = {**fit.record, "deformity": self.deformity.values}
        return replace(posterior, fit=replace(fit, findings=(*self.findings, *fit.findings), record=record))


def examine(
    prior: Prior,
    surface: Surface,
    evidence: Sequence[Evidence],
    complete: Complete,
    *,
    mirror: bool | None = None,
    wedge: str | None = None,
    region: Any = None,
    exclude: Mark | None = None,
) -> Examined:
    """`region` is a mask on the model, or points or a surface in the scan. The part that holds it stays in place.

    Without a region, the part stays that holds what is excluded.
    """
    check_wedge(wedge)
    region = exclude if region is None else region
    region = None if region is None else np.asarray(getattr(region, "vertices", region))
    axes, whole, refusal = BoneAxes.of(prior), None, None
    if not _can_be_told(prior, axes, surface):
        return Examined(complete(surface, *evidence, exclude=exclude), evidence)
    try:
        whole = complete(surface, *evidence, exclude=exclude)
    except NothingThere:
        raise
    except InputError as error:
        refusal = error
    bone = _Bone.of(prior, axes, whole.scan if whole else SampledSurface.of(surface), whole, evidence)
    problem, sides = bone.problem, (False, True) if mirror is None else (mirror,)
    state = bone.as_fitted(whole) if whole and not whole.ambiguous else bone.from_the_ends(problem, sides)
    deformity = None
    # The corrected bone has the last word on its side, and on whether the other side is this person's.
    for attempt in count():
        if not (state and (settled := _settled(state))):
            break
        state, hinge = settled
        marked = state.fit.shape.surface.vertices[region] if region is not None and region.dtype == bool else region
        deformity = Deformity(deformity_values(state, hinge, marked), bone.surface).with_wedge(wedge)
        judge, moved = whole, evidence
        if deformity.deformed:
            moved = [_carried(item, deformity) for item in evidence]
            judge = _completed(
                complete, deformity.straightened(bone.scan.surface, marked), moved, _carried_mark(exclude, deformity)
            )
        if judge is None or judge.ambiguous:
            break
        if problem.model.is_narrowed and not judge.posterior.shape.model.is_narrowed:
            problem = problem.without_other_side()
            state = replace(state, problem=problem)
        elif deformity.deformed and judge.posterior.mirrored != state.fit.mirrored and attempt < _RETRIES:
            state = bone.from_the_ends(problem, [judge.posterior.mirrored]) or state
        else:
            return Examined(judge, moved, deformity, _findings(deformity, state))
    if whole is None:
        assert refusal is not None
        raise refusal
    return Examined(whole, evidence)


@dataclass(frozen=True, eq=False)
class _Bone:
    """The scan's pieces that are this bone, and even points on their outside."""

    scan: SampledSurface
    own: Mask
    axes: BoneAxes
    points: Floats
    normals: Floats
    problem: Problem

    @classmethod
    def of(
        cls, prior: Prior, axes: BoneAxes, scan: SampledSurface, whole: Completion | None, evidence: Sequence[Evidence]
    ) -> _Bone:
        largest = scan.pieces == np.bincount(scan.pieces, scan.exposed).argmax()
        own = scan.in_pieces_with(whole.on_bone) if whole else largest
        usable = own & scan.exposed & ~scan.grown((scan.flats >= 0) | scan.marked)
        chosen = np.flatnonzero(usable if usable.any() else own)
        chosen = chosen[spread_subset(scan.points[chosen], _POINTS)]
        points, normals = scan.points[chosen], scan.normals[chosen]
        known = [item for item in evidence if item.frame is None]
        problem = Problem.of(prior, [*known, SurfacePoints(points, normals=normals)], Settings())
        return cls(scan, own, axes, points, normals, problem)

    @property
    def surface(self) -> Surface:
        return self.scan.part(self.own)

    def as_fitted(self, whole: Completion) -> Straightening:
        nothing = np.zeros(len(self.points), dtype=bool)
        return Straightening(self.problem, self.axes, self.points, self.normals, whole.choice.best, nothing)

    def from_the_ends(self, problem: Problem, sides: Sequence[bool]) -> Straightening | None:
        return from_the_ends(problem, self.axes, self.points, self.normals, sides)


def _can_be_told(prior: Prior, axes: BoneAxes, surface: Surface) -> bool:
    if not (axes.is_long and surface.area):
        return False
    share = np.ptp(surface.vertices @ longest_axis(surface)) / np.ptp(prior.mean.vertices @ axes.along)
    return bool(Healing.least_given < share < 1 / Healing.least_given)


def _settled(state: Straightening) -> tuple[Straightening, Hinge] | None:
    """A healthy bone takes one look, and no further fit."""
    state = state.pointing_down()
    if (hinge := state.hinge()) is None:
        return None
    return state.settled(hinge) if max(hinge.log_odds.values()) > Healing.worth_a_look else (state, hinge)


def _completed(
    complete: Complete, corrected: Surface, evidence: Sequence[Evidence], exclude: Mark | None
) -> Completion:
    try:
        return complete(corrected, *evidence, exclude=exclude)
    except NothingThere:
        return complete(corrected, *evidence)  # the mark lay on the callus, which a corrected bone is without


def _carried_mark(mark: Mark | None, deformity: Deformity) -> Mark | None:
    if isinstance(mark, Surface):
        return mark.with_vertices(deformity.carried(mark.vertices))
    return None if mark is None else deformity.carried(np.asarray(mark, dtype=float))


def _carried(item: Any, deformity: Deformity) -> Evidence:
    if isinstance(item, Landmarks) and item.frame == PATIENT:
        return replace(item, positions={name: deformity.carried(point) for name, point in item.positions.items()})
    if item.frame == PATIENT and hasattr(item, "points"):
        return replace(item, points=deformity.carried(item.points))
    return item


def _findings(deformity: Deformity, state: Straightening) -> list[Finding]:
    if not deformity.deformed:
        return []
    findings = [_DEFORMED(kinds=kinds_in_words(deformity.values))]
    if state.problem.model.is_narrowed and "bend" in deformity.values["found"]:
        alone = replace(state, problem=state.problem.without_other_side()).hinge()
        if alone and alone.log_odds["bend"] < Healing.straight_among_people:
            findings.append(_OTHER_SIDE_CROOKED())
    return findings
