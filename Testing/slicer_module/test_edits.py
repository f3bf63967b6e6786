"""Nothing that the user has edited is overwritten."""

import numpy as np
import pytest
import slicer
import vtk

import PosteriorShapeModelLib as psm
from PosteriorShapeModelSlicer.nodes.reading import segment_names
from support.application.nodes import point_list, put_under, shown_in_3d, vertices_of


def labels(width):
    voxels = np.zeros((14, 12, 10), np.uint8)
    voxels[1 : 1 + width, 2:6, 3:7], voxels[8 : 8 + width, 5:9, 2:5] = 3, 7
    return psm.Volume(
        voxels, psm.Rigid.about(np.zeros(3), np.array([0.1, 0.2, 0.3]), np.ones(3)).matrix * (0.7, 0.9, 2, 1)
    )


def voxel_counts(node):
    counts = {}
    for key, name in segment_names(node).items():
        node.GetBinaryLabelmapRepresentation(key, image := slicer.vtkOrientedImageData())
        counts[name] = int(np.count_nonzero(image.GetPointData().GetScalars())) if image.GetNumberOfPoints() else 0
    return counts


@pytest.mark.parametrize("reopened", [False, True])
def test_a_refit_renews_only_the_segments_that_are_as_it_left_them(app, logic, tmp_path, reopened):
    part = logic.segmenting
    part.segmentation = labels(3)
    segments = part.segmentation.GetSegmentation()
    segments.GetSegment("Label 3").SetName("Femur")
    segments.GetSegment("Label 3").SetColor(1, 0, 1)
    segments.GetSegment("Label 7").GetRepresentation("Binary labelmap").SetScalarComponentFromFloat(9, 6, 3, 0, 0)
    segments.AddEmptySegment("", "Mine")
    segments.CollapseBinaryLabelmaps(False)
    part.segmentation.SetName("Patient 12")
    if reopened:
        assert app.scene.WriteToMRB(str(tmp_path / "s.mrb")) and app.scene.ReadFromMRB(str(tmp_path / "s.mrb"), True)
    for width in (4, 2):
        part.segmentation = labels(width)
        expected = {"Femur": 16 * width, "Label 7": 35, "Mine": 0, "Label 7 (new fit)": 12 * width}
        assert voxel_counts(part.segmentation) == expected and part.kept == ["Label 7"] * (width == 4)
    assert part.segmentation.GetName() == "Patient 12"
    assert part.segmentation.GetSegmentation().GetSegment("Label 3").GetColor() == (1, 0, 1)


def test_a_segmentation_that_was_moved_is_left_whole(logic):
    logic.segmenting.segmentation = labels(3)
    put_under(first := logic.segmenting.segmentation, np.eye(4))
    logic.segmenting.segmentation = labels(4)
    assert logic.segmenting.segmentation is not first and voxel_counts(first)["Label 3"] == 48


def test_a_result_that_was_edited_is_the_users(app, logic, bones):
    logic.complete(point_list(bones[1].landmarks))
    logic.modes.move([1])
    first, stretch = logic.result.node, vtk.vtkTransform()
    stretch.Scale(1.1, 1, 1)
    first.ApplyTransform(stretch)
    edited = vertices_of(first)
    logic.modes.move([2])
    np.testing.assert_array_equal(vertices_of(first), edited)
    assert first.GetName() == "Completed shape (edited)" and shown_in_3d(app) == ["Completed shape"]
    np.testing.assert_allclose(vertices_of(logic.result.node), logic.posterior.mode(0, 2).vertices, atol=1e-3)
