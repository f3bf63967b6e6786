"""The posterior given any part of a surface, in any pose, with no landmarks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..fitting.pose_search import MOST_POINTS, extent_of
from ..fitting.rivals import find_pose, without_evidence
from ..fitting.widening import owned_up
from ..geometry.arrays import Mask
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.evidence import Evidence, SurfacePoints
from ..model.gathering import about, check_not_in_metres
from ..model.posterior import Posterior
from ..model.prior import Prior
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from .anatomy import Anatomy
from .breaks import in_doubt, joined_to, sunken
from .comparison import Heights, heights_over
from .samples import SampledSurface

_STAGE = "Fitting the surface"
_FITTED_POINTS = 450
_ROUGH_POINTS = 200
_MOST_RETREATS = 4
_FEWEST_SAMPLES = 50
_FEWEST_POINTS = 20

# Shares of the model's extent.
_CLOSEST_POINTS = 0.012
_REACH = 0.06

_SMALLEST_FRAGMENT = 0.01  # of the model's area
_LARGEST_SCAN = 200.0


@dataclass(frozen=True, eq=False)
class Completion:
    """A posterior with the surface that it was fitted to.

    unwidened: the same before its intervals were widened, to fit again from.
    on_bone: which of the scan's samples are the object's own outside.
    ambiguous: the surface fits in several ways, and the intervals were widened to hold them all.
    """

    posterior: Posterior
    unwidened: Posterior
    scan: SampledSurface
    on_bone: Mask
    ambiguous: bool

    @cached_property
    def given(self) -> Surface:
        """The patient's surface without cut faces, inner walls and islands."""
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


def reach_of(prior: Prior) -> float:
    """The farthest in mm that a patient's surface is looked for from a fitted shape."""
    return _REACH * extent_of(prior)


def complete_surface(
    model: ShapeModel,
    surface: Surface,
    *evidence: Evidence,
    sd: float | None = None,
    mirror: bool | None = None,
    classic: bool = False,
    source: str = "",
    progress: Progress = silent,
) -> Completion:
    """Find where `surface` belongs on the model and which of it is anatomy, and condition on that.

    evidence: landmarks, points or variables of the same patient.
    sd: the surface's precision in mm; None estimates it.
    mirror: whether the patient's side is the other one; None lets the surface decide.
    source: the file or node that the surface came from, for messages.
    """
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    progress(_STAGE, 0, 3)
    with about(source):
        _check_size(prior, surface)
        scan = SampledSurface.of(surface)
    usable = scan.exposed & ~scan.grown(scan.flats >= 0)
    usable = usable if usable.sum() >= _FEWEST_SAMPLES else np.ones_like(usable)  # an object with flat sides
    progress(_STAGE, 1, 3)
    points = _spread(scan, usable, MOST_POINTS, 0.0, sd)
    contest = find_pose(prior, points, evidence, mirror, effort=scan.surface.area * usable.mean() / prior.mean.area)
    progress(_STAGE, 2, 3)
    fitted = contest and _fitted(contest.winner, scan, evidence, sd)
    if not (contest and fitted and (owned := owned_up(fitted[0], contest))):
        with about(source):
            raise InputError(_misfit("the surface does", evidence, mirror))
    (posterior, ambiguous), on_bone = owned, fitted[1]
    posterior = replace(posterior, fit=replace(posterior.fit, notes=(*posterior.fit.notes, *_notes(scan, on_bone))))
    if classic:
        posterior = prior.condition(*posterior.evidence, pose=posterior.pose, classic=True)
    progress(_STAGE, 3, 3)
    return Completion(posterior, fitted[0], scan, on_bone, ambiguous)


def complete_points(
    model: ShapeModel,
    points: SurfacePoints,
    *evidence: Evidence,
    mirror: bool | None = None,
    classic: bool = False,
) -> Posterior:
    """Condition on points of the surface when there are too few landmarks to give the pose."""
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    counted = np.flatnonzero(points.weights > 0)
    counted = counted[:: len(counted) // (10 * MOST_POINTS) + 1]
    counted = counted[spread_subset(points.points[counted], MOST_POINTS, _CLOSEST_POINTS * extent_of(prior))]
    normals = None if points.normals is None else points.normals[counted]
    with about(points.source):
        check_not_in_metres(prior, points.points)
        if len(counted) < _FEWEST_POINTS:
            raise InputError(
                f"{len(counted)} separate points without names cannot fix the pose; "
                f"give at least {_FEWEST_POINTS}, in millimetres, or three landmarks."
            )
    contest = find_pose(prior, SurfacePoints(points.points[counted], points.sd, normals=normals), evidence, mirror)
    if not (contest and (owned := owned_up(contest.winner.with_evidence(*evidence, points), contest))):
        with about(points.source):
            raise InputError(_misfit("the points do", evidence, mirror))
    return prior.condition(*evidence, points, pose=owned[0].pose, classic=True) if classic else owned[0]


def _check_size(prior: Prior, surface: Surface) -> None:
    share = surface.area / prior.mean.area
    if share > _LARGEST_SCAN or 0 < share < _SMALLEST_FRAGMENT:
        cause = "it seems to be in metres" if share < 1e-5 else "check that it is in millimetres"
        cause += ", or give a larger piece" * (1e-5 <= share < 1)
        raise InputError(f"the surface has {share:.2g} times the model's area, so it cannot be placed; {cause}.")


def _spread(scan: SampledSurface, among: Mask, most: int, spacing: float, sd: float | None) -> SurfacePoints:
    chosen = np.flatnonzero(among)
    chosen = chosen[spread_subset(scan.points[chosen], most, spacing)]
    return SurfacePoints(scan.points[chosen], sd, normals=scan.normals[chosen])


def _fitted(
    posterior: Posterior, scan: SampledSurface, evidence: Sequence[Evidence], sd: float | None
) -> tuple[Posterior, Mask] | None:
    """Judge the samples by the rough fit, fit those that pass, and judge again. None if too few pass."""
    spacing = _CLOSEST_POINTS * extent_of(posterior.prior)

    def refitted(among: Mask, count: int) -> Posterior:
        if among.sum() < _FEWEST_SAMPLES:
            raise InputError("too little of the surface fits.")
        return posterior.with_evidence(*evidence, _spread(scan, among, count, spacing, sd))

    anatomy = Anatomy.of(scan, posterior, leniency=1.5)
    doubted, let_go = in_doubt(scan, anatomy.broken), np.zeros_like(anatomy.broken)
    try:
        # A fit clings to the edge of a break that it has once taken for bone. Let go of it, and see if it returns.
        for _ in range(_MOST_RETREATS):
            clear = anatomy.trusted & ~doubted
            if not anatomy.broken.any() or clear.sum() < anatomy.trusted.sum() / 3:
                break
            posterior, let_go = refitted(clear, _ROUGH_POINTS), doubted
            before, anatomy = anatomy, Anatomy.of(scan, posterior, leniency=1.5)
            doubted = in_doubt(scan, anatomy.broken)
            if anatomy.broken.sum() < 1.05 * before.broken.sum():
                break
        let_go = let_go & doubted  # a hollow that the rough fit missed is no break any more
        shallow = let_go & sunken(scan, posterior) if let_go.any() else let_go
        posterior = refitted(anatomy.trusted & ~scan.grown(shallow | (let_go & ~anatomy.trusted)), _FITTED_POINTS)
    except InputError:
        return None
    anatomy = Anatomy.of(scan, posterior, leniency=1.0)
    return (posterior, ~joined_to(scan, ~anatomy.on_bone, shallow)) if anatomy.is_this_object else None


def _misfit(subject: str, evidence: Sequence[Evidence], mirror: bool | None) -> str:
    checks = ["this is the model's bone alone, in millimetres"]
    checks += ["the side is right"] * (mirror is not None) + ["the other evidence is in its frame"] * bool(evidence)
    return f"{subject} not fit the model in any pose; check that {' and that '.join(checks)}."


def _notes(scan: SampledSurface, on_bone: Mask) -> list[str]:
    foreign = len(np.unique(scan.pieces[scan.exposed & ~scan.in_pieces_with(on_bone)]))
    if not foreign:
        return []
    return [
        f"{foreign} separate piece{'s do' if foreign > 1 else ' does'} not fit with the rest and "
        f"{'were' if foreign > 1 else 'was'} left out; pieces must lie as they did in the whole bone."
    ]
