"""Outlines on radiographs. Each point is a ray that grazes the bone, and holds one place along one direction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..findings import Finding, FindingKind
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, dot_rows, norm_rows, unit_rows
from ..geometry.places import Places
from ..geometry.polylines import CurveSamples
from ..geometry.rigid import Rigid
from ..geometry.silhouette import Silhouette
from ..thresholds import Outlines, Snapping
from .protocols import Evidence, Residuals
from .stretches import astray, mostly_lost, stretches_of
from .view import RayTerm, View, across

OUTLINE_SET_ASIDE = FindingKind(
    "outline-set-aside", "warning", "{share:.0%} of what is drawn in {view} does not fit this bone, and was set aside."
)
OUTLINE_FAILED = FindingKind(
    "fit-failed",
    "failure",
    "The fit failed: {share:.0%} of the outline in {view} does not fit the model. Check that it is of this bone, "
    "and the view's geometry; add landmarks if it shows only a part.",
)
_MOST_POINTS = 320  # of one frame's views together; half as many for a view that is alone
_MOST_IN_A_VIEW = 160
_MOVE_THAT_IS_TRACED = 0.002  # of the extent
_SHRINKING = 0.75  # of the reach, in each step
_LEEWAY = 3.0  # a rough outline is found a little elsewhere each time, which is no move


class OutlineTerm(RayTerm):
    """planes: for each ray, the normal of the plane that the curve spans with it; zero for a lone point.

    is_near: whether any start is known to lie on the outline already.
    reach_mm: how far from the shape's own outline a point is still matched. It shrinks as the fit settles.
    """

    rows_each = 1
    slides = True
    is_near = False

    def __init__(self, items: Sequence[Evidence], model: Population, views: Sequence[View], share: float = 1.0) -> None:
        """`share` thins the points further."""
        most = int(share * min(_MOST_IN_A_VIEW, 2 * _MOST_POINTS / max(len(views) + 2, 4)))
        spacing = Outlines.least_spacing * model.extent
        drawn = [CurveSamples.of(view.outline, most, spacing / view.mm_per_pixel) for view in views]
        samples = [_with_edges(own, view, spacing / view.mm_per_pixel) for own, view in zip(drawn, views, strict=True)]
        self.is_drawn = np.concatenate([own.runs >= 0 for own in samples])
        stated = np.repeat([view.sd or 0.0 for view in views], list(map(len, samples)))
        least = np.where(self.is_drawn, Outlines.least_sd, Snapping.least_sd) * model.extent
        self._items, self._sds = items, np.where(stated > 0, stated, least)
        pixels = [own.points for own in samples]
        super().__init__(items, model, views, pixels, float(np.median(self._sds)), (stated == 0).astype(float))
        pairs = zip(views, samples, strict=True)
        self.planes = np.concatenate([view.camera.planes(own.points, own.tangents) for view, own in pairs])
        self.lengths = np.concatenate([own.lengths for own in samples])
        self.reach_mm = Outlines.reach * model.extent
        runs = np.concatenate([own.runs for own in samples]) * len(views) + self.owners
        self._stretches = stretches_of(np.where(self.is_drawn, runs, -1))
        self._runs = np.unique(runs, return_inverse=True)[1]

    def thinned(self, share: float) -> OutlineTerm:
        return OutlineTerm(self._items, self.model, self.views, share)

    def begin(self, shape: CurrentShape, before: Residuals | None, most_strays: int | None) -> float:
        extent, is_rough = self.model.extent, before is None and not self.is_near
        self._least_reach = Outlines.reach * extent if most_strays is not None else np.inf
        self.reach_mm = max(self._least_reach, is_rough * Outlines.first_reach * extent)
        self.places = Places.at_vertices(np.zeros(len(self.points)))
        self._traced: Floats | None = None
        self._is_warm = not is_rough
        self._astray = self._suspects = np.zeros(len(self.points), dtype=bool)
        super().begin(shape, before, most_strays)
        return is_rough * Outlines.first_slack * extent

    def numbers_in(self, before: Residuals) -> Integers:
        """A point moves along its ray with the shape, and along its curve when another is dragged."""
        gaps = norm_rows(self.points[:, None] - before.points)
        return np.where(gaps.min(axis=1) < Outlines.least_spacing * self.model.extent / 2, gaps.argmin(axis=1), -1)

    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        return self._directions[:, None], self._sds[:, None] ** 2

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        """The shape's own outline is the cost of a step, so it is found again only once the places have moved."""
        pose, extent = shape.poses[self.frame], self.model.extent
        rays, planes = self.rays @ pose.rotation, self.planes @ pose.rotation
        if self._traced is not None:
            corners, positions = np.unique(self.places.corners.ravel(), return_inverse=True)
            vertices = shape.vertices_at(corners, self.model.basis.dtype)
            self.estimates = Places(positions.reshape(-1, 3), self.places.weights).interpolate(vertices)
            move = np.quantile(norm_rows(across(pose(self.estimates) - self._traced, self.rays)), 0.95)
        if self._traced is None or move > _MOVE_THAT_IS_TRACED * extent + self._patience(stay_within_mm):
            self._trace(shape, rays, planes)
        offsets = pose.inverse(self._nearest_on_rays(pose)) - self.estimates
        normals = unit_rows(across(self._normals, rays))
        # The patient's own detail could lie anywhere on the model, so the mean's normals say what is held.
        self._directions = unit_rows(across(self.model.mean.normals_at(self.places), self._sight_lines(pose)))
        self._heights = dot_rows(offsets, normals) - self._bulges
        is_parallel = (np.abs(dot_rows(normals, planes)) > Outlines.least_agreement) | ~planes.any(axis=1)
        # A point comes back once a fit without its stretch passes by it.
        self._astray = self._astray & (np.abs(self._heights) > Outlines.stretch_off * extent / 2) | self._suspects
        self.matched = (norm_rows(offsets) < self.reach_mm) & is_parallel & ~self._astray
        if self.reach_mm == self._least_reach:
            self.matched = self.matched & ~(self.is_drawn & mostly_lost(self._runs, self.matched))
        offsets = np.where(self.matched[:, None], self._heights[:, None] * self._directions, offsets)
        self.given = self.points = pose(self.estimates + offsets)
        self.reach_mm = max(self._least_reach, _SHRINKING * self.reach_mm)

    def reweigh(self, update: Update, rows: slice, damping: float) -> float:
        if self.noise.most_strays:
            stretches = self._stretches * self.kept[:, None]
            self._suspects = astray(stretches, update, rows, Outlines.stretch_off * self.model.extent)
        return max(super().reweigh(update, rows, damping), float(self._suspects.any()))

    def _patience(self, stay_within_mm: float) -> float:
        """Negative in the first steps from a rough start, which find the outline anew each time."""
        return max(stay_within_mm, 0.0) if self._is_warm else stay_within_mm

    def _trace(self, shape: CurrentShape, rays: Floats, planes: Floats) -> None:
        pose, mean = shape.poses[self.frame], self.model.mean
        surface, sources = mean.displaced(shape.vertices - mean.vertices), pose.inverse(self.sources)
        corners, weights = self.places.corners.copy(), self.places.weights.copy()
        for number in np.unique(self.owners):
            own = np.flatnonzero(self.owners == number)
            if len(silhouette := Silhouette.of(surface, sources[own[0]])):
                found = silhouette.places[self._nearest(silhouette, sources[own[0]], rays[own], planes[own])]
                corners[own], weights[own] = found.corners, found.weights
        self.places = Places(corners, weights)
        self.estimates, self._normals = surface.positions_at(self.places), surface.normals_at(self.places)
        self._traced = pose(self.estimates)
        # An outline is the outermost of a rough surface, and runs over the flat triangles that stand for a round one.
        rises = dot_rows(mean.vertices[corners] - mean.positions_at(self.places)[:, None], mean.normals[corners])
        self._bulges = dot_rows(weights, rises) / 2 + Outlines.roughness * self.model.extent

    def _nearest(self, silhouette: Silhouette, source: Floats, rays: Floats, planes: Floats) -> Integers:
        """By distance and direction. Of two lines that nearly coincide, the outer one shows."""
        offsets = silhouette.positions - source
        ranges, extent = norm_rows(offsets), self.model.extent
        squares = dot_rows(offsets, offsets) - (rays @ offsets.T) ** 2
        heights = (rays @ silhouette.normals.T) * ranges
        askew = (1 - (planes @ silhouette.normals.T) ** 2) * dot_rows(planes, planes)[:, None]
        costs = squares + (Outlines.turn_as_distance * extent) ** 2 * askew + Outlines.outer_lead * extent * heights
        return costs.argmin(axis=1)

    def _misses(self) -> Floats:
        return self._heights / _LEEWAY

    def set_aside(self) -> Floats:
        """For each view, the share of the length that was drawn."""
        lengths = self.lengths * self.is_drawn
        lost, whole = (np.bincount(self.owners, own, len(self.views)) for own in (lengths * ~self.kept, lengths))
        return lost / np.where(whole > 0, whole, 1)

    def residuals(self, shape: CurrentShape) -> Residuals:
        return replace(super().residuals(shape), stray=~self.kept)

    @property
    def most_sd(self) -> float:
        return Outlines.most_sd * self.model.extent

    def misfit(self, pose: Rigid) -> str | None:
        if self.kept.mean() >= Outlines.least_fitting and self.noise.sd <= max(self.most_sd, 2 * self.noise.stated_sd):
            return None
        return "the outline does not fit the model; check that it is of this bone, and the view's geometry."

    def findings(self, residuals: Residuals | None) -> Iterator[Finding]:
        for view, share in zip(self.views, self.set_aside().tolist(), strict=True):
            if share > Outlines.worth_a_note:
                has_failed = share > Outlines.failed and not view.edges
                yield (OUTLINE_FAILED if has_failed else OUTLINE_SET_ASIDE)(share=share, view=view.name)


def _with_edges(drawn: CurveSamples, view: View, spacing: float) -> CurveSamples:
    """What was drawn takes the place of the edges beside it."""
    if view.edges is None:
        return drawn
    gaps = norm_rows(view.edges.points[:, None] - drawn.points).min(axis=1, initial=np.inf)
    chosen = view.edges.found & (gaps > spacing)
    return CurveSamples(
        np.vstack([drawn.points, view.edges.points[chosen]]),
        np.vstack([drawn.tangents, view.edges.tangents[chosen]]),
        np.append(drawn.lengths, np.full(chosen.sum(), spacing)),
        np.append(drawn.runs, np.full(chosen.sum(), -1)),
    )
