"""A population given observations. It shares the population's basis and computes only what is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats, Integers, dot_rows, read_only, unit_rows
from ..geometry.places import Places
from ..geometry.rigid import Rigid, motion_along
from ..geometry.surface import Surface
from .current_shape import UNPLACED, CurrentShape
from .description import Description
from .distribution import Gaussian, runs_of
from .linear import Factors, Probes, Update, variances_from
from .net_motion import NetMotion
from .population import Population, principal_turn, with_fixed_signs
from .residual import Sites
from .variables import Estimate, VariableModel
from .widening import Widened

_SLIDES = np.array([-1.2, 1.2])  # in SDs: between the ends of the 50 % and the 95 % interval

_PLAIN_VARIANCES: WeakKeyDictionary[CurrentShape, Floats] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(Gaussian):
    """Its mean, modes and covariances are in the first of the shape's frames.

    prior: the population, with nothing of this patient in it.
    window: after `marginal`, the prior's vertices that remain.
    """

    prior: Population
    shape: CurrentShape
    _: KW_ONLY
    widened: Widened = Widened()
    window: Integers | None = None

    @property
    def update(self) -> Update:
        return self.shape.solved

    @property
    def pose(self) -> Rigid:
        """From the prior's frame to the patient's; it mirrors if the sides differ."""
        return self.shape.pose

    @property
    def poses(self) -> Mapping[str, Rigid]:
        return self.shape.poses

    def pose_root(self, frame: str) -> Floats:
        """That of the shape, widened."""
        root, errors = self.shape.pose_root(frame), self.widened.row_errors
        slips = [] if errors is None else [root @ self.update.root_response(errors)]
        return np.hstack([self.widened.inflation * root, *slips])

    @property
    def centre(self) -> Surface | None:
        """The shape that the prior's covariance was put around, if that is not the prior's mean."""
        model = self.shape.model
        return None if model.mean is self.prior.mean or model.is_narrowed else model.mean

    @property
    def departures(self) -> Floats | None:
        """The modes that this patient's fit had besides the prior's."""
        return self.shape.model.basis[:, self.prior.rank :] if self.shape.model.departure_count else None

    @property
    def mirrored(self) -> bool:
        return self.pose.mirrored

    @property
    def noise_sd(self) -> float:
        return self.prior.noise_sd

    @property
    def white_sd(self) -> float:
        return self.shape.model.white_sd

    @property
    def variables(self) -> VariableModel | None:
        return self.prior.variables

    @cached_property
    def description(self) -> Description:
        description = self.prior.description.mirrored() if self.mirrored else self.prior.description
        if self.window is None:
            return description
        return description.restricted_to(self.window, len(self.prior.mean.vertices))

    @cached_property
    def mean(self) -> Surface:
        return self.shape.surface if self.window is None else self.shape.surface.subset(self.window)

    @property
    def _vertex_count(self) -> int:
        return len(self.prior.mean.vertices if self.window is None else self.window)

    @property
    def _numbers_per_vertex(self) -> int:
        return self.shape.numbers_per_vertex

    def _in_prior(self, where: Places | slice) -> Places | slice | Integers:
        if self.window is None:
            return where
        return where.renumbered(self.window) if isinstance(where, Places) else self.window[where]

    def _probe(self, where: Places | slice, directions: Floats) -> tuple[Probes, Floats | None]:
        shape, at, directions = self.shape, self._in_prior(where), directions @ self.pose.rotation
        probes, kernel = shape.model.probes(at, directions), None
        if not isinstance(at, Places) and self.update.has_residual:
            kernel = shape.kernel_at(at)
        motions = np.zeros((len(directions), len(self.update.motion)))
        if shape.has_free_pose(next(iter(shape.poses))):
            levers = _values_at(shape.vertices, at) - shape.model.mean.centroid
            motions[:, :6] = motion_along(levers, directions) * shape.model.pose_scales
        return replace(probes, motions=motions), kernel

    def sd_in(self, frame: str, places: Places, directions: Floats) -> Floats:
        """As that frame sees the prior's places, along directions in the model's frame."""
        shape, model = self.shape, self.shape.model
        motions = np.zeros((len(places), len(self.update.motion)))
        if shape.has_free_pose(frame):
            own = motion_along(places.interpolate(shape.vertices) - model.mean.centroid, directions) * model.pose_scales
            motions[:, 6 * (list(shape.poses).index(frame) - len(shape.poses)) :][:, :6] = own
        probes = replace(model.probes(places, directions), motions=motions)
        extra = None if self.widened.extra_sd is None else places.interpolate(self.widened.extra_sd)
        return np.sqrt(variances_from(*self._widened(probes, None, extra)) + self.white_sd**2)

    @cached_property
    def normal_sd(self) -> Floats:
        """A surface that slides far along a ray leaves its own outline behind, and brings its far wall nearer."""
        if self.widened.source is None or not len(self.mean.triangles):
            return super().normal_sd
        mean = self.mean
        rays = unit_rows(mean.vertices - self.widened.source)
        beside, along = (
            np.concatenate([variances_from(*self._respond(run, own[run])) for run in self._runs()])
            for own in (mean.normals - dot_rows(mean.normals, rays)[:, None] * rays, rays)
        )
        slides = _SLIDES[:, None, None] * np.sqrt(along)[:, None] * rays
        gaps = mean.closest(mean.vertices + slides, 1).distances.reshape(len(_SLIDES), -1)
        return read_only(np.sqrt(beside + (gaps**2).sum(axis=0) / (_SLIDES @ _SLIDES) + self.white_sd**2))

    @cached_property
    def _net_motion(self) -> NetMotion | None:
        """In a frame that is not placed, the uncertainty is that of the shape alone, where the evidence holds it."""
        if not next(iter(self.poses)).startswith(UNPLACED):
            return None
        probes, sites = self.update.observations.probes, self.shape.model.vertex_sites.positions
        own, held = sites if self.window is None else sites[self.window], probes.directions.any(axis=1)
        return NetMotion(self.mean, own, probes.sites.positions[held], self._respond_with_pose)

    def _without_net_motion(self, fields: Floats) -> Floats:
        return fields if self._net_motion is None else self._net_motion.removed(fields)

    def _respond(self, where: Places | slice, directions: Floats) -> tuple[Probes, Factors]:
        probes, factors = self._respond_with_pose(where, directions)
        if net := self._net_motion:
            factors = net.taken_from(probes, factors, _values_at(self.mean.vertices, where), directions)
        return probes, factors

    def _respond_with_pose(self, where: Places | slice, directions: Floats) -> tuple[Probes, Factors]:
        extra = None if self.widened.extra_sd is None else _values_at(self.widened.extra_sd, self._in_prior(where))
        return self._widened(*self._probe(where, directions), extra)

    def _widened(self, probes: Probes, kernel: Floats | None, extra_sd: Floats | None) -> tuple[Probes, Factors]:
        plain, widened = self.update.factors(probes, kernel), self.widened
        factors, sites = [(widened.inflation**2 * weight, block) for weight, block in plain], probes.sites
        if widened.row_errors is not None:
            factors.append((1.0, self.update.response(plain, widened.row_errors)))
        if widened.inflation != 1:
            sites = replace(sites, amplitudes=widened.inflation * sites.amplitudes)
        if extra_sd is not None:
            sites = sites.with_term(extra_sd, self.prior.mean.size)
        return replace(probes, sites=sites), factors

    def _smooth_normal_variances(self) -> Floats:
        """A fit is widened by its own plain variances, so they are kept with the shape."""
        shape, widened = self.shape, self.widened
        if self.window is not None or widened.row_errors is not None:
            return super()._smooth_normal_variances()
        if shape not in _PLAIN_VARIANCES:
            _PLAIN_VARIANCES[shape] = Gaussian._smooth_normal_variances(Conditional(self.prior, shape))
        extra_sd = 0.0 if widened.extra_sd is None else widened.extra_sd
        return widened.inflation**2 * _PLAIN_VARIANCES[shape] + extra_sd**2

    @cached_property
    def basis(self) -> Floats:
        """What the training modes, the scaling and the pose can still do. Built on first use."""
        width = self.update.coefficient_root.shape[1]
        rows = np.empty((self._vertex_count, 3, width), self.prior.basis.dtype)
        for run in self._runs():
            for index, axis in enumerate(np.eye(3)):
                rows[run, index] = self.update.basis_rows(*self._probe(run, np.tile(axis, (run.stop - run.start, 1))))
        factor = self._without_net_motion(rows).reshape(3 * self._vertex_count, width)
        turn = principal_turn(factor)
        # Signs follow the prior's modes, so that a slider keeps its sense while a landmark moves.
        turn = with_fixed_signs(turn, by=self.update.coefficient_root @ turn)
        return read_only(factor @ (self.widened.inflation * turn).astype(factor.dtype))

    def _sample_smooth(self, rng: np.random.Generator) -> Floats:
        widened, moves = self.widened, self.displacement(rng.standard_normal(self.rank)).astype(np.float64)
        drawn = widened.inflation * self._sample_residual(rng)
        if widened.extra_sd is not None:
            drawn += Sites(
                self.prior.mean.vertices, widened.extra_sd[:, None], np.array([self.prior.mean.size])
            ).sample(rng)
        if widened.row_errors is not None:
            errors = widened.row_errors @ rng.standard_normal((widened.row_errors.shape[1], 1))
            for run, (index, axis) in product(self._runs(), enumerate(np.eye(3))):
                factors = self.update.factors(*self._probe(run, np.tile(axis, (run.stop - run.start, 1))))
                moves[run, index] += self.update.response(factors, errors)[:, 0]
        moves += self.pose.rotate(drawn if self.window is None else drawn[self.window])
        return self._without_net_motion(moves[..., None])[..., 0]

    def _sample_residual(self, rng: np.random.Generator) -> Floats:
        """Draw from the prior's residual and take away what its own observation would have shown."""
        observations, vertices = self.update.observations, self.shape.model.vertex_sites
        observed, count = observations.probes.sites, len(vertices.positions)
        if not self.update.has_residual:
            return np.zeros((count, 3))
        drawn = Sites.join([vertices, observed]).sample(rng)
        values = (drawn[count:] * observations.probes.directions).sum(axis=1)
        weights = self.update.residual_weights_for(values + rng.normal(0, np.sqrt(observations.variances)))
        for run in runs_of(count, self._numbers_per_vertex):
            drawn[run] -= self.update.residual_displacement(self.shape.kernel_at(run), weights)
        return drawn[:count]

    def with_description(self, **changes: Any) -> Self:
        """Only the changes reach the prior: the rest of this description holds for one crop or one fit."""
        description = replace(self.description, **changes)
        description = description.mirrored() if self.mirrored else description
        if (window := self.window) is not None:
            before, inside = self.prior.description, self.description
            landmarks = {name: mark for name, mark in before.landmarks.items() if name not in inside.landmarks}
            landmarks |= {
                name: replace(m, place=m.place.renumbered(window)) for name, m in description.landmarks.items()
            }
            regions = {name: region for name, region in before.regions.items() if name not in inside.regions}
            for name, region in description.regions.items():
                is_unchanged = name in inside.regions and np.array_equal(region, inside.regions[name])
                regions[name] = before.regions[name] if is_unchanged else window[region]
            description = replace(description, landmarks=landmarks, regions=regions)
        return replace(self, prior=self.prior.with_description(**{key: getattr(description, key) for key in changes}))

    def marginal(self, region: str | ArrayLike) -> Self:
        kept = self.vertices_of(region)
        return replace(self, window=kept if self.window is None else self.window[kept])

    @property
    def given_variables(self) -> Mapping[str, float | str]:
        return {}

    def estimate(self, name: str, shape: Surface | None = None) -> Estimate:
        if shape is not None:
            return (self.prior if self.window is None else self.prior.marginal(self.window)).estimate(name, shape)
        update, of_growth = self.update, self.shape.model.coefficients_of_growth
        root = update.coefficient_root + np.outer(of_growth, update.growth_root)
        coefficients = update.coefficients + update.growth * of_growth
        variables = self.shape.model.need_variables()
        slips = [] if self.widened.row_errors is None else [root @ update.root_response(self.widened.row_errors)]
        root = np.hstack([self.widened.inflation * root, *slips])
        return variables.estimate(name, coefficients, root, self.given_variables)


def _values_at(per_vertex: Floats, where: Places | slice | Integers) -> Floats:
    return where.interpolate(per_vertex) if isinstance(where, Places) else per_vertex[where]
