"""Completing a part of a bone."""

from __future__ import annotations

from PosteriorShapeModelLib.jobs.summaries import volumes_in_words
from PosteriorShapeModelLib.model.shape_model import Posterior

from ...i18n import tr as _
from ...logic import Logic
from ..defect_rows import add_exclusion, add_printing, solids_action
from ..form import Action, Form
from ..patient_rows import add_options, add_side
from ..section import Task


class FragmentTask(Task):
    title = _("Complete a surface")
    purpose = _("The whole bone from any part of it, given as a model or a segment.")
    icon = "fragment"

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return "Predicted" in logic.models.point_arrays()

    def build(self) -> None:
        fragment = self.logic.fragment
        add_surface(self)
        add_exclusion(self)
        in_place = _("As on both sides of a defect. Otherwise the intervals allow for their having moved.")
        self.check_box(_("Its pieces lie as they did in the whole bone"), "fragment.in_place", in_place)
        fit = _("Find where the surface belongs on the model, and predict the rest.")
        self.main_button(Action(_("Complete"), fit, fragment.completing, enabled=lambda: fragment.surface))
        self._found = self.text()
        repaired = _("Add a model of the patient's own surface, continued by the prediction.")
        missing = _("Add a closed model of what is missing, for a graft or a print.")
        self._after = self.buttons(
            Action(_("Repaired surface"), repaired, fragment.adding_repaired, "add", self._can_repair),
            Action(_("Missing piece"), missing, fragment.adding_missing_piece, "add", self._can_repair),
            solids_action(self.logic, self._can_repair),
            clear_action(self.logic),
        )
        add_printing(add_options(self, point_lists=True))

    def _can_repair(self) -> bool:
        return self.logic.fragment.surface is not None and not self.logic.planning.summary

    def refresh(self) -> None:
        told = []
        if completion := self.logic.fragment.completion:
            told = [_("{share:.0%} of the shape was given.").format(share=completion.given_share)]
            left_out = _("{share:.0%} of the surface was left out as cut faces, inner walls or not native bone.")
            told += [left_out.format(share=completion.left_out)] * (completion.left_out >= 0.005)
            told += volumes_in_words(completion.difference.summary)
        self.say(self._found, " ".join(told))
        self.show_row(self._after, isinstance(self.logic.model, Posterior))


def add_surface(form: Form) -> None:
    form.surface_selector(_("Patient's surface"), "fragment.surface", _("The bone or any part of it, in any pose."))
    add_side(form)


def clear_action(logic: Logic) -> Action:
    tip = _("Back to the model without the surface.")
    return Action(_("Clear"), tip, logic.fragment.clearing, "reset", lambda: isinstance(logic.model, Posterior))
