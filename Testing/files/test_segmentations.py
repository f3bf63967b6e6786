import numpy as np
import pytest
import SimpleITK as sitk

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.images import read_volume, write_volume
from PosteriorShapeModelLib.files.segmentations import read_mask
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.volume import Volume

SUFFIXES = ["nrrd", "nii", "nii.gz", "mha"]
X, Y, Z = np.indices((40, 30, 30)) - np.array([19.5, 14.5, 14.5])[:, None, None, None]
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
SPINDLE = (X / 19) ** 2 + (Y**2 + Z**2) / 36 < 1


def saved(voxels, path):
    write_volume(path, Volume(voxels.astype(np.uint8), np.eye(4)))
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("as_on_windows", [False, True])
def test_an_oblique_volume_is_where_itk_says_it_is(suffix, as_on_windows, rng, tmp_path, monkeypatch):
    if as_on_windows:
        monkeypatch.setattr("PosteriorShapeModelLib.files.images._ITK_NEEDS_ASCII", True)
    volume = Volume(rng.integers(9, size=(4, 5, 6), dtype=np.int16), Rigid.random(rng).matrix @ np.diag([1, 2, 3, 1]))
    path = tmp_path / "genou é" / f"a.{suffix}"
    write_volume(path, volume)
    reread = read_volume(path)
    image = sitk.ReadImage(path.rename(tmp_path / path.name))
    assert image[1, 2, 3] == volume.voxels[1, 2, 3]
    np.testing.assert_allclose(image.TransformIndexToPhysicalPoint((1, 2, 3)), volume.to_lps((1, 2, 3)), atol=1e-3)
    np.testing.assert_array_equal(reread.voxels, volume.voxels)
    np.testing.assert_allclose(reread.index_to_lps, volume.index_to_lps, atol=1e-3)


def test_vector_fields_keep_their_components_last(rng, tmp_path):
    field = Volume(rng.random((4, 5, 6, 3)), np.eye(4))
    write_volume(tmp_path / "field.nrrd", field)
    assert sitk.ReadImage(tmp_path / "field.nrrd")[1, 2, 3] == tuple(field.voxels[1, 2, 3])
    np.testing.assert_array_equal(read_volume(tmp_path / "field.nrrd").voxels, field.voxels)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_image_cut_short_is_refused(suffix, rng, tmp_path):
    path = saved(rng.integers(2, size=(20, 20, 20)), tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_volume(path)


@pytest.mark.parametrize(("side", "cause"), [(90000, "limit"), (1000, "more than the file can hold")])
def test_an_absurd_header_is_refused(side, cause, tmp_path):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {side} {side} {side}\nencoding: raw\n\nabc"
    (tmp_path / "a.nrrd").write_text(header)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "a.nrrd")


@pytest.mark.parametrize("side", [X > 2, X + Y / 2 > 0])
def test_one_body_divided_by_a_flat_cut_needs_no_choice(side, tmp_path):
    mask = read_mask(saved(SPINDLE * (1 + side), tmp_path / "a.nrrd"))
    np.testing.assert_array_equal(mask.voxels, SPINDLE)


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param((RADIUS < 12) * (np.abs(X) > 1) * (1 + (X > 0)), id="apart"),
        pytest.param(((np.abs(X) - 9.3) ** 2 + Y**2 + Z**2 < 90) * (1 + (X > 0)), id="touching"),
        pytest.param((RADIUS < 10) + 2 * ((RADIUS >= 10) & (RADIUS < 12) & (Z > 2)), id="cartilage"),
        pytest.param((Y**2 + Z**2 < 150) * (np.abs(X) < 11) * (1 + (X > 6)), id="disc"),
    ],
)
def test_neighbouring_structures_must_be_chosen_among(labels, tmp_path):
    path = saved(labels, tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="a.nrrd.*segment.*1, 2"):
        read_surface(path)
    np.testing.assert_array_equal(read_mask(path, segment=2).voxels, labels == 2)
    for both in ("1+2", "1, 2", [1, "2"], "all"):
        np.testing.assert_array_equal(read_mask(path, segment=both).voxels, labels > 0)
    with pytest.raises(InputError, match='no segment "3"; it holds 1, 2'):
        read_mask(path, segment=3)


def test_intensities_and_empty_maps_are_refused(tmp_path):
    write_volume(tmp_path / "ct.nrrd", Volume(RADIUS, np.eye(4)))
    with pytest.raises(InputError, match="intensities"):
        read_surface(tmp_path / "ct.nrrd")
    with pytest.raises(InputError, match="empty"):
        read_surface(saved(RADIUS < 0, tmp_path / "none.nrrd"))


def test_every_hippocampus_is_one_structure_and_a_knee_is_not(data):
    for path in sorted((data / "hippocampus-msd/labels").glob("*.nii.gz")):
        assert 2753 <= read_mask(path).voxels.sum() <= 4263
    with pytest.raises(InputError, match="10 structures"):
        read_mask(data / "knee-mri/right-knee-label.nrrd")


@pytest.mark.parametrize("pair", [(76, 78), (25, 77), (32, 33), (77, 88), (14, 112)])
def test_real_neighbours_that_touch_are_not_taken_for_one_body(data, pair, tmp_path):
    pelvis = read_volume(data / "ct-pelvis/labels.nii.gz")
    write_volume(tmp_path / "two.nrrd", pelvis.with_voxels(pelvis.voxels * np.isin(pelvis.voxels, pair)))
    with pytest.raises(InputError, match="{}, {}".format(*pair)):
        read_mask(tmp_path / "two.nrrd")
