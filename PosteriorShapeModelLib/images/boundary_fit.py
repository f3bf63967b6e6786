"""Moving a fitted surface onto the boundary that the image shows, and saying how sure the result is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..evidence.point_term import Pins, PointTerm
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..fitting.solver import Solution, Start, Tolerance, solve
from ..gaussian.current_shape import CurrentShape
from ..gaussian.linear import Update
from ..gaussian.population import Population
from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains, values_at
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..progress import Progress
from .atlas import Atlas
from .boundary import Target, boundary_offsets, features
from .clicks import click_problem
from .similarity import intensity_scale

IMAGE = "image"
"""The key of the boundary's term."""

_UNTIL_CLICKS_HOLD = Tolerance(np.inf, 0.05)
_STEPS = 6
_SD_FACTOR = 1.6  # neighbouring patches overlap, so each tells less than the network thinks
_STUDENT_FREEDOM = 4.0


@dataclass(frozen=True, eq=False)
class Placed:
    """Where all of an atlas's vertices lie, before the pose that takes them to the patient."""

    atlas: Atlas
    positions: Floats
    pose: Rigid

    @cached_property
    def surface(self) -> Surface:
        return self.atlas.surface_at(self.positions)

    def given(self, boundary: Pins, clicks: Sequence[Evidence], *, with_grid: bool = False) -> Solution:
        """The atlas's covariance around this shape, given the pins and the clicks."""
        prior = self.atlas.prior if with_grid else self.atlas.surface_prior
        centre = prior.mean.with_vertices(self.positions) if with_grid else self.surface
        problem = click_problem(prior, clicks, self.pose, centre)
        problem = problem.with_terms([_PinnedTerm(problem.model, boundary, self.pose), *problem.terms])
        return solve(problem, Start(problem.mean_at(self.pose)), _UNTIL_CLICKS_HOLD)

    def band_values(self, image: Volume) -> tuple[Floats, Floats]:
        """The mean image and the image, where the image shows the band."""
        points = self.atlas.deformation_at(self.positions, self.pose)(self.atlas.band)
        seen = contains(image, points)
        return self.atlas.band_values[seen], values_at(image, points[seen])

    def target(self, image: Volume) -> Target:
        expected, values = self.band_values(image)
        return Target(image, *intensity_scale(values, expected, self.atlas.band_values), self.pose)


def seen_boundary(atlas: Atlas, target: Target, surface: Surface) -> Pins:
    """Where the network puts the boundary from each of the atlas's sites that the image shows."""
    sites: Integers = atlas.array("sites")
    sites = sites[contains(target.image, target.pose(surface.vertices[sites]))]
    points, normals = surface.vertices[sites], surface.normals[sites]
    offsets, sds = boundary_offsets(atlas, features(atlas, target, points, normals, atlas.surface.vertices[sites]))
    return Pins(Places.at_vertices(sites), points + offsets[:, None] * normals, normals, sds**2)


class _PinnedTerm(PointTerm):
    """Places held to what the image shows. Their variances are all the noise there is."""

    rows_each = 1

    def __init__(self, model: Population, pins: Pins, pose: Rigid) -> None:
        count, item = len(pins.variances), SurfacePoints(pose(pins.targets), source="the image")
        super().__init__([item], model, item.points, np.arange(count), 0.0, np.zeros(count))
        self.key, self.places, self._pins = IMAGE, pins.places, pins

    def axes(self, pose: Rigid) -> tuple[Floats, Floats]:
        return self._pins.directions[:, None], self._pins.variances[:, None] - self.model.white_sd**2

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        self.estimates = shape.vertices_at(self.places.corners[:, 0], np.float32)

    def reweigh(self, update: Update, rows: slice, damping: float) -> float:
        return 0.0


class _BoundaryTerm(_PinnedTerm):
    """Looks at the image again from each new shape, for a fixed number of steps, with Student's weights."""

    def __init__(self, model: Population, atlas: Atlas, target: Target, progress: Progress) -> None:
        super().__init__(model, Pins.join([]), target.pose)
        self._atlas, self._target, self._progress, self._step = atlas, target, progress, 0

    def match(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> None:
        self._progress("Finding the boundary", min(self._step, _STEPS), _STEPS)
        if self._step < _STEPS:
            surface = self._atlas.surface_at(shape.vertices_at(np.arange(self._atlas.vertex_count), np.float32))
            seen, points = seen_boundary(self._atlas, replace(self._target, pose=shape.pose), surface), surface.vertices
            misses = dot_rows(seen.targets - points[seen.places.corners[:, 0]], seen.directions)
            variances = _SD_FACTOR**2 * (seen.variances + (self._step > 0) * misses**2 / _STUDENT_FREEDOM)
            super().__init__(self.model, replace(seen, variances=variances), shape.pose)
            self.estimates = surface.positions_at(seen.places)
        self._step += 1

    def reweigh(self, update: Update, rows: slice, damping: float) -> float:
        return float(self._step < _STEPS)

    def follow(self, shape: CurrentShape, stay_within_mm: float = 0.0) -> float:
        self.match(shape)
        return 0.0


def onto_boundary(
    start: Placed, target: Target, clicks: Sequence[Evidence], surface: Surface | None, progress: Progress
) -> Placed:
    """`start` given the boundary and the clicks. The search begins at `surface`, if an earlier one left one."""
    atlas = start.atlas
    problem = click_problem(atlas.prior, clicks, start.pose, atlas.prior.mean.with_vertices(start.positions))
    problem = problem.with_terms([_BoundaryTerm(problem.model, atlas, target, progress), *problem.terms])
    first = replace(problem.mean_at(start.pose), given=surface.vertices if surface else None)
    shape = solve(problem, Start(first), _UNTIL_CLICKS_HOLD).shape
    return Placed(atlas, shape.vertices, shape.pose)


def boundary_pins(fit: Placed, target: Target, sd_factor: float) -> Pins:
    """What stands for the image in the final posterior. The pins lie on the fit, so they leave it alone."""
    seen = seen_boundary(fit.atlas, target, fit.surface)
    points = fit.surface.positions_at(seen.places)
    squares = seen.variances + dot_rows(seen.targets - points, seen.directions) ** 2
    return replace(seen, targets=points, variances=squares * sd_factor**2)
