"""The bone from one or two radiographs."""

from __future__ import annotations

import qt

from PosteriorShapeModelLib.evidence.radiograph import VIEWS

from ...i18n import tr as _
from ...logic import Logic
from ..dialogs import ask_open
from ..form import Action, offer
from ..landmark_picture import landmark_picture
from ..patient_rows import add_options, add_side
from ..section import Task

_FILES = _("Radiographs") + " (*.dcm *.png *.tif *.tiff *.jpg *.jpeg *.json);;" + _("All files") + " (*)"
_MS_FOR_A_NEW_LAYOUT = 150


class RadiographsTask(Task):
    title = _("Complete from radiographs")
    purpose = _("The bone in 3D from one or two radiographs, after a few clicks on each.")
    icon = "radiographs"

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return bool(logic.radiographs.films)

    def build(self) -> None:
        part, logic = self.logic.radiographs, self.logic
        self._filler = self.panel.timer(_MS_FOR_A_NEW_LAYOUT, part.fill_views, single_shot=True)
        add_side(self)
        self.buttons(
            Action(
                _("Add radiograph…"),
                _("A DICOM, PNG, TIFF or JPEG image, or the JSON file of a view."),
                lambda: part.opening(ask_open(_("Add a radiograph"), _FILES)),
                "open",
            ),
            Action(
                _("Remove"),
                _("Its image and marks stay in the scene."),
                lambda: part.remove(logic.radiograph),
                enabled=self._has_film,
            ),
            Action(
                _("Reset views"),
                _("Show each radiograph whole, beside the bone."),
                self._arrange,
                enabled=self._has_film,
            ),
        )
        self._of_a_film = [
            self.choice(_("Radiograph"), "radiographs.chosen", self._films, _("The one that the rows below are of."))
        ]
        self._add_geometry()
        self.main_button(
            Action(
                lambda: _("Stop placing") if part.next_name else _("Click landmarks"),
                _("Asks for four landmarks on this radiograph. From the third on, the outline snaps to the bone."),
                lambda: part.stop() if part.next_name else part.ask(),
                enabled=self._has_film,
            )
        )
        self._next = self.combo_box(_("Click on"), _("Choose another landmark if this one does not show."))
        self.connect(self._next, "activated(int)", lambda: part.ask_instead(self._next.currentText))
        self._picture = self.row("", qt.QLabel())
        self._picture.alignment = qt.Qt.AlignCenter
        correct = _("Click on the bone's true edge where the outline has missed it. These points can be dragged.")
        draw = _("Click along any stretch of the bone's outline. A right click ends the curve.")
        self._of_a_film += [
            self.buttons(
                Action(_("Correct the outline"), correct, lambda: logic.radiograph.correct(), "points"),
                Action(_("Draw a curve"), draw, lambda: logic.radiograph.draw(), "add"),
            ),
            self.check_box(_("Snap to the image's edges"), "radiograph.snap", _("Off, only what you mark counts.")),
        ]
        self._fit = self.text()
        options = add_options(self, point_lists=True)
        options.number(
            _("Outline, SD"), "radiograph.sd", _("The precision of this radiograph's outline."), unset=_("Estimated")
        )
        mirrored = {_("As the fit finds"): None, _("No"): False, _("Yes"): True}
        tip = _("Whether this image was stored as a mirror image, as lateral views often are.")
        options.choice(_("Mirrored"), "radiograph.flipped", mirrored, tip)
        options.node_selector(_("Loaded image"), "radiographs.volume", _("A radiograph that is in the scene already."))
        options.buttons(
            Action(
                _("Add it as a radiograph"),
                _("The volume itself is not changed."),
                self._add_volume,
                "add",
                lambda: part.volume,
            )
        )

    def _add_geometry(self) -> None:
        views = {name if name.isupper() else name.capitalize(): name for name in VIEWS}
        pixel, distance = (
            _("On the detector. It is not needed if you mark a scale."),
            _("From the tube to the detector."),
        )
        self._without_projection = [
            self.choice(_("View"), "radiograph.view", views, _("Roughly. The fit finds the angle.")),
            self.number(_("Pixel size"), "radiograph.pixel_mm", pixel, most=10, unset=_("Unknown"), decimals=4),
            self.number(
                _("Source distance"),
                "radiograph.source_distance_mm",
                distance,
                most=20_000,
                unset=_("Unknown"),
                decimals=0,
            ),
        ]
        mark = _("Click at both ends of a ball's diameter, or of any known length at the level of the bone.")
        self._of_a_film.append(
            self.buttons(Action(_("Mark a ball or a ruler"), mark, lambda: self.logic.radiograph.mark_scale()))
        )
        self._known = self.number(
            _("Its true length"), "radiograph.known_mm", _("The ball's diameter."), most=2000, decimals=1
        )

    def _has_film(self) -> bool:
        return self.logic.radiograph.image is not None

    def _films(self) -> dict[str, int]:
        return {f"{film.number + 1}: {film.image.GetName()}": film.number for film in self.logic.radiographs.films}

    def _add_volume(self) -> None:
        part = self.logic.radiographs
        part.add(part.volume)
        part.volume = None

    def _arrange(self) -> None:
        self.logic.radiographs.arrange()
        self._filler.start()

    def refresh(self) -> None:
        part, film, model = self.logic.radiographs, self.logic.radiograph, self.logic.model
        if not part.is_arranged:
            self._arrange()
        for row in self._of_a_film:
            self.show_row(row, part.films)
        for row in self._without_projection:
            self.show_row(row, film.image and film.projection is None)
        self.show_row(self._known, film.scale)
        name, picture = part.next_name, ""
        if model and name and name in model.description.landmarks:
            names, prior, mirror = (
                part.unplaced_names(),
                getattr(model, "prior", model),
                bool(self.logic.fitting.mirror),
            )
            offer(self._next, sorted(names), sorted(names).index(name) if name in names else -1)
            picture = part.remember("picture", (prior, name, mirror), lambda: landmark_picture(prior, name, mirror))
        if picture != self._picture.text:
            self._picture.text = picture
        self.show_row(self._next, picture)
        self.show_row(self._picture, picture)
        told = []
        if (overlay := film.overlay) and overlay.edge_share is not None:
            told.append(_("{share:.0%} of the outline lies on an edge.").format(share=overlay.edge_share))
        if overlay:
            told.append(_("Check that the red line follows this bone; blue is its 95 % interval."))
        self.say(self._fit, " ".join(told))
