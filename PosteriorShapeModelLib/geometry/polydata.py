"""Surfaces to VTK and back, with no change of frame."""

from collections.abc import Mapping

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from .arrays import Floats
from .surface import Surface


def to_polydata(surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> vtkPolyData:
    """A copy that owns its memory."""
    points, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(surface.vertices, deep=True))
    offsets = np.arange(0, surface.triangles.size + 1, 3, dtype=np.int64)
    cells.SetData(*(numpy_to_vtkIdTypeArray(a, deep=True) for a in (offsets, surface.triangles.ravel())))
    polydata.SetPoints(points)
    polydata.SetPolys(cells)
    for name, values in (point_arrays or {}).items():
        array = numpy_to_vtk(values.astype(np.uint8) if values.dtype == bool else values, deep=True)
        array.SetName(name)
        polydata.GetPointData().AddArray(array)
    return polydata


def from_polydata(polydata: vtkPolyData) -> Surface:
    """Polygons and strips become triangles, lines are left out, and the vertices keep their order."""
    if not polydata.GetNumberOfPoints():
        return Surface([], [])
    if polydata.GetNumberOfStrips() or polydata.GetPolys().IsHomogeneous() not in (0, 3):
        from vtkmodules.vtkFiltersCore import vtkTriangleFilter

        triangulate = vtkTriangleFilter()
        triangulate.SetInputData(polydata)
        triangulate.Update()
        polydata = triangulate.GetOutput()
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Surface(vtk_to_numpy(polydata.GetPoints().GetData()), triangles)
