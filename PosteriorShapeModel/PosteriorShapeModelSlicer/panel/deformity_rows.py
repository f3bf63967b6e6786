"""The rows of a plan whose bone is bent, twisted or short."""

from __future__ import annotations

from ..i18n import tr as _
from .form import Action
from .section import Task


def add_deformity_rows(task: Task) -> None:
    """They are hidden for any other plan."""
    part = task.logic.deformity
    kinds = {_("Closing: take bone out"): "closing", _("Opening: put a graft in"): "opening"}
    wedge = task.choice(_("Wedge"), "deformity.wedge", kinds, _("A closing wedge shortens the bone a little."))
    tip = _("Put the part that moves under the transform 'Correction'.")
    corrected = task.check_box(_("Show it corrected"), "deformity.corrected", tip)
    look = task.buttons(Action(_("Show the cut"), _("Look at the two parts, square to the bend."), part.looking))

    def follow() -> None:
        task.show_row(wedge, part.wedge in kinds.values())
        task.show_row(corrected, part.wedge)
        task.show_row(look, part.wedge)

    task.on_refresh(follow)
