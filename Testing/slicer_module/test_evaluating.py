"""Evaluating and calibrating from the panel, against the library on the same model."""

from collections import Counter

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.training.evaluation import evaluate
from support.application.nodes import point_list


def kinds_in(scene):
    scene.GetSubjectHierarchyNode()  # the scene makes it on first use
    return Counter(node.GetClassName() for node in scene.GetNodes())


def plotted(chart, number):
    series = chart.GetNthPlotSeriesNode(number)
    table = series.GetTableNode().GetTable()
    return [vtk_to_numpy(table.GetColumnByName(name)) for name in (series.GetXColumnName(), series.GetYColumnName())]


def test_the_plots_hold_the_librarys_curves_until_the_model_changes(app, logic, user, bones, tmp_path):
    before = kinds_in(app.scene)
    user.task("Check or calibrate the model", "Try your own case")
    user.field("Given landmarks").text = "fovea, greater trochanter, medial condyle, lateral condyle"
    user.click("Evaluate")
    ((row,),) = user.tables
    assert row[0] == "4 landmarks" and 0.5 < float(row[1]) < 6

    expected = evaluate(bones[0], [])
    curve = expected.generalisation
    user.choose("Show plot", "Generalisation")
    chart = app.shown_chart
    np.testing.assert_allclose(plotted(chart, 0), [curve.modes, curve.values], rtol=1e-3)
    assert plotted(chart, 1)[1].max() == pytest.approx(max(np.add(curve.values, curve.errors)), rel=1e-3)
    scores = plotted(logic.evaluating.charts()["scores"], 0)
    np.testing.assert_allclose(scores, bones[0].scores[:, :2].T, atol=1e-4)

    assert app.scene.WriteToMRB(str(tmp_path / "work.mrb"))
    assert app.scene.ReadFromMRB(str(tmp_path / "work.mrb"), True)
    logic.naming.remove("fovea")
    user.click("Quality report…", tmp_path / "quality.html")
    assert "Generalisation" in (tmp_path / "quality.html").read_text(encoding="utf-8")

    logic.models.use(bones[0].truncate(3))
    assert logic.evaluating.summary is None and not user.tables
    assert app.scene.GetNumberOfNodesByClass("vtkMRMLTableNode") == 0
    assert kinds_in(app.scene) - before == Counter(["vtkMRMLTextStorageNode", "vtkMRMLModelStorageNode"])


def test_calibrating_keeps_the_evidence_and_widens_the_result(logic, user, bones):
    model = bones[0]
    imported = psm.train_model(model.training_shapes, model.mean.triangles, calibrate=False)
    logic.models.use(imported.with_description(landmarks=model.description.landmarks))
    narrow = logic.complete(point_list(bones[1].landmarks)).normal_sd.mean()
    assert "not calibrated" in user.text
    user.task("Check or calibrate the model")
    user.click("Calibrate on its training shapes")
    user.task("Complete from points")
    assert "not calibrated" not in user.text.lower()
    assert logic.posterior.normal_sd.mean() > narrow and logic.models.amended
