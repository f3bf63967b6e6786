"""An MRML scene outside the application, on the slicer-core package."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import slicer
from vtkmodules.vtkCommonCore import vtkObject

_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Models": "vtkSlicerModelsLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
}


@contextmanager
def headless_scene() -> Iterator[tuple[Any, Any]]:
    """A scene that reads and writes .mrb files, and its application logic."""
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    logics = {name: getattr(slicer, kind)() for name, kind in _LOGICS.items()}
    with TemporaryDirectory(prefix="psm-scene-") as folder:
        cache.SetRemoteCacheDirectory(folder)
        transfers.SetCacheManager(cache)
        scene.SetDataIOManager(transfers)
        application.SetMRMLScene(scene)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        with _without_messages():  # the colour logic looks for the application's colour files
            for name, logic in logics.items():
                logic.SetMRMLApplicationLogic(application)
                logic.SetMRMLScene(scene)
                application.SetModuleLogic(name, logic)
        try:
            yield scene, application
        finally:
            with _without_messages():  # the segmentations logic warns when it loses its scene
                for logic in (*logics.values(), application):
                    logic.SetMRMLScene(None)
            scene.Clear(1)


@contextmanager
def _without_messages() -> Iterator[None]:
    before = vtkObject.GetGlobalWarningDisplay()
    vtkObject.GlobalWarningDisplayOff()
    try:
        yield
    finally:
        vtkObject.SetGlobalWarningDisplay(before)
