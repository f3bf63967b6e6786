"""`psm complete`: from a model file and a patient's files to the output folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..errors import InputError, blaming
from ..evidence.landmarks import MOST_LISTED, Landmarks
from ..evidence.patient_variables import Variables
from ..evidence.protocols import Evidence
from ..evidence.surface_points import SurfacePoints
from ..files.models import load_model
from ..files.names import FilePath, stem_of
from ..files.points import read_points
from ..files.radiographs import image_path_in, read_radiograph
from ..files.surfaces import read_surface
from ..measuring.laying import structure_shape
from ..measuring.questions import Questions
from ..model.shape_model import Posterior, ShapeModel
from ..progress import Progress, silent
from .answering import scene_settings, with_answers
from .marks import read_chosen_surface, read_exclusion
from .outcome import Outcome
from .output_folder import USUAL_FILES, OutputFolder, Writer

_OF_A_DEFECT = ("exclude", "exclude_segment", "clearance", "least_thickness")


@dataclass(frozen=True, kw_only=True)
class Case:
    """What is known of one patient, and what is asked. The fields are the options of `psm complete`."""

    landmarks: FilePath | None = None
    specimen: str | None = None
    points: FilePath | None = None
    surface: FilePath | None = None
    radiographs: Sequence[FilePath] = ()
    other_side: FilePath | None = None
    other_side_segment: str | None = None
    variables: Mapping[str, float | str] = field(default_factory=dict)
    landmark_sd: float | None = None
    point_sd: float | None = None
    segment: str | None = None
    on: str | None = None
    side: str | None = None
    in_place: bool = False
    classic: bool = False
    exclude: FilePath | None = None
    exclude_segment: str | None = None
    clearance: float | None = None
    least_thickness: float | None = None
    questions: Questions = field(default_factory=Questions)

    @property
    def files(self) -> dict[str, str]:
        named = {"surface": self.surface, "landmarks": self.landmarks, "points": self.points}
        if isinstance(self.radiographs, str | os.PathLike):
            raise InputError("radiographs must be a list of files.")
        for number, view in enumerate(self.radiographs, 1):
            named |= {f"radiograph {number}": view, f"image {number}": image_path_in(view)}
        named |= {"other_side": self.other_side, "exclude": self.exclude}
        return {kind: os.fspath(path) for kind, path in named.items() if path is not None}

    @property
    def name(self) -> str:
        if self.specimen and self.surface is None:
            return self.specimen
        return stem_of(next(iter(self.files.values()))) if self.files else "the patient"

    @property
    def settings(self) -> dict[str, object]:
        names = ("specimen", "landmark_sd", "point_sd", "segment", "on", "side", "in_place", "classic")
        chosen = {name: getattr(self, name) for name in (*names, "other_side_segment", *_OF_A_DEFECT[1:])}
        return {"variables": dict(self.variables), **chosen, **asdict(self.questions)}

    @property
    def outputs(self) -> tuple[str, ...]:
        if self.surface is None or self.on:
            return USUAL_FILES
        from .fragment import FRAGMENT_FILES

        return USUAL_FILES + FRAGMENT_FILES

    def evidence(self) -> list[Evidence]:
        """All but the surface."""
        evidence: list[Evidence] = []
        if self.landmarks is not None:
            evidence.append(read_landmarks(self.landmarks, self.landmark_sd, specimen=self.specimen))
        if self.points is not None:
            with blaming(source := os.fspath(self.points)):
                listed = read_points(source)
                evidence.append(
                    SurfacePoints(listed.points, self.point_sd, weights=listed.weights, region=self.on, source=source)
                )
        evidence += map(read_radiograph, self.radiographs)
        evidence += read_other_side(self.other_side, self.other_side_segment)
        return [*evidence, Variables(self.variables)] if self.variables else evidence


def read_landmarks(path: FilePath, sd: float | None = None, *, specimen: str | None = None) -> Landmarks:
    """A point file, or one `specimen` of it, as evidence. A stated `sd` takes the place of its own uncertainty."""
    listed = read_points(path, specimen=specimen, most=MOST_LISTED)
    source = os.fspath(path) + f" ({specimen})" * bool(specimen)
    with blaming(source):
        return listed.as_landmarks(sd, source)


def read_other_side(path: FilePath | None, segment: str | None = None) -> list[Evidence]:
    """As evidence; none without a file."""
    if path is None:
        if segment is not None:
            raise InputError("--other-side-segment chooses from the other side's file, and none is given.")
        return []
    from ..fragments.other_side import OtherSide

    return [OtherSide(read_chosen_surface(path, segment, "--other-side-segment"), os.fspath(path))]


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


def complete_files(
    model: FilePath, case: Case, folder: FilePath, *, only: Sequence[str] | None = None, progress: Progress = silent
) -> Outcome:
    output = OutputFolder.checked(folder, case.outputs, only, [model, *case.files.values()], case.settings)
    return complete_into(output, load_model(model), case, model, progress)


def complete_into(
    output: OutputFolder, model: ShapeModel, case: Case, model_path: FilePath, progress: Progress = silent
) -> Outcome:
    _check_options(case)
    outcome, more_writers = _completed(model, case, progress)
    asked = {"inputs": {"model": os.fspath(model_path), **case.files}, "settings": case.settings}
    outcome = replace(outcome, summary={**asked, **outcome.summary}, scene_settings=scene_settings(case.questions))
    outcome = with_answers(outcome, case.questions.put_to(outcome.posterior, outcome.measured_shapes))
    output.write({**outcome.writers, **more_writers})
    return outcome


def _check_options(case: Case) -> None:
    if case.on and case.points is None and case.surface is None:
        raise InputError("--on says where points or a surface lie, and neither is given.")
    if case.segment and case.surface is None:
        raise InputError("--segment chooses from the surface's file, and no surface is given.")
    if (case.surface is None or case.on) and (given := [n for n in _OF_A_DEFECT if getattr(case, n) is not None]):
        raise InputError(f"--{given[0].replace('_', '-')} needs a --surface of the model's whole object, without --on.")


def _completed(model: ShapeModel, case: Case, progress: Progress) -> tuple[Outcome, Mapping[str, Writer]]:
    """The pose search is imported only where it is needed, which keeps the other cases quick."""
    evidence, mirror, title = case.evidence(), mirror_for(model, case.side), f"Completed shape of {case.name}"
    if case.surface is not None:
        from ..fragments.completion import complete_surface
        from ..fragments.neighbours import complete_from_structure
        from ..fragments.solids import Printing
        from .fragment import fragment_outcome

        surface = read_surface(case.surface, segment=case.segment)
        options: dict[str, Any] = {"sd": case.point_sd, "mirror": mirror, "source": os.fspath(case.surface)}
        if not case.on:
            printing = Printing(case.clearance or 0.0, case.least_thickness)
            options |= read_exclusion(case.exclude, case.exclude_segment, case.surface)
            completion = complete_surface(
                model, surface, *evidence, in_place=case.in_place, classic=case.classic, progress=progress, **options
            )
            return fragment_outcome(completion, case.name, printing)
        if case.classic:
            raise InputError("the classic posterior cannot predict one structure from another.")
        posterior = complete_from_structure(model, case.on, surface, *evidence, **options)
        laid = structure_shape(posterior, case.on, surface)
        return Outcome(title, posterior, surfaces={case.on: surface}, measured_shapes=[laid]), {}
    if not evidence and isinstance(model, Posterior) and not (case.side or case.classic):
        return Outcome(title, model), {}
    if not evidence:
        raise InputError(
            "nothing is known of the patient; give landmarks, points, a surface, a radiograph, the other side "
            "or a variable."
        )
    return Outcome(title, model.condition(*evidence, mirror=mirror, classic=case.classic)), {}
