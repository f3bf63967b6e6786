"""Completing a bone from landmarks and surface points."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ..dialogs import confirm
from ..form import Action
from ..landmark_picture import landmark_picture
from ..patient_rows import add_options, add_point_lists, add_side
from ..section import Task


class PointsTask(Task):
    title = _("Complete from points")
    purpose = _("The whole bone from a few landmarks or surface points. It follows as you drag them.")
    icon = "points"

    def build(self) -> None:
        guide = self.logic.guide
        add_point_lists(self)
        add_side(self)
        self.main_button(
            Action(
                lambda: _("Stop placing") if guide.active else _("Place landmarks"),
                _("Asks for each missing landmark in turn, and shows where it lies."),
                self._toggle_guide,
            )
        )
        self._next, self._picture = self.text(bold=True), self.row("", qt.QLabel())
        self._picture.alignment = qt.Qt.AlignCenter
        self._skip = self.buttons(
            Action(_("Skip this landmark"), _("If you cannot find it on the patient."), guide.skip)
        )
        add_options(self, point_lists=False)

    def refresh(self) -> None:
        guide, model = self.logic.guide, self.logic.model
        name = guide.next_name if guide.active else None
        self.say(self._next, _("Click in a view: {name}").format(name=name) if name else "")
        self.show_row(self._skip, name)
        picture = ""
        if model and name and name in model.description.landmarks:
            other = self.logic.fitting.mirror if self.logic.posterior is None else self.logic.posterior.mirrored
            prior = getattr(model, "prior", model)
            picture = guide.remember(
                "picture", (prior, name, other), lambda: landmark_picture(prior, name, bool(other))
            )
        if picture != self._picture.text:
            self._picture.text = picture
        self.show_row(self._picture, picture)

    def _toggle_guide(self) -> None:
        guide, node = self.logic.guide, self.logic.evidence.landmarks
        if guide.active:
            guide.stop()
            return
        if guide.is_complete and node is not self.logic.models.example_landmarks:
            asked = _("'{name}' has every landmark. Place them anew in another list? This one is kept, and hidden.")
            confirm(asked.format(name=node.GetName()))
        guide.start()
