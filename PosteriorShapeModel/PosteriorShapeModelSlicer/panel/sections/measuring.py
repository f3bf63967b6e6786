"""Distances, angles and spheres with their intervals."""

from __future__ import annotations

from ...i18n import tr as _
from ..form import Action, offer
from ..section import Section

_KINDS = {
    _("Distance"): ("distance", (_("From"), _("To"))),
    _("Angle at a landmark"): ("angle", (_("From"), _("At"), _("To"))),
    _("Angle between two lines"): (
        "angle",
        (_("First line from"), _("First line to"), _("Second line from"), _("Second line to")),
    ),
    _("Sphere"): ("sphere", (_("Region"),)),
}


class MeasuringSection(Section):
    title = _("Measurements")
    purpose = _("Distances, angles and spheres of the result, with their intervals.")

    def build(self) -> None:
        measuring = self.logic.measuring
        self._kind = self.combo_box(_("Measure"), _("Between the model's landmarks, or of one of its regions."))
        self._kind.addItems(list(_KINDS))
        self.connect(self._kind, "activated(int)", self.refresh)
        self._names = [self.combo_box(f"Name {number}", _("A name that the model holds.")) for number in range(1, 5)]
        self.buttons(
            Action(
                _("Add measurement"), _("It follows the result."), self._request, "add", lambda: self._names[0].count
            ),
            Action(_("Remove all"), _("Of the measurements."), measuring.clear, "reset", lambda: measuring.requests),
        )
        self._waiting = self.text()
        self._table = self.table(
            (_("Measurement"), _("Value"), _("95 % interval")), _("The scene has it as a table too.")
        )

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
        waits = measuring.requests and self.logic.posterior is None
        self.say(self._waiting, _("The values appear once something is known of the patient.") if waits else "")
        rows = [
            (
                name,
                f"{value:.1f} {unit}".strip(),
                "" if low is None else _("{low:.1f} to {high:.1f}").format(low=low, high=high),
            )
            for name, value, low, high, unit in measuring.answers.rows
        ]
        self.fill(self._table, rows)

    def _request(self) -> None:
        kind, labels = _KINDS[self._kind.currentText]
        self.logic.measuring.add(kind, *(box.currentText for box in self._names[: len(labels)]))
