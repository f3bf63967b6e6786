"""How our nodes look."""

import numpy as np
import slicer

from PosteriorShapeModelLib.geometry.arrays import Floats

from .frame import Node, modifying

Colour = tuple[float, float, float]

BONE = (0.90, 0.86, 0.78)
GIVEN = (0.18, 0.72, 0.40)
PREDICTED = (0.90, 0.28, 0.23)
POINT = (0.94, 0.55, 0.0)
ACCENT = (0.35, 0.65, 1.0)
TO_ADD, TO_REMOVE = ACCENT, PREDICTED  # of every solid

# slicer-core has none of the application's colour files, so the scene carries its own scales.
_SCALES = {
    False: ("Shape model amounts", "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725"),
    True: ("Shape model differences", "3b4cc0 8db0fe dddddd f4987a b40426"),
}
_ROUND_NUMBERS = np.array([1, 1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8, 10])


def style_surface(model: Node, colour: Colour, *, opacity: float = 1.0, line_width: int = 2) -> None:
    """With outlines in the slice views. Clicks pass through it, so that no point lands on a prediction."""
    model.SetSelectable(False)
    with modifying(model.GetDisplayNode()) as display:
        display.SetColor(*colour)
        display.SetOpacity(opacity)
        display.SetBackfaceCulling(False)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(line_width)


def style_as_veil(model: Node, *, outline: Colour) -> None:
    """For a surface that lies on the result. Only its outlines are coloured, so that the legend stays true."""
    with modifying(model.GetDisplayNode()) as display:
        display.SetColor(1.0, 1.0, 1.0)
        display.SetOpacity(0.15)
    outline_of(model).SetColor(*outline)


def outline_of(model: Node) -> Node:
    """A display node for the slice views alone, so that outlines keep one colour whatever the surface shows."""
    displays = map(model.GetNthDisplayNode, range(1, model.GetNumberOfDisplayNodes()))
    if found := next((each for each in displays if each and each.IsA("vtkMRMLModelDisplayNode")), None):
        return found
    outline = model.GetScene().AddNewNodeByClass("vtkMRMLModelDisplayNode")
    outline.SetVisibility3D(False)
    outline.SetVisibility2D(True)
    outline.SetSliceIntersectionThickness(2)
    model.GetDisplayNode().SetVisibility2D(False)
    model.AddAndObserveDisplayNodeID(outline.GetID())
    return outline


def style_points(markups: Node, colour: Colour, *, labels: bool = True, scale: float = 2.5) -> None:
    """They show through the surface too, since a fitted point lies inside it as often as outside."""
    with modifying(markups.GetDisplayNode()) as display:
        display.SetColor(*colour)
        display.SetSelectedColor(*colour)
        display.SetGlyphScale(scale)
        display.SetTextScale(2.0)
        display.SetPointLabelsVisibility(labels)
        display.SetPropertiesLabelVisibility(False)
        display.SetOccludedVisibility(True)
        display.SetOccludedOpacity(0.6)


def round_limit(values: Floats) -> float:
    """A round number above nearly all the magnitudes, so that the legend holds still while a point moves."""
    magnitudes = np.abs(values[np.isfinite(values)], dtype=np.float64)
    if not magnitudes.any():
        return 1.0
    highest = np.quantile(magnitudes[:: len(magnitudes) // 4000 + 1], 0.995) or magnitudes.max()
    decade = 10 ** np.floor(np.log10(highest))
    return float(decade * _ROUND_NUMBERS[np.searchsorted(_ROUND_NUMBERS[:-1], highest / decade)])


def colour_by(model: Node, array: str, title: str, limit: float, *, signed: bool = False) -> None:
    """By a point array, from zero or from −limit to the limit, with a legend whose title names the unit."""
    was_plain = not model.GetDisplayNode().GetScalarVisibility()
    with modifying(model.GetDisplayNode()) as display:
        display.SetAndObserveColorNodeID(_scale(model.GetScene(), signed).GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-limit if signed else 0.0, limit)
        if display.GetActiveScalarName() != array:
            display.SetActiveScalarName(array)
        display.SetScalarVisibility(True)
    legend = legend_of(model)
    if legend is None:
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
        legend.SetNumberOfLabels(5)
        legend.SetVisibility2D(False)
        legend.SetLabelFormat("%5.3g")  # the letters grow to fill the legend's width, so all labels take the same
        legend.SetSize(0.12, 0.36)
        legend.SetPosition(0.98, 0.03)  # labels of points run to the right at any height, but seldom so low
        legend.GetTitleTextProperty().SetFontSize(9)
    legend.SetTitleText(title)
    if was_plain:  # a legend that the user has hidden stays hidden
        legend.SetVisibility(True)


def colour_plainly(model: Node) -> None:
    model.GetDisplayNode().SetScalarVisibility(False)
    if legend := legend_of(model):
        legend.SetVisibility(False)


def legend_of(model: Node) -> Node:
    """None if the model has never been coloured."""
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)


def _scale(scene: Node, signed: bool) -> Node:
    """Both are made at once: a scene opens in the order of its nodes, and a legend needs its scale to be there."""
    return {kind: _named_scale(scene, *_SCALES[kind]) for kind in _SCALES}[signed]


def _named_scale(scene: Node, name: str, listed: str) -> Node:
    colours = listed.split()
    if node := scene.GetFirstNode(name, "vtkMRMLProceduralColorNode"):
        return node
    node = scene.AddNewNodeByClass("vtkMRMLProceduralColorNode", name)
    node.SetType(node.User)
    node.SetHideFromEditors(False)  # the Save dialog leaves hidden nodes out
    for index, colour in enumerate(colours):
        channels = (channel / 255 for channel in bytes.fromhex(colour))
        node.GetColorTransferFunction().AddRGBPoint(255 * index / (len(colours) - 1), *channels)
    return node
