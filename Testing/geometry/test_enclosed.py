import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.enclosed import enclosed_by, seen_through
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface


def ball(rng):
    points = rng.standard_normal((3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return Surface(points, triangles)


def circle(height, count=60):
    angles, radius = np.linspace(0, 2 * np.pi, count, endpoint=False), np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, height)])


@given(st.floats(0.2, 0.9), st.sampled_from([1, -1]), st.integers(0, 99))
def test_a_circle_on_a_sphere_encloses_its_cap_either_way_round(height, sense, seed):
    rng = np.random.default_rng(seed)
    sphere, motion = ball(rng), Rigid.random(rng)
    inside = enclosed_by(sphere.transformed(motion), motion(circle(height)[::sense]))
    wrong = inside != (sphere.vertices[:, 2] > height)
    assert wrong.sum() <= 5 and (np.abs(sphere.vertices[wrong, 2] - height) < 0.05).all()


def test_the_far_side_of_a_thin_plate_is_not_caught(rng):
    sphere, flatten = ball(rng), (1, 1, 0.03)
    inside = enclosed_by(sphere.with_vertices(sphere.vertices * flatten), circle(0.8) * flatten)
    assert inside.any() and sphere.vertices[inside, 2].min() > 0.7


@pytest.mark.parametrize(
    ("curve", "cause"),
    [(circle(0.8) + (0, 0, 2), "from the surface"), (circle(0.999999), "does not divide"), (circle(0.5, 2), "three")],
)
def test_refusals(rng, curve, cause):
    with pytest.raises(InputError, match=cause):
        enclosed_by(ball(rng), curve)


def test_a_curve_round_a_hole_takes_what_lies_behind_it_and_not_the_far_wall():
    corners = [(0, 0, 0), (20, 0, 0), (20, 20, 0), (10, 6, 0), (0, 20, 0)]
    points = np.array([(10, 3, 0), (10, 3, -8), (10, 15, 0), (25, 3, 0), (10, 3, -60)], dtype=float)
    assert seen_through(corners, points).tolist() == [True, True, False, False, False]
