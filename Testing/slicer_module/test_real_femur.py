"""The user's whole path through the panel, on real femora, with a scene close, an import and a reload."""

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.thinning import spread_subset
from support.application.nodes import RAS, array_of, model_node, vertices_of


def test_from_a_model_file_to_a_report(app, user, data, rng, tmp_path):
    unseen, *others = map(psm.read_surface, sorted((data / "femur-corresponded" / "meshes").glob("*.ply"))[:11])
    model = psm.train_model([bone.vertices for bone in others], unseen.triangles)
    model.save(tmp_path / "femur.h5")
    patient, corners = unseen.transformed(psm.Rigid.random(rng)), spread_subset(model.mean.vertices, 6)

    user.click("Open…", tmp_path / "femur.h5")
    user.task("Check or calibrate the model")
    assert "18,291 vertices, 9 modes" in user.text and model.description.calibration in user.text
    (tmp_path / "femur.h5").unlink()
    user.task("Name landmarks and regions")
    for number, vertex in enumerate(corners):
        user.click("Click a point")
        app.click_in_view(model.mean.vertices[vertex] * RAS)
        user.field("Name").text = f"L{number}"
        user.click("Store in model")
    user.click("Load example", False)

    user.task("Complete from points")
    user.click("Place landmarks")
    for vertex in corners:
        app.click_in_view(patient.vertices[vertex] * RAS)
    logic = app.widget.logic
    user.choose("Colour by", "Signed distance (mm)")
    user.select("Distance to", model_node(patient))
    user.wait_for_job()
    from_landmarks = np.abs(array_of(logic.result.node, "Distance")).mean()
    user.click("Place")
    for point in patient.positions_at(patient.random_places(12, rng)):
        app.click_in_view(point * RAS)
    user.click_beside("Surface points", "place")
    user.wait_for_job()
    misses = np.abs(array_of(logic.result.node, "Distance"))
    assert misses.mean() < from_landmarks < 3
    assert np.mean(misses < 1.96 * array_of(logic.result.node, "NormalSD")) > 0.85

    user.unfold("Display")
    user.click("95 % envelope")
    user.field("Mode 2").value = 1
    shown = vertices_of(logic.result.node)
    assert app.scene.WriteToMRB(str(tmp_path / "work.mrb"))
    app.scene.Clear(0)
    assert "open a model" in user.text.lower()
    app.reload()
    assert app.scene.ReadFromMRB(str(tmp_path / "work.mrb"), False)
    logic = app.widget.logic
    assert user.field("Landmarks").currentNode().GetName() == "Landmarks"
    assert np.abs(logic.posterior.mode(1, 1).signed_distances(shown)).mean() < 0.1

    landmarks, before = logic.evidence.landmarks, logic.posterior.landmarks["L0"]
    landmarks.SetNthControlPointPosition(0, *np.add(landmarks.GetNthControlPointPosition(0), (0, 0, 2)))
    assert logic.posterior.landmarks["L0"][2] > before[2] + 0.1
    user.unfold("Export")
    user.click("Report…", tmp_path / "report.html")
    assert [path.replace("\\", "/") for path in app.opened_urls] == [(tmp_path / "report.html").as_posix()]
    assert "L5" in (tmp_path / "report.html").read_text(encoding="utf-8")
