"""Radiographs as volumes of one slice: their pixels, what is drawn over them, and the views that show them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats, unit_rows
from PosteriorShapeModelLib.geometry.picture import Picture

from ..i18n import tr as _
from .display import Colour
from .edits import sign
from .frame import Node, flipped, modifying
from .reading import points_of, volume_of
from .views import is_placing

SLICE_VIEWS = ("Red", "Yellow", "Green")
_VIEW_COLOURS = ("#F34A33", "#EDD54C", "#6EB04B")
_APART_MM = 2000.0  # between our volumes, and from any patient
_USUAL: dict[int, str] = {}


@dataclass(frozen=True, eq=False)
class Sheet:
    """Between a radiograph's pixels and LPS in the scene. Each voxel of the volume is `step` pixels wide."""

    matrix: Floats

    @classmethod
    def of(cls, volume: Node, step: int) -> Sheet:
        own = volume_of(volume, copy=False)
        if own.shape[2] != 1:
            raise InputError(_("{name} has several slices, and a radiograph has one.").format(name=volume.GetName()))
        to_index = np.diag([1 / step, 1 / step, 1, 1])
        to_index[:2, 3] = 0.5 / step - 0.5
        return cls(own.index_to_lps @ to_index)

    def positions(self, pixels: Floats) -> Floats:
        return pixels @ self.matrix[:3, :2].T + self.matrix[:3, 3]

    def pixels(self, positions: Floats) -> Floats:
        return (positions - self.matrix[:3, 3]) @ np.linalg.inv(self.matrix[:3, :3])[:2].T

    def along(self, curve: Node) -> Floats:
        """The line as it is drawn; but not while its end follows the mouse."""
        if is_placing(curve) or curve.GetNumberOfUndefinedControlPoints() or curve.GetNumberOfControlPoints() < 3:
            return self.pixels(points_of(curve).points)
        if curve.GetCurveType() == curve.GetCurveTypeFromString("linear"):
            (points := vtkPoints()).SetDataTypeToDouble()
            curve.GetControlPointPositionsWorld(points)
        else:
            points = curve.GetCurvePointsWorld()
        return self.pixels(flipped(vtk_to_numpy(points.GetData())))


def put_picture(volume: Node, picture: Picture, pixel_mm: float, number: int) -> None:
    """Upright in a coronal plane of its own."""
    image, (rows, columns) = vtkImageData(), picture.values.shape
    image.SetDimensions(columns, rows, 1)
    image.GetPointData().SetScalars(numpy_to_vtk(picture.values.ravel(), deep=True))
    volume.SetIJKToRASDirections(-1, 0, 0, 0, 0, -1, 0, -1, 0)
    volume.SetSpacing(pixel_mm * picture.step, pixel_mm * picture.step, 1.0)
    volume.SetOrigin(0, -_APART_MM * (number + 1), 0)
    volume.SetAndObserveImageData(image)
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    middle = picture.values[rows // 8 : -(rows // 8) : 4, columns // 4 : -(columns // 4) : 4]  # without the collimator
    darkest, lightest = np.quantile(middle, (0.02, 0.999))
    volume.GetDisplayNode().SetWindowLevelMinMax(darkest, max(lightest, darkest + 1))


def picture_of(volume: Node, step: int | None) -> Picture:
    """`step` is that of a volume which `put_picture` made."""
    pixels = volume_of(volume, copy=False).voxels[:, :, 0].swapaxes(0, 1)
    if step and pixels.dtype == np.uint16:
        return Picture(pixels.copy(), step)
    picture = Picture.of(pixels)
    return Picture(picture.values, (step or 1) * picture.step)


def put_curve(curve: Node, positions: Floats) -> None:
    points = vtkPoints()
    points.SetData(numpy_to_vtk(flipped(positions), deep=True))
    curve.SetCurveTypeToLinear()
    curve.SetControlPointPositionsWorld(points)


def put_segments(model: Node, ends: Floats) -> None:
    """n×2×3."""
    mesh, points, lines = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(flipped(ends.reshape(-1, 3)), deep=True))
    lines.SetData(2, numpy_to_vtk(np.arange(2 * len(ends), dtype=np.int64), deep=True))
    mesh.SetPoints(points)
    mesh.SetLines(lines)
    model.SetAndObservePolyData(mesh)
    sign(model)


def style_lines(model: Node, colour: Colour, width: int, number: int) -> None:
    model.SetSelectable(False)
    with modifying(model.GetDisplayNode()) as display:
        display.SetColor(*colour)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionThickness(width)
    only_in_view(model, number)


def only_in_view(node: Node, number: int) -> None:
    node.GetDisplayNode().SetVisibility3D(False)
    node.GetDisplayNode().AddViewNodeID(f"vtkMRMLSliceNode{SLICE_VIEWS[number]}")


def show_in_view(volume: Node, number: int, sheet: Sheet, pixels: Floats) -> None:
    """Fill that slice view with these pixels of the image, as it was taken."""
    scene, name = volume.GetScene(), SLICE_VIEWS[number]
    plane, layers = (scene.GetSingletonNode(name, f"vtkMRMLSlice{kind}Node") for kind in ("", "Composite"))
    if plane is None or layers is None:
        return
    with modifying(layers):
        layers.SetLinkedControl(False)
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLabelVolumeID(None)
    right, up = unit_rows(flipped(sheet.matrix[:3, :2].T * [[1], [-1]]))
    middle = flipped(sheet.positions((pixels.min(axis=0) + pixels.max(axis=0)) / 2))
    spans = np.maximum(np.ptp(pixels, axis=0), 8) * np.linalg.norm(sheet.matrix[:3, :2], axis=0)
    with modifying(plane):
        plane.SetXYZOrigin(0, 0, 0)
        plane.GetSliceToRAS().DeepCopy(
            np.vstack([np.array([right, up, np.cross(right, up), middle]).T, np.eye(4)[3]]).ravel()
        )
        width, height = plane.GetDimensions()[:2]
        per_pixel = 1.02 * max(spans / (width, height))
        plane.SetFieldOfView(per_pixel * width, per_pixel * height, plane.GetFieldOfView()[2])
        plane.UpdateMatrices()


def lay_out(scene: Node, numbers: Sequence[int]) -> None:
    """These slice views side by side, then the 3D view; with none, the usual layout is back.

    A built-in layout is borrowed for this, since a saved scene that names one of our own would open with no views.
    """
    if (layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode")) is None:
        return
    borrowed = layout.SlicerLayoutConventionalWidescreenView
    if not layout.IsLayoutDescription(borrowed):
        return
    usual = _USUAL.setdefault(borrowed, layout.GetLayoutDescription(borrowed))
    slices = "".join(
        f'<item><view class="vtkMRMLSliceNode" singletontag="{SLICE_VIEWS[at]}">'
        f'<property name="viewlabel" action="default">{SLICE_VIEWS[at][0]}</property>'
        f'<property name="viewcolor" action="default">{_VIEW_COLOURS[at]}</property></view></item>'
        for at in numbers
    )
    in_3d = '<item><view class="vtkMRMLViewNode" singletontag="1"/></item>'
    wanted = f'<layout type="horizontal">{slices}{in_3d}</layout>' if numbers else usual
    if wanted != layout.GetLayoutDescription(borrowed):
        layout.SetLayoutDescription(borrowed, wanted)
    if numbers:
        layout.SetViewArrangement(borrowed)
