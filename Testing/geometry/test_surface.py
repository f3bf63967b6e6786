from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from PosteriorShapeModelLib.geometry import arrays
from PosteriorShapeModelLib.geometry.connectivity import groups
from PosteriorShapeModelLib.geometry.polydata import to_polydata
from PosteriorShapeModelLib.geometry.rigid import Rigid, fit_rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.thinning import spread_subset

seeds = st.integers(0, 2**32 - 1)


def uneven_hull(rng):
    """Crowded at one pole, with long thin triangles elsewhere."""
    directions = rng.standard_normal((300, 3)) + (0, 0, 2.0)
    directions[:12] = rng.standard_normal((12, 3)) - (0, 0, 1.0)
    points = directions / np.linalg.norm(directions, axis=1, keepdims=True) * (10, 20, 60)
    hull = ConvexHull(points)
    triangles = hull.simplices
    inward = np.linalg.det(points[triangles] - points.mean(axis=0)) < 0
    triangles[inward] = triangles[inward, ::-1]
    return Surface(points, triangles), hull


@given(seeds)
def test_signed_distances_are_those_of_vtk(seed):
    rng = np.random.default_rng(seed)
    surface, _ = uneven_hull(rng)
    points = surface.positions_at(surface.random_places(200, rng)) + rng.normal(0, 0.7, (200, 3))
    theirs = vtkImplicitPolyDataDistance()
    theirs.SetInput(to_polydata(surface))
    misses = np.abs(surface.signed_distances(points) - [theirs.EvaluateFunction(point) for point in points])
    assert np.mean(misses < 1e-6) > 0.95 and misses.mean() < 0.005


@given(seeds)
def test_area_and_volume_are_those_of_qhull_on_either_side(seed):
    surface, hull = uneven_hull(rng := np.random.default_rng(seed))
    moved = surface.transformed(Rigid.random(rng) @ Rigid.mirror())
    assert (moved.area, moved.volume, moved.size) == pytest.approx((hull.area, hull.volume, surface.size))
    assert not moved.boundary.any()


@given(seeds, st.booleans())
def test_a_rigid_fit_finds_the_motion(seed, mirror):
    rng = np.random.default_rng(seed)
    turn, points = rng.standard_normal(3), rng.standard_normal((5, 3))
    motion = Rigid.about(points[0], turn, 7.0)
    assert_allclose(motion(points), Rotation.from_rotvec(turn).apply(points - points[0]) + points[0] + 7)
    motion = motion @ Rigid.mirror() if mirror else motion
    assert_allclose(fit_rigid(points, motion(points), mirror=mirror).matrix, motion.matrix, atol=1e-9)


@given(seeds)
def test_a_spread_subset_is_spaced_and_leaves_no_gap(seed):
    points = np.random.default_rng(seed).uniform(0, 10, (300, 3))
    chosen = points[spread_subset(points, 300, spacing=3.0)]
    assert pdist(chosen).min() > 3.0
    assert np.linalg.norm(points[:, None] - chosen, axis=2).min(axis=1).max() <= 3.0


@pytest.mark.parametrize("keys_collide", [False, True])
@given(rows=st.lists(st.tuples(*[st.sampled_from([-0.0, 0.0, 1.0, -1.0, 1 + 2**-52])] * 3), max_size=30))
def test_each_row_finds_the_first_that_equals_it(keys_collide, rows):
    with mock.patch.object(arrays, "_MIXER", arrays._MIXER * np.uint64(not keys_collide)):
        assert arrays.first_equal(np.reshape(rows, (-1, 3))).tolist() == [rows.index(row) for row in rows]


@given(pairs=st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=45))
def test_groups_are_numbered_as_scipy_numbers_them(pairs):
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    links = coo_matrix((np.ones(len(pairs)), (first, second)), (40, 40))
    assert np.array_equal(groups(40, first, second), connected_components(links, directed=False)[1])
