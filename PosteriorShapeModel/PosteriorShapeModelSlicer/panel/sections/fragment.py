"""Completing a surface, and planning a region of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import qt
import slicer

from PosteriorShapeModelLib.model.shape_model import Posterior

from ...i18n import tr as _
from ...nodes.frame import Node
from ...nodes.views import stop_placing
from ..dialogs import confirm, waiting
from ..form import Choices, offer
from ..section import Section

if TYPE_CHECKING:
    from PosteriorShapeModelLib.fragments.completion import Completion


class FragmentSection(Section):
    title = _("Surface: complete or plan")

    def build(self) -> None:
        fragment, planning = self.logic.fragment, self.logic.planning
        self.surface_selector("Patient's surface", "fragment.surface", "The bone or any part of it, in any pose.")
        self._complete, self._clear = self.buttons({"Complete": self._slow(fragment.complete), "Clear": fragment.clear})
        self._found = self.text()
        made = {"Repaired surface": fragment.add_repaired, "Missing piece": fragment.add_missing_piece}
        self._made = self.buttons({text: self._adding(make) for text, make in made.items()}, "Add")

        self._plan = form = self.fold("Healthy shape of a region")
        form.choice("Region", "planning.marked_by", self._regions, "What is to be predicted from the rest.")
        self._curve = form.node_selector("Curve", "planning.curve", "A closed curve on the patient's surface.")
        self._draw = form.row("", qt.QPushButton("Draw a curve"))
        form.connect(self._draw, "clicked()", planning.draw_curve)
        self._segment = form.surface_selector("Marked by", "planning.segment", "It must touch the bone's surface.")
        (self._run,) = form.buttons({"Plan": self._slow(self._planned)})
        self._answers = [form.text(question) for question in ("Abnormal", "To do", "How sure")]
        actions = {"Go there": planning.jump_to_finding, "Histograms": self._show_histograms}
        self._after = form.buttons({**actions, "Add planned surface": self._adding(planning.add_planned_surface)})
        form.check_box("Five modes at ± 3 and ± 9 SD in the slices", "planning.mode_outlines")
        form.node_selector("Image for the report", "planning.image", "The patient's CT or MRI.")
        self._crop = form.row("Crop the model to", qt.QComboBox(), "Optional: a whole model serves a part as well.")
        form.connect(self._crop, "activated(int)", self._cropped)
        form.say(form.text(warning=True), "This is a research tool, not a medical device.")
        self._done = self.text()

    def _regions(self) -> Choices:
        stored = {f"The model's '{name}'": ["model", name] for name in self._region_names()}
        return {"Find it": ["search"], **stored, "Inside a curve": ["curve"], "A segment or model": ["segment"]}

    def _region_names(self) -> list[str]:
        return list(self.logic.model.regions) if self.logic.model else []

    def refresh(self) -> None:
        fragment, planning, form = self.logic.fragment, self.logic.planning, self._plan
        self._complete.enabled = self._run.enabled = fragment.surface is not None
        self._clear.enabled = isinstance(self.logic.model, Posterior)
        completion, answers = fragment.completion, list(planning.answers.values())
        self.say(self._found, _found(completion) if completion else "")
        for button in self._made:
            button.enabled = fragment.surface is not None and not answers
        for widget, kind in ((self._curve, "curve"), (self._draw, "curve"), (self._segment, "segment")):
            form.show_row(widget, planning.marked_by == [kind])
        for label, text in zip(self._answers, answers or [""] * 3, strict=True):
            form.say(label, text)
        for button in self._after:
            button.enabled = bool(answers)
        offer(self._crop, self._region_names(), -1)
        form.show_row(self._crop, self._region_names())
        self.say(self._done, self._done.text if self.logic.posterior else "")

    def _slow(self, work: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            self._done.text = ""
            with waiting():
                work()

        return run

    def _adding(self, make: Callable[[], Node]) -> Callable[[], None]:
        return self._slow(lambda: setattr(self._done, "text", f"Added '{make().GetName()}' to the scene."))

    def _planned(self) -> None:
        stop_placing(self.logic.planning.curve)
        self.logic.planning.plan()

    def _show_histograms(self) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(self.logic.planning.histograms)

    def _cropped(self) -> None:
        name = self._crop.currentText
        self._crop.currentIndex = -1
        confirm(f"Go on with '{name}' alone? Open the model's file again to have all of it back.")
        self.logic.planning.crop_model(name)


def _found(completion: Completion) -> str:
    left_out = f" {completion.left_out:.0%} of the surface was left out as cut faces, inner walls or loose pieces."
    return f"{completion.given_share:.0%} of the shape was given." + left_out * (completion.left_out >= 0.005)
