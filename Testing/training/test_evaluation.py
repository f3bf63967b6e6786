import json
from dataclasses import replace

import numpy as np
import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.gaussian.subject_groups import related_groups
from PosteriorShapeModelLib.geometry.connectivity import joined
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.training.evaluation import evaluate
from PosteriorShapeModelLib.training.example import example
from PosteriorShapeModelLib.training.pca import pca
from PosteriorShapeModelLib.training.scoring import Misses, coverage
from PosteriorShapeModelLib.training.trials import Task, model_of_some
from support.raw_scans import torus


@pytest.fixture(scope="module")
def model():
    return example(12, vertices=500)[0]


@pytest.fixture(scope="module")
def landmarks(model):
    return Task(landmarks=tuple(model.landmarks))


@pytest.fixture(scope="module")
def evaluation(model, landmarks):
    return evaluate(model, [landmarks])


def test_a_model_of_some_shapes_is_their_pca(model):
    kept = np.arange(12) % 3 > 0
    ours, expected = model_of_some(model, kept), pca(model.training_shapes[kept], model.mean.triangles)
    np.testing.assert_allclose(ours.variances, expected.variances, rtol=1e-3)
    np.testing.assert_allclose(ours.training_shapes, expected.training_shapes, atol=1e-3)


def test_generalisation_equals_rebuilding_the_model_without_each_shape(model, evaluation):
    shapes, curve = model.training_shapes, evaluation.generalisation
    groups = related_groups(shapes, model.mean)
    for modes in (0, 3, curve.modes[-1]):
        errors = []
        for index, shape in enumerate(shapes):
            others = pca(shapes[groups != groups[index]], model.mean.triangles)
            rebuilt = others.instance(others.coefficients(shape)[:modes])
            errors.append(model.mean.with_vertices(shape).closest(rebuilt.vertices).distances.mean())
        assert curve.values[curve.modes.index(modes)] == pytest.approx(np.mean(errors), rel=1e-3)
        assert curve.errors[curve.modes.index(modes)] == pytest.approx(np.std(errors, ddof=1) / 12**0.5, rel=1e-2)


def test_specificity_agrees_with_a_search_of_all_shapes(model, evaluation, rng):
    surfaces = [model.mean.with_vertices(shape) for shape in model.training_shapes]
    samples = np.array([model.instance(rng.standard_normal(model.rank)).vertices[::4] for _ in range(60)])
    nearest = np.min([surface.closest(samples).distances.reshape(60, -1).mean(axis=1) for surface in surfaces], axis=0)
    assert evaluation.specificity.values[-1] == pytest.approx(nearest.mean(), abs=3 * evaluation.specificity.errors[-1])


def test_compactness_is_the_share_of_the_variance(model, evaluation):
    spread = np.linalg.svd((model.training_shapes - model.mean.vertices).reshape(12, -1), compute_uv=False) ** 2
    np.testing.assert_allclose(evaluation.compactness.values, (spread.cumsum() / spread.sum())[:11], atol=1e-5)
    assert evaluation.compactness.errors[0] > evaluation.compactness.errors[-2] >= 0


def test_trials_tell_a_calibrated_model_from_an_overconfident_one(model, evaluation):
    (honest,) = evaluation.completions
    assert len(honest.errors_mm) == 12
    assert 0.9 < honest.coverage_95 < 0.995
    bare = replace(model, residual=None, noise_sd=0.01).with_description(calibration=None)
    result = evaluate(bare, [Task(points=60)])
    assert result.completions[0].verdict == "too confident"
    assert "not calibrated" in result.notes[0]
    json.dumps(result.as_dict(), allow_nan=False)


def test_bone_that_a_result_lacks_counts_against_it():
    ring = torus(radius=30, tube=1)
    truth, count = joined([ring, ring.with_vertices(ring.vertices + (0, 0, 50))]), len(ring.vertices)
    misses = Misses.of(ring, np.ones(count), np.arange(count), truth, truth.vertices)
    assert misses.there[0].max() < 1e-6
    assert misses.error_mm == pytest.approx(49 / 4, rel=0.01)
    assert coverage([misses], 1.96) == 0.5


def test_a_region_is_measured_where_it_was_hidden(model, landmarks):
    bare = replace(model, residual=None)
    (result,) = evaluate(bare, [replace(landmarks, points=40, hidden="head")]).completions
    np.testing.assert_array_equal(np.flatnonzero(np.isfinite(result.vertex_errors_mm)), model.regions["head"])


def test_shapes_are_tested_as_they_were_before_a_groupwise_step(model, evaluation, rng):
    rough = model.training_shapes + rng.normal(0, 2, model.training_shapes.shape)
    mirrored = model.with_description(arrays={"held_out": Rigid.random(rng)(rough)}).transformed(Rigid.mirror())
    ratio = evaluate(mirrored, []).generalisation.values[-1] / evaluation.generalisation.values[-1]
    assert 1.2 < ratio < 2.5


def test_names_and_landmark_distances_come_from_the_build(model):
    scans = [{"name": f"s{number}", "landmark_distances_mm": {"fovea": number}} for number in range(12)]
    result = evaluate(model.with_description(records={"build": {"scans": scans}}), [])
    (fovea,) = result.landmarks
    assert (result.names[3], fovea.mean_mm, fovea.least_mm, fovea.largest_mm) == ("s3", 5.5, 0, 11)


def test_what_cannot_be_measured_is_said(model):
    assert "training shapes" in evaluate(replace(model, scores=None)).notes[0]
    assert any("too low" in note for note in evaluate(model.truncate(4), []).notes)
    pair = evaluate(model_of_some(model, np.arange(12) < 2))
    assert pair.generalisation is None
    assert not pair.completions


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (Task(landmarks=("fovea", "knee", "x")), "no landmark 'knee'"),
        (Task(landmarks=("fovea",)), "at least three"),
        (Task(hidden="neck"), "no region 'neck'"),
        (Task(hidden="proximal", given="head"), "nothing to predict"),
    ],
)
def test_impossible_trials_are_refused(model, task, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(model, [task])


def test_a_missing_region_is_predicted_from_the_bare_surface_of_the_rest(model, monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.training.evaluation.MOST_SHAPES_TESTED", 2)
    (result,) = evaluate(model, [Task(hidden="trochlea")]).completions
    assert (len(result.errors_mm), result.failures) == (2, {})
    assert 0.05 < result.error_mm < 1.5
