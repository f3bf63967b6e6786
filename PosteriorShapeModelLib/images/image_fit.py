"""One atlas and one image: from the starting poses through the resolution levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..errors import InputError
from ..evidence.landmarks import Landmarks
from ..evidence.protocols import Evidence
from ..fitting.choice import choose
from ..geometry.rigid import Rigid
from ..geometry.sampling import box_around, coarsened, cropped, values_at
from ..geometry.volume import Volume
from ..progress import Progress
from ..thresholds import Likeness, Odds
from .atlas import Atlas
from .boundary_fit import Placed
from .clicks import check_reach
from .image_registration import FEWEST_VISIBLE, LEVELS, Registration, Warp, WarpSpace
from .image_start import WarpStart, landmark_starts, searched_starts
from .similarity import correlation, threshold_distance

_ROOM_TO_MOVE = 0.2  # of the size, around the start
_STEPS_BETWEEN_REPORTS = 10

_space_of = lru_cache(maxsize=1)(WarpSpace)  # corrections and batches use one atlas again and again


def check_image(image: Volume) -> None:
    if image.voxels.ndim != 3 or image.voxels.dtype.kind == "c":
        raise InputError("the image has several numbers in each voxel; give one channel or one time point.")
    if min(image.shape) < 4:
        raise InputError(f"the image has {' × '.join(map(str, image.shape))} voxels, and a volume is needed.")
    if not np.fmax.reduce(image.voxels, axis=None) > np.fmin.reduce(image.voxels, axis=None):
        raise InputError("the image has the same value everywhere.")


def part_near(atlas: Atlas, image: Volume, pose: Rigid) -> Volume:
    """The part of the image that a fit from this pose can reach, no finer than the atlas needs."""
    box = box_around(image, pose(atlas.surface.vertices), atlas.margin_mm + _ROOM_TO_MOVE * atlas.surface.size)
    return _finite(coarsened(cropped(image, box), 1.2 * atlas.voxel_mm))


def _finite(image: Volume) -> Volume:
    """Some programs mark what lies outside the scan with NaN."""
    known = np.isfinite(image.voxels)
    if known.all():
        return image
    return image.with_voxels(np.where(known, image.voxels, image.voxels[known].min() if known.any() else 0))


@dataclass(frozen=True, eq=False)
class _Try:
    """A start after the coarsest level."""

    score: float
    start: WarpStart
    registration: Registration
    costs: list[float]

    @property
    def mirrored(self) -> bool:
        return self.start.warp.pose.mirrored


@dataclass(frozen=True, eq=False)
class ImageFit:
    """With `distances`, the fit is to the distance image of a segmentation at `threshold`."""

    atlas: Atlas
    image: Volume
    distances: bool = False
    threshold: float | None = None

    @property
    def space(self) -> WarpSpace:
        return _space_of(self.atlas)

    def placed(self, warp: Warp) -> Placed:
        return Placed(self.atlas, self.space.vertices.at(warp.coefficients), warp.pose)

    def registration(self, start: Warp) -> Registration:
        atlas, part = self.atlas, part_near(self.atlas, self.image, start.pose)
        if not self.distances:
            return Registration(self.space, part)
        threshold, outwards = self.threshold, values_at(atlas.grid, atlas.band) > 0
        inside, outside = (float(np.median(atlas.band_values[side])) for side in (~outwards, outwards))
        if threshold is None:
            target = self.placed(start).target(part)
            threshold = target.offset + target.unit * (inside + outside) / 2
        distances = threshold_distance(coarsened(part, atlas.mean_image.spacing), threshold, bright=inside > outside)
        return Registration(self.space, distances, distances=True)

    def from_scratch(
        self, evidence: Sequence[Evidence], mirror: bool | None, progress: Progress
    ) -> tuple[WarpStart, list[list[float]]]:
        """The start that does best at the coarsest level, taken through the others, and each level's costs."""
        progress("Finding the structure", 0, 1)
        starts = landmark_starts(self.space, evidence, mirror) or searched_starts(
            self.space, _finite(coarsened(self.image, self.atlas.margin_mm / 5)), evidence, mirror
        )
        tries = []
        for start in starts:
            tries.append(self._tried(start))
            progress("Finding the structure", len(tries), len(starts))
        choice = choose(tries, Odds.of_an_image, self.atlas.prior.description, mirror, both_sides=mirror is None)
        start, registration = replace(choice.best.start, side_log_odds=choice.side_log_odds), choice.best.registration
        check_reach(self.atlas, evidence, self.space.surface(start.warp).transformed(start.warp.pose))
        history = [choice.best.costs]
        for number in range(1, len(LEVELS)):
            start, costs = self.improved(start, number, progress, registration)
            history.append(costs)
        return start, history

    def _tried(self, start: WarpStart) -> _Try:
        registration, costs = self.registration(start.warp), list[float]()
        # Boundary points hold the nearest place, which means little before the first level has run.
        named = Landmarks.among(start.evidence)
        warp = registration.improve(start.warp, LEVELS[0], named, lambda _, cost: costs.append(cost))
        part = part_near(self.atlas, self.image, warp.pose) if self.distances else registration.image
        expected, values = self.placed(warp).band_values(part)
        share = len(values) / len(self.atlas.band)
        score = correlation(expected, values) * np.sqrt(share) if share >= FEWEST_VISIBLE else -1.0
        odds = Odds.worth_a_note * np.log(max(score, 1e-3)) / np.log(Likeness.clear_lead) + min(score, 0)
        return _Try(float(odds), replace(start, warp=warp), registration, costs)

    def improved(
        self, start: WarpStart, level: int, progress: Progress, registration: Registration | None = None
    ) -> tuple[WarpStart, list[float]]:
        costs: list[float] = []

        def watch(_: Warp, cost: float) -> None:
            if len(costs) % _STEPS_BETWEEN_REPORTS == 0:
                progress("Fitting", level, len(LEVELS))
            costs.append(cost)

        registration = registration or self.registration(start.warp)
        warp = registration.improve(start.warp, LEVELS[level], start.evidence, watch)
        if level == len(LEVELS) - 1:
            progress("Fitting", len(LEVELS), len(LEVELS))
        return replace(start, warp=warp), costs
