"""The costs of fitting to an image: their gradients, and the posterior that they stand for."""

import numpy as np
import pytest

from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.evidence.surface_points import SurfacePoints
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.sampling import centres_of, grid_around, values_at
from PosteriorShapeModelLib.images.boundary import LEAST_SD, activations
from PosteriorShapeModelLib.images.boundary_training import gradients
from PosteriorShapeModelLib.images.image_fit import ImageFit
from PosteriorShapeModelLib.images.image_registration import LEVELS, _LevelCost
from PosteriorShapeModelLib.images.similarity import mutual_information, threshold_distance
from support.phantoms import phantom, phantom_atlas


@pytest.mark.parametrize("distances", [False, True])
@pytest.mark.parametrize("pose", [Rigid(), Rigid.mirror()])
def test_the_gradient_of_pose_and_coefficients_is_the_derivative(rng, distances, pose):
    atlas, case = phantom_atlas(), phantom(10)
    fit = ImageFit(atlas, case.image, distances)
    start = fit.space.mean_at(pose)
    clicks = [Landmarks(case.landmarks, 3.0), SurfacePoints(case.surface.vertices[:2], 1.0)]
    problem = _LevelCost(fit.registration(start), start, LEVELS[0], clicks)
    at = np.append([0.3, -0.2, 0.1, 0.2, 0.1, -0.15], rng.normal(0, 0.3, len(start.coefficients)))
    gradient = problem.cost(at)[1]
    for part, step in ((np.s_[:3], 0.01), (np.s_[3:6], 0.001), (np.s_[6:], 0.01)):
        way = np.zeros(len(at))
        way[part] = gradient[part] / np.linalg.norm(gradient[part]) + rng.normal(0, 0.02, len(at))[part]
        slope = (problem.cost(at + step * way)[0] - problem.cost(at - step * way)[0]) / (2 * step)
        assert gradient @ way == pytest.approx(slope, rel=0.02)


def test_the_warp_of_a_posterior_is_its_mean():
    atlas = phantom_atlas()
    posterior = atlas.prior.condition(Landmarks(phantom(10).landmarks, 0.5))
    space = ImageFit(atlas, phantom(10).image).space
    warp = space.mean_of(posterior)
    moved = np.abs(posterior.pose(atlas.prior.mean.vertices) - posterior.mean.vertices).mean()
    assert np.abs(warp.pose(space.vertices.at(warp.coefficients)) - posterior.mean.vertices).mean() < 0.1 * moved


def test_mutual_information_is_that_of_two_gaussians_whatever_the_contrast(rng):
    first = rng.normal(size=50_000)
    second = 0.7 * first + np.sqrt(0.51) * rng.normal(size=len(first))
    for values in (second, 1000 - 40 * second):
        assert -mutual_information(first, values).cost(values)[0] == pytest.approx(-np.log(0.51) / 2, abs=0.04)


def test_a_threshold_fills_an_open_tube():
    grid = grid_around(np.zeros((1, 3)), 1.0, 12)
    radii = np.linalg.norm(centres_of(grid)[:, :2], axis=1).reshape(grid.shape)
    distance = threshold_distance(grid.with_voxels(900.0 * (np.abs(radii - 6) < 2)), 300, bright=True)
    np.testing.assert_allclose(values_at(distance, np.array([(0, 0, 0), (11, 0, 5)])), (-8, 3), atol=0.7)


def test_the_networks_gradient_is_the_derivative_of_its_loss(rng):
    layers, batch = [rng.normal(0, 0.4, shape) for shape in ((6, 8), (9, 4), (5, 2))], rng.normal(size=(30, 6))
    ways = [rng.normal(size=layer.shape) for layer in layers]

    def loss(step):
        offsets, logs = activations([a + step * b for a, b in zip(layers, ways, strict=True)], batch[:, :-1])[-1].T
        sds = LEAST_SD + np.exp(logs)
        return np.mean(np.abs(offsets - batch[:, -1]) / sds + np.log(sds))

    slope = sum((gradient * way).sum() for gradient, way in zip(gradients(layers, batch), ways, strict=True))
    assert slope == pytest.approx((loss(1e-7) - loss(-1e-7)) / 2e-7, rel=1e-4)
