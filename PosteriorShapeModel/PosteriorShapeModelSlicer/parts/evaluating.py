"""The model's quality from `psm evaluate`, as Slicer's plots and tables."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.names import FilePath

from ..i18n import tr as _
from ..job import Job, Steps, command, job_folder
from ..nodes.frame import Node
from ..nodes.plots import put_chart
from ..nodes.stored import bytes_of, put_bytes
from ..nodes.writing import put_table
from ..part import Part, Setting

CURVES = {
    "compactness": _("Share of the variance"),
    "generalisation": _("Distance of a left-out shape from its reconstruction (mm)"),
    "specificity": _("Distance of a random instance from the nearest shape (mm)"),
}
COMPLETION_HEADER = (_("Given"), _("Error (mm)"), _("In 95 %"), _("In 50 %"), _("Verdict"))
_LANDMARK_HEADER = ("Landmark", "Scans", "Mean (mm)", "Least (mm)", "Largest (mm)")


class Evaluating(Part):
    """landmarks, points, hidden, given: what is known in the trials, as in `Task`; all unset for the usual ones.

    summary: what `psm evaluate` writes to summary.json, less the scores of later modes; None before a run.
    """

    landmarks = Setting([])
    points = Setting(0)
    hidden = Setting()
    given = Setting()
    summary = Setting()
    evaluated = Setting()

    def start(self) -> Job:
        """The job's result is `summary`."""
        return Job(_("Evaluating the model"), self._evaluating())

    def _evaluating(self) -> Steps[dict[str, Any]]:
        identity, trial = self._identity(), {"landmarks": ",".join(self.landmarks), "points": int(self.points)}
        trial |= {"region": self.hidden, "given-region": self.given}
        options = [f"--{name}={value}" for name, value in trial.items() if value]
        with job_folder() as folder:
            yield partial(self.logic.models.prior.save, folder / "model.h5")
            yield from command("evaluate", folder / "model.h5", *options, "-o", folder / "quality")
            if self._identity() != identity:
                raise InputError(_("another model was opened during the evaluation; evaluate again."))
            self._keep(folder / "quality", identity)
        return self.summary

    def _identity(self) -> list[object]:
        """Stays the same when places are named on the model, and when a posterior of it is opened."""
        prior = self.logic.models.prior
        return [prior.rank, f"{prior.variances.sum():.5g}", prior.description.calibration]

    def _keep(self, folder: Path, identity: list[object]) -> None:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        summary["scores"] = [scores[:2] for scores in summary["scores"]]
        del summary["model"]
        with self.logic.paused():
            self.remove_outputs()
            self.summary, self.evaluated = summary, identity
            put_bytes(self.output("report", "vtkMRMLTextNode", "Model report"), (folder / "report.html").read_bytes())
            for name, measure in CURVES.items():
                if curve := summary[name]:
                    put_chart(self, name, name.capitalize(), ("Modes", measure), _with_band(**curve))
            if summary["scores"] and len(summary["scores"][0]) == 2:
                shapes, axes = (
                    {"Training shapes": tuple(np.transpose(summary["scores"]))},
                    (_("Mode 1 (SD)"), _("Mode 2 (SD)")),
                )
                put_chart(self, "scores", "Training scores", axes, shapes, lines=False)
                self._name_the_scores(summary["names"], summary["scores"], axes)
            if rows := self.completions():
                put_table(self.output("completions", "vtkMRMLTableNode", "Completion trials"), COMPLETION_HEADER, rows)
            if rows := [list(each.values()) for each in summary["landmarks"]]:
                put_table(self.output("landmarks", "vtkMRMLTableNode", "Landmark distances"), _LANDMARK_HEADER, rows)

    def _name_the_scores(self, names: list[str], scores: list[list[float]], axes: tuple[str, str]) -> None:
        """Slicer then shows a scan's name when the mouse rests on its dot."""
        series = self.charts()["scores"].GetNthPlotSeriesNode(0)
        put_table(series.GetTableNode(), (*axes, "Scan"), [(*pair, n) for pair, n in zip(scores, names, strict=True)])
        series.SetLabelColumnName("Scan")

    def completions(self) -> list[list[Any]]:
        """A row of `COMPLETION_HEADER` for each trial; numbers are None if no shape could be completed."""
        keys = ("title", "error_mm", "coverage_95", "coverage_50", "verdict")
        return [[each[key] for key in keys] for each in (self.summary or {}).get("completions", ())]

    def charts(self) -> dict[str, Node]:
        """Plot chart nodes, by "compactness", "generalisation", "specificity" and "scores"."""
        return {name: chart for name in (*CURVES, "scores") if (chart := self.existing_output(name))}

    def save_report(self, path: FilePath) -> None:
        if (node := self.existing_output("report")) is None:
            raise InputError(_("evaluate the model first."))
        write_bytes(self.logic.export.checked(path), bytes_of(node))

    def show(self) -> None:
        if self.evaluated and (self.logic.model is None or self._identity() != self.evaluated):
            self.remove_outputs()
            self.summary = self.evaluated = None

    def model_changed(self) -> None:
        prior = self.logic.models.prior
        self.landmarks = [name for name in self.landmarks if name in prior.description.landmarks]
        self.hidden, self.given = (name if name in prior.regions else None for name in (self.hidden, self.given))


def _with_band(modes: list[int], values: list[float], errors: list[float]) -> dict[str, tuple[Any, Any]]:
    """Slicer's plots have no error bars, so one closed line runs round the curve."""
    if not any(errors):
        return {"Value": (modes, values)}
    upper, lower = np.add(values, errors), np.subtract(values, errors)
    band = [*modes, *modes[::-1], modes[0]], [*upper, *lower[::-1], upper[0]]
    return {"Value": (modes, values), "± 1 standard error": band}
