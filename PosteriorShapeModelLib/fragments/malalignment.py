"""How one part of a bone lies against another, as a surgeon says it: angulation, rotation, shortening and shift."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..gaussian.conditional import Conditional
from ..geometry.arrays import Floats, norm_rows, unit_rows
from ..geometry.rigid import Rigid, motion_at
from ..thresholds import SDS_95, SDS_95_IN_A_PLANE
from .bone_axes import BoneAxes

SHIFT, SHORTENING, BEND, TWIST = slice(0, 2), slice(2, 3), slice(3, 5), slice(5, 6)
"""Among the six amounts, in mm and degrees. Shift and bend are towards the first two of the bone's axes, and the
twist turns the first towards the second.
"""

_STEP = 1e-5
_WORTH_NAMING = 0.38  # the share of a direction from which it is named: the nearest of eight points of a compass


@dataclass(frozen=True, eq=False)
class Malalignment:
    """Of the part that lies farther along the bone's axis, the distal one, against the other.

    amounts, covariance: see `SHIFT`. The part is twisted about the axis, then bent and then shifted, all at the
        `pivot`, a place in the model's frame.
    """

    axes: BoneAxes
    pivot: Floats
    amounts: Floats
    covariance: Floats

    @classmethod
    def of(
        cls, axes: BoneAxes, pivot: Floats, motion: Rigid, covariance: Floats, moved_is_distal: bool = True
    ) -> Malalignment:
        """`motion` takes a part from where it belongs to where it lies, in the model's frame.

        `covariance` is that of three shifts in mm and three turns in radians about the `pivot`, made before it.
        """

        def amounts(small: Floats) -> Floats:
            whole = motion @ Rigid.about(pivot, small[3:], small[:3])
            return amounts_of(whole if moved_is_distal or not axes.is_long else whole.inverse, axes, pivot)

        own = amounts(np.zeros(6))
        slopes = np.transpose([amounts(step) - own for step in _STEP * np.eye(6)]) / _STEP
        return cls(axes, pivot, own, slopes @ covariance @ slopes.T)

    @classmethod
    def between(cls, fit: Conditional, moved: str, fixed: str, at: Floats, moved_is_distal: bool) -> Malalignment:
        """Of two frames that are one space, such as pieces in one scan. `at` is the break, on the `moved` one."""
        motion, pivot = fit.poses[fixed].inverse @ fit.poses[moved], fit.poses[moved].inverse(at)
        covariance = relative_covariance(fit, moved, fixed, pivot)
        return cls.of(BoneAxes.of(fit.prior), pivot, motion, covariance, moved_is_distal)

    @property
    def motion(self) -> Rigid:
        """From where the part belongs to where it lies, in the model's frame."""
        return motion_of(self.amounts, self.axes, self.pivot)

    def summary(self, pose: Rigid) -> dict[str, Any]:
        """JSON values. `pose` takes the model to the part that stays, and gives places and directions in its frame."""
        sense = -1.0 if self.amounts[TWIST][0] < 0 else 1.0
        bend, shift = (unit_rows(self.amounts[part]) for part in (BEND, SHIFT))
        summary: dict[str, Any] = {
            "bend_deg": self._size(BEND),
            "twist_deg": self._signed(5, sense),
            "shortening_mm": self._signed(2),
            "shift_mm": self._size(SHIFT),
            "long_bone": self.axes.is_long,
            "point": pose(self.pivot).tolist(),
            "axis": pose.rotate(self.axes.along).tolist(),
            "bend_towards": pose.rotate(bend @ self.axes.basis[:2]).tolist(),
            "shift_towards": pose.rotate(shift @ self.axes.basis[:2]).tolist(),
        }
        if not self.axes.is_long:
            return summary | {"turn_deg": self._size(slice(3, 6)), "move_mm": self._size(slice(3))}
        if not self.axes.knows_sides:
            return summary
        return summary | {
            "bend_words": _named(bend, ("recurvatum", "procurvatum"), ("varus", "valgus")),
            "twist_words": "internal" if sense > 0 else "external",
            "shift_words": _named(shift, ("forwards", "backwards"), ("medially", "laterally")),
            "varus_deg": self._signed(4),
            "procurvatum_deg": self._signed(3, -1.0),
            "internal_rotation_deg": self._signed(5),
        }

    def _signed(self, index: int, sense: float = 1.0) -> dict[str, float]:
        value, reach = sense * float(self.amounts[index]), SDS_95 * float(np.sqrt(self.covariance[index, index]))
        return {"value": value, "low": value - reach, "high": value + reach}

    def _size(self, part: slice) -> dict[str, float]:
        """The length of a vector, between the nearest and the farthest point of its ellipse of uncertainty."""
        vector, (variances, axes) = self.amounts[part], np.linalg.eigh(self.covariance[part, part])
        sds = np.sqrt(variances.clip(1e-12))
        around = unit_rows(np.random.default_rng(0).standard_normal((2000, len(vector))))
        sizes = norm_rows(vector + SDS_95 * (around * sds) @ axes.T)
        # No direction is preferred when there is no motion, so ruling that out takes more than a size's own interval.
        may_be_none = np.linalg.norm(vector @ axes / sds) < SDS_95_IN_A_PLANE + 0.35 * (len(vector) - 2)
        value = float(np.linalg.norm(vector))
        return {"value": value, "low": 0.0 if may_be_none else float(sizes.min()), "high": float(sizes.max())}


def relative_covariance(fit: Conditional, moved: str, fixed: str, pivot: Floats) -> Floats:
    """Of one frame's pose against another's: three shifts at a place in the model's frame, and three turns."""
    lever = motion_at(pivot - fit.shape.model.mean.centroid)
    root = lever @ (fit.pose_root(moved) - fit.pose_root(fixed))
    return root @ root.T


def amounts_of(motion: Rigid, axes: BoneAxes, pivot: Floats) -> Floats:
    basis = axes.basis
    turn, shift = basis @ motion.rotation @ basis.T, basis @ (motion(pivot) - pivot)
    lean = turn[:2, 2]
    bend = unit_rows(lean) * np.arctan2(np.linalg.norm(lean), turn[2, 2])
    twist = np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    return np.array([shift[0], shift[1], -shift[2], *np.degrees([*bend, twist])])


def motion_of(amounts: Floats, axes: BoneAxes, pivot: Floats) -> Rigid:
    first, second, along = axes.basis
    bend = np.cross(along, np.radians(amounts[BEND]) @ axes.basis[:2])
    twisted = Rigid.about(pivot, np.radians(amounts[TWIST]) * np.cross(first, second))
    return Rigid.about(pivot, bend, (amounts[:3] * (1, 1, -1)) @ axes.basis) @ twisted


def _named(direction: Floats, *names: tuple[str, str]) -> str:
    """The larger part first."""
    order = np.argsort(-np.abs(direction))
    return " and ".join(names[k][int(direction[k] < 0)] for k in order if abs(direction[k]) > _WORTH_NAMING)


def malalignment_phrases(summary: Mapping[str, Any]) -> dict[str, str]:
    """A phrase for each amount of `Malalignment.summary`, under its key. One that may be nothing gets no direction."""

    def amount(key: str, sense: int = 1) -> str:
        value, (low, high) = sense * summary[key]["value"], sorted(sense * summary[key][e] for e in ("low", "high"))
        unit = "°" if key.endswith("deg") else " mm"
        return f"{value:.1f}{unit} ({low:.1f} to {high:.1f})".replace("-", "−")

    def words(name: str, key: str) -> str:
        return summary.get(name, "") if summary[key]["low"] > 0 else ""

    if not summary["long_bone"]:
        return {"turn_deg": f"turned by {amount('turn_deg')}", "move_mm": f"moved by {amount('move_mm')}"}
    bend, twist, shift = (
        words("bend_words", "bend_deg"),
        words("twist_words", "twist_deg"),
        words("shift_words", "shift_mm"),
    )
    shortening = summary["shortening_mm"]
    sense = 1 if shortening["low"] > 0 else -1
    change = "shortened" if sense > 0 else "lengthened" if shortening["high"] < 0 else "changed in length"
    return {
        "bend_deg": f"angulated by {amount('bend_deg')}" + f" into {bend}" * bool(bend),
        "twist_deg": f"rotated {f'{twist}ly ' * bool(twist)}by {amount('twist_deg')}",
        "shortening_mm": f"{change} by {amount('shortening_mm', sense)}",
        "shift_mm": f"shifted {shift or 'sideways'} by {amount('shift_mm')}",
    }
