"""Comparing from the console and the panel, against the library on the same model."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

import PosteriorShapeModelLib as psm
from support.cohorts import eggs, model_of

SEX = ["F", "M"] * 6


@pytest.fixture
def study():
    shapes = eggs(12, np.random.default_rng(0)) * np.tile([1, 1.2], 6)[:, None, None]
    return psm.with_variables(model_of(shapes), {"sex": SEX, "age": np.arange(30.0, 42)})


def shown(app):
    models = app.scene.GetNodesByClass("vtkMRMLModelNode")
    models.UnRegister(None)
    return [node.GetName() for node in models if node.GetName().startswith("Shape") and node.GetDisplayVisibility()]


def test_the_commands_scene_goes_on_in_the_module(app, study, tmp_path):
    study.save(tmp_path / "model.h5")
    expected = psm.compare_file(tmp_path / "model.h5", tmp_path, "sex", permutations=199, only=["scene.mrb"])
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    part = app.module.PosteriorShapeModelLogic().comparing
    assert (part.summary["p"], shown(app)) == (expected.p, ["Shape by sex"])
    differences = vtk_to_numpy(part.map.GetPolyData().GetPointData().GetArray("Difference"))
    np.testing.assert_allclose(differences, expected.map.overall.difference, atol=1e-5)
    part.showing = "shapes"
    assert shown(app) == ["Shape: F", "Shape: M"]
    part.save_report(tmp_path / "report.html")
    assert "Shape by sex" in (tmp_path / "report.html").read_text("utf-8")
