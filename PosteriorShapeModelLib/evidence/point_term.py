"""What all evidence made of points has in common: each holds a place of the shape along some directions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..errors import InputError
from ..findings import Finding, FindingKind
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Observations, Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..thresholds import Refusal, Strays
from .noise import Noise
from .protocols import Anchors, Evidence, Residuals, Term

POINTS_SET_ASIDE = FindingKind(
    "points-set-aside", "warning", "{count} of {given} points do not fit and were set aside."
)
LESS_PRECISE = FindingKind(
    "less-precise", "warning", "The points are less precise than {stated_mm:.2g} mm; {used_mm:.2g} mm was used."
)
_LARGEST = 1e15  # a code for "missing" must not overflow when it is squared
NO_POINTS = "there are no placed points."


@dataclass(frozen=True, eq=False)
class Pins:
    """Each place should reach its target along its direction, within a variance. All in the model's frame."""

    places: Places
    targets: Floats
    directions: Floats
    variances: Floats

    @classmethod
    def along(cls, places: Places, targets: Floats, axes: Floats, variances: Floats) -> Pins:
        """Each of n places is held along several `axes` (n×rows×3), with n×rows `variances`."""
        owners = np.repeat(np.arange(len(axes)), axes.shape[1])
        return cls(places[owners], targets[owners], axes.reshape(-1, 3), variances.ravel())

    @classmethod
    def join(cls, parts: Sequence[Pins]) -> Pins:
        parts = [cls(Places.join([]), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0)), *parts]
        arrays = zip(*((part.targets, part.directions, part.variances) for part in parts), strict=True)
        return cls(Places.join([part.places for part in parts]), *map(np.concatenate, arrays))

    def observations(self, model: Population) -> Observations:
        values = dot_rows(self.targets - model.mean.positions_at(self.places), self.directions)
        return Observations(model.probes(self.places, self.directions), values, self.variances)


class PointTerm(Term):
    """`given` holds all the points in their frame, and `points` the `chosen` ones, which are fitted.

    places, estimates: where each fitted point is matched, and where that now lies in the model's frame.
    """

    rows_each: int
    frame: str
    places: Places
    estimates: Floats
    names: tuple[str, ...] = ()

    def __init__(
        self, items: Sequence[Evidence], model: Population, given: Floats, chosen: Integers, sd: float, free: Floats
    ) -> None:
        """`sd` is the typical stated noise, and `free` each given point's share of the noise that is estimated."""
        super().__init__(items, model)
        given = given.clip(-_LARGEST, _LARGEST)
        self.given, self.chosen, self.points = given, chosen, given[chosen]
        self.noise = Noise(model, self.rows_each, sd, free[chosen])
        self.matched: Mask = np.ones(len(chosen), dtype=bool)
        self._posed: Floats | None = None

    @abstractmethod
    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        """n×rows×3 directions in the model's frame, of independent noise, and the n×rows variances stated."""

    @abstractmethod
    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        """Set `places`, `estimates` and, if need be, `matched`."""

    @property
    def stated_covariances(self) -> Floats:
        """n×3×3, if each point were tied to one place."""
        return np.tile(self.noise.stated_sd**2 * np.eye(3), (len(self.points), 1, 1))

    def copy(self) -> Self:
        own = copy(self)
        own.noise = copy(self.noise)
        return own

    def pins(self, pose: Rigid, slack_mm: float = 0.0) -> Pins:
        axes, stated = self.axes(pose)
        variances = self.noise.variances(stated + self.slides * slack_mm**2)
        variances = np.where(self.matched[:, None], variances, (100 * self.model.mean.size) ** 2)
        return Pins.along(self.places, pose.inverse(self.points), axes, variances)

    def observe(self, shape: CurrentShape, slack_mm: float) -> tuple[Observations, Floats]:
        pins = self.pins(shape.poses[self.frame], slack_mm)
        return pins.observations(self.model), np.repeat(self.estimates, self.rows_each, axis=0)

    def begin(self, shape: CurrentShape, before: Residuals | None, most_strays: int | None) -> float:
        self.match(shape)
        count, pose = len(self.points), shape.poses[self.frame]
        self._posed = pose(self.estimates)
        if most_strays is not None:
            self.noise.most_strays = max(count // 3, 3) if self.slides else min(count // 3, most_strays)
        if before:
            surprise = np.append(before.surprise, 0)[self.numbers_in(before)]
            self.noise.recall(surprise, self.distances(pose), before.sd_mm if before.sd_estimated else None)
        return 0.0

    def numbers_in(self, before: Residuals) -> Integers:
        """Where each point stands among those used in an earlier fit, or −1."""
        known = {before.points[index].tobytes(): index for index in np.flatnonzero(before.used)}
        return np.array([known.get(point.tobytes(), -1) for point in self.points])

    def reweigh(self, update: Update, rows: slice, damping: float) -> float:
        return self.noise.reweigh(update, rows, self.matched, damping)

    def follow(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> float:
        self.match(shape, stay_within_mm)
        before, self._posed = self._posed, shape.poses[self.frame](self.estimates)
        shifts = norm_rows(self._posed - before)[self.kept]
        return float(np.sqrt(np.mean(shifts**2))) if len(shifts) else 0.0

    @property
    def kept(self) -> Mask:
        return self.matched & ~self.noise.stray

    def distances(self, pose: Rigid) -> Floats:
        return norm_rows(pose.inverse(self.points) - self.estimates)

    @property
    def is_in_doubt(self) -> bool:
        """Whether a fit from another start may do better."""
        return self.noise.widened

    @property
    def most_sd(self) -> float:
        """Points that scatter more are of something else."""
        if len(self.points) < Strays.points_to_judge_by and self.slides:
            return np.inf
        return max(Refusal.point_sd * self.model.mean.size, Refusal.point_sd_over_rho * self.model.noise_sd)

    def misfit(self, pose: Rigid) -> str | None:
        """The reason to refuse the fit, if there is one."""
        noise = self.noise
        too_noisy = noise.free.any() and noise.estimated_variance > self.most_sd**2
        if not (
            too_noisy or noise.stray.sum() > noise.most_strays or (len(self.points) > 3 and not self.matched.any())
        ):
            return None
        return (
            f"the points do not fit the model (they miss it by about {np.median(self.distances(pose)):.1f} mm); "
            "check that they are of this bone and in the same frame as the landmarks."
        )

    def refuse_mistakes(self, sides: Sequence[bool]) -> None:
        """Called when no fit was clean, to raise a more telling error if there is one."""

    def places_of_all(self, shape: CurrentShape) -> Places:
        """Of the points that were thinned out, too."""
        return shape.surface.closest((shape.pose @ shape.poses[self.frame].inverse)(self.given), candidates=2).places

    def residuals(self, shape: CurrentShape) -> Residuals:
        count, chosen, noise, pose = len(self.given), self.chosen, self.noise, shape.poses[self.frame]
        corners, weights = np.zeros((count, 3), dtype=np.int64), np.zeros((count, 3))
        distances, surprise = np.zeros(count), np.zeros(count)
        used, stray = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
        if len(chosen) < count:
            places = self.places_of_all(shape)
            corners[:], weights[:] = places.corners, places.weights
            distances = norm_rows(pose.inverse(self.given) - places.interpolate(shape.vertices))
            # A point that was thinned out is judged by the misses of those that were fitted.
            misses = self.distances(pose)[~noise.stray]
            typical = max(noise.sd, 1.48 * float(np.median(misses)) if len(misses) else 0.0)
            stray = distances > Strays.thinned_sds * np.hypot(typical, self.model.white_sd) * np.sqrt(self.rows_each)
        corners[chosen], weights[chosen] = self.places.corners, self.places.weights
        distances[chosen], surprise[chosen] = self.distances(pose), noise.surprise
        used[chosen], stray[chosen] = self.matched, noise.stray
        places, is_estimated = Places(corners, weights), bool(noise.free.any())
        return Residuals(
            self.key, self.names, self.given, places, distances, surprise, used, stray, noise.sd, is_estimated
        )

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        assert residuals is not None
        if residuals.stray.any() and not self.is_dense:
            yield POINTS_SET_ASIDE(count=int(residuals.stray.sum()), given=len(residuals.stray))
        if self.was_less_precise:
            yield LESS_PRECISE(stated_mm=self.noise.stated_sd, used_mm=self.noise.sd)

    @property
    def was_less_precise(self) -> bool:
        return self.noise.widened and self.noise.sd > 1.5 * self.noise.stated_sd > 0


class PairedTerm(PointTerm):
    """Points whose places on the model are known.

    Their noise is `covariances` (n×3×3, in their frame), and `scatter`² along the surface.
    """

    rows_each = 3

    def __init__(
        self,
        items: Sequence[Evidence],
        model: Population,
        given: Anchors,
        chosen: Integers,
        covariances: Floats,
        scatter: Floats,
        free: Floats,
    ) -> None:
        stated_sd = float(np.sqrt(np.median(np.einsum("nii->n", covariances)) / 3))
        super().__init__(items, model, given.points, chosen, stated_sd, free)
        self._all_places, self.places, self.covariances = given.places, given.places[chosen], covariances[chosen]
        self.estimates, self._most_scatter = model.mean.positions_at(self.places), float(scatter.max())
        normals = model.mean.normals_at(self.places)
        self._scatter = scatter[chosen, None, None] ** 2 * (np.eye(3) - normals[:, :, None] * normals[:, None, :])

    def screened(self, robust: bool) -> Self:
        self._check_scale()
        return self

    def _check_scale(self) -> None:
        points, on_model = self.points, self.model.mean.positions_at(self.places)
        theirs, ours = (np.median(norm_rows(each - np.median(each, axis=0))) for each in (points, on_model))
        extents = [np.linalg.norm(each.std(axis=0)) for each in (points, on_model)]
        if len(points) < 3 or min(ours, extents[1]) < 0.02 * self.model.mean.size:
            return
        # One point far astray spoils the extent, and uneven spacing the median: both must disagree.
        ratios = np.array([theirs / ours, extents[0] / extents[1]])
        if (ratios < 1 / Refusal.scale).all() or (ratios > Refusal.scale).all():
            if ratios[1] == 0:
                raise InputError("the points all lie at the same position.")
            hint = "they seem to be in metres" if 3e-4 < ratios[1] < 3e-3 else "check their unit and their names"
            raise InputError(
                f"the points span {ratios[1]:.2g} times what they do on the model, which is in millimetres; {hint}."
            )

    @property
    def stated_covariances(self) -> Floats:
        return self.covariances

    def anchors(self) -> Anchors:
        return Anchors(self.points, self.places)

    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        return independent_axes(pose.rotation.T @ self.covariances @ pose.rotation + self._scatter)

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        self.estimates = shape.positions_at(self.places)

    def places_of_all(self, shape: CurrentShape) -> Places:
        return self._all_places

    @property
    def is_in_doubt(self) -> bool:
        """Also if one was set aside that the pose can hardly do without."""
        return self.noise.widened or lacks_landmarks(self.noise.stray)

    @property
    def most_sd(self) -> float:
        return max(2 * super().most_sd, Refusal.landmark_sd_over_scatter * self._most_scatter)


def independent_axes(covariances: Floats) -> tuple[Floats, Floats]:
    """Of n×3×3 noise: the three directions of each along which it is independent, and their variances."""
    variances, axes = np.linalg.eigh(covariances)
    return axes.transpose(0, 2, 1), np.maximum(variances, 0)


def lacks_landmarks(stray: Mask) -> bool:
    return bool(stray.any() and (~stray).sum() < 4)
