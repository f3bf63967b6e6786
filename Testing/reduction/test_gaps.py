"""The length and the twist of a gap, against numerical integration and against tubes that are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.reduction.gaps import GapLength, clearance
from PosteriorShapeModelLib.reduction.pieces import Samples
from PosteriorShapeModelLib.reduction.stumps import twist_between, twist_by_both

UP = np.array([0.0, 0.0, 1.0])


@given(st.floats(-20, 60), st.floats(2, 15), st.floats(-3, 5))
def test_a_gap_is_weighed_as_an_integral_would(mm, sd, odds):
    lengths = np.arange(0.001, 200, 0.002)
    density = np.exp(-(((lengths - mm) / sd) ** 2) / 2 - lengths / 25) / 25
    mean, some = np.average(lengths, weights=density), 0.002 * density.sum()
    gap = GapLength(mm, sd, 25.0)
    assert gap.if_open == pytest.approx((mean, np.average((lengths - mean) ** 2, weights=density) ** 0.5), rel=1e-2)
    assert gap.chance(odds) == pytest.approx(some / (some + np.exp(odds - (mm / sd) ** 2 / 2)), abs=1e-3)


def stump(rng, low, high, ridge=1.5, arc=np.pi):
    angles, heights = rng.uniform(-arc, arc, 500), rng.uniform(low, high, 500)
    radii = 14 + heights / 50 + ridge * (np.exp(8 * (np.cos(angles) - 1)) + np.sin(2 * angles) / 2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights]) + rng.normal(0, 0.1, (500, 3))


@pytest.mark.parametrize("degrees", [-17, 0, 8])
def test_a_ridge_tells_the_twist_across_a_gap(rng, degrees):
    motion = Rigid.about(np.zeros(3), np.radians([1, 0, degrees]), np.array([1.0, -0.5, 0]))
    tries = (twist_between(stump(rng, -40, -10), motion(stump(rng, 10, 40)), UP, 250.0) for _ in range(6))
    twists, sds = np.degrees(list(tries)).T
    assert abs(twists.mean() + degrees) < 2 and (abs(twists + degrees) < sds).all() and sds.max() < 10


def test_a_round_shaft_tells_no_twist_and_a_chip_is_no_stump(rng):
    assert np.degrees(twist_between(stump(rng, -40, -10, 0), stump(rng, 10, 40, 0), UP, 250.0)[1]) > 12
    assert twist_between(stump(rng, -40, -10), stump(rng, 10, 40, arc=1.0), UP, 250.0) is None


def test_where_the_ridges_contradict_the_shape_the_interval_holds_both():
    agreeing, torn = (np.degrees(twist_by_both(0.07, (np.radians(ridges), 0.07))) for ridges in (2, 20))
    assert agreeing[0] == pytest.approx(1, abs=0.05) and agreeing[1] < 4
    assert torn[0] == pytest.approx(10, abs=0.5) and 1.96 * torn[1] > 10


@pytest.mark.parametrize("gap", [-6.0, 0.0, 17.0])
def test_oblique_faces_are_as_far_apart_as_they_were_moved(rng, gap):
    def face(sign):
        flat = rng.uniform(-10, 10, (400, 2))
        return Samples(np.column_stack([flat, flat[:, 0]]), np.tile(sign * np.array([-1, 0, 1]) / 2**0.5, (400, 1)))

    assert clearance(face(1), face(-1).moved(Rigid(translation=gap * UP)), UP, 1.5, 10.0) == pytest.approx(
        gap, abs=1e-9
    )
