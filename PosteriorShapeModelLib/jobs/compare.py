"""`psm compare`: from a model file to a report, tables and a scene."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from .. import __version__
from ..comparing.comparison import PERMUTATIONS, Comparison, compare, population_of
from ..comparing.summary import TEST_COLUMNS, point_arrays, summary_of
from ..errors import blaming
from ..files.atomic import write_text
from ..files.models import load_model
from ..files.names import FilePath
from ..files.surfaces import write_surface
from ..files.tables import write_table
from ..model.shape_model import ShapeModel
from ..progress import Progress, silent
from .output_folder import OutputFolder
from .variables_table import with_table

SHAPE_FILES = ("first.vtp", "second.vtp")
COMPARISON_FILES = (
    "report.html", "summary.json", "tests.csv", "scans.csv", "map.csv", "map.vtp", *SHAPE_FILES, "scene.mrb"
)  # fmt: skip


def compare_file(
    path: FilePath,
    folder: FilePath,
    by: str,
    adjust: str | Sequence[str] = (),
    *,
    variables: FilePath | None = None,
    groups: Sequence[str] = (),
    remove_size: bool = False,
    permutations: int = PERMUTATIONS,
    only: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Comparison:
    """`variables` is a table, whose columns join or replace those that the model holds."""
    settings = [by, adjust, groups, remove_size, permutations]
    output = OutputFolder.checked(folder, COMPARISON_FILES, only, [path, variables], settings)
    with blaming(path):
        model: ShapeModel = population_of(load_model(path))
    if variables:
        model = with_table(model, variables)
    with blaming(variables or path):
        comparison = compare(
            model, by, adjust, groups=groups, remove_size=remove_size, permutations=permutations, progress=progress
        )
    inputs = {"version": __version__, "model": str(path), "variables": variables and str(variables)}
    summary, arrays = {**inputs, **summary_of(comparison)}, point_arrays(comparison)

    @cache
    def page() -> str:
        from ..report.comparison import comparison_page

        return comparison_page(comparison, summary, model.description.name)

    def write_map(file: Path) -> None:
        numbers = np.column_stack([comparison.mean.vertices, *arrays.values()]).round(6).tolist()
        write_table(file, ["vertex", "x", "y", "z", *arrays], ([vertex, *row] for vertex, row in enumerate(numbers)))

    def write_scene(file: Path) -> None:
        from PosteriorShapeModelSlicer.scene_file import write_comparison  # the module's own node code

        write_comparison(file, summary, comparison.mean, arrays, list(comparison.shapes.values()), page().encode())

    shapes = zip(SHAPE_FILES, comparison.shapes.values(), strict=True)
    output.write(
        {
            "report.html": lambda file: write_text(file, page()),
            "summary.json": lambda file: write_text(file, json.dumps(summary, indent=2, ensure_ascii=False) + "\n"),
            "tests.csv": lambda file: write_table(file, TEST_COLUMNS, [[*row.values()] for row in summary["tests"]]),
            "scans.csv": partial(_write_scans, comparison=comparison),
            "map.csv": write_map,
            "map.vtp": lambda file: write_surface(file, comparison.mean, arrays),
            **{name: partial(write_surface, surface=shape) for name, shape in shapes},
            "scene.mrb": write_scene,
        }
    )
    return comparison


def _write_scans(path: Path, comparison: Comparison) -> None:
    cohort, asymmetry = comparison.cohort, comparison.asymmetry
    columns: dict[str, Sequence[object]] = {
        "name": cohort.names,
        "person": (cohort.people + 1).tolist(),
        "side": cohort.sides,
        "used": comparison.design.used.astype(int).tolist(),
        "centroid_size_mm": cohort.sizes.tolist(),
        "score_mm": comparison.scores.tolist(),
    }
    if asymmetry:
        for title, lengths in (("total", asymmetry.total_by_person), ("fluctuating", asymmetry.fluctuating_by_person)):
            by_person = dict(zip(asymmetry.people, lengths.tolist(), strict=True))
            columns[f"{title}_asymmetry_mm"] = [by_person.get(person) for person in cohort.people]
    for title in (test.variable for test in comparison.tests if test.variable in cohort.columns):
        columns[f"{title} (given)" if title in columns else title] = cohort.columns[title]
    # Mirror images follow the scans, under the same names.
    write_table(path, list(columns), list(zip(*columns.values(), strict=True))[: len(set(cohort.names))])
