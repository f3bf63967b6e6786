"""Cameras, slice planes and the mouse, through their nodes: none of it needs a main window."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.report.views import standard_views

from ..job import Steps, done
from .frame import Node, flipped, modifying


def nodes_of(scene: Node, kind: str) -> list[Node]:
    return [scene.GetNthNodeByClass(index, kind) for index in range(scene.GetNumberOfNodesByClass(kind))]


def look_at(scene: Node, surface: Surface) -> None:
    """Fill the 3D views with the surface, and centre the slice views on it."""
    done(looking_at(scene, surface))


def bring_into_view(scene: Node, surface: Surface) -> None:
    """As `look_at`, but only if no 3D view shows any of it. Slices stay if they may show an image."""
    cameras = nodes_of(scene, "vtkMRMLCameraNode")
    if cameras and not any(_sees(camera, flipped(surface.vertices)) for camera in cameras):
        look_at_in_3d(scene, surface) if _has_images(scene) else look_at(scene, surface)


def _sees(camera: Node, points: Floats) -> bool:
    eye = np.array(camera.GetPosition())
    ahead = np.array(camera.GetCamera().GetDirectionOfProjection())
    depths = (points - eye) @ ahead
    widening = np.tan(np.radians(camera.GetViewAngle()) / 2)
    reach = camera.GetParallelScale() if camera.GetParallelProjection() else depths * widening
    return bool((np.linalg.norm(np.cross(points - eye, ahead), axis=1) < reach).any())


def _has_images(scene: Node) -> bool:
    return bool(scene.GetNumberOfNodesByClass("vtkMRMLVolumeNode"))


def looking_at(
    scene: Node, surface: Surface, *, facing: Floats | None = None, through: Floats | None = None, tilt: float = 0.0
) -> Steps[None]:
    """A view at a time, since Slicer cuts every surface anew for a slice that has moved.

    facing: the direction to look from, about. through: a point for the slices. tilt: of the picture, in degrees.
    """
    look_at_in_3d(scene, surface, facing, tilt)
    zoom = not _has_images(scene)
    for plane in nodes_of(scene, "vtkMRMLSliceNode"):
        yield None
        _frame(plane, flipped(surface.vertices), None if through is None else flipped(through), zoom=zoom)


def look_at_in_3d(scene: Node, surface: Surface, facing: Floats | None = None, tilt: float = 0.0) -> None:
    views = standard_views(surface, 8)
    right, up, towards_viewer = (views[0] if facing is None else max(views, key=lambda v: v.axes[2] @ facing)).axes
    up = np.cos(np.radians(tilt)) * up + np.sin(np.radians(tilt)) * right
    centre = (surface.vertices.min(axis=0) + surface.vertices.max(axis=0)) / 2
    reach = 1.1 * np.linalg.norm(surface.vertices - centre, axis=1).max()
    for view in nodes_of(scene, "vtkMRMLViewNode"):
        with modifying(view):  # the box stays where it was, which is through the bone
            view.SetBoxVisible(False)
            view.SetAxisLabelsVisible(False)
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        distance = reach / np.sin(np.radians(camera.GetViewAngle()) / 2)
        with modifying(camera):
            camera.SetFocalPoint(flipped(centre).tolist())
            camera.SetPosition(flipped(centre + distance * towards_viewer).tolist())
            camera.SetViewUp(flipped(up).tolist())
            camera.SetParallelScale(reach)
        camera.ResetClippingRange()


def _frame(plane: Node, points: Floats, through: Floats | None, *, zoom: bool) -> None:
    """Cut through the middle of the points, or `through` a point, and centre the outline of that cut."""
    axes = np.array([[plane.GetSliceToRAS().GetElement(row, column) for row in range(3)] for column in range(3)])
    own = points @ axes.T
    middle = np.median(own[:, 2]) if through is None else through @ axes[2]
    cut = own[np.argsort(np.abs(own[:, 2] - middle))[: len(own) // 10 + 1], :2]
    centre = (cut.min(axis=0) + cut.max(axis=0)) / 2 if zoom or through is None else axes[:2] @ through
    with modifying(plane):
        plane.SetXYZOrigin(0, 0, 0)
        plane.JumpSliceByCentering(*(np.append(centre, middle) @ axes))
        if zoom:
            width, height, depth = plane.GetFieldOfView()
            factor = 1.15 * max(np.ptp(own[:, :2], axis=0) / (width, height))
            plane.SetFieldOfView(factor * width, factor * height, depth)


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
