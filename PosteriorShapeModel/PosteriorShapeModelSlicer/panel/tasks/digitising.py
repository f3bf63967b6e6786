"""The tracked pointer, and where to touch next."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ...job import Steps
from ...logic import Logic
from ...nodes.reading import points_of
from ..dialogs import show_chart
from ..form import Action, Choices, offer
from ..patient_rows import add_options, add_side
from ..section import Task


class DigitisingTask(Task):
    title = _("Digitise with a pointer")
    purpose = _("Touch the bone with a tracked pointer, and be told where to touch next and when to stop.")
    icon = "digitising"

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return logic.next_point.active or logic.pointer.tip is not None

    def build(self) -> None:
        pointer, next_point = self.logic.pointer, self.logic.next_point
        self.node_selector(
            _("Pointer tip"), "pointer.tip", _("A transform whose origin is the tip, as a tracker gives it.")
        )
        add_side(self)
        self._landmark = qt.QComboBox()
        self._landmark.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self._landmark.toolTip, self._landmark.accessibleName = _("The landmark to touch next."), _("Landmark")
        named = Action(
            _("Touch landmark"),
            _("Record the tip as this landmark."),
            self._touch_landmark,
            enabled=lambda: pointer.tip,
        )
        self.row(_("Landmark"), self.beside(self._landmark, self.button(named))).accessibleName = ""
        self.main_button(
            Action(
                _("Touch point"),
                _("Record the tip as a point on the surface."),
                self._touch,
                enabled=lambda: pointer.tip,
            )
        )
        self.buttons(
            Action(
                lambda: _("Stop sweep") if pointer.sweeping else _("Start sweep"),
                _("Record the tip whenever it has moved on along the bone."),
                lambda: pointer.stop_sweep() if pointer.sweeping else pointer.start_sweep(),
                enabled=lambda: pointer.tip and self.logic.posterior,
            ),
            Action(
                _("Undo point"),
                _("Remove the last surface point."),
                pointer.undo,
                enabled=lambda: self.logic.evidence.points,
            ),
            Action(
                _("Show the plot"),
                _("The expected error against the number of points."),
                lambda: show_chart(next_point.chart),
                enabled=lambda: next_point.suggestion,
            ),
        )
        self.check_box(_("Suggest the next point"), "next_point.active", _("Mark the place that would tell most."))
        self._advice = self.text(bold=True)
        aim = self.fold(_("Aim"), _("Where the pointer can touch, and how well which part must be known."))
        aim.choice(_("Reachable"), "next_point.reachable", self._regions, _("Where the pointer can touch."))
        aim.choice(_("Target"), "next_point.target", self._regions, _("The part whose shape matters."))
        aim.number(
            _("Tolerance"), "next_point.tolerance_mm", _("Of the target's expected mean error."), unset=_("None")
        )
        more = add_options(self, point_lists=True)
        self._weight = more.row(_("Weight of the next point"), qt.QDoubleSpinBox(), _("Divides the point's variance."))
        self._weight.singleStep, self._weight.value = 0.25, 1.0

    def _regions(self) -> Choices:
        regions = self.logic.model.description.regions if self.logic.model else {}
        return {_("The whole surface"): None, **{name: name for name in regions}}

    def refresh(self) -> None:
        next_point, model = self.logic.next_point, self.logic.model
        names = list(model.description.landmarks) if model else []
        offer(self._landmark, names, min(max(self._landmark.currentIndex, 0), len(names) - 1))
        waiting = _("Give three landmarks first.") if next_point.active and self.logic.posterior is None else ""
        self.say(self._advice, next_point.suggestion.advice if next_point.suggestion else waiting)

    def _touch_landmark(self) -> None:
        self.logic.pointer.touch_landmark(self._landmark.currentText)
        placed = points_of(self.logic.evidence.landmarks).names
        names = list(self.logic.need_model().description.landmarks)
        later = [index for index in range(self._landmark.currentIndex, len(names)) if names[index] not in placed]
        if later:
            self._landmark.currentIndex = later[0]

    def _touch(self) -> Steps[None]:
        if self.logic.evidence.points is None:
            self.logic.pointer.point_list()
            yield None
        self.logic.pointer.touch(self._weight.value)
