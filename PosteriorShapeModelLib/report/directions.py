"""Which way is up and forwards on a result, so that its views can stand upright and be named."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..fragments.bone_axes import BoneAxes
from ..geometry.arrays import Floats
from ..geometry.surface import Surface
from ..model.shape_model import Posterior
from .views import View, standard_views

_AGREEING = np.cos(np.radians(45))
_OBLIQUE = 0.45  # the cosine from which a second direction is named


@dataclass(frozen=True, eq=False)
class Directions:
    """axes: rows that point to the patient's left, back and head.

    are_the_files: nothing but the coordinates of the patient's file vouches for them.
    """

    axes: Floats
    side: str | None
    are_the_files: bool = False

    @classmethod
    def of(cls, posterior: Posterior) -> Directions:
        """By a long bone's landmarks, or else as in the scanner, unless a catalogue model knows that to be wrong."""
        own, side = BoneAxes.of(posterior.prior), posterior.description.side
        known = -own.basis[[0, 2]] if own.knows_sides else np.eye(3)[1:]
        back, up = posterior.pose.rotate(known)
        agrees = min(back[1], up[2]) > _AGREEING
        if own.knows_sides or (not agrees and "recipe" in posterior.prior.description.records):
            return cls(np.array([np.cross(back, up), back, up]), side)
        return cls(np.eye(3), side, not agrees)

    @property
    def caveat(self) -> str:
        return " The views are named as the file's coordinates have it." * self.are_the_files

    def facing(self, towards: Floats) -> View:
        """Upright; from above or below, the front is at the top."""
        _, back, up = self.axes
        return View.facing(towards, up if abs(up @ towards) < 0.9 else -back)

    def all_round(self, shape: Surface) -> list[View]:
        """From the front, the outer side, behind, and the inner side; or round the shape, if those are in doubt."""
        if self.are_the_files:
            return standard_views(shape)
        left, back, _ = self.axes
        outwards = left if self.side == "left" else -left
        return [self.facing(towards) for towards in (-back, outwards, back, -outwards)]

    def name(self, view: View) -> str:
        """Such as "Anterior" or "Lateral, inferior"."""
        across = {"left": ("medial", "lateral"), "right": ("lateral", "medial")}.get(self.side or "", ("right", "left"))
        words, shares = (across, ("anterior", "posterior"), ("inferior", "superior")), self.axes @ view.axes[2]
        named = [axis for axis in np.argsort(-np.abs(shares))[:2] if abs(shares[axis]) > _OBLIQUE]
        return ", ".join(words[axis][int(shares[axis] > 0)] for axis in named).capitalize() + " view"
