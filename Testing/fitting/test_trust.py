"""A quick synthetic case of each way in which a result was once confidently wrong."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.linear import Update
from PosteriorShapeModelLib.gaussian.widening import Widened
from PosteriorShapeModelLib.geometry.cutting import clipped
from support.fragments import UP, Slab, chipped, joined, long_axis, unseen_femur
from support.small_models import femur_example, landmarks_on, noisy_points, random_model

MODEL, PATIENT = femur_example()
BONE, MARKS = unseen_femur(), PATIENT.landmarks
TOP = ("fovea", "lesser trochanter", "greater trochanter")


def coverage(posterior, truth, where=lambda points: np.ones(len(points), dtype=bool)):
    """The lower of the two ways."""
    mean, sd = posterior.mean, posterior.normal_sd
    there, back = where(mean.vertices), mean.closest(truth.vertices[where(truth.vertices)])
    return min(
        np.mean(truth.closest(mean.vertices[there]).distances < 1.96 * sd[there]),
        np.mean(back.distances < 1.96 * back.places.interpolate(sd)),
    )


def codes(posterior):
    return [finding.code for finding in posterior.fit.findings]


def test_a_more_slender_bone_gets_its_length():
    slender = BONE.with_vertices(BONE.vertices * (0.92, 0.92, 1.06))
    slab = Slab(slender, UP, 0, 2 / 3)
    posterior = psm.complete_surface(MODEL, slab.opened()).posterior
    assert abs(np.ptp(posterior.mean.vertices @ UP) - np.ptp(slender.vertices @ UP)) < 20
    assert coverage(posterior, slender, lambda points: slab.depth(points) < 0) > 0.88


def test_landmarks_four_millimetres_off_are_covered(rng):
    shares = []
    for _ in range(12):
        slips = rng.standard_normal((6, 3))
        marks = np.array(list(MARKS.values())) + 4 * slips / np.linalg.norm(slips, axis=1, keepdims=True)
        shares.append(coverage(MODEL.condition(psm.Landmarks(dict(zip(MARKS, marks, strict=True)))), PATIENT.surface))
    assert 0.91 < np.mean(shares) < 0.995


@pytest.mark.parametrize("names", [TOP, (*TOP, "lateral condyle")], ids=["three at one end", "four"])
def test_a_slip_that_nothing_checks_is_allowed_for(names):
    across = np.cross(MARKS[TOP[1]] - MARKS[TOP[0]], MARKS[TOP[2]] - MARKS[TOP[0]])
    marks = {name: MARKS[name] + (name == "fovea") * 18 * across / np.linalg.norm(across) for name in names}
    posterior = MODEL.condition(psm.Landmarks(marks), mirror=False)
    assert coverage(posterior, PATIENT.surface) > 0.85
    (advice,) = (own for own in posterior.fit.findings if own.code == "slip-unchecked")
    assert any(f"'{name}'" in advice.text for name in set(MARKS) - set(names))


def test_row_errors_move_the_mean_as_changed_values_do(rng):
    model = random_model(rng)
    marks = landmarks_on(model, model.sample(rng), "01357")
    before = model.condition(psm.Landmarks(marks, 0.5), fixed_pose=True, robust=False)
    slip = before.update.observations.probes.directions[:3].T @ (0.3, -0.2, 0.1)
    after = model.condition(psm.Landmarks({**marks, "0": marks["0"] + slip}, 0.5), fixed_pose=True, robust=False)
    wider = replace(before, widened=Widened(1.5, np.pad([0.3, -0.2, 0.1], (0, 12))[:, None]))
    places, moved = psm.Places.at_vertices(range(60)), (after.mean.vertices - before.mean.vertices).ravel()
    assert_allclose(wider.covariance(places), 1.5**2 * before.covariance(places) + np.outer(moved, moved), atol=1e-9)


@given(
    st.sampled_from(list(MARKS)),
    st.sampled_from([9998.0, -999.0, 1e30, -1e300]),
    st.sets(st.integers(0, 2), min_size=1),
)
def test_a_code_for_missing_gives_the_result_without_that_landmark(name, code, axes):
    spoilt = np.where(np.isin(range(3), list(axes)), code, MARKS[name])
    posterior = MODEL.condition(psm.Landmarks({**MARKS, name: spoilt}))
    without = MODEL.condition(psm.Landmarks({own: point for own, point in MARKS.items() if own != name}))
    assert_allclose(posterior.mean.vertices, without.mean.vertices, atol=1e-6)
    assert [own.values["names"] for own in posterior.fit.findings if own.code == "landmarks-set-aside"] == [[name]]


def test_a_code_for_missing_among_points_changes_nothing(rng):
    points, marks = noisy_points(PATIENT.surface, 30, rng), psm.Landmarks(MARKS)
    spoilt = MODEL.condition(marks, psm.SurfacePoints(np.vstack([points, [9998, 0, 0]]), 0.5))
    assert_allclose(
        spoilt.mean.vertices, MODEL.condition(marks, psm.SurfacePoints(points, 0.5)).mean.vertices, atol=1e-6
    )
    assert np.flatnonzero(spoilt.fit.residuals["points"].stray).tolist() == [30]


def test_a_cap_of_the_head_is_refused_until_a_landmark_places_it():
    cap = clipped(BONE, 25 - np.linalg.norm(BONE.vertices - MARKS["fovea"], axis=1))
    with pytest.raises(psm.InputError, match="the rest could lie anywhere"):
        psm.complete_surface(MODEL, cap, mirror=False)
    far = psm.Landmarks({name: MARKS[name] for name in ("medial condyle", "lateral condyle")})
    assert coverage(psm.complete_surface(MODEL, cap, far, mirror=False).posterior, BONE) > 0.88


def test_the_wrong_side_of_a_third_is_refused():
    with pytest.raises(psm.InputError, match="third.stl: the evidence fits a right bone"):
        psm.complete_surface(MODEL, Slab(BONE, UP, 0, 1 / 3).opened(), mirror=True, source="third.stl")


@pytest.mark.parametrize("fault", ["bent", "short"])
def test_pieces_that_moved_leave_intervals_that_hold_the_intact_bone(fault):
    large, small = Slab(BONE, UP, 0, 0.62), Slab(BONE, UP, 0.7, 1).opened()
    bend = psm.Rigid.about(small.vertices[small.boundary].mean(axis=0), np.radians([0, 5, 0]))
    pieces = joined(large.opened(), small.transformed(bend if fault == "bent" else psm.Rigid(translation=-20 * UP)))
    loose, vouched = (psm.complete_surface(MODEL, pieces, in_place=each).posterior for each in (False, True))
    assert coverage(loose, BONE, lambda points: large.depth(points) < 0) > 0.88
    assert coverage(vouched, BONE, lambda points: large.depth(points) < 0) < 0.6
    assert {"pieces-not-joined", "pieces-displaced"} & set(codes(loose)) - set(codes(vouched))
    assert "psm reduce" in " ".join(loose.fit.notes)


def test_a_rough_chip_is_not_fitted_as_bone(rng):
    knee, lost = chipped(Slab(BONE, UP, 0, 0.2), MARKS["medial condyle"], 3.0, rng)
    assert coverage(psm.complete_surface(MODEL, knee).posterior, BONE, lost) > 0.8


def test_a_healthy_bone_of_other_proportions_and_another_threshold_is_no_lesion():
    other = BONE.with_vertices(BONE.vertices * (0.92, 0.92, 1.06))
    assert not psm.plan_surface(MODEL, other.displaced(0.7 * other.normals)).abnormal


def test_landmarks_do_not_make_a_long_bone_short():
    axis = long_axis(PATIENT.surface, MARKS["fovea"])
    longer = PATIENT.surface.with_vertices(
        PATIENT.surface.vertices + 0.15 * np.outer(PATIENT.surface.vertices @ axis, axis)
    )
    slab = Slab(longer, axis, 0.45, 1)
    points = psm.SurfacePoints(noisy_points(slab.opened(), 150, np.random.default_rng(0)))
    marks = {name: MARKS[name] + 0.15 * (MARKS[name] @ axis) * axis for name in TOP}
    posterior = MODEL.condition(points, psm.Landmarks(marks))
    assert coverage(posterior, longer, lambda points: slab.depth(points) < 0) > 0.85


def test_an_estimated_variable_allows_for_an_unchecked_slip():
    model = psm.with_variables(MODEL, {"length": np.ptp(MODEL.training_shapes @ UP, axis=1)})
    marks = {name: MARKS[name] for name in ("fovea", "greater trochanter", "intercondylar notch")}
    posterior = model.condition(psm.Landmarks(marks), mirror=False)
    exact, errors = posterior.update, posterior.widened.row_errors
    slipped = [
        Update(replace(exact.observations, values=exact.observations.values + error), model.coefficient_sd)
        for error in errors.T
    ]
    trusting = replace(posterior, widened=Widened(posterior.widened.inflation))
    moved = [replace(trusting, shape=replace(posterior.shape, update=update)) for update in slipped]
    moves = [each.estimate("length").value - trusting.estimate("length").value for each in moved]
    assert np.linalg.norm(moves) > 3
    assert posterior.estimate("length").sd == pytest.approx(np.linalg.norm([trusting.estimate("length").sd, *moves]))


def test_a_classic_posterior_does_not_plan():
    with pytest.raises(psm.InputError, match="classic"):
        psm.plan_surface(MODEL.condition(psm.Landmarks(MARKS), classic=True), PATIENT.surface)


def test_renaming_a_crop_leaves_the_prior_whole():
    renamed = MODEL.condition(psm.Landmarks(MARKS)).marginal("distal").with_description(name="knee")
    assert renamed.description.name == "knee"
    assert renamed.prior.description.regions.keys() == MODEL.description.regions.keys()


def test_a_crop_without_triangles_takes_evidence():
    crop = MODEL.marginal(np.arange(0, len(MODEL.mean.vertices), 97))
    assert not crop.mean.area
    posterior = crop.condition(psm.CorrespondingPart([0, 5, 10], crop.mean.vertices[[0, 5, 10]]), mirror=False)
    assert_allclose(posterior.mean.vertices, crop.mean.vertices, atol=1)
