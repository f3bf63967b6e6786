"""Each task, through the panel's own buttons and the worker process. Every check expects an empty scene."""

from __future__ import annotations

import time
from functools import cache
from pathlib import Path
from typing import Any
from unittest import TestCase

import numpy as np
import qt
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from PosteriorShapeModelLib.evidence.radiograph import Radiograph
from PosteriorShapeModelLib.files.images import write_volume
from PosteriorShapeModelLib.geometry.camera import Camera
from PosteriorShapeModelLib.geometry.cutting import clipped, closed
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.silhouette import Silhouette
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.model.shape_model import Prior
from PosteriorShapeModelLib.training.example import example
from PosteriorShapeModelLib.training.synthetic import SyntheticFemur

from ..job import Job, job_folder
from ..nodes.frame import FLIP_MATRIX, Node, flipped
from ..nodes.reading import LABELMAP, SurfaceSource, segment_names
from ..nodes.writing import put_surface
from ..panel.contents import TASKS
from ..panel.panel import Panel, name_of
from .scans import synthetic_scan

_LONGEST_WAIT_SECONDS = 600


@cache
def _small_example() -> tuple[Prior, SyntheticFemur]:
    return example(12, vertices=800)


class TaskChecks:
    def __init__(self, test: TestCase, panel: Panel) -> None:
        self.test, self.panel, self.logic, self.scene = test, panel, panel.logic, panel.logic.scene

    def pages(self) -> None:
        """Every task and section must build, refresh and explain its controls, without a model and with a result."""
        for has_result in (False, True):
            if has_result:
                self.logic.models.load_example()
            for name in map(name_of, TASKS):
                self.panel.choose(name)
                forms = [
                    form for page in (self.panel.task, *self.panel.sections.values()) for form in (page, *page.folds)
                ]
                folded = [form for form in forms if not form.is_open]
                for form in folded:
                    form.box.collapsed = False
                self._settle()
                for form in folded:
                    form.box.collapsed = True
        controls = (qt.QPushButton, qt.QCheckBox, qt.QComboBox, qt.QDoubleSpinBox, qt.QLineEdit, qt.QTableWidget)
        for control in (each for kind in controls for each in self.panel.widget.findChildren(kind)):
            self.test.assertTrue(_tip_of(control), f"a {control.className()} has no tooltip")

    def points(self) -> None:
        logic = self.logic
        logic.models.load_example()
        first, places = logic.evidence.landmarks, logic.need_posterior().landmarks
        self._press("points")
        self.test.assertIsNot(logic.evidence.landmarks, first)
        for index, (name, place) in enumerate(places.items()):
            self.test.assertEqual(logic.guide.next_name, name)
            logic.evidence.landmarks.SetNthControlPointPosition(index, *flipped(place))
            self._settle()
        self.test.assertFalse(logic.guide.active)
        self.test.assertIsNotNone(logic.posterior, logic.problem)
        sections: dict[str, Any] = self.panel.sections
        sections["modes"].sliders[0].value = 1.5
        self.test.assertEqual(logic.modes.coefficients, [1.5])

    def fragment(self) -> None:
        bone = self._open_small_example().surface
        height = bone.vertices[:, 2]
        self.logic.fragment.surface = given = self._model_node(bone.subset(height < np.quantile(height, 0.75)))
        self._press("fragment")
        self.test.assertLess(bone.closest(self.logic.need_posterior().mean.vertices).distances.mean(), 2)
        self.test.assertEqual(self.logic.stage.in_front(), [SurfaceSource(self.logic.result.node)])
        self.test.assertFalse(given.GetDisplayNode().GetVisibility())

    def radiographs(self) -> None:
        bone = self._open_small_example().surface
        for axes in (np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]), np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]])):
            camera = Camera.facing(axes, 1000.0, 0.5, np.zeros(2)).before(Rigid(translation=-bone.centroid))
            points = camera.pixels(Silhouette.of(bone, camera.source).longer_than(50).positions)
            self.logic.radiographs.add(Radiograph([points], projection=camera.matrix))
        self.panel.choose("radiographs")
        self._settle()
        self.test.assertLess(bone.closest(self.logic.need_posterior().mean.vertices).distances.mean(), 1)
        outline: Node = self.logic.radiograph.existing_output("outline")
        self.test.assertGreater(outline.GetPolyData().GetNumberOfLines(), 50)

    def planning(self) -> None:
        bone, region = self._open_small_example().surface, self.logic.need_model().regions["trochlea"]
        swelling = np.zeros((len(bone.vertices), 1))
        swelling[region] = 6.0
        self.logic.fragment.surface = self._model_node(bone.displaced(swelling * bone.normals))
        self.logic.planning.marked_by = ["model", "trochlea"]
        self._press("planning")
        self.test.assertTrue(self.logic.planning.need_plan().abnormal)
        self.test.assertAlmostEqual(self.logic.planning.need_plan().to_remove.depth_mm, 6, delta=3)

    def reduction(self) -> None:
        bone = self._open_small_example().surface
        above = (bone.vertices - bone.centroid) @ (0.8, 0, 1)
        upper, lower = (closed(clipped(bone, levels)) for levels in (above, -above))
        displacement = Rigid.about(lower.centroid, np.radians([0, 15, 0]), np.array([20.0, 0, -10]))
        self.logic.reduction.sources = [self._model_node(upper), self._model_node(lower.transformed(displacement))]
        self._press("reduction")
        shown = SurfaceSource(self.logic.reduction.node_of(1)).surface()
        self.test.assertLess(lower.closest(shown.vertices).distances.mean(), 3)

    def digitising(self) -> None:
        patient, logic, motion = self._open_small_example(), self.logic, vtkMatrix4x4()
        logic.pointer.tip = tip = self.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")

        def move_to(point: np.ndarray) -> None:
            for axis, value in enumerate(flipped(point)):
                motion.SetElement(axis, 3, value)
            tip.SetMatrixTransformToParent(motion)

        for name, point in patient.landmarks.items():
            move_to(point)
            logic.pointer.touch_landmark(name)
        logic.next_point.active, before = True, logic.need_posterior().normal_sd.mean()
        assert logic.next_point.suggestion is not None
        move_to(patient.surface.closest(logic.next_point.suggestion.position).points[0])
        self._press("digitising")
        self.test.assertLess(logic.need_posterior().normal_sd.mean(), before)

    def naming(self) -> None:
        self._open_small_example()
        place, naming = self.logic.need_model().mean.vertices[100], self.logic.naming
        self.panel.choose("naming")
        naming.draw("point")
        naming.existing_output("point").AddControlPoint(*flipped(place))  # type: ignore[union-attr]
        self.panel.task.name_field.text = "spot"  # type: ignore[attr-defined]
        self._press("naming")
        np.testing.assert_allclose(self.logic.need_model().landmarks["spot"], place, atol=1e-3)

    def measuring(self) -> None:
        """A formula that the model carries is worked out unasked, and drawn."""
        patient, measuring = self._open_small_example(), self.logic.measuring
        measuring.define({"reach": "distance(centre(head), medial condyle)"})
        self.logic.fragment.surface, measuring.drawn = self._model_node(patient.surface), ["reach"]
        self._press("fragment")
        (reach,), line = measuring.answers.measurements, self.scene.GetFirstNodeByClass("vtkMRMLMarkupsLineNode")
        self.test.assertGreater(reach.given_share, 0.8)
        self.test.assertAlmostEqual(line.GetLineLengthWorld(), reach.value, places=3)

    def building_and_evaluating(self) -> None:
        model = _small_example()[0]
        nodes = [self._model_node(model.mean.with_vertices(shape)) for shape in model.training_shapes[:4]]
        self._run("building", self.logic.building.from_nodes(nodes, options=["--in-correspondence"]))
        self.test.assertEqual(self.logic.need_model().rank, 3)
        self.logic.evaluating.points = 30
        self._press("evaluating")
        self.test.assertIn("generalisation", self.logic.evaluating.charts())

    def comparing(self) -> None:
        part = self.logic.comparing
        self.logic.models.use(_small_example()[0])
        sizes = [
            self.logic.need_model().mean.with_vertices(shape).size for shape in _small_example()[0].training_shapes
        ]
        with job_folder() as folder:
            rows = [
                f"{number},{'large' if size > np.median(sizes) else 'small'}" for number, size in enumerate(sizes, 1)
            ]
            (folder / "table.csv").write_text("\n".join(["id,build", *rows]), encoding="utf-8")
            self._run("comparing", Job("", part.adding_table(folder / "table.csv")))
        part.by = "build"
        self._press("comparing")
        self.test.assertLess(part.summary["p"], 0.05)
        self.test.assertEqual([each.node for each in self.logic.stage.in_front()], [part.map])

    def segmenting(self) -> None:
        """A refit renews the segment that is as it was made, also under a new name, and keeps all edits."""
        part, (image, label) = self.logic.segmenting, synthetic_scan(9)
        with job_folder() as folder:
            for seed in range(4):
                for kind, volume in zip(("images", "labels"), synthetic_scan(seed), strict=True):
                    write_volume(folder / kind / f"{seed}.nrrd", volume)
            self._run("segmenting", part.build_atlas(folder / "images", folder / "labels", folder / "atlas.h5"))
        part.image, part.follows_clicks = self._volume_node(image), False
        self._press("segmenting")
        node, true_mm3 = part.segmentation, label.voxels.sum() * label.spacing.prod()
        self.test.assertAlmostEqual(part.summary["volumes_mm3"]["1"] / true_mm3, 1, delta=0.15)

        segments, before = node.GetSegmentation(), SurfaceSource(node).surface()
        segments.GetNthSegment(0).SetName("Renamed")
        segments.AddEmptySegment("", "Added")
        part.points = self.logic.evidence.new_list("Boundary points")
        part.points.AddControlPoint(*flipped(before.vertices[0] + 1.5 * before.normals[0]))
        self._press("segmenting")
        self.test.assertEqual(list(segment_names(node).values()), ["Renamed", "Added"])
        self.test.assertNotEqual(SurfaceSource(node, "Renamed").surface().volume, before.volume)

        labelmap = segments.GetNthSegment(0).GetRepresentation(LABELMAP)
        voxels = vtk_to_numpy(labelmap.GetPointData().GetScalars())
        voxels[: len(voxels) // 2] = 0
        labelmap.Modified()
        edited = SurfaceSource(node, "Renamed").surface().volume
        self._press("segmenting")
        self.test.assertEqual((part.kept, segments.GetNumberOfSegments()), (["Renamed"], 3))
        self.test.assertEqual(SurfaceSource(node, "Renamed").surface().volume, edited)

    def loose_files(self) -> None:
        """A scene whose model was saved as "Shape model (.h5)" opens with its model."""
        self._open_small_example()
        with job_folder() as folder:
            self.scene.SetRootDirectory(str(folder))
            rows = ("PosteriorShapeModelFile", self.logic.models, "femur.h5"), ("ModelFile", self.logic.result, "a.vtk")
            for kind, part, name in rows:  # as the Save dialog writes them
                asked = {"nodeID": part.node.GetID(), "fileName": str(folder / name)}
                self.test.assertTrue(slicer.app.coreIOManager().saveNodes(kind, asked))
            self.test.assertTrue(self.scene.Commit(path := str(Path(folder, "loose.mrml"))))
            self.scene.Clear(0)
            self.scene.SetURL(path)
            self.test.assertTrue(self.scene.Import())
        self.test.assertIsNotNone(self.logic.model, self.logic.problem)

    def _open_small_example(self) -> SyntheticFemur:
        model, patient = _small_example()
        self.logic.models.use(model)
        return patient

    def _model_node(self, surface: Surface) -> Node:
        node = self.scene.AddNewNodeByClass("vtkMRMLModelNode", self.scene.GenerateUniqueName("Synthetic femur"))
        node.CreateDefaultDisplayNodes()
        put_surface(node, surface)
        return node

    def _volume_node(self, volume: Volume) -> Node:
        node = self.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Synthetic scan")
        image, to_ras = vtkImageData(), vtkMatrix4x4()
        image.SetDimensions(*volume.shape)
        image.GetPointData().SetScalars(numpy_to_vtk(volume.voxels.ravel(order="F"), deep=True))
        to_ras.DeepCopy((FLIP_MATRIX @ volume.index_to_lps).ravel().tolist())
        node.SetIJKToRASMatrix(to_ras)
        node.SetAndObserveImageData(image)
        return node

    def _press(self, task: str) -> None:
        self.panel.choose(task)
        self._settle()
        self.test.assertTrue(self.panel.task.main.enabled)
        self.panel.task.main.click()
        self._settle()

    def _run(self, task: str, job: Job) -> None:
        """For the buttons that would ask for a file."""
        self.panel.choose(task)
        self.panel.run(job)
        self._settle()

    def _settle(self) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        slicer.app.processEvents()
        while self.panel.is_busy:
            self.test.assertLess(time.monotonic(), deadline, "the work did not end")
            time.sleep(0.01)
            slicer.app.processEvents()
        self.panel.refresh()
        self.test.assertEqual(self.panel.faults, {})


def _tip_of(widget: Any) -> str:
    """Qt shows the nearest parent's tooltip. That of a whole fold or section does not explain one control."""
    while widget is not None and not widget.className().startswith("ctkCollapsible"):
        if widget.toolTip:
            return widget.toolTip
        widget = widget.parentWidget()
    return ""
