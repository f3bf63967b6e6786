"""Planning on a synthetic femur with simulated lesions of known size."""

from dataclasses import replace

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.comparison import Heights
from PosteriorShapeModelLib.geometry.cutting import clipped, closed, subdivided
from PosteriorShapeModelLib.planning.abnormality import most_unusual
from PosteriorShapeModelLib.planning.healthy import plan_surface
from PosteriorShapeModelLib.planning.outlines import mode_outlines
from PosteriorShapeModelLib.planning.summary import answers, plan_summary
from support.fragments import UP, Slab, ball, ring_on, trochlea_centre, unseen_femur, with_bump
from support.small_models import femur_example

MODEL, PATIENT = femur_example()
BONE, GROOVE = unseen_femur(), trochlea_centre()
FILLED = with_bump(BONE, GROOVE, 16, 5)


def knee(bone):
    return closed(Slab(bone, UP, 0, 0.25).opened())


@pytest.fixture(scope="module")
def healthy():
    return plan_surface(MODEL, knee(BONE), region="trochlea")


@pytest.fixture(scope="module")
def filled():
    return plan_surface(MODEL, knee(FILLED), region="trochlea")


def test_a_healthy_region_is_predicted_and_not_called_abnormal(healthy):
    inside = healthy.region
    assert not healthy.abnormal and "Not shown" in answers(plan_summary(healthy))["Is it abnormal?"]
    assert np.abs(healthy.heights.mm[inside]).mean() < 0.6
    assert np.mean(np.abs(healthy.heights.mm) < 2.5 * healthy.distance_sd, where=inside) > 0.9


def test_a_filling_is_measured_and_does_not_pull_the_prediction(healthy, filled):
    assert filled.p_value < 0.01
    assert healthy.posterior.mean.closest(filled.posterior.mean.vertices[filled.region]).distances.max() < 0.15
    removed, added = filled.to_remove, filled.to_add
    assert abs(removed.depth_mm - 5) < removed.depth_interval_mm + 0.3
    assert np.linalg.norm(removed.deepest_point - GROOVE) < 9
    net = removed.volume_mm3 - added.volume_mm3 - healthy.to_remove.volume_mm3 + healthy.to_add.volume_mm3
    assert net == pytest.approx(FILLED.volume - BONE.volume, rel=0.12)
    assert answers(plan_summary(filled))["What is to be done?"].startswith("Remove up to")


def test_a_posterior_of_the_diseased_surface_does_not_pass_it_off_as_healthy(filled):
    completed = psm.complete_surface(MODEL, knee(FILLED)).posterior
    again = plan_surface(completed, knee(FILLED), region="trochlea")
    assert again.to_remove.depth_mm == pytest.approx(filled.to_remove.depth_mm, abs=0.05)


def test_the_planned_surface_loses_the_filling_and_keeps_the_rest(filled):
    planned = filled.planned_surface
    near = np.linalg.norm(planned.vertices - GROOVE, axis=1)
    assert BONE.closest(planned.vertices[near < 20]).distances.max() < 1.8
    assert np.quantile(BONE.closest(planned.vertices[(near > 32) & (near < 60)]).distances, 0.95) < 0.05
    assert planned.vertices[:, 2].max() == knee(FILLED).vertices[:, 2].max() and (planned.edge_uses == 2).all()


def test_a_finer_mesh_in_another_pose_gives_the_same_answers(filled, rng):
    finer = plan_surface(MODEL, subdivided(knee(FILLED)).transformed(psm.Rigid.random(rng)), region="trochlea")
    assert finer.finding.z_score == pytest.approx(filled.finding.z_score, rel=0.12)
    assert finer.to_remove.volume_mm3 == pytest.approx(filled.to_remove.volume_mm3, rel=0.15)


@pytest.mark.parametrize(
    "region",
    [
        ring_on(FILLED, GROOVE, 20),
        ball(20).transformed(psm.Rigid(translation=GROOVE)),
        clipped(FILLED, 20 - np.linalg.norm(FILLED.vertices - GROOVE, axis=1)),
    ],
    ids=["curve", "segment", "patch"],
)
def test_a_region_marked_on_a_left_patient_is_carried_over_to_a_cropped_model(region):
    left = psm.Rigid.mirror()
    marked = region.transformed(left) if isinstance(region, psm.Surface) else left(region)
    plan = plan_surface(MODEL.marginal("distal"), FILLED.transformed(left), region=marked)
    distances = np.linalg.norm(plan.posterior.mean.vertices - left(GROOVE), axis=1)
    assert plan.posterior.mirrored and plan.abnormal
    assert plan.region[distances < 14].all() and not plan.region[distances > 27].any()


def test_a_search_finds_a_bump_and_a_dent_and_nothing_on_a_healthy_bone():
    bump, dent = (BONE.closest(BONE.centroid + offset).points[0] for offset in ((30, 0, 60), (0, -40, -90)))
    plan = plan_surface(MODEL, with_bump(with_bump(BONE, bump, 15, 5), dent, 15, -5))
    assert plan.abnormal and plan.searched
    assert np.linalg.norm(plan.to_remove.deepest_point - bump) < 9 > np.linalg.norm(plan.to_add.deepest_point - dent)
    assert plan.posterior.mean.vertex_areas[plan.region].sum() < 0.15 * BONE.area
    nothing = plan_surface(MODEL, BONE)
    assert not nothing.region.any() and answers(plan_summary(nothing))["What is to be done?"].startswith("Nothing")


def test_the_end_of_a_broken_bone_is_no_lesion(rng):
    assert not plan_surface(MODEL, Slab(BONE, UP, 0, 0.4).broken(rng, voxel_mm=1.5)).abnormal


@pytest.mark.parametrize("left_out", [True, False], ids=["training shapes", "simulated"])
def test_unseen_healthy_bones_are_seldom_called_abnormal(healthy, left_out):
    """The bones are in correspondence, so each can stand as the patient without a fit of its own."""
    prior = MODEL if left_out else replace(MODEL, scores=None)
    p_values, level = [], Heights(np.zeros(1500), healthy.heights.measured)
    scan_sd = healthy.posterior.fit.residuals["points"].sd_mm
    for bone in psm.synthetic_femora(30, np.random.default_rng(5), vertices=1500):
        p_values.append(most_unusual(prior, bone.surface, level, scan_sd, healthy.region).p_value)
    assert np.sum(np.less(p_values, 0.05)) <= 4 and 0.25 < np.median(p_values) < 0.9


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ("elbow", "no region 'elbow'"),
        ("head", "does not reach the region"),
        ("distal", "too little"),
        (ring_on(BONE, GROOVE, 20) + (0, -80, 0), "from the surface"),
        (ball(5).transformed(psm.Rigid(translation=GROOVE - (0, 60, 0))), "does not touch"),
    ],
)
def test_a_region_that_cannot_be_judged_is_refused(region, cause):
    with pytest.raises(psm.InputError, match=cause):
        plan_surface(MODEL, knee(BONE), region=region)


def test_no_plan_rests_on_a_guessed_pose_or_an_uncalibrated_model():
    with pytest.raises(psm.InputError, match="several ways"):
        plan_surface(MODEL, Slab(BONE, UP, 0.48, 0.53).opened())
    with pytest.raises(psm.InputError, match="calibrate"):
        plan_surface(replace(MODEL, residual=None, scores=None), BONE)


def test_five_modes_hold_most_of_the_regions_variance(filled):
    outlines, mean = mode_outlines(filled.posterior, filled.region), filled.posterior.mean
    copies = outlines[3].vertices.reshape(10, -1, 3)
    vertices = mean.closest(copies.mean(axis=0)).places.nearest_vertices
    variances = (((copies[:5] - copies.mean(axis=0)) / 3) ** 2).sum(axis=(0, 2))
    stated = filled.posterior.normal_sd[vertices] ** 2
    assert (variances <= stated * 1.001).all() and variances.sum() > 0.4 * stated.sum()
    np.testing.assert_allclose(
        outlines[9].vertices[:9] - copies.mean(axis=0)[:9], 3 * (copies[0] - copies.mean(axis=0))[:9], atol=1e-6
    )
