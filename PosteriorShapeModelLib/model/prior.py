"""A model that has seen no patient."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..gaussian.description import Description
from ..gaussian.linear import Factors, Probes
from ..gaussian.residual import ResidualProcess, Sites
from ..gaussian.variables import Estimate, VariableModel, variables_of
from ..geometry.arrays import Floats, Integers, read_only
from ..geometry.places import Places
from ..geometry.rigid import Rigid, fit_rigid, motion_basis
from ..geometry.surface import Surface
from .shape_model import ShapeModel, runs_of

if TYPE_CHECKING:
    from .evidence import Evidence
    from .posterior import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class Prior(ShapeModel):
    """`basis` must have orthogonal columns in falling order; `from_factor` takes any other.

    The basis keeps its precision (single or double), and per-vertex results are computed in it.
    noise_sd: ρ of probabilistic PCA in mm. It is the white noise unless there is a `residual`.
    scores: n×rank, the training shapes' coefficients.
    """

    mean: Surface = field()
    basis: Floats = field()
    _: KW_ONLY
    noise_sd: float = 0.0
    residual: ResidualProcess | None = None
    scores: Floats | None = None
    variables: VariableModel | None = None
    description: Description = field(default_factory=Description)

    def __post_init__(self) -> None:
        if self.basis.ndim != 2 or len(self.basis) != self.mean.vertices.size:
            raise InputError(
                f"the basis has shape {self.basis.shape}, but the mean has {self.mean.vertices.size} coordinates."
            )
        object.__setattr__(self, "basis", read_only(np.ascontiguousarray(self.basis).view()))

    def __repr__(self) -> str:
        return f"Prior({len(self.mean.vertices)} vertices, {self.rank} modes, calibrated={self.calibrated})"

    @classmethod
    def from_factor(
        cls,
        mean: Surface,
        factor: Floats,
        *,
        noise_sd: float = 0.0,
        scores: Floats | None = None,
        description: Description | None = None,
    ) -> Prior:
        """The model with covariance factor·factorᵀ (3N×k), whose columns may be in any state."""
        raw = cls(mean, factor, noise_sd=noise_sd, scores=scores, description=description or Description())
        return raw._orthogonalised()

    def _orthogonalised(self) -> Prior:
        turn = principal_turn(self.basis)
        return self._turned(self.basis @ turn.astype(self.basis.dtype), turn)

    def _turned(self, basis: Floats, turn: Floats) -> Prior:
        """With coefficients α·turn in place of α."""
        scores = None if self.scores is None else self.scores @ turn
        return replace(self, basis=basis, scores=scores, variables=self.variables and self.variables.turned(turn))

    @property
    def white_sd(self) -> float:
        return self.noise_sd if self.residual is None else self.residual.white_sd_mm

    @property
    def coefficient_sd(self) -> float:
        return 1.0 if self.residual is None else self.residual.coefficient_sd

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
        return self.coefficients(self.mean.vertices + offsets)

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

    def _described(self, description: Description) -> Self:
        return replace(self, description=description)

    def condition(
        self,
        *evidence: Evidence,
        pose: Rigid | None = None,
        fixed_pose: bool = False,
        mirror: bool | None = None,
        robust: bool = True,
        classic: bool = False,
    ) -> Posterior:
        from .classic import classic_posterior
        from .conditioning import condition
        from .fit import Settings

        settings = Settings(pose, fixed_pose, mirror, robust)
        return (classic_posterior if classic else condition)(self, evidence, settings)

    def marginal(self, region: str | ArrayLike) -> Prior:
        kept = self.vertices_of(region)
        # Tolerances that follow the object's extent must not shrink with the part.
        description = replace(
            self.description, records={"uncropped_area_mm2": self.mean.area, **self.description.records}
        )
        return replace(
            self,
            mean=self.mean.subset(kept),
            basis=self.vertex_basis[kept].reshape(3 * len(kept), self.rank),
            residual=self.residual and self.residual.restricted_to(kept),
            description=description.restricted_to(kept, len(self.mean.vertices)),
        )._orthogonalised()

    def estimate(self, name: str, shape: Surface | None = None) -> Estimate:
        variables = variables_of(self)
        if shape is None:
            of_scaling = self.vertex_sites.scale_sd * self.coefficients_of_growth
            root = np.column_stack([self.coefficient_sd * np.eye(self.rank), of_scaling])
            return variables.estimate(name, np.zeros(self.rank), root)
        vertices = self.mean.vertices + self._offset(shape).reshape(-1, 3)
        sides = (fit_rigid(vertices, self.mean.vertices, mirror=side)(vertices) for side in (False, True))
        aligned = min(sides, key=lambda moved: ((moved - self.mean.vertices) ** 2).sum())
        return variables.estimate(name, self.coefficients(aligned), np.zeros((self.rank, 0)))

    def transformed(self, motion: Rigid) -> Prior:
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


def _as_prior(model: ShapeModel) -> Prior:
    if isinstance(model, Prior):
        return model
    return Prior(model.mean, model.basis, noise_sd=model.noise_sd, description=model.description)


def truncated(model: ShapeModel, modes: int) -> Prior:
    if not 0 <= modes <= model.rank:
        raise InputError(f"cannot keep {modes} modes of {model.rank}.")
    if modes == model.rank and isinstance(model, Prior):
        return model
    kept = _as_prior(model)._turned(model.basis[:, :modes], np.eye(model.rank, modes))
    return kept.with_description(calibration=None)


def without_rigid_motion(model: ShapeModel) -> Prior:
    motions = np.linalg.qr(motion_basis(model.mean.vertices - model.mean.centroid))[0].astype(model.basis.dtype)
    factor = model.basis - motions @ (motions.T @ model.basis)
    description = replace(model.description, calibration=None)
    return Prior.from_factor(model.mean, factor, noise_sd=model.noise_sd, description=description)
