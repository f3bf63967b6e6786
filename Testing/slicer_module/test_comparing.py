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


def shown(logic):
    return [each.node.GetName() for each in logic.stage.in_front()]


def test_the_commands_scene_goes_on_in_the_module(app, study, tmp_path):
    study.save(tmp_path / "model.h5")
    expected = psm.compare_file(tmp_path / "model.h5", tmp_path, "sex", permutations=199, only=["scene.mrb"])
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    logic = app.module.PosteriorShapeModelLogic()
    part = logic.comparing
    assert (part.summary["p"], shown(logic)) == (expected.p, ["Shape by sex"])
    differences = vtk_to_numpy(part.map.GetPolyData().GetPointData().GetArray("Difference"))
    np.testing.assert_allclose(differences, expected.map.overall.difference, atol=1e-5)
    part.display("second")
    assert shown(logic) == ["Shape: M"]
    part.save_report(tmp_path / "report.html")
    assert "Shape by sex" in (tmp_path / "report.html").read_text("utf-8")


def test_the_panel_takes_a_table_and_gives_the_librarys_answer(logic, user, study, tmp_path):
    logic.models.use(study.with_description(records={}))
    rows = [f"{k + 1},{sex},{30 + k}" for k, sex in enumerate(SEX)]
    (tmp_path / "table.csv").write_text("\n".join(["id,sex,age", *rows]))
    user.task("Compare groups or sides")
    assert "holds no variables" in user.text
    user.click("Add a table…", str(tmp_path / "table.csv"))
    user.choose("Compare by", "Side (asymmetry)")
    user.click("Compare")
    assert user.error().startswith("The scans do not tell of two sides")
    user.choose("Compare by", "sex")
    user.choose("Adjust for", "age")
    user.click("Compare")
    expected = psm.compare(study, "sex", "age")
    assert [row[:2] for row in user.tables[0]] == [[test.variable, f"{test.r_squared:.3f}"] for test in expected.tests]
    assert shown(logic) == ["Shape by sex"]
    user.choose("Show", "Shape: F")
    assert shown(logic) == ["Shape: F"]
    user.click("Tables and meshes…", str(tmp_path / "out"))
    assert len(psm.read_table(tmp_path / "out" / "scans.csv").ids) == 12
    logic.models.use(study)
    assert (logic.comparing.map, logic.comparing.summary) == (None, None)
