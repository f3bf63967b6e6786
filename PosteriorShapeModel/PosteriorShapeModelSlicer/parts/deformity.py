"""The cut, the wedge and the transform of a plan whose bone is bent, twisted or short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.surface import Surface

from ..calculations import with_deformity
from ..i18n import tr as _
from ..job import Steps, done
from ..nodes import display
from ..nodes.edits import sign
from ..nodes.frame import Node
from ..nodes.reading import SurfaceSource
from ..nodes.views import looking_at
from ..nodes.writing import put_motion, put_surface
from ..part import Part, Setting

if TYPE_CHECKING:
    from PosteriorShapeModelLib.deformity.deformity import Deformity
    from PosteriorShapeModelLib.jobs.outcome import Outcome

_MODEL = "vtkMRMLModelNode"
_MOVING = (0.80, 0.70, 0.92)


class Correction(Part):
    """It follows `logic.planning`.

    corrected: whether the views show the bone after the operation.
    """

    corrected = Setting(False)

    @property
    def current(self) -> Deformity | None:
        """Of the present plan, if its bone is deformed."""
        plan = self.logic.planning.current
        if not (plan and plan.deformity and plan.deformity.deformed):
            return None
        if plan.deformity.bone is not None:
            return plan.deformity
        found, bone = plan.deformity, self.bone
        return self.remember("restored", (found, bone), lambda: replace(found, bone=bone)) if bone else None

    def need_deformity(self) -> Deformity:
        if (deformity := self.current) is None:
            raise InputError(_("there is no plan of a bent, twisted or short bone."))
        return deformity

    @property
    def bone(self) -> Surface | None:
        """As it was scanned. The scene keeps it, so that it can be cut again."""
        node = self.existing_output("bone")
        return node and self.remember("bone", (node,), SurfaceSource(node).surface)

    @bone.setter
    def bone(self, bone: Surface) -> None:
        node = self.output("bone", _MODEL, "Bone as scanned", partial(display.style_surface, colour=display.BONE))
        put_surface(node, bone)
        node.SetDisplayVisibility(False)
        self._remembered["bone"] = (node,), bone

    @property
    def wedge(self) -> str | None:
        """ "closing" or "opening"; "single" if the cut needs none."""
        return deformity.values["osteotomy"]["kind"] if (deformity := self.current) else None

    @wedge.setter
    def wedge(self, kind: str | None) -> None:
        self.logic.planning.take_deformity(self.need_deformity().with_wedge(kind))

    @property
    def transform(self) -> Node | None:
        """A transform node that takes the part that moves to its place."""
        return self.existing_output("transform")

    @property
    def wedge_node(self) -> Node | None:
        return self.existing_output("wedge")

    @property
    def parts(self) -> list[Node]:
        """The model nodes of the part that stays and of the part that moves."""
        return list(filter(None, map(self.existing_output, ("stays", "moves"))))

    def look(self) -> None:
        """Show the two parts square to the plane of the bend, and centre the slices on the cut."""
        done(self.looking())

    def looking(self) -> Steps[None]:
        deformity = self.need_deformity()
        self._bring_forward(deformity)
        yield None
        facing, bone = np.array(deformity.values["plane_normal"]), deformity.osteotomy.bone
        yield from looking_at(self.logic.scene, bone, facing=facing, through=deformity.cut.point)

    def show(self) -> None:
        if (deformity := self.current) is None:
            self.remove_outputs()
            self._remembered.clear()
        else:
            self.remember("drawn", (deformity, self.corrected), lambda: self._draw(deformity))

    def _draw(self, deformity: Deformity) -> None:
        osteotomy, is_reopened = deformity.osteotomy, "drawn" not in self._remembered and bool(self.parts)
        if self._remembered.get("bone", (None, None))[1] is not osteotomy.bone:
            self.bone = osteotomy.bone
        self._put("stays", "Part that stays", osteotomy.parts[0], display.BONE)
        moves = self._put("moves", "Part that moves", osteotomy.parts[1], _MOVING)
        transform = self.output("transform", "vtkMRMLLinearTransformNode", "Correction")
        put_motion(transform, osteotomy.transform)
        moves.SetAndObserveTransformNodeID(transform.GetID() if self.corrected else None)
        sign(moves)
        if osteotomy.wedge is None:
            self.remove_output("wedge")
        else:
            colour = display.TO_REMOVE if osteotomy.kind == "closing" else display.TO_ADD
            self._put("wedge", "Wedge", osteotomy.wedge, colour).GetDisplayNode().SetColor(*colour)
        if not is_reopened:
            self._bring_forward(deformity)

    def _put(self, role: str, name: str, surface: Surface, colour: display.Colour) -> Node:
        node = self.output(role, _MODEL, name, partial(display.style_surface, colour=colour))
        put_surface(node, surface)
        return node

    def _bring_forward(self, deformity: Deformity) -> None:
        """A closing wedge is there before the operation, and an opening one after it."""
        self.logic.stage.bring_forward(*self.parts, self.wedge_node)
        if node := self.wedge_node:
            node.SetDisplayVisibility(self.corrected == (deformity.osteotomy.kind == "opening"))

    def addition(self) -> Callable[[Outcome], Outcome] | None:
        return partial(with_deformity, deformity=deformity) if (deformity := self.current) else None
