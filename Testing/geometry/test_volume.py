import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise, surface_of
from support.grids import grid_around


def ball(radius, spacing, motion):
    """A ball about the origin, decided voxel by voxel from the formula."""
    shape = (2 * radius / np.array(spacing)).astype(int) + 5
    matrix = np.diag([*spacing, 1.0])
    matrix[:3, 3] = -(shape - 1.3) / 2 * spacing
    grid = Volume(np.zeros(shape), motion.matrix @ matrix)
    return grid.with_voxels(np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(shape), 0, -1)), axis=-1) < radius)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 3), (3, 0.5, 0.5)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_ball_comes_back_round_and_of_its_size_from_oblique_grids(spacing, mirrored, rng):
    turn = Rigid.random(rng, 0)
    surface = surface_of(ball(15, spacing, turn @ Rigid.mirror() if mirrored else turn))
    radii = np.linalg.norm(surface.vertices, axis=1)
    assert abs(radii.mean() - 15) < 0.05
    assert radii.std() < 0.1 * max(spacing)
    assert surface.volume == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.015)
    assert np.mean(np.sum(surface.normals * surface.vertices, axis=1) / radii) > 0.99


@given(st.integers(0, 10**6), st.floats(0.1, 0.9))
def test_any_mask_gives_a_closed_surface_that_fills_back_to_it(seed, density):
    rng = np.random.default_rng(seed)
    mask = Volume(rng.random((6, 5, 7)) < density, Rigid.random(rng).matrix @ np.diag([1, 0.4, 2.5, 1]))
    surface = surface_of(mask)
    assert (surface.edge_uses == 2).all()
    assert surface.volume > 0
    np.testing.assert_array_equal(rasterise(surface, mask).voxels, mask.voxels)


def test_the_border_of_the_volume_closes_the_surface_with_a_flat_cap():
    whole = ball(15, (1, 1, 2), Rigid())
    half = whole.with_voxels(whole.voxels[:, :, :10])
    surface, top = surface_of(half), half.to_lps([0, 0, 9.5])[2]
    on_cap = np.isclose(surface.vertices[surface.triangles, 2], top).all(axis=1)
    assert surface.vertices[:, 2].max() == pytest.approx(top)
    assert surface.triangle_areas[on_cap].sum() > 0.85 * np.pi * 15**2
    assert not surface.boundary.any()


def test_a_sheet_one_voxel_thick_keeps_its_thickness():
    voxels = np.zeros((40, 40, 5), dtype=bool)
    voxels[2:38, 2:38, 2] = True
    assert surface_of(Volume(voxels, np.eye(4))).volume == pytest.approx(36 * 36, rel=0.06)


@pytest.fixture
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr("PosteriorShapeModelLib.geometry.mask_blocks._MOST_CROSSINGS", 3000)
    monkeypatch.setattr("PosteriorShapeModelLib.geometry.mask_blocks._CROSSINGS_OF_BLOCKS", 5000)


def test_a_large_mask_is_contoured_in_blocks_in_its_place(small_counts_as_large, rng):
    surface = surface_of(ball(15, (0.45, 0.45, 0.6), Rigid.random(rng, 0) @ Rigid.mirror()))
    assert len(surface.vertices) < 5500 and (surface.edge_uses == 2).all()
    assert np.abs(np.linalg.norm(surface.vertices, axis=1) - 15).mean() < 0.08
    assert surface.volume == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.01)


def test_a_large_mask_with_thin_walls_keeps_every_voxel(small_counts_as_large):
    voxels = np.zeros((80, 80, 20), dtype=bool)
    voxels[2:78, 2:78, 2:8] = voxels[2:78, 2:78, 14] = True
    voxels[2:78:9, 2:78, 14:19] = True
    mask = Volume(voxels, np.eye(4))
    np.testing.assert_array_equal(rasterise(surface_of(mask), mask).voxels, voxels)


def test_a_real_femur_in_thick_slices_is_recovered_to_a_tenth_of_a_voxel(data):
    femur = read_surface(data / "femur-smir50/meshes/07.ply")
    recovered = surface_of(rasterise(femur, grid_around(femur, (1, 1, 3))))
    distances = femur.signed_distances(recovered.vertices[::5])
    assert np.abs(distances).mean() < 0.12
    assert abs(distances.mean()) < 0.02
    assert recovered.volume == pytest.approx(femur.volume, rel=0.005)


def test_a_box_with_corners_exactly_on_voxel_centres_is_filled_once():
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * 4.0 + 1
    quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
    box, grid = Surface(corners, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)), Volume(np.zeros((7, 7, 7)), np.eye(4))
    assert rasterise(box, grid).voxels.sum() == 64
    with pytest.raises(InputError, match="holes"):
        rasterise(Surface(corners, box.triangles[:-1]), grid)


def test_empty_masks_and_flat_grids_are_refused():
    with pytest.raises(InputError, match="empty"):
        surface_of(Volume(np.zeros((3, 3, 3)), np.eye(4)))
    with pytest.raises(InputError, match="three dimensions"):
        Volume(np.ones((3, 3, 3)), np.diag([1, 1, 0, 1]))
