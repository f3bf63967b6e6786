"""Naming landmarks and regions on the model."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ...job import Steps
from ..form import Action, Choices, offer
from ..section import Task


class NamingTask(Task):
    title = _("Name landmarks and regions")
    purpose = _("Mark places on the model, for points, measurements and plans to refer to.")
    icon = "naming"

    def build(self) -> None:
        naming = self.logic.naming
        self.buttons(
            Action(_("Click a point"), _("Then click on the shape."), lambda: naming.draw("point"), "points"),
            Action(
                _("Draw a curve"),
                _("It marks its smaller side. A right click ends it."),
                lambda: naming.draw("curve"),
                "naming",
            ),
            Action(
                _("Discard"), _("Drop what you have just marked."), naming.discard_draft, "reset", lambda: naming.draft
            ),
        )
        self.name_field = self.row(_("Name"), qt.QLineEdit(), _("Of the landmark or region that you have just marked."))
        store = _("The scene keeps it. To keep it in the model's file, press Save.")
        self.main_button(Action(_("Store in model"), store, self._store, enabled=lambda: naming.draft))
        self.check_box(_("Show the model's landmarks"), "naming.visible", _("On the shape that is shown."))
        self.choice(_("Show region"), "naming.region", self._regions, _("It takes the place of the result's colours."))
        more = self.fold(_("Remove a name"), _("From the model in the scene; its file stays as it is."))
        self._named = more.combo_box(_("Stored"), _("The model's landmarks and regions."))
        more.buttons(
            Action(
                _("Remove from model"),
                _("The landmark or region that is chosen above."),
                lambda: naming.removing(self._named.currentText),
                enabled=lambda: self._named.count,
            )
        )

    def _regions(self) -> Choices:
        return {_("None"): None, **{name: name for name in (self.logic.model.regions if self.logic.model else ())}}

    def refresh(self) -> None:
        model = self.logic.model
        names = [*model.description.landmarks, *model.regions] if model else []
        offer(self._named, names, min(max(self._named.currentIndex, 0), len(names) - 1))

    def _store(self) -> Steps[None]:
        yield from self.logic.naming.storing_draft(self.name_field.text)
        self.name_field.text = ""
