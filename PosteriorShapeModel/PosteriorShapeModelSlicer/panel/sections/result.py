"""How far to trust the result, and which surface the 3D view shows."""

from __future__ import annotations

import numpy as np

from PosteriorShapeModelLib.model.shape_model import Posterior

from ...i18n import tr as _
from ...nodes.reading import SurfaceSource
from ...parts.result import DISTANCE, REGION, SDS_IN_95_PERCENT, TITLES, UNCERTAINTY
from ..dialogs import sentence
from ..form import Action, Choices, offer
from ..section import Section


class ResultSection(Section):
    title = _("Result")
    purpose = _("How far to trust the shape in the views.")
    starts_open = True

    def build(self) -> None:
        self._summary = self.text()
        self._restore = self.buttons(Action(_("Show it again"), _("Make the result's node anew."), self._show_again))
        self._findings = {severity: self.text(severity=severity) for severity in ("failure", "warning", "info")}
        self._front = self.combo_box(_("In 3D"), _("One surface at a time, since they lie on each other."))
        self.connect(self._front, "activated(int)", self._bring_forward)
        self.choice(_("Colour by"), "result.colouring", self._colourings, _("What the result's colours mean."))
        self._other = self.surface_selector(
            _("Distance to"), "result.compared_with", _("The distance is positive where this surface has more bone.")
        )

    def _colourings(self) -> Choices:
        names = dict.fromkeys([UNCERTAINTY, DISTANCE, *self.logic.result.arrays()])
        return {**{TITLES.get(name, name): name for name in names if name != REGION}, _("Nothing"): None}

    def refresh(self) -> None:
        logic, posterior = self.logic, self.logic.posterior
        has_own_distances = DISTANCE in logic.models.point_arrays() and not logic.result.compared_with
        self.show_row(self._other, logic.result.colouring == DISTANCE and not has_own_distances)
        self.show_row(self._restore, deleted := logic.result.node is None)
        told = _summary(posterior) if posterior else _("No result yet: the shape is the model's mean.")
        self.say(self._summary, _("The result's node was deleted.") if deleted else told)
        texts = {"failure": list(filter(None, [logic.problem])), "warning": list(logic.display_problems), "info": []}
        for finding in posterior.fit.findings if posterior else ():
            texts[finding.severity].append(finding.text)
        # The note on the sliders stands below them: here it would push them away from under the mouse.
        texts["warning"] += [note for part in logic.parts if part is not logic.modes for note in part.notes()]
        for severity, label in self._findings.items():
            self.say(label, "\n".join(map(sentence, texts[severity])))
        surfaces, in_front = logic.stage.surfaces(), logic.stage.in_front()
        offer(self._front, list(map(_name_of, surfaces)), surfaces.index(in_front[-1]) if in_front else -1)
        self.show_row(self._front, len(surfaces) > 1 or (surfaces and not in_front and not logic.guide.active))

    def _bring_forward(self) -> None:
        self.logic.stage.bring_forward(self.logic.stage.surfaces()[self._front.currentIndex])

    def _show_again(self) -> None:
        self.logic.update()
        self.logic.stage.bring_forward()


def _name_of(surface: SurfaceSource) -> str:
    return surface.name if surface.segment else surface.node.GetName()


def _summary(posterior: Posterior) -> str:
    typical, widest = SDS_IN_95_PERCENT * np.array([np.median(posterior.normal_sd), posterior.normal_sd.max()])
    sides = {"left": _("left"), "right": _("right"), None: _("mirrored") if posterior.mirrored else _("as the model")}
    digits = 1 if typical >= 1 else 2
    return _("{interval}: typically ± {typical} mm, at most ± {widest} mm. Side: {side}.").format(
        interval=_("95 % interval") if posterior.calibrated else _("95 % interval, not calibrated"),
        typical=f"{typical:.{digits}f}",
        widest=f"{widest:.{digits}f}",
        side=sides[posterior.description.side],
    )
