"""How far to trust the result, how each point fits, and what the views show."""

from __future__ import annotations

import numpy as np

from PosteriorShapeModelLib.model.shape_model import Posterior

from ...i18n import tr as _
from ...nodes.views import jump_slices
from ...parts.result import DISTANCE, REGION, SDS_IN_95_PERCENT, TITLES, UNCERTAINTY
from ..dialogs import sentence
from ..form import Choices
from ..section import Section

_MOST_POINTS_LISTED = 20


class ResultSection(Section):
    title = _("Result")
    starts_open = True

    def build(self) -> None:
        self._summary, self._notes = self.text(), self.text(warning=True)
        self.choice("Colour by", "result.colouring", self._colourings)
        self._other = self.surface_selector(
            "Distance to", "result.compared_with", "Positive where this surface has more bone."
        )
        self.check_box("95 % envelope", "result.envelope", "The inner and the outer bound at each place.")
        self.check_box("Model mean, for comparison", "result.prior", "In the patient's pose.")
        self.buttons({"Centre the views": self.logic.result.centre_views})
        self._fits = self.fold("How the points fit")
        self._table = self._fits.table(("Point", "Off (mm)", "Off (SD)", ""))
        self._table.toolTip = (
            "Millimetres from the result, and SD from where the others put the point. Click to see it."
        )
        self.connect(self._table, "cellClicked(int,int)", self._jump)
        self._had_strays = False

    def _colourings(self) -> Choices:
        names = dict.fromkeys([UNCERTAINTY, DISTANCE, *self.logic.result.arrays()])
        return {**{TITLES.get(name, name): name for name in names if name != REGION}, "Nothing": None}

    def refresh(self) -> None:
        logic, posterior = self.logic, self.logic.posterior
        self.show_row(self._other, logic.result.colouring == DISTANCE)
        waiting = "No result yet: the views show the model's mean." if logic.model else ""
        self.say(self._summary, _summary(posterior) if posterior else waiting)
        problem = [logic.problem] if logic.model and logic.problem else []
        self.say(self._notes, "\n".join(map(sentence, [*problem, *logic.notes])))
        strays = posterior is not None and any(own.stray.any() for own in posterior.fit.residuals.values())
        if strays and not self._had_strays:
            self._fits.box.collapsed = False
        self._had_strays = strays
        if self._fits.is_open:
            rows = logic.evidence.residuals(_MOST_POINTS_LISTED)
            cells = [
                (
                    r.name,
                    f"{r.distance_mm:.2f}",
                    "" if r.surprise is None else f"{r.surprise:.1f}",
                    "set aside" * r.stray,
                )
                for r in rows
            ]
            self._fits.fill(self._table, cells, [index for index, row in enumerate(rows) if row.stray])

    def _jump(self) -> None:
        jump_slices(
            self.logic.scene, self.logic.evidence.residuals(_MOST_POINTS_LISTED)[self._table.currentRow()].position
        )


def _summary(posterior: Posterior) -> str:
    typical, widest = SDS_IN_95_PERCENT * np.array([np.median(posterior.normal_sd), posterior.normal_sd.max()])
    side = posterior.description.side or ("mirrored" if posterior.mirrored else "as the model")
    digits = 1 if typical >= 1 else 2
    interval = "95 % interval" if posterior.calibrated else "95 % interval, not calibrated"
    return f"{interval}: typically ± {typical:.{digits}f} mm, at most ± {widest:.{digits}f} mm. Side: {side}."
