"""Group differences, regressions and asymmetry from `psm compare`, as a map, two shapes and a table."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface

from ..i18n import tr as _
from ..job import Job, Steps, command, job_folder
from ..nodes.display import ACCENT, BONE, POINT, colour_by, legend_of, round_limit, style_surface
from ..nodes.frame import Node
from ..nodes.stored import bytes_of, put_bytes
from ..nodes.views import look_at
from ..nodes.writing import put_surface, put_table
from ..part import Part, Setting

MAPS = {
    "SignificantDifference": "Significant difference (mm)",
    "Difference": "Difference (mm)",
    "LocalDifference": "Local difference (mm)",
    "FluctuatingAsymmetry": "Fluctuating asymmetry (mm)",
}
SHAPES = "shapes"
_SHAPE_ROLES = {"first": ACCENT, "second": POINT}


class Comparing(Part):
    """by, adjust, groups, remove_size: the options of `psm compare`. table: the path of its --variables, or None.

    showing: one of `MAPS`, `SHAPES`, or None for nothing. summary: what summary.json holds; None before a run.
    """

    by = Setting()
    adjust = Setting([])
    groups = Setting([])
    remove_size = Setting(False)
    table = Setting()
    showing = Setting("SignificantDifference", choices=(*MAPS, SHAPES, None))
    summary = Setting()

    def start(self, folder: FilePath | None = None) -> Job:
        """The job's result is `summary`. `folder`, if given, gets all the command's files."""
        if not self.by:
            raise InputError("choose the variable to compare by.")
        options = [f"--by={self.by}", *(f"--adjust={name}" for name in self.adjust)]
        options += [f"--groups={','.join(map(str, self.groups))}"] * bool(self.groups)
        options += [f"--variables={self.table}"] * bool(self.table) + ["--remove-size"] * self.remove_size
        options += [] if folder else ["--only=report.html,summary.json,map.vtp,first.vtp,second.vtp"]

        def comparing() -> Steps[dict[str, Any]]:
            with job_folder() as own:
                output = Path(folder).absolute() if folder else own / "comparison"
                yield partial(self.logic.models.prior.save, own / "model.h5")
                yield from command("compare", own / "model.h5", *options, "-o", output)
                return self._take(output)

        return Job(_("Comparing the training shapes"), comparing())

    def _take(self, folder: Path) -> dict[str, Any]:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        shapes = [read_surface(folder / f"{role}.vtp") for role in _SHAPE_ROLES]
        mean, arrays = read_surface(folder / "map.vtp"), _point_arrays(folder / "map.vtp")
        self.present(summary, mean, arrays, shapes, (folder / "report.html").read_bytes())
        return self.summary

    def present(
        self,
        summary: Mapping[str, Any],
        mean: Surface,
        arrays: Mapping[str, Floats],
        shapes: Sequence[Surface],
        report: bytes,
    ) -> None:
        """In place of the last comparison."""
        with self.logic.paused():
            self.remove_outputs()
            self.forget()
            self.summary = {key: value for key, value in summary.items() if key not in ("model", "variables")}
            self.showing = "SignificantDifference" if summary["map"]["significant_mm2"] else "Difference"
            put_bytes(self.output("report", "vtkMRMLTextNode", "Comparison report"), report)
            rows = [[*test.values()] for test in summary["tests"]]
            put_table(self.output("tests", "vtkMRMLTableNode", "Comparison tests"), [*summary["tests"][0]], rows)
            put_surface(self._model_node("map", f"Shape by {summary['by']}", BONE), mean, arrays)
            for (role, colour), label, shape in zip(_SHAPE_ROLES.items(), summary["shapes"], shapes, strict=True):
                put_surface(self._model_node(role, f"Shape: {label}", colour), shape)
        look_at(self.logic.scene, mean)

    def _model_node(self, role: str, name: str, colour: tuple[float, float, float]) -> Node:
        return self.output(role, "vtkMRMLModelNode", name, partial(style_surface, colour=colour))

    @property
    def map(self) -> Node | None:
        """The mean shape's model node, with all the point arrays of map.vtp."""
        return self.existing_output("map")

    def maps(self) -> list[str]:
        """Those of `MAPS` that the last comparison has."""
        mesh = self.map and self.map.GetPolyData()
        return [name for name in MAPS if mesh and mesh.GetPointData().HasArray(name)]

    def save_report(self, path: FilePath) -> None:
        if (node := self.existing_output("report")) is None:
            raise InputError("compare first.")
        write_bytes(self.logic.export.checked(path), bytes_of(node))

    def show(self) -> None:
        # Only on a change, so that what the user does in the Data module stays.
        self.remember("display", (self.showing, self.map), self._display)

    def _display(self) -> None:
        for node in filter(None, map(self.existing_output, _SHAPE_ROLES)):
            node.GetDisplayNode().SetVisibility(self.showing == SHAPES)
        if (node := self.map) is None:
            return
        if mapped := self.showing in self.maps():
            limit = round_limit(vtk_to_numpy(node.GetPolyData().GetPointData().GetArray(self.showing)))
            colour_by(node, self.showing, MAPS[self.showing], limit, signed=self.showing != "FluctuatingAsymmetry")
        node.GetDisplayNode().SetVisibility(mapped)
        if legend := legend_of(node):
            legend.SetVisibility(mapped)

    def model_changed(self) -> None:
        self.remove_outputs()
        self.summary = self.by = None
        self.adjust, self.groups = [], []


def _point_arrays(path: Path) -> dict[str, Floats]:
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput().GetPointData()
    arrays = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {array.GetName(): vtk_to_numpy(array).copy() for array in arrays if array.GetNumberOfComponents() == 1}
