"""The posterior given any part of a surface, in any pose, with no landmarks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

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
from ..geometry.arrays import Mask
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..model.shape_model import Posterior, Prior, ShapeModel
from ..progress import Progress, silent
from ..thresholds import OnBone
from .anatomy import Anatomy
from .breaks import depths_in_sds, in_doubt, joined_to, possible_chips
from .comparison import Heights, heights_over, reach_of
from .difference import Difference
from .samples import SampledSurface

_STAGE = "Fitting the surface"
_FITTED_POINTS = 450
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


@dataclass(frozen=True, eq=False)
class Completion:
    """A posterior with the surface that it was fitted to.

    choice: the fit before it was widened, to go on from.
    on_bone: which of the scan's samples are the object's own outside.
    """

    posterior: Posterior
    choice: Choice[Solution]
    scan: SampledSurface
    on_bone: Mask

    @property
    def ambiguous(self) -> bool:
        """The surface fits in several ways, and the intervals were widened to hold them all."""
        return self.posterior.fit.ambiguous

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

    @cached_property
    def difference(self) -> Difference:
        """What to add and to remove, as amounts and as solids."""
        clear = ~self.scan.grown(~self.on_bone)  # segmenting rounds the edge of a break
        return Difference(self.posterior, self.scan.part(clear), self.scan.bone(self.on_bone))


def complete_surface(
    model: ShapeModel,
    surface: Surface,
    *evidence: Evidence,
    sd: float | None = None,
    mirror: bool | None = None,
    in_place: bool = False,
    classic: bool = False,
    source: str = "",
    progress: Progress = silent,
) -> Completion:
    """Find where `surface` belongs on the model and which of it is anatomy, and condition on that.

    evidence: landmarks, points or variables of the same patient.
    sd: the surface's precision in mm; None estimates it.
    mirror: whether the patient's side is the other one; None lets the surface decide.
    in_place: separate pieces are known to lie as they did in the whole bone.
    source: the file or node that the surface came from, for messages.
    """
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    progress(_STAGE, 0, 3)
    with blaming(source):
        _check_size(prior, surface)
        scan = SampledSurface.of(surface)
    usable = scan.exposed & ~scan.grown(scan.flats >= 0)
    usable = usable if usable.sum() >= _FEWEST_SAMPLES else np.ones_like(usable)  # an object with flat sides
    progress(_STAGE, 1, 3)

    def sampled(among: Mask, most: int, spacing: float) -> SurfacePoints:
        chosen = np.flatnonzero(among)
        chosen = chosen[spread_subset(scan.points[chosen], most, spacing)]
        pieces = None if in_place else scan.pieces[chosen]
        return SurfacePoints(scan.points[chosen], sd, normals=scan.normals[chosen], pieces=pieces, source=source)

    problem = Problem.of(prior, [*evidence, sampled(usable, MOST_POINTS, 0.0)], Settings(mirror=mirror))
    choice = rough_search(problem, effort=scan.surface.area * usable.mean() / prior.mean.area)
    progress(_STAGE, 2, 3)
    if not (fitted := _fitted(choice, scan, sampled)):
        with blaming(source):
            raise misfit_of(problem)
    choice, on_bone = fitted
    result = conclude(choice, _findings(scan, on_bone))
    if classic:
        published = classic_fit(choice)
        result = replace(published, fit=replace(published.fit, ambiguous=result.fit.ambiguous))
    progress(_STAGE, 3, 3)
    return Completion(Posterior.of(result), choice, scan, on_bone)


def complete_points(
    model: ShapeModel, points: SurfacePoints, *evidence: Evidence, mirror: bool | None = None, classic: bool = False
) -> Posterior:
    """As `condition`, but a posterior's pose is not taken over: it is searched for afresh."""
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    return prior.condition(*evidence, points, mirror=mirror, classic=classic)


def without_evidence(
    model: ShapeModel, evidence: Sequence[Evidence], mirror: bool | None
) -> tuple[Prior, tuple[Evidence, ...], bool | None]:
    """The prior behind a model, all the evidence so far, and the side if it is settled."""
    if not model.mean.area:
        raise InputError("the model has no triangles, so there is no surface to fit.")
    if model.description.of_one_patient:
        raise InputError(
            "this model is a segmentation from an earlier release, which holds that patient's shape in place of the "
            "population's; use the atlas as the model, or segment again."
        )
    if isinstance(model, Prior):
        return model, tuple(evidence), mirror
    assert isinstance(model, Posterior)
    if model.window is not None:
        raise InputError("a cropped posterior cannot take a surface; crop the model before conditioning it.")
    if not model.fit.calibrated and any(item.lies_on_surface for item in model.evidence):
        raise InputError(f"this result is no ground for another fit. {model.fit.notes[0]}")
    return model.prior, (*model.evidence, *evidence), model.settings.mirror if mirror is None else mirror


def _check_size(prior: Prior, surface: Surface) -> None:
    share = surface.area / prior.mean.area
    if share > _LARGEST_SCAN or 0 < share < _SMALLEST_FRAGMENT:
        cause = "it seems to be in metres" if share < 1e-5 else "check that it is in millimetres"
        cause += ", or give a larger piece" * (1e-5 <= share < 1)
        raise InputError(f"the surface has {share:.2g} times the model's area, so it cannot be placed; {cause}.")


def _fitted(
    choice: Choice[Solution], scan: SampledSurface, sampled: Callable[[Mask, int, float], SurfacePoints]
) -> tuple[Choice[Solution], Mask] | None:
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
        choice = given(anatomy.trusted & ~chips & ~scan.grown(shallow | (let_go & ~anatomy.trusted)), _FITTED_POINTS)
    except InputError:
        return None
    anatomy = Anatomy.of(scan, choice.best.conditional, leniency=1.0)
    if not anatomy.is_this_object:
        return None
    lost = ~anatomy.on_bone
    if chips.any():
        depths = depths_in_sds(anatomy, choice.best.conditional) * chips
        lost |= joined_to(scan, depths > OnBone.chip_sds, depths > 1)
    return choice, ~joined_to(scan, lost, shallow)


def _findings(scan: SampledSurface, on_bone: Mask) -> list[Finding]:
    foreign = len(np.unique(scan.pieces[scan.exposed & ~scan.in_pieces_with(on_bone)]))
    return [_PIECES_LEFT_OUT(count=foreign)] if foreign else []
