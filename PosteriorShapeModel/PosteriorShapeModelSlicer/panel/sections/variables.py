"""One field for each of the model's patient variables."""

from __future__ import annotations

from functools import partial

import qt

from PosteriorShapeModelLib.gaussian.variables import Variable

from ...i18n import tr as _
from ..form import Widget, offer
from ..section import Section

_UNKNOWN = "Unknown"


class VariablesSection(Section):
    title = _("Patient variables")

    def build(self) -> None:
        self._none = self.text()
        self._fields: dict[Variable, Widget] = {}
        self._shown: dict[Variable, str] = {}

    def refresh(self) -> None:
        model = self.logic.model
        variables = model.variables.variables if model and model.variables else ()
        self.say(self._none, "" if variables else "This model was built without a table of variables.")
        for variable in variables:
            if variable not in self._fields:
                self._fields[variable] = self._field_for(variable)
        for variable, field in self._fields.items():
            self.show_row(field, variable in variables)
            value = self.logic.variables.values.get(variable.name)
            if variable.levels:
                levels = [level.casefold() for level in variable.levels]
                chosen = levels.index(str(value).casefold()) + 1 if str(value).casefold() in levels else 0
                offer(field, [_UNKNOWN, *variable.levels], chosen if value is not None else 0)
            elif self._shown.get(variable) != (text := "" if value is None else str(value)):
                field.text = self._shown[variable] = text  # only on a change, or typing would be wiped out

    def _field_for(self, variable: Variable) -> Widget:
        tip = "" if variable.informative else "The training shapes showed no link to this, so it changes nothing."
        field = self.row(variable.name, qt.QComboBox() if variable.levels else qt.QLineEdit(), tip)
        self.layout.labelForField(field).textFormat = qt.Qt.PlainText
        if not variable.levels:
            field.placeholderText = _UNKNOWN
        self.connect(field, "activated(int)" if variable.levels else "editingFinished()", partial(self._take, variable))
        return field

    def _take(self, variable: Variable) -> None:
        field = self._fields[variable]
        if variable.levels:
            self.logic.variables.set(variable.name, (None, *variable.levels)[field.currentIndex])
            return
        # A refused value must not stay in sight as if it were in use, nor be refused again as the dialog takes focus.
        typed, field.text = field.text.strip(), self._shown.get(variable, "")
        if typed != field.text:
            self.logic.variables.set(variable.name, typed)
