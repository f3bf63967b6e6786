"""`psm plan`: from a model file and a patient's surface to the output folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..deformity.deformity import Deformity
from ..errors import InputError, blaming
from ..files.images import read_volume
from ..files.models import load_model
from ..files.names import FilePath, stem_of, suffix_of
from ..files.points import POINT_SUFFIXES
from ..files.surfaces import SURFACE_SUFFIXES, read_surface, write_surface
from ..fragments.amounts import Amount
from ..fragments.comparison import Heights, point_arrays
from ..fragments.difference import Difference
from ..fragments.solids import Bone, Printing
from ..geometry.arrays import Floats
from ..geometry.cutting import closed
from ..geometry.volume import Volume
from ..measuring.laying import planned_shapes
from ..measuring.questions import Answers, Questions
from ..model.shape_model import Posterior, ShapeModel
from ..planning.abnormality import UnusualPlace
from ..planning.healthy import Plan, plan_surface
from ..planning.regions import Region
from ..planning.summary import plan_summary
from ..progress import Progress, silent
from .answering import with_answers
from .complete import mirror_for, read_landmarks, read_other_side
from .correction import CORRECTION_FILES, correction_writers, with_correction
from .marks import read_exclusion, read_mark
from .outcome import LazySurfaces, Outcome
from .output_folder import USUAL_FILES, OutputFolder
from .solids import SOLID_FILES, Solids, solid_segments, solid_writers, solids_of

PLAN_FILES = (*USUAL_FILES, *CORRECTION_FILES, *SOLID_FILES, "planned.stl")


@dataclass(frozen=True, kw_only=True)
class PlanCase:
    """The options of `psm plan`. `region` is a name stored on the model, or a file; None searches for one."""

    surface: FilePath
    segment: str | None = None
    landmarks: FilePath | None = None
    specimen: str | None = None
    other_side: FilePath | None = None
    other_side_segment: str | None = None
    region: FilePath | None = None
    region_segment: str | None = None
    crop: str | None = None
    image: FilePath | None = None
    landmark_sd: float | None = None
    point_sd: float | None = None
    side: str | None = None
    wedge: str | None = None
    exclude: FilePath | None = None
    exclude_segment: str | None = None
    clearance: float | None = None
    least_thickness: float | None = None

    @property
    def files(self) -> dict[str, str]:
        named = {
            "surface": self.surface,
            "landmarks": self.landmarks,
            "image": self.image,
            "other_side": self.other_side,
            "exclude": self.exclude,
        }
        if self.region is not None and suffix_of(self.region) in (*POINT_SUFFIXES, *SURFACE_SUFFIXES):
            named["region"] = self.region
        return {kind: os.fspath(path) for kind, path in named.items() if path is not None}


def plan_files(
    model: FilePath, case: PlanCase, folder: FilePath, *, only: Sequence[str] | None = None, progress: Progress = silent
) -> Plan:
    return planned_into(model, case, folder, only, progress)[0]


def planned_into(
    model: FilePath, case: PlanCase, folder: FilePath, only: Sequence[str] | None, progress: Progress
) -> tuple[Plan, Answers]:
    settings = {name: value for name, value in asdict(case).items() if name not in case.files}
    output = OutputFolder.checked(folder, PLAN_FILES, only, [model, *case.files.values()], settings)
    printing, loaded = Printing(case.clearance or 0.0, case.least_thickness), load_model(model)
    with blaming(model):
        loaded = loaded if case.crop is None else loaded.marginal(case.crop)
        mirror = mirror_for(loaded, case.side)
    region, image = _region(loaded, case), None if case.image is None else read_volume(case.image)
    surface = read_surface(case.surface, segment=case.segment)
    if image is not None:
        with blaming(case.files["image"]):
            check_shows(image, surface.vertices)
    plan = plan_surface(
        loaded,
        surface,
        *([] if case.landmarks is None else [read_landmarks(case.landmarks, case.landmark_sd, specimen=case.specimen)]),
        *read_other_side(case.other_side, case.other_side_segment),
        region=region,
        sd=case.point_sd,
        mirror=mirror,
        wedge=case.wedge,
        source=case.files["surface"],
        region_source=case.files.get("region", ""),
        progress=progress,
        **read_exclusion(case.exclude, case.exclude_segment, case.surface),
    )
    solids = solids_of(plan.difference, printing)
    answers = Questions().put_to(plan.posterior, planned_shapes(plan))
    outcome = with_answers(plan_outcome(plan, stem_of(case.surface), image, solids), answers)
    outcome = with_correction(outcome, plan.deformity)
    asked = {"inputs": {"model": os.fspath(model), **case.files}, "settings": settings}
    outcome = replace(outcome, summary={**asked, **outcome.summary})

    def write_planned(path: Path) -> None:
        write_surface(path, plan.planned_surface)

    output.write(
        {
            **outcome.writers,
            **correction_writers(plan.deformity),
            **solid_writers(solids),
            PLAN_FILES[-1]: write_planned,
        }
    )
    return plan, answers


def plan_outcome(plan: Plan, name: str, image: Volume | None = None, solids: Solids | None = None) -> Outcome:
    made = solids or solids_of(plan.difference, None)

    def sections() -> list[str]:
        from ..report.plan import plan_sections

        return plan_sections(plan, made(), image)

    arrays, summary = plan_arrays(plan), plan_summary(plan)
    surfaces = LazySurfaces(
        {
            "Patient's surface": lambda: plan.patient,
            "Planned surface": lambda: plan.planned_surface if plan.region.any() else None,
        }
    )
    shown = {"planning.summary": summary, "result.colouring": "Distance"}
    return Outcome(
        f"Healthy shape of {name}",
        plan.posterior,
        arrays,
        surfaces,
        summary,
        sections,
        shown,
        solids=solid_segments(made),
    )


def plan_arrays(plan: Plan) -> dict[str, Floats]:
    arrays = point_arrays(plan.posterior, plan.heights, plan.predicted)
    return {**arrays, "InRegion": plan.region, "Measured": plan.heights.measured}


def restored_plan(posterior: Posterior, arrays: Mapping[str, Floats], summary: Mapping[str, Any]) -> Plan:
    """From what `plan_arrays` and `plan_summary` gave. The patient's surface is as fine as the model's."""
    heights, mean, found = Heights(arrays["Distance"], arrays["Measured"]), posterior.mean, summary["most_unusual"]
    finding = UnusualPlace(summary["p_value"], found["vertex"], found["radius_mm"], found["z_score"])
    patient = mean.displaced(heights.mm[:, None] * mean.normals).subset(heights.measured)
    amounts = Amount(**summary["to_remove"]), Amount(**summary["to_add"])
    deformity = Deformity(summary["deformity"]) if summary.get("deformity") else None
    region, causes = arrays["InRegion"], (summary.get("damaged", False), summary.get("excluded", False))
    difference = Difference(posterior, patient, Bone(closed(patient)), region, region, ~heights.measured & ~region)
    judged = posterior, region, heights, finding, summary["searched"]
    return Plan(*judged, patient, *amounts, difference, patient, *causes, deformity)


def check_shows(image: Volume, points: Floats) -> None:
    if image.voxels.ndim != 3:
        raise InputError("the image has several values in each voxel; give a CT or an MRI.")
    indices = image.to_index(points)
    if not ((indices > -1) & (indices < image.shape)).all(axis=1).any():
        raise InputError("the surface lies outside this image; they must be of one patient, in one frame.")


def _region(model: ShapeModel, case: PlanCase) -> Region | None:
    if "region" not in case.files:
        if case.region_segment is not None:
            raise InputError("a region's segment needs the segmentation that holds it, as the region.")
        return None if case.region is None else model.vertices_of(os.fspath(case.region))
    return read_mark(case.files["region"], case.region_segment, "--region-segment")
