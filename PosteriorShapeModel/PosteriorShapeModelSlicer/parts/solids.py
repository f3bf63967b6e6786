"""The solids to add and to remove, of a completed surface or of a plan."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PosteriorShapeModelLib.errors import InputError

from ..calculations import solids_from
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes.frame import Node
from ..nodes.segments import add_solids
from ..part import Part, Setting

if TYPE_CHECKING:
    from PosteriorShapeModelLib.fragments.solids import Printing


class Solids(Part):
    """The options of `psm.Printing`."""

    clearance_mm = Setting(0.0)
    least_thickness_mm = Setting()

    @property
    def printing(self) -> Printing:
        from PosteriorShapeModelLib.fragments.solids import Printing

        return Printing(self.clearance_mm, self.least_thickness_mm)

    def add(self) -> Node:
        """A new segmentation with the closed segments "To add" and "To remove", as far as there are any."""
        return done(self.adding())

    def adding(self) -> Steps[Node]:
        fragment, planning, printing = self.logic.fragment, self.logic.planning, self.printing
        result = (yield from planning.in_full()) if planning.summary else (yield from fragment.in_full())
        if not (solids := (yield partial(solids_from, result, printing))):
            raise InputError(_("there is nothing to add or to remove, or nothing as thick as the least thickness."))
        node = add_solids(self.logic.scene, solids)
        self.logic.stage.bring_forward(node, fragment.surface)
        return node
