"""Evidence in several frames, against the dense solution with every pose written out."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fitting.problem import Problem, Settings, Tie
from PosteriorShapeModelLib.fitting.search import search
from PosteriorShapeModelLib.fitting.solver import EXACT, Start, solve
from support.fragments import Slab, long_axis
from support.small_models import (
    dense_joint,
    dense_posterior,
    diagonal_blocks,
    femur_example,
    landmarks_on,
    noisy_points,
    random_model,
)


def small_motions(points):
    return np.column_stack(
        [m.ravel() for axis in np.eye(3) for m in (np.tile(axis, (len(points), 1)), np.cross(axis, points) / 30)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_two_frames_are_the_most_likely_poses_with_their_uncertainty(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    truth, motions = model.sample(rng), [psm.Rigid.random(rng), psm.Rigid.random(rng)]
    names = ("02467", "1356")
    seen = [landmarks_on(model, truth.transformed(motion), own) for motion, own in zip(motions, names, strict=True)]
    evidence = psm.Landmarks(seen[1], sd=0.5, frame="piece"), psm.Landmarks(seen[0], sd=0.5)
    posterior = model.condition(*evidence, mirror=False, robust=False)

    places = psm.Places.join([model.description.landmarks[name].place for name in "".join(names)])
    mean, covariance = dense_joint(model, places)
    noise = (0.5**2 + model.white_sd**2) * np.eye(27)
    root = np.linalg.cholesky(covariance[-27:, -27:] + noise)

    def pulled_back(poses):
        pairs = zip(poses.reshape(2, 6), seen, strict=True)
        return np.vstack(
            [Rotation.from_rotvec(p[:3]).inv().apply(list(own.values()) - p[3:]) for p, own in pairs]
        ).ravel()

    start = np.ravel([np.append(Rotation.from_matrix(m.rotation).as_rotvec(), m.translation) for m in motions])
    best = least_squares(lambda poses: np.linalg.solve(root, pulled_back(poses) - mean[-27:]), start, xtol=1e-14).x
    shape = dense_posterior(mean, covariance, pulled_back(best), noise)[0].reshape(-1, 3)
    assert list(posterior.poses) == ["patient", "piece"]
    assert_allclose(posterior.mean.vertices, Rotation.from_rotvec(best[:3]).apply(shape) + best[3:6], atol=2e-3)
    assert_allclose(posterior.poses["piece"](shape), Rotation.from_rotvec(best[6:9]).apply(shape) + best[9:], atol=2e-3)

    on_shape = places.interpolate(shape)
    moves = block_diag(small_motions(np.vstack([shape, on_shape[:5]])), small_motions(on_shape[5:]))
    spread = dense_posterior(mean, covariance + 1e6 * moves @ moves.T, pulled_back(best), noise)[1]
    turn = posterior.pose.rotation
    expected = turn @ diagonal_blocks(spread) @ turn.T + model.white_sd**2 * np.eye(3)
    assert_allclose(posterior.vertex_covariance, expected, atol=0.01)


def test_points_of_another_frame_find_their_pose_and_survive_a_file(rng, tmp_path):
    model, patient = femur_example()
    moved, flip = psm.Rigid.random(rng), psm.Rigid.mirror()
    left = patient.surface.transformed(flip)
    marks = psm.Landmarks({name: flip(point) for name, point in patient.landmarks.items()})
    posterior = model.condition(marks, psm.SurfacePoints(moved(noisy_points(left, 80, rng, 0.3)), frame="last year"))
    alone = model.condition(marks)
    errors = [left.closest(each.mean.vertices).distances.mean() for each in (posterior, alone)]
    assert posterior.mirrored and errors[0] < 0.8 * errors[1]
    found = posterior.poses["last year"] @ posterior.pose.inverse
    assert np.abs(found(left.vertices) - moved(left.vertices)).max() < 4
    posterior.save(tmp_path / "two.h5")
    reopened = psm.load_model(tmp_path / "two.h5")
    assert list(reopened.fit.residuals) == ["landmarks", "points (last year)"]
    assert_allclose(reopened.poses["last year"].matrix, posterior.poses["last year"].matrix)
    assert_allclose(reopened.normal_sd, posterior.normal_sd, rtol=1e-4)


def test_another_frame_does_not_settle_where_a_piece_of_shaft_lies():
    (model, patient), rng = femur_example(), np.random.default_rng(0)
    shaft = psm.SurfacePoints(
        noisy_points(
            Slab(patient.surface, long_axis(patient.surface, patient.landmarks["fovea"]), 0.4, 0.6).opened(), 40, rng
        )
    )
    posterior = model.condition(shaft, psm.Landmarks(patient.landmarks, frame="ct"), mirror=False)
    assert posterior.fit.ambiguous


def test_a_fixed_pose_does_not_pass_to_another_frame():
    model, patient = femur_example()
    pose, marks = model.condition(psm.Landmarks(patient.landmarks)).pose, patient.landmarks
    first = model.condition(psm.Landmarks(marks, frame="ct"), pose=pose, fixed_pose=True)
    both = first.condition(psm.Landmarks({name: point + 50 for name, point in marks.items()}))
    assert np.linalg.norm(both.mean.vertices - first.mean.vertices - 50, axis=1).mean() < 2


def test_a_frame_needs_a_name():
    with pytest.raises(psm.InputError, match="a frame must have a name"):
        psm.Landmarks({"a": (0, 0, 0)}, frame=None)


def test_two_frames_that_are_tied_firmly_are_one(rng):
    model = random_model(rng)
    truth, moved = model.sample(rng), psm.Rigid.random(rng)
    here, there = landmarks_on(model, truth, "0246"), landmarks_on(model, truth.transformed(moved), "1357")
    evidence = psm.Landmarks(here, sd=0.5), psm.Landmarks(there, sd=0.5, frame="piece")
    loose = search(Problem.of(model, evidence, Settings(mirror=False, robust=False))).best
    axes = np.linalg.qr(rng.standard_normal((6, 6)))[0]
    tie = Tie("piece", moved, model.mean.centroid, np.full(6, 1e-5), after="patient", axes=axes)
    tied = solve(replace(loose.problem, ties=(tie,)), Start(loose.shape), EXACT).conditional
    one = model.condition(psm.Landmarks(here | {n: moved.inverse(p) for n, p in there.items()}, sd=0.5), robust=False)
    assert_allclose(tied.mean.vertices, one.mean.vertices, atol=0.01)
    assert_allclose(tied.normal_sd, one.normal_sd, rtol=0.01)
