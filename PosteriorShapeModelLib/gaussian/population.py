"""A Gaussian that has seen no patient."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import InputError
from ..geometry.arrays import Floats, Integers, read_only
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid
from ..geometry.surface import Surface
from .description import Description
from .distribution import Gaussian, runs_of
from .linear import Factors, Probes
from .residual import ResidualProcess, Sites
from .variables import Estimate, VariableModel

_POSE_PRIOR_RADIANS = 100.0


@dataclass(frozen=True, eq=False, repr=False)
class Population(Gaussian):
    """`basis` must have orthogonal columns in falling order; `from_factor` takes any other.

    The basis keeps its precision (single or double), and per-vertex results are computed in it.
    noise_sd: ρ of probabilistic PCA in mm. It is the white noise unless there is a `residual`.
    scores: n×rank, the training shapes' coefficients.
    departure_count: the last columns, which `around` added.
    narrowed_from: the population's mean, if this is of one person whose other side is known.
    """

    mean: Surface = field()
    basis: Floats = field()
    _: KW_ONLY
    noise_sd: float = 0.0
    residual: ResidualProcess | None = None
    scores: Floats | None = None
    variables: VariableModel | None = None
    description: Description = field(default_factory=Description)
    departure_count: int = 0
    narrowed_from: Surface | None = None

    def __post_init__(self) -> None:
        if self.basis.ndim != 2 or len(self.basis) != self.mean.vertices.size:
            raise InputError(
                f"the basis has shape {self.basis.shape}, but the mean has {self.mean.vertices.size} coordinates."
            )
        object.__setattr__(self, "basis", read_only(np.ascontiguousarray(self.basis).view()))

    @classmethod
    def from_factor(
        cls,
        mean: Surface,
        factor: Floats,
        *,
        noise_sd: float = 0.0,
        scores: Floats | None = None,
        description: Description | None = None,
    ) -> Self:
        """The model with covariance factor·factorᵀ (3N×k), whose columns may be in any state."""
        raw = cls(mean, factor, noise_sd=noise_sd, scores=scores, description=description or Description())
        return raw._orthogonalised()

    @classmethod
    def of_shapes(cls, shapes: ArrayLike, triangles: ArrayLike, dtype: DTypeLike = np.float64) -> Self:
        """The PCA of n×N×3 aligned shapes in correspondence, with divisor n, no noise and a basis of `dtype`."""
        stack = np.asarray(shapes, dtype=np.float64)
        if stack.ndim != 3 or stack.shape[2] != 3 or not len(stack):
            raise InputError(f"shapes must be an array of n×N×3 numbers, not of shape {stack.shape}.")
        mean = Surface(stack.mean(axis=0), triangles)
        count = len(stack)
        factor = np.empty((mean.vertices.size, count), dtype)
        for index, shape in enumerate(stack):
            factor[:, index] = (shape - mean.vertices).ravel() / np.sqrt(count)
        return cls.from_factor(mean, factor, scores=np.sqrt(count) * np.eye(count))

    def with_white_noise(self, noise_sd: float) -> Self:
        """The maximum-likelihood basis beside white noise: each mode gives up the noise's share."""
        kept = self.variances > noise_sd**2
        shrink = np.sqrt(1 - noise_sd**2 / self.variances[kept])
        return replace(
            self,
            basis=self.basis[:, kept] * shrink.astype(self.basis.dtype),
            scores=None if self.scores is None else self.scores[:, kept] / shrink,
            noise_sd=noise_sd,
        )

    def _orthogonalised(self) -> Self:
        turn = principal_turn(self.basis)
        return self.turned(self.basis @ turn.astype(self.basis.dtype), turn)

    def turned(self, basis: Floats, turn: Floats) -> Self:
        """With coefficients α·turn in place of α."""
        scores = None if self.scores is None else self.scores @ turn
        return replace(self, basis=basis, scores=scores, variables=self.variables and self.variables.turned(turn))

    @property
    def is_narrowed(self) -> bool:
        return self.narrowed_from is not None

    @property
    def white_sd(self) -> float:
        return self.noise_sd if self.residual is None else self.residual.white_sd_mm

    @property
    def coefficient_sd(self) -> float:
        return 1.0 if self.residual is None else self.residual.coefficient_sd

    @property
    def extent(self) -> float:
        """The unit of tolerances along the surface. Unlike the size, it suits long and round objects alike."""
        return float(np.sqrt(self.description.uncropped_area_mm2 or self.mean.area)) or 2 * self.mean.size

    @property
    def pose_scales(self) -> Floats:
        """The wide prior's SD for the three shifts and the three turns about the mean's centroid."""
        return _POSE_PRIOR_RADIANS * np.repeat([self.mean.size, 1.0], 3)

    def around(
        self, centre: Surface | None, departures: Floats | None = None, narrowed: ResidualProcess | None = None
    ) -> Self:
        """For fitting one patient: the covariance around another shape, and with further modes (3N×k) at its end.

        `narrowed` takes the place of the residual process, and so scales the modes too.
        """
        model = self
        if centre is not None:
            variables = self.variables and self.variables.around(self.coefficients(centre))
            model = replace(self, mean=centre, variables=variables)
        if narrowed is not None:
            model = replace(model, residual=narrowed, narrowed_from=self.mean)
        if departures is None:
            return model
        # Variables were learnt from whole shapes, so they follow a departure as far as the modes can.
        turn = np.hstack([np.eye(self.rank), self.basis.T @ departures / self.variances[:, None]])
        variables = model.variables and replace(model.variables, loadings=model.variables.loadings @ turn)
        basis = np.hstack([self.basis, departures], dtype=self.basis.dtype)
        return replace(model, basis=basis, scores=None, variables=variables, departure_count=departures.shape[1])

    @property
    def training_shapes(self) -> Floats:
        """n×N×3, aligned as they were for the PCA."""
        if self.scores is None:
            raise InputError("the model does not hold the scores of its training shapes.")
        offsets = self.scores.astype(self.basis.dtype) @ self.basis.T
        return self.mean.vertices + offsets.reshape(len(offsets), -1, 3)

    @cached_property
    def vertex_sites(self) -> Sites:
        if self.residual is None:
            return Sites(self.mean.vertices, np.zeros((len(self.mean.vertices), 0)), np.zeros(0))
        return self.residual.sites_on(self.mean.vertices)

    @cached_property
    def coefficients_of_growth(self) -> Floats:
        """What the residual's scaling adds to a shape's coefficients, for each unit of growth.

        Variables were learnt from whole shapes, so they follow a scaling as they do the modes.
        """
        offsets = self.vertex_sites.positions - self.vertex_sites.positions.mean(axis=0)
        return self.coefficients(self.mean.vertices + offsets) * (
            np.arange(self.rank) < self.rank - self.departure_count
        )

    @property
    def vertex_basis(self) -> Floats:
        """The basis as N×3×rank."""
        return self.basis.reshape(len(self.mean.vertices), 3, self.rank)

    @cached_property
    def _region_surfaces(self) -> dict[str, Surface]:
        return {}

    def surface_of(self, region: str) -> Surface:
        """A named region of the mean. It is kept, with its search tree."""
        if region not in self._region_surfaces:
            self._region_surfaces[region] = self.mean.subset(self.vertices_of(region))
        return self._region_surfaces[region]

    def probes(self, where: Places | slice | Integers, directions: Floats) -> Probes:
        """Displacements along the directions, with no pose. Those of places are in double precision."""
        all_sites = self.vertex_sites
        if isinstance(where, Places):
            sites = replace(
                all_sites,
                positions=where.interpolate(all_sites.positions),
                amplitudes=where.interpolate(all_sites.amplitudes),
            )
            rows = where.interpolate(self.vertex_basis)
        else:
            sites, rows = all_sites[where], self.vertex_basis[where]
        loadings = np.einsum("nd,ndr->nr", directions.astype(rows.dtype), rows)
        return Probes(sites, directions, loadings, np.zeros((len(directions), 0)))

    def _respond(self, where: Places | slice, directions: Floats) -> tuple[Probes, Factors]:
        probes = self.probes(where, directions)
        return probes, [(self.coefficient_sd**2, probes.loadings), (1.0, probes.growth[:, None])]

    @property
    def _numbers_per_vertex(self) -> int:
        return self.rank

    def _sample_smooth(self, rng: np.random.Generator) -> Floats:
        sites = self.vertex_sites
        growth = sites.positions * rng.normal(0, sites.scale_sd)
        return self.displacement(rng.normal(0, self.coefficient_sd, self.rank)) + growth + sites.sample(rng)

    def with_description(self, **changes: Any) -> Self:
        return replace(self, description=replace(self.description, **changes))

    def marginal(self, region: str | ArrayLike) -> Self:
        kept = self.vertices_of(region)
        description = replace(self.description, uncropped_area_mm2=self.extent**2)
        return replace(
            self,
            mean=self.mean.subset(kept),
            basis=self.vertex_basis[kept].reshape(3 * len(kept), self.rank),
            residual=self.residual and self.residual.restricted_to(kept),
            description=description.restricted_to(kept, len(self.mean.vertices)),
        )._orthogonalised()

    def estimate(self, name: str, shape: Surface | None = None) -> Estimate:
        variables = self.need_variables()
        if shape is None:
            of_scaling = self.vertex_sites.scale_sd * self.coefficients_of_growth
            root = np.column_stack([self.coefficient_sd * np.eye(self.rank), of_scaling])
            return variables.estimate(name, np.zeros(self.rank), root)
        vertices = self.mean.vertices + self._offset(shape).reshape(-1, 3)
        sides = (fit_rigid(vertices, self.mean.vertices, mirror=side)(vertices) for side in (False, True))
        aligned = min(sides, key=lambda moved: ((moved - self.mean.vertices) ** 2).sum())
        return variables.estimate(name, self.coefficients(aligned), np.zeros((self.rank, 0)))

    def transformed(self, motion: Rigid) -> Self:
        """The same model in another frame, or mirrored to the other side."""
        basis = (motion.rotation.astype(self.basis.dtype) @ self.vertex_basis).reshape(self.basis.shape)
        description = self.description.mirrored() if motion.mirrored else self.description
        residual = self.residual and replace(self.residual, scale_centre=motion(self.residual.scale_centre))
        return replace(
            self, mean=self.mean.transformed(motion), basis=basis, residual=residual, description=description
        )


def principal_turn(factor: Floats) -> Floats:
    """The k×r turn that makes a factor's columns orthogonal and falling, without the empty ones."""
    gram = np.zeros((factor.shape[1], factor.shape[1]))
    for run in runs_of(len(factor), factor.shape[1]):
        rows = factor[run].astype(np.float64)
        gram += rows.T @ rows
    variances, turn = np.linalg.eigh(gram)
    floor = variances.max(initial=0) * max(1e-13, 100 * float(np.finfo(factor.dtype).eps) ** 2)
    turn = turn[:, variances > floor][:, ::-1]
    return with_fixed_signs(turn)


def with_fixed_signs(columns: Floats, by: Floats | None = None) -> Floats:
    """Eigenvectors have no sign of their own: make the largest entry of each column (of `by`) positive."""
    by = columns if by is None else by
    if not by.size:
        return columns
    return columns * np.where(by[np.abs(by).argmax(axis=0), np.arange(by.shape[1])] < 0, -1, 1)
