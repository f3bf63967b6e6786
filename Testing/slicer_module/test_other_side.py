"""The one selector of the other side."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from support.application.nodes import model_node, point_list
from support.fragments import UP, Slab, ball
from support.small_models import femur_example
from support.two_sides import two_femora

MODEL = femur_example()[0]


@pytest.fixture
def logic(logic):
    logic.models.use(MODEL)
    return logic


def test_it_counts_in_a_completion_and_stays_in_a_saved_scene(app, logic, user, tmp_path):
    right, left = two_femora()
    user.task("Complete a surface")
    user.select("Patient's surface", model_node(Slab(right.surface, UP, 0, 0.7).opened(), "Distal"))
    user.select("Other side", model_node(left, "Left"))
    user.click("Complete")
    assert logic.posterior is logic.model and logic.posterior.shape.model.is_narrowed
    before = logic.posterior.mean.vertices
    assert app.scene.WriteToMRB(str(tmp_path / "scene.mrb")) and app.scene.ReadFromMRB(
        str(tmp_path / "scene.mrb"), True
    )
    assert logic.posterior is logic.model and logic.other_side.surface.name == "Left"
    np.testing.assert_allclose(logic.posterior.mean.vertices, before, atol=1e-4)
    logic.other_side.surface = None
    assert not logic.posterior.shape.model.is_narrowed


def test_the_console_gives_what_the_library_does_and_names_a_wrong_node(logic):
    right, left = two_femora()
    logic.other_side.surface = model_node(left, "Left")
    expected = MODEL.condition(psm.Landmarks(right.landmarks), psm.OtherSide(left))
    np.testing.assert_allclose(
        logic.complete(point_list(right.landmarks)).mean.vertices, expected.mean.vertices, atol=0.3
    )
    logic.other_side.surface = model_node(ball(60), "Skull")
    assert logic.problem.startswith("Skull: the surface does not fit")
