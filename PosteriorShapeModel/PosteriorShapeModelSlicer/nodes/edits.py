"""Telling whether the user has changed a surface or a transform since we wrote it."""

import zlib

from vtkmodules.util.numpy_support import vtk_to_numpy

from .frame import Node

_PROBE = (11.0, 23.0, 37.0)


def sign(node: Node) -> None:
    """VTK keeps a Python attribute as long as the node. A scene does not, since saving may round or reorder a mesh."""
    node.psm_signature = _signature(node)


def is_edited(node: Node) -> bool:
    return hasattr(node, "psm_signature") and node.psm_signature != _signature(node)


def _signature(node: Node) -> tuple[object, ...]:
    if node.IsA("vtkMRMLTransformNode"):
        return node.GetTransformNodeID(), node.GetTransformFromParent().TransformPoint(_PROBE)
    mesh = node.GetMesh()
    points = zlib.crc32(vtk_to_numpy(mesh.GetPoints().GetData()).data) if mesh and mesh.GetNumberOfPoints() else None
    return node.GetTransformNodeID(), points, mesh and mesh.GetNumberOfCells()
