"""A motion between two parts of a bone, in words and with intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.bone_axes import BoneAxes
from PosteriorShapeModelLib.fragments.malalignment import Malalignment, amounts_of, malalignment_phrases, motion_of
from support.small_models import femur_example, landmarks_on, random_model

LEFT, BACK, UP = np.eye(3)


def upright_femur():
    """A right one in LPS, with the names that tell its ends."""
    model = femur_example()[0]
    heights = model.mean.vertices[:, 2]
    return model.with_region("distal", heights < np.median(heights)).with_description(side="right")


def described(model, turn_deg, shift=0.0, moved_is_distal=True):
    pivot = model.mean.centroid
    motion = psm.Rigid.about(pivot, np.radians(turn_deg), shift)
    return Malalignment.of(BoneAxes.of(model), pivot, motion, 1e-6 * np.eye(6), moved_is_distal).summary(psm.Rigid())


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_words_are_the_surgeons(side):
    model, flip = upright_femur(), 1
    if side == "left":
        model, flip = model.transformed(psm.Rigid.mirror()), -1
    assert BoneAxes.of(model).basis @ np.transpose([-BACK, flip * LEFT, -UP]) == pytest.approx(np.eye(3), abs=0.2)
    # Seen from the front, a right knee that swings to the patient's left comes towards the midline.
    varus = described(model, -15 * flip * BACK)
    assert varus["bend_words"] == "varus" and varus["varus_deg"]["value"] == pytest.approx(15, abs=0.5)
    assert described(model, 15 * LEFT)["bend_words"] == "procurvatum"  # the knee goes back, so the apex is in front
    assert described(model, -15 * LEFT + 10 * flip * BACK)["bend_words"] == "recurvatum and valgus"
    inwards = described(model, 20 * flip * UP, 12 * UP + 5 * BACK)  # the kneecap of a right leg turns to the left
    assert inwards["twist_words"] == "internal" and inwards["twist_deg"]["value"] == pytest.approx(20, abs=0.5)
    assert inwards["shortening_mm"]["value"] == pytest.approx(12, abs=0.7) and inwards["shift_words"] == "backwards"
    assert malalignment_phrases(inwards)["twist_deg"].startswith("rotated internally by ")


@pytest.mark.parametrize(
    ("amounts", "phrase"),
    [
        ((20, 5, 35), "shortened by 20.0 mm (5.0 to 35.0)"),
        ((-20, -35, -5), "lengthened by 20.0 mm (5.0 to 35.0)"),
        ((-20, -45, 5), "changed in length by 20.0 mm (−5.0 to 45.0)"),
    ],
)
def test_a_length_that_may_be_unchanged_gets_no_direction(amounts, phrase):
    shortening = dict(zip(("value", "low", "high"), amounts, strict=True))
    summary = described(upright_femur(), 15 * BACK) | {"shortening_mm": shortening}
    assert malalignment_phrases(summary)["shortening_mm"] == phrase


def test_it_is_always_the_distal_part_that_is_described():
    model = upright_femur()
    proximal = described(model, 15 * BACK, -10 * UP, moved_is_distal=False)
    assert proximal["bend_words"] == "varus" and proximal["shortening_mm"]["value"] > 9


def test_a_model_without_names_gets_neutral_words(rng):
    bare = upright_femur().with_description(landmarks={}, regions={})
    phrases = malalignment_phrases(described(bare, 15 * BACK))
    assert phrases["bend_deg"].startswith("angulated by 15.0°") and "into" not in phrases["bend_deg"]
    round_bone = malalignment_phrases(described(random_model(rng), 12 * UP, 3 * LEFT + 4 * UP))
    assert [phrase.split(" (")[0] for phrase in round_bone.values()] == ["turned by 12.0°", "moved by 5.0 mm"]


def test_amounts_give_the_motion_back(rng):
    for _ in range(20):
        basis = psm.Rigid.random(rng).rotation * rng.choice([-1, 1])
        axes, pivot, amounts = BoneAxes(basis, True), rng.normal(0, 100, 3), rng.uniform(-60, 60, 6)
        assert_allclose(amounts_of(motion_of(amounts, axes, pivot), axes, pivot), amounts, atol=1e-8)


def test_the_covariance_is_the_scatter_of_repeated_fits(rng):
    model, errors, sizes_held = random_model(rng), [], []
    axes, pivot, amounts = BoneAxes.of(model), np.array([5.0, 0, 10]), np.array([4.0, -3, 8, 20, 10, -25])
    for _ in range(60):
        truth, pose = model.sample(rng), psm.Rigid.random(rng)
        moved = pose @ motion_of(amounts, axes, pivot)
        fit = model.condition(
            psm.Landmarks(landmarks_on(model, truth.transformed(pose), "0246"), sd=0.01),
            psm.Landmarks(landmarks_on(model, truth.transformed(moved), "1357"), sd=0.01, frame="piece"),
            mirror=False,
            robust=False,
        )
        found = Malalignment.between(fit, "piece", "patient", fit.poses["piece"](pivot), True)
        true = amounts_of(fit.pose.inverse @ moved @ pose.inverse @ fit.pose, axes, pivot)
        errors.append(np.linalg.solve(np.linalg.cholesky(found.covariance), found.amounts - true))
        bend = found.summary(fit.pose)["bend_deg"]
        sizes_held.append(bend["low"] <= np.hypot(*true[3:5]) <= bend["high"])
    assert_allclose(np.cov(np.transpose(errors)), np.eye(6), atol=0.5)
    assert np.mean(sizes_held) > 0.88
