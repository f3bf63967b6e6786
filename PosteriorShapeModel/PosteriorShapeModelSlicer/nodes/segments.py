"""Writing segments, and renewing them without touching what the user has edited."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from PosteriorShapeModelLib.geometry.polydata import to_polydata
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.geometry.volume import Volume

from ..i18n import tr as _
from ..job import done
from .display import TO_ADD, TO_REMOVE
from .frame import FLIP_MATRIX, Node, flipped, modifying
from .reading import CLOSED_SURFACE, LABELMAP, SurfaceSource, segment_names

# A segment's tags: what it stands for, and a checksum of its voxels as they were written. Saved scenes keep both.
_ROLE, _WRITTEN = "PosteriorShapeModel.Role", "PosteriorShapeModel.Written"


def put_segments(
    segmentation: Node, shapes: Mapping[str, Surface] | Mapping[str, Volume], grid: Volume | None = None
) -> None:
    """Add closed surfaces, or masks, by name. The masks lie on one grid, or are cropped from `grid`."""
    segments = segmentation.GetSegmentation()
    with modifying(segmentation):
        for name, shape in shapes.items():
            if isinstance(shape, Volume):
                kind, data = LABELMAP, _labelmap(shape, grid or shape)
                _set_grid(segments, grid or shape)
            else:
                kind, data = CLOSED_SURFACE, to_polydata(shape.with_vertices(flipped(shape.vertices)))
            segments.SetSourceRepresentationName(kind)
            _add(segments, name, kind, data)


def add_solids(scene: Node, solids: Mapping[str, Surface]) -> Node:
    """A new segmentation of what to add, in blue, and what to remove, in red."""
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName("Solids"))
    node.CreateDefaultDisplayNodes()
    put_segments(node, solids)
    for key, name in segment_names(node).items():
        node.GetSegmentation().GetSegment(key).SetColor(*(TO_ADD if name == "To add" else TO_REMOVE))
    return node


def can_be_renewed(segmentation: Node, grid: Volume) -> bool:
    """Not if the user has moved it or made surfaces of it, nor if it belongs to another image's grid."""
    segments, converter = segmentation.GetSegmentation(), slicer.vtkSegmentationConverter
    if segmentation.GetParentTransformNode() or segments.GetSourceRepresentationName() != LABELMAP:
        return False
    own = slicer.vtkOrientedImageData()
    geometry = segments.GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    if not (geometry and converter.DeserializeImageGeometry(geometry, own, False)):
        return False
    return slicer.vtkOrientedImageDataResample.DoGeometriesMatch(own, _placed(grid))


def renew_segments(segmentation: Node, masks: Mapping[str, Volume], grid: Volume) -> list[str]:
    """Give each mask's voxels to the segment that stands for it, whose name, colour and place in the list stay.

    One whose voxels were edited is the user's from then on, and the mask gets a new segment. Returns their names.
    """
    segments, kept = segmentation.GetSegmentation(), []
    ours = {}
    for key, name in segment_names(segmentation).items():
        segment = segments.GetSegment(key)
        if _tag(segment, _ROLE) and _tag(segment, _WRITTEN) == _checksum(segmentation, key):
            ours[_tag(segment, _ROLE)] = key
        elif _tag(segment, _ROLE):
            segment.RemoveTag(_ROLE)
            kept.append(name)
    with modifying(segmentation):
        _set_grid(segments, grid)
        for role, mask in masks.items():
            if key := ours.pop(role, ""):
                segments.SeparateSegmentLabelmap(key)  # Slicer keeps several segments in one label map
                segments.GetSegment(key).SetLabelValue(1)
                segments.GetSegment(key).GetRepresentation(LABELMAP).ShallowCopy(_labelmap(mask, grid))
            else:
                taken = role in segment_names(segmentation).values()
                name = _("{name} (new fit)").format(name=role) if taken else role
                key = _add(segments, name, LABELMAP, _labelmap(mask, grid))
            segments.GetSegment(key).SetTag(_ROLE, role)
            segments.GetSegment(key).SetTag(_WRITTEN, _checksum(segmentation, key))
        for key in ours.values():
            segments.RemoveSegment(key)
    return kept


def _checksum(segmentation: Node, key: str) -> str:
    """Of the voxels and where they lie, however Slicer has cropped and shared them since."""
    if (mask := done(SurfaceSource(segmentation, key).masking(margin=False))) is None:
        return ""
    corners = np.floor(100 * mask.to_lps(np.diag(mask.shape)) + 0.123).astype(int)
    return str(zlib.crc32(corners.tobytes() + np.packbits(mask.voxels.ravel(order="F")).tobytes()))


def _tag(segment: Node, name: str) -> str:
    value = reference("")
    return str(value) if segment.GetTag(name, value) else ""


def _add(segments: Node, name: str, kind: str, data: Node) -> str:
    segment, key = slicer.vtkSegment(), segments.GenerateUniqueSegmentID(name) if segments.GetSegment(name) else name
    segment.SetName(name)
    segment.AddRepresentation(kind, data)
    segments.AddSegment(segment, key)
    return key


def _set_grid(segments: Node, grid: Volume) -> None:
    converter = slicer.vtkSegmentationConverter
    geometry = converter.SerializeImageGeometry(_placed(grid))
    segments.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)


def _placed(grid: Volume) -> Node:
    image, to_ras = slicer.vtkOrientedImageData(), vtkMatrix4x4()
    to_ras.DeepCopy((FLIP_MATRIX @ grid.index_to_lps).ravel().tolist())
    image.SetDimensions(*grid.shape)
    image.SetImageToWorldMatrix(to_ras)
    return image


def _labelmap(mask: Volume, grid: Volume) -> Node:
    image, first = _placed(grid), np.round(grid.to_index(mask.to_lps(np.zeros(3)))).astype(int)
    image.SetExtent(np.column_stack([first, first + mask.shape - 1]).ravel().tolist())
    image.GetPointData().SetScalars(numpy_to_vtk((mask.voxels != 0).ravel(order="F").view(np.uint8), deep=True))
    return image
