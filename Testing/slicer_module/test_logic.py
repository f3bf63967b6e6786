"""The logic without a panel, against the library on the same numbers."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.nodes.display import legend_of
from PosteriorShapeModelSlicer.scene_file import write_scene
from support.application.nodes import RAS, array_of, model_node, point_list, put_under, vertices_of
from support.data import ROOT


@pytest.fixture
def landmarks(logic, bones):
    logic.complete(node := point_list(bones[1].landmarks, "Mine"))
    return node


def test_the_result_follows_in_place_and_equals_the_librarys(app, logic, bones, landmarks):
    node, count, marks = logic.result.node, app.scene.GetNumberOfNodes(), dict(bones[1].landmarks)
    marks["fovea"] = marks["fovea"] + (2, 1, 0)
    landmarks.SetNthControlPointPosition(list(marks).index("fovea"), *(marks["fovea"] * RAS))
    untouched = landmarks.GetMTime(), landmarks.GetDisplayNode().GetMTime()
    logic.evidence.landmark_sd = 1.5
    expected = bones[0].condition(psm.Landmarks(marks, 1.5))
    np.testing.assert_allclose(vertices_of(node), expected.mean.vertices, atol=1e-6)
    np.testing.assert_allclose(array_of(node, "NormalSD"), expected.normal_sd, rtol=1e-5)
    assert app.scene.GetNumberOfNodes() == count
    assert (landmarks.GetMTime(), landmarks.GetDisplayNode().GetMTime()) == untouched


def test_an_event_that_changes_no_position_fits_nothing(logic, landmarks):
    before = logic.posterior
    landmarks.SetNthControlPointSelected(0, False)
    assert logic.posterior is before


def test_distance_envelope_and_prior(app, logic, landmarks):
    posterior = logic.posterior
    mean, sd = posterior.mean, posterior.normal_sd
    logic.result.colouring = "Distance"
    assert "choose a surface or a segment" in logic.notes[-1]
    assert not legend_of(logic.result.node).GetVisibility()
    logic.result.compared_with = thicker = model_node(mean.displaced(mean.normals))
    assert np.median(array_of(logic.result.node, "Distance")) == pytest.approx(1, abs=0.1)
    put_under(thicker, psm.Rigid(translation=np.array([500.0, 0, 0])).matrix)
    assert array_of(logic.result.node, "Distance").max() < -300
    logic.result.envelope = logic.result.prior = True
    for role, sign in (("inner", -1), ("outer", 1)):
        offsets = vertices_of(logic.result.existing_output(role)) - mean.vertices
        np.testing.assert_allclose((offsets * mean.normals).sum(axis=1), sign * 1.96 * sd, rtol=1e-3)
    prior = vertices_of(logic.result.existing_output("prior"))
    np.testing.assert_allclose(prior, posterior.pose(logic.model.mean.vertices))
    logic.evidence.landmarks = None
    assert logic.result.existing_output("outer") is None


def test_samples_have_the_whole_uncertainty(logic, landmarks, rng):
    mean, scores = logic.posterior.mean, []
    for _ in range(25):
        logic.modes.sample(rng)
        across = ((vertices_of(logic.result.node) - mean.vertices) * mean.normals).sum(axis=1)
        scores.append(across / logic.posterior.normal_sd)
    assert np.std(scores) == pytest.approx(1, abs=0.12)


def test_arrows_carry_the_true_displacement(logic, landmarks):
    logic.modes.arrows = True
    logic.modes.move([3])
    longest = np.linalg.norm(logic.posterior.displacement([3]), axis=1).max()
    assert array_of(logic.modes.existing_output("arrows"), "Displacement").max() == pytest.approx(longest, rel=0.1)
    logic.modes.move([0])
    assert logic.modes.existing_output("arrows") is None and legend_of(logic.result.node).GetVisibility()


def test_bad_input_is_refused_by_name(logic, bones, landmarks):
    with pytest.raises(psm.InputError, match="Bone is not a"):
        logic.evidence.points = model_node(bones[1].surface)
    with pytest.raises(psm.InputError, match="is a result"):
        logic.result.compared_with = logic.result.node
    with pytest.raises(psm.InputError, match="between"):
        logic.modes.move([np.nan])
    for index, label in enumerate("abcdef"):
        landmarks.SetNthControlPointLabel(index, label)
    with pytest.raises(psm.InputError, match="Mine: the model has no landmark 'a'"):
        logic.export.outcome()


def test_slicers_default_labels_pair_by_number(logic, landmarks):
    named = logic.need_posterior().mean.vertices
    for index in range(landmarks.GetNumberOfControlPoints()):
        landmarks.SetNthControlPointLabel(index, f"F-{index + 1}")
    posterior = logic.need_posterior()
    assert np.abs(posterior.mean.vertices - named).max() < 0.1 and "F-1 is fovea" in " ".join(posterior.fit.notes)


def test_an_export_never_overwrites_the_model_file(logic, bones, tmp_path):
    bones[0].save(path := tmp_path / "femur.h5")
    logic.models.open(path)
    logic.complete(point_list(bones[1].landmarks))
    with pytest.raises(psm.InputError, match="would be overwritten"):
        logic.export.save_posterior(path)


def test_nodes_that_the_user_deletes(app, logic, landmarks):
    app.scene.RemoveNode(logic.result.node)
    logic.modes.move([1])
    np.testing.assert_allclose(vertices_of(logic.result.node), logic.posterior.mode(0, 1).vertices, atol=1e-3)
    app.scene.RemoveNode(logic.models.node)
    assert logic.model is None and logic.result.node is None


def test_an_imported_scene_keeps_its_references_when_ids_clash(app, logic, bones, landmarks, tmp_path):
    logic.result.envelope = True
    expected = logic.posterior.mean.vertices
    assert app.scene.WriteToMRB(str(tmp_path / "saved.mrb"))
    app.scene.Clear(0)
    assert logic.model is None and not logic.result.envelope
    point_list({name: point + 80 for name, point in bones[1].landmarks.items()}, "Somebody else")
    bystander = model_node(bones[1].surface)
    assert app.scene.ReadFromMRB(str(tmp_path / "saved.mrb"), False)
    assert logic.evidence.landmarks.GetName() == "Mine" and logic.result.envelope
    np.testing.assert_allclose(vertices_of(logic.result.node), expected, atol=1e-6)
    np.testing.assert_array_equal(vertices_of(bystander), bones[1].surface.vertices)


def test_a_newer_format_is_refused_and_left_alone(app, logic, landmarks, tmp_path):
    logic.state.node.SetParameter("FormatVersion", "2")
    assert app.scene.WriteToMRB(str(tmp_path / "newer.mrb"))
    assert app.scene.ReadFromMRB(str(tmp_path / "newer.mrb"), True)
    assert logic.model is None and "format 2 by a newer" in logic.problem
    with pytest.raises(psm.InputError, match="format 2"):
        logic.result.envelope = True
    assert app.scene.GetFirstNodeByName("Completed shape") is not None


def test_a_model_whose_text_was_edited_is_refused(logic):
    logic.models.node.SetText("notes")
    logic.forget()
    logic.update()
    assert logic.model is None and "Shape model: its text was changed" in logic.problem


def test_the_command_lines_scene_reopens_exactly_and_the_work_goes_on(app, bones, tmp_path, capfd):
    model, patient = bones
    dense = psm.SurfacePoints(patient.surface.vertices[::9], 0.5, normals=patient.surface.normals[::9])
    posterior = model.condition(psm.Landmarks(patient.landmarks, 2.0), dense, mirror=False)
    arrays = {"Predicted": posterior.normal_sd > 1}
    write_scene(path := tmp_path / "scène 1.mrb", posterior, point_arrays=arrays, surfaces={"Scan": patient.surface})
    assert capfd.readouterr() == ("", "")

    assert app.scene.ReadFromMRB(str(path), True)
    node = app.scene.GetFirstNodeByName("Completed shape")
    np.testing.assert_allclose(vertices_of(node), posterior.mean.vertices)
    assert node.GetDisplayNode().GetActiveScalarName() == "NormalSD" and "(mm)" in legend_of(node).GetTitleText()
    np.testing.assert_allclose(vertices_of(app.scene.GetFirstNodeByName("Scan")), patient.surface.vertices)

    logic = app.module.PosteriorShapeModelLogic()
    np.testing.assert_array_equal(logic.posterior.mean.vertices, posterior.mean.vertices)
    np.testing.assert_array_equal(array_of(node, "Predicted"), arrays["Predicted"])
    logic.evidence.landmarks.RemoveNthControlPoint(0)
    fewer = dict(list(patient.landmarks.items())[1:])
    expected = model.condition(psm.Landmarks(fewer, 2.0), dense, mirror=False)
    assert np.abs(expected.mean.signed_distances(vertices_of(node))).mean() < 0.1
    assert [len(own.points) for own in logic.posterior.fit.residuals.values()] == [5, len(dense.points)]
    assert array_of(node, "Predicted") is None


def test_the_logic_is_shared_until_it_is_closed(app, logic, landmarks):
    assert app.module.PosteriorShapeModelLogic() is logic
    node = logic.result.node
    logic.close()
    before = vertices_of(node)
    landmarks.SetNthControlPointPosition(0, *np.add(landmarks.GetNthControlPointPosition(0), 2))
    np.testing.assert_array_equal(vertices_of(node), before)
    assert app.module.PosteriorShapeModelLogic().result.node is node
    assert np.abs(vertices_of(node) - before).max() > 0.1


def test_switching_things_off_leaves_no_nodes_behind(app, logic, landmarks):
    def switch(on):
        logic.result.envelope = logic.naming.visible = logic.modes.arrows = on
        logic.modes.move([float(on)])

    before = app.scene.GetNumberOfNodes()
    switch(True)
    switch(False)
    assert app.scene.GetNumberOfNodes() == before


def test_a_fault_of_ours_takes_the_earlier_result_away(logic, landmarks, monkeypatch):
    printed = []
    monkeypatch.setattr("sys.excepthook", lambda *error: printed.append(error[0]))
    monkeypatch.setattr(logic.evidence, "evidence", lambda: 1 / 0)
    landmarks.SetNthControlPointPosition(0, 0, 0, 0)
    assert printed == [ZeroDivisionError] and "Unexpected error" in logic.problem
    assert logic.result.node.GetName() == "Model mean"


def test_importing_another_patient_mixes_in_nothing_of_the_first(app, logic, bones, landmarks, tmp_path):
    moved = {name: point + 80 for name, point in bones[1].landmarks.items()}
    write_scene(tmp_path / "second.mrb", second := bones[0].condition(psm.Landmarks(moved)))
    logic.evidence.points, logic.evidence.side = point_list(bones[1].surface.vertices[::40]), "right"
    first = logic.result.node
    before = vertices_of(first)
    assert app.scene.ReadFromMRB(str(tmp_path / "second.mrb"), False)
    assert (logic.evidence.points, logic.evidence.side) == (None, None)
    np.testing.assert_allclose(vertices_of(logic.result.node), second.mean.vertices)
    np.testing.assert_array_equal(vertices_of(first), before)
    logic.result.compared_with = first


@pytest.mark.parametrize("path", sorted(ROOT.glob("Testing/fixtures/format-*/scene.mrb")), ids=lambda p: p.parent.name)
def test_the_scenes_of_earlier_releases_still_open(app, path):
    """Each was written by `write_scene`, from a tiny synthetic model and six landmarks. Never write one anew."""
    assert app.scene.ReadFromMRB(str(path), True)
    node = app.scene.GetFirstNodeByName("Completed shape")
    saved, saved_sd = vertices_of(node), array_of(node, "NormalSD")
    logic = app.module.PosteriorShapeModelLogic()
    np.testing.assert_allclose(logic.need_posterior().mean.vertices, saved, atol=1e-3)
    np.testing.assert_allclose(logic.posterior.normal_sd, saved_sd, rtol=1e-3)
    logic.evidence.landmarks.RemoveNthControlPoint(0)
    assert logic.posterior.normal_sd.mean() > saved_sd.mean()


def test_weights_and_settings_reach_the_scene(app, bones, tmp_path):
    model, patient = bones
    points = psm.SurfacePoints(patient.surface.vertices[::80], 0.5, weights=[0, 1 / 3, *[1] * 8])
    posterior = model.condition(psm.Landmarks(patient.landmarks), points)
    write_scene(tmp_path / "scene.mrb", posterior, settings={"result.envelope": True})
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert app.scene.GetFirstNodeByName("95 % outer bound") is not None
    logic = app.module.PosteriorShapeModelLogic()
    assert logic.posterior is logic.model
    logic.evidence.points.SetNthControlPointDescription(2, "weight=0")
    assert np.flatnonzero(~logic.posterior.fit.residuals["points"].used).tolist() == [0, 2]
    with pytest.raises(AttributeError, match="envelop"):
        write_scene(tmp_path / "scene.mrb", posterior, settings={"result.envelop": True})


def test_a_scene_has_its_colour_scales_before_any_legend(app, logic, bones, landmarks):
    """The application draws a legend as soon as it has read it, and logs an error if its scale is yet to come."""
    logic.result.compared_with, logic.result.colouring = model_node(bones[1].surface), "Distance"
    order = list(app.scene.GetNodes())
    assert order.index(logic.result.node.GetDisplayNode().GetColorNode()) < order.index(legend_of(logic.result.node))
