"""Group differences, regressions and asymmetry from `psm compare`, as a map, two shapes and a table."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface

from ..i18n import tr as _
from ..job import Job, Steps, command, done, job_folder
from ..nodes.display import ACCENT, BONE, POINT, colour_by, round_limit, style_surface
from ..nodes.frame import Node
from ..nodes.stored import bytes_of, put_bytes
from ..nodes.views import looking_at
from ..nodes.writing import put_surface, put_table
from ..part import Part, Setting

MAPS = {
    "SignificantDifference": "Significant difference (mm)",
    "Difference": "Difference (mm)",
    "LocalDifference": "Local difference (mm)",
    "FluctuatingAsymmetry": "Fluctuating asymmetry (mm)",
}
SHAPES = {"first": ACCENT, "second": POINT}


class Comparing(Part):
    """by, adjust, groups, remove_size: the options of `psm compare`.

    showing: what `display` was last given. summary: what summary.json holds; None before a run.
    """

    by = Setting()
    adjust = Setting([])
    groups = Setting([])
    remove_size = Setting(False)
    showing = Setting()
    summary = Setting()

    def variables(self) -> list[str]:
        """The titles of the columns that the open model holds."""
        records = self.logic.model.description.records if self.logic.model else {}
        return list(records.get("variables", {}).get("values", ()))

    def add_table(self, path: FilePath) -> None:
        """Its values are kept with the model, and so in the scene."""
        done(self.adding_table(path))

    def adding_table(self, path: FilePath) -> Steps[None]:
        from PosteriorShapeModelLib.jobs.variables_table import with_table

        yield from self.logic.models.amending(partial(with_table, self.logic.need_model(), Path(path).absolute()))

    def start(self, folder: FilePath | None = None) -> Job:
        """The job's result is `summary`. `folder`, if given, gets the command's files, but for the scene."""
        if not self.by:
            raise InputError(_("choose the variable to compare by."))
        options = [f"--by={self.by}", *(f"--adjust={name}" for name in self.adjust)]
        options += [f"--groups={','.join(map(str, self.groups))}"] * bool(self.groups)
        options += ["--remove-size"] * self.remove_size
        files = ["report.html", "summary.json", "map.vtp", "first.vtp", "second.vtp"]
        options.append(f"--only={','.join(files + ['tests.csv', 'scans.csv', 'map.csv'] * bool(folder))}")

        def comparing() -> Steps[dict[str, Any]]:
            with job_folder() as own:
                output = Path(folder).absolute() if folder else own / "comparison"
                prior = self.logic.models.prior
                yield partial(prior.save, own / "model.h5")
                try:
                    yield from command("compare", own / "model.h5", *options, "-o", output)
                except InputError as error:
                    raise InputError(str(error).removeprefix(f"{own / 'model.h5'}: ")) from error
                if self.logic.models.prior is not prior:
                    raise InputError(_("the model was changed meanwhile; try again."))
                return (yield from self._taking(output))

        return Job(_("Comparing the training shapes"), comparing())

    def _taking(self, folder: Path) -> Steps[dict[str, Any]]:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        shapes = [read_surface(folder / f"{role}.vtp") for role in SHAPES]
        mean, arrays = read_surface(folder / "map.vtp"), _point_arrays(folder / "map.vtp")
        yield None
        yield from self.presenting(summary, mean, arrays, shapes, (folder / "report.html").read_bytes())
        return self.summary

    def presenting(
        self,
        summary: Mapping[str, Any],
        mean: Surface,
        arrays: Mapping[str, Floats],
        shapes: Sequence[Surface],
        report: bytes,
    ) -> Steps[None]:
        """In place of the last comparison."""
        with self.logic.paused():
            self.remove_outputs()
            self.summary = {key: value for key, value in summary.items() if key not in ("model", "variables")}
            put_bytes(self.output("report", "vtkMRMLTextNode", "Comparison report"), report)
            rows = [[*test.values()] for test in summary["tests"]]
            put_table(self.output("tests", "vtkMRMLTableNode", "Comparison tests"), [*summary["tests"][0]], rows)
            put_surface(self._model_node("map", f"Shape by {summary['by']}", BONE), mean, arrays)
            for (role, colour), label, shape in zip(SHAPES.items(), summary["shapes"], shapes, strict=True):
                put_surface(self._model_node(role, f"Shape: {label}", colour), shape)
        self.logic.stage.add(*map(self.existing_output, SHAPES))
        self.display("SignificantDifference" if summary["map"]["significant_mm2"] else "Difference")
        marked = mean.vertex_areas * (arrays["SignificantDifference"] != 0)
        surest = np.argmin(arrays["P"])
        place = {"facing": marked @ mean.normals, "through": mean.vertices[surest]} if marked.any() else {}
        yield None
        yield from looking_at(self.logic.scene, mean, **place)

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
            raise InputError(_("compare first."))
        write_bytes(self.logic.export.checked(path), bytes_of(node))

    def display(self, name: str) -> None:
        """Bring one of `maps()` or `SHAPES` to the front."""
        offered = [*self.maps(), *filter(self.existing_output, SHAPES)]
        if name not in offered:
            raise InputError(_("'{name}' cannot be shown; there are: {offered}.").format(name=name, offered=offered))
        if name in MAPS and (node := self.map):
            values = vtk_to_numpy(node.GetPolyData().GetPointData().GetArray(name))
            # A small significant lump must not pale beside a large difference elsewhere.
            few = name == "SignificantDifference" and values.any()
            limit = round_limit(np.median(np.abs(values[values != 0]), keepdims=True) if few else values)
            colour_by(node, name, MAPS[name], limit, signed=name != "FluctuatingAsymmetry")
        self.showing = name
        self.logic.stage.bring_forward(self.existing_output(name if name in SHAPES else "map"))

    def model_changed(self) -> None:
        self.remove_outputs()
        self.summary = self.by = self.showing = None
        self.adjust, self.groups = [], []


def _point_arrays(path: Path) -> dict[str, Floats]:
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput().GetPointData()
    arrays = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {array.GetName(): vtk_to_numpy(array).copy() for array in arrays if array.GetNumberOfComponents() == 1}
