"""Evidence while it is being fitted: where each point is matched, and how far it is trusted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from ..gaussian.linear import Observations, Update, rare_chi_square
from ..geometry.arrays import Floats, Integers, Mask, dot_rows, norm_rows, unit_rows
from ..geometry.closest import plane_weights
from ..geometry.places import Places
from ..geometry.rigid import Rigid, motion_along
from .fit import Residuals
from .posterior import pose_scales
from .prior import Prior

_SURPRISING = {1: 10.83, 3: 16.27}  # chi-square that one good point in a thousand exceeds, by its rows
_MOST_DOUBT = 9.0  # a stray point's variance is at most e⁹ times its own
_LEAST_AGREEMENT_OF_NORMALS = 0.3
_MATCHING_STEPS_AT_START = 3
_FEW_POINTS = 12


@dataclass(frozen=True, eq=False)
class Given:
    """All the evidence of one kind, checked, with `chosen` the points that are fitted.

    The noise of a point is `covariances` (n×3×3, patient's frame; n×1×1 for a point without a
    name) + `scatter`² along the surface + `free` × the variance that is estimated.
    """

    kind: str
    names: tuple[str, ...]
    points: Floats
    chosen: Integers
    covariances: Floats
    free: Floats
    scatter: Floats
    source: str
    places: Places | None = None
    normals: Floats | None = None
    regions: tuple[str | None, ...] = (None,)
    region_of_point: Integers | None = None

    @property
    def stated_sd(self) -> float:
        return float(np.sqrt(np.median(np.einsum("nii->n", self.covariances)) / self.covariances.shape[1]))


def deformed_vertices(prior: Prior, update: Update | None, vertices: Integers, dtype: DTypeLike) -> Floats:
    """The posterior mean at a few vertices, in the prior's frame."""
    positions = prior.mean.vertices[vertices]
    if update is None:
        return positions
    positions = positions + prior.vertex_basis[vertices].astype(np.float64) @ update.coefficients
    if update.has_residual:
        kernel = prior.vertex_sites.kernel(update.observations.probes.sites, dtype, vertices)
        positions += update.residual_displacement(kernel) + update.growth * prior.vertex_sites.positions[vertices]
    return positions


class Track(ABC):
    """Changes as the fit goes on. Positions other than `points` are in the prior's frame."""

    rows_each: int
    places: Places
    estimates: Floats

    def __init__(self, prior: Prior, given: Given, expected_sd: float, belief: float) -> None:
        """`expected_sd` is the guess at an estimated noise, and counts as `belief` measurements."""
        self.prior, self.given = prior, given
        self.points = given.points[given.chosen]
        self.free = given.free[given.chosen]
        self.expected_sd, self.belief = expected_sd, belief
        self.estimated_variance = expected_sd**2
        self.doubt = np.zeros(len(self.points))
        self.doubt_variances = np.zeros(len(self.points))
        self.surprise = np.zeros(len(self.points))
        self.matched: Mask = np.ones(len(self.points), dtype=bool)
        self.most_strays = 0
        self.widened = False

    @abstractmethod
    def _axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        """n×rows×3 directions along which the noise is independent, and the n×rows variances stated."""

    @abstractmethod
    def follow(self, update: Update | None, pose: Rigid) -> None:
        """Match the points to the shape that `update` gives."""

    def follow_unless_close(self, update: Update, pose: Rigid, close_mm: float) -> None:
        """As `follow`, but a match that would move less than `close_mm` stays as it is."""
        self.follow(update, pose)

    def observations(self, pose: Rigid, free_pose: bool, slack_variance: float) -> Observations:
        prior = self.prior
        axes, stated = self._axes(pose)
        shared = prior.white_sd**2 + slack_variance + self.free * self.estimated_variance + self.doubt_variances
        variances = stated + np.where(self.matched, shared, (100 * prior.mean.size) ** 2)[:, None]
        owners, directions = np.repeat(np.arange(len(axes)), self.rows_each), axes.reshape(-1, 3)
        probes = prior.probes(self.places[owners], directions)
        if free_pose:
            motions = motion_along(self.estimates[owners] - prior.mean.centroid, directions)
            probes = replace(probes, motions=motions * pose_scales(prior))
        offsets = pose.inverse(self.points) - prior.mean.positions_at(self.places)
        return Observations(probes, dot_rows(offsets[owners], directions), variances.ravel())

    def reweigh(self, update: Update, first_row: int, damping: float) -> float:
        """Judge each point by where the others put it, estimate the noise, and return the change made."""
        count, rows = len(self.points), self.rows_each
        weights = update.weights[first_row : first_row + count * rows].reshape(count, rows)
        precisions = update.precision_blocks(first_row, count, rows)
        spread = np.linalg.inv(precisions + 1e-12 * np.eye(rows) / self.prior.mean.size**2)
        misses = (spread @ weights[..., None])[..., 0]
        expected = spread - self.doubt_variances[:, None, None] * np.eye(rows)
        squared = np.abs(dot_rows(misses, np.linalg.solve(expected, misses[..., None])[..., 0])) * self.matched
        self.surprise = np.sqrt(squared)
        change = self._estimate_noise(weights, precisions)
        if self.most_strays:
            # A stray point makes its neighbours look bad too, so only the worst are doubted each time.
            gate = squared[self.doubt == 0].max(initial=0) / (2 if count > _FEW_POINTS else 1.01)
            doubt = np.where((self.doubt > 0) | (squared >= gate), doubt_from(squared, rows), 0)
            doubt = (1 - damping) * doubt + damping * self.doubt
            change = max(change, float(np.abs(np.exp(-doubt) - np.exp(-self.doubt)).max()))
            self.set_doubt(doubt, dot_rows(misses, misses))
        return change

    def set_doubt(self, doubt: Floats, squared_misses: Floats) -> None:
        self.doubt = doubt
        self.doubt_variances = squared_misses / np.maximum(self.surprise**2, 1) * np.expm1(doubt)

    def _estimate_noise(self, weights: Floats, precisions: Floats) -> float:
        """One step of MacKay's fixed point for the marginal likelihood."""
        if not self.free.any():
            return 0.0
        before = self.estimated_variance
        squares = before**2 * self.free @ dot_rows(weights, weights)
        freedom = before * self.free @ np.einsum("nii->n", precisions)
        self.estimated_variance = float((self.belief * self.expected_sd**2 + squares) / (self.belief + freedom))
        return abs(self.estimated_variance - before) / (before + self.prior.white_sd**2)

    @property
    def stray(self) -> Mask:
        return self.doubt > 1

    @property
    def is_surprising(self) -> bool:
        """Whether the points that were kept miss by more than their stated noise allows."""
        kept = self.matched & ~self.stray
        limit = rare_chi_square(max(int(kept.sum()), 1) * self.rows_each)
        return not self.free.all() and bool((self.surprise[kept] ** 2).sum() > limit)

    def widen(self) -> None:
        """Estimate noise on top of what was stated, beginning from enough to explain most misses."""
        typical = float(np.median(self.surprise**2)) / self.rows_each
        self.expected_sd, self.belief = self.sd, 1.0
        self.estimated_variance = self.sd**2 * max(typical, 1)
        self.free = np.where(self.free > 0, self.free, 1.0)
        self.set_doubt(np.zeros(len(self.points)), np.zeros(len(self.points)))
        self.widened = True

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.given.stated_sd**2 + np.median(self.free) * self.estimated_variance))

    def numbers_in(self, before: Residuals) -> Integers:
        """Where each point stands among those used in an earlier fit, or −1."""
        known = {before.points[index].tobytes(): index for index in np.flatnonzero(before.used)}
        return np.array([known.get(point.tobytes(), -1) for point in self.points])

    def recall(self, before: Residuals, pose: Rigid) -> None:
        """Points that were doubted stay so at first, which saves finding them again."""
        if self.most_strays:
            self.surprise = np.append(before.surprise, 0)[self.numbers_in(before)]
            self.set_doubt(doubt_from(self.surprise**2, self.rows_each), self.distances(pose) ** 2)
        if self.free.all() and before.sd_estimated:
            self.estimated_variance = before.sd_mm**2 / float(np.median(self.free))

    def distances(self, pose: Rigid) -> Floats:
        return norm_rows(pose.inverse(self.points) - self.estimates)


def doubt_from(squared_surprise: Floats, rows: int) -> Floats:
    """The logarithm of the factor on a point's variance: exactly 0 for a point that fits."""
    return np.clip((squared_surprise - _SURPRISING[rows]) / 4, 0, _MOST_DOUBT)


class PairedTrack(Track):
    """Points whose places on the model are known."""

    rows_each = 3

    def __init__(self, prior: Prior, given: Given, expected_sd: float, belief: float) -> None:
        super().__init__(prior, given, expected_sd, belief)
        assert given.places is not None
        self.places = given.places[given.chosen]
        self.estimates = prior.mean.positions_at(self.places)
        normals = prior.mean.normals_at(self.places)
        along_surface = np.eye(3) - normals[:, :, None] * normals[:, None, :]
        self._scatter = given.scatter[given.chosen, None, None] ** 2 * along_surface

    def _axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        stated = pose.rotation.T @ self.given.covariances[self.given.chosen] @ pose.rotation
        variances, axes = np.linalg.eigh(stated + self._scatter)
        return axes.transpose(0, 2, 1), np.maximum(variances, 0)

    def follow(self, update: Update | None, pose: Rigid) -> None:
        corners = deformed_vertices(self.prior, update, self.places.corners.ravel(), np.float64).reshape(-1, 3, 3)
        self.estimates = np.einsum("nk,nkd->nd", self.places.weights, corners)


class SlidingTrack(Track):
    """Points without names. Only their distance along the normal is evidence.

    Each is carried back by the deformation of a triangle at its last place and matched on the prior's mean,
    so that neither the whole posterior mean nor a new search tree is needed at each step.
    """

    rows_each = 1

    def start(self, update: Update | None, pose: Rigid, before: Residuals | None) -> None:
        """Points that were matched `before` start from their places."""
        self.places = self._closest(pose.inverse(self.points), candidates=1)[0]
        earlier = self.numbers_in(before) if before else np.full(len(self.points), -1)
        if before:
            known = earlier >= 0
            self.places.corners[known] = before.places.corners[earlier[known]]
            self.places.weights[known] = before.places.weights[earlier[known]]
        self._anchors = self.places.corners
        for _ in range(1 if update is None or np.mean(earlier >= 0) > 0.9 else _MATCHING_STEPS_AT_START):
            self.follow(update, pose)

    def _closest(self, points: Floats, candidates: int) -> tuple[Places, Mask]:
        """The places on the prior's mean, each within its point's region, and which are on an open edge."""
        corners, weights = np.empty((len(points), 3), dtype=np.int64), np.empty((len(points), 3))
        on_open_edge = np.empty(len(points), dtype=bool)
        owners = self.given.region_of_point
        for number, region in enumerate(self.given.regions):
            own = slice(None) if owners is None else owners[self.given.chosen] == number
            surface = self.prior.mean if region is None else self.prior.surface_of(region)
            found = surface.closest(points[own], candidates).places
            corners[own] = found.corners if region is None else self.prior.vertices_of(region)[found.corners]
            weights[own] = found.weights
            on_open_edge[own] = (surface.boundary[found.corners] | (found.weights < 1e-9)).all(axis=1)
        return Places(corners, weights), on_open_edge

    def _axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        return self.normals[:, None], self.given.covariances[self.given.chosen, 0]

    def follow(self, update: Update | None, pose: Rigid) -> None:
        reference, points = self.prior.mean, pose.inverse(self.points)
        vertices, positions = np.unique(self._anchors.ravel(), return_inverse=True)
        before = reference.vertices[self._anchors]
        after = deformed_vertices(self.prior, update, vertices, self.prior.basis.dtype)[positions].reshape(-1, 3, 3)
        normals_before, normals_after = _normals_of(before), _normals_of(after)
        heights = dot_rows(points - after[:, 0], normals_after)
        carried = np.einsum("nk,nkd->nd", plane_weights(points, after), before) + heights[:, None] * normals_before
        self.places, on_open_edge = self._closest(carried, candidates=3)
        found, middles = reference.positions_at(self.places), before.mean(axis=1)
        # Changing triangle at every edge would make the normals jump, and the fit would never settle.
        has_left = norm_rows(found - middles) > 1.25 * norm_rows(before - middles[:, None]).max(axis=1)
        self._anchors = np.where(has_left[:, None], self.places.corners, self._anchors)
        turn, offsets = normals_after - normals_before, carried - found
        self.normals = unit_rows(reference.normals_at(self.places) + turn)
        self.estimates = points - norm_rows(offsets)[:, None] * unit_rows(offsets + heights[:, None] * turn)
        # Past an open edge the model has nothing to say; a point there would only seem to fit.
        sideways = dot_rows(offsets, offsets) - dot_rows(points - self.estimates, self.normals) ** 2
        self.matched = ~(on_open_edge & (sideways > reference.area / len(reference.triangles) / 4))
        if self.given.normals is not None:
            theirs = self.given.normals[self.given.chosen] @ pose.rotation
            agree = dot_rows(theirs, self.normals) > _LEAST_AGREEMENT_OF_NORMALS
            self.matched &= agree | ~theirs.any(axis=1)
            self.normals = np.where(agree[:, None], theirs, self.normals)

    def follow_unless_close(self, update: Update, pose: Rigid, close_mm: float) -> None:
        places, normals, matched, reference = self.places, self.normals, self.matched, self.prior.mean
        self.follow(update, pose)
        stay = norm_rows(reference.positions_at(self.places) - reference.positions_at(places)) < close_mm
        self.places.corners[stay], self.places.weights[stay] = places.corners[stay], places.weights[stay]
        self.normals[stay], self.matched[stay] = normals[stay], matched[stay]


def _normals_of(corners: Floats) -> Floats:
    return unit_rows(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
