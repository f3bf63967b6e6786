"""Points that come one at a time from a tracked pointer."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.search import POINTS_THAT_WOULD_TELL_THE_SIDE
from ..geometry.arrays import Floats, Mask, as_points, norm_rows
from ..model.shape_model import Posterior
from ..thresholds import Odds, Precision

_SWEEP_STEP = 2 * Precision.least_spacing
_FARTHEST_SD = 4.0
_FARTHEST_AT_FIRST = 0.2  # of the size


@dataclass(frozen=True, eq=False)
class Digitising:
    """A posterior and the points touched so far. Each change gives a new value, fitted from this one."""

    posterior: Posterior
    touched: SurfacePoints
    _before: tuple[Evidence, ...]

    @classmethod
    def start(cls, posterior: Posterior, sd: float | None = None) -> Digitising:
        """From a posterior that has its pose, as from three landmarks. `sd` is the pointer's precision."""
        if not posterior.fit.residuals and not posterior.settings.fixed_pose:
            raise InputError("digitising starts from the pose; condition on three landmarks first.")
        if posterior.window is not None:
            raise InputError("digitising needs the whole posterior, or one of a model that was cropped first.")
        return cls(posterior, SurfacePoints([], sd), posterior.evidence)

    def __len__(self) -> int:
        return len(self.touched.points)

    @property
    def stray(self) -> Mask:
        """Which of the points do not fit, and were set aside."""
        residuals = self.posterior.fit.residuals.get("points")
        if residuals is None or not self.touched.weights.any():
            return np.zeros(len(self), dtype=bool)
        return residuals.stray[len(residuals.stray) - len(self) :]

    def with_points(self, points: ArrayLike, weights: ArrayLike = 1.0) -> Digitising:
        """With one more point, or several."""
        new = as_points(points)
        shares = np.asarray(weights, dtype=float)
        shares = np.full(len(new), shares) if shares.ndim == 0 else shares
        return self._with(np.vstack([self.touched.points, new]), np.append(self.touched.weights, shares))

    def swept_to(self, position: ArrayLike) -> Digitising:
        """With the pointer's position, unless that is close to an earlier point or plainly in the air."""
        wanted = is_worth_recording(self.posterior, self.touched.points, position)
        return self.with_points(position) if wanted else self

    def without_point(self, index: int = -1) -> Digitising:
        if not -len(self) <= index < len(self):
            raise InputError(f"there is no point {index} to remove: {len(self)} were touched.")
        return self._with(np.delete(self.touched.points, index, axis=0), np.delete(self.touched.weights, index))

    def _with(self, points: Floats, weights: Floats) -> Digitising:
        touched = SurfacePoints(points, self.touched.sd, weights=weights)
        posterior = self.posterior.with_evidence(*self._before, *[touched] * bool(len(points)))
        return replace(self, posterior=posterior, touched=touched)


def is_worth_recording(posterior: Posterior, earlier: Floats, position: ArrayLike) -> bool:
    """Whether a sweep has moved on from all the earlier points, and may still be on the bone."""
    point, step = as_points(position, "the position")[0], _SWEEP_STEP * posterior.prior.mean.size
    if norm_rows(earlier - point).min(initial=np.inf) < step:
        return False
    offsets = point - posterior.mean.vertices
    nearest = int(np.where(posterior.prior.mean.vertex_areas > 0, norm_rows(offsets), np.inf).argmin())
    so_far, odds = posterior.fit.residuals.get("points"), posterior.fit.side_log_odds
    if odds is not None and odds < Odds.beyond_doubt and len(earlier) < POINTS_THAT_WOULD_TELL_THE_SIDE:
        # Keeping only what agrees with the shape would hide a wrong side.
        return bool(np.linalg.norm(offsets[nearest]) < _FARTHEST_AT_FIRST * posterior.prior.mean.size)
    doubt = np.hypot(posterior.normal_sd[nearest], so_far.sd_mm if so_far else step / 4)
    return bool(abs(offsets[nearest] @ posterior.mean.normals[nearest]) < _FARTHEST_SD * doubt)
