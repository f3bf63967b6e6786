import numpy as np
import pytest
from scipy.optimize import least_squares

import PosteriorShapeModelLib as psm
from support.small_models import femur_example, landmarks_on, random_model


def angle_between(first, second):
    return np.degrees(np.arccos(first @ second / np.linalg.norm(first) / np.linalg.norm(second)))


def test_intervals_are_those_of_whole_sampled_shapes(rng):
    model = random_model(rng)
    model = model.condition(psm.Landmarks(landmarks_on(model, model.sample(rng), "0247"), sd=1.0))
    drawn = [landmarks_on(model, model.sample(rng)) for _ in range(1200)]
    cases = [
        (psm.measure_distance(model, "1", "6"), lambda p: np.linalg.norm(p["1"] - p["6"])),
        (psm.measure_angle(model, "1", "3", "6"), lambda p: angle_between(p["1"] - p["3"], p["6"] - p["3"])),
        (psm.measure_angle(model, "1", "3", "5", "6"), lambda p: angle_between(p["3"] - p["1"], p["6"] - p["5"])),
    ]
    for measured, formula in cases:
        low, high = np.quantile([formula(points) for points in drawn], (0.025, 0.975))
        assert measured.value == pytest.approx(formula(model.landmarks))
        assert (measured.low, measured.high) == pytest.approx((low, high), abs=0.07 * (high - low))


def test_the_head_sphere_holds_the_true_one():
    model, patient = femur_example()
    sphere = psm.measure_sphere(model.condition(psm.Landmarks(patient.landmarks)), "head")
    head = patient.surface.vertices[model.regions["head"]]
    *centre, radius = least_squares(lambda s: np.linalg.norm(head - s[:3], axis=1) - s[3], [*head.mean(0), 20]).x
    assert sphere.radius.low < radius < sphere.radius.high < sphere.radius.low + 8
    assert np.linalg.norm(sphere.centre - centre) < sphere.centre_within_mm < 8


def test_what_cannot_be_measured_is_refused():
    model, _ = femur_example()
    with pytest.raises(psm.InputError, match="repeats"):
        psm.measure_distance(model, "fovea", "Fovea")
    with pytest.raises(psm.InputError, match="too small or too flat"):
        psm.measure_sphere(model, model.mean.triangles[0])
