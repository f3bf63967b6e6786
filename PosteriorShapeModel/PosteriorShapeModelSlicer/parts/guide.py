"""Guided placement: the model's landmarks one after another, any of which may be skipped."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats
from PosteriorShapeModelLib.geometry.thinning import spread_subset

from ..i18n import tr as _
from ..nodes.display import ACCENT, style_points
from ..nodes.frame import Node, modifying
from ..nodes.reading import SurfaceSource, points_of
from ..nodes.views import bring_into_view, is_placing, nodes_of, start_placing, stop_placing
from ..nodes.writing import put_points
from ..part import OURS, Part
from .evidence import POINT_LIST

_ASKED_FIRST = 6


class Guide(Part):
    """The landmarks wait in the point list as unplaced points, which Slicer fills in order with each click."""

    _started = _hides_mean = False

    @property
    def active(self) -> bool:
        return self._started and is_placing(self.logic.evidence.landmarks)

    @property
    def next_name(self) -> str | None:
        """The landmark that the next click places."""
        return next_name_in(self.logic.evidence.landmarks)

    @property
    def is_complete(self) -> bool:
        """Whether the chosen list has every landmark of the model."""
        node, names = self.logic.evidence.landmarks, self.logic.need_model().description.landmarks
        placed = {name.strip().casefold() for name in points_of(node).names} if node else set()
        return bool(names) and all(name.casefold() in placed for name in names)

    def start(self) -> None:
        """Ask for every landmark that the chosen list lacks. If it lacks none, or there is none, start a new list."""
        names, evidence = _far_apart_first(self.logic.need_model().landmarks), self.logic.evidence
        if not names:
            raise InputError(_("the model has no named landmarks; name at least three on it first."))
        with self.logic.paused():
            if self.is_complete:
                evidence.landmarks.GetDisplayNode().SetVisibility(False)  # a click would grab its point
                evidence.landmarks = None
            node = evidence.landmarks = evidence.landmarks or evidence.new_list("Landmarks")
            ask_for(node, names)
            self._started = True
            self.logic.update()
        if self.logic.posterior is None:
            self._show_the_patient()

    def _show_the_patient(self) -> None:
        """Slicer turns to a surface that is loaded only if no other is shown, and the model's mean was."""
        nodes = nodes_of(self.logic.scene, "vtkMRMLModelNode")
        theirs = [node for node in nodes if not (node.GetHideFromEditors() or node.GetAttribute(OURS))]
        if shown := [node for node in theirs if node.GetDisplayVisibility()]:
            with suppress(InputError):
                bring_into_view(self.logic.scene, SurfaceSource(shown[-1]).surface())

    def skip(self) -> None:
        if (index := next_index(self.logic.evidence.landmarks)) is not None:
            self.logic.evidence.landmarks.SetNthControlPointPositionMissing(index)
            self.logic.update()

    def stop(self) -> None:
        if self.active:
            stop_placing(self.logic.evidence.landmarks)

    def show(self) -> None:
        """Mark where the result expects the next landmark."""
        name = self.next_name if self.active else None
        if name is None:
            self.stop()
            self._started = False
        # Until there is a result, the model's mean lies in a frame of its own, and only hides the patient.
        if (waits := bool(name) and self.logic.posterior is None) != self._hides_mean and self.logic.result.node:
            self.logic.result.node.GetDisplayNode().SetVisibility(not waits)
        self._hides_mean = waits
        if name and self.logic.posterior and name in (expected := self.logic.posterior.landmarks):
            put_points(self.output("next", POINT_LIST, "Next landmark", _style_next), [expected[name]], [f"{name}?"])
        elif node := self.existing_output("next"):
            node.RemoveAllControlPoints()  # removing the node would disturb the click in progress


def _far_apart_first(landmarks: Mapping[str, Floats]) -> list[str]:
    """The first few then give a whole bone, so the user may stop early. Otherwise the model's order is kept."""
    names = list(landmarks)
    first = {names[index] for index in spread_subset(np.array(list(landmarks.values())), _ASKED_FIRST)}
    return sorted(names, key=lambda name: name not in first)


def ask_for(node: Node, names: Sequence[str]) -> None:
    """Let the next clicks place those of the names that the point list lacks or has skipped."""
    indices = range(node.GetNumberOfControlPoints())
    present = {node.GetNthControlPointLabel(index).strip().casefold() for index in indices}
    missing = [name for name in names if name.casefold() not in present]
    if missing and node.GetFixedNumberOfControlPoints():
        missing = []  # the user has fixed which points the list holds
    with modifying(node):
        for index in indices:
            if node.GetNthControlPointPositionStatus(index) == node.PositionMissing:
                node.UnsetNthControlPointPosition(index)
            if node.GetNthControlPointPositionStatus(index) == node.PositionUndefined:
                node.SetNthControlPointAutoCreated(index, False)  # or Slicer deletes it after a preview
        for name in missing:
            node.UnsetNthControlPointPosition(node.AddControlPoint(0.0, 0.0, 0.0, name))
    if (first := next_index(node)) is None:
        raise InputError(_("{name}: every landmark is placed; drag one to move it.").format(name=node.GetName()))
    node.SetControlPointPlacementStartIndex(first)
    start_placing(node)


def next_name_in(node: Node | None) -> str | None:
    index = next_index(node)
    return None if node is None or index is None else node.GetNthControlPointLabel(index)


def next_index(node: Node) -> int | None:
    for index in range(node.GetNumberOfControlPoints() if node else 0):
        status = node.GetNthControlPointPositionStatus(index)
        previewed = status == node.PositionPreview and not node.GetNthControlPointAutoCreated(index)
        if previewed or status == node.PositionUndefined:
            return index
    return None


def _style_next(node: Node) -> None:
    node.SetLocked(True)
    style_points(node, ACCENT, scale=4)
