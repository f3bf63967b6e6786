"""Whether two fracture faces belong together, and how firmly they then hold two pieces."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.spatial import cKDTree

from ..gaussian.tie import Tie
from ..geometry.arrays import Floats
from ..geometry.rigid import Rigid
from ..thresholds import Faces
from .contact import FEWEST_PAIRS, TOLERANCES, Contact
from .faces import COARSER
from .pieces import frame_of

_AGREEING = 0.85
_BY_HAND_SDS = np.repeat([1e-2, 1e-5], 3)
_GAPS_AVERAGED = 16
_STEPS_AVERAGED = 5

# In spacings.
_LEVER = 20.0  # makes turns comparable with shifts
_BETWEEN_WALLS = 7.0  # keeps the steps of the outer wall apart from those of the inner one


class Grade(IntEnum):
    """TIGHT faces are joined on their own word. LOOSE ones fit roughly, or are flat, and the shape must agree."""

    NONE = 0
    LOOSE = 1
    TIGHT = 2
    BY_HAND = 3


@dataclass(frozen=True, eq=False)
class Seam:
    """Between two pieces, by number. `motion` takes the moving one, as it was found, to the fixed one.

    pivot, covariance: of three shifts and three turns about that point, in the frame of the fixed piece.
    across: there, the mean direction out of the fixed faces.
    score: about the number of samples that fit.
    odds: by the faces alone, that no slice of bone is missing between them.
    """

    fixed: int
    moving: int
    motion: Rigid
    pivot: Floats
    covariance: Floats
    across: Floats
    grade: Grade
    score: float = 0.0
    odds: float = np.inf
    is_coarse: bool = False

    @classmethod
    def by_hand(cls, fixed: int, moving: int, motion: Rigid, pivot: Floats) -> Seam:
        return cls(fixed, moving, motion, pivot, np.diag(_BY_HAND_SDS**2), np.zeros(3), Grade.BY_HAND)

    @classmethod
    def of(
        cls,
        fixed: int,
        moving: int,
        contact: Contact,
        is_coarse: bool = False,
        sunken: float = 0.0,
        gaping: float = 0.0,
    ) -> Seam:
        """sunken: the number of samples that lie inside the other piece.

        gaping: of the samples that look at each other, the share that stay apart. Two labels that touch where they
            were found fit perfectly there, whatever the rest of their faces does.
        """
        gaps, steps, spacing = contact.gaps, contact.steps, contact.spacing
        surprise = np.abs(steps.mm(contact.motion)) / steps.sds if steps else np.zeros(0)
        score = np.sum(gaps.agreement**2 * (1 / (1 + (gaps.mm / (Faces.close * spacing)) ** 2) - 0.3)) / contact.share
        score += Faces.samples_of_a_step * np.sum(1 / (1 + (surprise / 2) ** 2) - 0.3) - sunken
        score *= COARSER if is_coarse else 1
        grade, odds, misfit_mm = _judged(contact, score, sunken * contact.share / len(gaps))
        if is_coarse or gaping > Faces.tight_gaping:
            grade = min(grade, Grade.LOOSE if gaping < Faces.loose_gaping else Grade.NONE)
            odds, misfit_mm = min(odds, Faces.odds_by_misfit[-1]), max(misfit_mm, Faces.least_loose_misfit * spacing)
        scales = np.repeat([1, _LEVER * spacing], 3)
        values, axes = np.linalg.eigh(contact.normal_equations(TOLERANCES[-1], True)[0] / np.outer(scales, scales))
        root = axes / np.sqrt(values.clip((Faces.weakest_hold * spacing) ** -2)) / scales[:, None]
        covariance = Faces.widening**2 * root @ root.T + np.diag((Faces.of_the_misfit * misfit_mm / scales) ** 2)
        across = gaps.normals.mean(axis=0)
        return cls(
            fixed, moving, contact.motion, contact.pivot, covariance, across, grade, float(score), odds, is_coarse
        )

    @property
    def pair(self) -> tuple[int, int]:
        return self.fixed, self.moving

    def between(self, fixed: int, moving: int, of_fixed: Rigid, of_moving: Rigid) -> Seam:
        """For two pieces that lie at `of_fixed` and `of_moving` in the two frames that this seam joins."""
        back = of_fixed.inverse
        turn = np.kron(np.eye(2), back.rotation)
        return replace(
            self,
            fixed=fixed,
            moving=moving,
            motion=back @ self.motion @ of_moving,
            pivot=back(self.pivot),
            covariance=turn @ self.covariance @ turn.T,
            across=back.rotate(self.across),
        )

    def tie(self, fixed_pose: Rigid) -> Tie:
        """`fixed_pose` takes the model to the fixed piece."""
        back = fixed_pose.inverse
        turn = np.kron(np.diag([1.0, np.linalg.det(back.rotation)]), back.rotation)  # a mirror reverses turns
        variances, axes = np.linalg.eigh(turn @ self.covariance @ turn.T)
        moving, fixed = frame_of(self.moving), frame_of(self.fixed)
        return Tie(moving, self.motion.inverse, back(self.pivot), np.sqrt(variances), fixed, axes.T)


def _judged(contact: Contact, score: float, sunken_share: float) -> tuple[Grade, float, float]:
    """The grade, the odds, and by how many mm the faces differ once the voxels are averaged out."""
    gaps, steps, spacing = contact.gaps, contact.steps, contact.spacing
    agreeing = gaps.agreement > _AGREEING
    if steps is None or agreeing.sum() < FEWEST_PAIRS:
        return Grade.NONE, 0.0, spacing
    points, widths, heights = gaps.points[agreeing], gaps.mm[agreeing], steps.mm(contact.motion)
    smooth = widths[_neighbours(points, _GAPS_AVERAGED)].mean(axis=1)
    misfit, noise = _most(smooth - np.median(smooth)), max(steps.roughness, Faces.least_roughness * spacing)
    walls = np.hstack([contact.motion(steps.levers), _BETWEEN_WALLS * spacing * steps.normals])
    step = _most(np.median((heights / steps.sds)[_neighbours(walls, _STEPS_AVERAGED)], axis=1))
    offsets = points - points.mean(axis=0)
    relief = _most(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 0])

    is_flat = relief < Faces.flat * noise
    of_the_faces = np.interp(misfit / noise, Faces.misfits, Faces.odds_by_misfit)
    of_the_steps = np.interp(step, Faces.steps, Faces.odds_by_step)
    odds = float(min(of_the_faces, of_the_steps, Faces.odds_if_flat if is_flat else np.inf))
    is_tight = misfit < Faces.tight * noise and np.median(np.abs(heights) / steps.sds) < Faces.tight_steps
    if is_tight and not is_flat and score > Faces.least_tight_score and sunken_share < Faces.tight_sunken:
        return Grade.TIGHT, odds, misfit
    is_loose = max(_most(widths), np.median(np.abs(heights))) < Faces.loose * spacing
    is_loose &= score > Faces.least_score and sunken_share < Faces.loose_sunken
    return Grade.LOOSE if is_loose else Grade.NONE, odds, max(misfit, np.median(np.abs(heights)) / 2)


def _neighbours(points: Floats, count: int) -> Floats:
    return cKDTree(points).query(points, min(count, len(points)))[1]


def _most(values: Floats) -> float:
    """The size that seven in ten stay under."""
    return float(np.quantile(np.abs(values), 0.7))
