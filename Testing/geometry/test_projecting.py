import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.geometry import picture
from PosteriorShapeModelLib.geometry.camera import Camera
from PosteriorShapeModelLib.geometry.picture import Picture
from PosteriorShapeModelLib.geometry.polylines import CurveSamples
from PosteriorShapeModelLib.geometry.silhouette import Silhouette
from support.simulated_radiographs import SOURCE_MM, Setup
from support.small_models import lopsided_egg

EGG = lopsided_egg(900)


@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_a_pixels_ray_passes_through_what_it_shows(seed, factor):
    setup = Setup.aimed_at(EGG.vertices, "lateral", np.random.default_rng(seed), off_deg=40)
    camera = Camera.of(factor * setup.projection)
    offsets = EGG.vertices - camera.source
    rays = camera.rays(setup.pixels(EGG.vertices))
    np.testing.assert_allclose(rays * np.linalg.norm(offsets, axis=1)[:, None], offsets, atol=1e-6)
    assert camera.focal_px == pytest.approx(SOURCE_MM / setup.pixel_mm)


def test_the_silhouette_is_the_edge_of_the_rastered_shadow(rng):
    setup = Setup.aimed_at(EGG.vertices, "AP", rng, off_deg=30)
    lines = Silhouette.of(EGG, Camera.of(setup.projection).source).longer_than(20)
    shadow = setup.thickness(EGG) > 0
    for move_mm, is_inside in ((-0.6, True), (0.6, False)):
        u, v = np.rint(setup.pixels(lines.positions + move_mm * lines.normals)).astype(int).T
        assert len(u) > 100 and (shadow[v, u] == is_inside).all()


@given(st.integers(40, 90), st.integers(40, 90), st.sampled_from([(), (3,), (4,)]))
def test_a_reduced_picture_keeps_its_positions(rows, columns, channels):
    ramp = np.add.outer(3.0 * np.arange(rows), np.arange(columns))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picture, "_MOST_KEPT", 500)
        reduced = Picture.of(np.multiply.outer(ramp, np.ones(channels)))
    middle = (reduced.step - 1) / 2
    greys = reduced.at(np.array([[middle, middle], [20.0, 10], [10, 20]]))
    assert reduced.step > 1 and greys[0] == 0
    assert greys[1] / greys[2] == pytest.approx((50 - 4 * middle) / (70 - 4 * middle), rel=1e-3)


@given(st.integers(0, 100), st.sampled_from([1, 2, 300]))
def test_points_in_no_order_get_their_tangents(seed, each):
    turns = np.random.default_rng(seed).permutation(np.linspace(0, 6, 300))
    turns = np.sort(turns) if each == 2 else turns
    samples = CurveSamples.of(100 * np.column_stack([np.cos(turns), np.sin(turns)]).reshape(-1, each, 2), 500, 6.0)
    outwards = np.abs((samples.tangents * samples.points).sum(axis=1)) / 100
    assert outwards.max() < 0.2 and np.linalg.norm(samples.tangents, axis=1).mean() > 0.9


def test_a_denser_curve_gives_no_more_points():
    counts = []
    for count in (400, 40_000):
        turns = np.linspace(0, 6, count)
        samples = CurveSamples.of([100 * np.column_stack([np.cos(turns), np.sin(turns)])], 500, 6.0)
        np.testing.assert_allclose(np.linalg.norm(samples.points, axis=1), 100, atol=0.1)
        counts.append(len(samples))
    assert min(counts) >= 80 and max(counts) <= 101
