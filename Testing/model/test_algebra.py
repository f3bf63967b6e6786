"""The posterior against the textbook formulas, with every matrix written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

import PosteriorShapeModelLib as psm
from support.small_models import dense_joint, dense_posterior, diagonal_blocks, landmarks_on, random_model

seeds = st.integers(0, 2**32 - 1)


def noisy_landmarks(model, rng, count):
    """Evidence with its own 3×3 noise, its places, and the noise that the model should use."""
    names = [str(k) for k in range(count)]
    roots = rng.normal(0, 0.3, (count, 3, 3))
    noises = roots @ roots.transpose(0, 2, 1) + 0.05 * np.eye(3)
    evidence = psm.Landmarks(
        landmarks_on(model, model.sample(rng), names), covariances=dict(zip(names, noises, strict=True))
    )
    places = psm.Places.join([model.description.landmarks[name].place for name in names])
    return evidence, places, block_diag(*noises) + model.white_sd**2 * np.eye(3 * count)


def values_of(evidence):
    return np.concatenate(list(evidence.positions.values()))


@given(seeds, st.integers(1, 30), st.integers(1, 8), st.booleans())
def test_agrees_with_dense_conditioning(seed, rank, count, residual):
    rng = np.random.default_rng(seed)
    model = random_model(rng, rank, residual)
    evidence, places, noise = noisy_landmarks(model, rng, count)
    posterior = model.condition(evidence, fixed_pose=True, robust=False)
    mean, covariance = dense_posterior(*dense_joint(model, places), values_of(evidence), noise)
    blocks = diagonal_blocks(covariance) + model.white_sd**2 * np.eye(3)
    normals = posterior.mean.normals
    assert_allclose(posterior.mean.vertices.ravel(), mean, atol=1e-9)
    assert_allclose(posterior.covariance(psm.Places.at_vertices(range(60))), covariance, atol=1e-9)
    assert_allclose(posterior.vertex_covariance, blocks, atol=1e-9)
    assert_allclose(posterior.normal_sd**2, np.einsum("na,nab,nb->n", normals, blocks, normals), atol=1e-9)


@given(seeds, st.integers(1, 30), st.integers(1, 8))
def test_agrees_with_the_coefficient_form(seed, rank, count):
    rng = np.random.default_rng(seed)
    model = random_model(rng, rank, residual=False)
    evidence, places, noise = noisy_landmarks(model, rng, count)
    posterior = model.condition(evidence, fixed_pose=True, robust=False)
    given_rows = places.interpolate(model.vertex_basis).reshape(3 * count, -1)
    spread = np.linalg.inv(np.eye(model.rank) + given_rows.T @ np.linalg.solve(noise, given_rows))
    offsets = values_of(evidence) - model.mean.positions_at(places).ravel()
    centre = spread @ given_rows.T @ np.linalg.solve(noise, offsets)
    assert_allclose(posterior.mean.vertices, model.instance(centre).vertices, atol=1e-9)
    assert_allclose(posterior.basis @ posterior.basis.T, model.basis @ spread @ model.basis.T, atol=1e-9)
    assert_allclose(posterior.basis.T @ posterior.basis, np.diag(np.sort(posterior.variances)[::-1]), atol=1e-9)


def test_log_evidence_is_the_density_of_the_observations(rng):
    from scipy.stats import multivariate_normal

    model = random_model(rng)
    evidence, places, noise = noisy_landmarks(model, rng, 5)
    mean, covariance = dense_joint(model, places)
    expected = multivariate_normal(mean[-15:], covariance[-15:, -15:] + noise).logpdf(values_of(evidence))
    assert model.condition(evidence, fixed_pose=True, robust=False).fit.log_evidence == pytest.approx(expected)


def test_free_pose_is_the_most_likely_pose_with_its_uncertainty(rng):
    from scipy.optimize import least_squares

    model = random_model(rng)
    motion = psm.Rigid.random(rng)
    points = landmarks_on(model, model.sample(rng).transformed(motion))
    posterior = model.condition(psm.Landmarks(points, sd=0.5), mirror=False, robust=False)

    places = psm.Places.join([mark.place for mark in model.description.landmarks.values()])
    mean, covariance = dense_joint(model, places)
    noise, seen = (0.5**2 + model.white_sd**2) * np.eye(24), np.array(list(points.values()))
    root = np.linalg.cholesky(covariance[-24:, -24:] + noise)

    def pulled_back(pose):
        return Rotation.from_rotvec(pose[:3]).inv().apply(seen - pose[3:]).ravel()

    start = np.append(Rotation.from_matrix(motion.rotation).as_rotvec(), motion.translation)
    best = least_squares(lambda pose: np.linalg.solve(root, pulled_back(pose) - mean[-24:]), start, xtol=1e-14).x
    shape = dense_posterior(mean, covariance, pulled_back(best), noise)[0].reshape(-1, 3)
    assert_allclose(posterior.mean.vertices, Rotation.from_rotvec(best[:3]).apply(shape) + best[3:], atol=1e-3)

    both = np.vstack([shape, places.interpolate(shape)])
    moves = np.column_stack(
        [m.ravel() for axis in np.eye(3) for m in (np.tile(axis, (68, 1)), np.cross(axis, both) / 30)]
    )
    spread = dense_posterior(mean, covariance + 1e5 * moves @ moves.T, pulled_back(best), noise)[1]
    turn = posterior.pose.rotation
    expected = turn @ diagonal_blocks(spread) @ turn.T + model.white_sd**2 * np.eye(3)
    assert_allclose(posterior.vertex_covariance, expected, atol=0.01)


@given(seeds, st.booleans())
def test_two_steps_equal_one(seed, fixed_pose):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    shape = model.sample(rng) if fixed_pose else model.sample(rng).transformed(psm.Rigid.random(rng))
    first, second = (psm.Landmarks(landmarks_on(model, shape, names), sd=0.4) for names in ("0247", "156"))
    once = model.condition(first, second, fixed_pose=fixed_pose)
    twice = model.condition(first, fixed_pose=fixed_pose).condition(second)
    assert_allclose(twice.mean.vertices, once.mean.vertices, atol=1e-9)
    assert_allclose(twice.vertex_covariance, once.vertex_covariance, atol=1e-9)


@given(seeds, st.booleans())
def test_moving_the_input_moves_the_result(seed, mirror):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    shape = model.sample(rng)
    motion = psm.Rigid.random(rng) @ (psm.Rigid.mirror() if mirror else psm.Rigid())
    evidence, _, _ = noisy_landmarks(model, rng, 6)
    marks, points = landmarks_on(model, shape, evidence.positions), shape.positions_at(shape.random_places(12, rng))
    here = model.condition(
        psm.Landmarks(marks, covariances=evidence.covariances), psm.SurfacePoints(points), mirror=False
    )
    noises = {name: motion.rotation @ noise @ motion.rotation.T for name, noise in evidence.covariances.items()}
    moved = psm.Landmarks({name: motion(point) for name, point in marks.items()}, covariances=noises)
    there = model.condition(moved, psm.SurfacePoints(motion(points)), mirror=mirror)
    assert_allclose(there.mean.vertices, motion(here.mean.vertices), atol=1e-3)
    assert_allclose(there.normal_sd, here.normal_sd, atol=1e-3)
    assert there.mean.volume == pytest.approx(here.mean.volume, rel=1e-4)


@pytest.mark.parametrize("conditioned", [False, True])
def test_samples_have_the_stated_mean_and_covariance(rng, conditioned):
    model = random_model(rng)
    if conditioned:
        shape = model.sample(rng).transformed(psm.Rigid.random(rng))
        model = model.condition(psm.Landmarks(landmarks_on(model, shape), sd=0.2))
    draws = np.array([model.sample(rng).vertices.ravel() for _ in range(1500)])
    stated = model.covariance(psm.Places.at_vertices(range(60))) + model.white_sd**2 * np.eye(180)
    sds = np.sqrt(np.diag(stated))
    assert np.abs((draws.mean(axis=0) - model.mean.vertices.ravel()) / sds).max() < 0.12
    assert np.abs((np.cov(draws.T) - stated) / np.outer(sds, sds)).max() < 0.16


@pytest.mark.parametrize("points", [0, 20])
def test_draws_from_the_model_are_covered_at_the_stated_rate(rng, points):
    model, scores = random_model(rng, count=300), []
    for _ in range(80):
        shape = model.sample(rng).transformed(psm.Rigid.random(rng))
        marks = {name: point + rng.normal(0, 0.5, 3) for name, point in landmarks_on(model, shape, "01357").items()}
        touched = shape.positions_at(shape.random_places(points, rng)) + rng.normal(0, 0.3, (points, 3))
        evidence = [psm.Landmarks(marks, sd=0.5), *[psm.SurfacePoints(touched, sd=0.3)] * bool(points)]
        posterior = model.condition(*evidence, mirror=False)
        scores.append(shape.signed_distances(posterior.mean.vertices) / posterior.normal_sd)
    assert np.mean(np.abs(scores) < 1.96) == pytest.approx(0.95, abs=0.02)
    assert np.mean(np.abs(scores) < 0.674) == pytest.approx(0.5, abs=0.04)


def test_corresponding_part_is_landmarks_at_vertices(rng):
    model = random_model(rng)
    shape, known = model.sample(rng), np.arange(20)
    posterior = model.condition(
        psm.CorrespondingPart(known, shape.vertices[known], sd=0.2), fixed_pose=True, robust=False
    )
    noise = (0.2**2 + model.white_sd**2) * np.eye(60)
    mean, _ = dense_posterior(*dense_joint(model, psm.Places.at_vertices(known)), shape.vertices[known].ravel(), noise)
    assert_allclose(posterior.mean.vertices.ravel(), mean, atol=1e-9)


def test_classic_is_the_published_posterior_with_realignment(rng):
    from scipy.linalg import orthogonal_procrustes

    source = random_model(rng, rank=20)
    shapes = psm.align_shapes(np.array([source.sample(rng).vertices for _ in range(12)]))
    model = psm.probabilistic_pca(shapes, source.mean.triangles)
    known = np.array([0, 5, 11, 17, 26])
    seen = source.sample(rng).transformed(psm.Rigid.random(rng)).vertices[known]
    evidence = psm.CorrespondingPart(known, seen, sd=2.0)
    posterior = model.condition(evidence, classic=True, mirror=False)

    def laid_on(shape, target):
        turn = orthogonal_procrustes(shape[known] - shape[known].mean(axis=0), target - target.mean(axis=0))[0]
        return (shape - shape[known].mean(axis=0)) @ turn + target.mean(axis=0)

    for _ in range(30):
        shapes = np.array([laid_on(shape, shapes.mean(axis=0)[known]) for shape in shapes])
    mean = shapes.mean(axis=0)
    shapes = (shapes - mean[known].mean(axis=0)) @ orthogonal_procrustes(
        mean[known] - mean[known].mean(axis=0), seen - seen.mean(axis=0)
    )[0] + seen.mean(axis=0)
    mean = shapes.mean(axis=0)
    _, spreads, modes = np.linalg.svd((shapes - mean).reshape(12, -1) / np.sqrt(12), full_matrices=False)
    basis = modes[:11].T * np.sqrt(spreads[:11] ** 2 - model.noise_sd**2)
    rows = basis.reshape(60, 3, 11)[known].reshape(15, 11)
    inverse = np.linalg.inv(rows.T @ rows + 4 * np.eye(11))
    expected = mean.ravel() + basis @ inverse @ rows.T @ (seen - mean[known]).ravel()
    assert_allclose(posterior.mean.vertices.ravel(), expected, atol=1e-5)
    assert_allclose(posterior.vertex_covariance, diagonal_blocks(4 * basis @ inverse @ basis.T), atol=1e-5)
    assert not posterior.calibrated

    more = psm.CorrespondingPart([50], posterior.mean.vertices[[50]], sd=1.0)
    again = posterior.condition(more)
    assert_allclose(again.mean.vertices, posterior.mean.vertices, atol=1e-5)
    assert again.normal_sd[50] < posterior.normal_sd[50]
