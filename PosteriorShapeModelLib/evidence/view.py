"""A radiograph during a fit, and what its outlines and its landmarks have in common: each point is a ray."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..gaussian.current_shape import CurrentShape
from ..gaussian.population import Population
from ..gaussian.tie import Tie
from ..geometry.arrays import Floats, Integers, dot_rows, norm_rows, unit_rows
from ..geometry.camera import Camera
from ..geometry.rigid import Rigid
from ..thresholds import Radiographs
from .edges import Edges
from .point_term import PointTerm
from .protocols import Evidence, Term

_USUAL_DEPTH_MM = 900.0
_NEAR_A_BALL = 0.15  # of the model's extent
_ANGLES = {"AP": 0.0, "PA": 0.0, "lateral": np.pi / 2}


@dataclass(frozen=True, eq=False)
class Depth:
    """The bone's distance from the source along the beam: `near` a pixel, or else on average."""

    mm: float
    sd_mm: float
    near: Floats | None
    is_measured: bool


@dataclass(frozen=True, eq=False)
class View:
    """label: the rough direction of a view that has no projection.

    crossing_mm: the depth at which another view's beam crosses this one.
    """

    name: str
    camera: Camera
    outline: Sequence[Floats]
    landmarks: Mapping[str, Floats]
    depth: Depth | None
    sd: float | None
    label: str | None
    edges: Edges | None = None
    is_flipped: bool = False
    crossing_mm: float | None = None

    @cached_property
    def middle_ray(self) -> Floats:
        return self.camera.rays(np.median(np.vstack([*self.outline, *self.landmarks.values()]), axis=0))

    @property
    def rough_depth_mm(self) -> float:
        return self.crossing_mm or (self.depth.mm if self.depth else _USUAL_DEPTH_MM)

    @property
    def mm_per_pixel(self) -> float:
        """Roughly, at the bone."""
        return self.rough_depth_mm / self.camera.focal_px


class RayTerm(PointTerm):
    """Each of its `points` is the point of a ray that is nearest to its place on the shape.

    owners: the number of each ray's view.
    """

    is_projected = True

    def __init__(
        self,
        items: Sequence[Evidence],
        model: Population,
        views: Sequence[View],
        pixels: Sequence[Floats],
        sd: float,
        free: Floats,
    ) -> None:
        """`pixels` has an array for each view."""
        self.views, self.pixels = views, np.concatenate(pixels)
        self.owners: Integers = np.repeat(np.arange(len(views)), list(map(len, pixels)))
        self.sources = np.array([view.camera.source for view in views])[self.owners]
        self.rays = np.concatenate([view.camera.rays(own) for view, own in zip(views, pixels, strict=True)])
        depths = np.array([view.rough_depth_mm for view in views])[self.owners]
        super().__init__(items, model, self.sources + depths[:, None] * self.rays, np.arange(len(depths)), sd, free)

    def _nearest_on_rays(self, pose: Rigid) -> Floats:
        return self.sources + dot_rows(pose(self.estimates) - self.sources, self.rays)[:, None] * self.rays

    def _sight_lines(self, pose: Rigid) -> Floats:
        """In the model's frame, through the mean's places. What a row holds is square to these, and not to its ray.

        Otherwise a bone that is nearer and smaller would miss by fewer millimetres, and every row would vote for it.
        """
        return unit_rows(self.model.mean.positions_at(self.places) - pose.inverse(self.sources))

    def follow(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> float:
        """Only a move that the view could show counts."""
        before, kept = self._misses(), self.kept
        self.match(shape, stay_within_mm)
        changes = (self._misses() - before)[kept & self.kept]
        return float(np.sqrt(np.mean(changes**2))) if changes.size else 0.0

    def _misses(self) -> Floats:
        raise NotImplementedError

    def ties(self, shape: CurrentShape, terms: Sequence[Term]) -> Iterator[Tie]:
        """The last term of a frame speaks for its views."""
        speakers = list({term.frame: term for term in terms if isinstance(term, RayTerm)}.values())
        if self not in speakers:
            return
        for number, view in enumerate(self.views):
            if view.depth and (own := self.kept & (self.owners == number)).any():
                yield self._at_depth(shape.poses[self.frame], view, view.depth, np.flatnonzero(own))
        for other in speakers[: speakers.index(self)]:
            if are_square(self.views[0], other.views[0]):
                yield self._square_to(other, shape)

    def _at_depth(self, pose: Rigid, view: View, depth: Depth, own: Integers) -> Tie:
        weights = np.ones(len(own))
        if depth.near is not None:
            squares = (norm_rows(self.pixels[own] - depth.near) * view.mm_per_pixel) ** 2
            weights = np.exp((squares.min() - squares) / (_NEAR_A_BALL * self.model.extent) ** 2 / 2)
        middle, camera = weights @ self.estimates[own] / weights.sum(), view.camera.before(pose)
        wanted = pose @ Rigid(translation=(depth.mm - camera.depths(middle)) * camera.beam)
        return Tie(self.frame, wanted, middle, np.array([depth.sd_mm]), axes=np.append(camera.beam, [0, 0, 0])[None])

    def _square_to(self, other: RayTerm, shape: CurrentShape) -> Tie:
        ours, theirs = (term.views[0].camera.before(shape.poses[term.frame]).beam for term in (self, other))
        axis, middle = unit_rows(np.cross(ours, theirs)), self.model.mean.centroid
        wanted = shape.poses[self.frame] @ Rigid.about(middle, np.arcsin(np.clip(ours @ theirs, -1, 1)) * axis)
        sds, axes = np.array([Radiographs.angle_sd]), np.append([0, 0, 0], axis)[None]
        return Tie(self.frame, wanted @ shape.poses[other.frame].inverse, middle, sds, other.frame, axes)


def across(vectors: Floats, rays: Floats) -> Floats:
    return vectors - dot_rows(vectors, rays)[..., None] * rays


def are_square(first: View, second: View) -> bool:
    return first.label in _ANGLES and second.label in _ANGLES and _ANGLES[first.label] != _ANGLES[second.label]
