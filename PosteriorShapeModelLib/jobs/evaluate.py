"""`psm evaluate`: from a model file to a report on its quality."""

import json
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..errors import blaming
from ..files.atomic import write_text
from ..files.models import load_model
from ..files.names import FilePath
from ..files.tables import write_table
from ..progress import Progress, silent
from ..report.evaluation import evaluation_page
from ..training.evaluation import Evaluation, evaluate
from ..training.trials import Task
from .output_folder import OutputFolder

EVALUATION_FILES = ("report.html", "summary.json", "curves.csv")


def evaluate_file(
    path: FilePath,
    folder: FilePath,
    tasks: Sequence[Task] | None = None,
    *,
    only: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Evaluation:
    output = OutputFolder.checked(folder, EVALUATION_FILES, only, [path], tasks)
    model = load_model(path)
    with blaming(path):
        evaluation = evaluate(model, tasks, progress=progress)
    summary = {"version": __version__, "model": str(path), **evaluation.as_dict()}
    output.write(
        {
            "report.html": lambda file: write_text(file, evaluation_page(model, evaluation)),
            "summary.json": lambda file: write_text(file, json.dumps(summary, indent=2, ensure_ascii=False) + "\n"),
            "curves.csv": lambda file: _write_curves(file, evaluation),
        }
    )
    return evaluation


def _write_curves(path: Path, evaluation: Evaluation) -> None:
    curves = {
        "compactness": evaluation.compactness,
        "generalisation_mm": evaluation.generalisation,
        "specificity_mm": evaluation.specificity,
    }
    rows = (
        (name, *entry)
        for name, curve in curves.items()
        if curve
        for entry in zip(curve.modes, curve.values, curve.errors, strict=True)
    )
    write_table(path, ["measure", "modes", "value", "standard_error"], rows)
