"""Nodes as a user would have them, made from LPS values without the module's code."""

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from PosteriorShapeModelLib.geometry.polydata import to_polydata

RAS = np.array([-1.0, -1.0, 1.0])


def _new(kind, name):
    node = slicer.mrmlScene.AddNewNodeByClass(kind, name)
    node.CreateDefaultDisplayNodes()
    return node


def point_list(points, name="Points", kind="vtkMRMLMarkupsFiducialNode"):
    """From a mapping of labels to points, or from points alone."""
    node = _new(kind, name)
    for label, point in points.items() if isinstance(points, dict) else (("", point) for point in points):
        node.AddControlPoint(*(point * RAS), label)
    return node


def model_node(surface, name="Bone"):
    node = _new("vtkMRMLModelNode", name)
    node.SetAndObservePolyData(to_polydata(surface.with_vertices(surface.vertices * RAS)))
    return node


def volume_node(volume, name="Scan", kind="vtkMRMLScalarVolumeNode"):
    node, image = _new(kind, name), vtk.vtkImageData()
    image.SetDimensions(*volume.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(volume.voxels.ravel(order="F"), deep=True))
    node.SetIJKToRASMatrix(_matrix(np.diag([*RAS, 1]) @ volume.index_to_lps))
    node.SetAndObserveImageData(image)
    return node


def put_under(node, ras_matrix):
    """Returns the new parent transform."""
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    parent.SetMatrixTransformToParent(_matrix(ras_matrix))
    node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def vertices_of(model):
    """In LPS."""
    return vtk_to_numpy(model.GetPolyData().GetPoints().GetData()) * RAS


def array_of(model, name):
    array = model.GetPolyData().GetPointData().GetArray(name)
    return None if array is None else vtk_to_numpy(array).copy()


def shown_in_3d(app):
    """The names of the opaque surfaces that the 3D view draws."""
    names = []
    for node in app.scene.GetNodes():
        display = node.GetDisplayNode() if node.IsA("vtkMRMLModelNode") or node.IsA("vtkMRMLSegmentationNode") else None
        if display and display.GetVisibility() and display.GetVisibility3D() and display.GetOpacity() > 0.5:
            segments = node.GetSegmentation() if node.IsA("vtkMRMLSegmentationNode") else None
            drawn = segments and segments.ContainsRepresentation("Closed surface")
            if not segments or (drawn and any(map(display.GetSegmentVisibility3D, segments.GetSegmentIDs()))):
                names.append(node.GetName())
    return sorted(names)


def _matrix(numbers):
    matrix = vtk.vtkMatrix4x4()
    matrix.DeepCopy(np.ravel(numbers).tolist())
    return matrix
