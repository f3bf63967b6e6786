"""Rows that completing and planning share: what is not native bone, and the solids for printing."""

from __future__ import annotations

from collections.abc import Callable

from ..i18n import tr as _
from ..logic import Logic
from .form import Action, Form


def add_exclusion(form: Form) -> None:
    exclusion = form.logic.exclusion
    ways = {_("Find it"): ["search"], _("Inside a curve"): ["curve"], _("A segment or model"): ["segment"]}
    tip = _("A worn socket and a large growth are found unasked. Mark a tumour, cement or metal to be sure.")
    form.choice(_("Not native bone"), "exclusion.marked_by", ways, tip)
    draw = Action(_("Outline"), _("Click round it on the patient's surface."), exclusion.draw_curve, "naming")
    curve = form.markups_selector(_("Its curve"), "exclusion.curve", _("A closed curve on the surface."), draw)
    shown = {"curve": curve}

    def follow() -> None:
        for kind, row in shown.items():
            form.show_row(row, exclusion.marked_by == [kind])

    form.on_refresh(follow)  # before the selector's own follower, which hides its row of segments with it
    shown["segment"] = form.surface_selector(
        _("It lies in"), "exclusion.segment", _("It must touch the bone's surface.")
    )


def add_printing(form: Form) -> None:
    form.number(_("Clearance"), "solids.clearance_mm", _("The gap between the solid to add and the bone."), most=10.0)
    tip = _("No part of a solid is thinner.")
    form.number(_("Least thickness"), "solids.least_thickness_mm", tip, most=10.0, unset=_("Usual (1 mm)"))


def solids_action(logic: Logic, enabled: Callable[[], object] = lambda: True) -> Action:
    tip = _("Add closed segments of what to add and what to remove, for printing.")
    return Action(_("Solids"), tip, logic.solids.adding, "add", enabled)
