"""The panel, driven as a user would."""

import re

import numpy as np
import pytest
from PySide6 import QtWidgets

from PosteriorShapeModelLib.files.models import load_model
from PosteriorShapeModelLib.files.surfaces import read_surface, write_surface
from PosteriorShapeModelSlicer.nodes.display import legend_of
from support.application.nodes import RAS, array_of, model_node, point_list, vertices_of


@pytest.fixture
def completed(logic, user, bones):
    landmarks = point_list(bones[1].landmarks, "Mine")
    user.select("Landmarks", landmarks)
    return landmarks


def test_opening_adds_nothing_to_the_scene(app):
    before = app.scene.GetNumberOfNodes()
    app.open_module()
    assert app.scene.GetNumberOfNodes() == before
    assert not app.widget.panel.task.box.enabled


def test_the_notes_and_the_side_are_offered(logic, user, bones):
    three = dict(list(bones[1].landmarks.items())[::2])
    user.select("Landmarks", point_list(three))
    assert "cannot tell left from right" in user.text
    user.choose("Side", "Left")
    assert logic.posterior.mirrored
    assert "cannot tell" not in user.text and "Side: left" in user.text


def test_too_few_landmarks_are_explained_without_a_dialog(logic, user, bones, completed):
    for _ in range(4):
        completed.RemoveNthControlPoint(0)
    assert "Mine: 2 landmarks cannot fix the pose" in user.text
    assert logic.result.node.GetName() == "Model mean"
    assert not legend_of(logic.result.node).GetVisibility()


def test_the_point_that_does_not_fit_is_marked(logic, user, bones, completed):
    user.select("Surface points", point_list(bones[1].surface.vertices[::25]))
    wrong = np.add(completed.GetNthControlPointPosition(1), (0, 45, 0))
    completed.SetNthControlPointPosition(1, *wrong)
    (rows,) = user.tables
    assert [row[0] for row in rows if row[-1] == "set aside"] == [completed.GetNthControlPointLabel(1)]
    np.testing.assert_allclose(logic.evidence.existing_output("strays").GetNthControlPointPosition(0), wrong)


def test_guided_placement_with_a_skip(app, logic, user, bones):
    names = list(logic.model.landmarks)
    user.click("Place landmarks")
    for name in names:
        assert f"Click in a view: {name}" in user.text and "<img" in user.text
        if name == names[1]:
            user.click("Skip this landmark")
        else:
            app.click_in_view(bones[1].landmarks[name] * RAS)
    assert "Click in a view" not in user.text
    assert logic.posterior.fit.residuals["landmarks"].names == (names[0], *names[2:])
    user.click("Place landmarks")
    assert f"Click in a view: {names[1]}" in user.text


def test_the_first_landmarks_that_are_asked_for_lie_far_apart(app, logic, user):
    model, head = logic.model, logic.model.landmarks["fovea"]
    for vertex in np.argsort(np.linalg.norm(model.mean.vertices - head, axis=1))[1:5]:
        model = model.with_landmark(f"head {vertex}", model.mean.vertices[vertex])
    named = model.description.landmarks
    logic.models.use(model.with_description(landmarks=dict(sorted(named.items(), key=lambda it: "head" not in it[0]))))
    user.click("Place landmarks")
    asked = list(map(logic.evidence.landmarks.GetNthControlPointLabel, range(len(named))))
    assert sorted(asked) == sorted(named)
    assert sum(name.startswith("head") for name in asked[:6]) <= 1


def test_the_3d_view_turns_to_a_patient_who_is_out_of_sight(app, logic, user, bones):
    camera, far = app.scene.AddNewNodeByClass("vtkMRMLCameraNode"), np.array([3000.0, 2000, 1000])
    patient = bones[1].surface.with_vertices(bones[1].surface.vertices + far)
    model_node(patient)
    user.click("Place landmarks")
    middle = (patient.vertices.min(axis=0) + patient.vertices.max(axis=0)) / 2 * RAS
    np.testing.assert_allclose(camera.GetFocalPoint(), middle, atol=0.01)

    camera.SetFocalPoint((bones[1].landmarks["fovea"] + far) * RAS)
    chosen = camera.GetFocalPoint()
    for name in list(logic.model.landmarks)[:4]:
        app.click_in_view((bones[1].landmarks[name] + far) * RAS)
    assert logic.posterior is not None and camera.GetFocalPoint() == chosen

    logic.evidence.landmarks = None
    logic.evidence.landmarks = point_list({name: point - far for name, point in bones[1].landmarks.items()})
    assert np.linalg.norm(np.array(camera.GetFocalPoint()) - (middle - 2 * far * RAS)) < 20


def test_clicks_keep_going_to_the_list_when_a_stray_is_marked(app, logic, user, bones, completed):
    user.click("Place")
    points = bones[1].surface.vertices[::40].copy()
    points[12] += (0, 60, 0)
    for point in points:
        app.click_in_view(point * RAS)
    assert logic.evidence.points.GetNumberOfControlPoints() == len(points)
    assert np.flatnonzero(logic.posterior.fit.residuals["points"].stray).tolist() == [12]
    assert not logic.result.node.GetSelectable()


def test_removing_the_chosen_list_does_not_choose_another_patient(app, logic, user, bones, completed):
    point_list({name: point + 100 for name, point in bones[1].landmarks.items()}, "Somebody else")
    app.scene.RemoveNode(completed)
    assert user.field("Landmarks").currentNode() is None
    assert logic.posterior is None


def test_a_refresh_leaves_a_selectors_list_open(user, completed):
    box = user.field("Landmarks")._raw._box
    box.showPopup()
    user.panel.refresh()
    assert box.view().isVisible()
    box.hidePopup()


def test_sliders(logic, user, completed):
    user.field("Mode 1").value = 2
    user.field("Mode 3").value = -5
    np.testing.assert_allclose(vertices_of(logic.result.node), logic.posterior.instance([2, 0, -3]).vertices, atol=1e-3)
    assert "not the most likely one" in user.text
    user.unfold("Display")
    user.click("Widen the sliders to ± 9 SD")
    user.field("Mode 3").value = -9
    assert logic.modes.coefficients == [2, 0, -9]
    user.wait_until(lambda: f"Mode 1 ({100 * logic.modes.shares()[0]:.1f} %)" in user.text)
    user.click("Random sample")
    assert user.field("Mode 2").value == pytest.approx(logic.modes.coefficients[1], abs=0.006)
    user.click("Reset")
    np.testing.assert_allclose(vertices_of(logic.result.node), logic.posterior.mean.vertices)


def test_leaving_the_module_stops_the_animation(app, logic, user, completed):
    user.click("Animate")
    user.wait_until(lambda: logic.modes.moved)
    app.widget.exit()
    user.click("Animate")
    user.click("Stop")
    assert not logic.modes.moved


def test_naming_a_landmark_and_a_region(app, logic, user):
    mean = logic.model.mean
    user.task("Name landmarks and regions", "Remove a name")
    user.click("Click a point")
    assert logic.result.node.GetSelectable()
    app.click_in_view(mean.vertices[100] * RAS)
    user.click("Store in model")
    assert user.error() == "Type a name first."
    user.field("Name").text = "épine"
    user.click("Store in model")
    np.testing.assert_allclose(logic.model.landmarks["épine"], mean.vertices[100], atol=1e-6)

    user.click("Draw a curve")
    height = np.quantile(mean.vertices[:, 2], 0.4)
    centre = mean.vertices[np.abs(mean.vertices[:, 2] - height) < 15].mean(axis=0)
    for angle in np.linspace(0, 2 * np.pi, 8, endpoint=False):
        towards = (centre[0] + 14 * np.cos(angle), centre[1] + 14 * np.sin(angle), height)
        app.click_in_view(mean.closest([towards]).points[0] * RAS)
    user.field("Name").text = "lower end"
    user.click("Store in model")
    assert np.mean(array_of(logic.result.node, "Region") == (mean.vertices[:, 2] < height)) > 0.98
    assert not logic.result.node.GetSelectable()
    user.choose("Stored", "épine")
    user.click("Remove from model")
    assert "épine" not in logic.model.landmarks and "lower end" in logic.model.regions


def test_exports(app, logic, user, completed, tmp_path):
    user.unfold("Export")
    user.click("Mesh…", "")
    user.click("Mesh…", tmp_path / "mean")
    user.click("Posterior…", tmp_path / "patient é.h5")
    user.click("Table…", tmp_path / "fit.csv")
    user.click("Segmentation")
    user.click("Table")
    np.testing.assert_allclose(read_surface(tmp_path / "mean.vtp").vertices, logic.posterior.mean.vertices, atol=1e-3)
    np.testing.assert_allclose(load_model(tmp_path / "patient é.h5").normal_sd, logic.posterior.normal_sd, rtol=1e-4)
    assert len((tmp_path / "fit.csv").read_text("utf-8").splitlines()) == 7
    assert app.scene.GetFirstNodeByName("Residuals").GetNumberOfRows() == 6


def test_a_bad_file_is_one_sentence_and_changes_nothing(logic, user, completed, tmp_path):
    (tmp_path / "cut.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    before = logic.posterior
    user.click("Open…", tmp_path / "cut.h5")
    assert user.error().startswith(f"{tmp_path / 'cut.h5'}: ")
    assert logic.posterior is before


def test_a_missing_package_is_offered_on_the_click(app, logic, user, tmp_path, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelSlicer.panel.dialogs.find_spec", lambda name: None)
    user.click("Save…", False)
    assert "h5py" in app.questions[0] and not app.installed
    user.click("Save…", True, tmp_path / "model.h5")
    assert app.installed == [["h5py", f"numpy=={np.__version__}"]]
    assert load_model(tmp_path / "model.h5").rank == logic.model.rank


def test_a_faulty_section_leaves_the_others_working(app, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelSlicer.panel.sections.export.ExportSection.build", lambda self: 1 / 0)
    panel = app.open_module().panel
    assert "division by zero" in panel.faults.pop("export")
    assert panel.sections["result"].box.enabled and not panel.sections["export"].box.enabled


def test_building_from_nodes_and_cancelling(app, user, bones, tmp_path, monkeypatch):
    shapes = [bones[0].mean.with_vertices(vertices) for vertices in bones[0].training_shapes[:3]]
    nodes = [model_node(shape, "femur/1") for shape in shapes]
    user.task("Build a model")
    user.choose("From", "Nodes of the scene")
    for node in nodes:
        user.field("Nodes").check(node)
    before = app.scene.GetNumberOfNodes()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    user.click("Build…", tmp_path / "built.h5", wait=False)
    job = user.panel.job
    user.wait_until(lambda: len(list(tmp_path.glob("psm-job-*/scans/femur*"))) == 3 and job.progress[2])
    user.click("Cancel")
    assert not job.running and not list(tmp_path.glob("psm-*")) and not (tmp_path / "built.h5").exists()
    monkeypatch.setattr("tempfile.tempdir", None)
    assert app.scene.GetNumberOfNodes() == before

    logic = app.widget.logic
    user.panel.run(logic.building.from_nodes(nodes, options=["--in-correspondence"]))
    user.wait_for_job()
    assert len(logic.model.scores) == 3
    assert abs(bones[0].mean.size / logic.model.mean.size - 1) < 0.1


def test_a_failed_build_shows_the_cause(user, bones, tmp_path):
    write_surface(tmp_path / "scans" / "only.stl", bones[1].surface)
    user.task("Build a model")
    user.field("Folder of scans").currentPath = str(tmp_path / "scans")
    user.click("Build…", tmp_path / "built.h5")
    user.wait_for_job()
    assert "At least 2 scans" in user.error()


def test_a_deleted_result_is_said_to_be_gone(app, logic, user, completed):
    app.scene.RemoveNode(logic.result.node)
    assert "was deleted" in user.text and "95 % interval" not in user.text
    user.click("Show it again")
    np.testing.assert_allclose(vertices_of(logic.result.node), logic.posterior.mean.vertices, atol=1e-3)


def test_placing_anew_keeps_a_complete_list(logic, user, completed):
    user.click("Place landmarks", False)
    assert logic.evidence.landmarks is completed
    user.click("Place landmarks", True)
    assert "Click in a view" in user.text and completed.GetNumberOfDefinedControlPoints() == 6


def test_the_last_row_of_a_table_is_in_sight(user, completed):
    user.unfold("How the points fit")
    (table,) = user.in_sight(QtWidgets.QTableWidget)
    assert table.visualItemRect(table.item(5, 0)).bottom() <= table.viewport().height()


def test_every_caption_can_be_translated_and_every_task_has_its_icon(app, logic, user, completed):
    sources = "".join(path.read_text("utf-8") for path in app.module_file.parent.rglob("*.py"))
    marked = set(re.findall(r'\b_\("(.*?)"\)', sources))
    for task in [user.field("Task").itemText(index) for index in range(user.field("Task").count)]:
        user.task(task)
        assert not user.field("Task").itemIcon(user.field("Task").currentIndex).pixmap(16, 16).isNull()
        captions = [each.text() for each in user.in_sight(QtWidgets.QAbstractButton)]
        captions += [each.accessibleName() for each in user.in_sight(QtWidgets.QComboBox)]
        assert {task, *captions} - marked <= {"", "…"}
