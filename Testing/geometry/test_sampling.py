"""Interpolation and deformations, against linear functions and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.geometry import sampling
from PosteriorShapeModelLib.geometry.deformation import Deformation
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.volume import Volume

SLOPE = np.array([0.5, -2.0, 1.25])
seeds = st.integers(0, 2**32 - 1)


def oblique(rng, voxels):
    return Volume(voxels, Rigid.random(rng, 50).matrix @ np.diag([*rng.uniform(0.4, 3, 3), 1]))


@given(seeds)
def test_the_three_ways_to_interpolate_agree_and_the_gradient_is_the_derivative(seed):
    rng = np.random.default_rng(seed)
    volume = oblique(rng, rng.normal(size=(5, 6, 7)))
    points = volume.to_lps(rng.integers(-2, 8, (40, 3)) + rng.uniform(0.1, 0.9, (40, 3)))
    values, gradients = sampling.values_and_gradients(volume, points)
    np.testing.assert_allclose(values, sampling.values_at(volume, points), atol=1e-5)
    np.testing.assert_allclose(values, sampling.interpolation(volume, points) @ volume.voxels.ravel(), atol=1e-5)
    moved = [sampling.values_and_gradients(volume, points + 1e-6 * axis)[0] for axis in np.eye(3)]
    np.testing.assert_allclose(gradients, (np.transpose(moved) - values[:, None]) / 1e-6, atol=1e-4)


@given(seeds)
def test_cropping_and_coarsening_keep_a_ramp_where_it_is(seed):
    rng = np.random.default_rng(seed)
    grid = oblique(rng, np.zeros((13, 17, 11)))
    ramp = grid.with_voxels((sampling.centres_of(grid) @ SLOPE).reshape(grid.shape))
    small = sampling.coarsened(sampling.cropped(ramp, np.s_[1:, 2:15, 0:]), 4.0)
    assert (small.spacing < 4.05).all() and min(small.shape) >= 2
    np.testing.assert_allclose(small.voxels.ravel(), sampling.centres_of(small) @ SLOPE, atol=1e-3)


def test_the_signed_distance_of_a_ball():
    grid = sampling.grid_around(np.zeros((1, 3)), 0.5, 9)
    radii = np.linalg.norm(sampling.centres_of(grid), axis=1).reshape(grid.shape)
    assert np.abs(sampling.signed_distance(grid.with_voxels(radii < 6)).voxels - (radii - 6)).max() < 0.4


@pytest.mark.parametrize("stretch", [0.5, 1.0, 2.1])
def test_the_inverse_undoes_a_deformation_and_the_volume_ratio_is_the_stretch(rng, stretch):
    grid = sampling.grid_around(np.zeros((1, 3)), 2.0, 20)
    x, y, _ = sampling.centres_of(grid).T
    moves = np.column_stack([(stretch - 1) * x + 2 * np.sin(y / 5), 0 * x, np.cos(x / 4)])
    deformation = Deformation(grid.with_voxels(moves.reshape(*grid.shape, 3)), Rigid.random(rng) @ Rigid.mirror())
    points = rng.uniform(-15, 15, (200, 3))
    np.testing.assert_allclose(deformation.inverse(deformation(points)), points, atol=0.05)
    np.testing.assert_allclose(deformation.volume_ratios.voxels, stretch, atol=1e-6)
