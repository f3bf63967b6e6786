"""Cutting, closing and subdividing, against the formulas for a ball."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.geometry.connectivity import topology
from PosteriorShapeModelLib.geometry.cutting import clipped, closed, subdivided
from PosteriorShapeModelLib.geometry.faces import flat_faces, openness
from support.fragments import ball, joined

BALL = ball(10.0)


@given(st.floats(-8, 8), st.integers(0, 99))
def test_a_closed_cut_has_the_volume_of_the_spherical_cap(level, seed):
    axis = np.random.default_rng(seed).standard_normal(3)
    cap = closed(clipped(BALL, BALL.vertices @ axis / np.linalg.norm(axis) - level))
    height = 10 - level
    assert topology(cap) == (1, 0, 0)
    assert cap.volume == pytest.approx(np.pi * height**2 * (10 - height / 3), rel=0.03)


def test_the_two_sides_of_a_cut_make_up_the_whole():
    levels = np.sin(BALL.vertices[:, 0]) + BALL.vertices[:, 1] / 10
    assert clipped(BALL, levels).area + clipped(BALL, -levels).area == pytest.approx(BALL.area)


def test_a_ring_shaped_opening_keeps_its_hole():
    inner = ball(6.0)
    shell = joined(BALL, type(inner)(inner.vertices, inner.triangles[:, ::-1]))
    assert closed(clipped(shell, shell.vertices[:, 2])).volume == pytest.approx(shell.volume / 2, rel=0.005)


def test_new_vertices_lie_on_the_curve_and_not_on_the_chord():
    coarse = ball(10.0, 150)
    fine = subdivided(coarse)
    assert topology(fine) == (1, 0, 0)
    np.testing.assert_array_equal(fine.vertices[:150], coarse.vertices)
    chords = np.linalg.norm(coarse.vertices[coarse.edges].mean(axis=1), axis=1)
    assert np.abs(np.linalg.norm(fine.vertices[150:], axis=1) - 10).mean() < 0.15 * (10 - chords).mean()


def test_the_inside_of_a_shell_sees_no_sky():
    points, normals = BALL.vertices[::20], BALL.normals[::20]
    assert openness(BALL, points, normals, 0.5).min() > 0.9
    assert openness(BALL, points, -normals, 0.5).mean() < 0.05


def test_a_cut_is_flat_and_a_ball_is_not(rng):
    cut = closed(clipped(BALL, BALL.vertices[:, 2] + 6))
    places = cut.random_places(3000, rng)
    points = cut.positions_at(places)
    on_cut = points[:, 2] < -5.999
    flat = flat_faces(points, np.where(on_cut[:, None], (0, 0, -1), points / 10), 0.08) >= 0
    np.testing.assert_array_equal(flat, on_cut)
