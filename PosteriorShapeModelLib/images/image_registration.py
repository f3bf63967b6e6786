"""Fitting an atlas's modes, the leading part of its residual process and its pose to an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import OptimizeResult, minimize

from ..evidence.protocols import Evidence
from ..gaussian.distribution import runs_of
from ..gaussian.residual import Sites
from ..geometry.arrays import Floats, Mask, dot_rows
from ..geometry.rigid import Rigid, motion_along
from ..geometry.sampling import blurred, contains, interpolation, values_and_gradients, values_at
from ..geometry.surface import Surface
from ..geometry.thinning import spread_subset
from ..geometry.volume import Volume
from ..model.shape_model import Posterior
from .atlas import Atlas
from .clicks import pins_of, pose_sds
from .similarity import Measure, distance_mismatch, mutual_information

FEWEST_VISIBLE = 0.03
"""The share of the band that an image must show."""

_KNOTS = 200
_WAVES = 80
_SAMPLES_FOR_CURVATURE = 2500
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Level:
    """`blur` is a share of the atlas's margin.

    A square of the surface as wide as the margin counts as `weight` independent measurements.
    """

    blur: float
    samples: int
    weight: float
    steps: int


LEVELS = (Level(1 / 3, 2500, 1.7, 20), Level(1 / 6, 5000, 4.3, 20), Level(0, 10_000, 10.7, 20))


@dataclass(frozen=True, eq=False)
class Warp:
    """`coefficients` are standard normal under the prior: the modes', the scaling's, then three for each wave."""

    pose: Rigid
    coefficients: Floats


@dataclass(frozen=True, eq=False)
class _Rows:
    """How n points move: `modes` is n×3×(rank + 1), and `waves` (n×k) serves each coordinate."""

    rest: Floats
    modes: Floats
    waves: Floats

    def at(self, coefficients: Floats) -> Floats:
        of_modes, of_waves = np.split(coefficients.astype(np.float32), [self.modes.shape[2]])
        moves = (self.modes.reshape(-1, len(of_modes)) @ of_modes).reshape(-1, 3)
        return self.rest + moves + self.waves @ of_waves.reshape(-1, 3)

    def pulled_back(self, forces: Floats) -> Floats:
        forces = forces.astype(np.float32)
        return np.append(forces.ravel() @ self.modes.reshape(-1, self.modes.shape[2]), self.waves.T @ forces)

    def along(self, directions: Floats) -> Floats:
        """For the first points, the derivative of each one's position along its direction."""
        count, directions = len(directions), directions.astype(np.float32)
        of_waves = (self.waves[:count, :, None] * directions[:, None]).reshape(count, 3 * self.waves.shape[1])
        return np.hstack([np.einsum("nd,ndr->nr", directions, self.modes[:count]), of_waves])

    def __getitem__(self, chosen: slice | Mask) -> _Rows:
        return _Rows(self.rest[chosen], self.modes[chosen], self.waves[chosen])


class WarpSpace:
    """An atlas with its residual process cut down to its leading eigenfunctions ("waves"), by Nyström's method."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas, self.prior = atlas, atlas.prior
        self._knots = self.prior.vertex_sites[spread_subset(atlas.surface.vertices, _KNOTS)]
        variances, vectors = np.linalg.eigh(self._knots.kernel(self._knots))
        self._weights = (vectors[:, -_WAVES:] / np.sqrt(variances[-_WAVES:])).astype(np.float32)

    def _waves_at(self, sites: Sites) -> Floats:
        runs = runs_of(len(sites.positions), _KNOTS)
        return np.vstack([sites[run].kernel(self._knots, np.float32) @ self._weights for run in runs])

    @cached_property
    def vertices(self) -> _Rows:
        prior, sites = self.prior, self.prior.vertex_sites
        modes = prior.coefficient_sd * prior.vertex_basis, sites.scale_sd * sites.positions[:, :, None]
        return _Rows(prior.mean.vertices, np.concatenate(modes, axis=2, dtype=np.float32), self._waves_at(sites))

    @cached_property
    def band(self) -> _Rows:
        weights, nodes = interpolation(self.atlas.grid, self.atlas.band), slice(self.atlas.vertex_count, None)
        modes = weights @ self.vertices.modes[nodes].reshape(weights.shape[1], -1)
        return _Rows(self.atlas.band, modes.reshape(len(modes), 3, -1), weights @ self.vertices.waves[nodes])

    def surface(self, warp: Warp) -> Surface:
        """In the model's frame."""
        return self.atlas.surface_at(self.vertices[: self.atlas.vertex_count].at(warp.coefficients))

    def mean_at(self, pose: Rigid) -> Warp:
        return Warp(pose, np.zeros(self.prior.rank + 1 + 3 * self._weights.shape[1]))

    def mean_of(self, posterior: Posterior) -> Warp:
        update, probes = posterior.update, posterior.update.observations.probes
        of_waves = self._waves_at(probes.sites).T @ (probes.directions * update.weights[:, None])
        of_modes, growth = update.coefficients / self.prior.coefficient_sd, update.growth / (probes.sites.scale_sd or 1)
        return Warp(posterior.pose, np.concatenate([of_modes, [growth], of_waves.ravel()]))


class Registration:
    """The most probable warp given the clicks and one image, a level at a time.

    `image` holds intensities to compare by mutual information or, with `distances`, a signed distance.
    `watch` is called after each step with the warp and its cost.
    """

    def __init__(self, space: WarpSpace, image: Volume, *, distances: bool = False) -> None:
        self.space, self.image, self.distances = space, image, distances
        self._blurred: dict[Level, tuple[Volume, Floats]] = {}

    def at_level(self, level: Level) -> tuple[Volume, Floats]:
        """The image, and what the atlas expects of it at the band."""
        if level not in self._blurred:
            atlas = self.space.atlas
            blur = max(level.blur * atlas.margin_mm, atlas.mean_image.spacing[0] / 2)
            band = atlas.band[: level.samples]
            if self.distances:
                expected = atlas.surface.signed_distances(band)
            else:
                expected = values_at(blurred(atlas.mean_image, blur), band)
            self._blurred[level] = blurred(self.image, blur), expected
        return self._blurred[level]

    def improve(
        self, start: Warp, level: Level, clicks: Sequence[Evidence], watch: Callable[[Warp, float], None] | None = None
    ) -> Warp:
        problem = _LevelCost(self, start, level, clicks)
        if problem.share < FEWEST_VISIBLE:
            return start
        # Steps are taken where the cost's curvature is about one in every direction.
        root = cholesky(problem.curvature(), check_finite=False)
        steps = solve_triangular(root, np.eye(len(root)), check_finite=False)

        def cost(whitened: Floats) -> tuple[float, Floats]:
            value, gradient = problem.cost(steps @ whitened)
            return value, gradient @ steps

        def stepped(intermediate_result: OptimizeResult) -> None:
            if watch:
                watch(problem.warp(steps @ intermediate_result.x), float(intermediate_result.fun))

        options = {"maxiter": level.steps, "maxfun": 2 * level.steps, "ftol": _LEAST_GAIN}
        found = minimize(cost, np.zeros(len(root)), jac=True, method="L-BFGS-B", callback=stepped, options=options)
        return problem.warp(steps @ found.x)


class _LevelCost:
    """One level's negative log posterior, as a function of the change from `start`: six of pose, then coefficients."""

    def __init__(self, registration: Registration, start: Warp, level: Level, clicks: Sequence[Evidence]) -> None:
        space, self.start = registration.space, start
        self.image, expected = registration.at_level(level)
        self.centre, self.pose_sds = space.prior.mean.centroid, pose_sds(space.prior)
        band = space.band[: level.samples]
        points = start.pose(band.at(start.coefficients))
        seen = contains(self.image, points)
        self.share = seen.mean()
        self.weight = level.weight * self.share * space.atlas.surface.area / space.atlas.margin_mm**2
        if registration.distances:  # the far outside belongs to the neighbours
            seen &= expected < space.atlas.mean_image.spacing[0]
        self.rows, self.pins = band[seen], pins_of(space.prior, clicks, space.surface(start), start.pose)
        parts = space.vertices.rest, space.vertices.modes, space.vertices.waves
        self.pin_rows = _Rows(*map(self.pins.places.interpolate, parts))
        self.measure: Measure
        if registration.distances:
            self.measure = distance_mismatch(expected[seen], space.atlas.margin_mm / 4)
        elif seen.any():
            self.measure = mutual_information(expected[seen], values_at(self.image, points[seen]))

    def _motion(self, change: Floats) -> Rigid:
        return Rigid.about(self.centre, change[3:6], change[:3])

    def warp(self, change: Floats) -> Warp:
        return Warp(self.start.pose @ self._motion(change), self.start.coefficients + change[6:])

    def cost(self, change: Floats) -> tuple[float, Floats]:
        motion, coefficients, pins = self._motion(change), self.start.coefficients + change[6:], self.pins
        points, held = motion(self.rows.at(coefficients)), motion(self.pin_rows.at(coefficients))
        values, slopes = values_and_gradients(self.image, self.start.pose(points))
        mismatch, by_value = self.measure.cost(values)
        misses = dot_rows(held - pins.targets, pins.directions)
        standardised = np.append(change[:6] / self.pose_sds, coefficients)
        total = self.weight * mismatch + (misses @ (misses / pins.variances) + standardised @ standardised) / 2
        gradient = np.append(change[:6] / self.pose_sds**2, coefficients)
        for rows, at, forces in (
            (self.rows, points, (self.weight * by_value)[:, None] * slopes @ self.start.pose.rotation),
            (self.pin_rows, held, (misses / pins.variances)[:, None] * pins.directions),
        ):
            moments = (at - self.centre - change[:3]).T @ forces
            torque = (moments - moments.T)[[1, 2, 0], [2, 0, 1]]
            gradient += np.concatenate(
                [forces.sum(axis=0), _by_turn(change[3:6], torque), rows.pulled_back(forces @ motion.rotation)]
            )
        return float(total), gradient

    def curvature(self) -> Floats:
        """Gauss and Newton's estimate at the start."""
        some = self.rows[:_SAMPLES_FOR_CURVATURE]
        slopes = values_and_gradients(self.image, self.start.pose(some.at(self.start.coefficients)))[1]
        total = np.diag(np.append(self.pose_sds**-2, np.ones(len(self.start.coefficients))))
        for rows, directions in (
            (some, slopes @ self.start.pose.rotation * np.sqrt(self.weight * self.measure.curvature / len(slopes))),
            (self.pin_rows, self.pins.directions / np.sqrt(self.pins.variances)[:, None]),
        ):
            motions = motion_along(rows.at(self.start.coefficients) - self.centre, directions)
            design = np.hstack([motions, rows.along(directions)])
            total += design.T @ design
        return total


def _by_turn(turn: Floats, torque: Floats) -> Floats:
    """A cost's derivative by a rotation vector, from its derivative by a further small turn."""
    angle, across = max(float(np.linalg.norm(turn)), 1e-4), np.cross(turn, torque)
    return (
        torque - (1 - np.cos(angle)) / angle**2 * across + (angle - np.sin(angle)) / angle**3 * np.cross(turn, across)
    )
