"""`psm demo`: the main job from start to end, on synthetic femora."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from PosteriorShapeModelLib.report import html

from ..evidence.landmarks import Landmarks
from ..evidence.surface_points import SurfacePoints
from ..files.names import FilePath
from ..files.points import write_points
from ..files.surfaces import write_surface
from ..model.shape_model import Posterior
from ..progress import Progress, silent
from ..report.figures import Scale
from ..report.pictures import all_round
from ..report.rendering import Layer
from ..thresholds import SDS_95
from ..training.build import build_model
from ..training.synthetic import synthetic_femora
from .outcome import Outcome
from .output_folder import USUAL_FILES, OutputFolder

TRAINING_BONES = 16
POINTS = 30
_POINT_SD_MM = 0.5
_VERTICES = 2500
_INPUTS = ("femur.h5", "landmarks.mrk.json", "points.mrk.json", "truth.ply")


@dataclass(frozen=True)
class DemoResult:
    """The mean distance from the true surface, and the share of vertices whose 95 % interval holds it."""

    given: str
    error_mm: float
    coverage: float


def run_demo(folder: FilePath, *, progress: Progress = silent) -> tuple[list[DemoResult], Path]:
    """Build from raw scans, complete an unseen bone, and return how well that went and the report's path."""
    output = OutputFolder.checked(folder, (*_INPUTS, *USUAL_FILES), None, [])
    rng = np.random.default_rng(1)
    bones = synthetic_femora(TRAINING_BONES + 1, rng)
    patient, *scans = (bone.as_scan(rng) for bone in bones)
    model = build_model(
        [scan.surface for scan in scans],
        landmarks=[scan.landmarks for scan in scans],
        reference=bones[1].surface,
        vertices=_VERTICES,
        side="right",
        progress=progress,
    ).with_description(name="synthetic femur", synthetic=True)
    truth = patient.surface
    points = truth.positions_at(truth.random_places(POINTS, rng)) + rng.normal(0, _POINT_SD_MM, (POINTS, 3))
    sparse = model.condition(Landmarks(patient.landmarks))
    posterior = sparse.condition(SurfacePoints(points, _POINT_SD_MM))

    def judged(given: str, result: Posterior) -> DemoResult:
        distances = truth.closest(result.mean.vertices).distances
        return DemoResult(given, float(distances.mean()), float(np.mean(distances < SDS_95 * result.normal_sd)))

    results = [judged("6 landmarks", sparse), judged(f"6 landmarks + {POINTS} points", posterior)]

    def comparison() -> list[str]:
        offsets = -truth.signed_distances(posterior.mean.vertices)
        scale = Scale.of(offsets, "True surface outside the result (mm)", signed=True)
        rows = [(result.given, result.error_mm, f"{result.coverage:.0%}") for result in results]
        table = html.table(("Given", "Mean error (mm)", "Inside the 95 % interval"), rows)
        drawn = all_round([Layer(posterior.mean, scale.colours(offsets))], scale=scale)
        return [html.section("Against the true bone", table, html.figure(drawn, "The error at each place."))]

    outcome = Outcome("A synthetic femur, completed", posterior, surfaces={"True synthetic bone": truth})
    inputs = (
        model.save,
        lambda path: write_points(path, patient.landmarks),
        lambda path: write_points(path, {f"P{number}": point for number, point in enumerate(points, 1)}),
        lambda path: write_surface(path, truth),
    )
    output.write({**dict(zip(_INPUTS, inputs, strict=True)), **replace(outcome, sections=comparison).writers})
    return results, output.path / "report.html"
