"""Cameras, slice planes and the mouse, through their nodes: none of it needs a main window."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.report.views import standard_views

from .frame import Node, flipped


def nodes_of(scene: Node, kind: str) -> list[Node]:
    return [scene.GetNthNodeByClass(index, kind) for index in range(scene.GetNumberOfNodesByClass(kind))]


def look_at(scene: Node, surface: Surface) -> None:
    """Fill the 3D views with the surface, and centre the slice views on it."""
    _, up, towards_viewer = standard_views(surface)[0].axes
    centre = (surface.vertices.min(axis=0) + surface.vertices.max(axis=0)) / 2
    reach = 1.1 * np.linalg.norm(surface.vertices - centre, axis=1).max()
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        distance = reach / np.sin(np.radians(camera.GetViewAngle()) / 2)
        camera.SetFocalPoint(flipped(centre).tolist())
        camera.SetPosition(flipped(centre + distance * towards_viewer).tolist())
        camera.SetViewUp(flipped(up).tolist())
        camera.SetParallelScale(reach)
        camera.ResetClippingRange()
    jump_slices(scene, surface.centroid)


def jump_slices(scene: Node, point: Floats) -> None:
    for plane in nodes_of(scene, "vtkMRMLSliceNode"):
        plane.JumpSliceByCentering(*flipped(point))


def start_placing(markups: Node, *, several: bool = True) -> None:
    """Clicks in the views then place the node's points."""
    selection, interaction = _mouse(markups.GetScene())
    selection.SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    selection.SetReferenceActivePlaceNodeID(markups.GetID())
    selection.SetActivePlaceNodePlacementValid(True)
    interaction.SetPlaceModePersistence(int(several))
    interaction.SetCurrentInteractionMode(interaction.Place)


def is_placing(markups: Node | None) -> bool:
    if markups is None or markups.GetScene() is None:
        return False
    selection, interaction = _mouse(markups.GetScene())
    if interaction is None or interaction.GetCurrentInteractionMode() != interaction.Place:
        return False
    return selection.GetActivePlaceNodeID() == markups.GetID()


def stop_placing(markups: Node | None) -> None:
    if markups is not None and is_placing(markups):
        _mouse(markups.GetScene())[1].SwitchToViewTransformMode()


@contextmanager
def mouse_undisturbed(scene: Node) -> Iterator[None]:
    """Slicer sends the next clicks to whichever markups node was added last, unless that is undone."""
    selection = _mouse(scene)[0]
    kind, active = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    yield
    if selection.GetActivePlaceNodeID() != active:
        selection.SetReferenceActivePlaceNodeClassName(kind)
        selection.SetReferenceActivePlaceNodeID(active)


def interaction_node(scene: Node) -> Node | None:
    return scene.GetSingletonNode("Singleton", "vtkMRMLInteractionNode")


def _mouse(scene: Node) -> tuple[Node, Node]:
    return scene.GetSingletonNode("Singleton", "vtkMRMLSelectionNode"), interaction_node(scene)
