"""Our model files in Slicer's Add Data and Save dialogs. This file runs when Slicer starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from vtkmodules.vtkCommonCore import vtkCommand

from .i18n import tr as _
from .logic import Logic

_SURE, _ON_REQUEST = 0.8, 0.3  # Slicer's own readers and writers answer about 0.55
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BYTES_SEARCHED = 65536


class _Format:
    make_logic: Callable[[], Logic]

    def __init__(self, parent: Any) -> None:
        self.parent = parent

    def description(self) -> str:
        return "Shape model"

    def fileType(self) -> str:
        return "PosteriorShapeModelFile"

    def _attempt(self, action: Callable[[], None]) -> bool:
        from .panel.dialogs import Declined, need_packages, plain_cause

        try:
            need_packages("h5py")
            action()
        except Exception as error:
            cause = _("Model files need the package h5py.") if isinstance(error, Declined) else plain_cause(error)
            self.parent.userMessages().AddMessage(vtkCommand.ErrorEvent, cause)
            return False
        return True


class Reader(_Format):
    def extensions(self) -> list[str]:
        return ["Shape model (*.h5)"]

    def canLoadFileConfidence(self, path: str) -> float:
        """ITK keeps transforms in .h5 files too, and those must still open as transforms."""
        if not path.lower().endswith(".h5"):
            return 0.0
        try:
            with open(path, "rb") as file:
                start = file.read(_BYTES_SEARCHED)
        except OSError:
            return 0.0
        if not start.startswith(_HDF5_SIGNATURE):
            return 0.0
        return _SURE if b"representer" in start or b"pcaBasis" in start else _ON_REQUEST

    def load(self, properties: dict[str, Any]) -> bool:
        def read() -> None:
            logic = self.make_logic()
            logic.models.open(properties["fileName"])
            self.parent.loadedNodes = [logic.models.node.GetID()]

        return self._attempt(read)


class Writer(_Format):
    """A scene that is saved as loose files reads the model from the text node's own file, so that is written too."""

    def extensions(self, node: Any) -> list[str]:
        return ["Shape model (.h5)"]

    def canWriteObjectConfidence(self, node: Any) -> float:
        ours = node.IsA("vtkMRMLTextNode") and node.GetAttribute("PosteriorShapeModel.Output") == "models.output.model"
        return _ON_REQUEST if ours else 0.0

    def write(self, properties: dict[str, Any]) -> bool:
        def save() -> None:
            logic = self.make_logic()
            logic.need_model().save(properties["fileName"])
            node = logic.models.node
            node.AddDefaultStorageNode()
            node.GetStorageNode().SetFileName(own := f"{properties['fileName']}.txt")
            if not node.GetStorageNode().WriteData(node):
                raise OSError(_("{path}: the scene's copy of the model could not be written.").format(path=own))
            self.parent.writtenNodes = [properties["nodeID"]]

        return self._attempt(save)
