"""Points from the tip of a tracked pointer, one at a time or as a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PosteriorShapeModelLib.digitising.digitising import is_worth_recording
from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.arrays import Floats, as_points

from ..i18n import tr as _
from ..nodes.frame import Node, flipped, modifying
from ..nodes.reading import origin_of, placed_indices, points_of
from ..part import Input, Part

if TYPE_CHECKING:
    from ..logic import Logic


class Pointer(Part):
    """Touched points go into the evidence's point lists, where they can be moved or deleted like any other.

    tip: a transform node whose origin is the pointer's tip, in the frame of the patient.
    """

    tip = Input("vtkMRMLTransformNode", refits=False, watched=False)

    def __init__(self, logic: Logic, name: str) -> None:
        super().__init__(logic, name)
        self.sweeping = False  # not in the scene: one that is opened must not start recording
        logic.listeners.append(self._sweep)

    @property
    def position(self) -> Floats:
        if self.tip is None:
            raise InputError(_("choose the transform of the pointer's tip first."))
        return as_points(origin_of(self.tip), "the pointer's positions")[0]

    def touch_landmark(self, name: str) -> None:
        """Record the tip as this landmark, in place of an earlier position."""
        position, evidence = flipped(self.position), self.logic.evidence
        if name not in self.logic.need_model().description.landmarks:
            raise InputError(_("the model has no landmark '{name}'.").format(name=name))
        with self.logic.paused():
            evidence.landmarks = evidence.landmarks or evidence.new_list("Landmarks")
            with modifying(evidence.landmarks) as node:
                labels = [
                    node.GetNthControlPointLabel(k).strip().casefold() for k in range(node.GetNumberOfControlPoints())
                ]
                index = (
                    labels.index(name.casefold())
                    if name.casefold() in labels
                    else node.AddControlPoint(*position, name)
                )
                node.SetNthControlPointPositionWorld(index, *position)

    def touch(self, weight: float = 1.0) -> None:
        """Record the tip as a point on the surface. A `weight` divides its variance."""
        position = flipped(self.position)
        if not 0 <= weight < float("inf"):
            raise InputError(_("a weight must be a number, zero or more, not {weight}.").format(weight=weight))
        with self.logic.paused(), modifying(self.point_list()) as node:
            index = node.AddControlPoint(*position)
            node.SetNthControlPointPositionWorld(index, *position)
            if weight != 1:
                node.SetNthControlPointDescription(index, f"weight={weight:g}")

    def undo(self) -> None:
        """Remove the last surface point."""
        node = self.logic.evidence.points
        if node is None or not (placed := placed_indices(node)):
            raise InputError(_("there is no surface point to remove."))
        self.stop_sweep()
        node.RemoveNthControlPoint(placed[-1])

    def start_sweep(self) -> None:
        """From now on record the tip whenever it has moved on along the bone."""
        self.logic.need_posterior()
        _checked = self.position
        self.sweeping = True
        self.logic.notify()

    def stop_sweep(self) -> None:
        self.sweeping = False
        self.logic.notify()

    def point_list(self) -> Node:
        evidence = self.logic.evidence
        if evidence.points is None:
            evidence.points = evidence.new_list("Surface points", labels=False)
        return evidence.points

    def _sweep(self) -> None:
        posterior, listed = self.logic.posterior, self.logic.evidence.points if self.sweeping else None
        self.sweeping = self.sweeping and posterior is not None and self.tip is not None
        if self.sweeping and posterior:
            earlier = points_of(listed).points if listed else as_points([])
            if is_worth_recording(posterior, earlier, origin_of(self.tip)):
                self.touch()

    def model_changed(self) -> None:
        self.sweeping = False

    def forget(self) -> None:
        super().forget()
        self.sweeping = False
