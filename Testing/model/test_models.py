"""PCA, and the verbs that every model has."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.geometry.rigid import motion_basis
from support.small_models import landmarks_on, lopsided_egg, random_model


def population(rng, count):
    egg = lopsided_egg(20)
    return egg.vertices + rng.normal(0, 1, (count, 20, 3)), egg.triangles


@given(st.integers(0, 2**32 - 1), st.integers(2, 70))
def test_pca_has_the_sample_covariance_and_keeps_the_shapes(seed, count):
    shapes, triangles = population(np.random.default_rng(seed), count)
    model = psm.pca(shapes, triangles)
    assert model.rank == min(count - 1, 60)
    assert_allclose(model.basis @ model.basis.T, np.cov(shapes.reshape(count, -1).T, bias=True), atol=1e-10)
    assert_allclose(model.training_shapes, shapes, atol=1e-9)
    assert_allclose(model.coefficients(shapes[0]), model.scores[0], atol=1e-7)


def test_rho_is_the_leave_one_out_residual(rng):
    shapes, triangles = population(rng, 9)
    misses = [
        shape - psm.pca(np.delete(shapes, index, axis=0), triangles).project(shape).vertices
        for index, shape in enumerate(shapes)
    ]
    model = psm.probabilistic_pca(shapes, triangles)
    assert model.noise_sd == pytest.approx(np.sqrt(np.mean(np.square(misses))))
    assert_allclose(model.variances + model.noise_sd**2, psm.pca(shapes, triangles).variances[: model.rank])


def test_log_density_is_that_of_the_dense_gaussian(rng):
    model = random_model(rng, residual=False)
    shape = model.sample(rng)
    dense = multivariate_normal(model.mean.vertices.ravel(), model.basis @ model.basis.T + 0.01 * np.eye(180))
    assert model.log_density(shape) == pytest.approx(dense.logpdf(shape.vertices.ravel()))


def test_alignment_removes_pose_and_nothing_else(rng):
    shapes, _ = population(rng, 5)
    aligned, moved = psm.align_shapes(shapes), np.array([psm.Rigid.random(rng)(shape) for shape in shapes])
    spread = np.linalg.norm(aligned - aligned.mean(axis=0))
    again = psm.align_shapes(moved)
    assert np.linalg.norm(again - again.mean(axis=0)) == pytest.approx(spread)
    assert spread < np.linalg.norm(shapes - shapes.mean(axis=0))


@pytest.fixture(params=["prior", "posterior"])
def model(request, rng):
    prior = random_model(rng).with_region("top", np.arange(25))
    shape = prior.sample(rng).transformed(psm.Rigid.random(rng) @ psm.Rigid.mirror())
    return prior if request.param == "prior" else prior.condition(psm.Landmarks(landmarks_on(prior, shape), sd=0.5))


def test_modes_and_projection(model, rng):
    coefficients = rng.standard_normal(model.rank)
    assert_allclose(model.coefficients(model.instance(coefficients)), coefficients, atol=1e-7)
    assert np.sum((model.mode(1, 3.0).vertices - model.mean.vertices) ** 2) == pytest.approx(9 * model.variances[1])
    shape = model.sample(rng)
    assert_allclose((shape.vertices - model.project(shape).vertices).ravel() @ model.basis, 0, atol=1e-8)


def test_a_marginal_keeps_the_mean_and_covariance_of_its_part(model):
    part, inside = model.marginal("top"), psm.Places.at_vertices(range(25))
    assert_allclose(part.mean.vertices, model.mean.vertices[:25])
    assert_allclose(part.covariance(inside), model.covariance(inside), atol=1e-9)
    assert_allclose(part.basis @ part.basis.T, model.basis[:75] @ model.basis[:75].T, atol=1e-9)
    assert 0 < len(part.landmarks) < len(model.landmarks)
    for name, position in part.landmarks.items():
        assert_allclose(position, model.landmarks[name])


def test_a_vertex_without_triangles_keeps_its_uncertainty(model):
    expected = np.sqrt(np.trace(model.vertex_covariance[[1, 40]], axis1=1, axis2=2) / 3)
    assert_allclose(model.marginal([1, 40]).normal_sd, expected)


def test_a_marginal_posterior_takes_more_evidence(rng):
    prior, kept = random_model(rng), np.arange(30, 60)
    shape = prior.sample(rng)
    first = prior.condition(psm.Landmarks(landmarks_on(prior, shape), sd=0.5))
    whole = first.condition(psm.CorrespondingPart([40], shape.vertices[[40]], sd=0.1))
    part = first.marginal(kept).condition(psm.CorrespondingPart([10], shape.vertices[[40]], sd=0.1))
    assert_allclose(part.mean.vertices, whole.mean.vertices[kept])
    assert_allclose(part.with_landmark("tip", part.mean.vertices[3]).landmarks["tip"], whole.mean.vertices[33])


def test_truncating_keeps_the_first_modes_and_gives_up_calibration(model):
    short = model.truncate(3)
    assert_allclose(short.basis, model.basis[:, :3])
    assert model.calibrated and not short.calibrated


def test_shape_only_has_no_rigid_motion(model):
    motions = motion_basis(model.mean.vertices)
    assert np.abs(motions.T @ model.basis).max() > 1
    assert_allclose(motions.T @ model.shape_only().basis, 0, atol=1e-7)


def test_models_cannot_be_changed(model):
    for array in (model.mean.vertices, model.basis, model.normal_sd):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    assert "new" in model.with_landmark("new", model.mean.vertices[0]).landmarks
    assert "new" not in model.landmarks


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.mode(99, 1), "no mode 99"),
        (lambda model: model.instance([np.nan]), "finite"),
        (lambda model: model.marginal("bottom"), "its regions are: top"),
        (lambda model: model.marginal([600]), "60 vertices"),
        (lambda model: model.project(np.zeros((5, 3))), "not in correspondence"),
        (lambda model: model.estimate("height"), "without patient variables"),
    ],
)
def test_misuse_is_named(model, call, cause):
    with pytest.raises(psm.InputError, match=cause):
        call(model)
