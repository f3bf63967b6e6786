"""From the library's values, in LPS, into nodes that exist already."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData, vtkTable
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkFiltersCore import vtkGlyph3D, vtkTriangleMeshPointNormals
from vtkmodules.vtkFiltersSources import vtkArrowSource

from PosteriorShapeModelLib.geometry.arrays import Floats, Integers, norm_rows
from PosteriorShapeModelLib.geometry.polydata import to_polydata
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface

from .edits import sign
from .frame import FLIP, FLIP_MATRIX, Node, flipped, modifying

ARROW_LENGTH = "Displacement"


def remove_node(node: Node) -> None:
    """With its display and storage nodes, which only the application would clear away by itself."""
    scene, roles = node.GetScene(), ("display", "storage")
    own = [node.GetNthNodeReference(role, i) for role in roles for i in range(node.GetNumberOfNodeReferences(role))]
    for each in (node, *reversed(own)):
        if each is not None and scene.IsNodePresent(each):
            scene.RemoveNode(each)


def put_surface(model: Node, surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> None:
    """The node then has these point arrays and no others. Its mesh is reused if the triangles are the same."""
    mesh = model.GetPolyData()
    if not _has_triangles(mesh, surface.triangles) or mesh.GetNumberOfPoints() != len(surface.vertices):
        mesh = to_polydata(surface)
    elif _holds(mesh, surface.vertices, point_arrays or {}) and not model.GetTransformNodeID():
        sign(model)
        return  # or Slicer would cut it anew for each slice view
    data = mesh.GetPointData()
    data.Initialize()
    for name, values in (point_arrays or {}).items():
        array = numpy_to_vtk(values.astype(np.uint8) if values.dtype == bool else values, deep=True)
        array.SetName(name)
        data.AddArray(array)
    _place(mesh, surface.vertices)
    model.SetAndObserveTransformNodeID(None)
    model.SetAndObservePolyData(mesh)
    sign(model)


def put_motion(transform: Node, motion: Rigid) -> None:
    """What hangs under the node then moves so."""
    matrix = vtkMatrix4x4()
    matrix.DeepCopy((FLIP_MATRIX @ motion.matrix @ FLIP_MATRIX).ravel().tolist())
    transform.SetMatrixTransformToParent(matrix)
    sign(transform)


def move_vertices(model: Node, vertices: Floats) -> None:
    """The quick way, after `put_surface`: triangles and point arrays stay."""
    _place(model.GetPolyData(), vertices)
    sign(model)


def _has_triangles(mesh: vtkPolyData | None, triangles: Integers) -> bool:
    if mesh is None or mesh.GetNumberOfPolys() != len(triangles):
        return False
    return np.array_equal(vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()), triangles.ravel())


def _holds(mesh: vtkPolyData, vertices: Floats, arrays: Mapping[str, Floats]) -> bool:
    data, points = mesh.GetPointData(), vtk_to_numpy(mesh.GetPoints().GetData())
    if not (np.array_equal(points[:1], flipped(vertices[:1])) and np.array_equal(points, flipped(vertices))):
        return False
    if data.GetNormals() is None or data.GetNumberOfArrays() != len(arrays) + 1 or not all(map(data.HasArray, arrays)):
        return False
    return all(np.array_equal(vtk_to_numpy(data.GetArray(name)), values) for name, values in arrays.items())


def _place(mesh: vtkPolyData, vertices: Floats) -> None:
    points = vtk_to_numpy(mesh.GetPoints().GetData())
    for axis, factor in enumerate(FLIP):  # a column at a time is several times as fast as broadcasting
        np.multiply(vertices[:, axis], factor, out=points[:, axis])
    mesh.GetPoints().Modified()
    bare, normals = vtkPolyData(), vtkTriangleMeshPointNormals()
    bare.CopyStructure(mesh)  # the filter would pass on the normals that the mesh has
    normals.SetInputData(bare)
    normals.Update()
    mesh.GetPointData().SetNormals(normals.GetOutput().GetPointData().GetNormals())
    mesh.Modified()


def put_arrows(model: Node, starts: Floats, vectors: Floats, magnification: float = 1.0) -> None:
    """The point array `ARROW_LENGTH` holds their true lengths."""
    seeds = to_polydata(Surface(flipped(starts), []), {"Vector": flipped(vectors), ARROW_LENGTH: norm_rows(vectors)})
    seeds.GetPointData().SetActiveVectors("Vector")
    arrow, glyphs = vtkArrowSource(), vtkGlyph3D()
    arrow.SetShaftRadius(0.05)
    arrow.SetTipRadius(0.13)
    glyphs.SetSourceConnection(arrow.GetOutputPort())
    glyphs.SetInputData(seeds)
    glyphs.SetScaleModeToScaleByVector()
    glyphs.SetScaleFactor(magnification)
    glyphs.Update()
    model.SetAndObservePolyData(glyphs.GetOutput())


def put_points(markups: Node, points: ArrayLike, labels: Sequence[str] | None = None) -> None:
    positions = flipped(np.reshape(points, (-1, 3)))
    with modifying(markups):
        if markups.GetNumberOfControlPoints() != len(positions):
            markups.RemoveAllControlPoints()
        for index, position in enumerate(positions):
            if index == markups.GetNumberOfControlPoints():
                markups.AddControlPoint(*position)
            markups.SetNthControlPointPositionWorld(index, *position)
            markups.SetNthControlPointLabel(index, labels[index] if labels else str(index + 1))


def put_table(table: Node, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of numbers become numeric, so that Slicer can plot them; None is an empty cell."""
    content, listed = vtkTable(), list(rows)
    for index, title in enumerate(header):
        cells = [row[index] for row in listed]
        if cells and all(isinstance(cell, Real) for cell in cells):
            column = numpy_to_vtk(np.array(cells, dtype=np.float64), deep=True)
        else:
            column = vtkStringArray()
            for cell in cells:
                column.InsertNextValue("" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell))
        column.SetName(title)
        content.AddColumn(column)
    with modifying(table):
        table.SetAndObserveTable(content)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)
