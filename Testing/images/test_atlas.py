"""Building an atlas: the fields against a known deformation, and the checks of the input."""

import numpy as np
import pytest

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.rigid import Rigid, fit_rigid
from PosteriorShapeModelLib.geometry.sampling import centres_of, grid_around, values_at
from PosteriorShapeModelLib.geometry.volume import Volume
from PosteriorShapeModelLib.images.atlas_building import build_atlas
from PosteriorShapeModelLib.images.atlas_labels import outlines_of
from PosteriorShapeModelLib.images.demons import registered
from PosteriorShapeModelLib.progress import silent
from support.phantoms import TRAINING, phantom, phantom_atlas


def test_demons_take_a_sphere_onto_a_shifted_one_from_a_rough_start():
    grid, shift = grid_around(np.array([(-14.0, -12, -11), (14, 12, 11)]), 1.5, 0), np.array([2.0, -1.0, 0.5])
    nodes = centres_of(grid)
    start = nodes + np.array([0.5, 0, 0])
    moved = registered(grid, start, [(np.linalg.norm(nodes, axis=1) - 7, np.linalg.norm(start - shift, axis=1) - 7)])
    near = np.abs(np.linalg.norm(nodes, axis=1) - 7) < 1
    assert np.abs(np.linalg.norm(moved - shift, axis=1) - np.linalg.norm(nodes, axis=1))[near].mean() < 0.2


def test_each_training_field_carries_the_reference_onto_its_label_without_folding():
    atlas = phantom_atlas()
    np.testing.assert_allclose(atlas.prior.mean.vertices[atlas.vertex_count :], centres_of(atlas.grid), atol=1e-3)
    for number, positions in zip(TRAINING, atlas.prior.training_shapes, strict=True):
        case, deformation = phantom(number), atlas.deformation_at(positions, Rigid())
        carried = deformation(atlas.surface.vertices)
        pose = fit_rigid(
            deformation(np.array(list(atlas.model.landmarks.values()))), np.array([*case.landmarks.values()])
        )
        for _ in range(15):
            pose = fit_rigid(carried, case.surface.closest(pose(carried)).points)
        assert case.surface.closest(pose(carried)).distances.mean() < 0.2
        assert deformation.volume_ratios.voxels.min() > 0


def test_the_mean_image_is_bright_inside_and_the_labels_keep_their_values():
    atlas = phantom_atlas()
    inside, outside = (atlas.surface.vertices + depth * atlas.surface.normals for depth in (-1.0, 1.0))
    assert (values_at(atlas.mean_image, inside) > values_at(atlas.mean_image, outside)).mean() > 0.95
    ends = np.array([atlas.model.landmarks[name] for name in ("front", "tail")])
    assert values_at(atlas.labels, ends, order=0).tolist() == atlas.label_values == [3, 7]
    assert list(atlas.record["unseen"]) == ["case4", "case5"]


def test_an_empty_label_map_is_left_out_if_enough_remain():
    labels = {str(number): phantom(number).label for number in range(3)}
    labels["1"] = labels["1"].with_voxels(0 * labels["1"].voxels)
    assert list(outlines_of(labels, {name: name for name in labels}, 2, silent).surfaces) == ["0", "2"]


def with_island(case):
    voxels = case.label.voxels.copy()
    voxels[-7:, -7:, :7] = 3
    return case.image, case.label.with_voxels(voxels)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda case: (case.label, case.image), "intensities, not a label map"),
        (lambda case: (case.image, case.label.with_voxels(0 * case.label.voxels)), "empty"),
        (
            lambda case: (case.image, case.label.with_voxels(case.label.voxels // 3)),
            "labels 1, 2, where most have 3, 7",
        ),
        (lambda case: (Volume(case.image.voxels, np.eye(4)), case.label), "outside its image"),
        (with_island, "separate pieces"),
    ],
)
def test_a_bad_pair_is_refused_by_name_before_the_long_work(spoil, cause):
    pairs = {f"case{number}": (phantom(number).image, phantom(number).label) for number in range(3)}
    pairs["odd"] = spoil(phantom(3))
    with pytest.raises(InputError, match=f"^odd: .*{cause}"):
        build_atlas(*({name: pair[part] for name, pair in pairs.items()} for part in (0, 1)))
