"""What is known of the patient. Every task that fits the model shows these rows, since all of it counts in each."""

from __future__ import annotations

from functools import partial

import qt

from PosteriorShapeModelLib.gaussian.variables import Variable

from ..i18n import tr as _
from .form import Action, Choices, Form, Widget, offer


def add_point_lists(form: Form) -> None:
    form.markups_selector(_("Landmarks"), "evidence.landmarks", _("Points that are named as the model's landmarks."))
    form.markups_selector(
        _("Surface points"),
        "evidence.points",
        _("Points anywhere on the bone; their names do not count."),
        Action(_("Place"), _("Start a new list of surface points."), form.logic.evidence.place_points, "points"),
    )


def add_side(form: Form) -> None:
    def sides() -> Choices:
        model, chosen = form.logic.model, form.logic.evidence.side
        own = getattr(model, "prior", model).description.side if model else None
        if own is None:
            return {_("From the evidence"): None, _("As the model"): "same", _("Mirrored"): "other"}
        words = {"left": _("Left"), "right": _("Right")}
        relative = {name: "same" if name == own else "other" for name in words}
        named = {words[name]: chosen if chosen == also else name for name, also in relative.items()}
        return {_("From the evidence"): None, **named}

    form.choice(_("Side"), "evidence.side", sides, _("State it if you know it: a few points often fit both sides."))
    tip = _("The same bone of the patient's other side, or a part of it, as it was scanned. Do not mirror it.")
    form.surface_selector(_("Other side"), "other_side.surface", tip)


def add_options(task: Form, *, point_lists: bool) -> Form:
    """A fold, whose title names the evidence that it hides."""
    form, evidence = (
        task.fold(_("Options"), _("What else is known of the patient, and how precisely.")),
        task.logic.evidence,
    )
    if point_lists:
        add_point_lists(form)
    sd = _("The standard deviation of each coordinate of a click.")
    form.number(_("Landmarks, SD"), "evidence.landmark_sd", sd, unset=_("Suited to the model"))
    sd = _("The standard deviation of a point across the surface.")
    form.number(_("Surface points, SD"), "evidence.point_sd", sd, unset=_("Estimated"))
    form.check_box(_("Classic posterior (not calibrated)"), "evidence.classic", _("The published method, to compare."))
    form.on_refresh(_VariableRows(form).follow)

    def entitle() -> None:
        nodes = filter(None, (evidence.landmarks, evidence.points) if point_lists else ())
        given = ", ".join([*(node.GetName() for node in nodes), *task.logic.variables.values])[:40].replace("&", "&&")
        form.box.title = _("Options (in use: {given})").format(given=given) if given else _("Options")

    task.on_refresh(entitle)
    return form


class _VariableRows:
    """A field for each of the model's patient variables."""

    def __init__(self, form: Form) -> None:
        self._form, self._logic = form, form.logic
        self._fields: dict[Variable, Widget] = {}
        self._shown: dict[Variable, str] = {}

    def follow(self) -> None:
        model = self._logic.model
        variables = model.variables.variables if model and model.variables else ()
        for variable in variables:
            if variable not in self._fields:
                self._fields[variable] = self._field_for(variable)
        for variable, field in self._fields.items():
            self._form.show_row(field, variable in variables)
            value = self._logic.variables.values.get(variable.name)
            if variable.levels:
                levels = [level.casefold() for level in variable.levels]
                chosen = levels.index(str(value).casefold()) + 1 if str(value).casefold() in levels else 0
                offer(field, [_("Unknown"), *variable.levels], chosen if value is not None else 0)
            elif self._shown.get(variable) != (text := "" if value is None else str(value)):
                field.text = self._shown[variable] = text  # only on a change, or typing would be wiped out

    def _field_for(self, variable: Variable) -> Widget:
        idle = _("The training shapes showed no link to this, so it changes nothing.")
        tip, form = _("The patient's value, if you know it.") if variable.informative else idle, self._form
        field = form.row(variable.name, qt.QComboBox() if variable.levels else qt.QLineEdit(), tip)
        form.layout.labelForField(field).textFormat = qt.Qt.PlainText
        if not variable.levels:
            field.placeholderText = _("Unknown")
        form.connect(field, "activated(int)" if variable.levels else "editingFinished()", partial(self._take, variable))
        return field

    def _take(self, variable: Variable) -> None:
        field = self._fields[variable]
        if variable.levels:
            self._logic.variables.set(variable.name, (None, *variable.levels)[field.currentIndex])
            return
        # A refused value must not stay in sight as if it were in use, nor be refused again as the dialog takes focus.
        typed, field.text = field.text.strip(), self._shown.get(variable, "")
        if typed != field.text:
            self._logic.variables.set(variable.name, typed)
