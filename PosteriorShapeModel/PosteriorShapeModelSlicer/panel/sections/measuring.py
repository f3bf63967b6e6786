"""The measurements with their intervals, and adding to them."""

from __future__ import annotations

from html import escape

import qt

from PosteriorShapeModelLib.measuring.measurements import Measurement
from PosteriorShapeModelLib.measuring.operations import USAGE
from PosteriorShapeModelLib.measuring.questions import Answers

from ...i18n import tr as _
from ...job import Steps
from ..dialogs import ask_open
from ..form import Action, Choices, Form, offer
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
    purpose = _("Lengths and angles of the result, with their intervals.")

    def build(self) -> None:
        measuring, tip = self.logic.measuring, _("Point at a name for its definition. The scene has this table too.")
        self._waiting = self.text()
        self._table = self.table((_("Measurement"), _("Value"), _("95 % interval")), tip)
        self._plan_table = self.table((_("Measurement"), _("Before"), _("After")), tip)
        self.choice(_("Draw"), "measuring.drawn", self._drawable, _("As markups, which follow the result."))
        self._meaning = self.text()
        self._kind = self.combo_box(_("Measure"), _("Between the model's landmarks, or of one of its regions."))
        self._kind.addItems(list(_KINDS))
        self.connect(self._kind, "activated(int)", self.refresh)
        self._names = [self.combo_box(f"Name {number}", _("A name that the model holds.")) for number in range(1, 5)]
        self.buttons(
            Action(
                _("Add measurement"), _("It follows the result."), self._request, "add", lambda: self._names[0].count
            ),
            Action(_("Remove all"), _("Of those added here."), measuring.clear, "reset", lambda: measuring.requests),
            Action(
                _("Landmarks"),
                _("Add all the model's landmarks on this patient to the scene, as a point list."),
                measuring.adding_landmarks,
                "points",
                lambda: self.logic.posterior and self.logic.posterior.description.landmarks,
            ),
        )
        self._build_formulas(self.fold(_("Formulas"), _("Measurements that the model carries, and your own.")))

    def _build_formulas(self, fold: Form) -> None:
        measuring = self.logic.measuring
        self._carried = fold.combo_box(_("Carried"), _("Choose one to see its formula, change it or remove it."))
        self._name = fold.row(_("Called"), qt.QLineEdit(), _("A name that the model carries is replaced."))
        self._formula = fold.row(_("Formula"), qt.QLineEdit(), "<br>".join(USAGE.values()))
        self._formula.placeholderText = "distance(centre(head), medial condyle)"
        fold.connect(self._carried, "activated(int)", self._show_formula)
        fold.buttons(
            Action(_("Store formula"), _("On the model. To keep it in a file, press Save."), self._define, "add"),
            Action(
                _("From a file…"),
                _("Store all the formulas of a TOML file."),
                lambda: measuring.defining(ask_open(_("Open measurements"), "TOML (*.toml)")),
                "open",
            ),
            Action(
                _("Remove formula"),
                _("The one that is chosen above."),
                lambda: measuring.undefining(self._carried.currentText),
                enabled=lambda: self._carried.currentIndex >= 0,
            ),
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
        carried, chosen = list(model.description.measurements if model else ()), self._carried.currentText
        offer(self._carried, carried, carried.index(chosen) if chosen in carried else -1)
        measuring = self.logic.measuring
        waits = (measuring.requests or carried) and self.logic.posterior is None
        self.say(self._waiting, _("The values appear once something is known of the patient.") if waits else "")
        self._fill_tables(measuring.answers)
        drawn = [each for each in measuring.answers.measurements if [each.name] == measuring.drawn]
        self.say(self._meaning, _explained(drawn[0]) if drawn else "")

    def _fill_tables(self, answers: Answers) -> None:
        planned = [(each.name, _whole(each), _whole(answers.after.get(each.name))) for each in answers.measurements]
        rows = [
            (name, f"{value:.1f} {unit}".strip(), "" if low is None or high is None else _span(low, high))
            for name, value, low, high, unit in (answers.estimate_rows if answers.after else answers.rows)
        ]
        self.fill(self._table, rows)
        self.fill(self._plan_table, planned if answers.after else [])
        for row, each in enumerate(answers.measurements):
            item = (self._plan_table if answers.after else self._table).item(row, 0)
            item.setToolTip(f"<b>{escape(each.name)}</b><br>{escape(_explained(each))}")

    def _drawable(self) -> Choices:
        names = [each.name for each in self.logic.measuring.answers.measurements if each.drawing]
        return {_("None"): [], **({_("All"): names} if names[1:] else {}), **{name: [name] for name in names}}

    def _request(self) -> None:
        kind, labels = _KINDS[self._kind.currentText]
        self.logic.measuring.add(kind, *(box.currentText for box in self._names[: len(labels)]))

    def _show_formula(self) -> None:
        self._name.text = name = self._carried.currentText
        self._formula.text = self.logic.need_model().description.measurements[name]["formula"]

    def _define(self) -> Steps[None]:
        """A formula that stays the same keeps its words."""
        name, formula = self._name.text.strip(), self._formula.text
        earlier = self.logic.need_model().description.measurements.get(name, {})
        yield from self.logic.measuring.defining({name: earlier if earlier.get("formula") == formula else formula})


def _span(low: float, high: float) -> str:
    return _("{low:z.1f} to {high:z.1f}").format(low=low, high=high)


def _whole(measurement: Measurement | None) -> str:
    """With the interval's longer arm."""
    if measurement is None:
        return ""
    arm = max(measurement.high - measurement.value, measurement.value - measurement.low)
    return f"{measurement.value:.1f} ± {arm:.1f} {measurement.unit}"


def _explained(measurement: Measurement) -> str:
    parts = [measurement.meaning, measurement.source]
    if measurement.training_range:
        usual = _span(*measurement.training_range)
        parts.append(_("Training bones: {range} {unit}.").format(range=usual, unit=measurement.unit))
    return " ".join(filter(None, parts))
