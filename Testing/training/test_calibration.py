from dataclasses import replace

import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.gaussian.subject_groups import related_groups
from support.small_models import landmarks_on, noisy_points, random_model


def coverage(model, shapes, rng, points):
    scores = []
    for shape in shapes:
        sd = model.mean.size / 300
        marks = {name: point + rng.normal(0, sd, 3) for name, point in landmarks_on(model, shape).items()}
        evidence = [
            psm.Landmarks(marks, sd),
            *[psm.SurfacePoints(noisy_points(shape, points, rng, sd), sd)] * bool(points),
        ]
        posterior = model.condition(*evidence, mirror=False)
        scores.append(shape.closest(posterior.mean.vertices, 3).distances / posterior.normal_sd)
    return np.mean(np.array(scores) < 1.96)


@pytest.fixture
def source(rng):
    """A population with more modes than any training set spans."""
    return random_model(rng, rank=40, count=500)


def trained(source, rng, count, scale=1.0):
    shapes = [scale * psm.Rigid.random(rng)(source.sample(rng).vertices) for _ in range(count)]
    return psm.train_model(shapes, source.mean.triangles, landmarks=source.description.landmarks)


@pytest.mark.parametrize("points", [0, 40])
def test_unseen_shapes_are_covered_only_with_the_residual(source, rng, points):
    model, unseen = trained(source, rng, 12), [source.sample(rng) for _ in range(25)]
    assert 0.91 < coverage(model, unseen, rng, points) < 0.985
    assert coverage(replace(model, residual=None, noise_sd=0.0), unseen, rng, points) < 0.85


def test_two_shapes_give_wide_intervals(source, rng):
    assert coverage(trained(source, rng, 2), [source.sample(rng) for _ in range(20)], rng, 0) > 0.93


def test_nothing_depends_on_the_unit(source):
    large, small = (trained(source, np.random.default_rng(1), 8, scale) for scale in (1.0, 0.01))
    np.testing.assert_allclose(100 * small.normal_sd, large.normal_sd, rtol=0.05)


def test_a_model_without_scores_is_calibrated_from_other_shapes(source, rng):
    bare = replace(trained(source, rng, 10), residual=None, scores=None).with_description(calibration=None)
    with pytest.raises(psm.InputError, match="a few scans"):
        psm.calibrate(bare)
    model = psm.calibrate(bare, np.array([source.sample(rng).vertices for _ in range(6)]))
    assert model.description.calibration == "on 6 shapes from outside the model"
    assert 0.9 < coverage(model, [source.sample(rng) for _ in range(20)], rng, 30) < 0.99


def test_a_series_of_scans_of_one_bone_is_one_group(source, rng):
    shapes = np.repeat([source.sample(rng).vertices for _ in range(5)], 6, axis=0)
    groups = related_groups(shapes + rng.normal(0, 0.05, shapes.shape), source.mean)
    assert groups.tolist() == np.repeat(range(5), 6).tolist()


def test_training_shapes_cannot_pass_for_unseen_ones_nor_sides_be_mixed(source, rng):
    model = trained(source, rng, 6)
    with pytest.raises(psm.InputError, match="shape 1 is one that the model reproduces"):
        psm.calibrate(model, model.training_shapes[:3])
    with pytest.raises(psm.InputError, match="shapes 1 and 7 are of opposite sides"):
        psm.train_model([*model.training_shapes, model.mean.vertices * (-1, 1, 1)], model.mean.triangles)


def test_twins_are_left_out_together(source, rng):
    people = [source.sample(rng).vertices for _ in range(10)]
    shapes = [shape + rng.normal(0, 0.1, shape.shape) for shape in people * 2]
    groups = related_groups(np.array(shapes), source.mean)
    assert (groups[:10] == groups[10:]).all() and len(set(groups)) >= 8
    twins, single = (psm.train_model(some, source.mean.triangles) for some in (shapes, people))
    assert twins.noise_sd == pytest.approx(single.noise_sd, rel=0.15)
