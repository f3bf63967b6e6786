"""Choosing and placing points."""

from __future__ import annotations

import qt

from ...i18n import tr as _
from ...nodes.views import is_placing, stop_placing
from ..form import Choices
from ..landmark_picture import landmark_picture
from ..section import Section


class EvidenceSection(Section):
    title = _("Evidence")
    starts_open = True

    def build(self) -> None:
        self.landmark_selector = self.node_selector(
            "Landmarks", "evidence.landmarks", "Points that are named as the model's landmarks."
        )
        self.node_selector(
            "Surface points", "evidence.points", "Points anywhere on the bone; their names do not count."
        )
        self._landmarks, self._points = self.buttons(
            {"Place landmarks": self._toggle_guide, "Place surface points": self._toggle_points}
        )
        self._next = self.text()
        self._next.styleSheet = "font-weight: bold;"
        self._picture = self.row("", qt.QLabel())
        self._picture.alignment = qt.Qt.AlignCenter
        self._skip = self.row("", qt.QPushButton("Skip this landmark"))
        self.connect(self._skip, "clicked()", self.logic.guide.skip)
        self._side = self.choice("Side", "evidence.side", self._sides, "State it if the evidence cannot tell.")
        more = self.fold("Precision and method")
        more.number("Landmarks, SD", "evidence.landmark_sd", "Of each coordinate.", unset="Suited to the model")
        more.number("Surface points, SD", "evidence.point_sd", "Across the surface.", unset="Estimated")
        more.check_box("Classic posterior (not calibrated)", "evidence.classic", "The published method, to compare.")

    def _sides(self) -> Choices:
        model, chosen = self.logic.model, self.logic.evidence.side
        own = getattr(model, "prior", model).description.side if model else None
        if own is None:
            return {"From the evidence": None, "As the model": "same", "Mirrored": "other"}
        relative = {name: "same" if name == own else "other" for name in ("left", "right")}
        named = {name.capitalize(): chosen if chosen == also else name for name, also in relative.items()}
        return {"From the evidence": None, **named}

    def refresh(self) -> None:
        guide, model = self.logic.guide, self.logic.model
        name = guide.next_name if guide.active else None
        self._landmarks.text = "Stop placing" if name else "Place landmarks"
        self._points.text = "Stop placing" if is_placing(self.logic.evidence.points) else "Place surface points"
        self.say(self._next, f"Click in a view: {name}" if name else "")
        self.show_row(self._skip, name)
        picture = ""
        if model and name and name in model.description.landmarks:
            other = self.logic.fitting.mirror if self.logic.posterior is None else self.logic.posterior.mirrored
            prior = getattr(model, "prior", model)
            picture = guide.remember(
                "picture", (prior, name, other), lambda: landmark_picture(prior, name, bool(other))
            )
        if picture != self._picture.text:
            self._picture.text = picture
        self.show_row(self._picture, picture)

    def _toggle_guide(self) -> None:
        guide = self.logic.guide
        (guide.stop if guide.active else guide.start)()

    def _toggle_points(self) -> None:
        if is_placing(self.logic.evidence.points):
            stop_placing(self.logic.evidence.points)
        else:
            self.logic.evidence.place_points()
