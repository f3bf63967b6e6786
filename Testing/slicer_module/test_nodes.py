"""Nodes against what the library reads from the same files, and against plain arithmetic."""

import numpy as np
import pytest
import slicer

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.files.surfaces import read_surface
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.volume import Volume, rasterise
from PosteriorShapeModelSlicer.nodes.reading import SurfaceSource, origin_of, points_of, volume_of
from PosteriorShapeModelSlicer.nodes.segments import put_segments
from PosteriorShapeModelSlicer.nodes.writing import put_surface
from support.application.nodes import RAS, model_node, point_list, put_under, volume_node


def grid_around(surface, rng, *, share=1.0):
    """Oblique, with uneven voxels; a `share` below one cuts the surface off."""
    axes = Rigid.about(np.zeros(3), rng.normal(0, 0.1, 3)).rotation * (2.0, 2.5, 3.0)
    indices = surface.vertices @ np.linalg.inv(axes).T
    low, high = indices.min(axis=0) - 3, indices.max(axis=0) + 3
    matrix = np.vstack([np.column_stack([axes, axes @ low]), (0, 0, 0, 1)])
    return Volume(np.zeros(((high - low) * (1, 1, share)).astype(int), np.uint8), matrix)


def test_points_honour_parents_and_leave_out_what_is_not_placed(app, rng):
    points, motion = rng.normal(0, 50, (5, 3)), Rigid.random(rng)
    node = point_list(dict(zip("abcde", points, strict=True)))
    parent = put_under(node, motion.matrix)
    node.UnsetNthControlPointPosition(0)
    node.SetNthControlPointPositionMissing(1)
    node.SetNthControlPointPosition(2, 1.0, 2.0, 3.0, node.PositionPreview)
    listed = points_of(node)
    assert listed.names == ("d", "e")
    np.testing.assert_allclose(listed.points, motion(points[3:] * RAS) * RAS)
    np.testing.assert_allclose(origin_of(parent), motion.translation * RAS)


@pytest.mark.parametrize("mirror", [False, True])
def test_a_transformed_surface_still_faces_outwards(app, bones, rng, mirror):
    surface, motion = bones[1].surface, Rigid.random(rng) @ (Rigid.mirror() if mirror else Rigid())
    source = SurfaceSource(model_node(surface))
    before = source.stamp
    put_under(source.node, motion.matrix)
    np.testing.assert_allclose(source.surface().vertices, motion(surface.vertices * RAS) * RAS)
    assert source.surface().volume == pytest.approx(surface.volume)
    assert source.stamp != before


def test_a_written_mesh_reads_back_from_slicers_file(app, bones, tmp_path):
    node = app.scene.AddNewNodeByClass("vtkMRMLModelNode")
    put_surface(node, bones[0].mean)
    mesh = node.GetPolyData()
    put_surface(node, bones[1].surface)
    assert node.GetPolyData() is mesh
    assert app.logic.GetModuleLogic("Models").SaveModel(str(tmp_path / "bone.vtk"), node)
    np.testing.assert_allclose(read_surface(tmp_path / "bone.vtk").vertices, bones[1].surface.vertices)
    normals = np.array([mesh.GetPointData().GetNormals().GetTuple3(index) for index in range(50)])
    assert ((normals * RAS * bones[1].surface.normals[:50]).sum(axis=1) > 0.9).all()


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_a_segment_gives_the_surface_of_its_file(app, bones, rng, tmp_path, share):
    mask = rasterise(bones[1].surface, grid_around(bones[1].surface, rng, share=share))
    node = app.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Leg")
    put_segments(node, {"other": mask.with_voxels(np.roll(mask.voxels, 2, axis=0) & ~mask.voxels), "femur": mask})
    storage = app.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path := tmp_path / "leg.seg.nrrd"))
    assert storage.WriteData(node)
    reopened = app.logic.GetModuleLogic("Segmentations").LoadSegmentationFromFile(str(path), False)
    from_file = read_surface(path, segment="femur")
    for each in (node, reopened):
        assert from_file.closest(SurfaceSource(each, "femur").surface().vertices).distances.max() < 0.01
    assert np.median(bones[1].surface.closest(from_file.vertices).distances) < 0.5
    assert not node.GetSegmentation().ContainsRepresentation("Closed surface")
    with pytest.raises(InputError, match="Leg: choose one segment among: other, femur"):
        SurfaceSource(node).surface()


def test_an_exported_segment_lies_on_the_volumes_grid(app, logic, bones, rng):
    mean = logic.complete(point_list(bones[1].landmarks)).mean
    grid = grid_around(mean, rng)
    logic.export.grid = scan = volume_node(grid)
    np.testing.assert_allclose(volume_of(scan).index_to_lps, grid.index_to_lps)
    labels = app.scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    exporter = slicer.vtkSlicerSegmentationsModuleLogic
    assert exporter.ExportVisibleSegmentsToLabelmapNode(logic.export.segmentation(), labels, scan)
    np.testing.assert_array_equal(volume_of(labels).voxels, rasterise(mean, grid).voxels)
    put_under(scan, Rigid(translation=np.array([900.0, 0, 0])).matrix)
    with pytest.raises(InputError, match="outside this volume"):
        logic.export.segmentation()


def test_the_stored_model_is_saved_but_not_listed_in_the_data_tree(app, logic, tmp_path):
    assert app.scene.WriteToMRB(bundle := str(tmp_path / "scene.mrb")) and app.scene.ReadFromMRB(bundle, True)
    excluded = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
    assert logic.models.node.GetAttribute(excluded)
    assert not logic.models.node.GetHideFromEditors()  # the Save dialog would leave it out
