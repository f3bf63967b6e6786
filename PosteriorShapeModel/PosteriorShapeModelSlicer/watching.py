"""The logic's observers: on the scene, and on the nodes that its parts take as input."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import slicer

from .nodes.frame import Node
from .nodes.views import interaction_node
from .part import Input

if TYPE_CHECKING:
    from .logic import Logic


class Observers:
    """Observers that are removed together."""

    def __init__(self) -> None:
        self._tags: list[tuple[Node, int]] = []

    def add(self, subject: Node, event: int | str, action: Callable[[], object], priority: float = 0.0) -> None:
        self._tags.append((subject, subject.AddObserver(event, lambda caller, event: action(), priority)))

    def clear(self) -> None:
        while self._tags:
            subject, tag = self._tags.pop()
            subject.RemoveObserver(tag)


class Watcher:
    def __init__(self, logic: Logic) -> None:
        self._logic, self._on_scene, self._on_inputs = logic, Observers(), Observers()
        self._followed: list[tuple[Node, bool]] = []
        self._fields = [
            (part, field) for part in logic.parts for field in vars(type(part)).values() if isinstance(field, Input)
        ]
        scene = logic.scene
        self._on_scene.add(scene, scene.StartCloseEvent, self._drop_everything)
        self._on_scene.add(scene, scene.EndBatchProcessEvent, logic.update)  # ends a close or an import too
        self._on_scene.add(scene, scene.NodeRemovedEvent, self._after_removal)
        if mouse := interaction_node(scene):
            self._on_scene.add(mouse, mouse.InteractionModeChangedEvent, logic.update)

    def follow_inputs(self) -> None:
        inputs = [(field.node(part), field.watched) for part, field in self._fields]
        inputs += [(node, True) for part in self._logic.parts for node in part.watched()]
        wanted = [pair for pair in [*inputs, (self._logic.models.node, False)] if pair[0] is not None]
        if wanted == self._followed:
            return
        self._followed = wanted
        self._on_inputs.clear()
        for node, watched in wanted:
            for event in _events_of(node):
                self._on_inputs.add(node, event, self._logic.update if watched else self._logic.notify)

    def _after_removal(self) -> None:
        if not all(self._logic.scene.IsNodePresent(node) for node, _ in self._followed):
            self._logic.update(afresh=True)

    def _drop_everything(self) -> None:
        self._followed = []
        self._on_inputs.clear()
        self._logic.forget()
        self._logic.notify()

    def close(self) -> None:
        self._on_scene.clear()
        self._on_inputs.clear()


def _events_of(node: Node) -> list[int]:
    events = [node.TransformModifiedEvent] if node.IsA("vtkMRMLTransformableNode") else []
    if node.IsA("vtkMRMLMarkupsNode"):
        events += [node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent]
    elif node.IsA("vtkMRMLModelNode"):
        events += [node.MeshModifiedEvent]
    elif node.IsA("vtkMRMLVolumeNode"):
        events += [node.ImageDataModifiedEvent]
    elif node.IsA("vtkMRMLSegmentationNode"):
        segments = slicer.vtkSegmentation
        events += [segments.SourceRepresentationModified, segments.SegmentAdded, segments.SegmentRemoved]
    return events
