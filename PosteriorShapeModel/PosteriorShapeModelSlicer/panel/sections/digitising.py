"""The tracked pointer, and where to touch next."""

from __future__ import annotations

import qt
import slicer

from ...i18n import tr as _
from ...nodes.reading import points_of
from ..form import Choices, offer
from ..section import Section


class DigitisingSection(Section):
    title = _("Digitising")

    def build(self) -> None:
        self.node_selector("Pointer tip", "pointer.tip", "A transform whose origin is the tip, as a tracker gives it.")
        self._landmark = self.row("Landmark", qt.QComboBox())
        self._landmark.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self._touching = self.buttons({"Touch landmark": self._touch_landmark, "Touch point": self._touch})
        self._sweep, self._undo = self.buttons(
            {"Start sweep": self._toggle_sweep, "Undo point": self.logic.pointer.undo}
        )
        self.check_box("Suggest the next point", "next_point.active")
        self._advice = self.text()
        self._advice.styleSheet = "font-weight: bold;"
        self._rows_when_suggesting = [
            self.choice("Reachable", "next_point.reachable", self._regions, "Where the pointer can touch."),
            self.choice("Target", "next_point.target", self._regions, "The part whose shape matters."),
            self.number("Tolerance", "next_point.tolerance_mm", "Of the target's expected mean error.", unset="None"),
            self.row("", qt.QPushButton("Show the plot")),
        ]
        self.connect(self._rows_when_suggesting[-1], "clicked()", self._show_plot)
        more = self.fold("Weight")
        self._weight = more.row("Weight of the next point", qt.QDoubleSpinBox(), "Divides the point's variance.")
        self._weight.singleStep, self._weight.value = 0.25, 1.0

    def _regions(self) -> Choices:
        regions = self.logic.model.description.regions if self.logic.model else {}
        return {"The whole surface": None, **{name: name for name in regions}}

    def refresh(self) -> None:
        pointer, next_point, model = self.logic.pointer, self.logic.next_point, self.logic.model
        names = list(model.description.landmarks) if model else []
        offer(self._landmark, names, min(max(self._landmark.currentIndex, 0), len(names) - 1))
        for button in self._touching:
            button.enabled = pointer.tip is not None
        self._sweep.enabled = pointer.tip is not None and self.logic.posterior is not None
        self._sweep.text = "Stop sweep" if pointer.sweeping else "Start sweep"
        self._undo.enabled = self.logic.evidence.points is not None
        for row in self._rows_when_suggesting:
            self.show_row(row, next_point.active)
        self._rows_when_suggesting[-1].enabled = next_point.suggestion is not None
        waiting = "Give three landmarks first." if next_point.active and self.logic.posterior is None else ""
        self.say(self._advice, next_point.suggestion.advice if next_point.suggestion else waiting)

    def _touch_landmark(self) -> None:
        self.logic.pointer.touch_landmark(self._landmark.currentText)
        placed = points_of(self.logic.evidence.landmarks).names
        names = list(self.logic.need_model().description.landmarks)
        later = [index for index in range(self._landmark.currentIndex, len(names)) if names[index] not in placed]
        if later:
            self._landmark.currentIndex = later[0]

    def _touch(self) -> None:
        self.logic.pointer.touch(self._weight.value)

    def _toggle_sweep(self) -> None:
        pointer = self.logic.pointer
        (pointer.stop_sweep if pointer.sweeping else pointer.start_sweep)()

    def _show_plot(self) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(self.logic.next_point.chart)
