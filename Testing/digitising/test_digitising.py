import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from support.small_models import femur_example, landmarks_on, noisy_points, random_model


@pytest.fixture
def start():
    model, patient = femur_example()
    return model.condition(psm.Landmarks(patient.landmarks)), patient.surface


def gap(first, second):
    return np.abs(first.mean.signed_distances(second.mean.vertices)).max()


def test_points_one_at_a_time_end_where_all_at_once_do(start, rng):
    posterior, truth = start
    points, digitising = noisy_points(truth, 25, rng), psm.Digitising.start(posterior, sd=0.5)
    for point in points:
        digitising = digitising.with_points(point)
    assert gap(digitising.posterior, posterior.condition(psm.SurfacePoints(points, sd=0.5))) < 0.1


def test_removing_a_point_undoes_it(start, rng):
    posterior, truth = start
    before = psm.Digitising.start(posterior, sd=0.5).with_points(noisy_points(truth, 8, rng))
    after = before.with_points(noisy_points(truth, 1, rng) + 1.5)
    assert gap(after.posterior, before.posterior) > 0.3
    assert gap(after.without_point().posterior, before.posterior) < 0.05
    only = psm.Digitising.start(posterior).with_points(truth.vertices[0])
    assert_allclose(only.without_point(0).posterior.mean.vertices, posterior.mean.vertices)


def test_a_point_in_the_air_is_marked_and_a_sweep_skips_it(start, rng):
    posterior, truth = start
    digitising = psm.Digitising.start(posterior, sd=0.5).with_points(noisy_points(truth, 40, rng))
    vertex = femur_example()[0].regions["head"][0]
    air = truth.vertices[vertex] + 12 * truth.normals[vertex]
    touched = digitising.with_points(air)
    assert np.flatnonzero(touched.stray).tolist() == [40]
    assert gap(touched.posterior, digitising.posterior) < 0.1
    assert len(digitising.swept_to(air)) == 40
    assert len(digitising.swept_to(truth.vertices[vertex]).swept_to(truth.vertices[vertex] + 0.5)) == 41


def test_the_suggestion_is_the_best_of_really_trying_each_place(rng):
    model = random_model(rng)
    posterior = model.condition(psm.Landmarks(landmarks_on(model, model.sample(rng), "0247"), sd=0.3), mirror=False)
    reachable, target = np.arange(10, 40), np.arange(30, 60)
    suggestion = psm.suggest_next_point(posterior, reachable=reachable, target=target, sd=0.2)
    tried = {
        vertex: psm.expected_error(posterior.condition(psm.SurfacePoints(posterior.mean.vertices[vertex], 0.2)), target)
        for vertex in reachable
    }
    now = psm.expected_error(posterior, target)
    assert suggestion.expected_error_mm == pytest.approx(now)
    assert now - tried[suggestion.vertices[0]] > 0.9 * (now - min(tried.values()))
    assert suggestion.expected_errors_mm[1] == pytest.approx(tried[suggestion.vertices[0]], rel=0.03)


def test_following_the_suggestions_reaches_the_tolerance_when_forecast(start):
    posterior, truth = start
    digitising, asked = psm.Digitising.start(posterior, sd=0.5), {"target": "head", "tolerance_mm": 0.45, "sd": 0.5}
    forecast = psm.suggest_next_point(posterior, **asked).points_needed
    while not (suggestion := psm.suggest_next_point(digitising.posterior, **asked)).tolerance_reached:
        digitising = digitising.with_points(truth.closest(suggestion.position).points)
    assert abs(len(digitising) - forecast) <= 2 < forecast
    assert "is reached" in suggestion.advice
    assert truth.closest(digitising.posterior.mean.vertices[posterior.regions["head"]]).distances.mean() < 0.6


def test_a_first_point_past_the_edge_of_a_cropped_model_is_left_out():
    model, patient = femur_example()
    part = model.marginal("proximal")
    start = part.condition(psm.Landmarks({name: patient.landmarks[name] for name in part.landmarks}), mirror=False)
    beyond = start.mean.vertices[start.mean.boundary][0] + (0, 0, -12)
    digitising = psm.Digitising.start(start).with_points(beyond)
    assert not digitising.posterior.fit.residuals["points"].used.any()
    assert gap(digitising.posterior, start) < 0.01
    assert not start.mean.boundary[psm.suggest_next_point(start).vertices].any()


def test_an_uncalibrated_model_never_says_stop(start):
    suggestion = psm.suggest_next_point(start[0].with_description(calibration=None), tolerance_mm=50)
    assert not suggestion.tolerance_reached and "not calibrated" in suggestion.advice
