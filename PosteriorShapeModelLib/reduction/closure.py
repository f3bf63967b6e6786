"""Whether bone is missing between two faces that fit.

Two ends of a shaft may fit each other although a slice is gone. Only the shape can tell that, so each joint is let go,
and the gap that then opens is weighed against what the faces say.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..fragments.bone_axes import BoneAxes
from ..geometry.arrays import Floats, unit_rows
from ..thresholds import SDS_95, LostBone
from .assembly import body_with
from .gaps import GapLength, section_of, widening_of
from .layout import Doubt, Layout
from .seams import Grade, Seam

_TOUCHING = 3.0  # spacings


@dataclass(frozen=True, eq=False)
class PossibleGap:
    """A joint that stays closed, although it may be open by up to `reach_mm`."""

    pair: tuple[int, int]
    reach_mm: float
    chance: float


def with_gaps_opened(layout: Layout) -> tuple[Layout, list[PossibleGap]]:
    """Without the joints that are more likely open than closed, and with a doubt for each that may be."""
    possible, is_long = [], BoneAxes.of(layout.base.prior).is_long
    for joint in sorted(layout.joints, key=lambda joint: joint.whole.odds):
        seam, rest = joint.whole, replace(layout, joints=[other for other in layout.joints if other is not joint])
        beyond = body_with(seam.moving, rest.bodies)
        if seam.grade == Grade.BY_HAND or seam.fixed not in layout.poses or seam.fixed in beyond:
            continue
        with suppress(InputError):
            free = rest.solved(afresh=True)
            direction, gap = _opening(layout, free, seam)
            chance = gap.chance(seam.odds + (0 if is_long else LostBone.odds_outside_a_shaft))
            if chance > 0.5:
                layout = free
            elif chance > LostBone.worth_a_note:
                mean, sd = gap.if_open
                reach, moved = mean + SDS_95 * sd, frozenset(beyond)
                opening, section = np.append(direction, np.zeros(3)), _section(layout, seam, direction)
                doubt = Doubt(moved, np.zeros(3), opening * reach / SDS_95, True, section * reach / SDS_95)
                layout = replace(layout, doubts=(*layout.doubts, doubt, *_turns_if_open(layout, free, seam, moved)))
                possible.append(PossibleGap(seam.pair, reach, chance))
    return layout, possible


def _turns_if_open(closed: Layout, free: Layout, seam: Seam, moved: frozenset[int]) -> list[Doubt]:
    """Faces that do not belong together say nothing of the bend and the twist either."""
    pivot = closed.poses[seam.fixed].inverse(seam.pivot)
    turn = closed.motion_to(free.transform(seam.moving, seam.fixed), seam.moving, seam.fixed, pivot)[3:] / SDS_95
    root = np.linalg.cholesky(free.covariance(seam.moving, seam.fixed, pivot)[3:, 3:] + np.outer(turn, turn))
    return [Doubt(moved, pivot, np.append(np.zeros(3), each), True) for each in root.T]


def _section(layout: Layout, seam: Seam, direction: Floats) -> float:
    fixed, moving = (layout.pieces[number] for number in seam.pair)
    faces = fixed.samples[fixed.face]
    near = moving.samples.nearest(seam.motion.inverse(faces.points), _TOUCHING * fixed.spacing)[0]
    return section_of(faces[near], layout.poses[seam.fixed].rotate(direction))


def _opening(closed: Layout, free: Layout, seam: Seam) -> tuple[Floats, GapLength]:
    """The direction in which the seam opens most readily, and how far it has."""
    back = free.poses[seam.fixed].inverse
    pivot = back(seam.pivot)
    covariance = free.covariance(seam.moving, seam.fixed, pivot)[:3, :3]
    direction = unit_rows(covariance @ back.rotate(seam.across))
    closing = free.motion_to(closed.transform(seam.moving, seam.fixed), seam.moving, seam.fixed, pivot)[:3]
    sd = widening_of(free).length * float(np.sqrt(direction @ covariance @ direction))
    return direction, GapLength(-float(closing @ direction), sd, LostBone.usual * free.base.prior.extent)
