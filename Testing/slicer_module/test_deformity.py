"""The plan of a synthetic femur with a simulated malunion, in the panel and in the command's scene."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.jobs.correction import with_correction
from PosteriorShapeModelLib.jobs.plan import plan_outcome
from PosteriorShapeModelSlicer.nodes.display import TO_ADD
from PosteriorShapeModelSlicer.nodes.reading import SurfaceSource
from support.application.nodes import model_node, shown_in_3d, vertices_of
from support.fragments import UP, unseen_femur
from support.malunions import healed
from support.small_models import femur_example

MODEL, BONE = femur_example()[0], unseen_femur()
CROOKED = healed(BONE, -UP, 0.5, bend=20).surface


def misses_of(node):
    return np.median(BONE.closest(SurfaceSource(node).surface().vertices[::20]).distances)


def test_the_panel_shows_the_cut_and_the_scene_goes_on_from_it(app, logic, user, tmp_path):
    logic.models.use(MODEL)
    given = model_node(CROOKED, "Femur")
    before = vertices_of(given).copy()
    user.task("Plan a healthy shape")
    user.select("Patient's surface", given)
    user.click("Plan")
    assert "take out a wedge" in user.text and "Remove up to" not in user.text
    assert sorted(shown_in_3d(app)) == ["Part that moves", "Part that stays", "Wedge"]
    assert misses_of(logic.deformity.parts[1]) > 20
    user.click("Show it corrected")
    assert misses_of(logic.deformity.parts[1]) < 4 and "Wedge" not in shown_in_3d(app)
    user.choose("Wedge", "Opening: put a graft in")
    assert "put in a wedge" in user.text and "Wedge" in shown_in_3d(app)
    logic.export.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "put in a wedge" in page and "The wedge to put in is blue" in page and "too much bone" not in page
    assert logic.deformity.wedge_node.GetDisplayNode().GetColor() == TO_ADD
    assert np.array_equal(vertices_of(given), before) and given.GetTransformNodeID() is None

    plan = logic.planning.current
    with_correction(plan_outcome(plan, "femur"), plan.deformity).writers["scene.mrb"](tmp_path / "scene.mrb")
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert "put in a wedge" in user.text and sorted(shown_in_3d(app)) == ["Part that moves", "Part that stays"]
    logic.deformity.wedge = "closing"
    wedge = SurfaceSource(logic.deformity.wedge_node).surface()
    assert wedge.volume == pytest.approx(plan.deformity.with_wedge("closing").osteotomy.wedge.volume, rel=1e-3)
    logic.fragment.clear()
    assert not logic.deformity.parts and logic.deformity.transform is None
    with pytest.raises(psm.InputError, match="no plan of a bent"):
        logic.deformity.look()
