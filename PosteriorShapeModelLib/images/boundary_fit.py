"""Moving a fitted surface onto the boundary that the image shows, and saying how sure the result is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..geometry.arrays import Floats, Integers, dot_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid
from ..geometry.sampling import contains, values_at
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..model.fit import Fit, Settings
from ..model.gathering import Gathered
from ..model.posterior import Posterior
from ..model.prior import Prior
from ..progress import Progress
from .atlas import Atlas
from .boundary import Target, boundary_offsets, features
from .pins import Pins, motion_of, pinned, pins_of
from .similarity import intensity_scale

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

    @cached_property
    def prior(self) -> Prior:
        """The atlas's covariance around this shape."""
        return replace(self.atlas.prior, mean=self.atlas.prior.mean.with_vertices(self.positions))

    def given(self, pins: Pins) -> Posterior:
        return self._posterior(self.prior, pins)

    def surface_given(self, pins: Pins) -> Posterior:
        """Quicker, without the grid."""
        return self._posterior(self._surface_prior, pins)

    def _posterior(self, prior: Prior, pins: Pins) -> Posterior:
        update = pinned(prior, pins)
        pose = self.pose @ motion_of(prior, update)
        return Posterior(prior, update, pose, (), Settings(pose, robust=False), Fit({}, (), update.log_evidence))

    @cached_property
    def _surface_prior(self) -> Prior:
        return replace(self.atlas.surface_prior, mean=self.surface)

    def band_values(self, image: Volume) -> tuple[Floats, Floats]:
        """The mean image and the image, where the image shows the band."""
        points = self.atlas.deformation_at(self.positions, self.pose)(self.atlas.band)
        seen = contains(image, points)
        return self.atlas.band_values[seen], values_at(image, points[seen])

    def target(self, image: Volume) -> Target:
        expected, values = self.band_values(image)
        return Target(image, *intensity_scale(values, expected, self.atlas.band_values), self.pose)


def placed_at(atlas: Atlas, posterior: Posterior) -> Placed:
    return Placed(atlas, posterior.pose.inverse(posterior.mean.vertices), posterior.pose)


def seen_boundary(atlas: Atlas, target: Target, surface: Surface) -> Pins:
    """Where the network puts the boundary from each of the atlas's sites that the image shows."""
    sites: Integers = atlas.array("sites")
    sites = sites[contains(target.image, target.pose(surface.vertices[sites]))]
    points, normals = surface.vertices[sites], surface.normals[sites]
    offsets, sds = boundary_offsets(atlas, features(atlas, target, points, normals, atlas.surface.vertices[sites]))
    return Pins(
        Places.at_vertices(sites), points + offsets[:, None] * normals, normals, sds**2, np.full(len(sds), np.inf)
    )


def onto_boundary(
    start: Placed, target: Target, clicks: Gathered, surface: Surface | None, progress: Progress
) -> Placed:
    """`start` given the boundary and the clicks. The search begins at `surface`, if an earlier one left one."""
    atlas, surface = start.atlas, surface or start.surface
    for step in range(_STEPS):
        progress("Finding the boundary", step, _STEPS)
        seen, clicked = seen_boundary(atlas, target, surface), pins_of(atlas.prior, clicks, surface, start.pose)
        misses = dot_rows(seen.targets - surface.positions_at(seen.places), seen.directions)
        doubt = 1 + (step > 0) * misses**2 / seen.variances / _STUDENT_FREEDOM
        seen = seen.widened(_SD_FACTOR * np.sqrt(doubt))
        posterior = (start.given if step == _STEPS - 1 else start.surface_given)(Pins.join([seen, clicked]))
        surface = atlas.surface_at(start.pose.inverse(posterior.mean.vertices))
    progress("Finding the boundary", _STEPS, _STEPS)
    return placed_at(atlas, posterior)


def boundary_pins(fit: Placed, target: Target) -> Pins:
    """What stands for the image in the final posterior. The pins lie on the fit, so they leave it alone."""
    seen = seen_boundary(fit.atlas, target, fit.surface)
    points = fit.surface.positions_at(seen.places)
    squares = seen.variances + dot_rows(seen.targets - points, seen.directions) ** 2
    return replace(seen, targets=points, variances=squares)
