"""A patch of a ball, put into another ball that has a lesion there."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from PosteriorShapeModelLib.geometry.connectivity import topology
from PosteriorShapeModelLib.geometry.cutting import clipped
from PosteriorShapeModelLib.geometry.stitching import patched
from support.fragments import ball, with_bump

DONOR, SOUND = ball(30, 3000), ball(30, 2100)
EVERYWHERE = np.ones(len(DONOR.vertices), dtype=bool)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 2099), min_size=1, max_size=3), st.floats(5, 14), st.floats(-6, 9))
def test_the_result_is_closed_and_sound_and_the_rest_is_untouched(vertices, radius_mm, height_mm):
    diseased, centres = SOUND, SOUND.vertices[vertices]
    for centre in centres:
        diseased = with_bump(diseased, centre, radius_mm, height_mm)

    def distances(surface):
        return np.linalg.norm(surface.vertices[:, None] - centres, axis=2).min(axis=1)

    result = patched(diseased, DONOR, distances(DONOR) < radius_mm, EVERYWHERE)
    assert topology(result) == (1, 0, 0) and (result.edge_uses == 2).all()
    assert result.volume == pytest.approx(SOUND.volume, rel=0.002)
    assert set(map(tuple, diseased.vertices[distances(SOUND) > radius_mm + 14])) <= set(map(tuple, result.vertices))


@pytest.mark.parametrize("centre", [(0, 0, 30), (30, 0, 0)], ids=["inside", "at the opening"])
def test_an_open_surface_stays_open_and_gains_nothing_past_its_end(centre):
    half = clipped(with_bump(SOUND, np.array(centre), 10, 4), SOUND.vertices[:, 2])
    result = patched(
        half,
        DONOR,
        (np.linalg.norm(DONOR.vertices - centre, axis=1) < 10) & (DONOR.vertices[:, 2] > 0),
        DONOR.vertices[:, 2] > 0,
    )
    assert result.boundary.any() and result.vertices[:, 2].min() > -2
    assert result.area == pytest.approx(SOUND.area / 2, rel=0.03)
    assert np.linalg.norm(result.vertices, axis=1).max() < 30.2
