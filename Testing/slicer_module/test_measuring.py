"""The catalogue and the measurements that a model carries, on real MRML and through the panel."""

import json

import numpy as np
import pytest
from scipy.optimize import least_squares

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.installed import installed_path
from PosteriorShapeModelSlicer.worker import Worker
from support.application.nodes import RAS, model_node, point_list
from support.small_catalogue import serving, write_recipe

DEFINED = {"head radius": "radius(head)", "hook": "angle(centre(head), greater trochanter, lateral condyle)"}


def radius_of(points):
    return least_squares(lambda s: np.linalg.norm(points - s[:3], axis=1) - s[3], [*points.mean(axis=0), 20]).x[3]


def test_the_chooser_shows_the_terms_asks_for_a_yes_and_opens_what_is_installed(
    app, user, bones, monkeypatch, tmp_path, request
):
    monkeypatch.setenv("PSM_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Worker.dismiss()  # it keeps the environment that it started in
    request.addfinalizer(Worker.dismiss)
    with serving() as server:
        monkeypatch.setenv("PSM_MIRROR", server.address)
        write_recipe(server.address, commercial=False)
        server.files.clear()
        user.click("Real bones")
        user.choose("Bone", "Small femur")
        assert all(words in user.text for words in ("five synthetic people", "non-commercial", "1 MB"))
        user.click("Download and build", False)
        assert not server.requests
        user.click("Download and build", True)
        assert "404" in user.error()
        psm.with_measurements(bones[0], DEFINED).save(installed_path("small"))
        user.click("Real bones")
        user.click("Update", True)  # that model is not of this recipe, so the download is tried
        assert "404" in user.error()
    user.click("Real bones")
    user.click("Use this model")
    assert "five synthetic people" not in user.text and "The values appear" in user.text


def test_formulas_are_typed_drawn_and_removed(app, logic, user, bones):
    logic.complete(point_list(bones[1].landmarks))
    user.unfold("Measurements", "Formulas")
    user.field("Called").text, user.field("Formula").text = "hook", DEFINED["hook"][:-1]
    user.click("Store formula")
    assert "closing bracket" in user.error()
    user.field("Formula").text = DEFINED["hook"]
    user.click("Store formula")
    expected = psm.measure_anatomy(logic.posterior)["hook"]
    assert user.tables[-1][0][:2] == ["hook", f"{expected.value:.1f} °"]
    user.choose("Draw", "hook")
    assert app.scene.GetFirstNodeByClass("vtkMRMLMarkupsAngleNode").GetAngleDegrees() == pytest.approx(expected.value)
    user.click("Landmarks")
    first = app.scene.GetFirstNodeByName("Predicted landmarks").GetNthControlPointPosition(0)
    np.testing.assert_allclose(np.array(first) * RAS, logic.posterior.landmarks["fovea"], atol=1e-6)
    user.choose("Carried", "hook")
    user.click("Remove formula")
    assert not logic.measuring.answers.rows and not app.scene.GetFirstNodeByClass("vtkMRMLMarkupsAngleNode")


def test_the_console_and_the_commands_scene_measure_the_patients_surface_as_the_command_does(
    app, logic, bones, tmp_path
):
    model, bone = psm.with_measurements(bones[0], DEFINED), bones[1].surface
    swelling = np.isin(np.arange(800), model.regions["head"])[:, None] * 1.5
    model.save(tmp_path / "model.h5")
    psm.write_surface(tmp_path / "bone.vtp", swollen := bone.displaced(swelling * bone.normals))
    case = psm.PlanCase(surface=tmp_path / "bone.vtp", region="head")
    psm.plan_files(tmp_path / "model.h5", case, tmp_path / "out", only=["summary.json", "scene.mrb"])
    radius = json.loads((tmp_path / "out/summary.json").read_bytes())["measurements"][0]
    # The given surface is measured with its flat facets; a prediction is smooth, and passes through the vertices.
    facets = swollen.positions_at(swollen.random_places(2000, np.random.default_rng(0), swelling[:, 0] > 0))
    healthy = radius_of(bone.vertices[model.regions["head"]])
    assert radius["value"] == pytest.approx(radius_of(facets), abs=0.3)
    assert radius["after"]["low"] < healthy < radius["after"]["high"] and radius["after"]["value"] < radius["value"]

    def check():
        answers = logic.measuring.answers
        found = answers.measurements[0].value, answers.after["head radius"].value
        assert found == pytest.approx((radius["value"], radius["after"]["value"]), abs=0.02)

    logic.models.use(model)
    expected = psm.measure_anatomy(logic.fragment.complete(node := model_node(swollen)))
    assert logic.measuring.answers.measurements == expected.measurements
    logic.planning.plan(node, "head")
    check()
    logic.measuring.define({"twice": "times(2, head radius)"})
    check()
    assert app.scene.ReadFromMRB(str(tmp_path / "out/scene.mrb"), True)
    check()
