"""Sheared grids, DICOM series, and the names of labels in NIfTI."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.digests import digest_of_input
from PosteriorShapeModelLib.files.images import read_volume, write_volume
from PosteriorShapeModelLib.files.segmentations import read_mask
from PosteriorShapeModelLib.jobs.scan_files import find_scans
from support.image_files import write_dicom_series, write_nifti

VOXELS = np.zeros((9, 8, 7), np.uint8)
VOXELS[2:7, 1:5, 1:6] = 1
MIDDLE = (4, 2.5, 3, 1)


def tilted(degrees):
    """As a CT with gantry tilt: the slices lean, and the table moves straight."""
    angle = np.radians(degrees)
    return np.array(
        [[0.8, 0, 0, -30], [0, 0.7 * np.cos(angle), 0, 12], [0, -0.7 * np.sin(angle), 2.5, 40], [0, 0, 0, 1]]
    )


@pytest.mark.parametrize("degrees", [15, 0.03])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.nii.gz", {}),
        ("a.nii", {"codes": (0, 2)}),
        ("a.nii", {"codes": (1, 2), "order": ">"}),
        ("a.nii", {"unit": 3}),
    ],
)
def test_a_nifti_file_keeps_its_shear(degrees, name, options, tmp_path, capfd):
    in_micrometres = np.diag([1000, 1000, 1000, 1]) if "unit" in options else np.eye(4)
    path = write_nifti(tmp_path / name, VOXELS, in_micrometres @ tilted(degrees), **options)
    assert_allclose(read_volume(path).index_to_lps, tilted(degrees), atol=1e-5)
    assert np.array_equal(read_volume(path).voxels, VOXELS)
    assert_allclose(psm.read_surface(path).centroid, tilted(degrees)[:3] @ MIDDLE, atol=0.05)
    assert not capfd.readouterr().err
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(psm.InputError, match=f"{name}: .*cut short"):
        read_volume(path)


def test_a_map_to_a_template_does_not_displace_the_patients_own_frame(tmp_path):
    path = write_nifti(tmp_path / "a.nii", VOXELS, tilted(15), codes=(1, 4))
    assert_allclose(read_volume(path).index_to_lps[:3, :3], np.diag([-0.8, -0.7, 2.5]), atol=1e-5)


def test_a_sheared_volume_is_written_whole_or_refused(tmp_path):
    volume = psm.Volume(VOXELS, tilted(15))
    for name in ("a.nrrd", "a.mha"):
        write_volume(tmp_path / name, volume)
        assert_allclose(read_volume(tmp_path / name).index_to_lps, tilted(15), atol=1e-5)
    with pytest.raises(psm.InputError, match="sheared"):
        write_volume(tmp_path / "a.nii.gz", volume)


@pytest.mark.parametrize("suffix", [".dcm", ""])
def test_a_dicom_series_is_read_by_its_folder_or_any_slice_with_its_tilt(suffix, tmp_path):
    paths = write_dicom_series(folder := tmp_path / "1.2.3", VOXELS, tilted(15), suffix=suffix)
    (folder / "notes.txt").write_text("no image")
    for path in (folder, paths[3]):
        assert_allclose(read_volume(path).index_to_lps, tilted(15), atol=1e-4)
        assert np.array_equal(read_volume(path).voxels, VOXELS)
        assert_allclose(psm.read_surface(path).centroid, tilted(15)[:3] @ MIDDLE, atol=0.05)
    for given in (tmp_path, folder, paths, tmp_path / "*" / "IM*"):
        assert find_scans(given) == {"1.2.3": folder}
    before = digest_of_input(paths[3])
    paths[0].unlink()
    assert digest_of_input(paths[3]) != before


def test_a_dicom_series_that_is_not_whole_or_not_alone_is_refused(tmp_path):
    paths = write_dicom_series(tmp_path, VOXELS, tilted(0))
    other = write_dicom_series(tmp_path, VOXELS[..., :3], tilted(0), series="1.2.4")
    with pytest.raises(psm.InputError, match="2 DICOM series"):
        read_volume(tmp_path)
    assert read_volume(other[0]).shape == (9, 8, 3)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-200])
    with pytest.raises(psm.InputError, match="cut short"):
        read_volume(paths[0])
    for path in (paths[-1], paths[3]):
        path.unlink()
    with pytest.raises(psm.InputError, match=f"not evenly spaced: {paths[2].name} and {paths[4].name} lie 5 mm"):
        read_volume(paths[0])


def test_labels_are_chosen_by_the_names_in_a_nifti_extension(tmp_path):
    table = b'<LabelTable><Label Key="75" Red="1"><![CDATA[femur_left]]></Label>\n<Label Key="76">femur_right</Label>'
    labels = VOXELS * np.where(np.arange(9) < 4, 75, 76)[:, None, None]
    path = write_nifti(tmp_path / "a.nii.gz", labels, np.eye(4), extension=table)
    for choice, values in (("femur_right", [76]), ("Femur_left", [75]), (76, [76]), ("femur_left+76", [75, 76])):
        assert np.array_equal(read_mask(path, segment=choice).voxels, np.isin(labels, values))
    with pytest.raises(psm.InputError, match='among "femur_left", "femur_right"'):
        read_mask(path)


def test_totalsegmentators_own_file_names_its_labels(data):
    path = data / "ct-pelvis/labels.nii.gz"
    assert np.array_equal(read_mask(path, segment="hip_left").voxels, read_volume(path).voxels == 77)
