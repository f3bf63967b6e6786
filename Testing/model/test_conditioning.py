"""Conditioning as it is used: real-sized bones, wrong sides, slips and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from support.small_models import femur_example, noisy_points

THREE = ("fovea", "greater trochanter", "intercondylar notch")


@pytest.fixture
def case(rng):
    model, patient = femur_example()
    motion = psm.Rigid.random(rng)
    return model, patient.surface.transformed(motion), {n: motion(p) for n, p in patient.landmarks.items()}


def error(posterior, truth):
    return truth.closest(posterior.mean.vertices).distances.mean()


def three_of(marks):
    return psm.Landmarks({name: marks[name] for name in THREE})


def test_more_evidence_gives_less_error_and_less_doubt(case, rng):
    model, truth, marks = case
    steps = [model.condition(three_of(marks))]
    for count in (20, 100):
        steps.append(steps[-1].condition(psm.SurfacePoints(noisy_points(truth, count, rng), sd=0.5)))
    errors, doubts = [error(step, truth) for step in steps], [step.normal_sd.mean() for step in steps]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.6
    assert doubts == sorted(doubts, reverse=True)


def test_points_in_two_steps_end_where_one_step_does(case, rng):
    model, truth, marks = case
    first, second = (psm.SurfacePoints(noisy_points(truth, 30, rng), sd=0.5) for _ in range(2))
    once = model.condition(psm.Landmarks(marks), first, second)
    twice = model.condition(psm.Landmarks(marks), first).condition(second)
    assert np.abs(once.mean.signed_distances(twice.mean.vertices)).max() < 0.05
    assert_allclose(twice.normal_sd, once.normal_sd, rtol=0.03)


@pytest.mark.parametrize("sd", [0.3, 1.5])
def test_noise_is_estimated(case, rng, sd):
    model, truth, marks = case
    posterior = model.condition(psm.Landmarks(marks), psm.SurfacePoints(noisy_points(truth, 300, rng, sd)))
    assert np.hypot(posterior.fit.residuals["points"].sd_mm, model.white_sd) == pytest.approx(sd, rel=0.25, abs=0.1)


def test_a_precision_that_the_points_contradict_is_widened(case, rng):
    model, truth, marks = case
    posterior = model.condition(psm.Landmarks(marks), psm.SurfacePoints(noisy_points(truth, 150, rng, 2.0), sd=0.1))
    assert posterior.fit.residuals["points"].sd_mm == pytest.approx(2.0, rel=0.3)
    assert any("less precise than 0.1 mm" in note for note in posterior.fit.notes)


def test_the_other_side_is_mirrored_and_says_so(case, rng):
    model, truth, marks = case
    flip = psm.Rigid.mirror()
    left, left_marks = truth.transformed(flip), {name: flip(point) for name, point in marks.items()}
    for evidence in (
        [psm.Landmarks(left_marks)],
        [three_of(left_marks), psm.SurfacePoints(noisy_points(left, 30, rng))],
    ):
        posterior = model.condition(*evidence)
        assert posterior.mirrored and posterior.description.side == "left" and posterior.mean.volume > 0
        assert posterior.fit.notes == ("The model was mirrored to fit a left bone.",)
        assert error(posterior, left) < 2.5
    assert not model.condition(psm.Landmarks(marks)).fit.notes


def test_a_wrongly_stated_side_is_refused(case, rng):
    model, truth, marks = case
    for evidence in ([psm.Landmarks(marks)], [three_of(marks), psm.SurfacePoints(noisy_points(truth, 25, rng), 0.5)]):
        with pytest.raises(psm.InputError, match="fits a right bone; check the stated side"):
            model.condition(*evidence, mirror=True)


@pytest.mark.parametrize("mirror", [None, False])
@pytest.mark.parametrize("pair", [("fovea", "greater trochanter"), ("medial condyle", "lateral condyle")])
def test_swapped_landmarks_are_named(case, pair, mirror):
    model, _, marks = case
    swapped = {**marks, pair[0]: marks[pair[1]], pair[1]: marks[pair[0]]}
    with pytest.raises(psm.InputError, match="'{}' and '{}' seem to be swapped".format(*pair)):
        model.condition(psm.Landmarks(swapped), mirror=mirror)


def test_a_sweep_finds_a_wrongly_stated_side_before_it_says_stop(case, rng):
    model, truth, marks = case
    digitising = psm.Digitising.start(model.condition(three_of(marks), mirror=True), sd=0.5)
    proximal = np.isin(np.arange(len(truth.vertices)), model.regions["proximal"])
    with pytest.raises(psm.InputError, match="check the stated side"):
        for point in noisy_points(truth, 40, rng, within=proximal):
            digitising = digitising.swept_to(point)


def test_points_outvote_one_of_three_landmarks_that_slipped(case, rng):
    model, truth, marks = case
    sideways = np.cross(marks[THREE[1]] - marks[THREE[0]], marks[THREE[2]] - marks[THREE[0]])
    slipped = truth.closest(marks["fovea"] + 12 * sideways / np.linalg.norm(sideways)).points[0]
    digitising = psm.Digitising.start(model.condition(three_of({**marks, "fovea": slipped}), mirror=False), sd=0.5)
    for points in noisy_points(truth, 24, rng).reshape(8, 3, 3):
        digitising = digitising.with_points(points)
    assert error(digitising.posterior, truth) < 1.2


def test_a_landmark_given_again_replaces_the_earlier_pick(case):
    model, _, marks = case
    corrected = model.condition(psm.Landmarks({**marks, "fovea": marks["fovea"] + 5})).condition(psm.Landmarks(marks))
    assert_allclose(corrected.normal_sd, model.condition(psm.Landmarks(marks)).normal_sd)


def test_the_classic_posterior_keeps_the_notes_on_side_and_strays(case):
    model, _, marks = case
    assert "cannot tell left from right" in model.condition(three_of(marks), classic=True).fit.notes[1]
    slipped = psm.Landmarks({**marks, "fovea": marks["fovea"] + 40})
    assert model.condition(slipped, classic=True).fit.notes[1].endswith("contradicts them: fovea.")


def test_a_childs_bone_is_called_unlike_the_training_bones(case):
    model, _, marks = case
    small = psm.Landmarks({name: 0.65 * point for name, point in marks.items()})
    assert any("unlike those the model was built from" in note for note in model.condition(small).fit.notes)


def test_three_landmarks_cannot_tell_the_side_and_say_so(case):
    model, _, marks = case
    assert "cannot tell left from right" in model.condition(three_of(marks)).fit.notes[0]
    assert [own.code for own in model.condition(three_of(marks), mirror=False).fit.findings] == ["slip-unchecked"]


def test_a_misplaced_landmark_is_marked_and_does_not_bend_the_bone(case):
    model, truth, marks = case
    posterior = model.condition(psm.Landmarks({**marks, "lesser trochanter": marks["lesser trochanter"] + 30}))
    own = posterior.fit.residuals["landmarks"]
    assert [name for name, stray in zip(own.names, own.stray, strict=True) if stray] == ["lesser trochanter"]
    without = model.condition(psm.Landmarks({n: p for n, p in marks.items() if n != "lesser trochanter"}))
    assert np.abs(posterior.mean.vertices - without.mean.vertices).max() < 0.2


def test_points_in_the_air_are_marked_and_do_not_bend_the_bone(case, rng):
    model, truth, marks = case
    good, places = noisy_points(truth, 60, rng), truth.random_places(6, rng)
    air = truth.positions_at(places) + truth.normals_at(places) * rng.uniform(8, 20, (6, 1))
    clean = model.condition(psm.Landmarks(marks), psm.SurfacePoints(good, sd=0.5))
    spoilt = model.condition(psm.Landmarks(marks), psm.SurfacePoints(np.vstack([good, air]), sd=0.5))
    assert np.flatnonzero(spoilt.fit.residuals["points"].stray).tolist() == list(range(60, 66))
    assert error(spoilt, truth) < 1.03 * error(clean, truth)


def test_a_crowded_patch_gives_no_confidence_elsewhere(case, rng):
    model, truth, marks = case
    reach = np.linalg.norm(truth.vertices - marks["lateral condyle"], axis=1)
    posterior = model.condition(three_of(marks), psm.SurfacePoints(noisy_points(truth, 3000, rng, within=reach < 15)))
    far = reach > 100
    # Alone, the landmarks would also allow for the other side and for a slip, which the patch does rule out.
    alone = model.condition(three_of(marks), mirror=False, robust=False)
    assert np.median(posterior.normal_sd[far] / alone.normal_sd[far]) > 0.6
    assert np.mean(truth.closest(posterior.mean.vertices[far]).distances < 1.96 * posterior.normal_sd[far]) > 0.85


def test_a_weight_divides_the_variance_and_zero_leaves_a_point_out(case, rng):
    model, truth, marks = case
    points, marked = noisy_points(truth, 12, rng), psm.Landmarks(marks)
    weighted = model.condition(marked, psm.SurfacePoints(points, sd=1.0, weights=[4] * 11 + [0]))
    plain = model.condition(marked, psm.SurfacePoints(points[:11], sd=0.5))
    assert_allclose(weighted.mean.vertices, plain.mean.vertices, atol=1e-6)


def test_points_tied_to_a_region_match_nothing_else(case, rng):
    model, truth, marks = case
    distal = np.isin(np.arange(len(truth.vertices)), model.regions["distal"])
    points = np.vstack([noisy_points(truth, 30, rng, within=distal), marks["lesser trochanter"]])
    own = model.condition(psm.Landmarks(marks), psm.SurfacePoints(points, region="distal")).fit.residuals["points"]
    assert distal[own.places.corners].all()
    assert own.used[:30].mean() > 0.9 and not own.used[30]


def test_names_pair_in_any_order_and_letter_case(case):
    model, _, marks = case
    shuffled = {f" {name.upper()}": marks[name] for name in reversed(marks)}
    assert_allclose(
        model.condition(psm.Landmarks(shuffled)).mean.vertices,
        model.condition(psm.Landmarks(marks)).mean.vertices,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda marks: dict(list(marks.items())[:2]), "2 landmarks cannot fix the pose"),
        (lambda marks: dict(zip(THREE, np.outer((0, 0.1, 1), (0, 0, 420)), strict=True)), "collinear"),
        (lambda marks: {"elbow": (0, 0, 0)}, "no landmark 'elbow'; its landmarks are: fovea"),
        (lambda marks: {name: point / 1000 for name, point in marks.items()}, "metres"),
        (lambda marks: dict(zip(marks, np.roll(list(marks.values()), 1, axis=0), strict=True)), "do not fit"),
        (lambda marks: {}, "no placed points"),
    ],
)
def test_bad_landmarks_are_refused_with_their_source_and_cause(case, spoil, cause):
    model, _, marks = case
    with pytest.raises(psm.InputError, match=f"^knee.json: .*({cause})"):
        model.condition(psm.Landmarks(spoil(marks), source="knee.json"))


@pytest.mark.parametrize("count", [3, 130])
def test_points_in_metres_are_refused_beside_good_landmarks(case, rng, count):
    model, truth, marks = case
    points = psm.SurfacePoints(noisy_points(truth, count, rng) / 1000, source="sweep.csv")
    with pytest.raises(psm.InputError, match=r"^sweep.csv: .*metres"):
        model.condition(psm.Landmarks(marks), points)


def test_a_pointer_held_still_in_the_air_has_all_its_points_marked(case, rng):
    model, truth, marks = case
    held = truth.vertices[0] + 25 * truth.normals[0] + rng.normal(0, 0.05, (20, 3))
    posterior = model.condition(psm.Landmarks(marks), psm.SurfacePoints(held, 0.5))
    assert posterior.fit.residuals["points"].stray.all()


def test_points_in_another_frame_are_refused(case, rng):
    model, truth, marks = case
    points = psm.SurfacePoints(noisy_points(truth, 40, rng) * (-1, -1, 1), source="sweep.csv")
    with pytest.raises(psm.InputError, match="^sweep.csv: .*LPS and RAS"):
        model.condition(psm.Landmarks(marks), points)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: psm.Landmarks({"a": (0, np.nan, 0)}), "'a' must be three finite numbers"),
        (lambda: psm.Landmarks({"a": (0, 0, 0)}, sd=0), "positive"),
        (lambda: psm.Landmarks({"a": (0, 0, 0)}, covariances={"a": -np.eye(3)}), "positive definite"),
        (lambda: psm.SurfacePoints([(0, 0, 0), (0, np.inf, 0)]), "number 2"),
        (lambda: psm.SurfacePoints([(0, 0, 0)], weights=[-1]), "weights"),
    ],
)
def test_bad_evidence_is_refused_as_it_is_made(make, cause):
    with pytest.raises(psm.InputError, match=cause):
        make()
