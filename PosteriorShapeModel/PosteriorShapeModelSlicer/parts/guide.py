"""Guided placement: the model's landmarks one after another, any of which may be skipped."""

from __future__ import annotations

from collections.abc import Sequence

from PosteriorShapeModelLib.errors import InputError

from ..nodes.display import ACCENT, style_points
from ..nodes.frame import Node
from ..nodes.views import is_placing, start_placing, stop_placing
from ..nodes.writing import modifying, put_points
from ..part import Part
from .evidence import POINT_LIST


class Guide(Part):
    """The landmarks wait in the point list as unplaced points, which Slicer fills in order with each click."""

    _started = False

    @property
    def active(self) -> bool:
        return self._started and is_placing(self.logic.evidence.landmarks)

    @property
    def next_name(self) -> str | None:
        """The landmark that the next click places."""
        return next_name_in(self.logic.evidence.landmarks)

    def start(self) -> None:
        """Ask for every landmark that the chosen list lacks, or make a list of them all."""
        names, evidence = list(self.logic.need_model().landmarks), self.logic.evidence
        if not names:
            raise InputError("the model has no named landmarks; name at least three on it first.")
        with self.logic.paused():
            node = evidence.landmarks = evidence.landmarks or evidence.new_list("Landmarks")
            ask_for(node, names)
            self._started = True
            self.logic.update()

    def skip(self) -> None:
        if (index := _next_index(self.logic.evidence.landmarks)) is not None:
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
        if name and self.logic.shown and name in (expected := self.logic.shown.landmarks):
            put_points(self.output("next", POINT_LIST, "Next landmark", _style_next), [expected[name]], [f"{name}?"])
        elif node := self.existing_output("next"):
            node.RemoveAllControlPoints()  # removing the node would disturb the click in progress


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
    if (first := _next_index(node)) is None:
        raise InputError(f"{node.GetName()}: every landmark is placed; drag one to move it.")
    node.SetControlPointPlacementStartIndex(first)
    start_placing(node)


def next_name_in(node: Node | None) -> str | None:
    index = _next_index(node)
    return None if node is None or index is None else node.GetNthControlPointLabel(index)


def _next_index(node: Node) -> int | None:
    for index in range(node.GetNumberOfControlPoints() if node else 0):
        status = node.GetNthControlPointPositionStatus(index)
        previewed = status == node.PositionPreview and not node.GetNthControlPointAutoCreated(index)
        if previewed or status == node.PositionUndefined:
            return index
    return None


def _style_next(node: Node) -> None:
    node.SetLocked(True)
    style_points(node, ACCENT, scale=4)
