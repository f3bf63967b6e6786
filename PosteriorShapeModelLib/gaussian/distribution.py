"""What every Gaussian over a surface can do, be it a population or one patient."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, as_points, dot_rows, read_only
from ..geometry.places import Places
from ..geometry.surface import Surface
from .description import Description, Landmark
from .linear import Factors, Probes, covariance_from, variances_from
from .variables import Estimate, VariableModel

_NUMBERS_IN_A_BATCH = 150_000  # a batch's temporaries stay in the processor's cache


class Gaussian(ABC):
    """A Gaussian over the vertices of a surface: mean + basis·α + residual, with α standard normal.

    Models never change. `basis` is 3N×rank, with orthogonal columns in falling order of length;
    each column is one standard deviation of its mode, as x₀ y₀ z₀ x₁ …
    """

    if TYPE_CHECKING:  # fields of a prior, computed on demand by a posterior

        @property
        def mean(self) -> Surface: ...
        @property
        def basis(self) -> Floats: ...
        @property
        def noise_sd(self) -> float: ...
        @property
        def description(self) -> Description: ...
        @property
        def variables(self) -> VariableModel | None: ...

    @property
    @abstractmethod
    def white_sd(self) -> float:
        """The SD in mm of the part of each coordinate that no neighbour tells anything about."""

    @abstractmethod
    def _respond(self, where: Places | slice, directions: Floats) -> tuple[Probes, Factors]:
        """Probes of places, or of a run of vertices, along directions in this model's frame."""

    @property
    @abstractmethod
    def _numbers_per_vertex(self) -> int: ...

    @abstractmethod
    def _sample_smooth(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def with_description(self, **changes: Any) -> Self:
        """A copy with other values in fields of `description`, such as `name` or `side`."""

    @abstractmethod
    def marginal(self, region: str | ArrayLike) -> Self:
        """The model of a part: a named region, a mask or vertex numbers."""

    @abstractmethod
    def estimate(self, name: str, shape: Surface | None = None) -> Estimate:
        """A patient variable, from what the model knows or from a shape in correspondence."""

    def need_variables(self) -> VariableModel:
        if self.variables is None:
            raise InputError("the model was built without patient variables.")
        return self.variables

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def calibrated(self) -> bool:
        return self.description.calibration is not None

    @cached_property
    def variances(self) -> Floats:
        """Each mode's variance in mm², summed over the vertices."""
        return read_only(np.einsum("pr,pr->r", self.basis, self.basis, dtype=np.float64))

    @cached_property
    def normal_sd(self) -> Floats:
        """N: the standard deviation in mm of each vertex along the mean's normal; with no triangle, over all axes."""
        return read_only(np.sqrt(self._smooth_normal_variances() + self.white_sd**2))

    def _smooth_normal_variances(self) -> Floats:
        parts = []
        for run in self._runs():
            normals = self.mean.normals[run]
            variances = variances_from(*self._respond(run, normals))
            if (loose := dot_rows(normals, normals) == 0).any():
                along_axes = (self._respond(run, np.tile(axis, (len(loose), 1))) for axis in np.eye(3))
                variances[loose] = np.mean([variances_from(*answer)[loose] for answer in along_axes], axis=0)
            parts.append(variances)
        return np.concatenate(parts)

    @cached_property
    def vertex_covariance(self) -> Floats:
        """N×3×3 in mm²."""
        result = np.zeros((len(self.mean.vertices), 3, 3))
        for run in self._runs():
            answers = [self._respond(run, np.tile(axis, (len(result[run]), 1))) for axis in np.eye(3)]
            for along_axes in zip(*(factors for _, factors in answers), strict=True):
                weights, blocks = zip(*along_axes, strict=True)
                stacked = np.stack(blocks, axis=1)
                result[run] += weights[0] * (stacked @ stacked.transpose(0, 2, 1))
            result[run] += (answers[0][0].sites.variances + self.white_sd**2)[:, None, None] * np.eye(3)
        return read_only(result)

    def covariance(self, places: Places, directions: Floats | None = None) -> Floats:
        """The joint covariance of n places: 3n×3n, or n×n along one direction each.

        The white part, `white_sd`² on the diagonal, is left out.
        """
        if directions is None:
            places, directions = (
                places[np.repeat(np.arange(len(places)), 3)],
                np.tile(np.eye(3), (len(places), 1)),
            )
        answer = self._respond(places, directions)
        return covariance_from(*answer, *answer).astype(np.float64)

    def cross_covariance(self, first: Places, along_first: Floats, second: Places, along_second: Floats) -> Floats:
        """The covariance of displacements at two sets of places, each along its direction."""
        return covariance_from(*self._respond(first, along_first), *self._respond(second, along_second))

    def modes_across(self, vertices: Integers, count: int) -> Floats:
        """N×3×count: the main modes of the whole covariance along these vertices' normals, and how all else follows."""
        sites = self._respond(Places.at_vertices(vertices), self.mean.normals[vertices])
        variances, vectors = (part[..., ::-1][..., :count] for part in np.linalg.eigh(covariance_from(*sites, *sites)))
        weights = vectors / np.sqrt(np.maximum(variances, 1e-9 * variances[0]))
        modes = np.empty((self._vertex_count, 3, len(variances)))
        for run in self._runs():
            for index, axis in enumerate(np.eye(3)):
                along = self._respond(run, np.tile(axis, (run.stop - run.start, 1)))
                modes[run, index] = covariance_from(*along, *sites) @ weights
        return modes

    def _runs(self) -> Iterator[slice]:
        return runs_of(self._vertex_count, self._numbers_per_vertex)

    @property
    def _vertex_count(self) -> int:
        return len(self.mean.vertices)

    def displacement(self, coefficients: ArrayLike) -> Floats:
        """N×3 from the mean, for coefficients in standard deviations; missing ones are zero."""
        values = np.atleast_1d(np.asarray(coefficients, dtype=self.basis.dtype))
        if values.ndim != 1 or len(values) > self.rank or not np.isfinite(values).all():
            raise InputError(f"coefficients must be a list of at most {self.rank} finite numbers.")
        return (self.basis[:, : len(values)] @ values).reshape(-1, 3)

    def instance(self, coefficients: ArrayLike) -> Surface:
        return self.mean.displaced(self.displacement(coefficients))

    def mode(self, index: int, deviations: float) -> Surface:
        """The surface at `deviations` standard deviations along a mode, counted from 0."""
        if not 0 <= index < self.rank:
            raise InputError(f"there is no mode {index}: the model has {self.rank}, counted from 0.")
        return self.instance(np.append(np.zeros(index), deviations))

    def sample(self, rng: np.random.Generator) -> Surface:
        """A random shape with the model's whole covariance, residual and pose included."""
        smooth = self._sample_smooth(rng)
        return self.mean.displaced(smooth + rng.normal(0, self.white_sd, smooth.shape))

    def coefficients(self, shape: Surface | ArrayLike) -> Floats:
        """Of a shape in correspondence and in the model's frame: those of the closest instance."""
        return (self._offset(shape).astype(self.basis.dtype) @ self.basis) / self.variances

    def project(self, shape: Surface | ArrayLike) -> Surface:
        return self.instance(self.coefficients(shape))

    def log_density(self, shape: Surface | ArrayLike) -> float:
        """Under probabilistic PCA, N(mean, basis·basisᵀ + noise_sd²·I): distance from the span counts."""
        if self.noise_sd <= 0:
            raise InputError("the model has no noise outside its modes, so it has no density; calibrate it first.")
        offset, coefficients, noise = self._offset(shape), self.coefficients(shape), self.noise_sd**2
        outside = offset - self.displacement(coefficients).ravel()
        distance = outside @ outside / noise + (coefficients**2 * self.variances / (self.variances + noise)).sum()
        log_determinant = np.log(self.variances + noise).sum() + (len(offset) - self.rank) * np.log(noise)
        return float(-(distance + log_determinant + len(offset) * np.log(2 * np.pi)) / 2)

    def _offset(self, shape: Surface | ArrayLike) -> Floats:
        vertices = shape.vertices if isinstance(shape, Surface) else as_points(shape, "the vertices")
        if vertices.shape != self.mean.vertices.shape:
            raise InputError(
                f"the shape has {len(vertices)} vertices and the model {len(self.mean.vertices)}, "
                "so they are not in correspondence."
            )
        return (vertices - self.mean.vertices).ravel()

    @property
    def landmarks(self) -> dict[str, Floats]:
        """Where each named landmark lies on the mean."""
        return {name: self.mean.positions_at(mark.place)[0] for name, mark in self.description.landmarks.items()}

    @property
    def regions(self) -> dict[str, Integers]:
        """The vertex numbers of each named region."""
        return dict(self.description.regions)

    def vertices_of(self, region: str | ArrayLike) -> Integers:
        """The sorted vertex numbers of a named region, a mask or a list of numbers."""
        if isinstance(region, str):
            if region not in self.description.regions:
                known = ", ".join(self.description.regions) or "none"
                raise InputError(f"the model has no region '{region}'; its regions are: {known}.")
            return self.description.regions[region]
        chosen, count = np.asarray(region), self._vertex_count
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if not chosen.size:
            raise InputError("the region holds no vertex of the model.")
        if chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= count:
            raise InputError(f"a region must be a name, a mask or numbers of the model's {count} vertices.")
        return np.unique(chosen).astype(np.int64)

    def with_landmark(self, name: str, position: ArrayLike) -> Self:
        """A copy with a named landmark at the mean's closest place to `position`."""
        landmark = Landmark(self.mean.closest(as_points(position, "the position")).places)
        return self.with_description(landmarks={**self.description.landmarks, name: landmark})

    def with_region(self, name: str, region: ArrayLike) -> Self:
        return self.with_description(regions={**self.description.regions, name: self.vertices_of(region)})


def runs_of(count: int, numbers_each: int) -> Iterator[slice]:
    step = max(256, _NUMBERS_IN_A_BATCH // max(numbers_each, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
