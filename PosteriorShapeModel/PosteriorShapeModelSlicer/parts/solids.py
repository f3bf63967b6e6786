"""The solids to add and to remove, of a completed surface or of a plan."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.report.beneath import sunk_beneath

from ..calculations import solids_from
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.frame import Node
from ..nodes.segments import add_solids
from ..nodes.writing import put_surface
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
        result: Any = (yield from planning.in_full()) if planning.summary else (yield from fragment.in_full())
        if not (solids := (yield partial(solids_from, result, printing))):
            raise InputError(_("there is nothing to add or to remove, or nothing as thick as the least thickness."))
        node, bone, stage = add_solids(self.logic.scene, solids), fragment.surface, self.logic.stage
        to_remove = solids.get("To remove")
        if to_remove or (bone and bone not in stage.surfaces()):  # a segment may have no surface in 3D
            scanned = result.scanned if planning.summary else result.scan.surface
            if to_remove:
                scanned = yield partial(sunk_beneath, scanned, to_remove)
            yield None
            bone = self.output("bone", "vtkMRMLModelNode", "Patient's bone, for display", _style_bone)
            put_surface(bone, scanned)
        stage.bring_forward(node, bone)
        return node


def _style_bone(node: Node) -> None:
    display.style_surface(node, display.BONE)
    node.GetDisplayNode().SetVisibility2D(False)
