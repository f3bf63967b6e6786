"""One end of a shaft leaves the twist of the other open."""

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fitting import pipeline
from PosteriorShapeModelLib.fitting.departures import twists_beyond, with_departures
from PosteriorShapeModelLib.geometry.twisting import longest_axis
from support.fragments import UP, Slab, unseen_femur
from support.small_models import femur_example, lopsided_egg, noisy_points

MODEL = femur_example()[0]


def test_nothing_twists_between_given_points_or_on_a_stout_bone():
    assert twists_beyond(MODEL.mean, MODEL.mean.vertices[::50]) == []
    egg = lopsided_egg(400)
    assert twists_beyond(egg, egg.vertices[egg.vertices[:, 2] < -30]) == []


def test_the_head_may_turn_about_the_shaft_and_the_given_knee_stays_as_sure(monkeypatch, tmp_path):
    completion = psm.complete_surface(MODEL, Slab(unseen_femur(), UP, 0, 0.3).opened())
    monkeypatch.setattr(pipeline, "with_unseen_twist", lambda solution: solution)
    completion.posterior.save(tmp_path / "result.h5")
    twisting, plain = psm.load_model(tmp_path / "result.h5"), pipeline.conclude(completion.choice)
    assert twisting.mean.vertices == pytest.approx(plain.mean.vertices, abs=1e-3)
    knee = plain.mean.vertices @ UP < np.quantile(plain.mean.vertices @ UP, 0.2)
    assert twisting.normal_sd[knee] == pytest.approx(plain.normal_sd[knee], rel=1e-3)

    places = psm.Places.join([MODEL.description.landmarks[name].place for name in ("fovea", "greater trochanter")])
    across = np.cross(longest_axis(plain.mean), np.subtract(*plain.mean.positions_at(places)))
    turning = np.outer([1, -1], across / (across @ across))
    with_twist, without = (each.covariance(places, turning).sum() for each in (twisting, plain))
    assert 7 < np.degrees(np.sqrt(with_twist - without)) < 13


def test_the_terms_of_a_fit_go_on_to_the_twisting_model(rng):
    """They are asked afterwards which landmark would check the others."""
    patient = femur_example()[1]
    marks = {name: patient.landmarks[name] for name in ("fovea", "lesser trochanter", "greater trochanter")}
    head = patient.surface.subset(np.linalg.norm(patient.surface.vertices - marks["fovea"], axis=1) < 20)
    points = psm.SurfacePoints(noisy_points(head, 30, rng), 0.5)
    posterior = MODEL.condition(psm.Landmarks(marks), points, mirror=False)
    assert posterior.shape.model.rank > with_departures(MODEL).rank
    assert "slip-unchecked" in [finding.code for finding in posterior.fit.findings]
