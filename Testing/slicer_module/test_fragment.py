"""Completing a surface and planning a region, in the panel and the console."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.cutting import closed
from PosteriorShapeModelLib.jobs.plan import plan_outcome
from PosteriorShapeModelLib.planning.healthy import plan_surface
from PosteriorShapeModelSlicer.nodes.display import outline_of
from PosteriorShapeModelSlicer.nodes.reading import SurfaceSource
from PosteriorShapeModelSlicer.nodes.segments import put_segments
from support.application.nodes import RAS, array_of, model_node, point_list, put_under, shown_in_3d, vertices_of
from support.fragments import UP, Slab, ball, ring_on, trochlea_centre, unseen_femur, with_bump
from support.small_models import femur_example

MODEL, PATIENT = femur_example()
BONE, GROOVE = unseen_femur(), trochlea_centre()
KNEE = closed(Slab(with_bump(BONE, GROOVE, 16, 5), UP, 0, 0.25).opened())
COMPLETING, PLANNING = "Complete a surface", "Plan a healthy shape"


@pytest.fixture
def logic(logic):
    logic.models.use(MODEL)
    return logic


def test_completing_keeps_the_users_nodes_and_can_be_cleared(app, logic, user):
    part = model_node(closed(Slab(BONE, UP, 0, 0.7).opened()), "Distal")
    before, landmarks = vertices_of(part).copy(), point_list({"fovea": PATIENT.landmarks["fovea"]}, "Mine")
    user.select("Landmarks", landmarks)
    user.task(COMPLETING)
    user.select("Patient's surface", part)
    user.click("Complete")
    assert "of the shape was given" in user.text and logic.evidence.landmarks is landmarks
    assert logic.posterior is logic.model and not logic.models.amended
    assert BONE.closest(logic.posterior.mean.vertices).distances.mean() < 1
    assert array_of(logic.result.node, "Predicted").any()
    assert logic.fragment.existing_output("given") and not outline_of(logic.result.node).GetVisibility2D()
    np.testing.assert_array_equal(vertices_of(part), before)

    assert shown_in_3d(app) == ["Completed shape"]
    user.click("Repaired surface")
    assert shown_in_3d(app) == ["Repaired surface"]
    user.choose("In 3D", "Completed shape")
    user.unfold("Export")
    user.click("Segmentation")
    assert shown_in_3d(app) == ["Completed shape"]
    user.click("Missing piece")
    assert shown_in_3d(app) == ["Distal", "Missing piece"]
    assert vertices_of(app.scene.GetFirstNodeByName("Missing piece"))[:, 2].min() > before[:, 2].max() - 4
    put_under(part, np.diag([-1.0, -1, 1, 1]))
    assert "has changed since" in " ".join(logic.notes)
    user.click("Clear")
    assert logic.posterior is None and logic.fragment.existing_output("given") is None
    assert shown_in_3d(app) == ["Distal"]
    np.testing.assert_allclose(logic.model.normal_sd, MODEL.normal_sd)


def test_a_wrong_surface_is_refused_by_name(logic, user):
    user.task(COMPLETING)
    user.select("Patient's surface", model_node(ball(60), "Skull"))
    user.click("Complete")
    assert "Skull: the surface does not fit" in user.error() and logic.posterior is None


def test_planning_inside_a_drawn_curve(app, logic, user, tmp_path):
    user.task(PLANNING, "Options")
    user.select("Patient's surface", model_node(KNEE, "Knee"))
    user.choose("Region", "Inside a curve")
    user.click("Plan")
    assert "the curve that marks the region" in user.error()
    user.click("Draw")
    for point in ring_on(KNEE, GROOVE, 21):
        app.click_in_view(point * RAS)
    user.click("Plan")
    assert shown_in_3d(app) == ["Completed shape"]
    assert "Yes (p" in user.text and "Remove up to" in user.text
    assert array_of(logic.result.node, "Distance").max() == pytest.approx(5, abs=1.5)
    user.click("Five modes at ± 3 and ± 9 SD in the slices")
    assert logic.planning.existing_output("modes9").GetDisplayNode().GetVisibility2D()
    user.click("Histograms")
    assert app.shown_chart is logic.planning.histograms
    logic.export.save_report(tmp_path / "report.html")
    assert "Is it abnormal?" in (tmp_path / "report.html").read_text("utf-8")

    user.select("Landmarks", point_list({"fovea": PATIENT.landmarks["fovea"]}))
    user.wait_for_job()
    assert "Remove up to" not in user.text and logic.planning.existing_output("modes9") is None


def test_the_console_crops_and_plans_a_segment(app, logic):
    segmentation = app.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Knee")
    put_segments(segmentation, {"femur": KNEE, "lesion": ball(20).transformed(psm.Rigid(translation=GROOVE))})
    logic.planning.crop_model("distal")
    plan = logic.planning.plan((segmentation, "femur"), (segmentation, "lesion"))
    assert plan.abnormal and logic.planning.current is plan
    assert len(logic.posterior.mean.vertices) == len(MODEL.regions["distal"])
    assert logic.planning.add_planned_surface().GetPolyData().GetNumberOfPolys() > len(plan.posterior.mean.triangles)


def test_a_marked_segment_becomes_solids_and_stays_with_its_surface(app, logic, user):
    user.task(PLANNING, "Options")
    user.select("Patient's surface", model_node(KNEE, "Knee"))
    user.choose("Not native bone", "A segment or model")
    user.click("Plan")
    assert "the segment that marks what is not native bone" in user.error()
    user.select("It lies in", model_node(ball(19).transformed(psm.Rigid(translation=GROOVE)), "Tumour"))
    user.click("Plan")
    assert logic.planning.current.excluded and "Remove up to" in user.text
    user.click("Solids")
    assert shown_in_3d(app) == ["Patient's bone, for display", "Solids"]
    solid = SurfaceSource(app.scene.GetFirstNodeByName("Solids"), "To remove").surface()
    shown = SurfaceSource(app.scene.GetFirstNodeByName("Patient's bone, for display")).surface()
    apart, sunk = solid.closest(KNEE.vertices).distances, ((KNEE.vertices - shown.vertices) * KNEE.normals).sum(axis=1)
    assert sunk[apart < 0.1].min() > 0.1, "the bone would speckle through the solid"
    assert np.abs(sunk[apart > 1]).max() < 1e-3
    assert solid.volume == pytest.approx(logic.planning.current.to_remove.volume_mm3, rel=0.4)
    assert np.linalg.norm(solid.centroid - GROOVE) < 6
    user.select("Patient's surface", model_node(KNEE, "Another"))
    assert logic.exclusion.marked_by == ["search"]


def test_the_commands_scene_opens_with_its_plan(app, user, tmp_path):
    plan = plan_surface(MODEL, KNEE, region="trochlea", mirror=False)
    plan_outcome(plan, "knee").writers["scene.mrb"](tmp_path / "scene.mrb")
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    logic = user.panel.logic
    assert f"Remove up to {plan.to_remove.depth_mm:.1f} mm" in user.text
    assert logic.planning.current.to_remove.volume_mm3 == pytest.approx(plan.to_remove.volume_mm3, rel=1e-3)
    assert logic.fragment.existing_output("predicted") and logic.planning.histograms
    axial = app.scene.GetSingletonNode("Red", "vtkMRMLSliceNode")
    assert axial.GetSliceOffset() == pytest.approx(plan.posterior.mean.vertices[plan.finding.vertex, 2], abs=0.01)
    assert SurfaceSource(app.scene.GetFirstNodeByName("Solids"), "To remove").surface().volume > 300


def test_the_statement_on_the_pieces_reaches_the_fit_and_stays_with_its_surface(logic, user):
    user.task(COMPLETING)
    user.select("Patient's surface", model_node(KNEE, "Knee"))
    user.click("Its pieces lie as they did in the whole bone")
    steps = logic.fragment.completing()
    assert next(steps).keywords["in_place"] is True
    steps.close()
    user.select("Patient's surface", model_node(KNEE, "Another"))
    assert not logic.fragment.in_place
