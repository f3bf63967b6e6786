"""Real files of many Slicer versions, against Slicer's own readers."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.images import read_volume
from PosteriorShapeModelLib.files.points import read_points, write_points
from PosteriorShapeModelLib.files.segmentations import read_mask
from PosteriorShapeModelLib.files.surfaces import read_surface, write_surface
from PosteriorShapeModelLib.files.transforms import write_motion
from PosteriorShapeModelLib.geometry.polydata import from_polydata
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface

slicer = pytest.importorskip("slicer")
TO_RAS = np.array([-1, -1, 1])
NOT_DATA = {"points-empty.mrk.json": "no placed", "roi.mrk.json": "ROI", "structure-no-space.vtp": "no triangles"}


@pytest.fixture
def load():
    scene = slicer.vtkMRMLScene()

    def loaded(path, kind, storage_kind):
        node = scene.AddNode(getattr(slicer, f"vtkMRML{kind}Node")())
        storage = scene.AddNode(getattr(slicer, f"vtkMRML{storage_kind}StorageNode")())
        storage.SetFileName(str(path))
        assert storage.ReadData(node)
        return node

    return loaded


def usable(folder, read):
    """Each file with what we read of it, after checking that the others are refused with the reason."""
    paths = sorted(folder.iterdir())
    assert len(paths) >= 5
    for path in paths:
        if path.name in NOT_DATA:
            with pytest.raises(InputError, match=NOT_DATA[path.name]):
                read(path)
        else:
            yield path, read(path)


def check_points(load, path, ours):
    kind = "MarkupsLine" if path.name.startswith("line") else "MarkupsFiducial"
    node = load(path, kind, "MarkupsFiducial" if path.suffix == ".fcsv" else "MarkupsJson")
    numbers = range(node.GetNumberOfControlPoints())
    theirs = [tuple(node.GetNthControlPointPosition(number)) for number in numbers]
    np.testing.assert_allclose(ours.points * TO_RAS, theirs, atol=1e-9, err_msg=path.name)
    if all(ours.names):
        assert list(ours.names) == [node.GetNthControlPointLabel(number) for number in numbers]


def check_mesh(load, path, ours):
    theirs = from_polydata(load(path, "Model", "Model").GetPolyData())
    np.testing.assert_allclose(ours.vertices * TO_RAS, theirs.vertices, atol=1e-5, err_msg=path.name)
    np.testing.assert_array_equal(ours.triangles, theirs.triangles)


def test_markups(data, load):
    for path, ours in usable(data / "slicer-files/markups", read_points):
        check_points(load, path, ours)


def test_meshes(data, load):
    for path, ours in usable(data / "slicer-files/models", read_surface):
        check_mesh(load, path, ours)


def test_what_we_write(load, rng, tmp_path):
    surface = Surface(rng.normal(size=(4, 3)), [[0, 1, 2], [0, 2, 3]])
    for suffix in ("stl", "ply", "vtk", "vtp", "obj"):
        write_surface(tmp_path / f"a.{suffix}", surface)
        check_mesh(load, tmp_path / f"a.{suffix}", surface)
    write_points(tmp_path / "a.mrk.json", {"é": (1, 2, 3), "b": (4, 5, 6)})
    check_points(load, tmp_path / "a.mrk.json", read_points(tmp_path / "a.mrk.json"))


def as_array(matrix):
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])


@pytest.mark.parametrize("name", ["chest-one-layer", "chest-overlapping", "early-4d-space", "sagittal-axes"])
def test_segmentations(data, load, name):
    path = data / f"slicer-files/segmentations/{name}.seg.nrrd"
    segmentation = load(path, "Segmentation", "Segmentation").GetSegmentation()
    assert segmentation.GetNumberOfSegments()
    for number in range(segmentation.GetNumberOfSegments()):
        segment, matrix = segmentation.GetNthSegment(number), vtkMatrix4x4()
        image = segment.GetRepresentation("Binary labelmap")
        image.GetImageToWorldMatrix(matrix)
        voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]).T
        indices = np.argwhere(voxels == segment.GetLabelValue())[::7] + image.GetExtent()[::2]
        theirs = indices @ as_array(matrix)[:3, :3].T + as_array(matrix)[:3, 3]
        ours = read_mask(path, segment=segment.GetName())
        np.testing.assert_allclose(ours.to_lps(np.argwhere(ours.voxels)[::7]) * TO_RAS, theirs, atol=1e-3)


@pytest.mark.parametrize("name", ["slicer-files/segmentations/chest-ct.nrrd", "ct-pelvis/labels.nii.gz"])
def test_images(data, load, name):
    node, matrix, ours = load(data / name, "ScalarVolume", "VolumeArchetype"), vtkMatrix4x4(), read_volume(data / name)
    node.GetIJKToRASMatrix(matrix)
    np.testing.assert_allclose(np.diag([*TO_RAS, 1]) @ ours.index_to_lps, as_array(matrix), atol=1e-4)
    np.testing.assert_array_equal(ours.voxels.T.ravel(), vtk_to_numpy(node.GetImageData().GetPointData().GetScalars()))


def test_several_segments_must_be_chosen_among(data):
    with pytest.raises(InputError, match='8 structures.*"right lung"'):
        read_surface(data / "slicer-files/segmentations/chest-overlapping.seg.nrrd")


def test_a_model_under_a_written_motion_moves_by_it(load, rng, tmp_path):
    motion, point = Rigid.about(np.array([30.0, -20, 90]), rng.normal(size=3), 15.0), rng.normal(0, 50, 3)
    write_motion(tmp_path / "piece.tfm", motion)
    node = load(tmp_path / "piece.tfm", "LinearTransform", "Transform")
    moved = node.GetTransformToParent().TransformPoint(point * TO_RAS)
    np.testing.assert_allclose(moved, motion(point) * TO_RAS, atol=1e-4)
