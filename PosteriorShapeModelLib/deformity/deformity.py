"""What was found of a bone's bend, twist and length, in the patient's frame."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.arrays import Floats
from ..geometry.connectivity import joined
from ..geometry.cutting import clipped
from ..geometry.rigid import Rigid
from ..geometry.surface import Surface
from .osteotomy import Cut, Osteotomy, check_wedge

_CLEAR = 1.4  # times the callus's reach, so that its fringe is not found as a bump


@dataclass(frozen=True, eq=False)
class Deformity:
    """values: as in summary.json. All but the verdict and the amounts are there only if the bone is `deformed`.

    bone: the patient's, as it was scanned. A saved posterior keeps only the values.
    """

    values: Mapping[str, Any]
    bone: Surface | None = None

    @property
    def deformed(self) -> bool:
        return bool(self.values["deformed"])

    @property
    def correction(self) -> Rigid:
        """Takes the part that moves to where it belongs, at the healthy length."""
        return Rigid.from_matrix(self.values.get("correction", np.eye(4)))

    @property
    def cut(self) -> Cut:
        """At the level, and square to the part that stays."""
        if not self.deformed:
            raise InputError("the bone was not found to be bent, twisted or short, so there is nothing to cut.")
        return Cut(np.array(self.values["point"]), np.array(self.values["cut_normal"]))

    @cached_property
    def osteotomy(self) -> Osteotomy:
        return Osteotomy.of(
            self._kind(self.values.get("osteotomy", {}).get("kind")), self._bone, self.cut, self.correction
        )

    def with_wedge(self, kind: str | None) -> Deformity:
        """ "closing" or "opening". None opens a bone that is short, and closes any other."""
        check_wedge(kind)
        if not self.deformed:
            return self
        osteotomy = Osteotomy.of(self._kind(kind), self._bone, self.cut, self.correction)
        return replace(self, values={**self.values, "osteotomy": osteotomy.summary})

    def _kind(self, wanted: str | None) -> str:
        found = self.values.get("found", ())
        if not {"bend", "shortening"} & set(found):
            return "single"
        return wanted or (
            "opening" if "shortening" in found and self.values["shortening_mm"]["value"] > 0 else "closing"
        )

    @property
    def _bone(self) -> Surface:
        if self.bone is None:
            raise InputError("a saved result does not hold the patient's surface; plan again to cut it.")
        return self.bone

    def carried(self, points: Floats) -> Floats:
        """Points of the scan, on the corrected bone."""
        return np.where(self._middle.heights(points)[..., None] > 0, self.correction(points), points)

    def straightened(self, scan: Surface, marked: Floats | None = None) -> Surface:
        """The two parts as they belong, without the callus between them unless some of it is `marked`."""
        heights, gap = self._middle.heights(scan.vertices), _CLEAR * self.values["callus_mm"]
        if marked is not None and np.abs(self._middle.heights(marked)).min() < gap:
            gap = 0.0
        return joined([clipped(scan, -heights - gap), clipped(scan, heights - gap).transformed(self.correction)])

    def crooked(self, healthy: Surface) -> Surface:
        """A shape that was fitted to the corrected bone, put back as the bone was scanned."""
        points, cut = healthy.vertices, self.cut
        gap = cut.heights(self.correction(cut.point))
        shares = (0.5 + (cut.heights(points) - gap / 2) / (2 * self.values["callus_mm"] + abs(gap))).clip(0, 1)
        return healthy.displaced(shares[:, None] * (self.correction.inverse(points) - points))

    @property
    def _middle(self) -> Cut:
        """The plane that halves the bend."""
        normal = self.cut.normal + self.correction.inverse.rotate(self.cut.normal)
        return Cut(self.cut.point, normal / np.linalg.norm(normal))
