"""The scene that `psm` writes, made by the module's own logic."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer

from PosteriorShapeModelLib.files.atomic import write_bytes
from PosteriorShapeModelLib.files.names import FilePath
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.surface import Surface
from PosteriorShapeModelLib.model.shape_model import Posterior

from .headless import headless_scene
from .job import done
from .logic import Logic
from .nodes.display import ACCENT, GIVEN, POINT, PREDICTED, Colour, style_as_veil, style_surface
from .nodes.frame import Node
from .nodes.segments import add_solids
from .nodes.writing import put_surface

_COLOURS = (GIVEN, ACCENT, PREDICTED, POINT)
_SLICE_VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
_OLDEST_READER = "Slicer 5.10.0 0"  # Slicer warns of a scene from "slicer-core", and takes its 4.0 for an old format


def write_scene(
    path: FilePath,
    posterior: Posterior,
    *,
    point_arrays: Mapping[str, Floats] | None = None,
    surfaces: Mapping[str, Surface] | None = None,
    solids: Mapping[str, Surface] | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """An .mrb with the result, its evidence and its model, from which the panel goes on.

    The first of the further `surfaces` is shown faintly; the others wait, hidden, in the Data module.
    The `solids` are segments, shown in the slices.
    `settings` are values for the logic's fields, by names such as "result.envelope".
    """
    with _written_to(path) as logic:
        with logic.paused():
            logic.models.use(posterior, point_arrays=point_arrays)
            for field, value in (settings or {}).items():
                setattr(*logic.located(field), value)
        logic.need_posterior()
        logic.result.centre_views()
        for index, (name, surface) in enumerate((surfaces or {}).items()):
            _add_surface(logic.scene, name, surface, _COLOURS[index % len(_COLOURS)], visible=index == 0)
        if solids:
            logic.stage.add(add_solids(logic.scene, solids))
            logic.stage.bring_forward()
        if logic.planning.current:
            done(logic.planning.looking())


def write_comparison(
    path: FilePath,
    summary: Mapping[str, Any],
    mean: Surface,
    arrays: Mapping[str, Floats],
    shapes: Sequence[Surface],
    report: bytes,
) -> None:
    """An .mrb with a comparison's map, shapes, tests and report, but without the model and so without the scans."""
    with _written_to(path) as logic:
        done(logic.comparing.presenting(summary, mean, arrays, shapes, report))


@contextmanager
def _written_to(path: FilePath) -> Iterator[Logic]:
    with headless_scene() as (scene, _), closing(Logic(scene)) as logic, TemporaryDirectory() as folder:
        camera = slicer.vtkMRMLCameraNode()
        camera.SetLayoutName("1")  # takes the place of the camera of Slicer's first 3D view
        scene.AddNode(camera)
        _add_slice_planes(scene)
        yield logic
        scene.SetVersion(_OLDEST_READER)
        # The bundle's folder takes the file's name, so it is not written under a temporary one.
        bundle, messages = Path(folder, "scene.mrb"), slicer.vtkMRMLMessageCollection()
        if not scene.WriteToMRB(str(bundle), None, messages):
            raise OSError(f"{path}: the scene could not be written. {messages.GetAllMessagesAsString()}".strip())
        write_bytes(path, bundle.read_bytes())


def _add_slice_planes(scene: Node) -> None:
    """They take the place of Slicer's own, which cut through the origin and so may miss the bone."""
    for name, orientation in _SLICE_VIEWS.items():
        plane = scene.CreateNodeByClass("vtkMRMLSliceNode")  # with the presets of orientations
        plane.UnRegister(None)
        plane.SetLayoutName(name)
        plane.SetName(name)
        plane.SetLayoutLabel(name[0])
        plane.SetLayoutColor(getattr(plane, f"Get{name}Color")())
        plane.SetDefaultOrientation(orientation)
        plane.SetOrientation(orientation)
        scene.AddNode(plane)


def _add_surface(scene: Node, name: str, surface: Surface, colour: Colour, *, visible: bool) -> None:
    node = scene.AddNewNodeByClass("vtkMRMLModelNode", name)
    node.CreateDefaultDisplayNodes()
    put_surface(node, surface)
    style_surface(node, colour)
    node.SetSelectable(True)
    node.GetDisplayNode().SetVisibility(visible)
    if visible:
        style_as_veil(node, outline=colour)
