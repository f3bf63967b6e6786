"""What the parts ask of the worker process beyond single calls of the library. Nothing here knows the scene."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.evidence.radiograph import Radiograph
from PosteriorShapeModelLib.files.models import load_atlas, load_model, pack_model
from PosteriorShapeModelLib.files.names import FilePath, stem_of
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.picture import Picture
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, bounding_box
from PosteriorShapeModelLib.model.shape_model import Posterior, ShapeModel
from PosteriorShapeModelLib.progress import Progress, silent

from .job import job_folder
from .nodes.stored import Encoded

if TYPE_CHECKING:
    from PosteriorShapeModelLib.deformity.deformity import Deformity
    from PosteriorShapeModelLib.evidence.fitted_other_side import FittedOtherSide
    from PosteriorShapeModelLib.evidence.protocols import Evidence
    from PosteriorShapeModelLib.fragments.completion import Completion
    from PosteriorShapeModelLib.fragments.solids import Printing
    from PosteriorShapeModelLib.gaussian.population import Population
    from PosteriorShapeModelLib.images.atlas import Atlas
    from PosteriorShapeModelLib.jobs.outcome import Outcome
    from PosteriorShapeModelLib.measuring.questions import Answers, Questions
    from PosteriorShapeModelLib.planning.healthy import Plan
    from PosteriorShapeModelLib.reduction.result import Reduction

_Model = TypeVar("_Model", bound=ShapeModel)


@dataclass(frozen=True, eq=False)
class Packed:
    """A model, and the text in which a scene carries it."""

    model: ShapeModel
    text: Encoded

    @classmethod
    def of(cls, model: ShapeModel) -> Packed:
        return cls(model, Encoded.of(pack_model(model)))


def ready(make: Callable[[], _Model]) -> _Model:
    """With its colours and modes worked out, which travel with it."""
    model = make()
    if isinstance(model, Posterior):
        _ = model.normal_sd, model.variances, model.overlays
    return model


def packed(make: Callable[[], ShapeModel]) -> Packed:
    return Packed.of(ready(make))


def named_model(path: FilePath) -> ShapeModel:
    model = load_model(path)
    return model if model.description.name else model.with_description(name=stem_of(path))


def opened_radiograph(path: FilePath) -> Radiograph:
    from PosteriorShapeModelLib.files.radiographs import read_radiograph

    return read_radiograph(path)


def opened_image(path: FilePath) -> tuple[Picture, dict[str, Any]]:
    """With what its header says of the geometry."""
    from PosteriorShapeModelLib.files.radiographs import read_image

    image = read_image(path)
    with blaming(path):
        return Picture.of(image.pixels), image.geometry


def header_geometry(path: FilePath) -> dict[str, Any]:
    """Of the file that a volume was loaded from, if that is DICOM and still there."""
    from PosteriorShapeModelLib.files.dicom import is_dicom_file
    from PosteriorShapeModelLib.files.radiographs import read_image

    return read_image(path).geometry if is_dicom_file(path) else {}


def example_case() -> tuple[Packed, Surface, Mapping[str, Floats]]:
    from PosteriorShapeModelLib.training.example import example

    model, patient = example()
    return Packed.of(model), patient.surface, patient.landmarks


def fitted_other_side(prior: Population, surface: Surface, source: str) -> FittedOtherSide:
    from PosteriorShapeModelLib.fragments.other_side import OtherSide

    return OtherSide(surface, source).for_model(prior)


def completed(
    *arguments: Any, progress: Progress = silent, **options: Any
) -> tuple[Completion, Packed, Mapping[str, Floats]]:
    from PosteriorShapeModelLib.fragments.comparison import point_arrays
    from PosteriorShapeModelLib.fragments.completion import complete_surface

    completion = complete_surface(*arguments, progress=progress, **options)
    arrays = point_arrays(completion.posterior, completion.heights, completion.predicted)
    _ = completion.difference.summary  # the amounts travel with it
    return completion, packed(lambda: completion.posterior), arrays


def reduced(
    prior: ShapeModel,
    given: Sequence[tuple[str, Surface]],
    *evidence: Evidence,
    islands: bool,
    progress: Progress = silent,
    **options: Any,
) -> tuple[Reduction, Packed, Mapping[str, Floats], Floats | None]:
    """The last are the heights that measurements are made on."""
    from PosteriorShapeModelLib.fragments.comparison import point_arrays
    from PosteriorShapeModelLib.jobs.reduce import reduced_shape
    from PosteriorShapeModelLib.reduction.islands import named_pieces
    from PosteriorShapeModelLib.reduction.reducing import reduce_pieces

    reduction = reduce_pieces(prior, named_pieces(given, islands=islands), *evidence, progress=progress, **options)
    arrays = point_arrays(reduction.posterior, reduction.heights, reduction.predicted)
    return reduction, packed(lambda: reduction.posterior), arrays, reduced_shape(reduction).heights


def with_pieces(
    outcome: Outcome, reduction: Reduction | None, pieces: Sequence[Mapping[str, Any]], printing: Printing
) -> Outcome:
    """A scene that was opened again has only the figures."""
    from PosteriorShapeModelLib.jobs.reduce import with_reduction
    from PosteriorShapeModelLib.report.reduction import figures_section

    if reduction:
        return with_reduction(outcome, reduction, reduction.missing_piece(printing))
    summary = {**outcome.summary, "pieces": pieces}
    return replace(outcome, summary=summary, sections=lambda: [figures_section(pieces), *outcome.sections()])


def planned(
    *arguments: Any, progress: Progress = silent, **options: Any
) -> tuple[Plan, Packed, Mapping[str, Floats], dict[str, Any]]:
    from PosteriorShapeModelLib.jobs.plan import plan_arrays
    from PosteriorShapeModelLib.planning.healthy import plan_surface
    from PosteriorShapeModelLib.planning.summary import plan_summary

    plan = plan_surface(*arguments, progress=progress, **options)
    return plan, packed(lambda: plan.posterior), plan_arrays(plan), plan_summary(plan)


def planned_surface(plan: Plan) -> Surface:
    return plan.planned_surface


def repaired(completion: Completion) -> Surface:
    from PosteriorShapeModelLib.fragments.repair import repaired_surface

    return repaired_surface(completion)


def solids_from(result: Completion | Plan, printing: Printing) -> dict[str, Surface]:
    from PosteriorShapeModelLib.jobs.solids import solid_segments, solids_of

    return dict(solid_segments(solids_of(result.difference, printing)))


def missing_from(completion: Completion, printing: Printing) -> Surface | None:
    return completion.solids(printing)[0]


def with_fragment(outcome: Outcome, completion: Completion, printing: Printing) -> Outcome:
    from PosteriorShapeModelLib.report.fragment import fragment_sections

    return replace(
        outcome,
        summary={**outcome.summary, **completion.difference.summary},
        sections=lambda: [*fragment_sections(completion, completion.solids(printing)), *outcome.sections()],
    )


def with_plan(
    outcome: Outcome, plan: Plan, summary: Mapping[str, Any], image: Volume | None, printing: Printing
) -> Outcome:
    from PosteriorShapeModelLib.report.plan import plan_sections

    return replace(
        outcome,
        title="Healthy shape",
        summary={**outcome.summary, **summary},
        sections=lambda: [*plan_sections(plan, plan.solids(printing), image), *outcome.sections()],
    )


def with_deformity(outcome: Outcome, deformity: Deformity) -> Outcome:
    from PosteriorShapeModelLib.jobs.correction import with_correction

    return with_correction(outcome, deformity)


def answered(questions: Questions, posterior: Posterior, given: Completion | Plan | Sequence[Floats]) -> Answers:
    """`given` is the fit of the patient's surface, or the `heights` of earlier answers on it."""
    from PosteriorShapeModelLib.measuring.laying import completed_shape, planned_shapes, shape_of

    if isinstance(given, Sequence):
        return questions.put_to(posterior, [replace(shape_of(posterior), heights=each) for each in given])
    from PosteriorShapeModelLib.planning.healthy import Plan

    return questions.put_to(posterior, planned_shapes(given) if isinstance(given, Plan) else [completed_shape(given)])


def from_catalogue(name: str, progress: Progress = silent, **options: Any) -> Packed:
    from PosteriorShapeModelLib.jobs.get_model import get_model

    return Packed.of(get_model(name, progress=progress, **options))


def with_additions(outcome: Outcome, additions: Sequence[Callable[[Outcome], Outcome]]) -> Outcome:
    for add in additions:
        outcome = add(outcome)
    return outcome


def write_report(path: Path, outcome: Outcome, additions: Sequence[Callable[[Outcome], Outcome]]) -> None:
    with_additions(outcome, additions).writers["report.html"](path)


def masks_of(label: Volume) -> dict[str, Volume]:
    """Each label by its segment's name, cropped to what it holds."""
    from PosteriorShapeModelLib.geometry.sampling import cropped

    if not label.voxels.any():
        return {}
    label = cropped(label, bounding_box(label.voxels))
    values = np.unique(label.voxels[label.voxels != 0])
    return {f"Label {value}": label.with_voxels(label.voxels == value) for value in values}


def atlas_in(path: FilePath) -> tuple[Encoded, dict[str, Any]]:
    """The file, and what the panel tells of it."""
    atlas = load_atlas(path)
    about = {
        "name": atlas.prior.description.name or stem_of(path),
        "side": atlas.prior.description.side,
        "labels": atlas.label_values,
        "images": len(atlas.record["images"]),
        "landmarks": list(atlas.prior.description.landmarks),
    }
    return Encoded.of(Path(path).read_bytes()), about


def from_file(load: Callable[[Path], Any], content: Encoded) -> Any:
    with job_folder() as folder:
        (folder / "model.h5").write_bytes(content.decoded())
        return load(folder / "model.h5")


@lru_cache(maxsize=1)
def _kept_atlas(content: Encoded) -> Atlas:
    return from_file(load_atlas, content)


@dataclass(frozen=True)
class VoxelFile:
    """An image's voxels as VTK holds them in memory."""

    path: Path
    dtype: str
    shape: tuple[int, ...]

    def volume(self, index_to_lps: Floats) -> Volume:
        return Volume(np.memmap(self.path, self.dtype, "r", shape=self.shape).swapaxes(0, 2), index_to_lps)


@dataclass(frozen=True, eq=False)
class Segmented:
    masks: dict[str, Volume]
    surface: Surface
    normal_sd: Floats
    posterior: Encoded
    summary: dict[str, Any]


def segmented(
    atlas_file: Encoded,
    voxels: VoxelFile,
    index_to_lps: Floats,
    clicks: Sequence[Evidence],
    *,
    earlier: Encoded | None,
    method: str,
    side: str | None,
    folder: Path,
    progress: Progress = silent,
) -> Segmented:
    """Leaves the deformation in `folder`, as transform.h5."""
    from PosteriorShapeModelLib.images.segmenting import segment
    from PosteriorShapeModelLib.jobs.complete import mirror_for
    from PosteriorShapeModelLib.jobs.segment import SegmentationOutput

    atlas, resume = _kept_atlas(atlas_file), earlier and from_file(load_model, earlier)
    options: dict[str, Any] = {"method": method, "mirror": mirror_for(atlas.model, side), "resume": resume}
    result = segment(atlas, voxels.volume(index_to_lps), *clicks, progress=progress, **options)
    writers = SegmentationOutput(result, "the image", {"settings": {"method": method, "side": side}}).writers
    for name in ("transform.h5", "posterior.h5", "summary.json"):
        writers[name](folder / name)
    stored = Encoded.of((folder / "posterior.h5").read_bytes())
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    return Segmented(masks_of(result.label), result.surface, result.posterior.normal_sd, stored, summary)


def enclosed_voxels(surface: Surface, shape: tuple[int, ...], index_to_lps: Floats) -> Volume:
    """On the part of that grid which the surface reaches."""
    from PosteriorShapeModelLib.geometry.sampling import box_around, cropped
    from PosteriorShapeModelLib.geometry.volume import rasterise

    grid = Volume(np.broadcast_to(False, shape), index_to_lps)
    mask = rasterise(surface, cropped(grid, box_around(grid, surface.vertices, 0)))
    if not mask.voxels.any():
        raise InputError("the shape lies outside this volume.")
    return mask.with_voxels(np.asfortranarray(mask.voxels))


def with_enclosed_region(model: ShapeModel, name: str, shown: Surface, line: Floats) -> ShapeModel:
    from PosteriorShapeModelLib.geometry.enclosed import enclosed_by

    return model.with_region(name, enclosed_by(shown, line))


def with_changed_names(make: Callable[[], ShapeModel], names: Sequence[str]) -> ShapeModel:
    """The measurements that rest on these landmarks or regions get their ranges anew, or go with them."""
    from PosteriorShapeModelLib.measuring.definitions import with_measurements

    model = make()
    used = {name for own in model.description.measurements.values() for name in own["uses"]}
    return with_measurements(model, {}) if used.intersection(names) else model


def distances_to(other: Surface, points: Floats) -> Floats:
    """Positive where the other surface has more bone."""
    return (-1 if other.boundary.any() or other.volume > 0 else 1) * other.signed_distances(points)


def drawn_sample(model: ShapeModel, seed: int, modes: int, widest: float) -> tuple[Floats, Floats]:
    """A sample, as the coefficients of the first modes and the rest of its displacement."""
    sample = model.sample(np.random.default_rng(seed))
    values = model.coefficients(sample)[:modes].clip(-widest, widest)
    return values, sample.vertices - model.instance(values).vertices
