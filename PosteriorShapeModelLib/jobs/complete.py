"""`psm complete`: from a model file and a patient's files to the output folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import InputError, blaming
from ..files.models import load_model
from ..files.names import FilePath, stem_of
from ..files.points import read_points
from ..model.evidence import Evidence, Landmarks, SurfacePoints, Variables
from ..model.shape_model import ShapeModel
from .outcome import USUAL_FILES, Outcome
from .output_folder import OutputFolder


@dataclass(frozen=True, kw_only=True)
class Case:
    """What is known of one patient. `side` is "left" or "right", or None to let the evidence decide."""

    landmarks: FilePath | None = None
    points: FilePath | None = None
    variables: Mapping[str, float | str] = field(default_factory=dict)
    landmark_sd: float | None = None
    point_sd: float | None = None
    side: str | None = None
    classic: bool = False

    @property
    def files(self) -> dict[str, str]:
        named = {"landmarks": self.landmarks, "points": self.points}
        return {kind: os.fspath(path) for kind, path in named.items() if path is not None}

    @property
    def name(self) -> str:
        return stem_of(next(iter(self.files.values()))) if self.files else "the patient"

    @property
    def settings(self) -> dict[str, object]:
        names = ("landmark_sd", "point_sd", "side", "classic")
        return {"variables": dict(self.variables), **{name: getattr(self, name) for name in names}}

    def evidence(self) -> list[Evidence]:
        evidence: list[Evidence] = []
        if self.landmarks is not None:
            evidence.append(read_landmarks(self.landmarks, self.landmark_sd))
        if self.points is not None:
            evidence.append(
                SurfacePoints(read_points(self.points).points, self.point_sd, source=os.fspath(self.points))
            )
        return [*evidence, Variables(self.variables)] if self.variables else evidence


def read_landmarks(path: FilePath, sd: float | None = None) -> Landmarks:
    """A point file as evidence. A stated `sd` takes the place of any uncertainty in the file."""
    listed = read_points(path)
    with blaming(path):
        covariances = listed.covariances_by_name() if sd is None else None
        return Landmarks(listed.by_name(), sd, covariances=covariances, source=os.fspath(path))


def mirror_for(model: ShapeModel, side: str | None) -> bool | None:
    """Whether the model must be mirrored for a bone of this side; "same" and "other" need no named side."""
    if side in (None, "same", "other"):
        return None if side is None else side == "other"
    if side not in ("left", "right"):
        raise InputError(f"the side must be left, right, same or other, not '{side}'.")
    own = getattr(model, "prior", model).description.side
    if own is None:
        raise InputError(f"the model does not say which side it is, so '{side}' is no help; give 'same' or 'other'.")
    return side != own


def completed(model: ShapeModel, case: Case) -> Outcome:
    evidence = case.evidence()
    if not evidence:
        raise InputError("nothing is known of the patient; give landmarks, points, a surface or a variable.")
    posterior = model.condition(*evidence, mirror=mirror_for(model, case.side), classic=case.classic)
    return Outcome(f"Completed shape of {case.name}", posterior)


def complete_files(model: FilePath, case: Case, folder: FilePath, *, only: Sequence[str] | None = None) -> Outcome:
    output = OutputFolder.checked(folder, USUAL_FILES, only, [model, *case.files.values()])
    outcome = completed(load_model(model), case)
    asked = {"inputs": {"model": os.fspath(model), **case.files}, "settings": case.settings}
    outcome = replace(outcome, summary={**asked, **outcome.summary})
    output.write(outcome.writers)
    return outcome
