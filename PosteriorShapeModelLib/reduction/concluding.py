"""From the final layout to what the user gets: the posterior, each piece's displacement, and the notes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..findings import Finding, FindingKind
from ..fitting.choice import Choice
from ..fitting.pipeline import conclude
from ..fitting.solver import Solution
from ..fragments.bone_axes import BoneAxes
from ..fragments.malalignment import Malalignment, relative_covariance
from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid, largest_shift_and_turn
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from ..thresholds import SDS_95, Placing
from .assembly import Body, body_with
from .closure import PossibleGap
from .layout import Layout
from .pieces import frame_of
from .result import Hold, ReducedPiece, Reduction

NOT_PLACED = FindingKind(
    "piece-not-placed",
    "warning",
    "Not placed, and left where found: {names}. Too small or too plain to place, or not of this bone. "
    "A piece can be moved by hand and fixed.",
)
LOOSELY_PLACED = FindingKind(
    "piece-loosely-placed",
    "warning",
    "Placed only to within {mm:.0f} mm and {degrees:.0f}°: {names}.{advice}",
)
MAY_HAVE_LOST_BONE = FindingKind(
    "bone-may-be-lost",
    "warning",
    "The faces of {names} were laid together, but up to {mm:.0f} mm of bone may be missing between them. "
    "The intervals allow for that. If no bone was lost, say so.",
)
OVERLAPPING = FindingKind(
    "pieces-overlap",
    "warning",
    "These lie up to {mm:.0f} mm inside each other: {names}. The bone may be crushed there, or a piece misplaced.",
)
OF_SEVERAL_ISLANDS = FindingKind(
    "piece-of-islands",
    "warning",
    "Moved as one, although made of separate islands: {names}. If those have moved too, make every island a piece.",
)
_ADVICE = " The patient's other side would narrow that."


def concluded(
    layout: Layout, choice: Choice[Solution], gaps: Sequence[PossibleGap], given: Mapping[str, Surface], fixed: set[str]
) -> Reduction:
    posterior = Posterior.of(conclude(choice))
    if doubts := [layout.errors_of(doubt) for doubt in layout.doubts]:
        before = [] if posterior.widened.row_errors is None else [posterior.widened.row_errors]
        posterior = replace(posterior, widened=replace(posterior.widened, row_errors=np.column_stack(before + doubts)))
    stays = body_with(min(layout.poses), layout.bodies)
    pieces = [
        _reduced(layout, posterior, n, surface, stays, name in fixed and n in stays)
        for n, (name, surface) in enumerate(given.items())
    ]
    reduction = Reduction(posterior, pieces, float(np.linalg.norm([doubt.volume_mm3 for doubt in layout.doubts])))
    findings = (*_findings(layout, reduction, gaps), *posterior.fit.findings)
    return reduction.with_posterior(replace(posterior, fit=replace(posterior.fit, findings=findings)))


def _reduced(
    layout: Layout, posterior: Posterior, number: int, surface: Surface, stays: Body, is_fixed: bool
) -> ReducedPiece:
    piece, first = layout.pieces[number], min(stays)
    if number == first or number not in layout.poses:
        return ReducedPiece(piece.name, surface, piece, Rigid(), "stays" if number == first else "none")
    hold: Hold = "hand" if is_fixed else "faces" if number in stays else "shape"
    frames, middle = (frame_of(number), frame_of(first)), layout.middle_of([number])
    is_distal = (middle - layout.middle_of([first])) @ BoneAxes.of(posterior.prior).along > 0
    displacement = Malalignment.between(posterior, *frames, _break_of(layout, number, first), bool(is_distal))
    covariance = relative_covariance(posterior, *frames, middle)
    shift, turn = SDS_95 * largest_shift_and_turn(covariance)
    transform = stays[number] if is_fixed else layout.transform(number, first)
    return ReducedPiece(
        piece.name, surface, piece, transform, hold, displacement, float(shift), float(np.degrees(turn))
    )


def _break_of(layout: Layout, number: int, first: int) -> Floats:
    """Where a piece's displacement is told: for a long bone, the middle of its end that is nearer to the first."""
    piece = layout.pieces[number]
    axes, points = BoneAxes.of(layout.base.prior), piece.samples.points[piece.face]
    if not (axes.is_long and len(points)):
        return piece.surface.centroid
    along = np.abs((layout.poses[number].inverse(points) - layout.middle_of([first])) @ axes.along)
    return points[
        along < along.min() + max(np.ptp(along) / 2, Placing.length_of_a_break * layout.base.prior.extent)
    ].mean(axis=0)


def _findings(layout: Layout, reduction: Reduction, gaps: Sequence[PossibleGap]) -> Iterator[Finding]:
    pieces = reduction.pieces
    if left := [piece.name for piece in pieces if not piece.placed]:
        yield NOT_PLACED(names=left)
    depths = {own["name"]: own["faces"]["overlap_mm"] for own in reduction.summary if own["faces"]}
    if deep := [name for name, mm in depths.items() if mm > Placing.overlap * layout.base.prior.extent]:
        yield OVERLAPPING(names=deep, mm=max(depths.values()))
    if split := [piece.name for piece in reduction.placed if piece.sampled.has_islands]:
        yield OF_SEVERAL_ISLANDS(names=split)
    for gap in gaps:
        names = " and ".join(pieces[number].name for number in sorted(gap.pair))
        yield MAY_HAVE_LOST_BONE(names=names, mm=gap.reach_mm, chance=gap.chance)
    loose = [p for p in pieces if p.within_mm > Placing.loose_mm or p.within_degrees > Placing.loose_degrees]
    if loose:
        mm, degrees = max(piece.within_mm for piece in loose), max(piece.within_degrees for piece in loose)
        would_help = layout.base.other_side is None and any(piece.held_by == "shape" for piece in loose)
        yield LOOSELY_PLACED(names=[piece.name for piece in loose], mm=mm, degrees=degrees, advice=_ADVICE * would_help)
