"""Points without names. Only their distance from the surface is evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, blaming
from ..findings import Finding
from ..gaussian.current_shape import PATIENT, CurrentShape
from ..gaussian.linear import Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, Mask, as_points, dot_rows, norm_rows, read_only, unit_rows
from ..geometry.closest import plane_weights
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.thinning import spread_subset
from ..thresholds import Precision, Refusal
from .loose_pieces import piece_motions
from .noise import Noise
from .point_term import NO_POINTS, PointTerm
from .protocols import Evidence, Residuals, checked_sd

MOST_POINTS = 5_000_000
_MOST_POINTS_FITTED = 900  # the cost grows with the cube of the numbers observed
_MOST_POINTS_COMPARED = 6000
_WIDEST_ROOM_IN_METRES = 5.0
_LEAST_AGREEMENT_OF_NORMALS = 0.3
_MATCHING_STEPS_AT_START = 3


@dataclass(frozen=True, eq=False, init=False)
class SurfacePoints(Evidence):
    """Points somewhere on the surface, with no names.

    sd: their precision; None estimates it from the points.
    weights: one for each point, dividing its variance; 0 leaves the point out.
    normals: outward directions, if known; a point cannot then match a place that faces away.
    region: the name of the region or structure that they lie on, if they may match nothing else.
    pieces: for each point, the number of the piece of bone that it lies on, if the pieces may have moved.
    """

    kind = "points"

    points: Floats
    sd: float | None
    weights: Floats
    normals: Floats | None
    region: str | None
    pieces: Integers | None
    source: str
    frame: str

    def __init__(
        self,
        points: ArrayLike,
        sd: float | None = None,
        *,
        weights: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        region: str | None = None,
        pieces: ArrayLike | None = None,
        source: str = "",
        frame: str = PATIENT,
    ) -> None:
        checked = as_points(points)
        if len(checked) > MOST_POINTS:
            raise InputError(f"{len(checked):,} points are more than the limit of {MOST_POINTS:,}.")
        shares = np.ones(len(checked)) if weights is None else np.array(weights, dtype=np.float64).ravel()
        if len(shares) != len(checked) or not (np.isfinite(shares) & (shares >= 0)).all():
            raise InputError("weights must be one number for each point, zero or more.")
        directions = None if normals is None else read_only(unit_rows(as_points(normals, "the normals")))
        if directions is not None and len(directions) != len(checked):
            raise InputError(f"there are {len(directions)} normals for {len(checked)} points.")
        numbers = None if pieces is None else read_only(np.array(pieces, dtype=np.int64).ravel())
        if numbers is not None and (len(numbers) != len(checked) or numbers.min(initial=0) < 0):
            raise InputError("pieces must be one whole number for each point, zero or more.")
        self._fill(
            points=checked,
            sd=checked_sd(sd),
            weights=read_only(shares),
            normals=directions,
            region=region,
            pieces=numbers,
            source=source,
            frame=frame,
        )

    @classmethod
    def bind(cls, items: Sequence[Self], model: Population) -> SlidingTerm | None:
        spacing = model.mean.size * Precision.least_spacing
        for item in items:
            with blaming(item.source):
                item._check_unit(spacing)
        points = np.concatenate([item.points for item in items])
        weighted = np.flatnonzero(np.concatenate([item.weights for item in items]) > 0)
        return SlidingTerm(items, model, weighted[_thinned(points[weighted], spacing)]) if len(weighted) else None

    def _check_unit(self, spacing: float) -> None:
        """Points in metres would be thinned to one, which is then set aside as a single slip."""
        if not len(self.points):
            raise InputError(NO_POINTS)
        span = np.ptp(self.points, axis=0).max()
        if len(self.points) >= 3 and np.abs(self.points).max() <= _WIDEST_ROOM_IN_METRES and 0 < span < spacing:
            raise InputError(f"the points span only {span:.2g} mm; they seem to be in metres.")


def _thinned(points: Floats, spacing: float) -> Integers:
    """Close points share their errors, so one stands for all within `spacing`.

    Beyond that every k-th is taken: choosing the farthest apart would choose the stray points first.
    """
    compared = _every_kth(len(points), _MOST_POINTS_COMPARED)
    spaced = np.sort(compared[spread_subset(points[compared], len(compared), spacing)])
    return spaced[_every_kth(len(spaced), _MOST_POINTS_FITTED)]


def _every_kth(count: int, most: int) -> Integers:
    return np.arange(count) if count <= most else np.arange(most) * count // most


class SlidingTerm(PointTerm):
    """Each point is carried back by the deformation of a triangle at its last place and matched on the model's mean,
    so that neither the whole shape nor a new search tree is needed at each step.

    facing: the points' own normals, if any has one; zero for those that have none.
    """

    rows_each = 1
    slides = True

    def __init__(self, items: Sequence[SurfacePoints], model: Population, chosen: Integers) -> None:
        counts = [len(item.points) for item in items]
        weights = np.concatenate([np.where(item.weights > 0, item.weights, 1) for item in items])
        variances = np.repeat([(item.sd or 0.0) ** 2 for item in items], counts) / weights
        points, stated_sd = np.concatenate([item.points for item in items]), float(np.sqrt(np.median(variances)))
        super().__init__(items, model, points, chosen, stated_sd, (variances == 0) / weights)
        self.variances = variances[chosen]
        self._regions = tuple(dict.fromkeys(item.region for item in items))
        self._region_of = np.repeat([self._regions.index(item.region) for item in items], counts)[chosen]
        self._pieces = np.concatenate([np.full(len(i.points), -1) if i.pieces is None else i.pieces for i in items])[
            chosen
        ]
        self.is_dense, self.facing = any(item.normals is not None for item in items), None
        if self.is_dense:
            self.facing = np.concatenate([0 * i.points if i.normals is None else i.normals for i in items])[chosen]

    def only(self, numbers: Integers) -> SlidingTerm:
        """Some of the fitted points."""
        own = self.copy()
        own.given = own.points = self.points[numbers]
        own.chosen, own.matched, own._region_of = (
            np.arange(len(numbers)),
            self.matched[numbers],
            self._region_of[numbers],
        )
        own.variances, own.facing = self.variances[numbers], None if self.facing is None else self.facing[numbers]
        own._pieces = self._pieces[numbers]
        own.noise = Noise(self.model, 1, self.noise.stated_sd, self.noise.free[numbers])
        return own

    def screened(self, robust: bool) -> SlidingTerm:
        distances = norm_rows(self.points - np.median(self.points, axis=0))
        is_near = distances < Refusal.beyond_reach * self.model.mean.diagonal
        if not robust or is_near.all() or is_near.mean() <= 0.5:
            return self
        own = self.only(np.flatnonzero(is_near))
        own.given, own.chosen = self.given, self.chosen[is_near]
        return own

    def begin(self, shape: CurrentShape, before: Residuals | None, most_strays: int | None) -> float:
        pose = shape.poses[self.frame]
        self.places = self._closest(pose.inverse(self.points), candidates=1)[0]
        earlier = self.numbers_in(before) if before else np.full(len(self.points), -1)
        if before:
            known = earlier >= 0
            self.places.corners[known] = before.places.corners[earlier[known]]
            self.places.weights[known] = before.places.weights[earlier[known]]
        self._triangles, is_mean = self.places.corners, shape.update is None and shape.given is None
        for _ in range(0 if is_mean or np.mean(earlier >= 0) > 0.9 else _MATCHING_STEPS_AT_START - 1):
            self.match(shape)
        super().begin(shape, before, most_strays)
        if self.noise.binds:
            return 0.0
        distances = self.distances(pose)
        far = distances > Refusal.farthest_points * self.model.mean.size
        if far.sum() > max(3, len(far) / 2):
            raise InputError(
                f"the points lie about {np.median(distances):.0f} mm from the shape; they must be in millimetres "
                "and in the frame of the landmarks (LPS and RAS are easily mixed up)."
            )
        return 0.0 if before or far.all() else float(np.median(distances[~far]))

    def _closest(self, points: Floats, candidates: int) -> tuple[Places, Mask]:
        """The places on the model's mean, each within its point's region, and which are on an open edge."""
        corners, weights = np.empty((len(points), 3), dtype=np.int64), np.empty((len(points), 3))
        on_open_edge = np.empty(len(points), dtype=bool)
        for number, region in enumerate(self._regions):
            own = self._region_of == number
            surface = self.model.mean if region is None else self.model.surface_of(region)
            found = surface.closest(points[own], candidates).places
            corners[own] = found.corners if region is None else self.model.vertices_of(region)[found.corners]
            weights[own] = found.weights
            on_open_edge[own] = (surface.boundary[found.corners] | (found.weights < 1e-9)).all(axis=1)
        return Places(corners, weights), on_open_edge

    @property
    def stated_covariances(self) -> Floats:
        return self.variances[:, None, None] * np.eye(3)

    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        """The population's normals. One bone's own detail could lie anywhere, so it must not pin sliding."""
        return (self.model.narrowed_from or self.model.mean).normals_at(self.places)[:, None], self.variances[:, None]

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        pose, reference = shape.poses[self.frame], self.model.mean
        points, before = pose.inverse(self.points), reference.vertices[self._triangles]
        vertices, positions = np.unique(self._triangles.ravel(), return_inverse=True)
        after = shape.vertices_at(vertices, self.model.basis.dtype)[positions].reshape(-1, 3, 3)
        normals_before, normals_after = _normals_of(before), _normals_of(after)
        heights = dot_rows(points - after[:, 0], normals_after)
        carried = np.einsum("nk,nkd->nd", plane_weights(points, after), before) + heights[:, None] * normals_before
        places, on_open_edge = self._closest(carried, candidates=3)
        found, middles = reference.positions_at(places), before.mean(axis=1)
        # Changing triangle at every edge would make the normals jump, and the fit would never settle.
        has_left = norm_rows(found - middles) > 1.25 * norm_rows(before - middles[:, None]).max(axis=1)
        self._triangles = np.where(has_left[:, None], places.corners, self._triangles)
        turn, offsets = normals_after - normals_before, carried - found
        normals = unit_rows(reference.normals_at(places) + turn)
        self.estimates = points - norm_rows(offsets)[:, None] * unit_rows(offsets + heights[:, None] * turn)
        # Past an open edge the model has nothing to say; a point there would only seem to fit.
        sideways = dot_rows(offsets, offsets) - dot_rows(points - self.estimates, normals) ** 2
        matched = ~(on_open_edge & (sideways > reference.area / len(reference.triangles) / 4))
        if self.facing is not None:
            matched &= (
                dot_rows(self.facing @ pose.rotation, normals) > _LEAST_AGREEMENT_OF_NORMALS
            ) | ~self.facing.any(axis=1)
        if stay_within_mm > 0:
            stay = norm_rows(found - reference.positions_at(self.places)) < stay_within_mm
            places.corners[stay], places.weights[stay] = self.places.corners[stay], self.places.weights[stay]
            matched[stay] = self.matched[stay]
        self.places, self.matched = places, matched

    def possible_slips(self, update: Update, rows: slice) -> tuple[Floats, Finding] | None:
        return piece_motions(self, self._pieces, update, rows) if len(set(self._pieces) - {-1}) > 1 else None


def _normals_of(corners: Floats) -> Floats:
    return unit_rows(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
