"""The two models that users hold. Conditioning either gives a posterior, which is a model again."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike

import numpy as np

from ..errors import InputError
from ..evidence.protocols import Evidence
from ..fitting.classic import classic_fit
from ..fitting.fit import Fitted
from ..fitting.overlay import Overlay, overlays_of
from ..fitting.pipeline import fitted_to
from ..fitting.problem import Problem, Settings, in_order
from ..fitting.search import search
from ..gaussian.distribution import Gaussian
from ..gaussian.population import Population
from ..geometry.rigid import Rigid, motion_basis


class ShapeModel(Gaussian):
    """What a prior and a posterior share."""

    def condition(
        self,
        *evidence: Evidence,
        pose: Rigid | None = None,
        fixed_pose: bool = False,
        mirror: bool | None = None,
        robust: bool = True,
        classic: bool = False,
    ) -> Posterior:
        """The model given the evidence, in the patient's frame.

        pose: where to start (model to patient); without it, landmarks give the start, or points search for it.
        fixed_pose: take `pose`, or the model's own frame, as exact.
        mirror: whether the patient's side is the other one; None lets the evidence decide.
        robust: set stray points aside, and widen noise that the points contradict.
        classic: the published posterior of Albrecht et al., in place of the calibrated one.
        """
        return self._conditioned(evidence, Settings(pose, fixed_pose, mirror, robust), classic)

    @abstractmethod
    def _conditioned(self, evidence: tuple[Evidence, ...], settings: Settings, classic: bool) -> Posterior: ...

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model in statismo's HDF5 layout; `load_model` gives it back whole."""
        from ..files.models import save_model  # the one import against the order of the folders

        save_model(self, path)

    def _as_prior(self) -> Prior:
        return Prior(self.mean, self.basis, noise_sd=self.noise_sd, description=self.description)

    def truncate(self, modes: int) -> Prior:
        """Only the first modes. The uncertainty loses the others, so it no longer counts as calibrated."""
        if not 0 <= modes <= self.rank:
            raise InputError(f"cannot keep {modes} modes of {self.rank}.")
        if (prior := self._as_prior()) is self and modes == self.rank:
            return prior
        return prior.turned(self.basis[:, :modes], np.eye(self.rank, modes)).with_description(calibration=None)

    def shape_only(self) -> Prior:
        """The modes with their rigid motion taken out, to look at shape alone."""
        motions = np.linalg.qr(motion_basis(self.mean.vertices - self.mean.centroid))[0].astype(self.basis.dtype)
        factor = self.basis - motions @ (motions.T @ self.basis)
        description = replace(self.description, calibration=None)
        return Prior.from_factor(self.mean, factor, noise_sd=self.noise_sd, description=description)


@dataclass(frozen=True, eq=False, repr=False)
class Prior(Population, ShapeModel):
    """A model that has seen no patient."""

    def __repr__(self) -> str:
        return f"Prior({len(self.mean.vertices)} vertices, {self.rank} modes, calibrated={self.calibrated})"

    def _as_prior(self) -> Prior:
        return self

    def _conditioned(self, evidence: tuple[Evidence, ...], settings: Settings, classic: bool) -> Posterior:
        problem = Problem.of(self, evidence, settings)
        return Posterior.of(classic_fit(search(problem)) if classic else fitted_to(problem))


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fitted, ShapeModel):
    """A model given evidence, in the patient's frame. Made by `condition`."""

    prior: Prior

    def __repr__(self) -> str:
        given = ", ".join(f"{kind}: {len(r.points)}" for kind, r in self.fit.residuals.items())
        return f"Posterior({self._vertex_count} vertices, calibrated={self.calibrated}, given {given or 'no points'})"

    @cached_property
    def overlays(self) -> tuple[Overlay, ...]:
        """Its outline and 95 % band on each of its radiographs, in the order given."""
        return overlays_of(self)

    @classmethod
    def of(cls, fitted: Fitted) -> Posterior:
        return cls(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})

    def _conditioned(self, evidence: tuple[Evidence, ...], settings: Settings, classic: bool) -> Posterior:
        """The earlier evidence is weighed again with the new, so two steps give what one would."""
        if classic and not self.fit.classic:
            raise InputError("the classic posterior starts from a model without evidence, not from a posterior.")
        before, pose = self._settings_for((*self.evidence, *evidence)), settings.pose
        settings = Settings(
            pose or (self.pose if settings.fixed_pose else before.pose),
            settings.fixed_pose or before.fixed_pose,
            before.mirror if settings.mirror is None else settings.mirror,
            settings.robust and before.robust,
        )
        problem = Problem.of(self.prior, (*self.evidence, *self._for_prior(evidence)), settings, self.centre)
        afresh = pose is not None or settings.mirror not in (None, self.mirrored)
        return self._like_this(fitted_to(problem, self, afresh=afresh))

    def with_evidence(self, *evidence: Evidence) -> Posterior:
        """The prior given this evidence instead, starting from here: for points that move, come and go."""
        evidence, settings = self._for_prior(evidence), self._settings_for(evidence)
        if self.centre and self.evidence[0].source not in (item.source for item in evidence):
            # The image is gone, and with it what it showed of this patient.
            return self._like_this(fitted_to(Problem.of(self.prior, evidence, settings)))
        return self._like_this(fitted_to(Problem.of(self.prior, evidence, settings, self.centre), self))

    def _settings_for(self, evidence: tuple[Evidence, ...]) -> Settings:
        """A given pose is of the frame that came first then."""
        frames = in_order(getattr(item, "frame", None) for item in evidence)
        is_same = not frames or frames[0] == next(iter(self.poses)) or not self.fit.residuals
        return self.settings if is_same else replace(self.settings, pose=None, fixed_pose=False)

    def _for_prior(self, evidence: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
        return evidence if self.window is None else tuple(item.renumbered(self.window) for item in evidence)

    def _like_this(self, fitted: Fitted) -> Posterior:
        result = Posterior.of(fitted)
        return replace(result, window=self.window, fit=replace(result.fit, classic=self.fit.classic))
