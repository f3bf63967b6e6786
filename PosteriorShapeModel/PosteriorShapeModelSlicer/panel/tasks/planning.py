"""The healthy shape of a diseased region."""

from __future__ import annotations

from html import escape

import qt

from ...i18n import tr as _
from ...job import Steps
from ...logic import Logic
from ..defect_rows import add_exclusion, add_printing, solids_action
from ..deformity_rows import add_deformity_rows
from ..dialogs import confirm, show_chart
from ..form import Action, Choices, offer
from ..patient_rows import add_options
from ..section import Task
from .fragment import add_surface, clear_action


class PlanningTask(Task):
    title = _("Plan a healthy shape")
    purpose = _(
        "Whether a bone is crooked or a region abnormal, and what to do. A research tool, not a medical device."
    )
    icon = "planning"

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return bool(logic.planning.summary)

    def build(self) -> None:
        planning = self.logic.planning
        add_surface(self)
        self.choice(_("Region"), "planning.marked_by", self._regions, _("What is to be predicted from the rest."))
        draw = Action(_("Draw"), _("Click round the region on the patient's surface."), planning.draw_curve, "naming")
        self._curve = self.markups_selector(_("Curve"), "planning.curve", _("A closed curve on the surface."), draw)
        self._segment = self.surface_selector(
            _("Marked by"), "planning.segment", _("It must touch the bone's surface.")
        )
        add_exclusion(self)
        self.main_button(
            Action(_("Plan"), self.purpose, planning.planning, enabled=lambda: self.logic.fragment.surface)
        )
        self._answers = self.text()
        self._answers.textFormat = qt.Qt.RichText
        add_deformity_rows(self)
        planned = _("Add a model of the patient's surface with the healthy shape in the region.")
        self._after = self.buttons(
            Action(_("Go there"), _("Show the most unusual place."), planning.jumping_to_finding),
            Action(_("Histograms"), _("Plot the distances of both parts."), lambda: show_chart(planning.histograms)),
            Action(_("Planned surface"), planned, planning.adding_planned_surface, "add"),
            solids_action(self.logic),
        )
        self._options = more = add_options(self, point_lists=True)
        add_printing(more)
        outlines = _("The healthy shapes that are likely (blue) and far-fetched (violet).")
        more.check_box(_("Five modes at ± 3 and ± 9 SD in the slices"), "planning.mode_outlines", outlines)
        more.node_selector(_("Image for the report"), "planning.image", _("The patient's CT or MRI."))
        self._crop = more.combo_box(_("Crop the model to"), _("Optional: a whole model serves a part as well."))
        more.connect(self._crop, "activated(int)", self._cropping)
        more.buttons(clear_action(self.logic))

    def _regions(self) -> Choices:
        stored = {_("The model's '{name}'").format(name=name): ["model", name] for name in self._region_names()}
        return {
            _("Find it"): ["search"],
            **stored,
            _("Inside a curve"): ["curve"],
            _("A segment or model"): ["segment"],
        }

    def _region_names(self) -> list[str]:
        return list(self.logic.model.regions) if self.logic.model else []

    def refresh(self) -> None:
        planning = self.logic.planning
        self.show_row(self._curve, planning.marked_by == ["curve"])
        self.show_row(self._segment, planning.marked_by == ["segment"])
        answers = [f"<b>{question}</b> {escape(answer, quote=False)}" for question, answer in planning.answers.items()]
        self.say(self._answers, "<br>".join(answers or [_("This is a research tool, not a medical device.")]))
        self.show_row(self._after, answers)
        offer(self._crop, self._region_names(), -1)
        self._options.show_row(self._crop, self._region_names())

    def _cropping(self) -> Steps[None]:
        name, self._crop.currentIndex = self._crop.currentText, -1
        confirm(_("Go on with '{name}' alone? Open the model's file again to have all of it back.").format(name=name))
        return self.logic.planning.cropping_model(name)
