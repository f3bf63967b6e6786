"""Distances, angles and spheres with their intervals."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ..form import offer
from ..section import Section

_KINDS = {
    "Distance": ("distance", ("From", "To")),
    "Angle at a landmark": ("angle", ("From", "At", "To")),
    "Angle between two lines": ("angle", ("First line from", "First line to", "Second line from", "Second line to")),
    "Sphere": ("sphere", ("Region",)),
}


class MeasuringSection(Section):
    title = _("Measurements")

    def build(self) -> None:
        self._kind = self.row("Measure", qt.QComboBox())
        self._kind.addItems(list(_KINDS))
        self.connect(self._kind, "activated(int)", self.refresh)
        self._names = [self.row(f"Name {number}", qt.QComboBox()) for number in range(1, 5)]
        for box in self._names:
            box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self._add, self._clear = self.buttons({"Add measurement": self._request, "Clear": self.logic.measuring.clear})
        self._waiting = self.text()
        self._table = self.table(("Value", "95 % interval", "Measurement"))

    def refresh(self) -> None:
        (kind, labels), model = _KINDS[self._kind.currentText], self.logic.model
        names = list((model.description.regions if kind == "sphere" else model.description.landmarks) if model else ())
        for number, box in enumerate(self._names):
            kept = names.index(box.currentText) if box.currentText in names else min(number, len(names) - 1)
            offer(box, names, kept)
            self.show_row(box, number < len(labels))
            if number < len(labels):
                self.relabel(box, labels[number])
        measuring = self.logic.measuring
        self._add.enabled, self._clear.enabled = bool(names), bool(measuring.requests)
        waits = measuring.requests and self.logic.posterior is None
        self.say(self._waiting, "The values appear once something is known of the patient." if waits else "")
        rows = [
            (f"{value:.1f} {unit}".strip(), "" if low is None else f"{low:.1f} to {high:.1f}", name)
            for name, value, low, high, unit in measuring.answers.rows
        ]
        self.fill(self._table, rows)

    def _request(self) -> None:
        kind, labels = _KINDS[self._kind.currentText]
        self.logic.measuring.add(kind, *(box.currentText for box in self._names[: len(labels)]))
