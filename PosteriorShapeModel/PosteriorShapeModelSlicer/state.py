"""The module's state, which lives in the scene's parameter node and nowhere else."""

from __future__ import annotations

import json
from typing import Any

from PosteriorShapeModelLib.errors import InputError

MODULE_NAME = "PosteriorShapeModel"
FORMAT_VERSION = 1
_KIND = "vtkMRMLScriptedModuleNode"


class State:
    """Values as JSON and nodes as references, which follow the nodes when a scene is imported."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene

    @property
    def node(self) -> Any:
        """None until something is stored: opening the module leaves the scene as it is."""
        return self._scene.GetSingletonNode(MODULE_NAME, _KIND)

    @property
    def refusal(self) -> str | None:
        """Why this scene's state can be neither read nor changed."""
        version = self.node.GetParameter("FormatVersion") if self.node else ""
        if not version or (version.isdecimal() and int(version) <= FORMAT_VERSION):
            return None
        return (
            f"the scene was saved in format {version} by a newer {MODULE_NAME}, and this one reads format "
            f"{FORMAT_VERSION}; update the extension or close the scene."
        )

    def value(self, key: str, default: Any = None) -> Any:
        text = self.node.GetParameter(key) if self.node else ""
        return json.loads(text) if text and not self.refusal else default

    def set_value(self, key: str, value: Any) -> None:
        self._writable().SetParameter(key, json.dumps(value, default=lambda numbers: numbers.tolist()))

    @property
    def roles(self) -> list[str]:
        count = self.node.GetNumberOfNodeReferenceRoles() if self.node else 0
        return [self.node.GetNthNodeReferenceRole(index) for index in range(count)]

    def reference(self, role: str) -> Any:
        return self.node.GetNodeReference(role) if self.node and not self.refusal else None

    def set_reference(self, role: str, node: Any) -> None:
        if node is not None and not self._scene.IsNodePresent(node):
            raise InputError(f"{node.GetName()} is not in the scene.")
        self._writable().SetNodeReferenceID(role, node.GetID() if node else None)

    def _writable(self) -> Any:
        if self.refusal:
            raise InputError(self.refusal)
        node = self.node
        if node is None:
            node = self._scene.CreateNodeByClass(_KIND)
            node.UnRegister(None)
            node.SetSingletonTag(MODULE_NAME)
            node.SetName(MODULE_NAME)
            node = self._scene.AddNode(node)
        node.SetAttribute("ModuleName", MODULE_NAME)
        node.SetParameter("FormatVersion", str(FORMAT_VERSION))
        return node
