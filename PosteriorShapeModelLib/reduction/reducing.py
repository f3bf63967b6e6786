"""A broken bone put back together: one shape for all its pieces, and a pose for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError, blaming
from ..evidence.protocols import Evidence
from ..fitting.assessment import Misfit
from ..fitting.choice import Choice
from ..fitting.problem import Problem, Settings
from ..fitting.solver import Solution
from ..fragments.earlier_evidence import without_evidence
from ..gaussian.population import Population
from ..geometry.cleaning import clean
from ..geometry.cutting import closed
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from ..thresholds import Odds, OnBone, Placing
from .alone import rough_shape
from .assembly import Assembler, Joint, body_with
from .closure import with_gaps_opened
from .concluding import concluded
from .gaps import bridged
from .layout import Layout
from .pieces import Piece
from .placing import Placer, anchored, other_poses
from .result import Reduction
from .seams import Grade, Seam

MOST_PIECES = 12
_STAGE = "Reducing"
_FITTED_POINTS = 450
_MOST_OTHER_POSES = 2
_SMALLEST_ISLAND = 0.02  # of a piece's area

# Shares of the model's area.
_SMALLEST_BONE = 0.01
_LARGEST_BONE = 20.0


def reduce_pieces(
    model: ShapeModel,
    pieces: Mapping[str, Surface] | Sequence[Surface],
    *evidence: Evidence,
    mirror: bool | None = None,
    fixed: Mapping[str, Rigid] | None = None,
    no_bone_lost: bool = False,
    progress: Progress = silent,
) -> Reduction:
    """Find where the pieces of one bone belong. The first stays, and the others may lie anywhere.

    pieces: by name; those of a list are called "piece 1" and so on.
    evidence: the other side, and patient variables.
    mirror: whether the patient's side is the other one; None lets the pieces decide.
    fixed: by name, the transforms of pieces that the user has placed. The others follow.
    no_bone_lost: faces that fit are joined, even if the shape would rather have a gap there.
    """
    named = _named(pieces)
    prior, evidence, mirror = without_evidence(model, evidence, mirror)
    _check(prior, named, evidence)
    steps, joints = len(named) + 4, _by_hand(named, fixed or {})
    progress(_STAGE, 0, steps)
    base = Problem.of(prior, evidence, Settings(mirror=mirror), of_a_surface=True)
    sampled = []
    for name, surface in named.items():
        sampled.append(_sampled(prior, name, surface))
        progress(_STAGE, len(sampled), steps)
    assembler = Assembler(sampled)
    joints = assembler.assembled(joints)
    progress(_STAGE, steps - 3, steps)
    layout, choice, assembler = _placed_as_the_shape_allows(base, assembler, joints)
    if not fixed:
        _check_anatomy(layout)
    progress(_STAGE, steps - 2, steps)
    layout, gaps = (layout, []) if no_bone_lost else with_gaps_opened(layout)
    progress(_STAGE, steps - 1, steps)
    layout = bridged(layout.solved(_FITTED_POINTS), assembler, _FITTED_POINTS)
    reduction = concluded(layout, replace(choice, best=layout.solution), gaps, named, set(fixed or ()))
    progress(_STAGE, steps, steps)
    return reduction


def _named(pieces: Mapping[str, Surface] | Sequence[Surface]) -> dict[str, Surface]:
    if isinstance(pieces, Surface):
        raise InputError("the pieces must be a list of surfaces; islands_of gives those that one surface holds.")
    if isinstance(pieces, Mapping):
        return {str(name): piece for name, piece in pieces.items()}
    return {f"piece {number}": piece for number, piece in enumerate(pieces, 1)}


def _check(prior: Population, pieces: Mapping[str, Surface], evidence: Sequence[Evidence]) -> None:
    if not 2 <= len(pieces) <= MOST_PIECES:
        advice = "complete a single piece instead" if len(pieces) < 2 else "leave out the smallest"
        raise InputError(f"a reduction takes 2 to {MOST_PIECES} pieces, not {len(pieces)}; {advice}.")
    if any(item.frame is not None for item in evidence):
        raise InputError("beside the pieces, a reduction takes only the other side and patient variables.")
    seen: dict[bytes, str] = {}
    for name, surface in pieces.items():
        if not isinstance(surface, Surface):
            raise InputError(f"{name}: a piece must be a Surface, not {type(surface).__name__}; use read_surface.")
        if (first := seen.setdefault(surface.vertices.tobytes(), name)) != name:
            raise InputError(f"{name}: this is the same surface as {first}; give each piece once.")
    share = sum(surface.area for surface in pieces.values()) / prior.mean.area
    if not _SMALLEST_BONE < share < _LARGEST_BONE:
        raise InputError(
            f"the pieces have {share:.2g} times the model's area; check that they are in millimetres, and of one bone."
        )


def _by_hand(pieces: Mapping[str, Surface], fixed: Mapping[str, Rigid]) -> Sequence[Joint]:
    names, joints = list(pieces), []
    for name, motion in fixed.items():
        if name not in names[1:]:
            raise InputError(
                f"'{name}' cannot be fixed: the first piece stays, and the others are {', '.join(names[1:])}."
            )
        if not isinstance(motion, Rigid):
            raise InputError(f"{name}: its transform must be a Rigid; Rigid.from_matrix makes one of a 4×4 matrix.")
        if not np.allclose(motion.rotation @ motion.rotation.T, np.eye(3), atol=1e-3) or motion.mirrored:
            raise InputError(f"{name}: a piece can only be turned and shifted, not scaled or mirrored.")
        joints.append(Joint.of(Seam.by_hand(0, names.index(name), motion, motion(pieces[name].centroid))))
    return joints


def _sampled(prior: Population, name: str, surface: Surface) -> Piece:
    with blaming(name):
        # The cap of an open end is a fracture face like any other.
        piece = Piece.of(name, closed(clean(surface, smallest_piece=_SMALLEST_ISLAND)), prior.extent)
    if piece.exposed.sum() < Placing.fewest_samples:
        return piece
    return piece.judged_by(rough_shape(prior, piece, (False, True)), prior.extent)


def _placed_as_the_shape_allows(
    base: Problem, assembler: Assembler, joints: Sequence[Joint]
) -> tuple[Layout, Choice[Solution], Assembler]:
    """Two faces can fit tightly by chance, as a spiral's do half a turn on.

    So if no bone of this kind comes of the joints, the weakest is let go, and then needs the shape's consent.
    """
    pieces, first = list(assembler.pieces), (*_placed(base, assembler, joints), assembler)
    tight, standing_out = [joint for joint in joints if joint.whole.grade == Grade.TIGHT], _standing_out(first[0])
    if tight and standing_out > Placing.most_standing_out:
        weakest, assembler = min(tight, key=lambda joint: joint.whole.score), Assembler(pieces)
        with suppress(InputError):
            layout, choice = _placed(base, assembler, [joint for joint in joints if joint is not weakest])
            if len(layout.poses) >= len(first[0].poses) and _standing_out(layout) < standing_out / 2:
                return layout, choice, assembler
    return first


def _standing_out(layout: Layout, beyond: float = Placing.close) -> float:
    """The share of the placed pieces that lies so far outside the shape. Fracture faces lie inside it."""
    pieces = [layout.pieces[number] for number in layout.poses]
    heights = -np.concatenate([piece.depths[piece.exposed] for piece in pieces])
    return float(np.mean(heights > beyond * layout.base.prior.extent))


def _placed(base: Problem, assembler: Assembler, joints: Sequence[Joint]) -> tuple[Layout, Choice[Solution]]:
    """If the first body fits in several poses, the others are placed from each, and all of them decide."""
    body, choice = anchored(base, assembler.pieces, [joint for joint in joints if joint.whole.grade != Grade.BY_HAND])
    base = base if choice.best.problem.model.is_narrowed else base.without_other_side()

    def placed_from(start: Solution, assembler: Assembler) -> Layout:
        layout = Layout(base, tuple(assembler.pieces), joints, {}, start)
        whole = body_with(min(body), layout.bodies)
        return Placer(assembler, layout.with_body_at(whole, whole[min(body)] @ start.shape.pose)).finished()

    others = [placed_from(start, Assembler(assembler.pieces)) for start in other_poses(choice)[:_MOST_OTHER_POSES]]
    layouts = [placed_from(choice.best, assembler), *others]
    most = max(sum(layout.pieces[number].area for number in layout.poses) for layout in layouts)
    layouts = [layout for layout in layouts if sum(layout.pieces[n].area for n in layout.poses) > 0.9 * most]
    handicap = Odds.of_a_surface.to_mirror if base.settings.mirror is None else np.inf
    best = max(layouts, key=lambda layout: layout.score - (handicap if layout.mirrored != choice.best.mirrored else 0))
    rivals = [
        (layout.solution, best.score - layout.score)
        for layout in layouts
        if layout is not best and layout.poses.keys() == best.poses.keys()
        if best.score - layout.score < Odds.of_a_surface.of_a_rival
    ]
    sides = [odds for rival, odds in rivals if rival.mirrored != best.mirrored]
    is_settled = any(layout.mirrored != best.mirrored for layout in others) or best.mirrored != choice.best.mirrored
    return best, Choice(
        best.solution, rivals, min(sides, default=Odds.beyond_doubt) if is_settled else choice.side_log_odds
    )


def _check_anatomy(layout: Layout) -> None:
    """Part of any bone fits part of any other, if the rest may be called a fracture face. But none lies far outside."""
    if _standing_out(layout, OnBone.far_outside) > OnBone.most_outside:
        with blaming(", ".join(layout.pieces[number].name for number in layout.poses)):
            raise Misfit(
                "this does not fit the model in any pose; check that it is of the model's bone, in millimetres."
            )
