"""What the views show beside the result."""

from __future__ import annotations

from ...i18n import tr as _
from ...parts.modes import WIDEST_SD
from ..form import Action
from ..section import Section


class DisplaySection(Section):
    title = _("Display")
    purpose = _("What the views show beside the result.")

    def build(self) -> None:
        self.check_box(_("95 % envelope"), "result.envelope", _("The inner and the outer bound at each place."))
        self.check_box(_("Model mean, for comparison"), "result.prior", _("In the patient's pose."))
        self.check_box(_("Arrows from the most likely shape"), "modes.arrows", _("They show what the sliders move."))
        wide = _("Widen the sliders to ± {most} SD").format(most=WIDEST_SD)
        self.check_box(wide, "modes.wide", _("To see a small mode. Such shapes are far from likely."))
        self.buttons(Action(_("Centre the views"), _("On the result."), self.logic.result.centre_views))
