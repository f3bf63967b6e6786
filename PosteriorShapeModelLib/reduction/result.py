"""Where each piece belongs, how it had moved, and how it then meets the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..fragments.comparison import Heights, heights_over, reach_of
from ..fragments.difference import Difference
from ..fragments.malalignment import Malalignment, malalignment_phrases
from ..fragments.samples import SampledSurface
from ..fragments.solids import Bone, Printing
from ..geometry.arrays import Mask
from ..geometry.connectivity import joined, with_triangles
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from ..thresholds import SDS_95
from .pieces import Piece, Samples

Hold = Literal["stays", "faces", "shape", "hand", "none"]
"""What puts a piece where it is: it is the one that stays; fracture faces that lead to that one; the shape of the
bone, across a gap; the user; or nothing, since it was not placed.
"""

HOLD_WORDS: dict[Hold, str] = {
    "stays": "stays",
    "faces": "placed by its fracture faces",
    "shape": "placed by the shape of the bone",
    "hand": "fixed by hand",
    "none": "not placed",
}
PIECE_COLOURS = {  # no blue, which is that of missing bone
    "ivory": "#e6dcc6",
    "orange": "#f0a040",
    "green": "#6cb86f",
    "violet": "#a584d1",
    "teal": "#4fbdb8",
    "yellow": "#e3d44d",
    "pink": "#e79bc0",
    "brown": "#a9805a",
    "grey": "#9aa5b1",
    "plum": "#7d3c6e",
    "olive": "#8a9440",
    "mint": "#b5e8c8",
}
_DEEPEST = 10  # samples: fewer are a spike
_IN_SIGHT = 45.0  # spacings


@dataclass(frozen=True, eq=False)
class ReducedPiece:
    """surface: as it was given.

    transform: from there to where it belongs; none at all for a piece that stays or was not placed.
    displacement: how it lay against the piece that stays.
    within_mm, within_degrees: the transform's 95 % interval, in the direction in which it is widest; the shift is
        that of the piece's middle.
    """

    name: str
    surface: Surface
    sampled: Piece
    transform: Rigid
    held_by: Hold
    displacement: Malalignment | None = None
    within_mm: float = 0.0
    within_degrees: float = 0.0

    @property
    def placed(self) -> bool:
        return self.held_by != "none"

    @cached_property
    def reduced(self) -> Surface:
        return self.surface.transformed(self.transform)


@dataclass(frozen=True, eq=False)
class Reduction:
    """`posterior` is the restored bone, which lies on the piece that stays. `pieces` are in the order given.

    gaps_sd_mm3: by how much the lengths of gaps leave the missing volume open.
    """

    posterior: Posterior
    pieces: Sequence[ReducedPiece]
    gaps_sd_mm3: float = 0.0

    def with_posterior(self, posterior: Posterior) -> Reduction:
        """For one that differs only in its findings."""
        other = replace(self, posterior=posterior)
        vars(other)["summary"] = self.summary
        return other

    @property
    def transforms(self) -> dict[str, Rigid]:
        return {piece.name: piece.transform for piece in self.pieces}

    @property
    def placed(self) -> list[ReducedPiece]:
        return [piece for piece in self.pieces if piece.placed]

    @cached_property
    def surface(self) -> Surface:
        """The pieces that were placed, each where it belongs."""
        return joined([piece.reduced for piece in self.placed])

    @cached_property
    def given(self) -> Surface:
        """The same without fracture faces and inner walls."""
        return joined([_outside_of(piece.sampled).transformed(piece.transform) for piece in self.placed])

    @cached_property
    def heights(self) -> Heights:
        return heights_over(self.posterior.mean, self.given, reach_of(self.posterior.prior))

    @property
    def predicted(self) -> Mask:
        """The vertices of the posterior mean that no piece lies on."""
        return ~self.heights.measured

    @cached_property
    def difference(self) -> Difference:
        """From the whole bone: what was lost, as an amount and as a solid."""
        bones = []
        for piece in self.placed:
            own, scan = piece.sampled, SampledSurface.of(piece.sampled.surface)
            on_bone = own.outside[own.samples.alike(Samples(scan.points, scan.normals), own.spacing, np.inf)[1]]
            bones.append([each.transformed(piece.transform) for each in scan.bone(on_bone).surfaces])
        outline, scanned = (joined([own[index] for own in bones]) for index in (0, -1))
        return Difference(self.posterior, self.given, Bone(outline, scanned if max(map(len, bones)) > 1 else None))

    def missing_piece(self, printing: Printing | None = None) -> Surface | None:
        """The bone that was lost, as a closed surface."""
        return self.difference.solids(printing)[0]

    @property
    def missing_volume(self) -> dict[str, float]:
        """In mm³: `value`, and `low` and `high` for the 95 % interval."""
        amount = self.difference.to_add
        interval = float(np.hypot(amount.volume_interval_mm3, SDS_95 * self.gaps_sd_mm3))
        return replace(amount, volume_interval_mm3=interval).volume_range

    def meeting_of(self, piece: ReducedPiece) -> dict[str, float | None] | None:
        """The mean gap from its fracture faces to those opposite, if any are; and how deep it lies in other pieces."""
        own, others = piece.sampled, [other for other in self.placed if other is not piece]
        if not (piece.placed and others):
            return None
        faces, depths = own.samples[own.face], np.zeros(len(own.samples))
        gaps, is_facing = np.full(len(faces), np.inf), np.zeros(len(faces), dtype=bool)
        for other in others:
            theirs, there = other.sampled, other.transform.inverse @ piece.transform
            is_facing[theirs.samples[theirs.face].facing(faces.moved(there), _IN_SIGHT * own.spacing)[0]] = True
            gaps = np.minimum(gaps, theirs.heights_of(there(faces.points)))
            depths = np.maximum(depths, theirs.depths_of(there(own.samples.points)))
        deepest = float(np.sort(depths)[-min(_DEEPEST, len(depths))])
        return {"gap_mm": float(gaps[is_facing].mean()) if is_facing.any() else None, "overlap_mm": deepest}

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """JSON values, for `pieces` in summary.json."""
        return [
            {
                "name": piece.name,
                "transform": piece.transform.matrix.tolist(),
                "placed": piece.placed,
                "held_by": piece.held_by,
                "within_mm": piece.within_mm if piece.placed else None,
                "within_deg": piece.within_degrees if piece.placed else None,
                "displacement": piece.displacement and piece.displacement.summary(self.posterior.pose),
                "faces": self.meeting_of(piece),
            }
            for piece in self.pieces
        ]


def piece_sentence(own: dict[str, Any]) -> str:
    """Of one entry of `Reduction.summary`, without the name."""
    if own["displacement"] is None:
        return HOLD_WORDS[own["held_by"]]
    return f"was {', '.join(malalignment_phrases(own['displacement']).values())}; {HOLD_WORDS[own['held_by']]}"


def _outside_of(piece: Piece) -> Surface:
    surface = piece.surface
    outside = piece.outside[piece.samples.tree.query(surface.vertices, eps=1)[1]]
    return with_triangles(surface, surface.triangles[outside[surface.triangles].all(axis=1)])
