"""Putting a broken bone back together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import ctk

from PosteriorShapeModelLib.errors import InputError

from ...i18n import tr as _
from ...logic import Logic
from ...nodes.reading import SurfaceSource
from ..defect_rows import add_printing
from ..form import Action, offer
from ..patient_rows import add_options, add_side
from ..section import Task
from .fragment import clear_action

_HOLDS = {
    "stays": _("stays"),
    "faces": _("its faces"),
    "shape": _("the shape"),
    "hand": _("hand"),
    "none": _("not placed"),
}


class ReductionTask(Task):
    title = _("Reduce a fracture")
    purpose = _("Where the pieces of a broken bone belong, and how each has moved.")
    icon = "reduction"

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return bool(logic.reduction.pieces)

    def build(self) -> None:
        reduction = self.logic.reduction
        tip = _("A model, or a segmentation with a visible segment for each piece. Choose again to add more.")
        self.node_selector(_("Add pieces"), "reduction.chosen", tip)
        self._given = self.table([_("Pieces; the first stays")], _("One surface alone is split into its islands."))
        self._ordering = self.buttons(
            Action(_("Let this one stay"), _("Make the selected piece the first."), self._put_first),
            Action(_("Remove"), _("Take the selected piece off the list."), self._remove),
        )
        add_side(self)
        tip = _("Faces that fit are then joined, even where the shape would leave a gap.")
        self.check_box(_("No bone was lost"), "reduction.no_bone_lost", tip)
        tip = _("Find where each piece belongs. Pieces that were fixed by hand are let go.")
        self.main_button(
            Action(_("Reduce"), tip, reduction.reducing, enabled=lambda: reduction.sources or reduction.pieces)
        )

        self._slider = slider = ctk.ctkSliderWidget()
        slider.decimals, slider.singleStep, slider.pageStep, slider.maximum, slider.suffix = 0, 1, 25, 100, " %"
        self.row(_("Reduced"), slider, _("From the pieces as they were found, to where they belong."))
        self.connect(slider, "valueChanged(double)", lambda: setattr(reduction, "fraction", slider.value / 100))
        self._placed = self.table(
            [_("Piece"), _("Placed by"), _("Within")], _("The true place lies within this, in 95 cases of 100.")
        )
        self._piece = self.combo_box(_("Piece"), _("The one that is described, and that the buttons act on."))
        self.connect(self._piece, "activated(int)", self.panel.schedule_refresh)
        self._moved = self.text()
        self._by_hand = self.buttons(
            Action(
                _("Move by hand"), _("Show handles to drag and turn it."), lambda: reduction.move_by_hand(self._number)
            ),
            Action(
                _("Fix here"), _("Keep it where it is now; the rest follow."), lambda: reduction.fixing(self._number)
            ),
            Action(
                _("Let go"),
                _("It finds its own place again."),
                lambda: reduction.releasing(self._number),
                enabled=self._is_fixed,
            ),
        )
        tip = _("Add a closed model of the bone that was lost, for a graft or a print.")
        self._after = self.buttons(
            Action(_("Show pieces"), _("In place of the completed shape."), reduction.show_pieces),
            Action(_("Missing piece"), tip, reduction.adding_missing_piece, "add"),
            clear_action(self.logic),
        )
        options = add_options(self, point_lists=True)
        tip = _("For a segment that holds several pieces which do not touch.")
        options.check_box(_("Every island is a piece"), "reduction.islands", tip)
        add_printing(options)

    @property
    def _number(self) -> int:
        """The list leaves out the first piece."""
        return max(self._piece.currentIndex, 0) + 1

    def _is_fixed(self) -> bool:
        pieces = self.logic.reduction.pieces
        return self._number < len(pieces) and pieces[self._number]["held_by"] == "hand"

    def _selected(self) -> SurfaceSource:
        sources, row = self.logic.reduction.sources, self._given.currentRow()
        if not 0 <= row < len(sources):
            raise InputError(_("select a piece in the list first."))
        return sources[row]

    def _put_first(self) -> None:
        self.logic.reduction.sources = [self._selected(), *self.logic.reduction.sources]

    def _remove(self) -> None:
        selected = self._selected()
        self.logic.reduction.sources = [source for source in self.logic.reduction.sources if source != selected]

    def refresh(self) -> None:
        reduction = self.logic.reduction
        sources, pieces = reduction.sources, reduction.pieces
        self.fill(self._given, [[_name_of(source)] for source in sources])
        self.show_row(self._ordering, sources)
        left = [number for number, own in enumerate(pieces) if not own["placed"]]
        self.fill(self._placed, [[own["name"], _HOLDS[own["held_by"]], _within(own)] for own in pieces], left)
        offer(self._piece, [own["name"] for own in pieces[1:]], min(self._number, len(pieces) - 1) - 1)
        self._slider.value = 100 * reduction.fraction
        self.say(self._moved, _displacement(pieces[self._number]) if pieces else "")
        for row in (self._slider, self._piece, self._by_hand, self._after):
            self.show_row(row, pieces)


def _name_of(source: SurfaceSource) -> str:
    try:
        return source.name
    except InputError:
        return _("{name}: a segment that was deleted").format(name=source.node.GetName())


def _within(piece: Mapping[str, Any]) -> str:
    is_told = piece["displacement"] and piece["held_by"] != "hand"
    return f"{piece['within_mm']:.1f} mm, {piece['within_deg']:.1f}°" if is_told else ""


def _displacement(piece: Mapping[str, Any]) -> str:
    from PosteriorShapeModelLib.fragments.malalignment import malalignment_phrases

    if piece["displacement"] is None:
        return "" if piece["placed"] else _("It was left where it was found.")
    return _("As found, it was") + "".join(
        f"\n• {each}" for each in malalignment_phrases(piece["displacement"]).values()
    )
