"""The posterior given any part of a surface, in any pose, with no landmarks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..errors import InputError, blaming
from ..evidence.loose_pieces import REDUCE
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..findings import Finding, FindingKind
from ..fitting.assessment import misfit_of
from ..fitting.choice import Choice
from ..fitting.classic import classic_fit
from ..fitting.pipeline import conclude
from ..fitting.pose_search import MOST_POINTS
from ..fitting.problem import Problem, Settings
from ..fitting.search import refitted, rough_search
from ..fitting.solver import Solution
from ..fitting.surface_starts import CLOSEST_POINTS
from ..geometry.arrays import Integers, Mask
from ..geometry.connectivity import patches
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior, Prior, ShapeModel
from ..progress import Progress, silent
from ..thresholds import Defects, OnBone
from .anatomy import Anatomy
from .breaks import depths_in_sds, in_doubt, joined_to, possible_chips
from .comparison import Heights, heights_over, reach_of
from .difference import Difference
from .earlier_evidence import without_evidence
from .marks import Mark, marked_on
from .native import Native, native_fit, widened_over_wear
from .own_half import with_own_half
from .samples import SampledSurface
from .solids import Printing

_STAGE = "Fitting the surface"
_FITTED_POINTS = 450
_POINTS_BESIDE_THE_OTHER_SIDE = 200  # more would take the two scans' own faults for a difference of the sides
_ROUGH_POINTS = 200
_MOST_RETREATS = 4
_FEWEST_SAMPLES = 50

# Shares of the model's area.
_SMALLEST_FRAGMENT = 0.01
_LARGEST_SCAN = 200.0

_PIECES_LEFT_OUT = FindingKind(
    "pieces-left-out",
    "warning",
    "Separate pieces that do not fit with the rest were left out ({count}); "
    f"pieces must lie as they did in the whole bone. If they have moved, {REDUCE}",
)
_TAKEN_OUT = FindingKind(
    "excluded-taken-out",
    "info",
    "The excluded segment lies within the scanned bone, so all of it counts as removed, and its bed as to be filled.",
)


@dataclass(frozen=True, eq=False)
class Completion:
    """A posterior with the surface that it was fitted to.

    choice: the fit before it was widened, and without a symmetric bone's own half, to go on from.
    on_bone: which of the scan's samples are the object's own, sound outside.
    lost: those that would pass for that and are not native bone, be they found or marked.
    foreign: a marked segment that is a part of the scan's solid, to be taken out whole.
    """

    posterior: Posterior
    choice: Choice[Solution]
    scan: SampledSurface
    on_bone: Mask
    lost: Mask
    foreign: Surface | None = None

    @property
    def ambiguous(self) -> bool:
        """The surface fits in several ways, and the intervals were widened to hold them all."""
        return self.posterior.fit.ambiguous

    @cached_property
    def given(self) -> Surface:
        """The patient's surface without cut faces, inner walls, islands and what is not native bone."""
        return self.scan.part(self.on_bone)

    @cached_property
    def heights(self) -> Heights:
        return heights_over(self.posterior.mean, self.given, reach_of(self.posterior.prior))

    @property
    def predicted(self) -> Mask:
        """The vertices of the posterior mean where the patient has no surface."""
        return ~self.heights.measured

    @property
    def given_share(self) -> float:
        """Of the area of the whole shape."""
        return float(self.posterior.mean.vertex_areas[self.heights.measured].sum() / self.posterior.mean.area)

    @property
    def left_out(self) -> float:
        """The share of the patient's surface that was not taken as anatomy."""
        return 1 - float(self.on_bone.mean())

    def under(self, samples: Mask) -> Mask:
        """The vertices of the posterior mean that are closest to these samples of the scan."""
        under = np.zeros(len(self.posterior.mean.vertices), dtype=bool)
        under[self.posterior.mean.closest(self.scan.points[samples], 1).places.corners] = True
        return under

    @cached_property
    def not_native(self) -> Mask:
        """The predicted vertices over or under a `lost` surface."""
        mean, scan = self.posterior.mean, self.scan
        if not self.lost.any():
            return np.zeros(len(mean.vertices), dtype=bool)
        labels, under = patches(mean, self.predicted), self.under(self.lost)
        share = np.bincount(labels, mean.vertex_areas)[labels] / mean.area
        near = cKDTree(scan.points[self.lost]).query(mean.vertices)[0] < reach_of(self.posterior.prior)
        return self.predicted & np.isin(labels, labels[under]) & (near | (share < Defects.large_face))

    @cached_property
    def difference(self) -> Difference:
        """What to add and to remove, as amounts and as solids."""
        clear = ~self.scan.grown(~self.on_bone)  # segmenting rounds the edge of a break
        bone = self.scan.bone(self.on_bone, self.lost, self.foreign)
        hidden = self.not_native if self.lost.any() else None
        return Difference(self.posterior, self.scan.part(clear), bone, hidden, is_marked=bool(self.scan.marked.any()))

    def solids(self, printing: Printing | None = None) -> tuple[Surface | None, Surface | None]:
        """What to add and what to remove, closed; None for one that is not there."""
        return self.difference.solids(printing)


def complete_surface(
    model: ShapeModel,
    surface: Surface,
    *evidence: Evidence,
    sd: float | None = None,
    mirror: bool | None = None,
    in_place: bool = False,
    classic: bool = False,
    exclude: Mark | None = None,
    healthy: bool = False,
    source: str = "",
    exclude_source: str = "",
    progress: Progress = silent,
) -> Completion:
    """Find where `surface` belongs on the model and which of it is anatomy, and condition on that.

    evidence: landmarks, points or variables of the same patient.
    sd: the surface's precision in mm; None estimates it.
    mirror: whether the patient's side is the other one; None lets the surface decide.
    in_place: separate pieces are known to lie as they did in the whole bone.
    exclude: what is not native bone, besides what is found: a segment's surface, or a closed curve's n×3 points.
    healthy: the bone is believed to be sound, as the other side is, so it takes more to call its socket worn.
    source, exclude_source: the files or nodes that they came from, for messages.
    """
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    progress(_STAGE, 0, 3)
    with blaming(source):
        _check_size(prior, surface)
        scan = SampledSurface.of(surface)
    foreign = None
    if exclude is not None:
        with blaming(exclude_source or source):
            marked, foreign = marked_on(scan, exclude, prior.extent)
        scan = replace(scan, marked=marked)
    usable = scan.exposed & ~scan.grown((scan.flats >= 0) | scan.marked)
    usable = usable if usable.sum() >= _FEWEST_SAMPLES else ~scan.marked  # an object with flat sides
    progress(_STAGE, 1, 3)

    def sampled(among: Mask, most: int, spacing: float) -> SurfacePoints:
        chosen = np.flatnonzero(among)
        return points_of(chosen[spread_subset(scan.points[chosen], most, spacing)])

    def points_of(chosen: Integers) -> SurfacePoints:
        pieces = None if in_place else scan.pieces[chosen]
        return SurfacePoints(scan.points[chosen], sd, normals=scan.normals[chosen], pieces=pieces, source=source)

    problem = Problem.of(prior, [*evidence, sampled(usable, MOST_POINTS, 0.0)], Settings(mirror=mirror))
    choice = rough_search(problem, effort=scan.surface.area * usable.mean() / prior.mean.area)
    progress(_STAGE, 2, 3)

    def refit(earlier: Choice[Solution], chosen: Integers) -> Choice[Solution]:
        own = earlier.best.problem
        return refitted(earlier, own.given(*own.evidence[:-1], points_of(chosen)))

    if not (first := _fitted(choice, scan, sampled)):
        with blaming(source):
            raise misfit_of(problem)
    with blaming(source):
        native = native_fit(scan, first, refit, healthy)
    choice, on_bone = native.choice, native.on_bone
    findings = [*native.findings, *_findings(scan, on_bone | native.lost, foreign)]
    result = conclude(with_own_half(choice, lambda: scan.part(on_bone)), findings, unseen=native.unseen)
    result = widened_over_wear(result, native)
    if classic:
        published = classic_fit(choice)
        result = replace(published, fit=replace(published.fit, ambiguous=result.fit.ambiguous))
    progress(_STAGE, 3, 3)
    return Completion(Posterior.of(result), choice, scan, on_bone, native.lost, foreign)


def complete_points(
    model: ShapeModel, points: SurfacePoints, *evidence: Evidence, mirror: bool | None = None, classic: bool = False
) -> Posterior:
    """As `condition`, but a posterior's pose is not taken over: it is searched for afresh."""
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    return prior.condition(*evidence, points, mirror=mirror, classic=classic)


def _check_size(prior: Prior, surface: Surface) -> None:
    share = surface.area / prior.mean.area
    if share > _LARGEST_SCAN or 0 < share < _SMALLEST_FRAGMENT:
        cause = "it seems to be in metres" if share < 1e-5 else "check that it is in millimetres"
        cause += ", or give a larger piece" * (1e-5 <= share < 1)
        raise InputError(f"the surface has {share:.2g} times the model's area, so it cannot be placed; {cause}.")


def _fitted(
    choice: Choice[Solution], scan: SampledSurface, sampled: Callable[[Mask, int, float], SurfacePoints]
) -> Native | None:
    """Judge the samples by the rough fit, fit those that pass, and judge again. None if too few pass."""
    problem = choice.best.problem

    def given(among: Mask, count: int) -> Choice[Solution]:
        if among.sum() < _FEWEST_SAMPLES:
            raise InputError("too little of the surface fits.")
        samples = sampled(among, count, CLOSEST_POINTS * problem.model.extent)
        return refitted(choice, problem.given(*problem.evidence[:-1], samples))

    anatomy = Anatomy.of(scan, choice.best.conditional, leniency=1.5)
    doubted, let_go = in_doubt(scan, anatomy.broken), np.zeros_like(anatomy.broken)
    try:
        # A fit clings to the edge of a break that it has once taken for bone. Let go of it, and see if it returns.
        for _ in range(_MOST_RETREATS):
            clear = anatomy.trusted & ~doubted
            if not anatomy.broken.any() or clear.sum() < anatomy.trusted.sum() / 3:
                break
            choice, let_go = given(clear, _ROUGH_POINTS), doubted
            before, anatomy = anatomy, Anatomy.of(scan, choice.best.conditional, leniency=1.5)
            doubted = in_doubt(scan, anatomy.broken)
            if anatomy.broken.sum() < 1.05 * before.broken.sum():
                break
        let_go = let_go & doubted  # a hollow that the rough fit missed is no break any more
        shallow = (
            let_go & (depths_in_sds(anatomy, choice.best.conditional) > OnBone.sunken_sds) if let_go.any() else let_go
        )
        chips = possible_chips(scan, anatomy, problem.model) if anatomy.trusted.any() else shallow
        count = _POINTS_BESIDE_THE_OTHER_SIDE if problem.model.is_narrowed else _FITTED_POINTS
        choice = given(anatomy.trusted & ~chips & ~scan.grown(shallow | (let_go & ~anatomy.trusted)), count)
    except InputError:
        return None
    anatomy = Anatomy.of(scan, choice.best.conditional, leniency=1.0)
    if not anatomy.is_this_object:
        return None
    if chips.any():
        depths = depths_in_sds(anatomy, choice.best.conditional) * chips
        chips = joined_to(scan, depths > OnBone.chip_sds, depths > 1)
    return Native(choice, anatomy, ~joined_to(scan, ~anatomy.on_bone | chips, shallow), scan.marked)


def _findings(scan: SampledSurface, own: Mask, foreign: Surface | None) -> list[Finding]:
    strays = len(np.unique(scan.pieces[scan.exposed & ~scan.in_pieces_with(own)]))
    return [_PIECES_LEFT_OUT(count=strays)] * bool(strays) + [_TAKEN_OUT()] * bool(foreign)
