"""What the user marks as not native bone, for completing and for planning."""

from __future__ import annotations

from typing import Any

from PosteriorShapeModelLib.errors import InputError

from ..i18n import tr as _
from ..job import Steps
from ..nodes import display
from ..nodes.reading import curve_of
from ..nodes.views import start_placing, stop_placing
from ..part import Input, Part, Setting, SurfaceInput

CURVE = "vtkMRMLMarkupsClosedCurveNode"


class MarkedOnPatient(Part):
    """marked_by: ["search"], ["curve"] or ["segment"]."""

    marked_by = Setting(["search"])
    curve = Input(CURVE, refits=False, watched=False)
    segment = SurfaceInput(refits=False, watched=False)

    _CURVE_NAME = "Region"
    _CURVE_COLOUR = display.ACCENT

    def mark(self, marking: Any) -> None:
        """By a closed curve, a model node, or (segmentation, name); None marks nothing."""
        if marking is None:
            self.marked_by = ["search"]
        elif hasattr(marking, "IsA") and marking.IsA(CURVE):
            self.curve, self.marked_by = marking, ["curve"]
        else:
            self.segment, self.marked_by = marking, ["segment"]

    def draw_curve(self) -> None:
        """Clicks on the patient's surface then go round what is to be marked."""
        scene = self.logic.scene
        node = scene.AddNewNodeByClass(CURVE, scene.GenerateUniqueName(self._CURVE_NAME))
        node.CreateDefaultDisplayNodes()
        display.style_points(node, self._CURVE_COLOUR, labels=False, scale=1.5)
        self.mark(node)
        if surface := self.logic.fragment.surface:
            self.logic.stage.bring_forward(surface)
        start_placing(node)

    def reading(self, keyword: str, what: str) -> Steps[dict[str, Any]]:
        """The mark and its source, as the fit's arguments of that name."""
        kind = self.marked_by[0]
        if kind == "curve" and self.curve:
            stop_placing(self.curve)
            return {keyword: curve_of(self.curve), f"{keyword}_source": self.curve.GetName()}
        if kind == "segment" and self.segment:
            return {keyword: (yield from self.segment.reading()), f"{keyword}_source": self.segment.name}
        if kind == "curve":
            raise InputError(_("choose the curve that marks {what} first.").format(what=what))
        if kind == "segment":
            raise InputError(_("choose the segment that marks {what} first.").format(what=what))
        return {}


class Exclusion(MarkedOnPatient):
    """A worn socket and a large growth are found without a mark."""

    _CURVE_NAME = "Not native bone"
    _CURVE_COLOUR = display.POINT

    @property
    def stamp(self) -> object:
        """Differs whenever the mark does."""
        if self.marked_by == ["curve"] and self.curve:
            return curve_of(self.curve).round(3).tobytes()
        return self.segment.stamp if self.marked_by == ["segment"] and self.segment else None
