"""A model given evidence. It shares its prior's basis and computes only what is asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..gaussian.description import Description
from ..gaussian.linear import Factors, Probes, Update
from ..gaussian.residual import Sites
from ..gaussian.variables import Estimate, VariableModel, variables_of
from ..geometry.arrays import Floats, Integers, read_only
from ..geometry.places import Places
from ..geometry.rigid import Rigid, motion_along
from ..geometry.surface import Surface
from .evidence import CorrespondingPart, Evidence, Landmarks, given_variables
from .fit import Fit, Settings
from .prior import Prior, principal_turn, with_fixed_signs
from .shape_model import ShapeModel, runs_of

POSE_PRIOR_RADIANS = 100.0
_MOST_KERNEL_VALUES_KEPT = 16_000_000


def pose_scales(prior: Prior) -> Floats:
    """The wide prior's SD for the three shifts and the three turns about the mean's centroid."""
    return POSE_PRIOR_RADIANS * np.repeat([prior.mean.size, 1.0], 3)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ShapeModel):
    """Made by `condition`. Its mean, modes and covariances are in the patient's frame.

    pose: the motion from the prior's frame to the patient's; it mirrors if the sides differ.
    window: after `marginal`, the prior's vertices that remain.
    """

    prior: Prior
    update: Update
    pose: Rigid
    evidence: tuple[Evidence, ...]
    settings: Settings
    fit: Fit
    window: Integers | None = None

    def __repr__(self) -> str:
        given = ", ".join(f"{kind}: {len(r.points)}" for kind, r in self.fit.residuals.items())
        return f"Posterior({self._vertex_count} vertices, calibrated={self.calibrated}, given {given or 'no points'})"

    @property
    def mirrored(self) -> bool:
        return self.pose.mirrored

    @property
    def noise_sd(self) -> float:
        return self.prior.noise_sd

    @property
    def white_sd(self) -> float:
        return self.prior.white_sd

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
        reference = self.prior.mean
        triangles = reference.triangles[:, ::-1] if self.mirrored else reference.triangles
        if self.window is not None:
            return Surface(self.pose(self._unposed), triangles).subset(self.window)
        return Surface(self.pose(self._unposed), triangles)

    @cached_property
    def _unposed(self) -> Floats:
        """The mean at all of the prior's vertices, in the prior's frame."""
        vertices = self.prior.mean.vertices + self.prior.displacement(self.update.coefficients)
        if self.update.has_residual:
            vertices += self.update.growth * self.prior.vertex_sites.positions
            for run in runs_of(len(vertices), self._numbers_per_vertex):
                vertices[run] += self.update.residual_displacement(self._kernel_at(run))
        return vertices

    @cached_property
    def _kept_kernels(self) -> dict[tuple[int, int], Floats]:
        return {}

    def _kernel_at(self, where: slice | Integers) -> Floats:
        """Between vertices and the observed sites. The mean and then the variance need the same runs."""
        key = (where.start, where.stop) if isinstance(where, slice) else None
        if key in self._kept_kernels:
            return self._kept_kernels[key]
        observed = self.update.observations.probes.sites
        kernel = self.prior.vertex_sites.kernel(observed, self.prior.basis.dtype, where)
        if key and len(self.prior.mean.vertices) * kernel.shape[1] <= _MOST_KERNEL_VALUES_KEPT:
            self._kept_kernels[key] = kernel
        return kernel

    @property
    def _vertex_count(self) -> int:
        return len(self.prior.mean.vertices if self.window is None else self.window)

    @property
    def _numbers_per_vertex(self) -> int:
        return self.prior.rank + self.update.has_residual * len(self.update.weights)

    def _in_prior(self, places: Places) -> Places:
        return places if self.window is None else Places(self.window[places.corners], places.weights)

    def _probe(self, where: Places | slice, directions: Floats) -> tuple[Probes, Floats | None]:
        directions = directions @ self.pose.rotation
        kernel = None
        if isinstance(where, Places):
            places = self._in_prior(where)
            probes, positions = self.prior.probes(places, directions), places.interpolate(self._unposed)
        else:
            vertices = where if self.window is None else self.window[where]
            probes, positions = self.prior.probes(vertices, directions), self._unposed[vertices]
            kernel = self._kernel_at(vertices) if self.update.has_residual else None
        if len(self.update.motion):
            motions = motion_along(positions - self.prior.mean.centroid, directions) * pose_scales(self.prior)
            probes = replace(probes, motions=motions)
        return probes, kernel

    def _respond(self, where: Places | slice, directions: Floats) -> tuple[Probes, Factors]:
        probes, kernel = self._probe(where, directions)
        return probes, self.update.factors(probes, kernel)

    @cached_property
    def basis(self) -> Floats:
        """What the training modes, the scaling and the pose can still do. Built on first use."""
        width = self.update.coefficient_root.shape[1]
        rows = np.empty((self._vertex_count, 3, width), self.prior.basis.dtype)
        for run in self._runs():
            for index, axis in enumerate(np.eye(3)):
                rows[run, index] = self.update.basis_rows(*self._probe(run, np.tile(axis, (run.stop - run.start, 1))))
        factor = rows.reshape(3 * self._vertex_count, width)
        turn = principal_turn(factor)
        # Signs follow the prior's modes, so that a slider keeps its sense while a landmark moves.
        turn = with_fixed_signs(turn, by=self.update.coefficient_root @ turn)
        return read_only(factor @ turn.astype(factor.dtype))

    def _sample_smooth(self, rng: np.random.Generator) -> Floats:
        return self.displacement(rng.standard_normal(self.rank)) + self._sample_residual(rng)

    def _sample_residual(self, rng: np.random.Generator) -> Floats:
        """Draw from the prior's residual and take away what its own observation would have shown."""
        if not self.update.has_residual:
            return np.zeros((self._vertex_count, 3))
        observations, vertices = self.update.observations, self.prior.vertex_sites
        observed, count = observations.probes.sites, len(vertices.positions)
        drawn = Sites.join([vertices, observed]).sample(rng)
        values = (drawn[count:] * observations.probes.directions).sum(axis=1)
        weights = self.update.residual_weights_for(values + rng.normal(0, np.sqrt(observations.variances)))
        for run in runs_of(count, self._numbers_per_vertex):
            drawn[run] -= self.update.residual_displacement(self._kernel_at(run), weights)
        return self.pose.rotate(drawn[:count] if self.window is None else drawn[self.window])

    def _described(self, description: Description) -> Self:
        description = description.mirrored() if self.mirrored else description
        if self.window is not None:
            before, window = self.prior.description, self.window
            inside = self.description
            landmarks = {name: mark for name, mark in before.landmarks.items() if name not in inside.landmarks}
            landmarks |= {name: replace(m, place=self._in_prior(m.place)) for name, m in description.landmarks.items()}
            regions = {name: window[region] for name, region in description.regions.items()}
            description = replace(description, landmarks=landmarks, regions=regions)
        return replace(self, prior=replace(self.prior, description=description))

    def condition(
        self,
        *evidence: Evidence,
        pose: Rigid | None = None,
        fixed_pose: bool = False,
        mirror: bool | None = None,
        robust: bool = True,
        classic: bool = False,
    ) -> Posterior:
        """The earlier evidence is weighed again with the new, so two steps give what one would."""
        if classic and not self.fit.classic:
            raise InputError("the classic posterior starts from a model without evidence, not from a posterior.")
        before = self.settings
        settings = Settings(
            (self.pose if fixed_pose else before.pose) if pose is None else pose,
            fixed_pose or before.fixed_pose,
            before.mirror if mirror is None else mirror,
            robust and before.robust,
        )
        start = self if pose is None and settings.mirror in (None, self.mirrored) else None
        return self._solved((*self.evidence, *map(self._for_prior, evidence)), settings, start)

    def with_evidence(self, *evidence: Evidence) -> Posterior:
        """The prior given this evidence instead, starting from here: for points that move, come and go."""
        return self._solved(tuple(map(self._for_prior, evidence)), self.settings, self)

    def _solved(self, evidence: tuple[Evidence, ...], settings: Settings, start: Posterior | None) -> Posterior:
        from .conditioning import condition

        result = condition(self.prior, evidence, settings, start)
        return replace(result, window=self.window, fit=replace(result.fit, classic=self.fit.classic))

    def _for_prior(self, item: Evidence) -> Evidence:
        if self.window is not None and isinstance(item, CorrespondingPart):
            self.vertices_of(item.vertices)
            return CorrespondingPart(self.window[item.vertices], item.points, item.sd, source=item.source)
        if self.window is not None and isinstance(item, Landmarks):
            places = {name: self._in_prior(place) for name, place in item.places.items()}
            return Landmarks(item.positions, item.sd, covariances=item.covariances, places=places, source=item.source)
        return item

    def marginal(self, region: str | ArrayLike) -> Posterior:
        kept = self.vertices_of(region)
        return replace(self, window=kept if self.window is None else self.window[kept])

    def estimate(self, name: str, shape: Surface | None = None) -> Estimate:
        if shape is not None:
            return (self.prior if self.window is None else self.prior.marginal(self.window)).estimate(name, shape)
        given = given_variables(self.evidence)
        update, of_growth = self.update, self.prior.coefficients_of_growth
        root = update.coefficient_root + np.outer(of_growth, update.growth_root)
        return variables_of(self).estimate(name, update.coefficients + update.growth * of_growth, root, given)
