"""The pointer, the next point, measurements and variables, on real MRML and through the panel."""

import numpy as np
import pytest
import vtk

import PosteriorShapeModelLib as psm
from support.application.nodes import RAS, point_list, put_under, vertices_of


class Tracker:
    """A tip under a parent transform, as a calibrated stylus is."""

    def __init__(self, scene):
        self.node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "StylusTip")
        self.parent = put_under(self.node, np.eye(4))
        self.node.SetMatrixTransformToParent(self._shift((0, 0, -150)))

    @staticmethod
    def _shift(ras):
        transform = vtk.vtkTransform()
        transform.Translate(*ras)
        return transform.GetMatrix()

    def move_to(self, lps):
        self.parent.SetMatrixTransformToParent(self._shift(lps * RAS + (0, 0, 150)))


def table_rows(node):
    return [[node.GetCellText(r, c) for c in range(node.GetNumberOfColumns())] for r in range(node.GetNumberOfRows())]


def test_from_touched_landmarks_to_the_tolerance(app, logic, user, bones):
    patient, tracker = bones[1], Tracker(app.scene)
    user.task("Digitise with a pointer", "Aim")
    user.select("Pointer tip", tracker.node)
    for _ in patient.landmarks:
        tracker.move_to(patient.landmarks[user.field("Landmark").currentText])
        user.click("Touch landmark")
    expected = bones[0].condition(psm.Landmarks(patient.landmarks))
    np.testing.assert_allclose(vertices_of(logic.result.node), expected.mean.vertices, atol=1e-3)

    user.click("Suggest the next point")
    user.choose("Reachable", "proximal")
    user.choose("Target", "head")
    user.field("Tolerance").value = 0.7
    marker = logic.next_point.existing_output("point")
    for _ in range(30):
        if "is reached" in user.text:
            break
        place = np.array(marker.GetNthControlPointPosition(0)) * RAS
        assert logic.posterior.mean.closest(place).places.nearest_vertices[0] in bones[0].regions["proximal"]
        tracker.move_to(patient.surface.closest(place).points[0])
        user.click("Touch point")
    assert "is reached" in user.text and not marker.GetNumberOfControlPoints()
    count = logic.evidence.points.GetNumberOfControlPoints()
    assert logic.next_point.chart.GetNthPlotSeriesNode(0).GetTableNode().GetNumberOfRows() == count + 1
    user.click("Undo point")
    assert "should reach" in user.text

    app.layout.SetViewArrangement(app.layout.SlicerLayoutFourUpView)
    user.click("Show the plot")
    assert app.shown_chart is logic.next_point.chart
    assert app.layout.GetViewArrangement() == app.layout.SlicerLayoutConventionalPlotView  # it has the 3D view


def test_a_sweep_records_only_new_places_on_the_bone(app, logic, bones):
    surface, tracker = bones[1].surface, Tracker(app.scene)
    logic.complete(point_list(bones[1].landmarks))
    logic.pointer.tip = tracker.node
    tracker.move_to(surface.vertices[0])
    logic.pointer.start_sweep()
    for position in (
        surface.vertices[0] + 0.2,
        surface.vertices[400],
        surface.vertices[400] + 40 * surface.normals[400],
    ):
        tracker.move_to(position)
    logic.pointer.stop_sweep()
    tracker.move_to(surface.vertices[200])
    np.testing.assert_allclose(logic.posterior.fit.residuals["points"].points, surface.vertices[[0, 400]], atol=1e-6)


def test_measurements_follow_the_evidence_and_reach_the_report(logic, user, bones, tmp_path):
    landmarks = point_list(bones[1].landmarks)
    logic.complete(landmarks)
    user.unfold("Measurements")
    user.click("Add measurement")
    user.choose("Measure", "Sphere")
    user.click("Add measurement")
    expected = psm.measure_distance(logic.posterior, "fovea", "lesser trochanter")
    assert user.tables[-1][0] == [
        expected.name,
        f"{expected.value:.1f} mm",
        f"{expected.low:.1f} to {expected.high:.1f}",
    ]
    assert table_rows(logic.measuring.table)[1][0] == "head radius"
    logic.export.save_report(tmp_path / "report.html")
    assert "head radius" in (tmp_path / "report.html").read_text(encoding="utf-8")
    landmarks.RemoveAllControlPoints()
    assert table_rows(logic.measuring.table) == []


def test_each_variable_has_a_field(app, logic, user):
    people = psm.synthetic_femora(25, np.random.default_rng(3), vertices=600)
    model = psm.train_model([p.surface.vertices for p in people], people[0].surface.triangles, calibrate=False)
    model = psm.with_variables(model, {"height": [p.height_cm for p in people], "sex": [p.sex for p in people]})
    logic.models.use(model)
    user.unfold("Options")

    def type_height(text):
        user.field("height").text = text
        user.field("height")._raw.editingFinished.emit()
        app.settle()

    type_height("188")
    user.choose("sex", "M")
    expected = model.condition(psm.Variables(height=188, sex="M"))
    np.testing.assert_allclose(vertices_of(logic.result.node), expected.mean.vertices, atol=1e-3)
    type_height("1.88")
    assert "same unit" in user.error() and user.field("height").text == "188"
    type_height("")
    assert logic.variables.values == {"sex": "M"}
    assert logic.measuring.answers.estimates[0].value == pytest.approx(177, abs=4)

    logic.models.use(model.condition(psm.Variables(HEIGHT=190), psm.Variables(sex="M")))
    assert user.field("height").text == "190"
    type_height("")
    assert [item.values for item in logic.posterior.evidence] == [{"sex": "M"}]
