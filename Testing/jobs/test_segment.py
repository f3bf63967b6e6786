"""psm build-atlas and psm segment, and the files that they write."""

import json
import zipfile
from importlib.util import find_spec

import h5py
import numpy as np
import pytest
import SimpleITK as sitk

from PosteriorShapeModelLib.cli.main import main
from PosteriorShapeModelLib.evidence.landmarks import Landmarks
from PosteriorShapeModelLib.files.images import read_volume, to_itk, write_volume
from PosteriorShapeModelLib.files.models import OUR_GROUP, load_atlas, load_model
from PosteriorShapeModelLib.files.points import write_points
from PosteriorShapeModelLib.files.segmentations import read_mask
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.sampling import cropped
from PosteriorShapeModelLib.geometry.volume import rasterise
from support.phantoms import phantom, phantom_atlas
from support.simulated_clicks import dice


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segment")
    phantom_atlas().save(folder / "atlas.h5")
    write_volume(folder / "scan.nii.gz", phantom(10).image)
    write_points(folder / "marks.mrk.json", phantom(10).landmarks)
    return folder


def psm(*arguments):
    return main(list(map(str, arguments)))


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def test_every_file_is_written_and_they_agree(folder, tmp_path):
    without_scene = "--only", "label.nrrd,mean.vtp,transform.h5,posterior.h5,summary.json,report.html"
    only = () if find_spec("slicer") else without_scene
    assert psm("segment", folder / "atlas.h5", folder / "scan.nii.gz", *only, "-o", tmp_path) == 0
    label, atlas = read_volume(tmp_path / "label.nrrd"), phantom_atlas()
    assert dice(label.voxels, phantom(10).label.voxels) > 0.94
    assert dice(rasterise(read_surface(tmp_path / "mean.vtp"), label).voxels, label.voxels) > 0.999
    assert summary_in(tmp_path)["volumes_mm3"] == pytest.approx({str(v): (label.voxels == v).sum() for v in (3, 7)})
    reference = to_itk(rasterise(atlas.surface, atlas.labels))
    transform = sitk.ReadTransform(str(tmp_path / "transform.h5"))
    carried = sitk.Resample(reference, to_itk(label), transform, sitk.sitkLinear, 0, sitk.sitkFloat32)
    assert dice(sitk.GetArrayFromImage(carried).T > 0.5, label.voxels) > 0.94
    assert "Label 7" in (tmp_path / "report.html").read_text(encoding="utf-8")
    if not only:
        with zipfile.ZipFile(tmp_path / "scene.mrb") as scene:
            (stored,) = [scene.extract(name, tmp_path) for name in scene.namelist() if name.endswith(".seg.nrrd")]
        assert read_mask(stored, segment="Label 7").voxels.sum() == (label.voxels == 7).sum()

    surface = load_model(tmp_path / "posterior.h5").mean
    click = surface.vertices[0] + surface.normals[0]
    write_points(tmp_path / "click.csv", {"F-1": click})
    again = "--points", tmp_path / "click.csv", "--resume", tmp_path, "-o", tmp_path
    # The earlier label would pass for the corrected one.
    assert psm("segment", folder / "atlas.h5", folder / "scan.nii.gz", *again, "--only", "summary.json") != 0
    assert psm("segment", folder / "atlas.h5", folder / "scan.nii.gz", *again, *only) == 0
    assert summary_in(tmp_path)["resumed"] and summary_in(tmp_path)["residuals"]["points"]["rms_mm"] < 0.5


def test_a_failed_fit_has_its_own_exit_status(folder, tmp_path, rng, capsys):
    write_volume(tmp_path / "noise.nrrd", phantom(10).image.with_voxels(rng.normal(size=phantom(10).image.shape)))
    assert psm("segment", folder / "atlas.h5", tmp_path / "noise.nrrd", "--only", "summary.json", "-o", tmp_path) == 3
    assert summary_in(tmp_path)["failed"] and "The fit failed" in capsys.readouterr().out


def test_the_file_holds_the_fields_in_statismos_image_layout(folder):
    atlas = phantom_atlas()
    with h5py.File(folder / "atlas.h5") as file:
        representer = file["representer"]
        assert representer.attrs["datasetType"] == b"IMAGE" and representer["pointData/pixelValues"].shape[0] == 3
        size, origin, spacing = (representer[name][()] for name in ("size", "origin", "spacing"))
        basis, variances, scores = (file[n][()] for n in ("model/pcaBasis", "model/pcaVariance", "modelinfo/scores"))
        first = (file["model/mean"][()] + basis @ (np.sqrt(variances) * scores[:, 0])).reshape(*size[::-1], 3)
    np.testing.assert_allclose(basis.T @ basis, np.eye(len(variances)), atol=1e-4)
    node = np.array([2, 9, 5])
    point, expected = origin + spacing * node, atlas.deformation_at(atlas.prior.training_shapes[0], Rigid())
    np.testing.assert_allclose(point + first[tuple(node[::-1])], expected(point[None])[0], atol=1e-3)


def test_an_atlas_and_its_posterior_reopen_and_serve_as_surface_models(folder, tmp_path):
    atlas = phantom_atlas()
    posterior = atlas.condition(Landmarks(phantom(10).landmarks))
    posterior.save(tmp_path / "posterior.h5")
    np.testing.assert_allclose(load_atlas(tmp_path / "posterior.h5").model.mean.vertices, posterior.model.mean.vertices)
    assert len(load_model(tmp_path / "posterior.h5").mean.vertices) == atlas.vertex_count
    given = "--landmarks", folder / "marks.mrk.json", "--only", "mean.vtp"
    assert psm("complete", folder / "atlas.h5", *given, "-o", tmp_path / "out") == 0
    assert psm("info", folder / "atlas.h5") == 0
    completed = read_surface(tmp_path / "out" / "mean.vtp").vertices
    np.testing.assert_allclose(completed, posterior.model.mean.vertices[: atlas.vertex_count], atol=1e-2)


def test_other_models_are_refused_with_the_reason(folder, tmp_path, capsys):
    phantom_atlas().surface_model.save(tmp_path / "surface.h5")
    with h5py.File(folder / "atlas.h5") as ours, h5py.File(tmp_path / "statismo.h5", "w") as theirs:
        for group in set(ours) - {OUR_GROUP, "modelinfo"}:  # both name the program that wrote it
            ours.copy(group, theirs)
    for name, cause in (("surface.h5", "a model of surfaces"), ("statismo.h5", "no label and no mean image")):
        assert psm("segment", tmp_path / name, folder / "scan.nii.gz", "-o", tmp_path / "out") == 2
        assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_an_atlas_is_built_from_folders_of_cut_scans_with_one_label_chosen(folder, tmp_path, capsys):
    """The scans end in the structure, as those of a hip do, so the reference is open."""
    box = np.s_[0:, 0:26, 0:]
    for number in range(4):
        label = cropped(phantom(number).label, box)
        voxels = np.minimum(label.voxels, 2)
        voxels[:3, :3, :3] = 9
        write_volume(tmp_path / "images" / f"p{number}_0000.nii.gz", cropped(phantom(number).image, box))
        write_volume(tmp_path / "labels" / f"p{number}-label.nrrd", label.with_voxels(voxels))
    build = "build-atlas", "--images", tmp_path / "images", "--labels", tmp_path / "labels", "-o", tmp_path / "cut.h5"
    assert psm(*build, "--segment", "2") == 0
    assert psm("segment", tmp_path / "cut.h5", folder / "scan.nii.gz", "--only", "label.nrrd", "-o", tmp_path) == 0
    found = read_volume(tmp_path / "label.nrrd").voxels
    assert dice(found[:, :22] == 2, phantom(10).label.voxels[:, :22]) > 0.9

    (tmp_path / "labels" / "p2-label.nrrd").unlink()
    assert psm(*build) == 2 and "p2_0000.nii.gz: no file in" in capsys.readouterr().err
