"""The cuts, the wedge and the motion that carry out a correction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats, dot_rows, norm_rows, unit_rows
from ..geometry.connectivity import island_numbers, joined, with_triangles
from ..geometry.cutting import clipped, closed
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface

WEDGES = ("closing", "opening")

_RAYS = 96
_RINGS = 7
_THINNEST_MM = 0.2  # keeps the wedge's edge a solid


@dataclass(frozen=True, eq=False)
class Cut:
    """A plane through the middle of the bone, with its `normal` towards the part that moves."""

    point: Floats
    normal: Floats

    def heights(self, points: Floats) -> Floats:
        return (points - self.point) @ self.normal

    def outline(self, bone: Surface, towards: Floats) -> Floats:
        """The outermost bone on each of some rays, anticlockwise from `towards`. Empty where no bone is cut."""
        heights = self.heights(bone.vertices)
        above = (heights > 0)[bone.triangles]
        if not (crossed := above.any(axis=1) & ~above.all(axis=1)).any():
            return np.zeros((0, 3))
        band = with_triangles(bone, bone.triangles[crossed])
        bands = island_numbers(band)
        spreads = [np.var(band.vertices[bands == number], axis=0).sum() for number in range(bands.max() + 1)]
        band = band.subset(bands == np.argmax(spreads))  # the tibia's outside, and not the marrow or the fibula
        band = clipped(band, self.heights(band.vertices))
        ends = band.vertices[band.edges[band.edge_uses == 1]]
        ends = ends[np.abs(self.heights(ends)).max(axis=1) < 1e-3 * np.ptp(heights[bone.triangles[crossed]])]
        centre = np.average(ends.mean(axis=1), axis=0, weights=norm_rows(ends[:, 0] - ends[:, 1]) + 1e-12)
        first = unit_rows(towards - towards @ self.normal * self.normal)
        angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
        rays = np.outer(np.cos(angles), first) + np.outer(np.sin(angles), np.cross(self.normal, first))
        start, end = (ends - centre).transpose(1, 0, 2)
        (left, right), along = (each @ np.cross(self.normal, rays).T for each in (start, end)), start @ rays.T
        hit = (left > 0) != (right > 0)
        radii = (hit * (along + (end - start) @ rays.T * left / np.where(hit, left - right, 1))).max(axis=0)
        if not (met := radii > 0).any():
            return np.zeros((0, 3))
        return centre + np.interp(angles, angles[met], radii[met], period=2 * np.pi)[:, None] * rays


@dataclass(frozen=True, eq=False)
class Osteotomy:
    """kind: "closing" takes the `wedge` out between two `cuts`, "opening" puts it into one, and "single" has none.

    transform: of the part that moves, from where it lies to where it goes.
    thickness_mm: the wedge's least and greatest.
    length_change_mm: against the healthy length. The faces must meet, so a wedge costs or gains some.
    """

    kind: str
    bone: Surface
    cuts: tuple[Cut, ...]
    transform: Rigid
    wedge: Surface | None = None
    thickness_mm: tuple[float, float] = (0.0, 0.0)
    length_change_mm: float = 0.0

    @classmethod
    def of(cls, kind: str, bone: Surface, cut: Cut, correction: Rigid) -> Osteotomy:
        """`cut` is square to the part that stays, and `correction` takes the other to where it belongs."""
        towards = np.cross(cut.normal, np.eye(3)[np.abs(cut.normal).argmin()])
        if kind == "single" or not len(outline := cut.outline(bone, towards)):
            return cls("single", bone, (cut,), correction)
        if kind == "opening":
            return cls._opening(bone, cut, correction, outline)
        return cls._closing(bone, cut, correction, towards)

    @classmethod
    def _opening(cls, bone: Surface, cut: Cut, correction: Rigid, outline: Floats) -> Osteotomy:
        face = Cut(correction(cut.point), correction.rotate(cut.normal))
        overlap = max(-cut.heights(correction(outline)).min(), face.heights(outline).max() / (face.normal @ cut.normal))
        lift = max(float(overlap) + _THINNEST_MM, 0.0)
        transform = Rigid(translation=lift * cut.normal) @ correction
        moved = transform(outline)
        # A twist turns one face against the other, and the graft's sides must not wind round with it.
        turns = [np.roll(moved, step, axis=0) for step in range(_RAYS)]
        moved = min(turns, key=lambda ring: float(dot_rows(ring - outline, ring - outline).sum()))
        gaps = cut.heights(moved)
        thickness = float(gaps.min()), float(gaps.max())
        return cls("opening", bone, (cut,), transform, _lofted([outline, moved]), thickness, lift)

    @classmethod
    def _closing(cls, bone: Surface, cut: Cut, correction: Rigid, towards: Floats) -> Osteotomy:
        centre, near, far = cut.point, cut.normal, correction.inverse.rotate(cut.normal)
        middle = Cut(centre, unit_rows(near + far)).outline(bone, towards)
        too_long = -cut.heights(correction(centre))
        half = float(max(((middle - centre) @ (far - near)).max(initial=0) + _THINNEST_MM, too_long)) / 2
        cuts = [
            Cut(centre + half * ((share - 1) * near + share * far), unit_rows((1 - share) * near + share * far))
            for share in np.linspace(0, 1, _RINGS)
        ]
        change = -float(cuts[0].heights(correction(cuts[-1].point)))
        transform = Rigid(translation=change * near) @ correction
        rings = [each.outline(bone, towards) for each in cuts]
        if not all(map(len, rings)):
            return cls("single", bone, (cut,), correction)
        gaps = cuts[0].heights(rings[-1])
        thickness = max(float(gaps.min()), 0.0), float(gaps.max())
        return cls("closing", bone, (cuts[0], cuts[-1]), transform, _lofted(rings), thickness, change)

    @cached_property
    def parts(self) -> tuple[Surface, Surface]:
        """That which stays and that which moves, each closed and where it was scanned."""
        bone, first, last = self.bone, self.cuts[0], self.cuts[-1]
        return closed(clipped(bone, -first.heights(bone.vertices))), closed(clipped(bone, last.heights(bone.vertices)))

    @property
    def corrected(self) -> Surface:
        """Both parts after the operation, without any graft."""
        return joined([self.parts[0], self.parts[1].transformed(self.transform)])

    @property
    def summary(self) -> dict[str, Any]:
        normal, (thinnest, thickest) = self.cuts[0].normal, self.thickness_mm
        angle = np.degrees(np.arccos(np.clip(normal @ self.transform.rotate(normal), -1, 1)))
        wedge = self.wedge and {
            "angle_deg": float(angle),
            "thinnest_mm": thinnest,
            "thickest_mm": thickest,
            "volume_mm3": self.wedge.volume,
        }
        return {
            "kind": self.kind,
            "cuts": [{"point": cut.point.tolist(), "normal": cut.normal.tolist()} for cut in self.cuts],
            "transform": self.transform.matrix.tolist(),
            "wedge": wedge,
            "length_change_mm": self.length_change_mm,
        }


def check_wedge(kind: str | None) -> None:
    if kind is not None and kind not in WEDGES:
        raise InputError(f"the wedge must be 'closing' or 'opening', not {kind!r}.")


def _lofted(rings: list[Floats]) -> Surface:
    here = np.arange(len(rings) * _RAYS).reshape(len(rings), _RAYS)
    beside = np.roll(here, -1, axis=1)
    quads = np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=-1)
    return closed(Surface(np.vstack(rings), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)))
