"""From nodes to the library's values: in LPS, with parent transforms applied, and the node left as it was."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from PosteriorShapeModelLib.errors import InputError, blaming
from PosteriorShapeModelLib.files.point_list import PointList, weight_in
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.polydata import from_polydata
from PosteriorShapeModelLib.geometry.rigid import Rigid
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume, bounding_box, surface_of

from ..i18n import tr as _
from ..job import Steps, done
from .frame import FLIP_MATRIX, Node, flipped

LABELMAP, CLOSED_SURFACE = "Binary labelmap", "Closed surface"
_VOXELS_AT_ONCE = 16_000_000


def check_kind(node: Node, kind: str, words: str) -> None:
    if not (hasattr(node, "IsA") and node.IsA(kind)):
        name = node.GetName() if hasattr(node, "GetName") else repr(node)
        raise InputError(f"{name} is not {words}.")


def placed_indices(markups: Node) -> list[int]:
    """Points that are still to be placed, were skipped or only follow the mouse are not data."""
    status = markups.GetNthControlPointPositionStatus
    return [index for index in range(markups.GetNumberOfControlPoints()) if status(index) == markups.PositionDefined]


def points_of(markups: Node) -> PointList:
    """The placed points, with their labels, and the weights that their descriptions state."""
    check_kind(markups, "vtkMRMLMarkupsNode", "a point list")
    indices = placed_indices(markups)
    positions = np.zeros((len(indices), 3))
    for index, position in zip(indices, positions, strict=True):
        markups.GetNthControlPointPositionWorld(index, position)
    with blaming(markups.GetName()):
        weights = [weight_in(markups.GetNthControlPointDescription(index)) for index in indices]
        names = list(map(markups.GetNthControlPointLabel, indices))
        placed = np.isin(np.arange(markups.GetNumberOfControlPoints()), indices).tolist()
        return PointList(names, flipped(positions), weights=weights, placed=placed)


def curve_of(curve: Node) -> Floats:
    """The line through a closed curve's control points, as it is drawn."""
    check_kind(curve, "vtkMRMLMarkupsClosedCurveNode", "a closed curve")
    if len(placed_indices(curve)) < 3:
        raise InputError(_("{name}: a closed curve needs at least three placed points.").format(name=curve.GetName()))
    return flipped(vtk_to_numpy(curve.GetCurvePointsWorld().GetData()))


def origin_of(transform: Node) -> Floats:
    """Where a transform node, with its parents, takes the origin: the tip of a tracked pointer."""
    to_world = vtkGeneralTransform()
    transform.GetTransformToWorld(to_world)
    return flipped(to_world.TransformDoublePoint(0.0, 0.0, 0.0))


def motion_of(transform: Node) -> Rigid:
    """What a linear transform node, with its parents, does to what hangs under it."""
    if not transform.IsTransformToWorldLinear():
        raise InputError(_("its transform is not linear."))
    transform.GetMatrixTransformToWorld(to_world := vtkMatrix4x4())
    return Rigid.from_matrix(FLIP_MATRIX @ _numbers(to_world) @ FLIP_MATRIX)


def volume_of(node: Node, *, copy: bool = True) -> Volume:
    """An image or a label map. Without `copy` it is a view of the node's memory, good until the node changes."""
    check_kind(node, "vtkMRMLVolumeNode", "a volume")
    if node.GetImageData() is None or not node.GetImageData().GetNumberOfPoints():
        raise InputError(_("{name}: the volume is empty.").format(name=node.GetName()))
    to_ras, to_world = vtkMatrix4x4(), vtkMatrix4x4()
    node.GetIJKToRASMatrix(to_ras)
    if parent := node.GetParentTransformNode():
        if not parent.IsTransformToWorldLinear():
            raise InputError(
                _("{name}: the volume is under a non-linear transform; harden it first.").format(name=node.GetName())
            )
        parent.GetMatrixTransformToWorld(to_world)
    voxels = _voxels(node.GetImageData())
    return Volume(voxels.copy("K") if copy else voxels, FLIP_MATRIX @ _numbers(to_world) @ _numbers(to_ras))


def segment_names(segmentation: Node) -> dict[str, str]:
    """By ID, in the segmentation's order."""
    segments = segmentation.GetSegmentation()
    ids = map(segments.GetNthSegmentID, range(segments.GetNumberOfSegments()))
    return {key: segments.GetSegment(key).GetName() for key in ids}


@dataclass(frozen=True)
class SurfaceSource:
    """A model node, or a segmentation node and one of its segments, by ID or name if there are several."""

    node: Node
    segment: str | None = None

    @classmethod
    def of(cls, source: SurfaceSource | tuple[Node, str | None] | Node) -> SurfaceSource:
        if not isinstance(source, SurfaceSource):
            source = cls(*source) if isinstance(source, tuple) else cls(source)
        if not source.is_segment:
            check_kind(source.node, "vtkMRMLModelNode", "a model or a segmentation")
        return source

    @property
    def is_segment(self) -> bool:
        return isinstance(self.node, slicer.vtkMRMLSegmentationNode)

    @property
    def name(self) -> str:
        names = segment_names(self.node) if self.is_segment else {}
        return f"{self.node.GetName()} {names[self.segment_id]}" if len(names) > 1 else self.node.GetName()

    @property
    def segment_id(self) -> str:
        names = segment_names(self.node)
        if self.segment in names:
            return self.segment
        matches = [key for key, name in names.items() if self.segment in (None, name)]
        if len(matches) != 1:
            cause = f"choose one segment among: {', '.join(names.values())}" if names else "it has no segments"
            raise InputError(f"{self.node.GetName()}: {cause}.")
        return matches[0]

    @property
    def stamp(self) -> tuple[object, ...]:
        """Differs whenever `surface()` may: the key for results that are slow to compute."""
        parents, parent = [], self.node.GetParentTransformNode()
        while parent is not None:
            parents.append((parent.GetID(), parent.GetTransformToParent().GetMTime()))
            parent = parent.GetParentTransformNode()
        data = self._data()
        return self.node.GetID(), self.segment, data.GetMTime() if data else None, *parents

    def surface(self) -> Surface:
        """A segment's is made from its voxels, as `read_surface` makes it from a file."""
        return done(self.reading())

    def reading(self) -> Steps[Surface]:
        data = self._data()
        with blaming(self.name):
            if data is not None and data.GetNumberOfPoints() and data.IsA("vtkPolyData"):
                in_ras = from_polydata(data)
            elif self.is_segment and (mask := (yield from self.masking())):
                in_ras = yield partial(surface_of, mask)
            else:
                raise InputError(
                    _("it is empty.") if self.is_segment or not self.node.GetMesh() else _("it is no surface.")
                )
            if not len(in_ras.triangles):
                raise InputError(_("it has no triangles, so it is no surface."))
            return _in_world(in_ras, self.node)

    def _data(self) -> Any:
        if not self.is_segment:
            mesh = self.node.GetMesh()
            return mesh if mesh and mesh.IsA("vtkPolyData") else None
        segments = self.node.GetSegmentation()
        source = LABELMAP if segments.GetSourceRepresentationName() == LABELMAP else CLOSED_SURFACE
        return segments.GetSegment(self.segment_id).GetRepresentation(source)

    def masking(self, *, margin: bool = True) -> Steps[Volume | None]:
        """The segment's voxels in the node's RAS, cropped to them; None if it has none.

        The `margin` is a voxel wide, and absent at the scan's own border, since only that is a cut.
        """
        labelmap, segments = self._data(), self.node.GetSegmentation()
        if labelmap is None or not labelmap.GetNumberOfPoints():
            return None
        value, stamp, boxes = segments.GetSegment(self.segment_id).GetLabelValue(), self.stamp, []
        rows, columns, depth = labelmap.GetDimensions()
        step = _VOXELS_AT_ONCE // (rows * columns) + 1
        for first in range(0, depth, step):  # a label map that segments share can be as large as the scan
            if first:
                yield None
                if self.stamp != stamp:
                    raise InputError(_("it was changed while it was read; try again."))
            if (inside := _voxels(labelmap)[:, :, first : first + step] == value).any():
                boxes.append(np.array([(side.start, side.stop) for side in bounding_box(inside)]) + [[0], [0], [first]])
        if not boxes:
            return None
        starts, stops = np.min(boxes, axis=0)[:, 0], np.max(boxes, axis=0)[:, 1]
        inside = _voxels(labelmap)[tuple(map(slice, starts, stops))] == value
        to_ras, scan_to_ras, scan_extent = vtkMatrix4x4(), vtkMatrix4x4(), [0] * 6
        labelmap.GetImageToWorldMatrix(to_ras)
        extent = np.column_stack([starts, stops - 1]) + np.reshape(labelmap.GetExtent(), (3, 2))[:, :1]
        margins, converter = np.full((3, 2), int(margin)), slicer.vtkSegmentationConverter
        if geometry := segments.GetConversionParameter(converter.GetReferenceImageGeometryParameterName()):
            converter.DeserializeImageGeometry(geometry, scan_to_ras, scan_extent)
            scan_to_own = np.linalg.solve(_numbers(to_ras), _numbers(scan_to_ras))
            if np.allclose(scan_to_own[:3, :3], np.eye(3), atol=1e-3):
                margins[np.abs(np.reshape(scan_extent, (3, 2)) + scan_to_own[:3, 3:] - extent) < 0.5] = 0
        shift = np.eye(4)
        shift[:3, 3] = extent[:, 0] - margins[:, 0]
        return Volume(np.pad(inside, margins), _numbers(to_ras) @ shift)


def _in_world(in_ras: Surface, node: Node) -> Surface:
    if (parent := node.GetParentTransformNode()) is None:
        return in_ras.with_vertices(flipped(in_ras.vertices))
    to_world, before, after = vtkGeneralTransform(), vtkPoints(), vtkPoints()
    parent.GetTransformToWorld(to_world)
    # Four more points show whether the transform mirrors, which would turn the surface inside out.
    tripod = in_ras.centroid + np.eye(4, 3) * in_ras.size / 10
    before.SetData(numpy_to_vtk(np.vstack([in_ras.vertices, tripod]), deep=True))
    after.SetDataTypeToDouble()
    to_world.TransformPoints(before, after)
    moved = flipped(vtk_to_numpy(after.GetData()))
    mirrors = np.linalg.det(moved[-4:-1] - moved[-1]) < 0
    return Surface(moved[:-4], in_ras.triangles[:, ::-1] if mirrors else in_ras.triangles)


def _voxels(image: Any) -> Any:
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    return values.reshape(*image.GetDimensions()[::-1], *values.shape[1:]).swapaxes(0, 2)


def _numbers(matrix: vtkMatrix4x4) -> Floats:
    return np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(4)])
